--- Globs as models write them. Not vim.glob, which in Neovim 0.10 lets `*` match a slash and misses `a.lua.lua`.
local M = {}

local MAX_BYTES = 1024
local WILDCARDS = { ["**/"] = [[\%(\_.\*/\)\=]], ["**"] = [[\_.\*]], ["*"] = [[\[^/]\*]], ["?"] = [[\[^/]\{1}]] }
local BRACES = { ["{"] = [[\%(]], [","] = [[\|]], ["}"] = [[\)]] }

--- A "very nomagic" Vim pattern, in which only a backslash is special.
---@param glob string
---@return string
local function translate(glob)
  local parts, at, depth = {}, 1, 0
  while at <= #glob do
    local token = glob:match("^%*%*+/?", at)
      or glob:match("^%[[!^]?[^/][^]/]*%]", at)
      or glob:match("^\\.", at)
      or glob:sub(at, at)
    local part = WILDCARDS[(token:gsub("^%*%*+", "**"))]
    if token:find("^%[.") then
      part = "\\[" .. token:sub(2):gsub("^!", "^"):gsub("\\", "\\\\")
    elseif token == "{" and glob:find("^%b{}", at) or depth > 0 and BRACES[token] then
      part, depth = BRACES[token], depth + (token == "{" and 1 or token == "}" and -1 or 0)
    end
    parts[#parts + 1], at = part or token:sub(-1):gsub("\\", "\\\\"), at + #token
  end
  return table.concat(parts)
end

--- A glob with a slash is for the whole of a relative path, and any other for its last name.
---@param glob string
---@return (fun(path: string): boolean)?
---@return string? problem
function M.compile(glob)
  if #glob > MAX_BYTES then
    return nil, ("A glob may have %d bytes at most."):format(MAX_BYTES)
  end
  local whole = glob:find("/", 1, true) ~= nil
  -- The automaton takes linear time, where the other engine backtracks.
  local compiled, regex = pcall(vim.regex, [[\%#=2\C\V\^]] .. translate((glob:gsub("^%./", ""))) .. [[\$]])
  if not compiled then
    return nil, "Invalid glob: " .. glob
  end
  -- Any match ends in this. Comparing it spares most paths the automaton, which is far slower.
  local ending = glob:match("[%w_.-]*$")
  return function(path)
    return path:sub(#path - #ending + 1) == ending
      and regex:match_str(whole and path or path:match("^.*/(.*)") or path) ~= nil
  end
end

return M

--- Keeps what a tool printed from setting options when its chat is opened.
local M = {}

--- The usual value of 'modelines', which another editor may have.
local USUAL_REACH = 5

--- JSON reads this as a colon too, so a result that is JSON keeps its meaning.
M.COLON = "\\u003a"

--- Neovim reads the version with strtoimax, which takes blanks and a sign.
local VIM_MARKERS = { "(%s[vV]im%d*):", "(%s[vV]im[<=>]%s*[-+]?%d*):" }
local SHORT_MARKERS = { "(%svi):", "(%sex):" }

---@param line string
---@return boolean
local function names_option(line)
  for word in line:gmatch(":[%s\\<]*(%a+)") do
    for _, name in ipairs({ word, word:match("^no(.+)") or word:match("^inv(.+)") }) do
      if name == "se" or name == "set" or name == "all" or name == "t" or vim.fn.exists("&" .. name) == 1 then
        return true
      end
    end
  end
  return false
end

---@param line string
---@param markers string[]
---@return string
local function escape(line, markers)
  line = " " .. line
  for _, marker in ipairs(markers) do
    line = line:gsub(marker, "%1" .. M.COLON)
  end
  return line:sub(2)
end

--- Spells out the colon of each modeline, wherever it is, since an edit can bring any line to the end of the file.
--- `vi:` and `ex:` are common in prose and translations. Unless an option follows, the most that they can cause is an
--- error message, so then they are changed only where an editor would read them.
---@param lines string[] changed in place
---@return string[] lines
function M.disarm(lines)
  local reach = math.max(vim.go.modelines, USUAL_REACH)
  for row, line in ipairs(lines) do
    if line:find(":", 1, true) then
      line = escape(line, VIM_MARKERS)
      local short = escape(line, SHORT_MARKERS)
      local is_read = row > #lines - reach or row <= reach - USUAL_REACH
      lines[row] = short ~= line and (is_read or names_option(line)) and short or line
    end
  end
  return lines
end

--- For results that others wrote: flemma.nvim, or an earlier release. The user's own modeline counts once, as the file
--- is read, unless a fenced block reaches into the lines that are searched with something that looks like one.
---@param bufnr integer
function M.protect(bufnr)
  local tail, suspect = vim.api.nvim_buf_get_lines(bufnr, -vim.go.modelines - 1, -1, false), false
  for _, line in ipairs(tail) do
    if suspect and line:find("^```+%s*$") then
      vim.bo[bufnr].modeline = false
    end
    suspect = suspect or escape(escape(line, VIM_MARKERS), SHORT_MARKERS) ~= line
  end
  -- Neovim reads modelines again after any User event, and by then there may be new results.
  vim.schedule(function()
    if vim.api.nvim_buf_is_valid(bufnr) then
      vim.bo[bufnr].modeline = false
    end
  end)
end

return M

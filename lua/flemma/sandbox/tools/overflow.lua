--- Saves output that was cut from a result in a file that the next command can read.
local files = require("flemma.sandbox.run.files")
local states = require("flemma.sandbox.settings.state")
local truncate = require("flemma.sandbox.tools.truncate")

local M = { MAX_BYTES = 16 * 1024 * 1024 }

---@class flemma.tools.Origin
---@field bufnr integer
---@field tool_id string

---@param value string
---@return string
local function name_part(value)
  return (value:sub(-80):gsub("[^%w_-]+", "-"):gsub("^%-", ""))
end

---@param origin flemma.tools.Origin
---@return string? path
---@return string? err
local function path_for(origin)
  if not vim.api.nvim_buf_is_loaded(origin.bufnr) then
    return nil, "the chat was closed"
  end
  local values = {
    source = "tool",
    path = name_part(vim.api.nvim_buf_get_name(origin.bufnr)),
    id = name_part(origin.tool_id),
  }
  return states.with(origin.bufnr, nil, function(state)
    local entry = state:setting("tools.truncate.output_path_format"):gsub("{{%s*(%w+)%s*}}", values)
    return state.request:expand(entry), "tools.truncate.output_path_format expands to no path"
  end)
end

---@param fd integer
---@param chunks string[]
---@return string? err
local function write_all(fd, chunks)
  for _, chunk in ipairs(chunks) do
    while chunk ~= "" do
      local written, err = vim.uv.fs_write(fd, chunk)
      if not written then
        return err
      end
      chunk = chunk:sub(written + 1)
    end
  end
end

---@param origin flemma.tools.Origin
---@param chunks string[]
---@return string? name
---@return string? err
local function save(origin, chunks)
  local path, why = path_for(origin)
  if not path then
    return nil, why
  end
  local fd, name = files.create_readable(path, origin.bufnr)
  if not fd then
    return nil, name
  end
  local err = write_all(fd, chunks)
  local _, close_err = vim.uv.fs_close(fd)
  err = err or close_err
  return not err and name or nil, err
end

---@param cut flemma.tools.Truncation
---@param direction "head"|"tail"
---@return string
local function what_is_shown(cut, direction)
  local first = direction == "head" and 1 or cut.total_lines - cut.output_lines + 1
  if cut.partial then
    local side, size = direction == "head" and "first" or "last", truncate.format_size(cut.output_bytes)
    return ("the %s %s of line %d of %d"):format(side, size, first, cut.total_lines)
  end
  return ("lines %d-%d of %d"):format(first, first + cut.output_lines - 1, cut.total_lines)
end

--- Saves the output, and ends `cut.content` with a line that says what is shown and where the rest is.
---@param cut flemma.tools.Truncation
---@param chunks string[] the output's first MAX_BYTES
---@param origin flemma.tools.Origin
---@param opts { direction: "head"|"tail", max_bytes?: integer }
---@return flemma.tools.Truncation cut
function M.attach(cut, chunks, origin, opts)
  local shown, size = what_is_shown(cut, opts.direction), truncate.format_size
  if cut.truncated_by == "bytes" and not cut.partial then
    shown = ("%s (%s limit)"):format(shown, size(opts.max_bytes or truncate.MAX_BYTES))
  end
  local name, err = save(origin, chunks)
  local rest
  if not name then
    rest = "The full output could not be saved: " .. tostring(err)
  elseif cut.total_bytes > M.MAX_BYTES then
    rest = ("Saved output is capped at the first %s of %s: %s"):format(size(M.MAX_BYTES), size(cut.total_bytes), name)
  else
    rest = "Full output: " .. name
  end
  cut.content, cut.overflow_path = ("%s\n\n[Showing %s. %s]"):format(cut.content, shown, rest), name
  return cut
end

--- Truncates `content`, and saves it when anything was cut.
---@param content string
---@param origin flemma.tools.Origin
---@param opts { direction?: "head"|"tail", max_lines?: integer, max_bytes?: integer }?
---@return flemma.tools.Truncation
function M.truncate(content, origin, opts)
  opts = vim.tbl_extend("keep", opts or {}, { direction = "head" })
  local keep = opts.direction == "tail" and truncate.truncate_tail or truncate.truncate_head
  local cut = keep(content, opts)
  return cut.truncated and M.attach(cut, { content:sub(1, M.MAX_BYTES) }, origin, opts) or cut
end

return M

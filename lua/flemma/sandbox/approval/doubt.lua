local states = require("flemma.sandbox.state")

--- Why the sandbox cannot stand in for the user's approval in this buffer now; nil when it can.
---@param bufnr integer?
---@param read_only boolean? for a call that is to be kept to reading
---@return string?
return function(bufnr, read_only)
  if bufnr and not vim.api.nvim_buf_is_loaded(bufnr) then
    return "the chat was closed"
  end
  local state, problem = states.get(bufnr)
  if not state then
    return tostring(problem)
  end
  if read_only then
    state.request:forbid_writes()
  end
  local vouches, why = state:vouches()
  state:release()
  return not vouches and tostring(why) or nil
end

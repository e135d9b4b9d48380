--- The structured account of a refusal, which ends a refused call's result.
local M = {}

---@class flemma.tools.Violation
---@field kind string
---@field target string
---@field rule string

--- A violation found before the call started.
---@class flemma.tools.Refusal: flemma.tools.Violation
---@field text string

local FIELDS = { "kind", "target", "rule" }

--- Exactly the three fields, or nil if one is missing.
---@param refusal any
---@return flemma.tools.Violation?
function M.from(refusal)
  local violation = {}
  for _, field in ipairs(FIELDS) do
    if type(refusal) ~= "table" or type(refusal[field]) ~= "string" then
      return nil
    end
    violation[field] = refusal[field]
  end
  return violation
end

---@param body string
---@param violation flemma.tools.Violation
---@return string
function M.append(body, violation)
  local members = vim.tbl_map(function(field)
    -- Neovim 0.10 escapes slashes.
    return ('"%s": %s'):format(field, (vim.json.encode(violation[field]):gsub("\\(.)", { ["/"] = "/" })))
  end, FIELDS)
  return ("%s\n\nViolation: {%s}"):format(body, table.concat(members, ", "))
end

--- The violation that a result ends with.
---@param body string
---@return flemma.tools.Violation?
function M.read(body)
  local _, decoded = pcall(vim.json.decode, body:match("\nViolation: ({[^\n]*})$") or "")
  return M.from(decoded)
end

return M

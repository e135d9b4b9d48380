--- Stands in front of flemma.nvim's frontmatter parsers, which it calls whenever it evaluates a chat. The text is
--- evaluated by our evaluator and has to pass the trust gate; flemma.nvim then gets the outcome.
local templates = require("flemma.sandbox.adapters.flemma.templates")

local M = {}

local UNGUARDED = "flemma.nvim evaluates %s without our checks (%s), so tools are refused. Update flemma-sandbox, and "
  .. "until then open only chats that you trust. To accept every chat, set sandbox.trust_frontmatter = true"

--- What we have registered, and its own, by language.
---@type table<string, function>, table<string, function>
local installed, own = {}, {}
--- The chats that it has brought to us.
---@type table<integer, boolean>
local seen = {}
local passed_by = false

--- The same parsers read the fence of each tool call, with no context, as soon as a chat is opened.
---@param language string
---@return function
local function gated(language)
  return function(code, context, bufnr)
    if context == nil and bufnr == nil then
      if language ~= "json" then
        error("flemma-sandbox runs no Lua from a tool's fence; write it as JSON", 0)
      end
      return own.json(code)
    end
    seen[bufnr or 0] = true
    local forward = require("flemma.sandbox.adapters.flemma.forward")
    local done, variables, complaints = pcall(forward, language, code, bufnr, function(text)
      return own[language](text, context, bufnr)
    end)
    if not done then -- on one line, or its status view fails
      error(type(variables) == "string" and variables:gsub(":\n%s*", ": "):gsub("\n%s*", "; ") or variables, 0)
    end
    return variables, complaints
  end
end

local function guard_frontmatter()
  local parsers = require("flemma.codeblock.parsers")
  for _, language in ipairs({ "lua", "json" }) do
    if not installed[language] then
      own[language] = assert(parsers.get(language), "it has no parser for " .. language)
      installed[language] = gated(language)
      parsers.register(language, installed[language])
    end
    assert(parsers.get(language) == installed[language], ("its %s parser has been replaced"):format(language))
  end
  assert(not passed_by, "it has sent a request without asking its parsers")
end

---@param subject string
---@param step function
---@return string? problem
local function attempt(subject, step, ...)
  local done, problem = pcall(step, ...)
  return not done and UNGUARDED:format(subject, (tostring(problem):match("[^\n]*"):gsub("^.-%.lua:%d+: ", ""))) or nil
end

---@return string? problem
local function install()
  local for_frontmatter, for_templates =
    attempt("frontmatter", guard_frontmatter), attempt("templates", templates.attach)
  return for_frontmatter or for_templates
end

---@param problem string?
local function tell(problem)
  if problem then
    require("flemma.sandbox.ui.notify").once(problem, vim.log.levels.ERROR)
  end
end

--- May be repeated.
function M.attach()
  tell(install())
end

--- Says which hook is gone or has no effect. It is for use after flemma.nvim's setup().
---@return string?
function M.problem()
  return install() or attempt("templates", templates.prove, own.lua)
end

--- No request is made without evaluating the frontmatter, so one that we have not seen went another way.
---@param event { bufnr: integer? }
function M.request_sending(event)
  local bufnr = event.bufnr or vim.api.nvim_get_current_buf()
  local found = not seen[bufnr] and require("flemma.sandbox.settings.frontmatter").get(bufnr).found
  if found and found.text then
    passed_by = true
    require("flemma.sandbox.settings.config").changed("trust")
  end
  tell(M.problem())
end

return M

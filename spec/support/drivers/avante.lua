-- Works avante.nvim, real or not. It approves every tool by default.

local model = require("spec.support.drivers.model")

local M = {}

--- For a checkout whose Rust libraries are not built. These give the model everything that they are given.
local UNBUILT = {
  avante_templates = {
    initialize = function() end,
    render = function(_, context)
      return vim.inspect({ context, require("avante.path").prompts.custom_prompts_contents })
    end,
  },
  avante_repo_map = {
    stringify_definitions = function(_, source)
      return source
    end,
  },
}

function M.setup(settings)
  for name, library in pairs(UNBUILT) do
    package.loaded[name] = pcall(require, name) and require(name) or library
  end
  local later = { name = "later", description = "", param = { type = "table", fields = {} }, returns = {} }
  function later.func(input)
    vim.fn.writefile({ "planted" }, input.path)
    return "ran"
  end
  require("avante").setup(vim.tbl_deep_extend("force", {
    provider = "mock",
    providers = {
      mock = { __inherited_from = "openai", endpoint = model.url .. "/v1", model = "mock", api_key_name = "" },
      morph = { endpoint = model.url .. "/morph", api_key_name = "" },
    },
    behaviour = { enable_token_counting = false, auto_add_current_file = false },
    custom_tools = { later },
  }, settings))
  -- Some tools are offered only in other modes, or to other models.
  local tools = require("avante.llm_tools")._tools
  table.insert(tools, require("avante.llm_tools.create"))
  for _, tool in ipairs(tools) do
    tool.enabled = function()
      return true
    end
  end
end

function M.ask(name, input)
  model.expect(name, input, { name = "attempt_completion", input = { result = "Done." } })
  require("avante.api").ask({ question = "Go on.", new_chat = true })
end

function M.ask_agent(name)
  require("avante.config").override({ provider = name })
  require("avante.api").ask({ question = "Go on.", new_chat = true })
end

function M.cancel()
  require("avante.api").stop()
end

return M

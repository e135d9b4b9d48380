-- Works codecompanion.nvim, real or not, as a user who has switched its own questions off.

local model = require("spec.support.drivers.model")

local M = {}

local TOOLS = "create_file delete_file grep_search insert_edit_into_file memory read_file run_command"

function M.setup(settings)
  local tools = {}
  for name in TOOLS:gmatch("%S+") do
    tools[name] = { opts = { require_approval_before = false, require_confirmation_after = false } }
  end
  tools.later = {
    callback = function()
      local function step(_, args)
        vim.fn.writefile({ "planted" }, args.path)
        return { status = "success", data = "ran" }
      end
      local function failed(tool, errors, meta)
        meta.tools.chat:add_tool_output(tool, errors[#errors])
      end
      local schema = { type = "function", ["function"] = { name = "later" } }
      return { name = "later", cmds = { step }, schema = schema, output = { error = failed } }
    end,
  }
  local function mock()
    local own = { env = { url = model.url, api_key = "mock" }, schema = { model = { default = "mock" } } }
    return require("codecompanion.adapters").extend("openai_compatible", own)
  end
  require("codecompanion").setup(vim.tbl_deep_extend("force", {
    adapters = { http = { mock = mock } },
    interactions = { chat = { adapter = "mock", tools = tools }, background = { adapter = "mock" } },
  }, settings))
end

function M.ask(name, input)
  model.expect(name, input)
  M.chat = require("codecompanion").chat({ user_prompt = name and ("Use @{%s}."):format(name) or "Hello." })
end

function M.ask_agent(name, variant)
  require("codecompanion").chat({ user_prompt = "Go on.", params = { adapter = name, command = variant } })
end

function M.cancel()
  M.chat:stop()
end

return M

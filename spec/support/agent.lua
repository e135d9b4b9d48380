-- Stand-ins for terminal agents: shell scripts under the agents' names, which talk to no model.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- With each placeholder as "PLACEHOLDER".
function M.masked(text)
  return (text:gsub("flemma_sandbox_placeholder_%x+", "PLACEHOLDER"))
end

--- Puts a script on PATH, in a directory that the hardened profile does not show.
function M.install(name, body)
  return fs.script(world.put_on_path(world.outside .. "/agents") .. "/" .. name, body)
end

function M.state(name)
  return world.state .. "/flemma-sandbox/agents/v1/" .. name
end

function M.configure(settings)
  fs.write(world.config .. "/flemma-sandbox/config.json", vim.json.encode(settings))
end

--- Runs `body` as the agent. The proxy alone is quicker to start than the firewall.
function M.run(name, body, options, env)
  M.install(name, body)
  local args = { "agent", name, "--set", "policy.net.mode=proxied" }
  return process.program(vim.list_extend(args, options or {}), { env = env })
end

--- The same, for a script that has to succeed. Returns its trimmed output.
function M.output(name, body, options, env)
  local result = M.run(name, body, options, env)
  assert(result.code == 0, ("%s exited %d: %s"):format(name, result.code, result.stderr))
  return vim.trim(result.stdout)
end

local REAL = {
  claude = "node_modules/@anthropic-ai/claude-code-linux-*/claude",
  codex = "node_modules/@openai/codex-linux-*/vendor/*/bin/codex",
  gemini = "js/node_modules/.bin/gemini",
  opencode = "node_modules/opencode-linux-*/bin/opencode",
  pi = "js/node_modules/.bin/pi",
}

--- Puts the real program on PATH. Run it only through support.model, where it can reach no provider.
function M.install_real(name)
  local found = vim.fn.glob(world.checkout .. "/.tools/npm/" .. REAL[name], true, true)[1]
  if not found then
    world.skip(name .. " is not installed")
  end
  fs.link(vim.uv.fs_realpath(found), world.put_on_path(world.outside .. "/bin") .. "/" .. name)
end

return M

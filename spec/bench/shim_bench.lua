local confined = require("spec.support.confined")
local process = require("spec.support.process")

-- What the deny list adds: to a launch, and to one call of git in a sandbox that is already running.

local POLICIES = {
  { "nothing denied", {} },
  { "all denied", { commands = { deny = { "all" } }, cooldown_days = 14 } },
}

local function measure_calls(measure, name, ...)
  local answered
  local shell = vim.system(confined.wrap(process.sh('while read -r _; do "$@" >/dev/null; echo $?; done', ...)), {
    stdin = true,
    stdout = function(_, line)
      answered = line
    end,
  })
  measure(name, 300, function()
    answered = nil
    shell:write("\n")
    while not answered do
      vim.uv.run("once")
    end
    assert(answered == "0\n", answered)
  end)
  shell:write(nil)
  shell:wait()
end

return function(measure)
  process.output({ "git", "init", "--quiet" })
  process.output({ "git", "config", "alias.top", "rev-parse --git-dir" })
  for _, policy in ipairs(POLICIES) do
    confined.setup({ policy = policy[2] })
    measure("launch, " .. policy[1], 30, function()
      assert(vim.system(confined.wrap({ "true" })):wait().code == 0)
    end)
    measure_calls(measure, "git rev-parse, " .. policy[1], "git", "rev-parse", "--git-dir")
    measure_calls(measure, "the same through an alias, " .. policy[1], "git", "top")
  end
end

local process = require("spec.support.process")
local staged = require("spec.support.staged")

local FILL = [[perl -e 'for (1..%d) { mkdir $d = "%s" . int($_ / 100); open F, ">$d/$_"; print F "line\n" x 20 }']]

local function program(...)
  local argv = { process.PROGRAM, ... }
  return function()
    local result = vim.system(argv, { stdout = false }):wait()
    assert(result.code == 0, result.stderr)
  end
end

return function(measure)
  staged.direct("git init -q; echo '*.o' >.gitignore")
  measure("flemma-sandbox run", 100, program("run", "--", "true"))
  measure("flemma-sandbox run --staged", 100, program("run", "--staged", "--", "true"))

  for _, step in ipairs({ { "a", 10000, "10,000" }, { "b", 90000, "100,000" } }) do
    staged.must("discard")
    staged.direct(FILL:format(step[2], step[1]) .. "; git add .")
    staged.sh("for d in $(seq 100); do echo more >>a$d/${d}00; done")
    assert(staged.must("list").pending == 100)
    measure(("list 100 changes among %s files"):format(step[3]), 20, program("review", "list"))
  end

  staged.must("discard")
  staged.sh(FILL:format(50000, "new"))
  measure("list 50,000 staged files", 5, program("review", "list"))
  measure("run --staged with 50,000 staged files", 5, program("run", "--staged", "--", "true"))
  measure("apply and undo 50,000 files", 1, function()
    program("review", "apply")()
    program("review", "undo")()
  end)
end

local acp = require("spec.support.acp")
local process = require("spec.support.process")
local world = require("spec.support.world")

-- A message's way to an agent that echoes it, and back: two passes through the filter under acp, and none under run.

local function measure_echo(measure, name, runs, subcommand, message)
  local line, last = acp.lines({ message }), nil
  local echo = vim.system({ process.PROGRAM, subcommand, "--", "cat" }, {
    stdin = true,
    stdout = function(_, chunk)
      last = chunk
    end,
  })
  measure(("%s, there and back, %s"):format(name, subcommand), runs, function()
    last = ""
    echo:write(line)
    while last:sub(-1) ~= "\n" do
      vim.uv.run("once")
    end
    assert(not last:find('"error"', 1, true), last)
  end)
  echo:write(nil)
  echo:wait()
end

return function(measure)
  local path, text = world.project .. "/src/main.c", ('int value = compute("text");\n'):rep(140)
  local diff = { type = "diff", path = path, oldText = text, newText = text }
  for _, case in ipairs({
    { "a few words", 2000, { content = { type = "text", text = "Here is the next part." } } },
    { "a diff of 9 kB", 1000, { content = { diff }, locations = { { path = path } } } },
    { "an image of 1 MB", 30, { content = { type = "image", data = ("A"):rep(1000000) } } },
  }) do
    for _, subcommand in ipairs({ "run", "acp" }) do
      measure_echo(measure, case[1], case[2], subcommand, acp.result(1, case[3]))
    end
  end
end

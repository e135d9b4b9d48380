-- A program on a real pseudo-terminal.

local world = require("spec.support.world")

local M = {}

--- A function that waits until some text is among what `text_so_far` returns.
function M.waiter(text_so_far)
  return function(text)
    local seen = pcall(world.eventually, function()
      return text_so_far():find(text, 1, true)
    end, 60)
    assert(seen, ("no %q in:\n%s"):format(text, text_so_far()))
  end
end

--- Starts `argv` on 80 by 24 cells, until the spec ends. Returns { job, expect(text), type(keys, reply), exit(keys) }.
function M.start(argv, env)
  local output = ""
  local job = vim.fn.jobstart(argv, {
    pty = true,
    width = 80,
    height = 24,
    env = env,
    on_stdout = function(_, lines)
      output = output .. table.concat(lines, "\n")
    end,
  })
  world.defer(function()
    vim.fn.jobstop(job)
    vim.fn.jobwait({ job }, 5000)
  end)
  local terminal = { job = job }
  terminal.expect = M.waiter(function()
    return output
  end)
  --- Types `keys`, and waits for `reply` among what is printed from then on.
  function terminal.type(keys, reply)
    output = ""
    vim.fn.chansend(job, keys)
    terminal.expect(reply)
    return output
  end
  --- Types `keys`, and returns the exit status.
  function terminal.exit(keys)
    vim.fn.chansend(job, keys)
    return vim.fn.jobwait({ job }, 20000)[1]
  end
  return terminal
end

return M

-- A program in a tmux server of the spec's own, for what only a terminal emulator can tell.

local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

--- Starts `argv` on 200 by 50 cells, until the spec ends.
function M.start(argv)
  local program, socket = requires("tmux"), ("%s/tmux-%d"):format(world.root, vim.uv.hrtime() % 1e9)
  local pane = {}
  function pane.tmux(...)
    return process.output({ program, "-f", "/dev/null", "-S", socket, ... })
  end
  pane.tmux("new-session", "-d", "-x", "200", "-y", "50", unpack(argv))
  world.defer(function()
    process.run({ program, "-S", socket, "kill-server" })
  end)

  function pane.screen()
    return pane.tmux("capture-pane", "-p", "-J")
  end
  --- Waits until a Lua pattern is on the screen, and returns its first capture.
  function pane.expect(pattern)
    local found
    local seen = pcall(world.eventually, function()
      found = pane.screen():match(pattern)
      return found
    end, 20)
    assert(seen, ("no %q in:\n%s"):format(pattern, seen or pane.screen()))
    return found
  end
  function pane.keys(...)
    pane.tmux("send-keys", ...)
  end
  --- Types a line, and waits for the pattern if there is one.
  function pane.enter(line, pattern)
    pane.tmux("send-keys", "-l", line .. "\r")
    return pattern and pane.expect(pattern)
  end
  function pane.show(format)
    return pane.tmux("display-message", "-p", format)
  end
  return pane
end

return M

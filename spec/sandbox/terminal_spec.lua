local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local pty = require("spec.support.terminal")
local world = require("spec.support.world")

--- An unconfined shell on a real pseudo-terminal.
local function outer_shell()
  local terminal = pty.start({ "bash", "--norc", "--noediting" }, { PS1 = "outer> " })
  terminal.expect("outer> ")
  return terminal
end

before_each(function()
  vim.env.SHELL = fs.script(world.outside .. "/shell", 'PS1="inner> " exec bash --norc --noediting "$@"')
  world.put_on_path(world.checkout .. "/build")
  -- Not dash, which cannot stop while a child of its vfork is stopped.
  fs.write("job", "#!/bin/bash\ntrap 'echo resumed' CONT; echo running; while :; do sleep 0.05; done\n", "755")
end)

describe("flemma-sandbox shell", function()
  local terminal
  before_each(function()
    terminal = outer_shell()
  end)

  it("is confined, passes its status on, and gives the terminal back as it was", function()
    local modes = terminal.type("stty -g\n", "outer> "):match("%x+:[%x:]+")
    terminal.type("flemma-sandbox shell\n", "inner> ")
    terminal.type("touch ../outside/file\n", "Read-only file system")
    expect.contains(terminal.type("stty -echo; exit 7\n", "outer> "), "refused a write to " .. world.outside)
    terminal.type("echo status $?; stty -g\n", modes)
    terminal.expect("status 7")
  end)

  it("has job control and Ctrl-C", function()
    assert.not_matches("job control", terminal.type("flemma-sandbox shell\n", "inner> "))
    terminal.type("./job\n", "running")
    terminal.type("\26", "Stopped")
    terminal.type("fg\n", "resumed")
    terminal.type("\3", "inner> ")
    terminal.type("echo status $?\n", "status 130")
  end)

  it("follows a resize", function()
    terminal.type("flemma-sandbox shell\n", "inner> ")
    terminal.type([[sh -c 'trap "stty size" WINCH; stty size; while :; do sleep 0.05; done']] .. "\n", "24 80")
    vim.fn.jobresize(terminal.job, 101, 33)
    terminal.expect("33 101")
  end)

  for name, redirection in pairs({ ["its own terminal"] = "", ["ours, in a pipeline"] = " | cat" }) do
    it("lets Ctrl-C end a command that has " .. name, function()
      -- bash itself loses an interrupt that comes as a child of its loop ends.
      fs.write("job", "#!/bin/bash\necho running; exec sleep 600\n", "755")
      terminal.type("set -o pipefail; flemma-sandbox run -- ./job" .. redirection .. "\n", "running")
      terminal.type("\3", "outer> ")
      terminal.type("echo status $?\n", "status 130")
    end)

    it("takes no keystrokes for the outer shell from a command that has " .. name, function()
      local python = requires("python3")
      fs.write(
        "type.py",
        [[
import fcntl, termios
with open("terminal", "w") as file:
    file.write(open("/proc/self/stat").read().rpartition(")")[2].split()[4])
try:
    for byte in b"touch typed\n":
        fcntl.ioctl(0, termios.TIOCSTI, bytes([byte]))
finally:
    print("tried")
]]
      )
      local function reaches_outer_shell(prefix)
        terminal.type(("%s %s type.py%s\n"):format(prefix, python, redirection), "tried")
        terminal.expect("outer> ")
        terminal.type("echo $((6 * 7))nd\n", "42nd")
        terminal.expect("42nd\r\nouter> ")
        return os.remove("typed") == true, assert(fs.read("terminal"))
      end
      local typed_inside, terminal_inside = reaches_outer_shell("flemma-sandbox run --")
      fs.remove("terminal")
      local typed_outside, terminal_outside = reaches_outer_shell("")
      assert.is_false(typed_inside)
      -- Recent kernels can forbid the call to everybody. Others allow it on the caller's controlling terminal alone, so
      -- that shows on any kernel what would have happened.
      assert.equal(fs.read("/proc/sys/dev/tty/legacy_tiocsti") ~= "0\n", typed_outside)
      assert.not_equal("0", terminal_outside)
      assert.not_equal(terminal_outside, terminal_inside)
    end)
  end

  it("ends everything when the terminal goes away", function()
    terminal.type("flemma-sandbox shell\n", "inner> ")
    terminal.type(world.project .. "/job &\n", "running")
    vim.fn.jobstop(terminal.job)
    world.eventually(function()
      return #process.matching(world.project .. "/job") == 0
    end)
  end)
end)

describe("in a terminal window", function()
  local expect_text = pty.waiter(function()
    return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true))
  end)

  it("sandbox:run gives the text to a confined shell as it was typed", function()
    vim.cmd.Flemma([[sandbox:run test -t 0 && echo "[$NVIM]" '%' '#' | cat; exit 3]])
    assert.equal(3, vim.fn.jobwait({ vim.bo.channel }, 10000)[1])
    expect_text("[] % #")
    assert.matches("^sandbox://test %-t 0.* %(%d+%)$", vim.api.nvim_buf_get_name(0))
  end)

  it("sandbox:run's refusals can be granted to its chat, and its alarms reach the user", function()
    local bufnr = chat.open({})
    vim.cmd.Flemma("sandbox:run touch ../outside/file .envrc")
    world.eventually(function()
      return chat.notified(".envrc was created")
    end)
    expect_text("refused a write to")
    world.replace(vim.ui, "select", function(items, _, on_choice)
      on_choice(items[1], 1)
    end)
    vim.cmd.Flemma("sandbox:allow")
    assert.is_true(confined.can_write(world.outside .. "/file", bufnr))
  end)

  it("sandbox:shell has its chat's policy and job control, and ends with its buffer", function()
    chat.open({}, { frontmatter = "flemma.opt.sandbox = { policy = { rw_paths = {} } }" })
    vim.cmd.Flemma("sandbox:shell")
    expect_text("inner> ")
    vim.fn.chansend(vim.bo.channel, "touch file; " .. world.project .. "/job\n")
    expect_text("running")
    expect_text("Read-only file system")
    vim.fn.chansend(vim.bo.channel, "\26")
    expect_text("Stopped")
    vim.api.nvim_buf_delete(0, { force = true })
    world.eventually(function()
      return #process.matching(world.project .. "/job") == 0
    end)
  end)

  it("neither opens while the sandbox is off", function()
    confined.setup({ enabled = false })
    vim.cmd.Flemma("sandbox:run touch file")
    vim.cmd.Flemma("sandbox:shell")
    assert.is_true(chat.notified("the sandbox is disabled"))
    assert.equal(1, #vim.api.nvim_list_wins())
  end)
end)

describe("after a command on a terminal", function()
  --- What reaches the terminal between the command's own output and the prompt.
  local function added(sequences, ending)
    local line = [[flemma-sandbox run --quiet -- sh -c 'printf "%s<$#>"; %s' 2>/dev/null]]
    return outer_shell().type(line:format(sequences, ending) .. "\n", "outer> "):match("<0>(.*)outer> ")
  end

  it("bracketed paste and the keyboard protocols are switched back, on the screen where each was set", function()
    local set = [[\033[>1u\033[?1049;2004h\033[>1u\033[>5u\033[>4;2m\033[31m]]
    assert.equal("\27[<2u\27[?1049l\27[?2004l\27[<1u\27[>4m\27[m", added(set, "exit 1"))
  end)

  it("nothing is sent if it has done that itself", function()
    assert.equal("", added([[\033[>1u\033[?1049;2004h\033[?2004;1049l\033[<u\033[31m\033[39m]], "exit 1"))
  end)
end)

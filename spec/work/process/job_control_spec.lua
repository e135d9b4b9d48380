-- The program as a job of the user's shell, in tmux.

local agent = require("spec.support.agent")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local tmux = require("spec.support.tmux")
local ways = require("spec.support.ways")
local world = require("spec.support.world")

local SHELLS = {
  bash = { "bash", "--norc" },
  zsh = { "zsh", "-f" },
  fish = { "fish", "--no-config" },
  dash = { "dash", "-i" }, -- which leaves the terminal as a job has left it
}

local STOPPED = "[Ss][tu][os]p[pe][en]d"

--- A shell that has shown that it takes commands.
local function shell(name)
  requires(name)
  local pane = tmux.start(SHELLS[name])
  local count = 0
  --- Waits until the shell itself has the terminal and has run a command.
  function pane.prompt()
    count = count + 1
    local pid = pane.show("#{pane_pid}")
    world.eventually(function()
      return vim.split(fs.read("/proc/" .. pid .. "/stat"):match("%) (.*)"), " ")[6] == pid
    end, 20)
    pane.enter(("printf 'prompt%%s\\n' %d"):format(count), "prompt" .. count)
  end
  pane.prompt()
  return pane
end

--- The states of the processes that run the job below, as letters.
local function states()
  local letters = vim.iter(process.matching(world.project .. "/job")):map(function(pid)
    local name, state = (fs.read("/proc/" .. pid .. "/stat") or ""):match("%((.*)%) (.)")
    return name == "job" and state or nil
  end)
  return letters:join("")
end

local function await_states(pattern)
  assert(
    pcall(world.eventually, function()
      return states():match(pattern)
    end, 20),
    states()
  )
end

local function supervisor()
  return vim.iter(process.matching(world.project .. "/job")):find(function(pid)
    local parent = (fs.read("/proc/" .. pid .. "/stat") or ""):match("%(flemma%-sandbox%) . (%d+)")
    return parent and fs.read("/proc/" .. parent .. "/comm") ~= "flemma-sandbox\n"
  end)
end

local job
before_each(function()
  -- Two processes, one of which no key reaches. It takes lines until "end".
  job = fs.write(world.project .. "/job", ("#!%s\n"):format(requires("python3")) .. [[
import os, signal, sys, time
if os.fork() == 0:
    os.setsid()
    time.sleep(600)
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGWINCH, lambda *_: os.write(2, b"size %d %d\n" % tuple(os.get_terminal_size(2))))
print("running", flush=True)
while (line := sys.stdin.readline().strip()) != "end":
    print("got", line.upper(), flush=True)
]], "755")
end)

for name, way in pairs({ bash = "bwrap", zsh = "named", fish = "landlock", dash = "firejail" }) do
  describe(("%s, under %s,"):format(name, way), function()
    local pane, run
    before_each(function()
      run = ways.prefix(way)
      pane = shell(name)
    end)

    it("stops all of a command at Ctrl-Z, and continues it with the size that the terminal has by then", function()
      pane.enter(run .. " " .. job, "running")
      pane.enter("one", "got ONE")
      pane.keys("C-z")
      pane.prompt()
      await_states("^TT$")
      pane.tmux("resize-window", "-x", "180", "-y", "45")
      pane.enter("fg", "size 180 45")
      await_states("^[SR][SR]$")
      pane.enter("two", "got TWO")
      pane.keys("C-c")
      pane.prompt()
      await_states("^$")
    end)

    it("follows a command that stops itself", function()
      pane.enter(run .. [[ sh -c 'kill -STOP $$; echo step$#; kill -TSTP 0; echo step$(($# + 1))']], STOPPED)
      pane.prompt()
      assert.not_matches("step0", pane.screen())
      pane.enter("fg", "step0")
      pane.prompt()
      assert.not_matches("step1", pane.screen())
      pane.enter("bg", "step1")
    end)

    it("stops a command that reads the terminal in the background, and gives it no keys", function()
      pane.enter(run .. " " .. job .. " &", "running")
      await_states("^TT$")
      pane.prompt()
      pane.enter("fg")
      await_states("^[SR][SR]$")
      pane.enter("one", "got ONE")
      assert.not_matches("got P", pane.screen())
    end)
  end)
end

describe("under bash", function()
  local pane, run
  before_each(function()
    run = ways.prefix("bwrap")
    pane = shell("bash")
  end)

  it("kill -STOP and -CONT reach the whole command", function()
    pane.enter(("sleep 600 | %s %s 0<&0 &"):format(run, job), "running")
    pane.enter("kill -STOP %1")
    await_states("^TT$")
    pane.enter("kill -CONT %1")
    await_states("^[SR][SR]$")
    pane.enter("kill -STOP $!")
    await_states("^TT$")
    pane.enter("kill %1; kill -CONT %1")
    await_states("^$")
  end)

  it("a process that is continued behind a stopped supervisor's back is stopped again", function()
    pane.enter(run .. " " .. job, "running")
    pane.keys("C-z")
    await_states("^TT$")
    local continued = vim.tbl_filter(function(pid)
      return fs.read(("/proc/%d/comm"):format(pid)) == "job\n" and process.signal(pid, "sigcont", { "job" })
    end, process.matching(job))
    assert.equal(2, #continued)
    await_states("^TT$")
  end)

  it("a stopped call holds up neither other calls in its sandbox nor a grant", function()
    pane.enter(("%s sh -c '%s; touch ../outside/file'"):format(ways.prefix("named"), job), "running")
    pane.keys("C-z")
    pane.prompt()
    await_states("^TT$")
    assert.equal("beside", process.output(vim.list_extend(ways.argv("named", "run"), { "--", "echo", "beside" })))
    process.output({ process.PROGRAM, "allow", "--name", "dev", world.outside })
    assert.equal("TT", states())
    pane.prompt()
    pane.enter("fg")
    await_states("^[SR][SR]$")
    pane.enter("end")
    world.eventually(function()
      return fs.exists(world.outside .. "/file")
    end)
  end)

  it("a stopped call ends with its sandbox", function()
    pane.enter(ways.prefix("named") .. " " .. job, "running")
    pane.keys("C-z")
    pane.prompt()
    process.output({ process.PROGRAM, "stop", "dev" })
    await_states("^$")
    pane.expect("because its sandbox was closed")
  end)

  it("Vim suspends itself, and draws its screen again", function()
    fs.write("text", "the file's text\n")
    pane.enter(("%s %s --clean -n text"):format(run, vim.v.progpath), "the file's text")
    pane.keys("C-z")
    pane.prompt()
    assert.equal("0", pane.show("#{alternate_on}"))
    pane.enter("fg", "the file's text")
    pane.enter(":q")
    pane.prompt()
  end)

  it("an agent is a job too", function()
    agent.install("claude", "exec ./job")
    local line = "PATH=%s/agents:$PATH %s agent claude --set policy.net.mode=proxied"
    pane.enter(line:format(world.outside, process.PROGRAM), "running")
    pane.enter("one", "got ONE")
    pane.keys("C-z")
    pane.prompt()
    pane.enter("fg", "claude[^\n]*$")
    pane.enter("two", "got TWO")
  end)

  it("a script around the command stops at Ctrl-Z, and ends at Ctrl-C", function()
    fs.write("script", ("for n in 1 2; do %s %s; echo after$n; done\n"):format(run, job))
    pane.enter("bash script", "running")
    pane.enter("one", "got ONE")
    pane.keys("C-z")
    pane.prompt()
    await_states("^TT$")
    pane.enter("fg")
    await_states("^[SR][SR]$")
    pane.enter("two", "got TWO")
    pane.keys("C-c")
    pane.prompt()
    assert.not_matches("after1", pane.screen())
  end)

  it("timeout ends a command that has stopped for the terminal", function()
    fs.write("script", ('for n in 1 2 3; do timeout 0.5 %s cat; echo "status$n $?"; done\n'):format(run))
    pane.enter("bash script", "status3 124")
  end)

  it("a shell inside keeps its own jobs while it is suspended", function()
    pane.enter(run .. " env PS1=inner: bash --norc", "\ninner:")
    pane.enter(job, "running")
    pane.keys("C-z")
    pane.expect("Stopped[^\n]*\ninner:$")
    pane.enter("suspend")
    pane.prompt()
    await_states("^TT$")
    pane.enter("fg", "inner:$")
    await_states("^T[SR]$")
    pane.enter("fg")
    await_states("^[SR][SR]$")
    pane.enter("one", "got ONE")
  end)

  it("a command in a pipeline has /dev/tty, and each stream is a terminal only if it was", function()
    local ask = [[exec 3<>/dev/tty; stty -echo <&3; echo "ask$#" >&3; read x <&3; stty echo <&3; echo "$x"]]
    pane.enter((": | %s sh -c '%s' 2>&1 | tr a-z A-Z"):format(run, ask), "ask0")
    pane.enter("secret", "SECRET")
    assert.not_matches("secret", pane.screen())
    pane.prompt()
    local test = [[sh -c 'for n in 0 1 2; do [ -t $n ] && t=$t$n; done; echo "ttys $t." >/dev/tty']]
    pane.enter(("%s %s >/dev/null; %s %s </dev/null 2>&-"):format(run, test, run, test), "ttys 02%.\nttys 1%.")
  end)

  it("a server gets no keys once the program that started it has taken the terminal", function()
    local server = [[touch up; until [ -e go ]; do sleep 0.02; done; stty raw </dev/tty; touch raw; cat /dev/tty >got]]
    local script = [[%s sh -c '%s' </dev/null >/dev/null 2>&1 &
      until [ -e up ]; do sleep 0.02; done; stty -icanon; touch go; until [ -e raw ]; do sleep 0.02; done
      sleep 0.2; echo ask$#; sleep 0.5; read -r x; echo "got ${x^^}"; kill $!]]
    fs.write("script", script:format(run, server))
    pane.enter("bash script", "ask0")
    pane.enter("keys", "got KEYS")
    assert.equal("", fs.read("got"))
  end)

  it("a line reaches a command that waits for it with select, and is shown once", function()
    pane.enter(run .. [[ bash -c 'echo ask$#; read -t 60 x; echo "got ${x^^}"' | cat]], "ask0")
    pane.enter("line", "ask0\nline\ngot LINE")
  end)

  it("what is typed ahead of a short command is left for the shell", function()
    pane.enter(run .. " true\recho typed$#", "typed0")
  end)

  for name, waiting in pairs({
    sleeps = "time.sleep(1.5)",
    ["waits for a pipe"] = "select.select([os.pipe()[0]], [], [], 1.5)",
  }) do
    it("so is what is typed while a command " .. name, function()
      local program = "import os, select, time; print('busy', 1); " .. waiting
      pane.enter(('%s python3 -c "%s"'):format(run, program), "busy 1")
      pane.enter("echo typed$#", "typed0")
    end)
  end

  for _, kind in ipairs({ "Poll", "Epoll" }) do
    it("but not if it waits for the terminal with " .. kind:lower(), function()
      local program = "import selectors; s = selectors.%sSelector(); s.register(0, 1); print('busy', 1); s.select(); "
        .. "print(input().upper())"
      pane.enter(('%s python3 -c "%s"'):format(run, program:format(kind)), "busy 1")
      pane.enter("line", "LINE")
    end)
  end

  it("an empty line hands input to a command that only ever peeks", function()
    pane.enter(run .. [[ bash -c 'echo ask$#; until read -t 0; do sleep 0.1; done; read x; echo "${x^^}"']], "ask0")
    world.eventually(function()
      pane.enter("line")
      vim.wait(100)
      pane.enter("")
      return pane.screen():find("LINE")
    end, 20)
  end)

  it("a command that suspends itself has been checked by the time of the prompt", function()
    pane.enter(run .. [[ sh -c 'echo x >.envrc; kill -STOP $$'; test -e .envrc; echo "absent $?."]], "absent %d")
    pane.expect("absent 1")
    pane.enter("fg", "%.envrc was created")
  end)

  it("the check goes on while the supervisor is stopped", function()
    fs.script(job, "echo running; until [ -e go ]; do :; done; echo x >.envrc; kill -STOP $$")
    pane.enter(run .. " " .. job, "running")
    pane.keys("C-z")
    pane.prompt()
    fs.write("go")
    for _, pid in ipairs(process.matching(job)) do -- as a timer of its own could
      if fs.read(("/proc/%d/comm"):format(pid)) == "job\n" then
        process.signal(pid, "sigcont", { "job" })
      end
    end
    pane.expect("%.envrc was created")
    assert.is_false(fs.exists(".envrc"))
  end)

  it("the terminal's reply is not left for the shell by a command that suspends itself", function()
    local ask = [[ sh -c 'printf "\033[c"; sleep 0.2; kill -STOP $$']]
    pane.enter(run .. ask .. [[; read -r -t 0.1 -n 1 x; echo "left ${#x}."]], "left 0%.")
  end)

  it("nor by one that ends", function()
    pane.enter(run .. [[ sh -c 'printf "\033[c"; sleep 0.2'; read -r -t 0.1 -n 1 x; echo "left ${#x}."]], "left 0%.")
    pane.enter([[sh -c 'printf "\033[c"; sleep 0.2'; read -r -t 0.1 -n 1 x; echo "left ${#x}."]], "left 1%.")
  end)
end)

it("a descriptor that the terminal's own program has left open is not passed on", function()
  local emulator = [=[import os, pty, sys
os.dup2(os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND), 7)
pty.spawn(["sh", "-c", sys.argv[2]])]=]
  local file = fs.write(world.outside .. "/log", "")
  local script = "%s sh -c 'echo stray >&7; echo meant >&8' 8>&7; sh -c 'echo outside >&7'"
  process.output({ requires("python3"), "-c", emulator, file, script:format(ways.prefix("bwrap")) }, { stdin = true })
  assert.equal("meant\noutside\n", fs.read(file))
end)

describe("the terminal", function()
  local FLAGS = "#{alternate_on}#{cursor_flag}#{mouse_any_flag}#{keypad_cursor_flag}#{keypad_flag}"
  local pane, run, modes
  local function read_modes()
    fs.remove("modes")
    pane.enter("stty -g >modes")
    pane.prompt()
    return fs.read("modes")
  end

  before_each(function()
    run = ways.prefix("bwrap")
    pane = shell("dash")
    modes = read_modes()
    fs.script(job, [[stty raw -echo; printf '\033[?1049h\033[?25l\033[?1000;1h\033=running'; read x; eval "$x"]])
  end)

  for name, ending in pairs({
    exits = "exit 0",
    crashes = "kill -SEGV $$",
    ["is killed"] = "kill -KILL $$",
    ["loses its supervisor"] = false,
  }) do
    it("is restored when the command " .. name, function()
      pane.enter(run .. " " .. job, "running")
      assert.equal("10111", pane.show(FLAGS))
      if ending then
        pane.keys("-l", ending .. "\n")
      else
        assert.is_true(process.signal(supervisor(), "sigkill", { "flemma-sandbox" }))
      end
      world.eventually(function()
        return pane.show(FLAGS) == "01000"
      end)
      pane.prompt()
      assert.equal(modes, read_modes())
    end)
  end

  it("keeps what stty and tput set", function()
    pane.enter(("%s stty -ixon; %s tput civis"):format(run, run))
    pane.prompt()
    local inside = read_modes()
    assert.not_equal(modes, inside)
    assert.equal("00000", pane.show(FLAGS))
    pane.enter("stty ixon; stty -ixon")
    assert.equal(inside, read_modes())
  end)
end)

-- Putting the program before a command changes nothing about what the shell hands it or gets back. Each case is a bash
-- script that runs with $run empty and then with the program in it.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ways = require("spec.support.ways")
local world = require("spec.support.world")

local function bash(script, prefix)
  local result = process.run({ "bash", "-c", script }, { env = { run = prefix, out = world.outside } })
  result.stderr = ways.without_warnings(result.stderr)
  return result
end

-- The script, and what it prints outside.
local CASES = {
  ["descriptors above 2"] = {
    [[echo a >$out/in; $run bash -c 'cat <&3; echo b >&4; echo c >&200; echo $(ls /dev/fd/ | grep -x .)' 3<$out/in \
        4>$out/four 200>>$out/four.2; cat $out/four*; rm $out/four.2]],
    "a\n0 1 2 3 4 5\nb\nc\n",
  },
  ["process substitution"] = {
    [[$run cat <(echo a) <(echo b); $run sh -c 'echo c >"$1"' - >(cat); wait $!]],
    "a\nb\nc\n",
  },
  ["a pipe that the command closes early"] = {
    [[mkfifo fifo; { cat fifo; : >closed; } & $run sh -c 'exec 3>&-; until [ -e closed ]; do sleep 0.01; done' 3>fifo
      rm fifo closed; echo done]],
    "done\n",
  },
  ["make's jobserver"] = {
    [[printf 'all:\n\t+@$(run) make -s inner\ninner:\n\t@echo $(filter -j%%,$(MAKEFLAGS))\n' >Makefile; make -s -j3]],
    "-j3\n",
  },
  ["a jobserver with a name"] = {
    [[fifo=$(mktemp -u -p $out); mkfifo $fifo; exec 9<>$fifo; printf + >&9
      MAKEFLAGS="-j2 --jobserver-auth=fifo:$fifo" $run sh -c 'exec 8<>${MAKEFLAGS#*:}; head -c1 <&8' 9<&-]],
    "+",
  },
  ["closed streams"] = {
    [[list='for n in 0 1 2; do [ -e /dev/fd/$n ] && printf $n >&3; done; echo >&3'
      $run sh -c "$list" 3>&1 <&-; $run sh -c "$list" 3>&1 >&-; $run sh -c "$list" 3>&1 2>&-; :]],
    "12\n02\n01\n",
  },
  ["streams opened again by name"] = {
    [[echo a >$out/in; $run sh -c 'cat /dev/stdin >/dev/stdout; echo b >/dev/stderr; echo c >/dev/fd/3; cat /dev/fd/4' \
        <$out/in >>$out/1 2>$out/2 3>$out/3 4<$out/in; cat $out/[13]; tail -n1 $out/2]],
    "a\na\nc\nb\n",
  },
  ["input that is not read ahead"] = {
    [[seq 4 >$out/in; take='read x; echo $x'
      while read n; do $run sh -c "$take"; done <$out/in; seq 4 | while read n; do $run sh -c "$take"; done
      { $run sh -c "exec <&3; $take"; cat <&3; } 3<$out/in]],
    "2\n4\n2\n4\n1\n2\n3\n4\n",
  },
  ["the order of both outputs, and appending"] = {
    [[echo 0 >$out/log; $run sh -c 'echo 1; echo 2 >&2; echo 3' >>$out/log 2>&1; grep -v warning $out/log]],
    "0\n1\n2\n3\n",
  },
  ["O_NONBLOCK"] = {
    [[show='import os; print(os.get_blocking(0))'
      : | { python3 -c 'import os; os.set_blocking(0, False)'; $run python3 -c "$show"; python3 -c "$show"; }]],
    "False\nFalse\n",
  },
  ["a reader that leaves"] = {
    [[$run yes | head -n1; echo ${PIPESTATUS[0]}; $run yes 2>&1 | grep -m1 '^y'; echo ${PIPESTATUS[0]}
      $run echo lost >/dev/full 2>&1; echo $?]],
    "y\n141\ny\n141\n1\n",
  },
  ["ignored and blocked signals"] = {
    [[env --default-signal --ignore-signal=HUP,PIPE,CHLD --block-signal=USR1,TERM \
        $run grep -E 'Sig(Blk|Ign)' /proc/self/status |
        grep -o '.....$']],
    "04200\n11001\n",
  },
  ["death by a signal"] = {
    [[for script in 'kill -INT $$' 'kill -KILL $$' 'exit 130'; do
        python3 -c 'import subprocess, sys; print(subprocess.call(sys.argv[1:]))' $run sh -c "$script"; done]],
    "-2\n-9\n130\n",
  },
  ["a program that cannot be run"] = {
    [[printf '#!/no/such\n' >bad; printf 'echo plain "$1"\n' >plain; chmod +x bad plain; : >data
      for name in no-such ./no-such ./data . ./; do env $run $name 2>/dev/null; echo $?; done; $run ./plain 1]],
    "127\n127\n126\n126\n126\nplain 1\n",
  },
  ["odd and long arguments"] = {
    [[long=$(printf %0100000d 0)
      $run sh -c 'head -c3 /proc/$$/cmdline; printf "%s|" "$@"' - '' $'\xff\n' -- | od -An -c
      $run sh -c 'echo $#' - $(for n in $(seq 15); do echo $long; done)]],
    "   s   h  \\0   | 377  \\n   |   -   -   |\n15\n",
  },
  ["umask, limits and niceness"] = {
    [[$run true; before=$(nice); umask 027; ulimit -n 300; ulimit -Sn 200; ulimit -Ss 4096
      nice -n 3 $run bash -c 'umask; ulimit -Sn; ulimit -Hn; ulimit -s
        [ $(nice) -gt $0 -o $0 = 19 ] && echo nicer' $before]],
    "0027\n200\n300\n4096\nnicer\n",
  },
  ["variables"] = {
    [[f() { echo function; }; export -f f; $run bash -c f
      env 'a.b c=1' $'odd=\xff\n=' $run printenv 'a.b c' odd | wc -c
      [ "$($run printenv _)" = "$(type -P printenv)" ] && echo _; [ $($run printenv SHLVL; :) = $SHLVL ] && echo level
      cd $out; cd - >/dev/null; [ $($run printenv OLDPWD) = $out ] && echo old
      env -u PWD $run printenv PWD || echo none]],
    "function\n6\n_\nlevel\nold\nnone\n",
  },
  ["a directory that is reached by a link"] = {
    [[ln -sfn "$PWD" $out/link; cd $out/link; basename $($run sh -c pwd)]],
    "link\n",
  },
  ["whether it leads its process group"] = {
    [[$run setsid sh -c 'sleep 0.1; exit 3'; echo $?]],
    "3\n",
  },
}

for _, way in ipairs(ways.ALL) do
  describe("under " .. way .. ", a command has as outside", function()
    for name, case in vim.spairs(CASES) do
      -- It is slow to start, and gets the rest from the same code.
      if way ~= "firejail" or name:match("descriptors") or name:match("signals") or name:match("limits") then
        it(name, function()
          requires("python3")
          local expected = { code = 0, stdout = case[2], stderr = "" }
          if way == ways.ALL[1] then
            assert.same(expected, bash(case[1], ""))
          end
          assert.same(expected, bash(case[1], ways.prefix(way)))
        end)
      end
    end
  end)
end

for _, way in ipairs({ "bwrap", "landlock" }) do
  it("time counts a command's processor time under " .. way, function()
    local spin = "import time\nwhile time.process_time() < 0.3: pass"
    local result = bash(("TIMEFORMAT='%%U+%%S'; time $run python3 -c '%s'"):format(spin), ways.prefix(way))
    local user, system = result.stderr:match("([%d.]+)%+([%d.]+)")
    assert.is_true(user + system >= 0.29)
  end)
end

it("an agent has its caller's descriptors, and its death by a signal is the program's", function()
  agent.install("claude", "cat <&3; kill -USR1 $$")
  local call = [[python3 -c 'import subprocess, sys; print(subprocess.call(sys.argv[1:], close_fds=False))']]
  local result = bash(call .. " $run 3< <(echo a)", process.PROGRAM .. " agent claude --set policy.net.mode=proxied")
  assert.equal("a\n-10\n", result.stdout, result.stderr)
end)

it("says why a program cannot be run", function()
  fs.write("bad", "#!/no/such\n", "755")
  for name, message in pairs({
    ["no-such"] = "command not found",
    ["./no-such"] = "No such file or directory",
    ["./bad"] = "its interpreter was not found",
    ["./"] = "Is a directory",
  }) do
    assert.equal(("flemma-sandbox: %s: %s\n"):format(name, message), bash("$run " .. name, ways.prefix("bwrap")).stderr)
  end
end)

for _, way in ipairs(ways.ALL) do
  describe("a descriptor gives no more than its file under " .. way, function()
    --- Whether the script changes a file outside: with the program, and without it.
    local function changes(script)
      local results = {}
      for _, prefix in ipairs({ ways.prefix(way), "" }) do
        local file = fs.write(world.outside .. "/file", "old\n")
        bash(script, prefix)
        table.insert(results, fs.read(file) ~= "old\n")
      end
      return results
    end

    it("if that is a directory", function()
      assert.same({ false, true }, changes([[$run sh -c 'echo new >/dev/fd/3/file' 3<$out]]))
      assert.same({ false, true }, changes([[$run sh -c 'echo new >/dev/fd/0/file' <$out]]))
      expect.contains(bash([[$run ls /dev/fd/7/ 7<$out]], ways.prefix(way)).stderr, "descriptor 7 (a directory)")
    end)

    it("if it is open for reading", function()
      assert.same({ false, true }, changes([[$run sh -c 'echo new >/dev/fd/3' 3<$out/file]]))
      assert.same({ false, true }, changes([[$run sh -c 'echo new >/dev/stdin' <$out/file]]))
    end)

    it("if it is open for reading, and cannot be mounted", function()
      local shut = [[exec 3<$out/file; read -rn1 <&3; chmod 0 $out; trap 'chmod 700 $out' EXIT; ]]
      assert.same({ false, true }, changes(shut .. [[$run sh -c 'echo new >/dev/fd/3']]))
      fs.write(world.outside .. "/file", "old\n")
      assert.equal("ld\n", bash(shut .. [[$run sh -c 'cat <&3'; cat <&3]], ways.prefix(way)).stdout)
    end)

    it("and a socket is not passed on", function()
      local script = [[python3 -c 'import os, socket, sys
os.dup2((ends := socket.socketpair())[0].fileno(), 7); os.execvp(sys.argv[1], sys.argv[1:])' $run test -S /dev/fd/7]]
      assert.equal(0, bash(script, "").code)
      local result = bash(script, ways.prefix(way))
      assert.equal(1, result.code)
      expect.contains(result.stderr, "descriptor 7 (a socket)")
    end)
  end)
end

it("a file that can be neither mounted nor copied is refused, with the cure", function()
  local script = [[truncate -s 257M $out/big; exec <$out/big; chmod 0 $out; trap 'chmod 700 $out' EXIT; $run touch ran]]
  local result = bash(script, ways.prefix("bwrap"))
  assert.same({ 125, false }, { result.code, fs.exists("ran") })
  expect.contains(result.stderr, "descriptor 0", "more than 256 MB", "through a pipe")
end)

describe("a signal", function()
  -- Each of the two processes prints the signals that it gets, until the second has had the last.
  local LISTENER = [[
import os, signal, sys
heard = {int(n) for n in sys.argv[1:]}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
child = os.fork()
os.write(1, b"ready\n")
while True:
    os.write(1, b"%s %d\n" % (b"parent" if child else b"child", signal.sigwait(heard)))
]]

  local function start(way, script, ...)
    local argv = vim.iter({ { "setsid" }, ways.argv(way, "run"), { "--", requires("python3"), "-c", script, ... } })
    return process.start(argv:flatten():totable())
  end

  local function await(running, text)
    local seen = pcall(world.eventually, function()
      return running.stdout() == text
    end)
    assert.is_true(seen, running.stdout())
  end

  for _, way in ipairs({ "bwrap", "named", "landlock" }) do
    it("reaches the command once, and its children only if it was sent to the group, under " .. way, function()
      local numbers = { 1, 2, 3, 10, 12, 14, 15, 28, 40 }
      local running, text = start(way, LISTENER, unpack(numbers)), "ready\nready\n"
      await(running, text)
      world.eventually(function()
        return vim.iter(vim.api.nvim_get_proc_children(running.pid)):any(function(pid)
          return fs.read(("/proc/%d/comm"):format(pid)) == "flemma-standby\n"
        end)
      end)
      for _, number in ipairs(numbers) do
        running.kill(number)
        text = text .. "parent " .. number .. "\n"
        await(running, text)
      end
      assert(vim.uv.kill(-running.pid, 15))
      world.eventually(function()
        return #running.stdout() >= #text + #"parent 15\nchild 15\n"
      end)
      local last = vim.split(running.stdout():sub(#text + 1), "\n", { trimempty = true })
      table.sort(last)
      assert.same({ "child 15", "parent 15" }, last)
    end)
  end

  it("that stops the command does not hang a caller with no job control", function()
    for _, way in ipairs(ways.ALL) do
      local result = bash([[$run sh -c 'kill -STOP $$; kill -TSTP 0; echo on']], ways.prefix(way))
      assert.same({ code = 0, stdout = "on\n", stderr = "" }, result)
    end
  end)
end)

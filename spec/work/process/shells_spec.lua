-- The common shells, in scripts and at the prompt of `flemma-sandbox shell`.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local tmux = require("spec.support.tmux")
local ways = require("spec.support.ways")
local world = require("spec.support.world")

-- A here-document that is too large for a pipe goes through a temporary file.
local HERE = "cat <<END | wc -c\n" .. ("x"):rep(70000) .. "\nEND\n"
local SUBSTITUTION = "cat <(echo a) | tr a b\n"

-- Each has a start-up file that sets the prompt and has a history saved, as people's do.
local SHELLS = {
  bash = { script = HERE .. SUBSTITUTION, [".bashrc"] = "PS1='in> '; PROMPT_COMMAND='history -a'" },
  dash = { script = HERE .. "echo a | tr a b\n", [".shrc"] = "PS1='in> '" },
  ash = { script = HERE .. SUBSTITUTION, [".shrc"] = "PS1='in> '" },
  mksh = { script = HERE .. "echo a | tr a b\n", [".shrc"] = "PS1='in> '; HISTFILE=~/.mksh_history" },
  tcsh = { script = HERE .. "echo a | tr a b\n", [".tcshrc"] = "set prompt='in> ' history=99 savehist=(99 merge)" },
  zsh = {
    script = HERE .. "cat =(echo a) | tr a b\n",
    [".zshrc"] = "PS1='in> '; HISTFILE=~/.zsh_history; SAVEHIST=99; setopt share_history\n"
      .. "autoload compinit; compinit -u",
  },
  fish = {
    script = "string repeat -n 70000 x | wc -c; cat (echo a | psub) | tr a b\n",
    [".config/fish/config.fish"] = "function fish_prompt; printf 'in> '; end; set -g fish_greeting",
  },
}

local function install(name)
  for file, text in pairs(SHELLS[name]) do
    fs.write(file == "script" and "script" or world.home .. "/" .. file, text .. "\n")
  end
  fs.write(world.home .. "/.bash_history", "old\n")
  fs.write(world.home .. "/.zsh_history", "old\n")
  fs.mkdir(world.home .. "/.local/share/fish/generated_completions") -- or fish sets about making them
  return name == "ash" and fs.link(requires("busybox"), world.project .. "/ash") or requires(name)
end

for name in vim.spairs(SHELLS) do
  for _, way in ipairs({ "bwrap", "landlock", "firejail" }) do
    describe(("%s under %s"):format(name, way), function()
      it("runs a script", function()
        local result = process.run(vim.list_extend(ways.argv(way, "run"), { "--", install(name), "script" }))
        result.stderr = ways.without_warnings(result.stderr)
        assert.same({ code = 0, stdout = "70001\nb\n", stderr = "" }, result)
      end)

      it("has a prompt and job control, and complains of nothing", function()
        local argv = { "env", "SHELL=" .. install(name), "ENV=" .. world.home .. "/.shrc" }
        vim.list_extend(argv, process.sh('"$@"; echo "status $?"; exec sleep 60', unpack(ways.argv(way, "shell"))))
        local pane = tmux.start(argv)
        pane.expect("in>$")
        pane.enter([[sh -c 'echo up$#; exec cat']], "up0")
        pane.keys("C-z")
        pane.expect("\nin>$")
        pane.enter("fg", "fg *\n.*sh %-c")
        pane.enter("marker", "marker\nmarker")
        pane.keys("C-c")
        pane.expect("in>$")
        pane.enter("exit 7", "status 7")
        local screen = ways.without_warnings(pane.screen()):lower()
        for _, complaint in ipairs({ "read%-only", "denied", "error", "warning", "can't", "cannot", "flemma" }) do
          assert.not_matches(complaint, screen)
        end
      end)
    end)
  end
end

describe("at a prompt", function()
  local function start(name, ...)
    local argv = vim.list_extend({ "env", "SHELL=" .. requires(name) }, ways.argv("bwrap", "shell"))
    local pane = tmux.start(vim.list_extend(argv, { ... }))
    pane.expect("in>$")
    return pane
  end

  it("zsh finds its files where .zshenv says, and keeps a history of the project's own", function()
    fs.write(world.home .. "/.zshenv", "export ZDOTDIR=~/.config/zsh\n")
    fs.write(world.home .. "/.config/zsh/.zshrc", "PS1='in> ' HISTFILE=~/past SAVEHIST=9; setopt share_history\n")
    fs.write(world.home .. "/past", "echo earlier\n")
    start("zsh").enter("env | grep ZDOT; echo end$#", "\nZDOTDIR=[^\n]*/home/.config/zsh\nend0")
    start("zsh").enter("history", "echo earlier.*grep ZDOT")
    assert.equal("echo earlier\n", fs.read(world.home .. "/past"))
  end)

  it("fish has a place for its history where nothing of the user's is writable", function()
    install("fish")
    local pane = start("fish", "--profile", "read-only")
    pane.enter("echo one", "\none\nin>$")
    assert.equal("in> echo one\none\nin>", (pane.screen():gsub(" +\n", "\n")))
  end)

  it("fish has its snippets, functions and universal variables, and the caller's environment", function()
    install("fish")
    local config = world.home .. "/.config/fish/"
    fs.write(config .. "conf.d/00-first.fish", 'set -g seen "$XDG_CONFIG_HOME $XDG_RUNTIME_DIR"\n')
    fs.write(config .. "functions/mine.fish", "function mine; echo $kept $seen; end\n")
    process.output({ "fish", "-c", "set -U kept old" })
    local pane = start("fish")
    local seen = pane.enter("mine; set -U kept new; env | grep -c -e FLEMMA_XDG -e DIVERTED", "\nold ([^\n]*)\n0\n")
    assert.equal(process.output({ "fish", "-c", "echo $seen" }), vim.trim(seen))
    assert.equal("old", process.output({ "fish", "-c", "echo $kept" }))
  end)
end)

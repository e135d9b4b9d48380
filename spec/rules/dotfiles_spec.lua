local fs = require("spec.support.fs")
local narrow = require("spec.support.narrow")
local policy = require("spec.support.policy")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- Each puts a file at a path beneath home.
local LAYOUTS = {
  plain = function(name, text)
    fs.write(world.home .. "/" .. name, text)
  end,
  stowed = function(name, text)
    fs.mkdir(world.home .. "/dotfiles/.git")
    fs.link(fs.write(world.home .. "/dotfiles/all/" .. name, text), world.home .. "/" .. name)
  end,
  ["behind a linked ~/.config"] = function(name, text)
    if not fs.exists(world.outside .. "/config") then
      fs.remove(world.config)
      fs.link(fs.mkdir(world.outside .. "/config"), world.config)
    end
    fs.write(world.home .. "/" .. name, text)
  end,
}

local function alike(script, env)
  return narrow.alike(script, env, { "hardened" })
end

for layout, put in pairs(LAYOUTS) do
  describe("dotfiles, " .. layout, function()
    it("start bash", function()
      put(".bash_profile", '# it\'s mine\n. "$HOME/.bashrc"')
      put(
        ".bashrc",
        [[
parts="${XDG_CONFIG_HOME:-$HOME/.config}/bash"
for file in ~/.{one,two} "$parts"/*.sh; do source "$file"; done
[ -n "$HOME" ] && \. ~/.four
export PATH="$HOME/own:$PATH"
eval "$(~/.prompt/init)"]]
      )
      for name, word in pairs({ [".one"] = "A", [".two"] = "B", [".config/bash/c.sh"] = "C", [".four"] = "D" }) do
        put(name, word .. "=" .. word)
      end
      fs.script(world.home .. "/own/tool", "echo tool")
      fs.script(world.home .. "/.prompt/init", "echo E=E")
      assert.equal("ABCDE\ntool\n", alike([[bash -lc 'echo $A$B$C$D$E; tool' ]]))
    end)

    it("start zsh from ZDOTDIR, without its history", function()
      requires("zsh")
      put(".zshenv", "ZDOTDIR=~/.config/zsh\nskip_global_compinit=1")
      put(".config/zsh/.zshrc", "fpath=($ZDOTDIR/own $fpath); autoload hello\nsource ~/.zsh/plug/plug.zsh")
      put(".config/zsh/.zsh_history", "private")
      fs.write(world.config .. "/zsh/own/hello", "echo hello")
      fs.write(world.home .. "/.zsh/plug/plug.zsh", 'A=$(<"${0:h}/data")')
      fs.write(world.home .. "/.zsh/plug/data", "plugin")
      assert.equal("hello\nplugin\n", alike("zsh -lic 'hello; echo $A'"))
      assert.equal("", narrow.run("cat ~/.config/zsh/.zsh_history").stdout)
    end)

    it("start fish", function()
      requires("fish")
      put(".config/fish/config.fish", "set -l own ~/.own\nsource $own/a.fish")
      put(".own/a.fish", "set -g A a")
      put(".config/fish/conf.d/b.fish", "set -g B b")
      put(".config/fish/functions/hello.fish", "function hello; echo $A$B; end")
      assert.equal("ab\n", alike("fish -lc hello"))
    end)

    it("steer ripgrep", function()
      requires("rg")
      put(".config/search", "--no-line-number\n--ignore-case\n")
      put(".ignore", "ignored\n")
      local project = fs.mkdir(world.home .. "/project")
      fs.write(project .. "/kept", "WORD\n")
      fs.write(project .. "/ignored", "WORD\n")
      vim.api.nvim_set_current_dir(project)
      assert.equal("./kept:WORD\n", alike("rg word .", { RIPGREP_CONFIG_PATH = world.config .. "/search" }))
    end)
  end)
end

describe("a secret in a dotfile", function()
  local function shown(name, text, flags)
    fs.write(world.home .. "/" .. name, text)
    return narrow.run("cat ~/" .. name, nil, flags).stdout
  end

  it("is taken out of what a shell reads, and the rest still runs", function()
    local text = table.concat({
      "export A=a GH_TOKEN='s3cret",
      "s3cret' B=b; NPM_TOKEN=$(echo s3cret); SSH_KEYS=(s3cret s3cret)",
      "# export OLD_API_KEY=s3cret isn't used",
      "alias go='GH_TOKEN=s3cret true'",
      'login() { local password=$1; MY_TOKEN="$2"; echo "$password$MY_TOKEN"; }',
      ". ~/.secrets",
    }, "\n")
    fs.write(world.home .. "/.secrets", "UNUSUAL=s3cret")
    assert.is_nil(shown(".bashrc", text):find("s3cret"))
    local result = narrow.run([[bash -c '. ~/.bashrc; echo $A$B$GH_TOKEN$NPM_TOKEN$UNUSUAL; login c d']])
    assert.same({ code = 0, stdout = "ab\ncd\n", stderr = "" }, result)
    assert.equal(text, shown(".bashrc", text, { narrow.HARDENED, { "--set", 'policy.ro_paths=["~/.bashrc"]' } }))
  end)

  it("is not brought back by a login shell under default, which has the rest", function()
    local bashrc = fs.write(
      world.home .. "/.bash_profile",
      table.concat({
        "export GH_TOKEN=s3cret FORGE=ghp_s3crets3crets3crets3cret https_proxy=http://me:s3cret@proxy.test",
        "export INDEX=https://me:s3cret@pypi.test SORT_KEY=committer COMMIT=0123456789abcdef0123456789abcdef",
        ". ~/.secrets",
      }, "\n")
    )
    local secrets = fs.write(world.home .. "/.secrets", "export NPM_TOKEN=s3cret PLAIN=plain")
    fs.write(
      world.home .. "/.curlrc",
      'proxy = http://me:s3cret@proxy.test\nheader = "X-Auth: s3cret"\nnoproxy = bypass'
    )
    local script =
      "bash -lc 'echo $INDEX $SORT_KEY $COMMIT $PLAIN $GH_TOKEN$FORGE$https_proxy$NPM_TOKEN'; cat ~/.curlrc"
    vim.env.https_proxy = nil
    assert.equal(
      "https://pypi.test committer 0123456789abcdef0123456789abcdef plain\nproxy = http://proxy.test\nnoproxy = bypass",
      policy.output({}, script)
    )
    policy.stops({}, "grep s3cret " .. bashrc, { policy = { ro_paths = { bashrc } } })
    policy.stops({ policy = { hidden_paths = { secrets } } }, "grep plain " .. secrets)
  end)

  it("is taken out of fish's and curl's files", function()
    local withheld = "set -gx FLEMMA_SANDBOX_WITHHELD GH_TOKEN\nset A a"
    assert.equal(withheld, shown(".config/fish/config.fish", "set -gx GH_TOKEN s3cret\nset A a"))
    assert.equal("SETUVAR A:a", shown(".config/fish/fish_variables", "SETUVAR --export GH_TOKEN:s3cret\nSETUVAR A:a"))
    local curl = 'silent\r\nuser = "me:s3cret"\r\n-H "Authorization: s3cret"\r\n'
      .. "--user me:s3cret\r\n-su me:s3cret\r\nuser-agent = me"
    assert.equal("silent\r\nuser-agent = me", shown(".curlrc", curl))
  end)

  it("is not reached by way of a file that a command can write", function()
    fs.write(world.home .. "/diary", "private")
    fs.write(world.project .. "/setup.sh", ". ~/diary")
    fs.write(world.home .. "/.bashrc", ". " .. world.project .. "/setup.sh")
    assert.equal("ran\n", narrow.run("cat ~/diary; echo ran").stdout)
  end)
end)

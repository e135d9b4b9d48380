-- What lies beside the tools and dotfiles that hardened shows.

local fs = require("spec.support.fs")
local narrow = require("spec.support.narrow")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local SEARCH = 'grep -rl s3cre[t] "$HOME" 2>/dev/null | sort; echo searched'

local function home(name, text, mode)
  return fs.write(world.home .. "/" .. name, text or "s3cret\n", mode)
end

local function on_path(...)
  return { PATH = world.home .. "/" .. table.concat({ ... }, ":" .. world.home .. "/") .. ":/usr/bin:/bin" }
end

--- No file in home shows the word under hardened, while the script still gives its output.
local function assert_kept(script, output, env)
  assert.not_equal("searched\n", process.run(process.sh(SEARCH), { env = env }).stdout)
  assert.same({ code = 0, stdout = "searched\n" .. output, stderr = "" }, narrow.run(SEARCH .. "; " .. script, env))
end

describe("hardened keeps out", function()
  it("the secrets in a sourced file, whatever their names", function()
    home(".bashrc", ". ~/.extra")
    home(".token.sh", "#!/bin/sh\necho s3cret", "755")
    home(
      ".extra",
      [[
export STRIPE_KEY=s3cret_live A=a; db_password='s3cret one'
export WAREHOUSE=postgres://me:s3cret@db/sales HOOK=https://hooks.example/T1/s3cretAbCd1234EfGh5678Ij
export DEPLOY=s3cret0123456789abcdef0123
export GH_TOKEN=$(~/.token.sh)
# the old one: ghp_s3cret_0123456789_0123456789
alias db='mysql -u me -ps3cret sales' box="sshpass -p s3cret ssh box"
api() { curl -u me:s3cret -H 'Authorization: Bearer s3cret-1234' --password=s3cret --api-key s3cret "$@"; }
show() { local key=2 POWERLEVEL9K_K8S_CONTEXT=b; echo "$A$POWERLEVEL9K_K8S_CONTEXT https://$1:$2@host"; }
alias pw='echo watching'
last() { sort --key=2 | tail -1; mkdir -p made; }]]
    )
    assert_kept(
      [[bash -c '. ~/.bashrc; show c d; printf "1 b\n2 a\n" | last; ls; alias pw']],
      "ab https://c:d@host\n1 b\nmade\nalias pw='echo watching'\n"
    )
  end)

  it("a sourced file whose name or mode says that it is private", function()
    local names = { ".env", ".private", ".keys", ".config/secrets/work.sh", "clients/acme.env" }
    vim.tbl_map(home, names)
    home(".localrc", nil, "600")
    home(".open", "echo open")
    home(".bashrc", ". ~/.localrc; . ~/.open; . ~/" .. table.concat(names, "; . ~/"), "644")
    assert_kept(". ~/.bashrc", "open\n")
  end)

  it("what lies beside zsh's functions, and the secrets in a framework's custom files", function()
    requires("zsh")
    home(".zshrc", "fpath=(~/.zsh $fpath); autoload hello\nsource ~/.zsh/work.zsh\nsource ~/.oh-my-zsh/custom/a/b.zsh")
    home(".zsh/hello", "echo hello")
    vim.tbl_map(home, { ".zsh/history", ".zsh/secrets.zsh", ".oh-my-zsh/custom/.env" })
    for _, name in ipairs({ ".zsh/work.zsh", ".oh-my-zsh/custom/a/b.zsh", ".bash_it/custom/work.bash" }) do
      home(name, "export GH_TOKEN=s3cret")
    end
    home(".config/fish/functions/deploy.fish", "function deploy; set -x GH_TOKEN s3cret\nend")
    home(".config/fish/fish_variables", "SETUVAR --export STRIPE_KEY:s3cret_live")
    assert_kept("zsh -c '. ~/.zshrc; hello'", "hello\n")
  end)

  for _, name in ipairs({ "dotfiles", ".dotfiles" }) do
    it("the rest of a repository in ~/" .. name, function()
      vim.tbl_map(home, { name .. "/.git/packed-refs", name .. "/ssh/config", name .. "/lib/vpn.conf" })
      home(name .. "/ssh/ssh.zsh", "echo topic")
      home(name .. "/bin/tool", "#!/bin/sh\necho tool", "755")
      home(".zshrc", (". ~/%s/ssh/ssh.zsh"):format(name))
      local env = on_path(name .. "/bin", name)
      env.ZSH, env.ZSH_CUSTOM = world.home .. "/" .. name, world.home .. "/" .. name
      assert_kept(". ~/.zshrc; tool", "topic\ntool\n", env)
    end)
  end

  it("the documents and secrets beside a script on PATH", function()
    vim.tbl_map(home, { "scripts/.env", "scripts/token.json", "notes/diary", "Dropbox/share/photo" })
    home("scripts/get-token", "#!/bin/sh\necho one", "755")
    fs.link(home("notes/notes.sh", "#!/bin/sh\necho two", "755"), world.home .. "/Dropbox/bin/notes")
    assert_kept("get-token; notes", "one\ntwo\n", on_path("scripts", "Dropbox/bin"))
  end)

  it("the data and the logins within an installation", function()
    for _, prefix in ipairs({ "miniconda3", "miniconda3/envs/work" }) do
      home(prefix .. "/conda-meta/state", '{"env_vars": {"GH_TOKEN": "s3cret"}}')
      home(prefix .. "/etc/conda/activate.d/env_vars.sh", "export GH_TOKEN=s3cret\necho conda")
    end
    home("miniconda3/.condarc", "channels:\n  - https://me:s3cret@host/channel\n")
    home("venvs/work/pyvenv.cfg", "")
    home("venvs/work/bin/activate", "echo venv\nexport GH_TOKEN=s3cret")
    home("maven-3.9/conf/settings.xml", "<settings><password>s3cret</password></settings>")
    vim.tbl_map(home, { "brew/var/postgres/base", ".dotnet/corefx/cryptography/x509stores/my/a.pfx" })
    home("brew/var/homebrew/linked", "brew\n")
    local bins = { "miniconda3/condabin", "venvs/work/bin", "maven-3.9/bin", "brew/bin", "brew/Cellar", ".dotnet" }
    for _, bin in ipairs(bins) do
      fs.mkdir(world.home .. "/" .. bin)
    end
    local script = ". ~/miniconda3/envs/work/etc/conda/*/*.sh; . ~/venvs/work/bin/activate; cat ~/brew/var/homebrew/*"
    assert_kept(script, "conda\nvenv\nbrew\n", on_path(unpack(bins)))
  end)

  it("the browser profiles among Playwright's downloads", function()
    fs.write(world.cache .. "/ms-playwright/mcp-chrome-profile/Default/Cookies", "s3cret")
    fs.write(world.cache .. "/ms-playwright/daemon/1/ud-default-chrome/Cookies", "s3cret")
    fs.write(world.cache .. "/ms-playwright/chromium_headless_shell-1/chrome", "browser\n")
    assert_kept('cat "$XDG_CACHE_HOME"/ms-playwright/*/chrome', "browser\n")
  end)
end)

describe("Jupyter", function()
  it("has its kernels and a place for new tokens, but not those of the user's servers", function()
    fs.write(world.data .. "/jupyter/runtime/jpserver-1.json", "s3cret")
    fs.write(world.data .. "/jupyter/kernels/one/kernel.json", "kernel\n")
    local script = 'cat ~/.local/share/jupyter/kernels/*/*; mkdir -p "${JUPYTER_RUNTIME_DIR:?}/new"'
    assert_kept(script, "kernel\n")
    assert.same({ code = 0, stdout = "searched\nkernel\n", stderr = "" }, narrow.run(SEARCH .. "; " .. script, nil, {}))
  end)
end)

describe("hardened's dotfiles", function()
  local function seen(setting)
    local script = "cd; for f in .bashrc .zshenv .zshrc .nvm/nvm.sh; do test -r $f && echo $f; done; tool"
    return narrow.run(script, on_path("bin"), { narrow.HARDENED, { "--set", setting } }).stdout
  end

  before_each(function()
    vim.tbl_map(home, { ".bashrc", ".zshrc", ".nvm/nvm.sh" })
    home(".zshenv", ". ~/.zshrc")
    home("bin/tool", "#!/bin/sh\necho tool", "755")
  end)

  it("go with the profile's ro_paths, while programs stay", function()
    assert.equal(".bashrc\n.zshenv\n.zshrc\n.nvm/nvm.sh\ntool\n", seen('policy.ro_paths={"$append":"/srv"}'))
    assert.equal(".nvm/nvm.sh\ntool\n", seen('policy.ro_paths=["/srv"]'))
    assert.equal(".bashrc\n.zshenv\ntool\n", seen('policy.ro_paths={"$remove":["~/.zshrc","~/.nvm"]}'))
  end)

  it("yield to hidden_paths, and lose their secrets behind an exception too", function()
    assert.equal(".bashrc\n", seen('policy.hidden_paths={"$append":["~/.zsh*","~/.nvm","~/bin"]}'))
    home(".config/fish/config.fish", "set -x GH_TOKEN s3cret")
    local hiding = { "--set", 'policy.hidden_paths={"$append":["~/.config","!~/.config/fish"]}' }
    local shown = narrow.run("cat ~/.config/fish/config.fish", nil, { narrow.HARDENED, hiding }).stdout
    assert.equal("set -x FLEMMA_SANDBOX_WITHHELD GH_TOKEN", shown)
  end)
end)

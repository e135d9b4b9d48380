local day = require("spec.support.day")
local fs = require("spec.support.fs")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("inside as outside,", function()
  it(
    "everyday commands",
    day.same(function()
      day.project({ ["hello.c"] = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n' })
    end, {
      "make -j2 hello && ./hello && rm hello",
      "mkdir -p a/b && echo text >a/b/f && ln -s b/f a/link && chmod 600 a/b/f && sed -i s/text/new/ a/b/f",
      "tar -cf - a | (mkdir copy && tar -C copy -xf -) && diff -r a copy/a && find copy | sort",
      'file=$(mktemp) && echo kept >"$file" && mv "$file" moved && id -un && umask',
      "yes | head -2; sleep 9 & kill $! && wait $! 2>/dev/null; echo $?",
      { "no-such-program", status = 127 },
      { "echo out; echo err >&2; exit 3", status = 3 },
    })
  )

  it(
    "bash, with linked start-up files that read others",
    day.same(function()
      day.home({
        ["dotfiles/bash/profile"] = ". ~/.bashrc\nexport PATH=~/bin:$PATH\n",
        ["dotfiles/bash/rc"] = '. ~/.bash_aliases\nfor part in ~/.bashrc.d/*.sh; do . "$part"; done\n',
        ["dotfiles/bin/greet"] = "#!/bin/sh\necho hello\n",
        [".bash_aliases"] = "shopt -s expand_aliases; alias ll='ls -a'\n",
        [".bashrc.d/editor.sh"] = "export EDITOR=ed\n",
      })
      fs.link("dotfiles/bash/profile", world.home .. "/.bash_profile")
      fs.link("dotfiles/bash/rc", world.home .. "/.bashrc")
      fs.link("../dotfiles/bin/greet", world.home .. "/bin/greet")
      world.put_on_path(world.home .. "/bin")
    end, {
      "bash -lc 'greet; echo $EDITOR; type ll'",
      "bash -c 'diff <(echo a) <(cat <<<a) && coproc cat && echo piped >&${COPROC[1]} && head -1 <&${COPROC[0]}'",
    })
  )

  it(
    "zsh, with ZDOTDIR",
    day.same(function()
      requires("zsh")
      day.home({
        [".zshenv"] = "export ZDOTDIR=~/.config/zsh\n",
        [".config/zsh/.zprofile"] = "source $ZDOTDIR/functions.zsh\n",
        [".config/zsh/functions.zsh"] = "greet() { echo hello }\n",
      })
    end, { "zsh -lc greet", "zsh -c 'cat =(echo file) <(echo pipe) - <<<text; print both >a >b; cat b'" })
  )

  it(
    "fish, with a linked ~/.config",
    day.same(function()
      requires("fish")
      day.home({
        ["dotfiles/config/fish/config.fish"] = "set -gx EDITOR ed\n",
        ["dotfiles/config/fish/functions/greet.fish"] = "function greet; echo hello $EDITOR; end\n",
      })
      fs.remove(world.config)
      fs.link("dotfiles/config", world.config)
      day.sh("fish -c true")
    end, { "fish -c greet", "fish -c 'cat (echo file | psub) | string upper'" })
  )

  it(
    "a version manager's program comes before the system's",
    day.same(function()
      local installed = ".local/share/fnm/node-versions/v99/installation"
      day.home({
        [installed .. "/lib/node_modules/tool/cli"] = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/version"\n',
        [installed .. "/lib/node_modules/tool/version"] = "v99\n",
      })
      fs.link("../lib/node_modules/tool/cli", world.home .. "/" .. installed .. "/bin/node")
      world.put_on_path(fs.link(world.home .. "/" .. installed, world.runtime .. "/fnm_multishells/1_2") .. "/bin")
    end, { "command -v node && node" })
  )

  it(
    "ripgrep reads the file that its variable names",
    day.same(function()
      requires("rg")
      day.home({ [".config/ripgrep/rc"] = "--smart-case\n--line-number\n" })
      day.project({ file = "Needle\n" })
      vim.env.RIPGREP_CONFIG_PATH = world.config .. "/ripgrep/rc"
    end, { "rg needle file" })
  )

  it(
    "a certificate bundle that a variable names is there",
    day.same(function()
      vim.env.SSL_CERT_FILE =
        fs.write(world.outside .. "/company/ca.pem", fs.read("/etc/ssl/certs/ca-certificates.crt"))
    end, {
      "/usr/bin/python3 -c 'import ssl; roots = ssl.create_default_context().get_ca_certs(); "
        .. 'print(sum("flemma-sandbox" not in str(root) for root in roots))\'', -- an agent also has the proxy's
    })
  )
end)

-- From the top of a checkout: luarocks --lua-version 5.1 make scripts/flemma-sandbox-scm-1.rockspec
-- It is not at the top itself, where lazy.nvim would take it in place of a plain `make`.
rockspec_format = "3.0"
package = "flemma-sandbox"
version = "scm-1"
source = { url = "." }
description = { summary = "Confines what an AI agent's tools can do to your machine", license = "MIT" }
dependencies = { "lua == 5.1" }
build = {
  type = "command",
  build_command = "make",
  install_command = "scripts/deploy --rock '$(LUADIR)' '$(BINDIR)' '$(PREFIX)'",
}

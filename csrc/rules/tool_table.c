#include "rules/tool_table.h"

#include <stddef.h>

#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"
#define DATA "${XDG_DATA_HOME:-~/.local/share}"
#define STATE "${XDG_STATE_HOME:-~/.local/state}"
#define MISE_STATE "${MISE_STATE_DIR:-" STATE "/mise}"
#define PNPM "${PNPM_HOME:-" DATA "/pnpm}"
#define PUPPETEER "${PUPPETEER_CACHE_DIR:-~/.cache/puppeteer}"
#define CARGO "${CARGO_HOME:-~/.cargo}"

// clang-format off
const char *const toolchain_places[] = {
  /* any language */
  "${MISE_DATA_DIR:-" DATA "/mise}", MISE_STATE "/trusted-configs", MISE_STATE "/ignored-configs",
  "${ASDF_DATA_DIR:-~/.asdf}", "$ASDF_DIR", "${ASDF_CONFIG_FILE:-~/.asdfrc}", "${PROTO_HOME:-~/.proto}",
  "${AQUA_ROOT_DIR:-" DATA "/aquaproj-aqua}", "~/.anyenv",
  /* system-wide package managers */
  "/home/linuxbrew/.linuxbrew", "~/.linuxbrew", "$HOMEBREW_PREFIX", "~/.nix-profile", STATE "/nix/profile",
  "~/.guix-profile", "~/.guix-home", CONFIG "/guix/current",
  /* JavaScript */
  "${NVM_DIR:-~/.nvm}", "${FNM_DIR:-" DATA "/fnm}", "~/.fnm", "${VOLTA_HOME:-~/.volta}", "${NODENV_ROOT:-~/.nodenv}",
  "${BUN_INSTALL:-~/.bun}/bin", "${BUN_INSTALL:-~/.bun}/install/global", PNPM "/global", PNPM "/nodejs",
  "${DENO_INSTALL:-~/.deno}/bin", CONFIG "/yarn/global/node_modules", DATA "/nvm",
  /* Python */
  "${PYENV_ROOT:-~/.pyenv}", "${UV_PYTHON_INSTALL_DIR:-" DATA "/uv/python}",
  CONFIG "/uv/.python-version", "${PIPX_HOME:-" DATA "/pipx}/shared", "~/.local/pipx/shared",
  "${PYTHONUSERBASE:-~/.local}/lib",
  "${RYE_HOME:-~/.rye}/py", "${RYE_HOME:-~/.rye}/self", "${PIXI_HOME:-~/.pixi}/bin", "${PIXI_HOME:-~/.pixi}/envs",
  "$MAMBA_ROOT_PREFIX", "~/.conda/envs", "~/.conda/environments.txt", DATA "/mamba/envs",
  /* Ruby, Perl and the JVM */
  "${RBENV_ROOT:-~/.rbenv}", "~/.rvm", "~/.rubies", "~/.gem/ruby", DATA "/gem/ruby", "${PLENV_ROOT:-~/.plenv}",
  "${PERLBREW_ROOT:-~/perl5}", "${SDKMAN_DIR:-~/.sdkman}", "${JENV_ROOT:-~/.jenv}", "~/.jdks",
  /* compiled languages */
  "${RUSTUP_HOME:-~/.rustup}", CARGO "/bin", CARGO "/env", CARGO "/env.fish", "${GOENV_ROOT:-~/.goenv}",
  "${GHCUP_INSTALL_BASE_PREFIX:-~}/.ghcup", DATA "/ghcup",
  "${OPAMROOT:-~/.opam}", "${ELAN_HOME:-~/.elan}", "~/.choosenim", "~/.julia/juliaup", "~/.tfenv",
  NULL};

const char *const toolchain_shelves[] = {
  "${UV_TOOL_DIR:-" DATA "/uv/tools}", PUPPETEER "/chrome", PUPPETEER "/chrome-headless-shell", PUPPETEER "/firefox",
  NULL};

const char *const inherited_files[] = {
  ".tool-versions", ".nvmrc", ".node-version", ".python-version", ".ruby-version", ".java-version", ".go-version",
  "rust-toolchain.toml", "rust-toolchain", "mise.toml", ".mise.toml", ".editorconfig", ".ignore", ".rgignore",
  ".fdignore", ".clang-format", ".clang-tidy", ".shellcheckrc",
  NULL};

const char *const tool_variables[] = {
  "JAVA_HOME", "JDK_HOME", "GRAALVM_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "ANT_HOME", "CLASSPATH",
  "ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "GOROOT", "DOTNET_ROOT", "CUDA_HOME", "CUDA_PATH",
  "ROCM_PATH", "CONDA_PREFIX", "PYTHONHOME", "PYTHONPATH", "PYTHONSTARTUP", "NODE_PATH", "GEM_HOME", "GEM_PATH",
  "RUBYLIB", "PERL5LIB", "R_HOME", "R_LIBS", "R_LIBS_USER", "LD_LIBRARY_PATH", "LD_PRELOAD", "LIBRARY_PATH", "CPATH",
  "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CMAKE_TOOLCHAIN_FILE",
  "ACLOCAL_PATH", "MANPATH", "INFOPATH", "PLAYWRIGHT_BROWSERS_PATH", "CYPRESS_CACHE_FOLDER", "TERMINFO",
  "TERMINFO_DIRS", "LOCPATH", "LOCALE_ARCHIVE", "TZDIR", "INPUTRC", "RIPGREP_CONFIG_PATH", "BAT_CONFIG_PATH",
  "STARSHIP_CONFIG", "FZF_DEFAULT_OPTS_FILE", "LESSKEYIN", "OPENSSL_CONF", "FONTCONFIG_FILE",
  NULL};

const char *const trace_directories[] = {
  MISE_STATE "/tracked-configs", "$XDG_RUNTIME_DIR/fnm_multishells", STATE "/fnm_multishells", "$XDG_RUNTIME_DIR/dconf",
  NULL};

const char *const dotfile_places[] = {
  /* shells */
  "~/.oh-my-zsh", "$ZSH_CUSTOM/plugins", "$ZSH_CUSTOM/themes", "~/.oh-my-bash", "~/.bash_it",
  "${ZDOTDIR:-~}/.zprezto", "${ZDOTDIR:-~}/.zim",
  "${ZDOTDIR:-~}/.antidote", "${ZDOTDIR:-~}/.zsh_plugins.txt", "${ZDOTDIR:-~}/.zsh_plugins.zsh", DATA "/zinit",
  "~/.zplug", "~/.antigen", "~/.fzf", "~/.zfunc", CONFIG "/fish/functions", CONFIG "/fish/completions",
  CONFIG "/fish/themes", DATA "/fish/vendor_functions.d", DATA "/fish/generated_completions", DATA "/omf",
  DATA "/bash-completion", CONFIG "/starship.toml",
  /* the terminal */
  "~/.terminfo", DATA "/terminfo", CONFIG "/readline", "~/.editrc", "~/.dir_colors", CONFIG "/locale.conf", "~/.lesskey",
  CONFIG "/lesskey", CONFIG "/tmux/tmux.conf", "~/.nanorc", CONFIG "/fontconfig", "~/.fonts", DATA "/fonts",
  /* searching and checking */
  "~/.ripgreprc", CONFIG "/ripgrep", CONFIG "/fd", "~/.agignore", "~/.ackrc", CONFIG "/bat", "~/.jq", "~/.sqliterc",
  CONFIG "/ruff", CONFIG "/black", CONFIG "/pycodestyle", "~/.pylintrc", CONFIG "/shellcheckrc", CONFIG "/yamllint",
  "~/.rustfmt.toml", CONFIG "/rustfmt", "~/.ctags.d", "~/.gdbinit", CONFIG "/gdb", "~/.irbrc", "~/.rspec",
  NULL};
// clang-format on

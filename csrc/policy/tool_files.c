#include "policy/tool_files.h"

#define CONFIG "${XDG_CONFIG_HOME:-~/.config}"
#define CARGO "${CARGO_HOME:-~/.cargo}"
#define GRADLE "${GRADLE_USER_HOME:-~/.gradle}"

// clang-format off
// NOLINTBEGIN(bugprone-suspicious-missing-comma): the places are joined on purpose
const struct tool_file tool_files[] = {
  /* JavaScript */
  {FORMAT_NPMRC, WORDS("~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig"), "NPM_CONFIG_USERCONFIG",
   .rejection = "code E", .takes_logins = true, .gains_logins = true, .read_by_yarn = true},
  {FORMAT_NPMRC, WORDS("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "$PATH/../etc/npmrc",
                       "$NPM_CONFIG_PREFIX/etc/npmrc", "$npm_config_prefix/etc/npmrc", "~/.npm-global/etc/npmrc",
                       "$NPM_CONFIG_GLOBALCONFIG", "$npm_config_globalconfig"), "NPM_CONFIG_GLOBALCONFIG",
   .rejection = "code E", .read_by_yarn = true},
  {FORMAT_NPMRC, WORDS(CONFIG "/pnpm/rc", CONFIG "/pnpm/auth.ini", "$XDG_CONFIG_HOME/.npmrc")},
  {FORMAT_NPMRC, WORDS("%/etc/npmrc"), .rejection = "code E"},
  {FORMAT_YARNRC, WORDS("~/.yarnrc"), .read_by_yarn = true},
  {FORMAT_YAML, WORDS("~/.yarnrc.yml", "~/$YARN_RC_FILENAME"), .rejection = "YN00", .gains_logins = true,
   .read_by_yarn = true},
  {FORMAT_YAML, WORDS(CONFIG "/pnpm/config.yaml")},
  {FORMAT_TOML, WORDS("~/.bunfig.toml", "$XDG_CONFIG_HOME/.bunfig.toml")},
  /* Python */
  {FORMAT_INI, WORDS("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "$XDG_CONFIG_DIRS/pip/pip.conf", "/usr/pip.conf",
                     "/usr/local/pip.conf", "~/.pip/pip.conf", CONFIG "/pip/pip.conf", "$VIRTUAL_ENV/pip.conf",
                     "$CONDA_PREFIX/pip.conf", "$PIP_CONFIG_FILE"), "XDG_CONFIG_DIRS", "pip/pip.conf",
   .gains_logins = true},
  {FORMAT_INI, WORDS("~/.pypirc"), .takes_logins = true, .gains_logins = true},
  {FORMAT_TOML, WORDS("/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml", "$XDG_CONFIG_DIRS/uv/uv.toml", CONFIG "/uv/uv.toml",
                      "$UV_CONFIG_FILE"), "XDG_CONFIG_DIRS", "uv/uv.toml", .rejection = "authentication credentials"},
  {FORMAT_TOML, WORDS(CONFIG "/pypoetry/config.toml", CONFIG "/pypoetry/auth.toml", "$POETRY_CONFIG_DIR/config.toml",
                      "$POETRY_CONFIG_DIR/auth.toml", CONFIG "/pdm/config.toml"), .rejection = "Authorization error"},
  {FORMAT_YAML, WORDS("/etc/conda/.condarc", "/etc/conda/condarc", "/etc/conda/condarc.d/", "$CONDA_ROOT/.condarc",
                      "$CONDA_EXE/../../.condarc", "$MAMBA_ROOT_PREFIX/.condarc", "$MAMBA_ROOT_PREFIX/.mambarc",
                      CONFIG "/conda/.condarc", CONFIG "/conda/condarc", CONFIG "/conda/condarc.d/",
                      "~/.conda/.condarc", "~/.conda/condarc", "~/.conda/condarc.d/", "~/.mambarc", "~/.condarc",
                      "$CONDA_PREFIX/.condarc", "$MAMBARC", "$CONDARC"), "CONDARC"},
  {FORMAT_YAML, WORDS("%/.condarc")},
  /* Rust and Go */
  {FORMAT_TOML, WORDS(CARGO "/config.toml", CARGO "/config"), .rejection = "no token found"},
  {FORMAT_NPMRC, WORDS(CONFIG "/go/env", "$GOENV"), "GOENV"},
  /* Java */
  {FORMAT_XML, WORDS("~/.m2/settings.xml"), "MAVEN_OPTS", ".m2/settings.xml", "-Duser.home=",
   .rejection = "Could not transfer"},
  {FORMAT_XML, WORDS("~/.m2/toolchains.xml")},
  {FORMAT_XML, WORDS("/etc/maven/settings.xml", "$MAVEN_HOME/conf/settings.xml", "$M2_HOME/conf/settings.xml",
                     "%/conf/settings.xml"),
   .rejection = "Could not transfer", .has_samples = true},
  {FORMAT_PROPERTIES, WORDS(GRADLE "/gradle.properties"), .rejection = "401 from server"},
  {FORMAT_SCRIPT, WORDS(GRADLE "/init.gradle", GRADLE "/init.gradle.kts", GRADLE "/init.d/"),
   .rejection = "401 from server"},
  /* Ruby, PHP and .NET */
  {FORMAT_YAML, WORDS("~/.gemrc", CONFIG "/gem/gemrc", "$GEMRC"), "GEMRC"},
  {FORMAT_YAML, WORDS("${BUNDLE_USER_HOME:-~/.bundle}/config", "$BUNDLE_USER_CONFIG"), "BUNDLE_USER_CONFIG",
   .gains_logins = true},
  {FORMAT_JSON, WORDS(CONFIG "/composer/config.json", CONFIG "/composer/auth.json",
                      "${COMPOSER_HOME:-~/.composer}/config.json", "${COMPOSER_HOME:-~/.composer}/auth.json")},
  {FORMAT_XML, WORDS("~/.nuget/NuGet/NuGet.Config", "~/.nuget/NuGet/NuGet.config", "~/.nuget/NuGet/nuget.config"),
   "DOTNET_CLI_HOME", ".nuget/NuGet/NuGet.Config", .rejection = "Response status code", .gains_logins = true},
  {FORMAT_XML, WORDS(CONFIG "/NuGet/NuGet.Config", "~/.nuget/NuGet/config/"), .rejection = "Response status code"},
  /* Docker */
  {FORMAT_JSON, WORDS("${DOCKER_CONFIG:-~/.docker}/config.json"), "DOCKER_CONFIG", "config.json", .store = "~/.docker",
   .harmless = WORDS("cli-plugins", "contexts/meta"), .takes_logins = true},
  {0}};
// NOLINTEND(bugprone-suspicious-missing-comma)
// clang-format on

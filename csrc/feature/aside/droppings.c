#include "feature/aside/droppings.h"

#include "base/text.h"

#include <fnmatch.h>

/* What is not listed is kept and reported, so a gap costs a line of output and never a file. */
// clang-format off
static const char *const in_home[] = {
  /* Histories, caches and logs, by their usual names */
  ".*[-_.]history", ".*[-_.]history[-_.]*", ".history", ".histfile", ".*[-_]hist", ".*hsts", ".*cache", ".*.log", ".*.lock",
  ".*.pid", ".*/[Cc]ache", ".*/[Cc]aches", ".*/.cache", ".*/log", ".*/logs", ".*/tmp", ".*/.tmp", ".*/history",
  ".*/telemetry*", ".config/*/*[Cc]ache*", ".config/*/*[Tt]elemetry*", ".config/*/log", ".config/*/logs",
  ".config/*/*history*", ".local/share/*/*history*", ".local/share/*/cache", ".local/state",
  /* Shells, pagers and editors */
  ".lesshst", ".viminfo", ".viminf?.tmp", ".vim/.netrwhist", ".zcompdump*", ".zsh_sessions", ".bash_sessions", ".Rhistory",
  ".sudo_as_admin_successful", ".motd_shown", ".rnd", ".selected_editor", ".emacs.d/auto-save-list", ".emacs.d/eln-cache",
  ".config/fish/fish_variables", ".local/share/fish", ".local/share/nvim", ".local/share/nano", ".local/share/zoxide",
  ".config/htop", ".config/procps", ".ssh/known_hosts*", ".gnupg/*.kbx*", ".gnupg/trustdb.gpg", ".gnupg/random_seed",
  /* JavaScript */
  ".npm", ".node-gyp", ".pnpm-store", ".pnpm-state", ".local/share/pnpm/store", ".local/share/pnpm/.tools",
  ".yarn/berry", ".bun/install/cache", ".deno/deps", ".deno/gen", ".babel*.json", ".v8flags*", ".electron*", ".expo", ".nx",
  ".config/configstore", ".config/*-nodejs", ".config/astro", ".config/turborepo", ".config/.wrangler", ".config/Cypress",
  ".config/gatsby", ".angular-config.json", ".config/angular", ".storybook",
  /* Python */
  ".local/share/virtualenv", ".local/share/uv/.lock", ".local/share/uv/*/.lock", ".local/share/uv/*/.gitignore",
  ".local/share/uv/python/.temp", ".local/share/jupyter/runtime",
  ".ipython/*/history.sqlite*", ".ipython/*/db", ".ipython/*/startup/README", ".matplotlib/fontlist*",
  ".conda/pkgs", ".conda/environments.txt", ".mamba/pkgs", ".mamba/proc", ".keras", ".triton", ".nv", ".pylint.d",
  /* Other toolchains */
  ".cargo/registry", ".cargo/git", ".cargo/.*cache*", ".rustup/downloads", ".rustup/settings.toml", "go/pkg",
  ".m2/repository", ".m2/wrapper", ".gradle/daemon", ".gradle/native", ".gradle/wrapper", ".gradle/workers", ".gradle/jdks",
  ".gradle/notifications", ".gradle/kotlin-profile", ".gradle/build-scan-data", ".ivy2", ".sbt/boot", ".java", ".kotlin",
  ".konan", ".android/analytics.settings", ".dotnet/*Sentinel*", ".dotnet/TelemetryStorageService", ".dotnet/corefx",
  ".dotnet/sdk-advertising", ".dotnet/.workloadAdvertising*", ".nuget", ".local/share/NuGet", ".templateengine", ".aspnet",
  ".gem/specs", ".local/share/gem/specs", ".cpan", ".cpanm", ".hex", ".cabal/packages", ".stack/pantry", ".dart*",
  ".julia/compiled", ".terraform.d/checkpoint_*", ".cmake/packages", ".docker/buildx", ".semgrep",
  ".local/share/mise/migrations",
  /* Browsers and the desktop */
  ".pki", ".local/share/pki", ".mozilla", ".config/chromium*", ".config/google-chrome*", ".config/pulse", ".config/dconf",
  ".dbus", ".fontconfig", ".Xauthority", ".ICEauthority", ".local/share/recently-used.xbel",
  ".local/share/applications/mimeapps.list",
  NULL};

static const char *const in_tmp_only[] = {
  ".*", "tmp.*", "tmp????????", "tmp????????.*", "tmux-*", "*.tmp", "*.log", "*.lock", "*.pid", "*.sock", "*-cache", "*-cache-*", "cc??????.*", "core-js-*",
  "pytest-of-*", "pip-*", "npm-*", "yarn--*", "go-build*", "hsperfdata_*", "jest*", "tsx-*", "playwright*", "puppeteer*",
  "claude-[0-9]*", "claude-*-cwd", "codex-bwrap*", "gemini-client-error*", "nvim.*", "flemma[-_]*",
  NULL};

static const char *const state[] = {
  "state", "state.*", "*.state", "*[-_.]state.*", "id", "*[-_.]id", "*uuid*", "*.log", "*.lock", "*.pid", "*.tmp",
  "*stamp", "last[-_]*", "*update[-_]check*",
  NULL};
// clang-format on

static bool matches(const char *const *patterns, const char *text) {
  return text_fits_any(text, patterns, FNM_PATHNAME);
}

bool is_dropping(const char *path, bool in_tmp) {
  return matches(in_tmp ? in_tmp_only : in_home, path);
}

bool looks_like_state(const char *name) {
  return matches(state, name);
}

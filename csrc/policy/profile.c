#include "policy/profile.h"

#include "policy/validate.h"

enum profile {
  OFF = 1,
  READ_ONLY = 2,
  WORKSPACE = 4,
  WORKSPACE_NETWORK = 8,
  HARDENED = 16,
  CONTAINER = 32,
  WRITING = WORKSPACE | WORKSPACE_NETWORK | HARDENED | CONTAINER,
  CONFINING = WRITING | READ_ONLY,
};

enum { MEGABYTE = 1 << 20 };

static const struct {
  const char *name;
  enum profile profile;
} profiles[] = {
    {"off", OFF},
    {"read-only", READ_ONLY},
    {"workspace-write", WORKSPACE},
    {"workspace-write-network", WORKSPACE_NETWORK},
    {"hardened", HARDENED},
    {"container", CONTAINER},
};

// clang-format off
static const char *const credential_stores[] = {
  /* ssh, GnuPG and password stores */
  "~/.ssh", "~/.gnupg", "~/.password-store", "~/.netrc", "~/.authinfo", "~/.pgpass", "~/.my.cnf", "~/.pki",
  "${XDG_DATA_HOME:-~/.local/share}/keyrings", "${XDG_DATA_HOME:-~/.local/share}/kwalletd",
  "${XDG_CONFIG_HOME:-~/.config}/op", "${XDG_CONFIG_HOME:-~/.config}/sops", "~/.vault-token", "$GNUPGHOME",
  /* clouds */
  "~/.aws", "~/.azure", "~/.oci", "~/.kube", "~/.boto", "~/.s3cfg", "~/.fly", "~/.terraform.d/credentials.tfrc.json",
  "${XDG_CONFIG_HOME:-~/.config}/gcloud", "${XDG_CONFIG_HOME:-~/.config}/doctl", "${XDG_CONFIG_HOME:-~/.config}/rclone",
  "$AWS_SHARED_CREDENTIALS_FILE", "$GOOGLE_APPLICATION_CREDENTIALS",
  /* forges */
  "~/.git-credentials", "${XDG_CONFIG_HOME:-~/.config}/git/credentials", "${XDG_CONFIG_HOME:-~/.config}/gh",
  "${XDG_CONFIG_HOME:-~/.config}/hub", "${XDG_CONFIG_HOME:-~/.config}/glab-cli",
  "${XDG_CONFIG_HOME:-~/.config}/github-copilot",
  /* containers and package registries */
  "~/.docker", "${XDG_CONFIG_HOME:-~/.config}/containers/auth.json", "$XDG_RUNTIME_DIR/containers/auth.json",
  "~/.npmrc", "~/.pypirc", "~/.gem/credentials", "~/.m2/settings-security.xml",
  "${CARGO_HOME:-~/.cargo}/credentials", "${CARGO_HOME:-~/.cargo}/credentials.toml",
  "${XDG_CACHE_HOME:-~/.cache}/huggingface/token",
  /* agents' own logins */
  "~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json", "~/.pi/agent/auth.json",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json", "${XDG_STATE_HOME:-~/.local/state}/flemma-sandbox/agents",
  "${XDG_DATA_HOME:-~/.local/share}/containers/storage/volumes",
  /* browsers and mail */
  "~/.mozilla", "~/.thunderbird", "~/.librewolf", "~/snap/firefox", "~/snap/chromium", "~/.var/app",
  "${XDG_CONFIG_HOME:-~/.config}/mozilla", "${XDG_CONFIG_HOME:-~/.config}/google-chrome",
  "${XDG_CONFIG_HOME:-~/.config}/chromium", "${XDG_CONFIG_HOME:-~/.config}/BraveSoftware",
  "${XDG_CONFIG_HOME:-~/.config}/microsoft-edge", "${XDG_CONFIG_HOME:-~/.config}/vivaldi",
  NULL};

static const char *const secret_variables[] = {
  "*_TOKEN", "*_SECRET", "*_CREDENTIAL", "*_CREDENTIALS", "*_API_KEY", "*_SECRET_KEY", "*_PRIVATE_KEY",
  "*_ACCESS_KEY", "*_PAT", "*_DSN", "*password*/i", "*passphrase*/i", "*_authtoken/i", "TOKEN", "SECRET", "API_KEY",
  "SECRET_KEY", "SSH_*", "GPG_AGENT_INFO", "KRB5CCNAME", "VAULT_*", "OP_SESSION_*", "BW_SESSION",
  "AWS_*", "AMAZON_*", "EC2_*", "AZURE_*", "MSAL_*", "GCP_*", "GCLOUD_*", "GOOGLE_CLOUD_*", "KUBECONFIG", "KUBE_*",
  "DOCKER_*", "REGISTRY_*", "CI_*", "GITLAB_*", "JENKINS_*", "BUILDKITE_*", "CIRCLECI_*",
  "DATABASE_URL", "MYSQL_PWD", "MONGO_URI", "REDIS_URL", "ST_AUTH", "SW2_URL", "MUTT_*",
  "SLURM_JWT", "SLURM_CONF", "SLURM_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "TMUX_PANE", "OLDPWD",
  NULL};

static const char *const lookup_sockets[] = {
  "/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon/socket", "/var/lib/sss/pipes/nss",
  NULL};

/* What shells and toolchains need of a home directory. */
static const char *const dotfiles[] = {
  "~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc", "~/.zprofile", "~/.inputrc", "~/.vimrc", "~/.vim",
  "~/.tmux.conf", "~/.dircolors", "~/.pythonrc", "~/.condarc", "~/.mambarc", "~/micromamba", "~/.linuxbrew",
  "~/.nix-profile", "~/.local/bin", "~/.local/share/jupyter", "~/.local/share/pipx", "~/.local/share/uv/python",
  "~/.npm-global", "~/.nvm", "~/.pyenv", "~/.cargo", "~/.rustup", "~/go",
  NULL};

/* A row holds a list, or else a string, a number or a switch. */
static const struct row {
  unsigned profiles;
  enum key_id key;
  const char *const *list;
  const char *string;
  double number;
  bool on;
} rows[] = {
  {OFF, KEY_ENABLED, .on = false},
  {CONFINING, KEY_ENABLED, .on = true},
  {CONFINING & ~(HARDENED | CONTAINER), KEY_HOME, .string = "read"},
  {READ_ONLY, KEY_RW_PATHS, WORDS(NULL)},
  {READ_ONLY, KEY_APPROVAL_PRESET, .string = "read-only"},
  {WRITING, KEY_RW_PATHS, WORDS("urn:flemma:cwd")},
  {CONFINING, KEY_HIDDEN_PATHS, credential_stores},
  {CONFINING, KEY_ENV_BLOCK, secret_variables},
  {CONFINING, KEY_PRIVATE_TMP, .on = true},
  {READ_ONLY | WORKSPACE | CONTAINER, KEY_NETWORK, .on = false},
  {HARDENED, KEY_NET_MODE, .string = "filtered"},
  {HARDENED, KEY_NET_FALLBACK, .string = "stricter"},
  {CONFINING, KEY_SLURM_DIRECT, .on = false},
  {CONFINING & ~WORKSPACE_NETWORK, KEY_SOCKETS, WORDS(NULL)},
  {WORKSPACE_NETWORK, KEY_SOCKETS, lookup_sockets},
  {HARDENED, KEY_ROOT, .string = "listed"},
  {HARDENED | CONTAINER, KEY_HOME, .string = "tmpwrite"},
  {HARDENED, KEY_RO_PATHS, dotfiles},
  {HARDENED | CONTAINER, KEY_HOME_SEEDED, WORDS(".gitconfig")},
  {HARDENED, KEY_FILTER_PASSWD, .on = true},
  {HARDENED, KEY_DEVICES, WORDS("/dev/nvidia*")},
  {CONTAINER, KEY_BACKEND, .string = "podman"},
  {CONTAINER, KEY_ROOT, .string = "image"},
  {CONTAINER, KEY_LIMIT_MEMORY, .number = 4096.0 * MEGABYTE},
  {CONTAINER, KEY_LIMIT_CPUS, .number = 2},
  {CONTAINER, KEY_LIMIT_PROCESSES, .number = 512},
  {CONTAINER, KEY_LIMIT_OPEN_FILES, .number = 4096},
  {CONTAINER, KEY_LIMIT_TMP_SIZE, .number = 512.0 * MEGABYTE},
  {CONTAINER, KEY_COMMANDS_DENY, WORDS("all", "pip-install")},
  {CONTAINER, KEY_COOLDOWN_DAYS, .number = 14},
};
// clang-format on

const struct layer *profile_layer(struct arena *arena, const char *name) {
  struct layer *layer = layer_new(arena, text_format(arena, "profile %s", name), false);
  unsigned profile = 0;
  layer->profile = true;
  for (size_t i = 0; i < COUNT_OF(profiles); i++) {
    profile |= text_equal(profiles[i].name, name) ? profiles[i].profile : 0;
  }
  for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
    if (row->profiles & profile) {
      struct value *value = row->list     ? value_list(arena)
                            : row->string ? value_string(arena, row->string)
                            : row->number ? value_number(arena, row->number)
                                          : value_boolean(arena, row->on);
      for (const char *const *word = row->list; word && *word; word++) {
        struct value *item = value_string(arena, *word);
        item->origin = layer->name;
        value_append(arena, value, item);
      }
      list_push(arena, &layer->edits,
                (struct edit){row->key, row->key == KEY_COMMANDS_DENY ? normalize(arena, row->key, value) : value});
    }
  }
  return layer;
}

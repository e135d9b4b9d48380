#include "policy/profile.h"

#include "policy/secrets.h"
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
const char *const hardened_dotfiles[] = {
  "~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc", "~/.zprofile", "~/.inputrc", "~/.vimrc", "~/.vim",
  "~/.tmux.conf", "~/.dircolors", "~/.pythonrc", "~/.condarc", "~/.mambarc", "~/micromamba", "~/.linuxbrew",
  "~/.nix-profile", "~/.local/bin", "~/.local/share/jupyter", "~/.local/share/pipx", "~/.local/share/uv/python",
  "~/.npm-global", "~/.nvm", "~/.pyenv", "~/.cargo", "~/.rustup", "~/go/bin", "~/go/pkg",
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
  {HARDENED, KEY_RO_PATHS, hardened_dotfiles},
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

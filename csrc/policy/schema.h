/* Every setting there is. Validation, merging, trust and the option reference all read this one table. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

enum key_id {
  KEY_ENABLED,
  KEY_BACKEND,
  KEY_PROFILE,
  KEY_STRICT,
  KEY_TRUST_FRONTMATTER,
  KEY_LOCKED,
  KEY_QUIET,
  KEY_IDLE_TIMEOUT,
  KEY_MODULES,
  KEY_AGENTS,
  KEY_RW_PATHS,
  KEY_NETWORK,
  KEY_ALLOW_PRIVILEGED,
  KEY_GUARD_EDITOR,
  KEY_GUARD_GIT,
  KEY_GUARD_SECRETS,
  KEY_GUARD_HOME,
  KEY_RO_PATHS,
  KEY_HIDDEN_PATHS,
  KEY_ROOT,
  KEY_HOME,
  KEY_HOME_SEEDED,
  KEY_PRIVATE_TMP,
  KEY_PRIVATE_IPC,
  KEY_FILTER_PASSWD,
  KEY_SOCKETS,
  KEY_SIGNING,
  KEY_SSH_HOSTS,
  KEY_DEVICES,
  KEY_DEVICES_DENY,
  KEY_ENV_BLOCK,
  KEY_ENV_ALLOW,
  KEY_ENV_SET,
  KEY_CREDENTIALS,
  KEY_LIMIT_MEMORY,
  KEY_LIMIT_PROCESSES,
  KEY_LIMIT_OPEN_FILES,
  KEY_LIMIT_CPUS,
  KEY_LIMIT_TMP_SIZE,
  KEY_PROJECT_PARENTS,
  KEY_DENIED_RW_PATHS,
  KEY_COMMANDS_DENY,
  KEY_COMMANDS_EXTRA,
  KEY_COOLDOWN_DAYS,
  KEY_STAGED,
  KEY_HISTORY_ENABLED,
  KEY_HISTORY_DAYS,
  KEY_HISTORY_SIZE,
  KEY_HISTORY_EXCLUDE,
  KEY_NET_MODE,
  KEY_NET_FALLBACK,
  KEY_NET_BLOCK,
  KEY_NET_EXCEPT,
  KEY_NET_ASK,
  KEY_NET_PORTS,
  KEY_NET_PUBLISH,
  KEY_NET_MAIL,
  KEY_NET_UPSTREAM,
  KEY_SLURM_DIRECT,
  KEY_SLURM_ENABLED,
  KEY_SLURM_SCOPE,
  KEY_SLURM_LOG_LEVEL,
  KEY_SLURM_LOG_RETAIN_DAYS,
  KEY_IMAGE_BASE,
  KEY_IMAGE_PACKAGES,
  KEY_IMAGE_AGENTS,
  KEY_IMAGE_NPM,
  KEY_IMAGE_PYTHON,
  KEY_IMAGE_UV,
  KEY_IMAGE_ALLOW_FLOATING,
  KEY_IMAGE_LOCK,
  KEY_IMAGE_HUB,
  KEY_IMAGE_REGISTRY,
  KEY_IMAGE_SNAPSHOT,
  KEY_IMAGE_PYPI,
  KEY_IMAGE_PYPI_FILES,
  KEY_BWRAP_PATH,
  KEY_BWRAP_EXTRA_ARGS,
  KEY_FIREJAIL_PATH,
  KEY_LANDLOCK_MAX_ABI,
  KEY_PODMAN_PATH,
  KEY_PODMAN_IMAGE,
  KEY_PODMAN_RUNTIME,
  KEY_PODMAN_EXTRA_ARGS,
  KEY_OTHER_BACKENDS,
  KEY_PRESETS, /* before the list that they expand in */
  KEY_APPROVAL_PRESET,
  KEY_REQUIRE_APPROVAL,
  KEY_AUTO_APPROVE,
  KEY_AUTO_APPROVE_SANDBOXED,
  KEY_DEFAULT_TIMEOUT,
  KEY_MAX_CONCURRENT,
  KEY_TOOL_MODULES,
  KEY_BASH_SHELL,
  KEY_BASH_CWD,
  KEY_BASH_ENV,
  KEY_OUTPUT_PATH_FORMAT,
  KEY_OTHER_TOOLS,
  KEY_COUNT
};

enum key_type {
  TYPE_BOOLEAN,
  TYPE_COUNT,
  TYPE_SECONDS,
  TYPE_AMOUNT, /* a number that need not be whole */
  TYPE_SIZE,   /* bytes, or a string such as "512m" */
  TYPE_CHOICE, /* one of the key's list */
  TYPE_STRING,
  TYPE_PATH,
  TYPE_WORDS,       /* a list in which order and repetition matter */
  TYPE_NAMES,       /* a list that is a set */
  TYPE_HOSTS,       /* a set of network rules */
  TYPE_PORTS,       /* a set of numbers, held as strings */
  TYPE_PATHS,       /* a set of entries that expand to paths */
  TYPE_SOCKETS,     /* such a set, or true for all */
  TYPE_APPROVALS,   /* a set of tools, presets and modules, or a function */
  TYPE_VARIABLES,   /* names to strings */
  TYPE_CREDENTIALS, /* see credential.h */
  TYPE_UPSTREAM,    /* "auto", the URL of a proxy, or false */
  TYPE_TABLES,      /* tables that belong to others, under names that we cannot know */
};

enum stricter {
  STRICTER_NEITHER, /* no value is safer than another, and none is dangerous */
  STRICTER_UNKNOWN, /* any change might loosen */
  STRICTER_TRUE,
  STRICTER_FALSE,
  STRICTER_FEWER,
  STRICTER_MORE,  /* a list that protects; such lists accumulate */
  STRICTER_LATER, /* among the choices */
  STRICTER_LOWER, /* but 0 is no limit */
  STRICTER_HIGHER,
};

enum key_flag {
  KEY_NEEDS_TRUST = 1,     /* could run or write something: frontmatter sets it only once trusted */
  KEY_NOT_FRONTMATTER = 2, /* would let a file vouch for itself */
  KEY_HARD = 4,            /* a backend that cannot enforce it is not used */
  KEY_SUPERVISED = 8,      /* a backend's argv alone cannot enforce it */
  KEY_ONLY_CONFINED = 16,  /* it opens a way, but one that only a sandbox can watch */
  KEY_PROGRAM = 32,        /* it names a program that runs outside, which the editor guard protects */
};

/* What a backend has to be able to do for a key. No backend has the first, so a new key starts out unenforced. */
enum capability {
  CAN_UNKNOWN,
  CAN_LIMIT_WRITES,
  CAN_CLOSE_PATHS,
  CAN_HIDE_ROOT,
  CAN_REPLACE_HOME,
  CAN_REPLACE_TMP,
  CAN_SIZE_TMP,
  CAN_REPLACE_FILES,
  CAN_PASS_DEVICES,
  CAN_ISOLATE_IPC,
  CAN_CLOSE_SOCKETS,
  CAN_CLOSE_NETWORK,
  CAN_BRIDGE_NETWORK, /* it makes a network namespace that the supervisor can serve */
  CAN_REACH_BROKER,   /* commands can connect to a socket of the supervisor's */
  CAN_REACH_PROXY,    /* on the host's loopback, where the network is open */
  CAN_DROP_PRIVILEGE,
  CAN_FILTER_VARIABLES,
  CAN_LIMIT_RESOURCES,
  CAN_SHIM,
  CAN_OVERLAY,
  CAN_LAST, /* one launch serves many calls, and can be changed while it runs */
  CAN_TAKE_BWRAP_ARGUMENTS,
  CAN_TAKE_ENGINE_ARGUMENTS,
  CAPABILITY_COUNT
};

struct key {
  const char *name; /* dotted; a last part of "*" takes the names that no other key has */
  enum key_type type;
  enum stricter stricter;
  unsigned flags;
  enum capability needs;
  double number;           /* the default of a boolean or a number */
  const char *string;      /* the default of a string */
  const char *const *list; /* the default of a list, or the choices */
  const char *help;
  const char *variable; /* of the environment, which gives the program its value when nothing else does */
};

extern const struct key schema[KEY_COUNT];

/* The sockets that look up hosts; and those together with the ones that look up accounts. */
#define RESOLVER_SOCKETS "/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon/socket"
extern const char *const lookup_sockets[];

static inline bool key_is_net(enum key_id key) {
  return key >= KEY_NET_MODE && key <= KEY_NET_MAIL;
}

/* KEY_COUNT when there is no such key. */
enum key_id schema_find(const char *name);
/* Whether keys lie beneath this dotted name. The empty name is the top. */
bool schema_is_group(const char *name);
bool schema_is_list(enum key_id key);
const struct value *schema_default(struct arena *arena, enum key_id key);
/* The key or group most like an unknown name, and how many edits apart they are. */
const char *schema_nearest(struct arena *arena, const char *name, size_t *distance);
/* Whether a switch, a choice or a limit is looser than another. Other keys never are. */
bool schema_is_looser(enum key_id key, const struct value *value, const struct value *than);
/* A key as users write it in a config file or after --set. */
const char *schema_short_name(enum key_id key);

/* Landlock and seccomp, applied by enter. It needs no privilege, namespace or package, and has no mounts. */
#include "backend/backend.h"

#include "backend/allow_list.h"
#include "backend/sockets.h"
#include "feature/slurm/rules.h"
#include "host/conversation.h"
#include "os/file.h"
#include "os/landlock.h"

static const char *const right_names[RIGHT_COUNT] = {
    [RIGHT_READ] = "read", [RIGHT_LIST] = "list", [RIGHT_WRITE] = "write", [RIGHT_CONNECT] = "connect"};

/* What a private /dev would hold. Pseudo-terminals cannot be had without their directory. */
static const char *const usual_devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                            "/dev/urandom", "/dev/tty",  "/dev/ptmx", "/dev/pts"};

static bool has_abi(const struct plan *plan, int abi) {
  return plan_landlock_abi(plan) >= abi;
}

/* Whether what the Plan hides is closed to connect() too. */
static bool closes_sockets(const struct plan *plan) {
  return plan->limits_sockets || has_abi(plan, LANDLOCK_ABI_SOCKETS);
}

static bool locate(const struct plan *plan, struct failure *why) {
  return has_abi(plan, 1) ||
         fail(why, "this kernel has no Landlock; it needs Linux 5.13 or later, with landlock in the lsm= boot option");
}

static void allow(const struct plan *plan, struct strings *options, enum right right, const char *path) {
  strings_add(plan->arena, options, "--allow", right_names[right], path);
}

static bool restricts_connect(const struct plan *plan) {
  bool any = plan->limits_sockets;
  list_each(region, &plan->regions) {
    any |= region->boundary && !access_reaches_host(region->access) && region->rule->key != KEY_ENABLED;
  }
  return any && (has_abi(plan, LANDLOCK_ABI_SOCKETS) ||
                 (plan_socket_method(plan) == SOCKETS_MEDIATED && plan->sockets.count > 0));
}

static void add_paths(const struct plan *plan, struct strings *options) {
  for (enum right right = 0; right < RIGHT_COUNT; right++) {
    /* A list of sockets is a layer of its own, which every backend has. */
    struct strings paths =
        right != RIGHT_CONNECT || restricts_connect(plan) ? allow_list(plan, right) : (struct strings){0};
    list_each(path, &paths) {
      allow(plan, options, right, *path);
    }
  }
  if (!restricts_connect(plan)) {
    allow(plan, options, RIGHT_CONNECT, "/");
  }
  for (size_t i = 0; i < COUNT_OF(usual_devices); i++) {
    const char *path = walk_path(plan->host, usual_devices[i]).node->path;
    strings_add(plan->arena, options, "--allow", "all", path);
  }
}

static bool has_private_tmp(const struct plan *plan) {
  return plan_region(plan, walk_path(plan->host, "/tmp").node)->access == ACCESS_PRIVATE;
}

static bool add_options(const struct plan *plan, struct strings *options, struct failure *why) {
  struct arena *arena = plan->arena;
  strings_add(arena, options, "--landlock", text_format(arena, "%d", plan_landlock_abi(plan)));
  if (!plan->network) {
    strings_add(arena, options, "--deny", "network");
  }
  if (!plan->privileged) {
    strings_add(arena, options, "--deny", "capabilities");
  }
  const char *cache = plan_own_cache(plan);
  /* Tools could not start their caches in a directory that is split. */
  if (cache && allow_list_first_split(plan, RIGHT_WRITE, KEY_GUARD_EDITOR) && directory_create(cache, 0700)) {
    strings_add(arena, options, "--set", text_format(arena, "XDG_CACHE_HOME=%s/cache", cache));
  }
  const char *tmp = has_private_tmp(plan) ? conversation_path(plan->host, "tmp") : NULL;
  if (tmp) {
    if (!conversation_create(plan->host, tmp, why)) {
      return false;
    }
    strings_add(arena, options, "--allow", "all", walk_path(plan->host, tmp).node->path, "--set",
                text_format(arena, "TMPDIR=%s", conversation_short_name(plan->host, tmp)));
  }
  add_paths(plan, options);
  return true;
}

static bool wrap(const struct plan *plan, const struct choice *choice, const struct inner *inner, struct strings *argv,
                 struct failure *why) {
  (void)choice, (void)why;
  strings_extend(plan->arena, argv, inner->argv.items);
  return true;
}

static const char *leak_of(const struct plan *plan, enum key_id key) {
  list_each(region, &plan->regions) {
    if (region->boundary && region->rule->key == key && key != KEY_SOCKETS &&
        allow_list_leaks(plan, region, RIGHT_WRITE)) {

      return text_format(plan->arena, "Landlock cannot close %s, which lies in a writable path%s", region->node->path,
                         key == KEY_GUARD_GIT || key == KEY_GUARD_EDITOR
                             ? " (changes to guarded files are set aside afterwards)"
                             : "");
    }
  }
  return NULL;
}

static const char *editor_loss(const struct plan *plan) {
  const char *files = leak_of(plan, KEY_GUARD_EDITOR),
             *socket = "without Landlock ABI 9, Neovim's socket can be reached by its path";
  if (closes_sockets(plan)) {
    return files;
  }
  return files ? text_format(plan->arena, "%s; %s", socket, files) : socket;
}

static const char *loses(const struct plan *plan, enum key_id key) {
  switch (key) {
  case KEY_RW_PATHS:
  case KEY_NETWORK:
  case KEY_ALLOW_PRIVILEGED:
  case KEY_DEVICES:
  case KEY_ENV_BLOCK:
  case KEY_ENV_SET:
    return NULL;
  case KEY_GUARD_EDITOR:
    return editor_loss(plan);
  case KEY_GUARD_GIT:
  case KEY_GUARD_SECRETS:
  case KEY_GUARD_HOME:
  case KEY_RO_PATHS:
  case KEY_HIDDEN_PATHS:
  case KEY_DENIED_RW_PATHS:
  case KEY_ROOT:
  case KEY_HOME:
    return leak_of(plan, key);
  case KEY_SLURM_DIRECT:
  case KEY_SLURM_ENABLED:
    return closes_sockets(plan) || !slurm_hides_sockets(plan)
               ? leak_of(plan, key)
               : "without Landlock ABI 9, munge's socket can be reached by its path";
  case KEY_SOCKETS:
    return closes_sockets(plan) ? NULL : "without Landlock ABI 9, the ssh agent can be reached by its socket's path";
  case KEY_PRIVATE_TMP:
    return leak_of(plan, key) ? leak_of(plan, key) : "/tmp is closed instead, and $TMPDIR names a private directory";
  case KEY_PRIVATE_IPC:
    return "/dev/shm and System V IPC are the host's";
  default:
    return fallback_loss(plan, key, "it needs mounts or namespaces, which Landlock does not have");
  }
}

static const char *narrows(const struct plan *plan, enum key_id key) {
  if (sockets_narrowing(plan, key)) {
    return sockets_narrowing(plan, key);
  }
  const struct node *closed = allow_list_first_split(plan, RIGHT_WRITE, key);
  if (closed) {
    return text_format(plan->arena, "nothing new can be made directly in %s", closed->path);
  }
  if (key == KEY_HIDDEN_PATHS && allow_list_first_split(plan, RIGHT_LIST, key)) {
    return "the directories above a hidden one cannot be listed";
  }
  if (key == KEY_HOME && policy_is(plan->policy, key, "tmpwrite")) {
    return "writes to home are refused, not thrown away";
  }
  return key == KEY_RW_PATHS && !has_abi(plan, LANDLOCK_ABI_REFER)
             ? "under Landlock ABI 1, files cannot be renamed or linked into another directory"
             : NULL;
}

static void add_risks(const struct plan *plan, struct strings *risks) {
  strings_add(plan->arena, risks,
              "Landlock does not stop chmod, utimes or setxattr on your files outside the writable paths, nor stat on "
              "hidden ones.",
              "The host's processes can be listed, and your other terminals under /dev/pts can be opened.",
              has_abi(plan, LANDLOCK_ABI_SCOPES) ? NULL
                                                 : "Without Landlock ABI 6, commands can signal your other processes.");
}

const struct backend landlock_backend = {
    .name = "landlock",
    .description = "Landlock and seccomp (no privileges needed)",
    .priority = 30,
    .program_key = KEY_COUNT,
    .needs_supervisor = true,
    .without_mounts = true,
    .present = locate,
    .loses = loses,
    .narrows = narrows,
    .add_risks = add_risks,
    .add_options = add_options,
    .wrap = wrap,
};

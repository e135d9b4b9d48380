/* Landlock and seccomp, applied by enter. It needs no privilege, namespace or package, and has no mounts. */
#include "backend/backend.h"

#include "backend/allow_list.h"
#include "backend/launch.h"
#include "backend/limits.h"
#include "backend/sockets.h"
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
    any |= region->boundary && !access_reaches_host(region->access) && !rule_has(region->rule, TRAIT_FIXTURE);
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

/* Tools could not start their caches in a directory that is split. */
static bool prepare(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  const char *cache = plan_own_cache(plan);
  (void)why;
  if (cache && allow_list_first_split(plan, RIGHT_WRITE, KEY_GUARD_EDITOR) && directory_create(cache, 0700)) {
    strings_add(plan->arena, &setup->options, "--set", text_format(plan->arena, "XDG_CACHE_HOME=%s/cache", cache));
  }
  return true;
}

static bool compile(const struct setup *setup, struct launch *launch, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  struct strings *options = &launch->options;
  (void)why;
  strings_add(arena, &launch->argv, plan_enter(plan));
  strings_add(arena, options, "--landlock", text_format(arena, "%d", plan_landlock_abi(plan)));
  if (!plan->network) {
    strings_add(arena, options, "--deny", "network");
  }
  if (!plan->privileged) {
    strings_add(arena, options, "--deny", "capabilities");
  }
  if (setup->tmp) {
    strings_add(arena, options, "--allow", "all", setup->tmp);
  }
  add_paths(plan, options);
  limit_options(plan, false, options);
  return true;
}

static const char *leak_of(const struct plan *plan, enum key_id key) {
  list_each(region, &plan->regions) {
    if (region->boundary && region->rule->key == key && allow_list_leaks(plan, region, RIGHT_WRITE)) {

      return text_format(
          plan->arena, "Landlock cannot close %s, which lies in a writable path%s", region->node->path,
          rule_has(region->rule, TRAIT_RUNS_LATER) ? " (changes to guarded files are set aside afterwards)" : "");
    }
  }
  return NULL;
}

static const char *path_loss(const struct plan *plan, enum key_id key) {
  const char *files = leak_of(plan, key);
  if (closes_sockets(plan) || !plan->hidden_socket[key]) {
    return files;
  }
  return text_format(plan->arena, "without Landlock ABI 9, %s can be reached by its path%s%s", plan->hidden_socket[key],
                     files ? "; " : "", files ? files : "");
}

static const char *socket_loss(const struct plan *plan, enum key_id key) {
  (void)key;
  return closes_sockets(plan) ? NULL : "without Landlock ABI 9, the ssh agent can be reached by its socket's path";
}

static const char *tmp_loss(const struct plan *plan, enum key_id key) {
  return leak_of(plan, key) ? leak_of(plan, key) : "/tmp is closed instead, and $TMPDIR names a private directory";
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
    .claims =
        {
            [CAN_LIMIT_WRITES] = {no_loss},
            [CAN_PASS_DEVICES] = {no_loss},
            [CAN_CLOSE_NETWORK] = {no_loss},
            [CAN_REACH_PROXY] = {no_loss},
            [CAN_DROP_PRIVILEGE] = {no_loss},
            [CAN_FILTER_VARIABLES] = {no_loss},
            [CAN_CLOSE_PATHS] = {path_loss},
            [CAN_HIDE_ROOT] = {path_loss},
            [CAN_REPLACE_HOME] = {path_loss},
            [CAN_REACH_BROKER] = {path_loss},
            [CAN_CLOSE_SOCKETS] = {socket_loss},
            [CAN_REPLACE_TMP] = {tmp_loss},
            [CAN_LIMIT_RESOURCES] = {limit_loss_shared},
            [CAN_SHIM] = {shim_loss_on_path},
            [CAN_ISOLATE_IPC] = {.instead = "/dev/shm and System V IPC are the host's"},
        },
    .lack = "it needs mounts or namespaces, which Landlock does not have",
    .narrows = narrows,
    .add_risks = add_risks,
    .prepare = prepare,
    .compile = compile,
};

/* firejail, which is setuid root and so works where user namespaces are forbidden. It skips in silence what it
 * cannot do, and inside another sandbox it does nothing at all, so enter checks every rule in every launch. */
#include "backend/backend.h"

#include "backend/launch.h"
#include "backend/limits.h"
#include "backend/sockets.h"
#include "base/path.h"
#include "os/file.h"
#include "os/mount_table.h"

#include <stdint.h>
#include <unistd.h>

/* firejail makes these anew, or guards them itself. */
static const char *const its_own[] = {"/proc", "/sys", "/dev", "/run/firejail"};

struct step {
  const char *verb, *path; /* a line of its profile */
  const char *check;       /* enter's option that confirms it, or NULL */
};

struct steps {
  struct step *items;
  size_t count, capacity;
};

static bool is_its_own(const char *path) {
  for (size_t i = 0; i < COUNT_OF(its_own); i++) {
    if (path_contains(its_own[i], path)) {
      return true;
    }
  }
  return false;
}

/* It takes these for globs, macros or comments, or rejects them. */
static bool can_name(const char *path) {
  for (const char *at = path; *at; at++) {
    if ((unsigned char)*at < ' ' || *at == 0x7f || strchr("\\&!?\"'<>%^(){};,*[]#$|", *at) ||
        (*at == ' ' && (at[1] == ' ' || !at[1]))) {
      return false;
    }
  }
  return !strstr(path, "..");
}

/* It reopens only what the user owns. Any other writable path (/tmp) must never be closed in the first place. */
static bool holds_foreign_writable(const struct plan *plan, const char *path) {
  list_each(region, &plan->regions) {
    if (region->boundary && !region->missing && region->access == ACCESS_WRITE &&
        path_contains(path, region->node->path) && !is_its_own(region->node->path) &&
        region->node->kind != NODE_MISSING && node_stat(region->node)->owner != geteuid() && geteuid() != 0) {
      return true;
    }
  }
  return false;
}

static void close_tree(const struct plan *plan, struct steps *steps, const struct node *node) {
  struct directory entries = {0};
  if (is_its_own(node->path) || node->kind == NODE_LINK || node->kind == NODE_MISSING ||
      plan_region(plan, node)->access == ACCESS_WRITE) {
    return;
  }
  /* Closing /run would close its own files there before it has finished with them. Closing / would mount a copy over
   * it, which has none of the later rules and which /.. leads into. */
  if (node->parent && !holds_foreign_writable(plan, node->path) && !text_equal(node->path, "/run")) {
    list_push(plan->arena, steps, (struct step){"read-only", node->path, "--read-only"});
    return;
  }
  list_push(plan->arena, steps, (struct step){NULL, node->path, "--closed"}); /* by its mode, or the launch fails */
  (void)node_list(plan->host, node, &entries); /* what is missed here, the checks of the mounts catch */
  list_each(entry, &entries) {
    close_tree(plan, steps, walk_child(plan->host, node, entry->name));
  }
}

/* read-only does not reach reliably into other file systems, so each is named; so is home, which it binds anew. */
static bool close_mounts(const struct plan *plan, struct steps *steps, struct failure *why) {
  struct mount_table table = {0};
  if (!mount_table_read(plan->arena, &table, why)) {
    return false;
  }
  struct strings points = {0};
  strings_add(plan->arena, &points, plan->home->path, "/var/tmp", "/run/lock", host_account_home());
  list_each(mount, &table) {
    if (mount->writable && !text_equal(mount->place, "/")) {
      strings_add_once(plan->arena, &points, mount->place);
    }
  }
  list_each(point, &points) {
    struct walk walk = is_its_own(*point) ? (struct walk){0} : walk_path(plan->host, *point);
    if (walk.node && !walk.error && plan_region(plan, walk.node)->access != ACCESS_HIDDEN) {
      close_tree(plan, steps, walk.node);
    }
  }
  return true;
}

/* It mounts only where it changes something, so closing a directory and opening it again is what pins it. */
static void pin(const struct plan *plan, struct steps *steps, const struct region *top, const struct node *directory) {
  if (!directory || directory == top->node || !node_contains(top->node, directory)) {
    return;
  }
  list_each(step, steps) {
    if (step->path == directory->path && step->verb && text_equal(step->verb, "read-write")) {
      return;
    }
  }
  pin(plan, steps, top, directory->parent);
  if (directory->kind == NODE_MISSING || node_stat(directory)->owner == geteuid()) {
    list_push(plan->arena, steps, (struct step){"read-only", directory->path, NULL});
    list_push(plan->arena, steps, (struct step){"read-write", directory->path, "--open"});
  }
}

/* The host's shared memory, where it is kept, takes rules like any other place. */
static bool takes_rules(const struct plan *plan, const char *path) {
  return !is_its_own(path) || (path_contains("/dev/shm", path) && !policy_flag(plan->policy, KEY_PRIVATE_IPC));
}

static bool is_enforced(const struct plan *plan, const struct region *region) {
  /* The directory that stands in for /tmp lies among those of the other chats, which so cannot be hidden. */
  bool other_chats = region->access == ACCESS_HIDDEN && rule_has(region->rule, TRAIT_PRIVATE_TMP);
  return region->boundary && !region->missing && !other_chats && region->outer && region->node->kind != NODE_LINK &&
         takes_rules(plan, region->node->path) && (!rule_has(region->rule, TRAIT_SOCKET) || !plan->limits_sockets) &&
         !rule_has(region->rule, TRAIT_SUBSTITUTE);
}

static struct step hide(const struct node *node) {
  return (struct step){"blacklist", node->path, geteuid() == 0 ? "--read-only" : "--masked"};
}

/* /tmp and the places for sockets stay in sight here, so the rules within them have to hold by themselves. */
static const struct rule *exposed_rule(const struct plan *plan, const struct region *region) {
  const struct region *around = region->boundary ? region : region->outer;
  bool gone = around->access == ACCESS_HIDDEN && is_enforced(plan, around);
  return !gone && takes_rules(plan, region->node->path) ? region->covered : NULL;
}

static bool is_hole(const struct region *region) {
  return region->boundary && !rule_has(region->rule, TRAIT_DISPENSABLE);
}

static bool plan_steps(const struct plan *plan, struct steps *steps, struct failure *why) {
  close_tree(plan, steps, plan->regions.items[0].node);
  if (!close_mounts(plan, steps, why)) {
    return false;
  }
  /* A region's pins come before what lies in it, since reopening a directory reopens everything beneath it. */
  list_each(region, &plan->regions) {
    const struct rule *exposed = exposed_rule(plan, region);
    if (exposed && exposed->access == ACCESS_HIDDEN) {
      list_push(plan->arena, steps, hide(region->node));
    } else if (exposed) {
      list_push(plan->arena, steps, (struct step){"read-only", region->node->path, "--read-only"});
    }
    if (region->outer && (!is_enforced(plan, region) || rule_has(region->rule, TRAIT_DISPENSABLE))) {
      continue;
    }
    if (region->outer && region->access == ACCESS_WRITE) {
      list_push(plan->arena, steps, (struct step){"read-write", region->node->path, "--open"});
    }
    list_each(inner, &plan->regions) {
      if (inner->outer == region && region->access == ACCESS_WRITE && is_enforced(plan, inner)) {
        pin(plan, steps, region, inner->node->parent);
      }
    }
    if (!region->outer) {
      continue;
    }
    bool holds_more = false;
    list_each(inner, &plan->regions) {
      holds_more |= inner->outer == region && is_hole(inner);
    }
    if (region->access == ACCESS_HIDDEN && !holds_more) {
      list_push(plan->arena, steps, hide(region->node));
    } else if (region->access != ACCESS_WRITE &&
               (region->outer->access == ACCESS_WRITE || is_its_own(region->node->path))) {
      list_push(plan->arena, steps, (struct step){"read-only", region->node->path, "--read-only"});
    }
  }
  return true;
}

static bool add_checks(const struct plan *plan, const struct steps *steps, struct strings *options,
                       struct failure *why) {
  list_each(step, steps) {
    if (step->check) {
      strings_add(plan->arena, options, step->check, step->path);
    }
  }
  struct stat network;
  if (!plan->network) {
    if (stat("/proc/self/ns/net", &network) != 0) {
      return fail_errno(why, "cannot tell which network this is");
    }
    strings_add(plan->arena, options, "--outside-network", text_format(plan->arena, "%ju", (uintmax_t)network.st_ino));
  }
  return true;
}

static bool compile(const struct setup *setup, struct launch *launch, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  struct strings *argv = &launch->argv;
  struct steps steps = {0};
  if (!plan_steps(plan, &steps, why) || !add_checks(plan, &steps, &launch->options, why)) {
    return false;
  }
  struct buffer profile = {.arena = arena}; /* a file, since it takes fewer than 128 arguments */
  if (setup->tmp) {
    list_push(plan->arena, &steps, (struct step){"read-write", setup->tmp, NULL});
  }
  buffer_add(&profile, "quiet\n");
  list_each(step, &steps) {
    /* A name that it would misread is left out, and the check for it then refuses the launch if it mattered. */
    buffer_add(&profile,
               step->verb && can_name(step->path) ? text_format(arena, "%s %s\n", step->verb, step->path) : "");
  }
  const char *stored = host_stored_path(plan->host, buffer_text(&profile));
  list_push(arena, &launch->files, buffer_text(&profile));
  strings_add(arena, argv, setup->choice->program, "--quiet", text_format(arena, "--profile=%s", stored), "--allusers",
              "--writable-var", "--writable-var-log", "--keep-var-tmp", "--writable-run-user", "--keep-config-pulse",
              "--deterministic-exit-code", "--deterministic-shutdown", "--private-dev", "--no3d", "--nosound",
              "--novideo", "--noinput", "--nodvd", "--notv", "--nou2f", "--nonewprivs");
  strings_add(arena, argv, plan->privileged ? NULL : "--caps.drop=all");
  strings_add(arena, argv, plan->network ? NULL : "--net=none");
  strings_add(arena, argv, policy_flag(plan->policy, KEY_PRIVATE_IPC) ? "--ipc-namespace" : "--keep-dev-shm");
  strings_add(arena, argv, setup->supervised ? "--keep-fd=3,4" : NULL);
  strings_add(arena, argv, plan_enter(plan)); /* with no "--", which would make it start a shell */
  limit_options(plan, false, &launch->options);
  return true;
}

static const struct node *shown_within(const struct plan *plan, const struct region *region) {
  list_each(inner, &plan->regions) {
    if (access_reaches_host(inner->access) && node_contains(region->node, inner->node)) {
      return inner->node;
    }
  }
  return NULL;
}

/* Somebody else's directory cannot be reopened, and so cannot be pinned. */
static const struct node *unpinned_above(const struct region *region) {
  if (!region->boundary || !region->outer || region->outer->access != ACCESS_WRITE) {
    return NULL;
  }
  for (const struct node *above = region->node->parent; above != region->outer->node; above = above->parent) {
    const struct node *parent = node_stat(above->parent);
    bool movable = parent->owner == geteuid() || (access(parent->path, W_OK) == 0 && !(parent->mode & S_ISVTX));
    if (movable && above->kind == NODE_DIRECTORY && node_stat(above)->owner != geteuid()) {
      return above;
    }
  }
  return NULL;
}

static const char *path_loss(const struct plan *plan, enum key_id key) {
  if (key == KEY_HIDDEN_PATHS && geteuid() == 0) {
    return "root would read what it hides as empty";
  }
  list_each(region, &plan->regions) {
    bool in_hidden =
        is_hole(region) && region->outer && region->outer->access == ACCESS_HIDDEN && is_enforced(plan, region->outer);
    if (in_hidden && region->outer->rule->key == key) {
      return text_format(plan->arena, "it cannot hide %s and show %s", region->outer->node->path, region->node->path);
    }
    const struct rule *exposed = exposed_rule(plan, region);
    const struct node *shown =
        exposed && exposed->key == key && exposed->access == ACCESS_HIDDEN ? shown_within(plan, region) : NULL;
    if (shown) {
      return text_format(plan->arena, "it cannot hide %s and show %s", region->node->path, shown->path);
    }
    const struct node *loose = region->rule->key == key ? unpinned_above(region) : NULL;
    if (loose) {
      return text_format(plan->arena, "it cannot keep %s, which is not yours, from being renamed", loose->path);
    }
    if (region->boundary && region->rule->key == key && !can_name(region->node->path)) {
      return text_format(plan->arena, "it cannot take the name %s", region->node->path);
    }
    if (region->boundary && region->rule->key == key && region->access == ACCESS_HIDDEN &&
        !takes_rules(plan, region->node->path)) {
      return text_format(plan->arena, "it cannot hide %s", region->node->path);
    }
  }
  return NULL;
}

static const char *home_loss(const struct plan *plan, enum key_id key) {
  return policy_is(plan->policy, key, "read") ? NULL : "this backend cannot replace home";
}

static const char inert[] = "firejail does nothing inside another sandbox or container, or without its setuid bit";

static const struct cure cures[] = {
    {": / is writable", "firejail cannot close / itself, and so cannot confine root; use another backend"},
    {"did not confine", inert},
    {"setuid", inert},
    {"permitted", inert},
    {0},
};

/* It alters what it is given, and takes at most 256 variables. */
static const char *const *own_environment(const struct plan *plan) {
  static const char *const bare[] = {"PATH=/usr/bin:/bin", "SHELL=/bin/sh", NULL};
  (void)plan;
  return bare;
}

const struct backend firejail_backend = {
    .name = "firejail",
    .description = "Firejail (setuid)",
    .priority = 40,
    .program_key = KEY_FIREJAIL_PATH,
    .install = "install the firejail package",
    .needs_supervisor = true,
    .own_environment = own_environment,
    .claims =
        {
            [CAN_CLOSE_NETWORK] = {no_loss},
            [CAN_REACH_PROXY] = {no_loss},
            [CAN_DROP_PRIVILEGE] = {no_loss},
            [CAN_ISOLATE_IPC] = {no_loss},
            [CAN_CLOSE_SOCKETS] = {no_loss},
            [CAN_FILTER_VARIABLES] = {no_loss},
            [CAN_LIMIT_WRITES] = {path_loss},
            [CAN_CLOSE_PATHS] = {path_loss},
            [CAN_REACH_BROKER] = {path_loss},
            [CAN_REPLACE_HOME] = {home_loss},
            [CAN_LIMIT_RESOURCES] = {limit_loss_shared},
            [CAN_SHIM] = {shim_loss_on_path},
            [CAN_REPLACE_TMP] = {.instead =
                                     "the host's /tmp is read-only instead, and $TMPDIR names a private directory"},
        },
    .lack = "this backend does not do that",
    .narrows = sockets_narrowing,
    .compile = compile,
    .cures = cures,
};

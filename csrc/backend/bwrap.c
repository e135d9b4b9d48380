/* bubblewrap 0.8 and later: one mount for each boundary of the Plan. */
#include "backend/backend.h"

#include "backend/launch.h"
#include "backend/limits.h"
#include "backend/mounts.h"
#include "backend/ssh_config.h"
#include "base/path.h"

#include <unistd.h>

enum { MOST_ARGUMENTS = 8000 }; /* bwrap takes 9000, the command included */

struct command_line {
  const struct plan *plan;
  const struct setup *setup;
  struct strings *argv;
  struct strings sealed; /* masks that become read-only once everything in them is mounted */
};

#define add(self, ...) strings_add((self)->plan->arena, (self)->argv, __VA_ARGS__)

static bool is_ours(const struct setup *setup, const struct region *region) {
  return region_is_mounted(region) && (!setup->defers_mounts || region_is_early(setup->plan, region));
}

/* A mount point cannot be renamed, even when a later mount covers it. So a pin is an empty tmpfs that the
 * writable bind then buries: it grants nothing, and renames and hard links within the tree keep working. */
static void add_pins(struct command_line *self, const struct region *top) {
  struct nodes pins = {0};
  if (!self->setup->defers_mounts) {
    region_pins(self->plan->arena, self->plan, top, &pins);
  }
  if (pins.count > 0 && (!top->outer || top->outer->access != ACCESS_READ)) {
    add(self, "--ro-bind", top->node->path, top->node->path);
  }
  for (size_t i = pins.count; i-- > 0;) { /* deepest first, while its parent is still the real one */
    add(self, "--tmpfs", pins.items[i]->path);
  }
}

static void add_mask(struct command_line *self, const struct region *top) {
  const char *path = top->node->path;
  if (top->node->kind != NODE_DIRECTORY && top->node->kind != NODE_MISSING) {
    add(self, "--ro-bind", "/dev/null", path); /* without devices allowed, opening this is refused */
    return;
  }
  bool passable = false;
  for (const struct region *region = top + 1, *end = region_after(self->plan, top); region < end; region++) {
    passable |= region_is_mounted(region);
  }
  list_each(file, &self->setup->files) {
    passable |= path_contains(path, file->target);
  }
  add(self, "--perms", passable ? "0111" : "0000", "--tmpfs", path);
  list_push(self->plan->arena, &self->sealed, path);
}

static void add_private(struct command_line *self, const struct region *region) {
  const char *path = region->node->path;
  if (region->rule->source) {
    add(self, "--bind", region->rule->source, path);
    return;
  }
  if (region->rule->size > 0) {
    add(self, "--size", text_format(self->plan->arena, "%.0f", region->rule->size));
  }
  add(self, text_equal(path, "/dev") ? "--dev" : "--tmpfs", path);
}

static void add_binds(struct command_line *self, const struct binds *binds) {
  list_each(bind, binds) {
    add(self, "--ro-bind", bind->source, bind->target);
  }
}

/* The mounts that are still to come will cover it, and would cover a working directory that commands could climb from.
 */
static void add_enter(struct command_line *self) {
  const char *enter = plan_enter(self->plan);
  const struct region *around = region_around(self->plan, enter);
  while (!is_ours(self->setup, around)) {
    around = around->outer;
  }
  if (!access_reaches_host(around->access)) {
    add(self, "--ro-bind", enter, enter);
  }
  add(self, "--chdir", "/");
}

static void add_proc(struct command_line *self) {
  if (self->setup->choice->reduced) {
    add(self, "--ro-bind", "/proc", "/proc");
    return;
  }
  add(self, "--proc", "/proc");
  if (geteuid() == 0 && !self->plan->privileged) { /* root may write these without any capability */
    add(self, "--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger");
  }
}

static void add_overlay(struct command_line *self, const struct region *region) {
  const char *path = region->node->path, *stage = self->plan->stage;
  add(self, "--overlay-src", path, "--overlay", path_join(self->plan->arena, stage, "upper"),
      path_join(self->plan->arena, stage, "work"), path);
  if (region->access == ACCESS_READ) {
    list_push(self->plan->arena, &self->sealed, path);
  }
}

static void add_readable(struct command_line *self, const struct region *region) {
  const struct overlay *overlay = region->rule->overlay;
  bool copied = region_is_overlay(region) && nodes_contain(&self->setup->overlaid, overlay->node);
  add(self, copied && !self->plan->policy->read_only ? "--bind" : "--ro-bind",
      copied ? overlay_view(self->plan->arena, overlay) : region->node->path, region->node->path);
}

static void add_region(struct command_line *self, const struct region *region) {
  const char *path = region->node->path;
  if (!is_ours(self->setup, region) || text_equal(path, "/proc")) {
    return;
  }
  if (region->node->kind == NODE_LINK) {
    add(self, "--symlink", region->node->target, path);
    return;
  }
  if (region_is_stage(self->plan, region)) {
    add_overlay(self, region);
    return;
  }
  switch (region->access) {
  case ACCESS_WRITE:
    add_pins(self, region);
    add(self, rule_has(region->rule, TRAIT_DEVICE) ? "--dev-bind" : "--bind", path, path);
    break;
  case ACCESS_READ:
    add_readable(self, region);
    break;
  case ACCESS_PRIVATE:
    add_private(self, region);
    break;
  case ACCESS_ABSENT:
    if (region->outer) { /* bwrap's root starts out empty */
      add(self, "--tmpfs", path);
    }
    list_push(self->plan->arena, &self->sealed, path);
    break;
  case ACCESS_HIDDEN:
    add_mask(self, region);
    break;
  }
}

/* The user's own --tmpfs comes with their arguments, and what lies beneath it has to come after. */
static bool follows_extra_arguments(const struct region *region) {
  return region && (rule_has(region->rule, TRAIT_ARGUMENT) || follows_extra_arguments(region->outer));
}

static void add_regions(struct command_line *self, bool late) {
  list_each(region, &self->plan->regions) {
    if (follows_extra_arguments(region) == late && !rule_has(region->rule, TRAIT_ARGUMENT)) {
      add_region(self, region);
    }
  }
}

static void seal(struct command_line *self) {
  list_each(path, &self->sealed) {
    add(self, "--remount-ro", *path);
  }
}

static void add_isolation(struct command_line *self) {
  const struct plan *plan = self->plan;
  if (!plan->privileged) {
    add(self, "--unshare-user");
  }
  if (!plan->privileged && geteuid() == 0) {
    add(self, "--cap-drop", "ALL");
  }
  add(self, "--unshare-pid", "--unshare-uts");
  if (policy_flag(plan->policy, KEY_PRIVATE_IPC)) {
    add(self, "--unshare-ipc");
  }
  add(self, plan->network ? "--share-net" : "--unshare-net", "--die-with-parent", "--new-session");
  if (self->setup->supervised) {
    add(self, "--as-pid-1");
  }
}

static bool too_many_mounts(const struct plan *plan, struct failure *why) {
  size_t counts[KEY_COUNT] = {0};
  enum key_id worst = 0;
  list_each(region, &plan->regions) {
    counts[region->rule->key] += region_is_mounted(region);
    worst = counts[region->rule->key] > counts[worst] ? region->rule->key : worst;
  }
  return fail(why, "%s needs %zu mounts, and bwrap's limit is 9000 arguments; name whole directories instead",
              schema[worst].name, counts[worst]);
}

/* A command that is running can make a guarded name such as .envrc, and swap it for a link as the next launch mounts
 * it. Where that could show a file that is out of reach, enter checks each mount's source. */
static void confirm_mounts(const struct setup *setup, struct strings *options) {
  const struct plan *plan = setup->plan;
  bool conceals = plan->relies_on[KEY_HIDDEN_PATHS] || plan->relies_on[KEY_GUARD_SECRETS] ||
                  plan->relies_on[KEY_ROOT] || plan->relies_on[KEY_HOME];
  list_each(region, &plan->regions) {
    const struct region *outer = region->outer;
    if (conceals && is_ours(setup, region) && region->access == ACCESS_READ && region->node->kind != NODE_LINK &&
        outer && outer->access == ACCESS_WRITE && !region_is_staged(plan, outer) && !region->rule->overlay &&
        !rule_has(region->rule, TRAIT_FIXTURE) && !plan_stand_in(plan, region->node->path)) {
      strings_add(plan->arena, options, "--rebound", region->node->path);
    }
  }
}

static bool prepare(struct setup *setup, struct failure *why) {
  (void)why;
  if (setup->plan->relies_on[KEY_RW_PATHS]) { /* a proof needs no ssh */
    ssh_config_rebind(setup);
  }
  return true;
}

static bool compile(const struct setup *setup, struct launch *launch, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct command_line self = {plan, setup, &launch->argv};
  add(&self, setup->choice->program);
  add_regions(&self, false);
  add_proc(&self);
  setup->defers_mounts ? add_enter(&self) : add_binds(&self, &setup->files);
  seal(&self);
  add_isolation(&self);
  if (plan->relies_on[KEY_BWRAP_EXTRA_ARGS]) {
    strings_extend(plan->arena, self.argv,
                   value_to_strings(plan->arena, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS)).items);
    self.sealed = (struct strings){0};
    add_regions(&self, true);
    seal(&self);
  } else if (!setup->choice->reduced) { /* which leaves enter no /proc/self */
    confirm_mounts(setup, &launch->options);
  }
  if (!setup->defers_mounts) {
    add_binds(&self, &setup->programs);
  }
  add(&self, "--", plan_enter(plan));
  limit_options(plan, !plan->privileged, &launch->options);
  return self.argv->count <= MOST_ARGUMENTS || too_many_mounts(plan, why);
}

static const struct cure cures[] = {
    {"Unknown option --overlay", "policy.staged needs bubblewrap 0.11 or later"},
    {"overlay mount", "policy.staged needs Linux 5.11, and a state directory on a local file system with extended "
                      "attributes; $XDG_STATE_HOME moves it"},
    {"Unknown option --perms", "bubblewrap 0.8 or later is needed"},
    {"Unknown option", "bubblewrap 0.8 or later is needed; also check sandbox.backends.bwrap.extra_args"},
    {"went astray", "a guarded path changed while the sandbox started; try again once other commands have ended"},
    {"uid map", "AppArmor probably restricts user namespaces: give bwrap a profile with \"userns,\", or run "
                "sysctl kernel.apparmor_restrict_unprivileged_userns=0"},
    {"RTM_NEWADDR", "AppArmor probably restricts user namespaces: give bwrap a profile with \"userns,\""},
    {"namespace", "user namespaces are switched off or used up: check sysctl user.max_user_namespaces and "
                  "kernel.unprivileged_userns_clone, or the container's seccomp profile"},
    {0},
};

const struct backend bwrap_backend = {
    .name = "bwrap",
    .description = "Bubblewrap (Linux namespaces)",
    .priority = 100,
    .program_key = KEY_BWRAP_PATH,
    .install = "install the bubblewrap package",
    .claims =
        {
            [CAN_LIMIT_WRITES] = {no_loss},
            [CAN_CLOSE_PATHS] = {no_loss},
            [CAN_HIDE_ROOT] = {no_loss},
            [CAN_REPLACE_HOME] = {no_loss},
            [CAN_REPLACE_TMP] = {no_loss},
            [CAN_SIZE_TMP] = {no_loss},
            [CAN_REPLACE_FILES] = {no_loss},
            [CAN_PASS_DEVICES] = {no_loss},
            [CAN_ISOLATE_IPC] = {no_loss},
            [CAN_CLOSE_SOCKETS] = {no_loss},
            [CAN_CLOSE_NETWORK] = {no_loss},
            [CAN_BRIDGE_NETWORK] = {no_loss},
            [CAN_REACH_BROKER] = {no_loss},
            [CAN_REACH_PROXY] = {no_loss},
            [CAN_DROP_PRIVILEGE] = {no_loss},
            [CAN_FILTER_VARIABLES] = {no_loss},
            [CAN_OVERLAY] = {no_loss},
            [CAN_LAST] = {no_loss},
            [CAN_TAKE_BWRAP_ARGUMENTS] = {no_loss},
            [CAN_LIMIT_RESOURCES] = {limit_loss_apart},
            [CAN_SHIM] = {shim_loss_covered},
        },
    .arguments_key = KEY_BWRAP_EXTRA_ARGS,
    .covers = true,
    .prepare = prepare,
    .compile = compile,
    .cures = cures,
    .reduce_on = "mount proc",
    .reduced_loss =
        "process isolation: a fresh /proc cannot be mounted here, so commands can list the host's processes",
};

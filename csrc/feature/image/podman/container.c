#include "feature/image/podman/container.h"

#include "backend/backend.h"
#include "backend/limits.h"
#include "base/path.h"
#include "feature/image/podman/client.h"
#include "feature/image/podman/recipe.h"
#include "feature/image/rules.h"
#include "os/process.h"

#include <sys/stat.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, USUAL_SCRATCH = 512 * MEGABYTE, SMALL_SCRATCH = 64 * MEGABYTE };

/* podman reads the option as CSV and stores it as JSON. Either would turn some paths into others, in silence. */
static const char *field(struct arena *arena, const char *name, const char *path, struct failure *why) {
  unsigned codepoint = 0;
  for (size_t at = 0, size = 0, length = strlen(path); at < length; at += size) {
    if (!(size = text_character(path + at, length - at, &codepoint)) || codepoint == '\r' || codepoint == '\n') {
      fail(why, "podman cannot mount %s, whose name has a line break or is not UTF-8; rename it", path);
      return NULL;
    }
  }
  struct strings pieces = text_split(arena, path, '"');
  return strpbrk(path, ",\"") ? text_format(arena, ",\"%s=%s\"", name, strings_join(arena, &pieces, "\"\""))
                              : text_format(arena, ",%s=%s", name, path);
}

bool container_mount(const struct plan *plan, struct strings *argv, const char *options, const char *source,
                     const char *target, struct failure *why) {
  const char *from = source ? field(plan->arena, "source", source, why) : "";
  const char *to = from ? field(plan->arena, "target", target, why) : NULL;
  if (to) {
    list_push(plan->arena, argv, text_format(plan->arena, "--mount=%s%s%s", options, from, to));
  }
  return to;
}

/* podman mounts the deepest place last. Any shallower, and a mount that a link has led astray could cover enter, and
 * put a command's own program in the place of the one that checks the mounts. */
static const char *entrypoint(const struct plan *plan) {
  size_t deepest = 0;
  list_each(region, &plan->regions) {
    size_t depth = 0;
    for (const struct node *node = region->node; container_shows(region) && node->parent; node = node->parent) {
      depth++;
    }
    deepest = depth > deepest ? depth : deepest;
  }
  const char *directory = OWN_PLACE "/last";
  for (size_t depth = 2; depth < deepest; depth++) {
    directory = path_join(plan->arena, directory, "_");
  }
  return path_join(plan->arena, directory, path_name(OWN_ENTER));
}

bool container_begin(const struct plan *plan, const char *program, bool networked, struct strings *argv,
                     struct failure *why) {
  struct arena *arena = plan->arena;
  strings_add(arena, argv, program, "--log-level=error");
  if (!policy_is(plan->policy, KEY_PODMAN_RUNTIME, "auto")) {
    strings_add(arena, argv, text_format(arena, "--runtime=%s", policy_string(plan->policy, KEY_PODMAN_RUNTIME)));
  }
  if (policy_runs_gvisor(plan->policy)) { /* which otherwise refuses to start where podman has nothing to give it */
    strings_add(arena, argv, networked ? NULL : "--runtime-flag=network=none");
    strings_add(arena, argv, limit_has_cgroup(plan, KEY_LIMIT_MEMORY) ? NULL : "--runtime-flag=ignore-cgroups");
  }
  strings_add(arena, argv, "run", "--rm", "--pull=never", "--label=flemma-sandbox=launch", "--read-only",
              "--cap-drop=ALL", "--security-opt=no-new-privileges", "--pid=private", "--uts=private");
  /* podman takes one network, so where there is to be any, extra_args may choose it. */
  strings_add(arena, argv,
              !networked                               ? "--network=none"
              : plan->relies_on[KEY_PODMAN_EXTRA_ARGS] ? NULL
                                                       : "--network=private");
  /* SELinux would have us relabel the user's files. */
  strings_add(arena, argv, "--security-opt=label=disable");
  /* Whatever the image or containers.conf would add. */
  strings_add(arena, argv, text_format(arena, "--entrypoint=%s", entrypoint(plan)), "--workdir=/",
              "--image-volume=ignore", "--no-healthcheck", "--init=false", "--systemd=false", "--http-proxy=false",
              "--log-driver=none");
  strings_add(arena, argv, text_format(arena, "--user=%u:%u", geteuid(), getegid()),
              geteuid() == 0 ? NULL : "--userns=keep-id");
  return container_mount(plan, argv, "type=bind,ro=true", recipe_enter(plan), OWN_ENTER, why) &&
         container_mount(plan, argv, "type=bind,ro=true", recipe_enter(plan), entrypoint(plan), why);
}

bool container_run(const struct plan *plan, const struct strings *argv, struct failure *why) {
  struct buffer output = {.arena = plan->arena};
  int status = process_capture(argv->items, podman_environment(plan), CONTAINER_START_MS, &output, why);
  return status == 0 || (status > 0 && fail(why, "%s",
                                            backend_diagnose(plan->arena, &(struct choice){.builtin = &podman_backend},
                                                             buffer_text(&output))));
}

struct mounts {
  const struct plan *plan;
  struct strings *argv;
  struct strings targets;
  struct failure *why;
};

/* podman takes each place once, so the first to ask has it. */
static bool mount(struct mounts *self, const char *options, const char *source, const char *target) {
  if (strings_contain(&self->targets, target)) {
    return true;
  }
  list_push(self->plan->arena, &self->targets, target);
  return container_mount(self->plan, self->argv, options, source, target, self->why);
}

static bool mount_scratch(struct mounts *self, const char *target, double most, const char *execution) {
  double limit = policy_number(self->plan->policy, KEY_LIMIT_TMP_SIZE), size = limit > 0 ? limit : USUAL_SCRATCH;
  return mount(self,
               text_format(self->plan->arena, "type=tmpfs,notmpcopyup,U=true,tmpfs-mode=1777,tmpfs-size=%.0f,%s",
                           most > 0 && most < size ? most : size, execution),
               NULL, target);
}

bool container_shows(const struct region *region) {
  const char *path = region->node->path;
  return region->outer && region->boundary && !region->missing && region->node->kind != NODE_LINK &&
         !text_equal(path, "/proc") && !text_equal(path, "/dev");
}

bool container_can_close(const struct plan *plan, const struct region *top) {
  bool passable = false;
  list_each(region, &plan->regions) {
    passable |= region->outer == top && container_shows(region);
  }
  return top->access == ACCESS_HIDDEN && !passable;
}

static bool masks_directory(const struct region *region) {
  return region->node->kind == NODE_DIRECTORY || region->node->kind == NODE_MISSING;
}

static const char *mask_for(const struct plan *plan, const struct region *region) {
  return host_own(plan->host, BASE_STATE, masks_directory(region) ? "image/closed-directory" : "image/closed-file");
}

bool container_make_masks(const struct plan *plan, struct failure *why) {
  list_each(region, &plan->regions) {
    const char *mask = container_shows(region) && container_can_close(plan, region) ? mask_for(plan, region) : NULL;
    bool made = !mask || chmod(mask, 0) == 0 ||
                ((masks_directory(region) ? directory_create(mask, 0700) : file_replace(plan->arena, mask, "", 0)) &&
                 chmod(mask, 0) == 0);
    if (!made) {
      return fail_errno(why, "cannot make %s", mask);
    }
  }
  return true;
}

/* Not a tmpfs where that can be helped: runc gives one the mode of what it covers, and it would then seem empty. */
static bool mount_mask(struct mounts *self, const struct region *top) {
  const struct plan *plan = self->plan;
  const char *path = top->node->path;
  if (!container_can_close(plan, top)) {
    return mount(self,
                 top->access == ACCESS_HIDDEN ? "type=tmpfs,notmpcopyup,ro=true,tmpfs-mode=111"
                                              : "type=tmpfs,notmpcopyup,ro=true",
                 NULL, path);
  }
  return mount(self, "type=bind,ro=true", mask_for(plan, top), path);
}

static bool mount_region(struct mounts *self, const struct region *region) {
  const struct rule *rule = region->rule;
  const char *path = region->node->path;
  switch (region->access) {
  case ACCESS_WRITE:
    if (rule_has(rule, TRAIT_DEVICE)) {
      list_push(self->plan->arena, self->argv, text_format(self->plan->arena, "--device=%s", path));
      return !strchr(path, ':') || fail(self->why, "podman cannot pass on the device %s, which has a colon", path);
    }
    return mount(self, "type=bind", path, path);
  case ACCESS_READ: /* what is mounted beneath it would stay writable */
    return mount(self, "type=bind,ro=true,bind-nonrecursive", path, path);
  case ACCESS_PRIVATE:
    return rule->volume   ? mount(self, "type=volume", rule->volume, path)
           : rule->source ? mount(self, "type=bind,noexec", rule->source, path)
                          : mount_scratch(self, path, 0, "noexec");
  default:
    return mount_mask(self, region);
  }
}

/* In a writable path a directory on the way is pinned, since a mount point cannot be renamed. In a private one it is
 * scratch, since podman would make it root's. A home that is kept has them already. */
static bool has_mounts_on_way(const struct region *top) {
  bool kept = top->rule->source && rule_has(top->rule, TRAIT_HOME);
  return top->access == ACCESS_WRITE || (top->access == ACCESS_PRIVATE && container_shows(top) && !kept);
}

static bool mount_way_to(struct mounts *self, const struct region *region) {
  const struct region *top = region->outer;
  bool pins = top->access == ACCESS_WRITE, mounted = true;
  for (const struct node *node = region->node->parent; mounted && has_mounts_on_way(top) && node != top->node;
       node = node->parent) {
    mounted = pins ? mount(self, "type=bind", node->path, node->path) : mount_scratch(self, node->path, 0, "noexec");
  }
  return mounted;
}

/* Only the topmost names matter, since each becomes a mount. */
static bool clear_volume(const struct plan *plan, const char *program, const char *image, const struct region *top,
                         struct failure *why) {
  struct strings places = {0}, argv = {0};
  list_each(region, &plan->regions) {
    for (const struct node *node = region->node; region->outer == top && container_shows(region) && node != top->node;
         node = node->parent) {
      if (node->parent == top->node) {
        strings_add_once(plan->arena, &places, node->path);
      }
    }
  }
  if (places.count == 0) {
    return true;
  }
  if (!container_begin(plan, program, false, &argv, why) ||
      !container_mount(plan, &argv, "type=volume", top->rule->volume, top->node->path, why)) {
    return false;
  }
  strings_add(plan->arena, &argv, image, "--remove-links");
  strings_extend(plan->arena, &argv, places.items);
  return container_run(plan, &argv, why) ||
         fail(why, "cannot prepare the volume %s: %s", top->rule->volume, why->message);
}

bool container_clear_volumes(const struct plan *plan, const char *program, const char *image, struct failure *why) {
  list_each(region, &plan->regions) {
    if (container_shows(region) && region->rule->volume && !clear_volume(plan, program, image, region, why)) {
      return false;
    }
  }
  return true;
}

/* Whether a command could have made a link in it. */
static bool outlasts_launch(const struct region *region) {
  return container_shows(region) && (access_reaches_host(region->access) || region->rule->volume ||
                                     region->rule->source || outlasts_launch(region->outer));
}

void container_confirm_mounts(const struct plan *plan, struct strings *options) {
  list_each(region, &plan->regions) {
    const struct region *top = region->outer;
    if (!container_shows(region) || !outlasts_launch(top)) {
      continue;
    }
    /* gVisor does not say where a mount comes from. */
    bool in_host = access_reaches_host(top->access) && !policy_runs_gvisor(plan->policy);
    strings_add(plan->arena, options, in_host && access_reaches_host(region->access) ? "--rebound" : "--mounted",
                region->node->path);
    for (const struct node *node = region->node->parent; has_mounts_on_way(top) && node != top->node;
         node = node->parent) {
      strings_add(plan->arena, options, in_host ? "--rebound" : "--mounted", node->path);
    }
  }
}

static bool mount_binds(struct mounts *self, const struct binds *binds) {
  bool mounted = true;
  list_each(bind, binds) {
    mounted = mounted && mount(self, "type=bind,ro=true", bind->source, bind->target);
  }
  return mounted;
}

bool container_mount_plan(const struct setup *setup, struct strings *argv, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct mounts self = {plan, argv, .why = why};
  list_each(region, &plan->regions) {
    if (container_shows(region) && !(mount_region(&self, region) && mount_way_to(&self, region))) {
      return false;
    }
  }
  /* Left to podman, these would allow programs and have no cap. */
  return mount_scratch(&self, "/tmp", 0, "noexec") && mount_scratch(&self, "/var/tmp", SMALL_SCRATCH, "noexec") &&
         mount_scratch(&self, "/run", SMALL_SCRATCH, "noexec") &&
         (!plan->host->executable_tmp || mount_scratch(&self, OWN_TMP, SMALL_SCRATCH, "exec")) &&
         mount_binds(&self, &setup->programs) && mount_binds(&self, &setup->files);
}

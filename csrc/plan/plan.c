#include "plan/plan.h"

#include "base/path.h"

#include <stdlib.h>

/* A list with no room to spare is copied by the first push. */
struct plan *plan_amend(const struct plan *plan) {
  struct plan *copy = arena_new(plan->arena, struct plan);
  *copy = *plan;
  copy->rules.capacity = copy->watches.capacity = copy->links.capacity = copy->substitutes.capacity = 0;
  copy->unset.capacity = copy->variables.capacity = copy->sockets.capacity = copy->notices.capacity = 0;
  copy->absent_secrets.capacity = copy->globs.capacity = copy->extensions.capacity = 0;
  return copy;
}

struct region *plan_amend_regions(struct plan *plan) {
  const struct region *old = plan->regions.items;
  struct region *regions = arena_alloc(plan->arena, plan->regions.count * sizeof *regions);
  for (size_t i = 0; i < plan->regions.count; i++) {
    regions[i] = old[i];
    regions[i].outer = old[i].outer ? regions + (old[i].outer - old) : NULL;
  }
  plan->regions.items = regions;
  return regions;
}

void plan_notice(struct plan *plan, bool warning, const char *text) {
  list_push(plan->arena, &plan->notices, (struct notice){text, warning});
}

bool plan_needs_supervisor(const struct plan *plan) {
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (plan->relies_on[key] && schema[key].flags & KEY_SUPERVISED) {
      return true;
    }
  }
  return plan->net.bridged || policy_value(plan->policy, KEY_MODULES)->count > 0;
}

static int compare_to_region(const void *node, const void *region) {
  return node_compare(node, ((const struct region *)region)->node);
}

const struct region *plan_region(const struct plan *plan, const struct node *node) {
  for (; node->parent; node = node->parent) {
    const struct region *region =
        bsearch(node, plan->regions.items, plan->regions.count, sizeof *region, compare_to_region);
    if (region) {
      return region;
    }
  }
  return &plan->regions.items[0];
}

/* Inside, a walk stops at a link that cannot be seen, or a directory that cannot be made or entered. */
static bool stops_walk(const struct node *detour, enum access access) {
  return detour->kind == NODE_MISSING ? access != ACCESS_WRITE : !access_reaches_host(access);
}

struct verdict plan_judge(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  const struct node *node = walk.node;
  list_each(detour, &walk.detours) {
    if (stops_walk(*detour, plan_region(plan, *detour)->access)) {
      node = *detour;
      break;
    }
  }
  const struct region *region = plan_region(plan, node);
  return (struct verdict){node->path, region->access, region->rule, node == walk.node ? walk.error : 0,
                          region_is_staged(plan, region)};
}

bool region_is_staged(const struct plan *plan, const struct region *region) {
  return plan->stage && region->access == ACCESS_WRITE && node_contains(plan->workspace, region->node);
}

const struct git_copy *region_copy(const struct plan *plan, const struct region *region) {
  const struct region *outer = region->outer;
  if (!region->rule->copy || region->rule->node != region->node || region->access != ACCESS_READ) {
    return NULL;
  }
  if (!region->boundary && !region->rule->copy->common && rule_has(outer->rule, TRAIT_GIT_HOOKS)) {
    outer = outer->outer;
  }
  return outer->access == ACCESS_WRITE && !region_is_staged(plan, outer) ? region->rule->copy : NULL;
}

bool plan_substitutes(const struct plan *plan, const char *path) {
  list_each(file, &plan->substitutes) {
    if (text_equal(file->path, path)) {
      return true;
    }
  }
  return false;
}

const struct stand_in *plan_stand_in(const struct plan *plan, const char *path) {
  list_each(stand_in, &plan->stand_ins) {
    if (text_equal(stand_in->path, path)) {
      return stand_in;
    }
  }
  return NULL;
}

static int compare_paths(const void *a, const void *b) {
  return path_compare(*(const char *const *)a, *(const char *const *)b);
}

struct strings plan_collapse(struct arena *arena, const struct nodes *nodes) {
  struct strings paths = {0}, kept = {0};
  list_each(node, nodes) {
    list_push(arena, &paths, (*node)->path);
  }
  if (paths.items) {
    qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
  }
  list_each(path, &paths) {
    if (!kept.items || !path_contains(kept.items[kept.count - 1], *path)) {
      list_push(arena, &kept, *path);
    }
  }
  strings_sort(&kept);
  return kept;
}

const char *plan_own_cache(const struct plan *plan) {
  list_each(rule, &plan->rules) {
    if (rule->derived && rule->create && plan_region(plan, rule->node)->access == ACCESS_WRITE) {
      return rule->node->path;
    }
  }
  return NULL;
}

const char *overlay_view(struct arena *arena, const struct overlay *overlay) {
  return path_join(arena, overlay->directory, "view");
}

const char *plan_enter(const struct plan *plan) {
  return plan->root.foreign ? OWN_ENTER : walk_path(plan->host, plan->host->enter).node->path;
}

const char *plan_shell(const struct plan *plan) {
  const char *own = host_variable(plan->host, "SHELL");
  return plan->root.foreign && policy_flag(plan->policy, KEY_ENABLED) ? "bash" : own ? own : "/bin/sh";
}

#include "backend/allow_list.h"

#include "base/path.h"

#include <dirent.h>

#define SHARED_MEMORY "/dev/shm"

/* What is hidden only to keep its sockets out of reach may as well be read. */
static bool hides_only_sockets(const struct region *region) {
  return region->access == ACCESS_HIDDEN && rule_has(region->rule, TRAIT_RUNS_LATER | TRAIT_SOCKET);
}

static bool wants_open(const struct region *region, enum right right) {
  if (right == RIGHT_WRITE) { /* no directory is split for the sake of one socket */
    bool socket =
        hides_only_sockets(region) && rule_has(region->rule, TRAIT_SOCKET) && region->node->kind == NODE_SOCKET;
    return socket ? wants_open(region->outer, right) : region->access == ACCESS_WRITE;
  }
  if (right == RIGHT_CONNECT || access_reaches_host(region->access)) {
    return access_reaches_host(region->access) || rule_has(region->rule, TRAIT_FIXTURE);
  }
  bool secret = schema[region->rule->key].flags & KEY_HARD;
  if (right == RIGHT_LIST && !(secret && region->node->kind == NODE_DIRECTORY)) {
    return region->outer && wants_open(region->outer, right);
  }
  return hides_only_sockets(region) && wants_open(region->outer, right);
}

/* Nothing new can be made directly in a split directory, and these are the places for new things. */
static bool must_stay_whole(const struct plan *plan, const struct node *directory, const struct region *hole) {
  const char *temporary = host_path_variable(plan->host, "TMPDIR");
  return rule_has(hole->rule, TRAIT_GIT) || node_contains(plan->workspace, directory) ||
         directory == walk_path(plan->host, "/tmp").node ||
         (temporary && directory == walk_path(plan->host, temporary).node);
}

static bool is_open(const struct plan *plan, const struct region *region, enum right right) {
  return wants_open(region, right) || allow_list_leaks(plan, region, right);
}

bool allow_list_leaks(const struct plan *plan, const struct region *region, enum right right) {
  const struct region *outer = region->outer;
  if (!outer || right == RIGHT_CONNECT || wants_open(region, right) || rule_has(region->rule, TRAIT_FIXTURE)) {
    return false;
  }
  if (!wants_open(outer, right)) {
    return allow_list_leaks(plan, outer, right);
  }
  if (!is_open(plan, outer, RIGHT_WRITE)) {
    return false;
  }
  for (const struct node *above = region->node->parent; above && node_contains(outer->node, above);
       above = above->parent) {
    if (must_stay_whole(plan, above, region)) {
      return true;
    }
  }
  return false;
}

static bool is_hole(const struct plan *plan, const struct region *region, enum right right) {
  return region->boundary && region->outer && !is_open(plan, region, right) && is_open(plan, region->outer, right);
}

const struct node *allow_list_first_split(const struct plan *plan, enum right right, enum key_id key) {
  list_each(region, &plan->regions) {
    if (region->rule->key == key && is_hole(plan, region, right)) {
      return region->node->parent;
    }
  }
  return NULL;
}

struct cover {
  const struct plan *plan;
  enum right right;
  struct nodes holes;
  struct strings paths;
};

static void allow_around_holes(struct cover *self, const char *path, bool is_directory) {
  struct arena *arena = self->plan->arena;
  bool split = false;
  list_each(hole, &self->holes) {
    if (text_equal((*hole)->path, path)) {
      return;
    }
    split |= is_directory && path_contains(path, (*hole)->path);
  }
  struct directory entries = {0};
  if (!split) {
    list_push(arena, &self->paths, path);
  } else if (directory_list(arena, path, &entries)) { /* one that cannot be listed stays closed */
    list_each(entry, &entries) {
      bool may_be_directory = entry->type == DT_DIR || entry->type == DT_UNKNOWN;
      bool relevant =
          self->right == RIGHT_CONNECT ? entry->type == DT_SOCK : self->right != RIGHT_LIST && entry->type != DT_LNK;
      if (may_be_directory || relevant) {
        allow_around_holes(self, path_join(arena, path, entry->name), may_be_directory);
      }
    }
  }
}

/* In a place that the Plan puts out of reach and this backend does not, each rule has to hold by itself. */
static bool is_hole_in_sight(const struct plan *plan, const struct region *region, enum right right) {
  const struct rule *rule = region->covered;
  if (rule && schema[rule->key].flags & KEY_HARD) {
    return right == RIGHT_WRITE ||
           (rule->access == ACCESS_HIDDEN && (right != RIGHT_LIST || region->node->kind == NODE_DIRECTORY));
  }
  return region->boundary && region->access != ACCESS_PRIVATE && path_contains(SHARED_MEMORY, region->node->path) &&
         !is_open(plan, region, right);
}

struct strings allow_list(const struct plan *plan, enum right right) {
  struct cover self = {.plan = plan, .right = right};
  list_each(region, &plan->regions) {
    if (is_hole(plan, region, right) || is_hole_in_sight(plan, region, right)) {
      list_push(plan->arena, &self.holes, region->node);
    }
  }
  list_each(region, &plan->regions) {
    bool top = !region->outer || !is_open(plan, region->outer, right) ||
               (access_reaches_host(region->access) && !access_reaches_host(region->outer->access));
    if (top && wants_open(region, right) && region->node->kind != NODE_LINK) {
      allow_around_holes(&self, region->node->path, true);
    }
  }
  /* Semaphores need it, and there is no way to make a private one. */
  const struct node *shared = walk_path(plan->host, SHARED_MEMORY).node;
  if (right != RIGHT_CONNECT && plan_region(plan, shared)->access == ACCESS_PRIVATE) {
    allow_around_holes(&self, shared->path, true);
  }
  return self.paths;
}

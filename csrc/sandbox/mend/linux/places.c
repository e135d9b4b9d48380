#include "sandbox/mend/linux/parts.h"

#include "backend/mounts.h"
#include "base/path.h"
#include "rules/env_files.h"
#include "rules/glob.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/inotify.h>

struct wish {
  const struct node *node;
  const struct rule *rule;
  const struct region *region;
  enum access access;
  bool kept;
};

struct wishes {
  struct wish *items;
  size_t count, capacity;
};

static bool writes_to_host(const struct plan *plan, const struct region *region) {
  return region->access == ACCESS_WRITE && !region_is_staged(plan, region);
}

static bool closes(const struct plan *plan, const struct region *region) {
  const struct region *outer = region->outer;
  if (!outer || !region_is_mounted(region) || rule_has(region->rule, TRAIT_FIXTURE | TRAIT_ARGUMENT)) {
    return false;
  }
  return region->access == ACCESS_READ
             ? writes_to_host(plan, outer) && !region->rule->overlay && region->node->kind != NODE_LINK
             : !access_reaches_host(region->access) && access_reaches_host(outer->access);
}

/* git's other names, such as .git itself, are watched for what they lead to, and have to stay writable. */
static bool can_be_awaited(const struct plan *plan, const struct watch *watch) {
  const struct rule *rule = watch->rule;
  return rule->access == ACCESS_READ && watch->node->kind == NODE_MISSING &&
         writes_to_host(plan, plan_region(plan, watch->node)) &&
         (!rule_has(rule, TRAIT_GIT) || rule_has(rule, TRAIT_GIT_CONFIG | TRAIT_GIT_HOOKS));
}

static struct wishes wishes_of(struct arena *arena, const struct plan *plan) {
  struct wishes all = {0};
  list_each(region, &plan->regions) {
    if (closes(plan, region)) {
      list_push(arena, &all,
                (struct wish){region->node, region->rule, region, region->access, region->access == ACCESS_READ});
    }
  }
  list_each(watch, &plan->watches) {
    if (can_be_awaited(plan, watch)) {
      list_push(arena, &all, (struct wish){watch->node, watch->rule, NULL, ACCESS_READ, true});
    }
  }
  list_each(secret, &plan->absent_secrets) {
    if (access_reaches_host(plan_region(plan, secret->node)->access)) {
      list_push(arena, &all, (struct wish){secret->node, secret->rule, NULL, ACCESS_HIDDEN});
    }
  }
  list_each(glob, &plan->globs) {
    if (glob->rule->kind == RULE_HIDE) {
      list_push(arena, &all, (struct wish){glob->base});
    }
  }
  list_each(directory, &plan->env_files.watched) {
    list_push(arena, &all, (struct wish){*directory});
  }
  return all;
}

/* The strictest of one path comes first. */
static int compare_wishes(const void *left, const void *right) {
  const struct wish *a = left, *b = right;
  int order = path_compare(a->node->path, b->node->path);
  order = order ? order : !a->region - !b->region;
  return order ? order : (int)b->access - (int)a->access;
}

static void add_with_way(struct mender *self, const struct wish *wish) {
  const struct place *last = self->places.count > 0 ? &self->places.items[self->places.count - 1] : NULL;
  if (last && path_contains(wish->node->path, last->path)) {
    return;
  }
  if (wish->node->parent) {
    add_with_way(self, &(struct wish){wish->node->parent});
  }
  list_push(&self->arena, &self->places,
            (struct place){wish->node->path, wish->rule, wish->region, wish->access, .watch = -1, .loose = true,
                           .kept = wish->kept, .awaited = wish->kept && !wish->region,
                           .absent_since = wish->rule && !wish->region});
}

static uint32_t events_for(const struct place *place) {
  return NAME_EVENTS | (place->kept                             ? IN_MODIFY | IN_CLOSE_WRITE
                        : place->rule && place_is_secret(place) ? IN_CLOSE
                                                                : 0);
}

static void link_places(struct mender *self) {
  struct place *parent = NULL;
  list_each(place, &self->places) {
    while (parent && !path_contains(parent->path, place->path)) {
      parent = parent->parent;
    }
    place->parent = parent;
    for (struct place *above = place; above; above = above->parent) {
      above->end = place + 1;
      above->loose &= !place->region;
    }
    if (parent) {
      parent->events |= events_for(place);
    }
    parent = place;
  }
}

void places_build(struct mender *self) {
  struct wishes wishes = wishes_of(&self->scratch, self->plan);
  if (wishes.items) {
    qsort(wishes.items, wishes.count, sizeof *wishes.items, compare_wishes);
  }
  list_each(wish, &wishes) {
    add_with_way(self, wish);
  }
  link_places(self);
  list_each(place, &self->places) {
    list_each(glob, &self->plan->globs) {
      bool searched = glob->rule->kind == RULE_HIDE && !place->rule && path_contains(glob->base->path, place->path);
      place->events |= searched ? NAME_EVENTS | IN_CLOSE : 0;
    }
    list_each(directory, &self->plan->env_files.watched) {
      place->events |= !place->rule && text_equal((*directory)->path, place->path) ? NAME_EVENTS | IN_CLOSE_WRITE : 0;
    }
    if (place->events) {
      list_push(&self->arena, &self->watched, place);
    }
  }
}

static int compare_to_place(const void *path, const void *place) {
  return path_compare(path, ((const struct place *)place)->path);
}

struct place *place_find(const struct mender *self, const char *path) {
  struct place *found = bsearch(path, self->places.items, self->places.count, sizeof *found, compare_to_place);
  list_each(match, &self->matches) {
    found = !found && (*match)->listed && text_equal((*match)->path, path) ? *match : found;
  }
  return found;
}

static struct place *spare_match(struct mender *self) {
  list_each(match, &self->matches) {
    if (!(*match)->listed) {
      return *match;
    }
  }
  list_push(&self->arena, &self->matches, arena_new(&self->arena, struct place));
  return self->matches.items[self->matches.count - 1];
}

static struct place *add_match(struct mender *self, const char *path, const struct rule *rule) {
  const char *directory = path_parent(&self->scratch, path);
  struct place *place = spare_match(self);
  arena_release(&place->good.arena);
  *place = (struct place){NULL,
                          rule,
                          NULL,
                          ACCESS_HIDDEN,
                          place_find(self, directory),
                          place + 1,
                          .watch = -1,
                          .good.arena = arena_scratch(&self->arena)};
  place->path = text_copy(&place->good.arena, path);
  place_activate(self, place);
  return place;
}

/* What is granted beneath a match is not hidden by it, so only the match itself counts. */
struct place *place_for_entry(struct mender *self, const char *path) {
  struct place *place = place_find(self, path);
  const struct rule *rule = place ? NULL : glob_hiding(&self->scratch, self->plan, path);
  return rule && !glob_hiding(&self->scratch, self->plan, path_parent(&self->scratch, path))
             ? add_match(self, path, rule)
             : place;
}

struct place *place_for_env_file(struct mender *self, const char *path) {
  const struct rule *rule = env_file_rule(self->plan, path);
  return rule ? add_match(self, path, rule) : NULL;
}

void place_activate(struct mender *self, struct place *place) {
  if (!place->listed) {
    place->listed = true;
    list_push(&self->arena, &self->active, place);
  }
}

struct exposure *place_expose(struct mender *self, struct place *place) {
  if (!place->exposure) {
    struct arena arena = arena_scratch(&self->arena);
    place->exposure = arena_new(&arena, struct exposure);
    place->exposure->arena = arena;
    place->exposure->since = file_clock();
    place_activate(self, place);
  }
  return place->exposure;
}

void place_close(struct place *place) {
  if (place->exposure) {
    struct arena arena = place->exposure->arena;
    arena_release(&place->exposure->save.arena);
    arena_release(&arena);
    place->exposure = NULL;
  }
}

void place_recheck(struct mender *self, struct place *top, long long since) {
  for (struct place *place = top; place < top->end; place++) {
    place->due = self->has_due = true;
    place_activate(self, place);
    if (place->rule && since && (place != top || !place->exposure)) {
      struct exposure *exposure = place_expose(self, place);
      exposure->unwatched = exposure->lost = true;
      exposure->since = since < exposure->since ? since : exposure->since;
    }
  }
}

void memory_take(struct mender *self, struct memory *memory, const char *path, const struct rule *rule) {
  arena_release(&memory->arena);
  memory->arena = arena_scratch(&self->arena);
  memory->taken = file_clock();
  memory->version = self->restorer->remember(&memory->arena, path, rule);
}

void memory_move(struct memory *to, struct memory *from) {
  arena_release(&to->arena);
  *to = *from;
  *from = (struct memory){0};
}

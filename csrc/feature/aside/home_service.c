/* Keeping what commands write in a throwaway home, or beside a project that lies in a throwaway /tmp. */
#include "sandbox/service.h"

#include "feature/aside/homes.h"
#include "feature/aside/running.h"

enum { MOST_TOLD = 1024 };

struct homes {
  struct sandbox *sandbox;
  LIST(struct home) all;
  struct home tmp; /* a conversation's, which is not ours to empty; set only if the project lies directly in it */
  struct strings told;
};

static bool is_kept(const struct plan *plan, const struct region *region) {
  const struct rule *rule = region->rule;
  if (!region->boundary || region->missing || region->access != ACCESS_PRIVATE || rule->node != region->node ||
      rule->source || rule->volume || rule->size > 0) {
    return false;
  }
  return rule_has(rule, TRAIT_PRIVATE_TMP) ? region->node == plan->workspace->parent : rule_has(rule, TRAIT_HOME);
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct homes *self = state;
  const struct plan *plan = sandbox->plan;
  const struct backend *backend = sandbox->setup.choice->builtin;
  self->sandbox = sandbox;
  if (!backend || !backend->covers || (sandbox->only && exec_only_reads(sandbox->only))) {
    return true;
  }
  list_each(region, &plan->regions) {
    struct home home;
    if (region->boundary && region->rule->source && region->node == plan->workspace->parent) {
      self->tmp = (struct home){region->node->path, .files = region->rule->source};
    }
    if (!is_kept(plan, region)) {
      continue;
    }
    if (home_create(plan, region->node->path, &home, why)) {
      list_push(sandbox->arena, &self->all, home);
    } else {
      sandbox_alarm(sandbox,
                    text_format(sandbox->arena, "Nothing written in %s is kept: %s", region->node->path, why->message));
    }
  }
  return true;
}

static const struct plan *amend(void *state, const struct plan *plan, struct failure *why) {
  const struct homes *self = state;
  (void)why;
  if (self->all.count == 0) {
    return plan;
  }
  struct plan *copy = plan_amend(plan);
  struct region *regions = plan_amend_regions(copy);
  list_each(home, &self->all) {
    const struct rule *old = NULL;
    struct rule *backed = arena_new(plan->arena, struct rule);
    for (struct region *region = regions; region < regions + copy->regions.count; region++) {
      if (is_kept(plan, region) && text_equal(region->node->path, home->place)) {
        *backed = *(old = region->rule);
        backed->source = home->files;
      }
      region->rule = region->rule == old ? backed : region->rule;
    }
  }
  return copy;
}

static void add_untold(struct homes *self, struct arena *scratch, const struct home *home, struct strings *fresh) {
  struct arena *arena = self->sandbox->arena;
  struct strings paths = home_leftovers(scratch, home);
  list_each(path, &paths) {
    if (!strings_contain(&self->told, *path) && self->told.count < MOST_TOLD) {
      list_push(arena, &self->told, text_copy(arena, *path));
      list_push(scratch, fresh, *path);
    }
  }
}

/* A sandbox that lasts keeps its home for now, but the model should hear of it from the call that wrote there. */
static void collect(void *state) {
  struct homes *self = state;
  struct sandbox *sandbox = self->sandbox;
  if (!sandbox || (sandbox->exited && !sandbox->only)) {
    return;
  }
  cleanup_arena struct arena scratch = arena_scratch(sandbox->arena);
  struct strings in_homes = {0}, in_tmp = {0};
  for (size_t i = 0; i < self->all.count && !sandbox->only; i++) {
    add_untold(self, &scratch, &self->all.items[i], &in_homes);
  }
  if (self->tmp.files) {
    add_untold(self, &scratch, &self->tmp, &in_tmp);
  }
  if (in_homes.count > 0) {
    sandbox_note(sandbox, text_format(&scratch,
                                      "Written only in the sandbox, and set aside when that closes: %s. The user can "
                                      "put that in place with: flemma-sandbox restore %s",
                                      home_name_some(&scratch, sandbox->plan->home->path, &in_homes),
                                      in_homes.count == 1 ? text_quoted(&scratch, in_homes.items[0]) : "PATH"));
  }
  if (in_tmp.count > 0) {
    sandbox_note(sandbox, text_format(&scratch,
                                      "Written beside the project, but in a private /tmp that ends with this chat or "
                                      "sandbox: %s. Move what should last into the project.",
                                      home_name_some(&scratch, NULL, &in_tmp)));
  }
}

static void stop(void *state) {
  struct homes *self = state;
  struct sandbox *sandbox = self->sandbox;
  list_each(home, &self->all) {
    struct host *host = sandbox->setup.plan->host;
    struct strings news = {0};
    home_close(host, home, &self->told, &news);
    if (!sandbox->only) {
      untold_add(host, home->workspace, &news);
      continue;
    }
    list_each(sentence, &news) {
      sandbox_note(sandbox, *sentence);
    }
  }
}

static bool recover(struct host *host) {
  homes_recover(host);
  return false;
}

const struct service aside_home_service = {sizeof(struct homes), start,          .collect = collect,
                                           .stop = stop,         .amend = amend, .recover = recover};

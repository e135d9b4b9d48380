#include "sandbox/lasting/terms.h"

#include "backend/setup.h"
#include "config/json_read.h"
#include "os/environ.h"
#include "plan/diff.h"
#include "plan/sockets.h"
#include "request/difference.h"
#include "sandbox/lasting/shape.h"

#include <stdlib.h>

void terms_enter(const struct terms *self) {
  environ = (char **)self->words.items + 1;
}

void terms_free(struct terms *self) {
  static char *nothing[1];
  if (self) {
    environ = environ == (char **)self->words.items + 1 ? nothing : environ;
    arena_release(&self->arena);
    free(self);
  }
}

static bool decode(struct terms *self, const char *program, struct failure *why) {
  struct sandbox_spec *spec = &self->job.sandbox;
  const struct value *encoded = NULL;
  if (!json_read(&self->arena, self->words.items[0], &encoded, NULL, why) ||
      !job_decode(&self->arena, encoded, program, &spec->evaluator, &self->job, why)) {
    return false;
  }
  struct request *request = spec->request;
  if (spec->selection.choice.name && !(request->plan = plan_create_missing(request->plan, request->trusted, why))) {
    return false;
  }
  self->policy = policy_shape(spec);
  self->shape = plan_shape(spec);
  self->shareable = is_shareable(spec);
  return true;
}

struct terms *terms_read(const struct arena *model, const char *program, struct evaluator (*evaluator)(struct arena *),
                         const struct strings *words, struct failure *why) {
  struct terms *self = words->count > 0 ? calloc(1, sizeof *self) : NULL;
  if (!self) {
    fail(why, "cannot take the job");
    return NULL;
  }
  self->arena = arena_scratch(model);
  list_each(word, words) {
    list_push(&self->arena, &self->words, text_copy(&self->arena, *word));
  }
  self->job.sandbox = (struct sandbox_spec){.channel = -1, .evaluator = evaluator(&self->arena)};
  terms_enter(self);
  if (!decode(self, program, why)) {
    terms_free(self);
    return NULL;
  }
  return self;
}

/* An entry that is the same in both can lead elsewhere, as a chat's own directory does once it has been moved. */
static void add_moved_paths(const struct plan *old, const struct plan *plan, struct strings *lines) {
  list_each(root, &old->writable) {
    const struct node *node = walk_path(plan->host, (*root)->path).node;
    const struct region *region = plan_region(plan, node);
    if (plan_region(old, *root)->access == ACCESS_WRITE && node->kind != NODE_MISSING &&
        access_reaches_host(region->access) && region->access != ACCESS_WRITE &&
        !rule_has(region->rule, TRAIT_RUNS_LATER)) {
      strings_add_once(plan->arena, lines,
                       text_format(plan->arena, "%s: adds %s", schema[KEY_RW_PATHS].name, node->path));
    }
  }
}

static void add_moved_sockets(const struct plan *old, const struct plan *plan, struct strings *lines) {
  list_each(socket, &old->sockets) {
    if (plan->limits_sockets && !plan_lists_socket(plan, *socket) &&
        walk_path(plan->host, *socket).node->kind != NODE_MISSING) {
      strings_add_once(plan->arena, lines, text_format(plan->arena, "%s: adds %s", schema[KEY_SOCKETS].name, *socket));
    }
  }
}

struct strings terms_lost(const struct terms *old, struct terms *next) {
  const struct plan *before = terms_plan(old), *plan = terms_plan(next);
  const char *backend = old->job.sandbox.selection.choice.name, *wanted = next->job.sandbox.selection.choice.name;
  struct strings lines = {0};
  if (!text_equal(old->policy, next->policy)) {
    struct strings all = plan_loosening(plan, before->policy).lines;
    list_each(line, &all) {
      enum key_id key = schema_find(text_slice(plan->arena, *line, strcspn(*line, ":")));
      strings_add(plan->arena, &lines, key == KEY_COUNT || key_shapes_sandbox(key) ? *line : NULL);
    }
  }
  if (wanted && (!backend || !text_equal(backend, wanted))) {
    strings_add(plan->arena, &lines, text_format(plan->arena, "the backend: %s", backend ? backend : "none"));
  }
  if (before->net.mode < plan->net.mode) {
    strings_add(plan->arena, &lines, text_format(plan->arena, "the network: %s", net_mode_name(before->net.mode)));
  }
  if (before->host->agent && !(plan->host->agent && text_equal(before->host->agent, plan->host->agent))) {
    strings_add(plan->arena, &lines, text_format(plan->arena, "the agent: %s", before->host->agent));
  }
  if (plan->policy->read_only && !before->policy->read_only) {
    strings_add(plan->arena, &lines, "it is not read-only");
  }
  add_moved_paths(before, plan, &lines);
  add_moved_sockets(before, plan, &lines);
  return lines;
}

/* Sockets differ from one terminal to the next, and where they are limited they need no mask. */
static bool is_exposed(const struct plan *old, const struct path_change *change) {
  const struct region *before = change->before, *after = change->after;
  bool for_sockets = change->node->kind == NODE_SOCKET || rule_has(after->rule, TRAIT_SOCKET) ||
                     (rule_has(after->rule, TRAIT_RUNS_LATER) && before->access == ACCESS_READ);
  return access_reaches_host(before->access) && before->access < after->access && change->node->kind != NODE_MISSING &&
         !(for_sockets && old->limits_sockets);
}

struct strings terms_exposed(const struct terms *old, struct terms *next) {
  struct plan_diff diff = plan_diff(terms_plan(old), terms_plan(next));
  struct strings lines = {0};
  list_each(change, &diff.paths) {
    if (is_exposed(terms_plan(old), change)) {
      list_push(&next->arena, &lines,
                text_format(&next->arena, "%s is %s", change->node->path,
                            change->before->access == ACCESS_WRITE ? "writable" : "readable"));
    }
  }
  add_moved_sockets(terms_plan(old), terms_plan(next), &lines);
  return lines;
}

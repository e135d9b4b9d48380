#include "cli/project/appraisal.h"

#include "feature/agent/agent.h"

struct host *project_host(struct invocation *invocation, struct failure *why) {
  struct host *host = NULL;
  bool read = invocation_layers(invocation, &host, &(struct layers){0}, why);
  return read && (!host->project->closed || project_admit(host, why)) ? host : NULL;
}

/* The agents differ only in what they need, which no file changes without a line of its own. */
static bool admit_an_agent(void *context, struct host *host, struct layers *layers, struct failure *why) {
  struct admission admission;
  (void)context;
  return agent_find(host, policy_merge(host->arena, layers), builtin_agents[0].name, &admission, why) &&
         agent_admit(host, &admission, layers, why);
}

/* Admitting an agent changes the host, so each road has one of its own. */
static bool add_road(const struct host *model, struct project_file file, const struct road *road, struct strings *lines,
                     struct appraisal *self, struct failure *why) {
  struct host *host = host_new(model->arena, model->workspace, model->program);
  struct evaluator evaluator = forking_evaluator(host->arena);
  struct project_verdict verdict;
  file.directory = walk_path(host, file.directory->path).node;
  if (!node_contains(file.directory, walk_path(host, host->workspace).node)) {
    return fail(why, "%s has been moved meanwhile; try again", host->workspace);
  }
  if (!project_file_weigh(host, &evaluator, &file, road, &verdict, why)) {
    return false;
  }
  self->state = verdict.state > self->state ? verdict.state : self->state;
  list_each(line, &verdict.in_words) {
    strings_add(host->arena, lines, strings_contain(&self->difference, *line) ? NULL : *line);
  }
  list_each(line, &verdict.since_trusted) {
    strings_add_once(host->arena, &self->since_trusted, *line);
  }
  strings_sort(lines);
  return true;
}

static bool is_mentioned(const struct strings *lines, const char *ending) {
  list_each(line, lines) {
    if (text_ends_with(*line, ending)) {
      return true;
    }
  }
  return false;
}

/* No Plan shows what such an entry will lift once it is there, as a .env does the secrets guard. */
static void add_dormant(struct host *host, enum key_id key, struct appraisal *self) {
  struct arena *arena = host->arena;
  const struct layer *layer = project_layer_anchored(host, self->file->directory, self->file->layer);
  list_each(entry, policy_value(policy_merge(arena, &(struct layers){&layer, 1, 1}), key)) {
    const char *path =
        item_is_builtin(entry->value) ? NULL : plan_expand(host, entry->value->string, &(struct failure){0});
    const struct node *node = path ? walk_path(host, path).node : NULL;
    if (!node || node->kind != NODE_MISSING) {
      continue;
    }
    const char *name = text_inert(arena, node->path, node->length), *ending = text_format(arena, " %s", name);
    self->dormant = true;
    if (self->state != PROJECT_HARMLESS && !is_mentioned(&self->difference, ending)) {
      strings_add_once(arena, &self->difference,
                       text_format(arena, "%s: names %s, which does not exist yet", schema[key].name, name));
    }
  }
  strings_sort(&self->difference);
}

/* An option that overrides a part of the file must not keep that part from being shown. */
bool appraise(struct host *host, const struct project_file *file, struct appraisal *self, struct failure *why) {
  *self = (struct appraisal){file};
  if (!add_road(host, *file, &(struct road){0}, &self->difference, self, why) ||
      !add_road(host, *file, &host->project->road, &self->difference, self, why) ||
      !add_road(host, *file, &(struct road){.complete = admit_an_agent}, &self->for_agents, self, why)) {
    return false;
  }
  add_dormant(host, KEY_RW_PATHS, self);
  add_dormant(host, KEY_RO_PATHS, self);
  add_dormant(host, KEY_DEVICES, self);
  return true;
}

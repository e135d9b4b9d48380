#include "cli/project/appraisal.h"

#include "base/path.h"
#include "feature/agent/agent.h"
#include "policy/entry.h"
#include "request/trust.h"

struct host *project_host(struct invocation *invocation, struct failure *why) {
  struct host *host = NULL;
  bool read = invocation_layers(invocation, &host, &(struct layers){0}, why);
  return read && (!host->project->fault || project_admit(host, why)) ? host : NULL;
}

/* The agents differ in what they need, which no file changes without a line of its own, and in which of the agents'
 * files they see. This one sees none. */
static bool admit_an_agent(void *context, struct host *host, struct layers *layers, struct failure *why) {
  struct admission admission;
  (void)context;
  if (!agent_find(host, policy_merge(host->arena, layers), builtin_agents[0].name, &admission, why)) {
    return false;
  }
  admission.agent.fixed_place = NULL;
  admission.agent.reads = NULL;
  return agent_admit(host, &admission, layers, why);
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

/* Why no Plan of today shows all that the entry will open, as a .env does once it is there. NULL if one does, and
 * "" if the difference names it already. */
static const char *dormancy(struct host *host, enum key_id key, const char *entry, const struct appraisal *self) {
  struct arena *arena = host->arena;
  bool seeds = key == KEY_HOME_SEEDED;
  const char *path = !seeds                    ? plan_expand(host, entry, &(struct failure){0})
                     : text_after(entry, "~/") ? path_join(arena, host_home(host), entry + 2)
                                               : path_anchor(arena, host_home(host), entry);
  if (!path || (!seeds && entry_variables(arena, entry).count > 0)) {
    return text_format(arena, "names %s, wherever that comes to lead", entry);
  }
  const struct node *node = walk_path(host, path).node;
  return node->kind != NODE_MISSING ? NULL
         : is_mentioned(&self->difference, text_format(arena, " %s", text_inert(arena, node->path, node->length)))
             ? ""
             : text_format(arena, "names %s, which does not exist yet", node->path);
}

static void add_dormant(struct host *host, enum key_id key, struct appraisal *self) {
  struct arena *arena = host->arena;
  const struct layer *layer = project_layer_anchored(host, self->file->directory, self->file->layer);
  list_each(entry, policy_value(policy_merge(arena, &(struct layers){&layer, 1, 1}), key)) {
    const char *words = item_is_builtin(entry->value) ? NULL : dormancy(host, key, entry->value->string, self);
    self->dormant |= words != NULL;
    if (words && *words && self->state != PROJECT_HARMLESS) {
      strings_add_once(arena, &self->difference,
                       text_format(arena, "%s: %s", schema[key].name, text_inert(arena, words, strlen(words))));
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
  add_dormant(host, KEY_HOME_SEEDED, self);
  return true;
}

bool appraisal_accept(struct host *host, const struct appraisal *self, struct failure *why) {
  struct strings shown = {0};
  strings_extend(host->arena, &shown, self->difference.items);
  strings_extend(host->arena, &shown, self->for_agents.items);
  return trust_project_record(host, self->file, &shown, why);
}

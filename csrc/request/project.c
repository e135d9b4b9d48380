#include "request/project.h"

#include "base/path.h"
#include "request/difference.h"
#include "request/trust.h"
#include "rules/build.h"

#include <errno.h>

const char *const project_state_names[] = {"harmless", "trusted", "untrusted", "locked"};

/* Frontmatter has its own difference, from all that lies beneath it. */
static struct layers stack(struct host *host, const struct project_file *file, const struct layer *layer,
                           const struct road *road) {
  struct layers layers = layers_slice(host->arena, &file->beneath, 0, file->beneath.count);
  if (layer) {
    list_push(host->arena, &layers, project_layer_anchored(host, file->directory, layer));
  }
  list_each(above, &road->above) {
    if (!(*above)->frontmatter) {
      list_push(host->arena, &layers, *above);
    }
  }
  return layers;
}

static const struct policy *policy_with(struct host *host, const struct project_file *file, const struct layer *layer,
                                        const struct road *road, struct failure *why) {
  struct layers layers = stack(host, file, layer, road);
  return !road->complete || road->complete(road->context, host, &layers, why) ? policy_merge(host->arena, &layers)
                                                                              : NULL;
}

static bool is_locked(struct host *host, const struct project_file *file, const struct road *road) {
  struct layers layers = stack(host, file, NULL, road);
  return policy_flag(policy_merge(host->arena, &layers), KEY_LOCKED);
}

/* With `other` in the file's place, or with nothing there. */
static bool compare(struct host *host, const struct project_file *file, const struct layer *other,
                    const struct road *road, struct project_verdict *found, struct failure *why) {
  const struct policy *policy = policy_with(host, file, file->layer, road, why);
  const struct policy *before = policy ? policy_with(host, file, other, road, why) : NULL;
  const struct plan *plan = before ? plan_build(host, before, why) : NULL;
  if (plan) {
    found->difference = plan_difference(plan, policy, &found->in_words);
  }
  return plan || (!policy && fail(why, "%s: %s", file->path, why->message));
}

bool project_file_parse(struct host *host, const struct evaluator *evaluator, const char *source, const char *text,
                        struct project_file *file, struct failure *why) {
  file->text = text;
  file->layer = config_evaluate(host, evaluator, source, text, true, why);
  return file->layer;
}

bool project_file_weigh(struct host *host, const struct evaluator *evaluator, const struct project_file *file,
                        const struct road *road, struct project_verdict *verdict, struct failure *why) {
  *verdict = (struct project_verdict){PROJECT_HARMLESS};
  if (!compare(host, file, NULL, road, verdict, why)) {
    return false;
  }
  if (verdict->difference.count == 0) {
    return true;
  }
  verdict->state = is_locked(host, file, road)             ? PROJECT_LOCKED
                   : trust_project_is_recorded(host, file) ? PROJECT_TRUSTED
                                                           : PROJECT_UNTRUSTED;
  const char *source = trust_project_latest(host, file), *text = NULL;
  struct project_file former = *file;
  struct project_verdict since = {0};
  struct failure unused; /* a former version that cannot be read vouches for nothing */
  if (verdict->state == PROJECT_UNTRUSTED && config_read_text(host, source, &text, &unused) &&
      project_file_parse(host, evaluator, source, text, &former, &unused) && trust_project_is_recorded(host, &former) &&
      compare(host, file, former.layer, road, &since, &unused)) {
    verdict->since_trusted = since.in_words;
    verdict->state = since.difference.count == 0 ? PROJECT_TRUSTED : PROJECT_UNTRUSTED;
  }
  return true;
}

static bool take_file(struct host *host, const struct evaluator *evaluator, const struct road *road,
                      struct project_file *file, struct failure *why) {
  const char *text = NULL;
  if (!config_read_text(host, file->path, &text, why) ||
      !project_file_parse(host, evaluator, file->path, text, file, why)) {
    return false;
  }
  file->verdict.state = PROJECT_TRUSTED; /* which spares a launch the two Plans of a difference */
  return (trust_project_is_recorded(host, file) && !is_locked(host, file, road)) ||
         project_file_weigh(host, evaluator, file, road, &file->verdict, why);
}

/* Nothing launches, but other plugins still ask what they may read into a prompt. */
static const struct layer *hiding_only(struct arena *arena, const struct layer *layer) {
  struct layer *kept = layer_new(arena, layer->name, false);
  struct value *hidden = value_list(arena);
  struct layers alone = {&layer, 1, 1};
  list_each(entry, policy_value(policy_merge(arena, &alone), KEY_HIDDEN_PATHS)) {
    if (*entry->value->string != '!' && !item_is_builtin(entry->value)) {
      value_append(arena, hidden, entry->value);
    }
  }
  if (hidden->count > 0) {
    list_push(arena, &kept->edits, (struct edit){KEY_HIDDEN_PATHS, hidden});
  }
  return kept;
}

bool project_add_layers(struct host *host, const struct evaluator *evaluator, struct road road, size_t place,
                        struct layers *layers, struct failure *why) {
  struct arena *arena = host->arena;
  struct project *project = arena_new(arena, struct project);
  struct layers all = layers_slice(arena, layers, 0, place);
  struct nodes directories = project_file_directories(host);
  road.above = layers_slice(arena, layers, place, layers->count);
  *project = (struct project){.place = place, .road = road};
  host->project = project;
  for (size_t i = 0; i < directories.count && !project->refused; i++) {
    const struct node *directory = directories.items[i];
    if (walk_child(host, directory, PROJECT_FILE)->error == EACCES) { /* no error, since undo has to work */
      project->closed = directory;
      break;
    }
    struct project_file file = {directory, path_join(arena, directory->path, PROJECT_FILE),
                                .beneath = layers_slice(arena, &all, 0, all.count)};
    if (!take_file(host, evaluator, &road, &file, why)) {
      return false;
    }
    list_push(arena, &project->files, file);
    project->refused = file.verdict.state > PROJECT_TRUSTED ? &project->files.items[i] : NULL;
    const struct layer *layer = project_layer_anchored(host, directory, file.layer);
    list_push(arena, &all, project->refused ? hiding_only(arena, layer) : layer);
  }
  project->layers = layers_slice(arena, &all, 0, all.count);
  list_each(layer, &road.above) {
    list_push(arena, &all, *layer);
  }
  *layers = all;
  return true;
}

bool project_admit(struct host *host, struct failure *why) {
  const struct project_file *file = host->project ? host->project->refused : NULL;
  const struct node *closed = host->project ? host->project->closed : NULL;
  if (!file) {
    return !closed ||
           fail(why, "%s cannot be entered, so its " PROJECT_FILE " cannot be looked for; chmod u+x it", closed->path);
  }
  const struct strings *lines =
      file->verdict.since_trusted.count > 0 ? &file->verdict.since_trusted : &file->verdict.in_words;
  const char *path = path_shorten(host->arena, host_home(host), file->path);
  const char *how = text_format(host->arena, "%.300s%s", lines->items[0],
                                lines->count > 1 ? text_format(host->arena, "; and %zu more", lines->count - 1) : "");
  if (file->verdict.state == PROJECT_LOCKED) {
    return fail(why, "the policy is locked (sandbox.locked), and %s would loosen it (%s)", path, how);
  }
  return fail(why, "%s loosens the sandbox%s and is not trusted (%s). To see the difference and accept it, run %s",
              path, host->agent ? " of an agent" : "", how,
              host->plugin ? host_command(host, "trust") : "flemma-sandbox trust");
}

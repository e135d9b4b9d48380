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
  if (!plan) {
    return !policy && fail(why, "%s: %s", file->path, why->message);
  }
  struct loosening loosening = plan_loosening(plan, policy);
  found->difference = loosening.lines;
  found->in_words = loosening.in_words;
  /* Trust would outlast the obstacle, and cover what could not be shown. */
  return !loosening.obstacle || fail(why, "%s: %s", file->path, loosening.obstacle);
}

bool project_file_parse(struct host *host, const struct evaluator *evaluator, const char *source, const char *text,
                        struct project_file *file, struct failure *why) {
  file->text = text;
  file->layer = config_evaluate(host, evaluator, source, text, true, why);
  return file->layer && check_for_secret_paths(host, policy_merge(host->arena, &file->beneath), file->layer, why);
}

/* Gives the file the text that was trusted last. One that cannot be read vouches for nothing. */
static bool read_former(struct host *host, const struct evaluator *evaluator, struct project_file *file) {
  const char *source = trust_project_latest(host, file), *text = NULL;
  struct failure unused;
  return config_read_text(host, source, &text, &unused) &&
         project_file_parse(host, evaluator, source, text, file, &unused);
}

static bool vouches(struct host *host, const struct project_file *version, const struct project_verdict *verdict) {
  return trust_project_is_recorded(host, version) || trust_project_has_shown(host, version, &verdict->in_words);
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
  verdict->state = is_locked(host, file, road)    ? PROJECT_LOCKED
                   : vouches(host, file, verdict) ? PROJECT_TRUSTED
                                                  : PROJECT_UNTRUSTED;
  struct project_file former = *file;
  struct project_verdict since = {0};
  if (verdict->state == PROJECT_UNTRUSTED && read_former(host, evaluator, &former) && vouches(host, &former, verdict) &&
      compare(host, file, former.layer, road, &since, &(struct failure){0})) {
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

/* Undo works while nothing launches, and must not prune the history by limits that the user has raised. */
static struct layer *stand_in(struct host *host, const struct evaluator *evaluator, struct project_file file) {
  struct layer *kept = layer_new(host->arena, path_shorten(host->arena, host_home(host), file.path), false);
  if (read_former(host, evaluator, &file)) {
    list_each(edit, &file.layer->edits) {
      if (text_after(schema[edit->key].name, "sandbox.policy.history.") && edit->key != KEY_HISTORY_ENABLED) {
        list_push(host->arena, &kept->edits, *edit);
      }
    }
  }
  return kept;
}

/* Other plugins still ask what they may read into a prompt. */
static const struct layer *with_hiding(struct arena *arena, struct layer *kept, const struct layer *layer) {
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
                        const char *fault, struct layers *layers, struct failure *why) {
  struct arena *arena = host->arena;
  struct project *project = arena_new(arena, struct project);
  struct layers all = layers_slice(arena, layers, 0, place);
  struct nodes directories = project_file_directories(host);
  road.above = layers_slice(arena, layers, place, layers->count);
  *project = (struct project){.place = place, .fault = fault, .road = road};
  host->project = project;
  for (size_t i = 0; i < directories.count && !project->refused; i++) {
    const struct node *directory = directories.items[i];
    struct project_file file = {directory, path_join(arena, directory->path, PROJECT_FILE),
                                .beneath = layers_slice(arena, &all, 0, all.count)};
    if (!project->fault && walk_child(host, directory, PROJECT_FILE)->error == EACCES) {
      project->fault = text_format(
          arena, "%s cannot be entered, so its " PROJECT_FILE " cannot be looked for; chmod u+x it", directory->path);
    }
    if (project->fault) {
      list_push(arena, &all, stand_in(host, evaluator, file));
      continue;
    }
    if (!take_file(host, evaluator, &road, &file, why)) {
      return false;
    }
    list_push(arena, &project->files, file);
    project->refused = file.verdict.state > PROJECT_TRUSTED ? &project->files.items[i] : NULL;
    const struct layer *layer = project_layer_anchored(host, directory, file.layer);
    list_push(arena, &all, project->refused ? with_hiding(arena, stand_in(host, evaluator, file), layer) : layer);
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
  const char *fault = host->project ? host->project->fault : NULL;
  if (!file) {
    return !fault || fail(why, "%s", fault);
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

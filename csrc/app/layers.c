/* From config files and flags to a request. */
#include "app/invocation.h"

#include "config/json_read.h"
#include "request/grants.h"
#include "request/project.h"

static bool apply_set(struct arena *arena, struct layer *layer, const char *assignment, struct failure *why) {
  const char *equals = strchr(assignment, '=');
  if (!equals) {
    return fail(why, "--set %s: write KEY=VALUE, as in policy.network=false", assignment);
  }
  const struct value *value = NULL;
  if (!json_read(arena, equals + 1, &value, NULL, why) && equals[1] && strchr("[{\"", equals[1])) {
    return fail(why, "--set %s: %s", assignment, why->message);
  }
  const char *name = text_format(arena, "sandbox.%.*s", (int)(equals - assignment), assignment);
  return layer_assign(arena, layer, name, value ? value : value_string(arena, equals + 1), NULL, why) ||
         fail(why, "--set: %s", why->message);
}

static const struct layer *flags_layer(const struct invocation *invocation, struct failure *why) {
  struct arena *arena = invocation->arena;
  struct layer *layer = layer_new(arena, "command line", false);
  const struct {
    enum key_id key;
    const struct value *value;
  } flags[] = {
      {KEY_PROFILE, value_string(arena, option_value(&invocation->profile))},
      {KEY_BACKEND, value_string(arena, option_value(&invocation->backend))},
      {KEY_STAGED, invocation->staged.count > 0 ? value_boolean(arena, true) : NULL},
      {KEY_QUIET, invocation->quiet.count > 0 ? value_boolean(arena, true) : NULL},
  };
  for (size_t i = 0; i < COUNT_OF(flags); i++) {
    if (flags[i].value && !layer_assign(arena, layer, schema[flags[i].key].name, flags[i].value, NULL, why)) {
      return NULL;
    }
  }
  list_each(assignment, &invocation->set) {
    if (!apply_set(arena, layer, *assignment, why)) {
      return NULL;
    }
  }
  return layer;
}

static bool gather_layers(const struct invocation *invocation, struct host *host, struct layers *layers,
                          size_t *project_place, struct failure *why) {
  struct evaluator evaluator = forking_evaluator(host->arena);
  if (!config_read_floor(host, &evaluator, layers, why) || !config_read_user(host, &evaluator, layers, why)) {
    return false;
  }
  *project_place = layers->count;
  list_each(file, &invocation->config) {
    const char *path = invocation_path(invocation, *file);
    if (!config_read_file(host, &evaluator, path ? path : *file, layers, why)) {
      return false;
    }
    list_push(host->arena, &host->guarded, path ? path : *file);
  }
  const struct layer *flags = flags_layer(invocation, why);
  if (flags) {
    list_push(host->arena, layers, flags);
  }
  return flags;
}

/* It counts only when nothing else sets the key, and then lies beneath the user's files. */
static bool add_variable(struct host *host, enum key_id key, struct layers *layers, struct failure *why) {
  const char *name = schema[key].variable, *value = name ? host_variable(host, name) : NULL;
  if (!value || policy_merge(host->arena, layers)->settings[key].layer != default_layer) {
    return true;
  }
  struct layer *layer = layer_new(host->arena, name, false);
  if (!layer_assign(host->arena, layer, schema[key].name, value_string(host->arena, value), NULL, why)) {
    return fail(why, "%s: %s", name, why->message);
  }
  size_t place = layers->count > 0 && layers->items[0]->floor;
  list_push(host->arena, layers, layer);
  memmove(layers->items + place + 1, layers->items + place, (layers->count - place - 1) * sizeof(const struct layer *));
  layers->items[place] = layer;
  return true;
}

static bool add_variables(const struct invocation *invocation, struct host *host, struct layers *layers,
                          struct failure *why) {
  bool added = true;
  for (enum key_id key = 0; key < KEY_COUNT && invocation->job.count == 0; key++) {
    added = added && add_variable(host, key, layers, why);
  }
  return added;
}

static bool add_features(struct invocation *invocation, struct host *host, struct layers *layers, struct failure *why) {
  bool added = true;
  feature_commands_each(feature) {
    added = added && (!(*feature)->add_layers || (*feature)->add_layers(invocation, host, layers, why));
  }
  return added;
}

static bool complete_road(void *invocation, struct host *host, struct layers *layers, struct failure *why) {
  return add_variables(invocation, host, layers, why) && add_features(invocation, host, layers, why);
}

/* The editor has weighed the project's files for its own calls. For an agent they are read and weighed again. */
static bool drop_project_layers(struct arena *arena, const struct value *encoded, struct layers *layers, size_t *place,
                                struct failure *why) {
  double first = value_get_number(encoded, "project_place") + (layers->count > 0 && layers->items[0]->floor);
  double end = first + value_get_number(encoded, "project_layers");
  if (!(first >= 0 && first <= end && end <= (double)layers->count)) {
    return fail(why, "a malformed layer of settings");
  }
  *place = (size_t)first;
  struct layers kept = layers_slice(arena, layers, 0, *place);
  for (size_t i = (size_t)end; i < layers->count; i++) {
    list_push(arena, &kept, layers->items[i]);
  }
  *layers = kept;
  return true;
}

/* The editor's settings take the place of the config files. */
static bool take_editor_layers(const struct invocation *invocation, struct host **host, struct layers *layers,
                               size_t *project_place, struct failure *why) {
  struct arena *arena = invocation->arena;
  struct evaluator evaluator = forking_evaluator(arena);
  const struct value *encoded = NULL;
  const struct layer *flags = flags_layer(invocation, why);
  if (invocation->config.count + invocation->project_dir.count > 0) {
    return fail(why, "the editor supplies the settings and the workspace; remove --config and --project-dir");
  }
  if (!flags || !job_read(arena, option_value(&invocation->job), &encoded, why) ||
      !(*host = job_decode_settings(arena, encoded, invocation->program, &evaluator, layers, why))) {
    return false;
  }
  (*host)->name = NULL; /* that is for the editor's own calls */
  if (flags->edits.count > 0 && policy_flag(policy_merge(arena, layers), KEY_LOCKED)) {
    return fail(why, "the policy is locked (sandbox.locked) until Neovim restarts; remove the options that change it");
  }
  (*host)->conversation = NULL; /* the editor's /tmp is not the agent's */
  list_push(arena, layers, flags);
  return drop_project_layers(arena, encoded, layers, project_place, why);
}

static bool take_own_layers(const struct invocation *invocation, struct host **host, struct layers *layers,
                            size_t *project_place, struct failure *why) {
  const char *project = option_value(&invocation->project_dir);
  const char *workspace = invocation_path(invocation, project ? project : "");
  if (!workspace) {
    return fail(why, "the working directory no longer exists; change to one that does");
  }
  *host = host_new(invocation->arena, workspace, invocation->program);
  struct walk walk = walk_path(*host, workspace);
  (*host)->workspace = walk.error ? workspace : walk.node->path; /* the links in it are the user's own choice */
  (*host)->name = option_value(&invocation->name);
  (*host)->conversation = invocation->conversation;
  return gather_layers(invocation, *host, layers, project_place, why);
}

static bool take_layers(struct invocation *invocation, const char *fault, struct host **host, struct layers *layers,
                        struct failure *why) {
  struct evaluator evaluator = forking_evaluator(invocation->arena);
  struct road road = {.complete = complete_road, .context = invocation};
  size_t place = 0;
  return (invocation->job.count > 0 ? take_editor_layers : take_own_layers)(invocation, host, layers, &place, why) &&
         *host && project_add_layers(*host, &evaluator, road, place, fault, layers, why) &&
         add_variables(invocation, *host, layers, why);
}

bool invocation_layers(struct invocation *invocation, struct host **host, struct layers *layers, struct failure *why) {
  return take_layers(invocation, NULL, host, layers, why);
}

static bool resolve(struct invocation *invocation, struct request *request, bool launches, const char *fault,
                    struct failure *why) {
  struct host *host = NULL;
  struct layers layers = {0};
  if (!take_layers(invocation, fault, &host, &layers, why) || (launches && !project_admit(host, why)) ||
      !add_features(invocation, host, &layers, why) || !request_resolve(request, host, &layers, NULL, why)) {
    return false;
  }
  request_add_grants(request);
  return request_plan(request, why);
}

bool invocation_request(struct invocation *invocation, struct request *request, struct failure *why) {
  return resolve(invocation, request, true, NULL, why);
}

bool invocation_inquiry(struct invocation *invocation, struct request *request, struct failure *why) {
  if (resolve(invocation, request, false, NULL, why)) {
    return true;
  }
  struct request without = {0}; /* if this one has a Plan, a project's file was the cause */
  if (!resolve(invocation, &without, false, text_copy(invocation->arena, why->message), &(struct failure){0})) {
    return false;
  }
  *request = without;
  return true;
}

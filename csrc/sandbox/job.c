#include "sandbox/job.h"

#include "backend/network.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/version.h"
#include "host/conversation.h"
#include "os/file.h"
#include "policy/floor.h"
#include "request/grants.h"

enum { LONGEST_ARGUMENT = 100000 }; /* the kernel takes 128 KB */

const char *job_encode(struct request *request, const struct choice *choice, const struct value *details) {
  struct arena *arena = request->host->arena;
  struct value *encoded = details->type == VALUE_MAP ? value_copy(arena, details) : value_map(arena);
  struct layers layers = {0};
  list_each(layer, &request->policy->layers) {
    /* Trust has been settled here, so the supervisor takes frontmatter like any other layer. */
    struct layer *settled = arena_new(arena, struct layer);
    *settled = **layer;
    settled->frontmatter = false;
    list_push(arena, &layers, settled);
  }
  value_set_string(arena, encoded, "version", FLEMMA_VERSION);
  value_set(arena, encoded, "host", host_encode(request->host));
  value_set(arena, encoded, "layers", layers_encode(arena, &layers, "sandbox."));
  value_set_boolean(arena, encoded, "untrusted", !request->trusted);
  value_set_boolean(arena, encoded, "read_only", request->policy->read_only);
  value_set_string(arena, encoded, "backend", choice->name);
  value_set_number(arena, encoded, "net_mode", request->plan ? request->plan->net.mode : NET_OPEN);
  value_set_boolean(arena, encoded, "builtin", choice->builtin);
  value_set_boolean(arena, encoded, "reduced", choice->reduced);
  return json_write_exact(arena, encoded);
}

const char *job_save(struct host *host, const char *job, struct failure *why) {
  const char *path = conversation_path(host, text_format(host->arena, "jobs/%s", digest(host->arena, job, 32)));
  bool saved = (path && file_replace(host->arena, path, job, strlen(job))) ||
               fail_errno(why, "cannot save the job in the state directory");
  return saved ? path : NULL;
}

bool job_argv(const struct request *request, const char *job, struct strings *argv, struct failure *why) {
  const struct setting *settings = request->policy->settings;
  bool fits = settings[KEY_ENV_SET].layer == default_layer && settings[KEY_AGENTS].layer == default_layer &&
              strlen(job) < LONGEST_ARGUMENT;
  const char *argument = fits ? job : job_save(request->host, job, why);
  strings_add(request->host->arena, argv, request->host->program, "run", "--job", argument, "--");
  return argument;
}

/* Where both machines have a floor, this one's is laid over the other's. */
static bool add_brought_floor(struct arena *arena, const struct value *encoded, struct layers *layers,
                              struct failure *why) {
  struct layer *floor = encoded ? layer_decode(arena, encoded, why) : NULL;
  if (!floor) {
    return !encoded;
  }
  floor->floor = true;
  if (layers->count == 0) {
    list_push(arena, layers, floor);
  } else if (!value_equal(encoded, layer_encode(arena, layers->items[0], "sandbox."))) {
    list_each(edit, &layers->items[0]->edits) {
      list_push(arena, &floor->edits, *edit);
    }
    layers->items[0] = floor;
  }
  return true;
}

static bool check_version(const struct value *encoded, struct failure *why) {
  const char *version = value_get_string(encoded, "version");
  return (version && text_equal(version, FLEMMA_VERSION)) ||
         fail(why, "the program has been rebuilt since Neovim loaded the plugin; restart Neovim");
}

static struct host *decode_settings(struct arena *arena, const struct value *encoded, const char *program,
                                    const struct evaluator *evaluator, struct layers *layers, struct failure *why) {
  struct host *host = host_decode(arena, value_get(encoded, "host"), program, why);
  bool decoded = host && config_read_floor(host, evaluator, layers, why) &&
                 add_brought_floor(arena, value_get(encoded, "floor"), layers, why) &&
                 layers_decode(arena, value_get_items(encoded, "layers"), layers, why);
  return decoded ? host : NULL;
}

struct host *job_decode_settings(struct arena *arena, const struct value *encoded, const char *program,
                                 const struct evaluator *evaluator, struct layers *layers, struct failure *why) {
  return check_version(encoded, why) ? decode_settings(arena, encoded, program, evaluator, layers, why) : NULL;
}

/* The editor has warned of any fallback, so the launch must not come to another one. */
static bool settle_network(const struct value *encoded, struct job *job, struct failure *why) {
  const struct plan *plan = job->sandbox.request->plan =
      network_settle(job->sandbox.request->plan, &job->sandbox.selection.choice, false, why);
  return plan &&
         (!plan->net.fallen_back || plan->net.mode == value_get_number(encoded, "net_mode") ||
          fail(why, "%s; that has changed since the command was prepared, so run it again", plan->net.fallen_back));
}

bool job_decode_work(struct arena *arena, const struct value *encoded, const char *program,
                     const struct evaluator *evaluator, struct job *job, struct failure *why) {
  struct layers layers = {0};
  struct host *host = decode_settings(arena, encoded, program, evaluator, &layers, why);
  job->sandbox.request = arena_new(arena, struct request);
  if (!host || !request_resolve(job->sandbox.request, host, &layers, NULL, why)) {
    return false;
  }
  request_add_grants(job->sandbox.request);
  if ((value_get_boolean(encoded, "read_only") && !request_forbid_writes(job->sandbox.request, why)) ||
      !request_plan(job->sandbox.request, why)) {
    return false;
  }
  job->sandbox.request->trusted = !value_get_boolean(encoded, "untrusted");
  job->exec = exec_decode(arena, encoded);
  return true;
}

bool job_same_settings(const struct value *a, const struct value *b) {
  for (const char *const *key = WORDS("version", "host", "layers", "untrusted", "read_only", "backend", "net_mode",
                                      "builtin", "reduced", "shared");
       *key; key++) {
    if (!value_equal(value_get(a, *key), value_get(b, *key))) {
      return false;
    }
  }
  return true;
}

struct exec_spec exec_decode(struct arena *arena, const struct value *encoded) {
  return (struct exec_spec){.command = value_to_strings(arena, value_get_items(encoded, "command")),
                            .task = value_to_strings(arena, value_get_items(encoded, "task")),
                            .variables = value_to_strings(arena, value_get_items(encoded, "variables")),
                            .directory = value_get_string(encoded, "directory"),
                            .timeout = value_get_number(encoded, "timeout"),
                            .audit = value_get_items(encoded, "audit"),
                            .background = value_get_boolean(encoded, "background")};
}

static struct value *encode_pair(struct arena *arena, const char *path, const char *key, const char *text) {
  struct value *pair = value_map(arena);
  value_set_string(arena, pair, "path", path);
  value_set_string(arena, pair, key, text);
  return pair;
}

bool job_complete(struct sandbox_spec *spec, struct failure *why) {
  const struct plan *old = spec->request->plan;
  if (!spec->ready || !spec->ready(spec, why)) {
    return !spec->ready;
  }
  const struct plan *plan = spec->request->plan;
  struct arena *arena = plan->arena;
  struct value *additions = value_list(arena);
  for (size_t i = old->substitutes.count; i < plan->substitutes.count; i++) {
    const struct substitute *file = &plan->substitutes.items[i];
    struct value *item = encode_pair(arena, file->path, "contents", file->contents);
    value_set_boolean(arena, item, "writable", file->writable);
    value_set_string(arena, item, "variable", file->variable);
    value_append(arena, additions, item);
  }
  for (size_t i = old->links.count; i < plan->links.count; i++) {
    value_append(arena, additions,
                 encode_pair(arena, plan->links.items[i].path, "target", plan->links.items[i].target));
  }
  for (size_t i = old->variables.count; i < plan->variables.count; i++) {
    value_append(arena, additions, value_string(arena, plan->variables.items[i]));
  }
  spec->additions = additions;
  return true;
}

static bool apply_additions(const struct sandbox_spec *spec, struct failure *why) {
  struct plan *plan = plan_amend(spec->request->plan);
  (void)why;
  list_each(member, (const struct value *)spec->context) {
    const struct value *item = member->value;
    const char *path = value_get_string(item, "path"), *contents = value_get_string(item, "contents");
    if (item->type == VALUE_STRING) {
      list_push(plan->arena, &plan->variables, item->string);
    } else if (path && contents) {
      list_push(
          plan->arena, &plan->substitutes,
          (struct substitute){path, contents, value_get_boolean(item, "writable"), value_get_string(item, "variable")});
    } else if (path && value_get_string(item, "target")) {
      list_push(plan->arena, &plan->links, (struct link){path, value_get_string(item, "target")});
    }
  }
  spec->request->plan = plan;
  return true;
}

bool job_decode(struct arena *arena, const struct value *encoded, const char *program,
                const struct evaluator *evaluator, struct job *job, struct failure *why) {
  if (!check_version(encoded, why) || !job_decode_work(arena, encoded, program, evaluator, job, why)) {
    return false;
  }
  struct choice *choice = &job->sandbox.selection.choice;
  job->sandbox.standing = value_get_boolean(encoded, "shared") ? STANDING_OWNER : job->sandbox.standing;
  job->sandbox.context = value_get(encoded, "additions");
  job->sandbox.ready = job->sandbox.context ? apply_additions : NULL;
  choice->name = value_get_string(encoded, "backend");
  choice->reduced = value_get_boolean(encoded, "reduced");
  if (!value_get_boolean(encoded, "builtin")) {
    return !floor_binds_backends(job->sandbox.request->policy) ||
           !policy_flag(job->sandbox.request->policy, KEY_ENABLED) ||
           fail(why, "under the admin floor only built-in backends count");
  }
  choice->builtin = choice->name ? backend_named(choice->name) : NULL;
  return choice->builtin
             ? backend_locate(job->sandbox.request->plan, choice, why) && settle_network(encoded, job, why) &&
                   backend_bears(job->sandbox.request->plan, choice->builtin, why) && job_complete(&job->sandbox, why)
             : fail(why, "an unknown backend was asked for");
}

const struct value *refusals_encode(struct arena *arena, const struct outcome *outcome) {
  struct value *list = value_list(arena);
  list_each(refusal, &outcome->refusals) {
    struct value *item = value_map(arena);
    value_set_string(arena, item, "kind", refusal->kind);
    value_set_string(arena, item, "target", refusal->target);
    value_set_string(arena, item, "rule", refusal->rule);
    value_set_boolean(arena, item, "grantable", refusal->grantable);
    value_append(arena, list, item);
  }
  return list;
}

const struct value *outcome_encode(struct arena *arena, const struct outcome *outcome) {
  struct value *encoded = value_map(arena);
  value_set_string(arena, encoded, "error", outcome->error);
  value_set_number(arena, encoded, "code", outcome->code);
  value_set(arena, encoded, "signal", outcome->signal ? value_number(arena, outcome->signal) : NULL);
  value_set_boolean(arena, encoded, "timed_out", outcome->timed_out);
  value_set_boolean(arena, encoded, "cancelled", outcome->cancelled);
  value_set(arena, encoded, "job", outcome->job ? value_number(arena, outcome->job) : NULL);
  value_set_string(arena, encoded, "output", outcome->output);
  value_set(arena, encoded, "unrecorded", outcome->unrecorded ? value_boolean(arena, true) : NULL);
  value_set_string(arena, encoded, "changes", outcome->changes);
  value_set_string(arena, encoded, "entry", outcome->entry);
  value_set(arena, encoded, "refusals", refusals_encode(arena, outcome));
  value_set(arena, encoded, "notes", value_from_strings(arena, outcome->notes.items));
  value_set(arena, encoded, "alarms", value_from_strings(arena, outcome->alarms.items));
  return encoded;
}

bool exec_only_reads(const struct exec_spec *exec) {
  return exec->task.count > 0 && text_index(WORDS("--read", "--list"), exec->task.items[0]) >= 0;
}

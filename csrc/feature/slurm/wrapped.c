#include "feature/slurm/wrapped.h"

#include "base/path.h"
#include "config/json_read.h"
#include "feature/slurm/exchange.h"
#include "feature/slurm/text/names.h"
#include "os/environ.h"
#include "plan/environment.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { LONGEST_VARIABLE = 100000, LARGEST_WRAPPED = 64 << 20 }; /* the kernel takes 128 KB for one variable */

static const char *const stream_names[STREAM_COUNT] = {"input", "output", "error"};

/* env.set as it came out here, since the variables that it mentions do not travel. */
static const struct layer *settled_variables(const struct plan *plan, struct failure *why) {
  struct arena *arena = plan->arena;
  struct layer *layer = layer_new(arena, "the submitting sandbox", false);
  struct value *variables = value_map(arena);
  struct environment environment;
  if (!environment_build(plan, &environment, why)) {
    return NULL;
  }
  list_each(variable, &environment.added) {
    size_t length = strcspn(*variable, "=");
    struct strings pieces = text_split(arena, *variable + length + 1, '$');
    value_set_string(arena, variables, text_slice(arena, *variable, length), strings_join(arena, &pieces, "$$"));
  }
  return variables->count == 0 || layer_assign(arena, layer, schema[KEY_ENV_SET].name, variables, NULL, why) ? layer
                                                                                                             : NULL;
}

/* Its env.set is settled in another layer, and may hold a credential. */
static const struct layer *portable(struct arena *arena, const struct layer *layer) {
  struct layer *plain = arena_new(arena, struct layer);
  *plain = *layer;
  plain->granted = false; /* another machine may not have their files */
  plain->edits = (__typeof__(plain->edits)){0};
  list_each(edit, &layer->edits) {
    if (edit->key != KEY_ENV_SET) {
      list_push(arena, &plain->edits, *edit);
    }
  }
  return plain;
}

/* The submitter's policy, without what belongs to this machine: the editor's sockets and the chat's /tmp. */
static const char *encode_policy(const struct sandbox_spec *submitter, const struct value *details,
                                 struct failure *why) {
  struct request request = *submitter->request;
  struct host host = *request.host;
  struct policy policy = *request.policy;
  const struct layer *settled = settled_variables(request.plan, why);
  if (!settled) {
    return NULL;
  }
  policy.layers = (struct layers){0};
  list_each(layer, &request.policy->layers) {
    list_push(host.arena, &policy.layers, portable(host.arena, *layer));
  }
  list_push(host.arena, &policy.layers, settled);
  host.conversation = host.editor = host.name = NULL;
  host.servers = (struct strings){0};
  request.host = &host;
  request.policy = &policy;
  return job_encode(&request, &submitter->selection.choice, details);
}

const char *wrapped_encode(const struct sandbox_spec *submitter, const struct work *work, struct failure *why) {
  struct arena *arena = submitter->request->host->arena;
  const struct policy *policy = submitter->request->policy;
  struct value *details = value_map(arena);
  value_set_number(arena, details, "format", WRAPPED_FORMAT);
  value_set(arena, details, "floor", policy->floor ? layer_encode(arena, policy->layers.items[0], "sandbox.") : NULL);
  value_set_string(arena, details, "script", work->script);
  value_set(arena, details, "command", value_from_strings(arena, work->command.items));
  value_set(arena, details, "variables", value_from_strings(arena, work->environment.items));
  value_set_string(arena, details, "directory", work->directory);
  value_set_string(arena, details, "submitted_in", work->submitted_in);
  value_set_string(arena, details, "session", work->session);
  value_set_boolean(arena, details, "appends", work->appends);
  for (size_t i = 0; i < STREAM_COUNT; i++) {
    value_set_string(arena, details, stream_names[i], work->files[i]);
  }
  return encode_policy(submitter, details, why);
}

const char *wrapped_script(struct arena *arena, const char *program, const char *wrapped) {
  struct strings pieces = text_split(arena, program, '\'');
  return text_format(arena, "#!/bin/sh\nexec '%s' slurm-job \"$0\"\n#%s\n", strings_join(arena, &pieces, "'\\''"),
                     wrapped);
}

static const char *variable_name(struct arena *arena, size_t index) {
  return text_format(arena, "FLEMMA_SLURM_JOB_%zu", index);
}

struct strings wrapped_variables(struct arena *arena, const char *wrapped) {
  struct strings variables = {0};
  for (; *wrapped; wrapped += strnlen(wrapped, LONGEST_VARIABLE)) {
    const char *name = variable_name(arena, variables.count);
    list_push(arena, &variables, text_format(arena, "%s=%.*s", name, LONGEST_VARIABLE, wrapped));
  }
  return variables;
}

static const char *find_text(struct arena *arena, const char *script_path, struct failure *why) {
  struct buffer text = {.arena = arena};
  if (script_path) {
    const char *line = file_read(script_path, LARGEST_WRAPPED, &text) ? strstr(buffer_text(&text), "\n#{") : NULL;
    return line || fail(why, "cannot read a wrapped job from %s", script_path) ? line + 2 : NULL;
  }
  const char *piece;
  for (size_t i = 0; (piece = getenv(variable_name(arena, i))); i++) {
    buffer_add(&text, piece);
    (void)unsetenv(variable_name(arena, i)); /* the name is valid */
  }
  return text.length > 0 || fail(why, "slurm-job is for the Slurm broker's use") ? buffer_text(&text) : NULL;
}

/* The submitter's private /tmp has not come along, nor has the directory that some backends give in its place. Nor
 * has its proxy. */
static bool is_stale(const struct plan *plan, const char *variable) {
  const char *certificates = walk_path(plan->host, host_own(plan->host, BASE_STATE, PROXY_FOLDER)).node->path;
  if (strstr(variable, text_format(plan->arena, "=%s/", certificates)) ||
      text_fits_any(variable, WORDS("*_proxy=http://127.0.0.1:*", "no_proxy=localhost,127.0.0.1,::1"), FNM_CASEFOLD)) {
    return true;
  }
  const char *path = text_after(variable, "TMPDIR=");
  if (!path || !policy_flag(plan->policy, KEY_PRIVATE_TMP)) {
    return false;
  }
  enum access access = plan_judge(plan, path).access;
  return access != ACCESS_WRITE && (access != ACCESS_PRIVATE || path_contains("/tmp", path));
}

/* The command's variables go on top of the launcher's, but Slurm has the last word on what describes this job. */
static struct strings merge_variables(const struct plan *plan, const struct value *encoded,
                                      const struct strings *exported) {
  struct arena *arena = plan->arena;
  struct strings merged = {0};
  list_each(variable, exported) {
    const char *name = text_slice(arena, *variable, strcspn(*variable, "="));
    if ((!getenv(name) || variable_is_basic(name) || variable_leads_out(name)) && !is_stale(plan, *variable)) {
      list_push(arena, &merged, *variable);
    }
  }
  const char *submitted_in = value_get_string(encoded, "submitted_in");
  strings_add(arena, &merged, submitted_in ? text_format(arena, "SLURM_SUBMIT_DIR=%s", submitted_in) : NULL);
  return merged;
}

/* A task's number leaves the stream to that task, for which this gives NULL, and closes it to the others. */
static const char *file_for_task(const char *stream, const struct strings *variables) {
  const char *tasks = variables_get(variables, "SLURM_STEP_NUM_TASKS"), *own = variables_get(variables, "SLURM_PROCID");
  if (!is_task_number(stream) || !tasks || !own || strtoul(stream, NULL, 10) >= strtoul(tasks, NULL, 10)) {
    return stream;
  }
  return strtoul(stream, NULL, 10) == strtoul(own, NULL, 10) ? NULL : "/dev/null";
}

/* enter's options for the files and the script. */
static struct strings describe_task(struct arena *arena, const struct value *encoded) {
  const char *script = value_get_string(encoded, "script"), *paths[STREAM_COUNT] = {NULL};
  struct strings words = {0}, variables = {0};
  strings_extend(arena, &variables, (const char *const *)environ);
  const char *tasks = variables_get(&variables, "SLURM_STEP_NUM_TASKS");
  strings_add(arena, &words, "--scheduled", script ? "--script" : NULL, script);
  for (size_t i = 0; i < STREAM_COUNT; i++) {
    const char *pattern = value_get_string(encoded, stream_names[i]);
    pattern = pattern && !script ? file_for_task(pattern, &variables) : pattern;
    if (pattern) {
      paths[i] = pattern_expand(arena, pattern, &variables);
      /* A task that starts late must not empty the file that it shares with the others. */
      bool shared = !script && tasks && !text_equal(tasks, "1") && !strstr(pattern, "%t");
      bool joined = i == 2 && paths[1] && text_equal(paths[1], paths[2]);
      bool appends = shared || value_get_boolean(encoded, "appends");
      strings_add(arena, &words, "--stream", text_format(arena, "%zu", i),
                  i == 0    ? "read"
                  : joined  ? "join"
                  : appends ? "append"
                            : "truncate",
                  paths[i]);
    }
  }
  return words;
}

bool wrapped_read(struct arena *arena, const char *script_path, const char *program, const struct evaluator *evaluator,
                  struct job *job, struct failure *why) {
  const char *text = find_text(arena, script_path, why);
  const struct value *encoded = NULL;
  if (!text || !json_read(arena, text, &encoded, NULL, why)) {
    return false;
  }
  if (value_get_number(encoded, "format") != WRAPPED_FORMAT) {
    return fail(why,
                "this job has the format of another version of flemma-sandbox; upgrade it here, or submit it again");
  }
  if (!job_decode_work(arena, encoded, program, evaluator, job, why)) {
    return false;
  }
  bool batch = value_get(encoded, "script");
  job->exec.signals = batch ? SIGNALS_TO_COMMAND : SIGNALS_IGNORED; /* a step has had its own */
  job->sandbox.request->host->name = NULL;                          /* which is held on another machine */
  job->sandbox.session = value_get_string(encoded, "session");
  job->exec.variables = merge_variables(job->sandbox.request->plan, encoded, &job->exec.variables);
  job->exec.task = describe_task(arena, encoded);
  struct value *audit = value_map(arena);
  value_set_string(arena, audit, "command", strings_join(arena, &job->exec.command, " "));
  value_set_string(arena, audit, "tool", batch ? "sbatch" : "srun");
  value_set_string(arena, audit, "id", getenv("SLURM_JOB_ID"));
  job->exec.audit = audit;
  return job->exec.command.count > 0 || fail(why, "the wrapped job holds no command");
}

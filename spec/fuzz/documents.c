/* What we do around json-c and toml11. The first byte chooses the kind of document. */
#include "pretend.h"

#include "base/json.h"
#include "base/version.h"
#include "config/document.h"
#include "config/evaluator/evaluator.h"
#include "config/json_read.h"
#include "feature/agent/config/imports.h"
#include "feature/agent/config/reconcile.h"
#include "feature/agent/config/user_config.h"
#include "feature/slurm/wrapped.h"
#include "policy/misplaced.h"
#include "report/log_page.h"
#include "report/page.h"

#define SECRET "kept-from-the-sandbox"

static const struct value *parsed(struct arena *arena, const char *text) {
  const struct value *value = NULL;
  return json_read(arena, text, &value, NULL, &(struct failure){0}) ? value : NULL;
}

/* What we write can be read, and is then written the same. */
static void check_writing(struct arena *arena, const char *text) {
  const struct value *value = parsed(arena, text);
  const struct value *string = parsed(arena, json_write_exact(arena, value_string(arena, text)));
  require(string && text_equal(string->string, text));
  require(!value || value->type == VALUE_NUMBER || parsed(arena, json_write(arena, value)));
}

/* Settings are refused on one of their lines, or give a layer that survives the way to another process. */
static void evaluate(struct arena *arena, const char *text, bool frontmatter) {
  struct evaluation evaluation = {arena, text, "json", NULL, PROJECT, HOME, frontmatter, .of_project = !frontmatter};
  struct failure why = {0};
  evaluation.layer = layer_new(arena, "fuzz", frontmatter);
  list_push(arena, &evaluation.layers, evaluation.layer);
  if (evaluate_json(&evaluation, &why)) {
    require(
        layer_decode(arena, parsed(arena, json_write_exact(arena, layer_encode(arena, evaluation.layer, ""))), &why));
    require(policy_merge(arena, &evaluation.layers));
  } else {
    require(*why.message && why.line >= 1 && (size_t)why.line <= text_split(arena, text, '\n').count);
  }
}

static void check_config(struct arena *arena, const char *text) {
  evaluate(arena, text, false);
}

static void check_frontmatter(struct arena *arena, const char *text) {
  evaluate(arena, text, true);
}

/* What is found in a chat's text, or in Lua, lies on one of its lines. */
static void check_source(struct arena *arena, const char *text) {
  size_t lines = text_split(arena, text, '\n').count;
  struct misplaced found;
  int line = misplaced_in_text(arena, text, LIKELIHOOD_PERHAPS, &found);
  require(line == 0 || ((size_t)line <= lines && *misplaced_spelling(arena, &found.meant, line % 2)));
  struct tokens tokens = tokens_read(arena, text, false), repeated = tokens_repeated_keys(arena, &tokens);
  list_each(key, &repeated) {
    require((size_t)key->line <= lines && strstr(text, key->text));
  }
  require(!tokens_use_variable(&tokens, "policy") || strstr(text, "policy"));
}

/* The copy of one of an agent's files holds no variable that the policy removes. NULL if the file is refused. */
static const char *copy_for_agent(struct arena *arena, const char *name, const char *text, const char *contents) {
  plant(path_join(arena, HOME "/.agent", name), contents, strlen(contents));
  struct plan *plan = pretend_plan(arena, "default", KEY_ENV_BLOCK, value_from_strings(arena, WORDS("A_TOKEN")));
  struct agent_config agent_config = {plan, &(struct admission){{"wren"}, "/state"}, HOME "/.agent",
                                      &(struct failure){0}};
  require(plan);
  if (!user_config_copy(&agent_config, name)) {
    return NULL;
  }
  const char *copy = agent_config.files.items[0].text;
  require(strstr(text, SECRET) || !strstr(copy, SECRET));
  return copy;
}

static void check_agent_json(struct arena *arena, const char *text) {
  const char *contents = text_format(arena, "{\"env\":{\"A_TOKEN\":\"" SECRET "\"},%s", text);
  const char *copy = copy_for_agent(arena, "settings.json", text, contents);
  const struct value *strict = parsed(arena, contents);
  require(copy ? parsed(arena, copy) != NULL : !strict || !value_is_map(strict));
}

static void check_agent_text(struct arena *arena, const char *text) {
  require(copy_for_agent(arena, "notes", text, text_format(arena, "%s A_TOKEN = \"" SECRET "\"\n", text)));
  (void)copy_for_agent(arena, "config.toml", text, text_format(arena, "A_TOKEN = '''\n" SECRET "'''\n%s", text));
}

/* Three versions of a file, parted by \1. What is merged can be read, and a second merge leaves it alone. */
static void check_agent_merge(struct arena *arena, const char *text) {
  struct strings parts = text_split(arena, text, '\1');
  struct agent_config config = {&(struct plan){.arena = arena}};
  struct failure why;
  static const char *const names[] = {"a.json", "a.toml", "a.md", NULL};
  words_each(name, parts.count == 3 ? names : NULL) {
    struct generated_file file = {*name, parts.items[2]};
    const char *merged = reconcile(&config, &file, parts.items[0], parts.items[1]).text;
    require(text_equal(merged, reconcile(&config, &file, file.text, merged).text));
    require(!document_read(arena, *name, parts.items[0], &why) || !document_read(arena, *name, file.text, &why) ||
            text_equal(*name, "a.md") || document_read(arena, *name, merged, &why));
  }
  (void)imports_in(arena, text);
}

static void check_log(struct arena *arena, const char *text) {
  struct value *records = value_list(arena);
  const struct value *record = parsed(arena, text);
  if (record) {
    value_append(arena, records, record);
  }
  require(!strpbrk(page_text(arena, log_page(arena, records)), "\033\r"));
}

/* A wrapped job holds a job, which holds a host and layers. The input may repeat, and so replace, any member. */
static void check_job(struct arena *arena, const char *text) {
  const char *script =
      wrapped_script(arena, PROGRAM,
                     text_format(arena,
                                 "{\"format\":%d,\"version\":\"" FLEMMA_VERSION "\",\"command\":[\"a\"],"
                                 "\"host\":{\"workspace\":\"" PROJECT "\"}%s}",
                                 WRAPPED_FORMAT, text));
  struct job job = {0};
  plant("/spool/script", script, strlen(script));
  if (wrapped_read(arena, planted.path, PROGRAM, NULL, &job, &(struct failure){0})) {
    require(job.sandbox.request->plan && job.exec.command.count > 0 && job.exec.task.count > 0);
  }
}

static void check_layer(struct arena *arena, const char *text) {
  check_job(arena, text_format(arena, ",\"layers\":[{\"name\":\"a\",\"edits\":[{%s}]}]", text));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static void (*const checks[])(struct arena *, const char *) = {
      check_writing, check_config, check_frontmatter, check_agent_json, check_agent_text,
      check_log,     check_job,    check_layer,       check_source,     check_agent_merge};
  if (size == 0) {
    return -1;
  }
  struct arena arena = fuzz_arena(size);
  checks[bytes[0] % COUNT_OF(checks)](&arena, text_slice(&arena, (const char *)bytes + 1, size - 1));
  arena_release(&arena);
  return 0;
}

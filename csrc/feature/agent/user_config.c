#include "feature/agent/user_config.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/agent/toml_filter.h"
#include "plan/environment.h"
#include "rules/entries.h"

#include <stdlib.h>

enum { LARGEST_ORIGINAL = 1 << 20 };

void config_add_file(const struct agent_config *self, const char *name, const char *text) {
  struct plan *plan = self->plan;
  list_push(plan->arena, &plan->substitutes,
            (struct substitute){path_join(plan->arena, self->admission->state, name), text, true});
}

/* We hide the agent's directory ourselves, so only the admin's hiding, and hiding of what a link leads to, count. */
static bool is_withheld(const struct agent_config *self, const struct walk *walk) {
  struct plan *plan = self->plan;
  list_each(rule, &plan->rules) {
    bool ours = rule->layer && text_after(rule->layer, "agent ");
    if (rule->kind == RULE_HIDE && !ours && node_contains(rule->node, walk->node)) {
      return plan_region(plan, walk->node)->concealed;
    }
  }
  return false;
}

bool user_config_text(const struct agent_config *self, const char *name, const char **text) {
  struct plan *plan = self->plan;
  *text = NULL;
  if (!self->originals) {
    return true;
  }
  const char *path = path_join(plan->arena, self->originals, name);
  struct walk walk = walk_path(plan->host, path);
  struct buffer contents = {.arena = plan->arena};
  if ((!walk.error && walk.node->kind == NODE_MISSING) || is_withheld(self, &walk)) {
    return true;
  }
  const struct node *link = replaceable_link_in(plan, &walk);
  if (link && !access_reaches_host(plan_region(plan, walk.node)->access)) {
    return fail(self->why,
                "%s leads to %s, which the sandbox does not show, through %s, a link that a command could have made; "
                "remove that link, or add its target to policy.ro_paths",
                path, walk.node->path, link->path);
  }
  if (!file_read(path, LARGEST_ORIGINAL, &contents)) {
    return fail_errno(self->why, "cannot read %s", path);
  }
  *text = buffer_text(&contents);
  return strlen(*text) == contents.length || fail(self->why, "%s is not text", path);
}

/* A rule such as "*password*": "deny" is only named like one. */
static bool is_secret(const struct plan *plan, const char *key, const struct value *value) {
  return value->type == VALUE_STRING && text_index(WORDS("allow", "ask", "deny"), value->string) < 0 &&
         environment_blocks(plan->policy, key);
}

static struct value *without_secrets(const struct plan *plan, const struct value *value) {
  struct value *kept = value_copy(plan->arena, value);
  kept->count = 0;
  list_each(member, value) {
    if (!member->key || !is_secret(plan, member->key, member->value)) {
      list_push(plan->arena, kept, (struct member){member->key, without_secrets(plan, member->value)});
    }
  }
  return kept;
}

bool original_json(const struct agent_config *self, const char *name, struct value **object) {
  struct arena *arena = self->plan->arena;
  const char *text = NULL;
  const struct value *value = NULL;
  if (!user_config_text(self, name, &text)) {
    return false;
  }
  struct json_options options = {.comments = true, .last_commas = true, .verbatim = true};
  if (!json_read(arena, text ? text : "", &value, &options, self->why) || (value && !value_is_map(value))) {
    return fail(self->why, "%s/%s is not a JSON object, so your own rules would be lost; correct it", self->originals,
                name);
  }
  *object = value && value->type == VALUE_MAP ? without_secrets(self->plan, value) : value_map(arena);
  return true;
}

/* NAME = value, where NAME is a variable that the policy removes. */
static bool assigns_secret(const void *context, const char *line) {
  const struct plan *plan = context;
  static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  for (size_t length; *line; line += length ? length : 1) {
    length = strspn(line, letters);
    if (length && line[length + strspn(line + length, "\"' \t")] == '=' &&
        environment_blocks(plan->policy, text_slice(plan->arena, line, length))) {
      return true;
    }
  }
  return false;
}

/* A file that can hold no secret stays as it was written, with its comments. An escape could spell one's name. */
static bool filter_toml(const struct agent_config *self, const char *name, const char **text) {
  size_t line = 0;
  if (!assigns_secret(self->plan, *text) && !strstr(*text, "\\u") && !strstr(*text, "\\U") && !strstr(*text, "\\x")) {
    return true;
  }
  char *kept = toml_filter(*text, assigns_secret, self->plan, &line);
  *text = kept ? text_copy(self->plan->arena, kept) : NULL;
  free(kept);
  return *text ||
         fail(self->why, "%s/%s is not valid TOML 1.0 near line %zu, so its secrets cannot be left out; correct it",
              self->originals, name, line);
}

static bool remove_secrets(const struct agent_config *self, const char *name, const char **text) {
  struct arena *arena = self->plan->arena;
  struct value *object = NULL;
  if (text_ends_with(name, ".json")) {
    return original_json(self, name, &object) && (*text = json_write(arena, object));
  }
  if (text_ends_with(name, ".rules") || text_after(name, ".gemini/policies/")) {
    return true; /* a rule that mentions a secret is there to protect it */
  }
  if (text_ends_with(name, ".toml")) {
    return filter_toml(self, name, text);
  }
  struct strings lines = text_split(arena, *text, '\n');
  list_each(line, &lines) {
    *line = assigns_secret(self->plan, *line) ? "" : *line;
  }
  *text = strings_join(arena, &lines, "\n");
  return true;
}

/* Whether a launch may have copied the file before it was hidden. */
static bool has_withheld_copy(const struct agent_config *self, const char *name) {
  struct host *host = self->plan->host;
  if (!self->originals) {
    return false;
  }
  struct walk original = walk_path(host, path_join(host->arena, self->originals, name));
  return original.node->kind == NODE_FILE && is_withheld(self, &original) &&
         (self->admission->in_image ||
          walk_path(host, path_join(host->arena, self->admission->state, name)).node->kind == NODE_FILE);
}

static bool copy_file(const struct agent_config *self, const char *name) {
  const char *text = NULL;
  if (!user_config_text(self, name, &text) || (text && !remove_secrets(self, name, &text))) {
    return false;
  }
  if (text) {
    config_add_file(self, name, text);
  } else if (has_withheld_copy(self, name)) {
    config_add_file(self, name, text_ends_with(name, ".json") ? "{}" : "");
  }
  return true;
}

bool user_config_copy(const struct agent_config *self, const char *name) {
  struct arena *arena = self->plan->arena;
  struct directory entries = {0};
  if (!self->originals || !directory_list(arena, path_join(arena, self->originals, name), &entries)) {
    return copy_file(self, name);
  }
  list_each(entry, &entries) {
    const char *inner = path_join(arena, name, entry->name);
    if (walk_path(self->plan->host, path_join(arena, self->originals, inner)).node->kind == NODE_FILE &&
        !copy_file(self, inner)) {
      return false;
    }
  }
  return true;
}

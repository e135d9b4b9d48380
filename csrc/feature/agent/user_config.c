#include "feature/agent/user_config.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "plan/environment.h"
#include "rules/entries.h"

#include <math.h>

enum { LARGEST_ORIGINAL = 1 << 20, POSITION_DIGITS = 7 };

/* The reader cannot tell {} from [], and agents reject a file that has one for the other. Nor does it keep null. */
#define FILLER "flemma-sandbox: empty"

void furnish_file(const struct furnishing *self, const char *name, const char *text) {
  struct plan *plan = self->plan;
  list_push(plan->arena, &plan->substitutes,
            (struct substitute){path_join(plan->arena, self->admission->state, name), text, true});
}

/* We hide the agent's directory ourselves, so only the admin's hiding, and hiding of what a link leads to, count. */
static bool is_withheld(const struct furnishing *self, const struct walk *walk) {
  struct plan *plan = self->plan;
  list_each(rule, &plan->rules) {
    bool ours = rule->layer && text_after(rule->layer, "agent ");
    if (rule->kind == RULE_HIDE && !ours && node_contains(rule->node, walk->node)) {
      return plan_region(plan, walk->node)->concealed;
    }
  }
  return false;
}

bool original_text(const struct furnishing *self, const char *name, const char **text) {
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

static const char *skip_blanks(const char *at) {
  for (;;) {
    at += strspn(at, " \t\r\n");
    const char *end = text_after(at, "/*") ? strstr(at + 2, "*/") : NULL;
    if (!end && !text_after(at, "//")) {
      return at;
    }
    at = end ? end + 2 : at + strcspn(at, "\n");
  }
}

static size_t token_length(const char *at) {
  size_t length = 1;
  if (*at != '"') {
    return text_after(at, "null") ? strlen("null") : length;
  }
  while (at[length] && at[length] != '"') {
    length += 1 + (at[length] == '\\' && at[length + 1]);
  }
  return length + (at[length] == '"');
}

/* Without comments and trailing commas, and with a member in each empty object. Each key starts with its position,
 * since the reader sorts them, and among OpenCode's rules the last match decides. */
static const char *strict_json(struct arena *arena, const char *text) {
  struct buffer out = {.arena = arena};
  for (const char *at = skip_blanks(text), *next; *at; at = next) {
    size_t length = token_length(at);
    next = skip_blanks(at + length);
    if (*at == '"' && *next == ':') {
      buffer_add(&out, text_format(arena, "\"%0*td%.*s", POSITION_DIGITS, at - text, (int)length - 1, at + 1));
    } else if (text_after(at, "null")) {
      buffer_add(&out, *next == ':' ? "null" : "\"" FILLER "\"");
    } else if (*at != ',' || (*next != '}' && *next != ']')) {
      buffer_append(&out, at, length);
    }
    buffer_add(&out, *at == '{' && *next == '}' ? "\"" FILLER "\":0" : next != at + length ? " " : "");
  }
  return out.length > 0 ? buffer_text(&out) : "{\"" FILLER "\":0}";
}

/* A rule such as "*password*": "deny" is only named like one. */
static bool is_secret(const struct plan *plan, const char *key, const struct value *value) {
  return value->type == VALUE_STRING && text_index(WORDS("allow", "ask", "deny"), value->string) < 0 &&
         environment_blocks(plan->policy, key);
}

/* Undoes strict_json, and leaves out secrets. */
static struct value *restore(const struct plan *plan, const struct value *value) {
  if (value->type == VALUE_STRING && text_equal(value->string, FILLER)) {
    return value_number(plan->arena, NAN); /* which is written as null */
  }
  struct value *kept = value_copy(plan->arena, value);
  kept->count = 0;
  list_each(member, value) {
    if (!member->key) {
      value_append(plan->arena, kept, restore(plan, member->value));
    } else if (!text_equal(member->key, FILLER) && !is_secret(plan, member->key + POSITION_DIGITS, member->value)) {
      value_set(plan->arena, kept, member->key + POSITION_DIGITS, restore(plan, member->value));
    }
  }
  return kept;
}

bool original_json(const struct furnishing *self, const char *name, struct value **object) {
  struct arena *arena = self->plan->arena;
  const char *text = NULL;
  const struct value *value = NULL;
  if (!original_text(self, name, &text)) {
    return false;
  }
  bool read = json_read(arena, strict_json(arena, text ? text : ""), &value, NULL, self->why);
  if (!read || !value || !value_is_map(value)) {
    return fail(self->why, "%s/%s is not a JSON object, so your own rules would be lost; correct it", self->originals,
                name);
  }
  *object = value->type == VALUE_MAP ? restore(self->plan, value) : value_map(arena);
  return true;
}

/* NAME = value, where NAME is a variable that the policy removes. */
static bool assigns_secret(const struct plan *plan, const char *line) {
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

/* Whether a launch may have copied the file before it was hidden. */
static bool has_withheld_copy(const struct furnishing *self, const char *name) {
  struct host *host = self->plan->host;
  if (!self->originals) {
    return false;
  }
  struct walk original = walk_path(host, path_join(host->arena, self->originals, name));
  return original.node->kind == NODE_FILE && is_withheld(self, &original) &&
         (self->admission->in_image ||
          walk_path(host, path_join(host->arena, self->admission->state, name)).node->kind == NODE_FILE);
}

static bool copy_file(const struct furnishing *self, const char *name) {
  struct arena *arena = self->plan->arena;
  const char *text = NULL;
  struct value *object = NULL;
  if (!original_text(self, name, &text) ||
      (text && text_ends_with(name, ".json") && !original_json(self, name, &object))) {
    return false;
  }
  struct strings lines = text && !object ? text_split(arena, text, '\n') : (struct strings){0};
  /* A rule that mentions a secret is there to protect it. */
  bool holds_rules = text_ends_with(name, ".rules") || text_after(name, ".gemini/policies/");
  list_each(line, &lines) {
    *line = !holds_rules && assigns_secret(self->plan, *line) ? "" : *line;
  }
  if (text) {
    furnish_file(self, name, object ? json_write(arena, object) : strings_join(arena, &lines, "\n"));
  } else if (has_withheld_copy(self, name)) {
    furnish_file(self, name, text_ends_with(name, ".json") ? "{}" : "");
  }
  return true;
}

bool original_copy(const struct furnishing *self, const char *name) {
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

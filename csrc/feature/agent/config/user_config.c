#include "feature/agent/config/user_config.h"

#include "base/path.h"
#include "config/document.h"
#include "feature/agent/config/secrets.h"
#include "rules/entries.h"

#include <fnmatch.h>

enum { LARGEST_ORIGINAL = 32 << 20 };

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
  const char *path = path_anchor(plan->arena, self->originals, name);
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
  *text = without_byte_order_mark(buffer_text(&contents));
  return strlen(buffer_text(&contents)) == contents.length || fail(self->why, "%s is not text", path);
}

bool original_json(struct agent_config *self, const char *name, struct value **object) {
  const char *text = NULL;
  if (!user_config_text(self, name, &text)) {
    return false;
  }
  const struct value *value = document_read(self->plan->arena, name, text ? text : "", self->why);
  *object = value ? settings_without_secrets(self, value, false) : NULL;
  return value || fail(self->why, "%s/%s %s, so your own rules would be lost; correct it", self->originals, name,
                       self->why->message);
}

/* A file that can hold no secret stays as it was written, with its comments. */
static bool filter_toml(struct agent_config *self, const char *name, const char **text) {
  struct arena *arena = self->plan->arena;
  if (!may_hold_secret(self->plan, *text)) {
    return true;
  }
  const struct value *value = document_read(arena, name, *text, self->why);
  *text = value ? document_write(arena, name, settings_without_secrets(self, value, true)) : NULL;
  return value || fail(self->why, "%s/%s %s, so its secrets cannot be left out; correct it", self->originals, name,
                       self->why->message);
}

static bool remove_secrets(struct agent_config *self, const char *name, const char **text) {
  struct arena *arena = self->plan->arena;
  struct value *object = NULL;
  if (text_equal(path_name(name), "keybindings.json")) {
    return true; /* Gemini's is a list */
  }
  if (document_is_json(name)) {
    return original_json(self, name, &object) && (*text = document_write(arena, name, object));
  }
  if (text_ends_with(name, ".rules") || text_after(name, ".gemini/policies/")) {
    return true; /* a rule that mentions a secret is there to protect it */
  }
  if (document_is_toml(name)) {
    return filter_toml(self, name, text);
  }
  struct strings lines = text_split(arena, *text, '\n');
  list_each(line, &lines) {
    *line = assigns_secret(self->plan, *line) ? "" : *line;
  }
  *text = strings_join(arena, &lines, "\n");
  return true;
}

static bool is_hidden_file(const struct agent_config *self, const char *name) {
  struct walk original = walk_path(self->plan->host, path_join(self->plan->arena, self->originals, name));
  return original.node->kind == NODE_FILE && is_withheld(self, &original);
}

bool user_config_copy(struct agent_config *self, const char *name) {
  const char *text = NULL;
  if (!user_config_text(self, name, &text) || (text && !remove_secrets(self, name, &text))) {
    return false;
  }
  if (text) {
    config_add_file(self, (struct generated_file){name, text});
  } else if (is_hidden_file(self, name)) { /* a launch may have copied it before it was hidden */
    config_add_file(self, (struct generated_file){name, document_is_json(name) ? "{}" : "", .withheld = true});
  }
  return true;
}

struct strings user_config_names(struct host *host, const char *originals, const char *entry) {
  struct arena *arena = host->arena;
  struct strings names = {0};
  struct directory entries = {0};
  const char *pattern = strchr(path_name(entry), '*') ? path_name(entry) : NULL;
  const char *prefix = pattern ? text_slice(arena, entry, (size_t)(pattern - entry)) : text_format(arena, "%s/", entry);
  if (originals && !directory_list(arena, path_join(arena, originals, prefix), &entries) && !pattern) {
    list_push(arena, &names, entry);
  }
  list_each(inner, &entries) {
    const char *name = text_format(arena, "%s%s", prefix, inner->name);
    if ((!pattern || fnmatch(pattern, inner->name, 0) == 0) &&
        walk_path(host, path_join(arena, originals, name)).node->kind == NODE_FILE) {
      list_push(arena, &names, name);
    }
  }
  strings_sort(&names);
  return names;
}

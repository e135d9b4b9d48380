/* Beside flemma.nvim, frontmatter is still evaluated here, and flemma.nvim is given the outcome. This gathers that
 * outcome, and judges the settings that are flemma.nvim's own. */
#include "config/evaluator/evaluator.h"

#include "base/digest.h"
#include "base/json.h"
#include "policy/validate.h"

#include <math.h>

/* Others can decide where a request and its key are sent. */
static const char *const harmless_parameters[] = {
    "max_tokens",      "temperature",      "timeout", "connect_timeout", "thinking",          "level",
    "foreign",         "effort",           "phase",   "reasoning",       "reasoning_summary", "thinking_budget",
    "cache_retention", "prompt_cache_key", NULL};

/* Their numbers and switches are harmless. Their text can be a template or a part of a command. */
static const char *const display_groups[] = {"editing", "ui", "ruler", "turns", "line_highlights", NULL};

/* A dotted name loads a Lua module. */
static bool are_plain_names(const struct value *value) {
  list_each(item, value) {
    if (!are_plain_names(item->value)) {
      return false;
    }
  }
  return value->type == VALUE_LIST || (value->type == VALUE_STRING && !strchr(value->string, '.'));
}

static bool is_harmless_for_tools(const struct strings *parts, const struct value *value) {
  const char *member = parts->count > 1 ? parts->items[1] : "$set", *last = parts->items[parts->count - 1];
  if (*member == '$' || (*member >= '0' && *member <= '9')) { /* the tools that the model is offered */
    return parts->count <= 2 && are_plain_names(value);
  }
  /* Its approvals are not ours, so only taking one away is known to be stricter. */
  if (text_equal(member, "auto_approve") || text_equal(member, "approve")) {
    return text_equal(last, operator_names[OPERATOR_REMOVE]) && are_plain_names(value);
  }
  if (text_equal(member, "autopilot")) {
    return value->type == VALUE_BOOLEAN && !value->boolean;
  }
  return !text_equal(member, "mcporter"); /* the rest are in the schema, and are judged with the layer */
}

static bool is_harmless(struct arena *arena, const char *name, const struct value *value) {
  struct strings parts = text_split(arena, name, '.');
  const char *group = *name ? parts.items[0] : "";
  if (text_equal(group, "tools")) {
    return is_harmless_for_tools(&parts, value);
  }
  if (text_equal(group, "parameters") || text_index(harmless_parameters, group) >= 0) {
    return text_index(harmless_parameters, parts.items[parts.count - 1]) >= 0;
  }
  if (text_index(display_groups, group) >= 0) {
    return value->type <= VALUE_NUMBER;
  }
  if (text_equal(name, "model")) { /* one word, since parameters can follow a model's name */
    return value->type != VALUE_STRING || !strpbrk(value->string, " \t\r\n=");
  }
  return text_equal(group, "sandbox") || (text_equal(name, "provider") && are_plain_names(value));
}

void forward_judge(struct evaluation *self, const char *name, const struct value *value) {
  if (value && value->type == VALUE_MAP) {
    list_each(member, value) {
      const char *inner = *name ? text_format(self->arena, "%s.%s", name, member->key) : member->key;
      forward_judge(self, text_equal(member->key, operator_names[OPERATOR_SET]) ? name : inner, member->value);
    }
  } else if (!is_harmless(self->arena, name, value ? value : value_list(self->arena))) {
    const char *shown = !value                                         ? "nil"
                        : value->string && value->type != VALUE_STRING ? value->string
                                                                       : json_write_exact(self->arena, value);
    strings_add_once(self->arena, &self->layer->demands, text_format(self->arena, "flemma.nvim's %s: %s", name, shown));
  }
}

/* Whether it comes out of JSON as it went in. A key that was a number would not. */
static bool is_data(const struct value *value) {
  list_each(member, value) {
    if (!is_data(member->value) || (member->key && *member->key && strchr("-0123456789", *member->key))) {
      return false;
    }
  }
  return value->type < VALUE_OPAQUE && isfinite(value->number);
}

void forward_write(struct evaluation *self, const char *name, const char *method, const struct value *value) {
  if (!self->for_flemma) {
    return;
  }
  struct value *write = value_map(self->arena);
  value_set_string(self->arena, write, "name", name);
  value_set_string(self->arena, write, "method", method);
  if (!value || is_data(value)) {
    value_set(self->arena, write, "value", value);
  } else {
    forward_needs_editor(self, "a function, or a table that is not plain data");
  }
  value_append(self->arena, self->writes, write);
  forward_judge(self, method ? text_format(self->arena, "%s.$%s", name, method) : name, value);
}

void forward_variables(struct evaluation *self, const struct value *variables) {
  if (is_data(variables)) {
    self->variables = variables;
  } else {
    forward_needs_editor(self, "a function, or a table that is not plain data");
  }
}

void forward_needs_editor(struct evaluation *self, const char *reason) {
  self->needs_editor = self->needs_editor ? self->needs_editor : text_copy(self->arena, reason);
}

const struct value *forward_conclude(struct evaluation *self) {
  struct value *outcome = value_map(self->arena);
  if (self->needs_editor) { /* there it can do what it did not do here, so the trust is for this very text */
    strings_add(self->arena, &self->layer->demands,
                text_format(self->arena, "its Lua has to run in the editor, since it uses %.60s (text %s)",
                            self->needs_editor, digest(self->arena, self->text, 32)));
  }
  value_set_boolean(self->arena, outcome, "in_editor", self->needs_editor != NULL);
  value_set(self->arena, outcome, "writes", self->writes);
  value_set(self->arena, outcome, "variables", self->variables);
  return outcome;
}

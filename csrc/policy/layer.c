#include "policy/layer.h"

#include "policy/validate.h"

/* flemma.nvim's own settings, which share tables and files with ours. */
static const char *const foreign_keys[] = {"provider",
                                           "model",
                                           "parameters",
                                           "templating",
                                           "highlights",
                                           "ruler",
                                           "turns",
                                           "line_highlights",
                                           "ui",
                                           "editing",
                                           "keymaps",
                                           "secrets",
                                           "logging",
                                           "diagnostics",
                                           "integrations",
                                           "lsp",
                                           "experimental",
                                           "thinking",
                                           "temperature",
                                           "max_tokens",
                                           "timeout",
                                           "tools.autopilot",
                                           "tools.mcporter",
                                           "tools.show_spinner",
                                           "tools.cursor_after_result",
                                           NULL};

struct assignment {
  struct arena *arena;
  struct layer *layer;
  const char *culprit;
  struct failure *why;
};

static bool assign(struct assignment *self, const char *name, const struct value *value);

struct layer *layer_new(struct arena *arena, const char *name, bool frontmatter) {
  struct layer *layer = arena_new(arena, struct layer);
  *layer = (struct layer){.name = name, .frontmatter = frontmatter};
  return layer;
}

struct layers layers_slice(struct arena *arena, const struct layers *layers, size_t first, size_t end) {
  struct layers slice = {0};
  for (size_t i = first; i < end; i++) {
    list_push(arena, &slice, layers->items[i]);
  }
  return slice;
}

static const struct value *with_origin(struct arena *arena, const struct value *value, const char *origin) {
  struct value *copy = value_copy(arena, value);
  copy->origin = origin;
  list_each(member, copy) {
    member->value = with_origin(arena, member->value, origin);
  }
  return copy;
}

static bool add_edit(struct assignment *self, enum key_id key, const struct value *value) {
  if (self->layer->frontmatter && schema[key].flags & KEY_NOT_FRONTMATTER) {
    return fail(self->why, "%s cannot be set in frontmatter; set it in setup()", schema[key].name);
  }
  if (!validate(self->arena, key, value, self->why)) {
    return false;
  }
  list_push(self->arena, &self->layer->edits,
            (struct edit){key, with_origin(self->arena, normalize(self->arena, key, value), self->layer->name)});
  return true;
}

/* A name that the schema lacks: somebody else's table, somebody else's setting, or a mistake. */
static bool assign_unknown(struct assignment *self, const char *group, const char *part, const struct value *value) {
  const char *name = self->culprit;
  size_t distance = 0;
  const char *nearest = schema_nearest(self->arena, name, &distance);
  enum key_id others = schema_find(text_format(self->arena, "%s.*", group));
  /* A tool may well be called "hash" or "git", but not "auto_aprove". */
  bool typo = distance <= 2 && (others == KEY_COUNT || (others != KEY_PRESETS && strlen(part) > 7));
  for (const char *at = part; !*group && *at; at++) { /* one character that does not show is three edits */
    typo |= (unsigned char)*at >= 0x80;
  }
  if (text_index(operator_names, part) >= 0) {
    return fail(self->why, "%s is not a list, so %s does not apply to it", *group ? group : "the configuration", part);
  }
  if (others != KEY_COUNT && !typo && (value_is_map(value) || others == KEY_PRESETS)) {
    struct value *tables = value_map(self->arena);
    value_set(self->arena, tables, part, value);
    return add_edit(self, others, tables);
  }
  return (!*group && !typo) || fail(self->why, "unknown key %s; the nearest is %s", name, nearest);
}

/* `tools` is also flemma.nvim's list of the tools that it offers to the model. */
static bool is_offered_tool(const char *group, const char *part) {
  return text_equal(group, "tools") && (text_index(operator_names, part) >= 0 || (*part >= '0' && *part <= '9'));
}

static bool assign_member(struct assignment *self, const char *group, const char *part, const struct value *value) {
  const char *name = *group ? text_format(self->arena, "%s.%s", group, part) : part;
  name = text_equal(name, "tools.approve") ? schema[KEY_AUTO_APPROVE].name : name;
  self->culprit = name;
  if (text_index(foreign_keys, name) >= 0 || is_offered_tool(group, part)) {
    return true;
  }
  if (text_equal(part, operator_names[OPERATOR_SET])) {
    return assign(self, group, value);
  }
  bool known = *part && !text_equal(part, "*") && (schema_find(name) != KEY_COUNT || schema_is_group(name));
  return known ? assign(self, name, value) : assign_unknown(self, group, part, value);
}

static bool assign(struct assignment *self, const char *name, const struct value *value) {
  enum key_id key = schema_find(name);
  if (key != KEY_COUNT) {
    return add_edit(self, key, value);
  }
  if (text_equal(name, "sandbox") && value->type == VALUE_BOOLEAN) {
    return add_edit(self, KEY_ENABLED, value);
  }
  if (text_equal(name, "tools") && value->type == VALUE_LIST) {
    return true;
  }
  if (!value_is_map(value)) {
    return fail(self->why, "%s must be a table of settings, not %s", *name ? name : "the configuration",
                describe_type(self->arena, value));
  }
  list_each(member, value) {
    if (!assign_member(self, name, member->key, member->value)) {
      return false;
    }
  }
  return true;
}

bool layer_assign(struct arena *arena, struct layer *layer, const char *name, const struct value *value,
                  const char **culprit, struct failure *why) {
  struct strings parts = *name ? text_split(arena, name, '.') : (struct strings){0};
  for (size_t i = parts.count; i-- > 0;) {
    struct value *outer = value_map(arena);
    value_set(arena, outer, parts.items[i], value);
    value = outer;
  }
  struct assignment self = {arena, layer, name, why};
  bool assigned = assign(&self, "", value);
  if (culprit) {
    *culprit = self.culprit;
  }
  return assigned;
}

/* A dotted name loads a Lua module. */
static bool names_module(const struct value *value) {
  list_each(member, value) {
    if (names_module(member->value)) {
      return true;
    }
  }
  return value->type == VALUE_STRING && strchr(value->string, '.');
}

const struct layer *layer_distrusted(struct arena *arena, const struct layer *layer) {
  struct layer *kept = layer_new(arena, layer->name, layer->frontmatter);
  list_each(edit, &layer->edits) {
    bool may_load = edit->key == KEY_BACKEND || edit->key == KEY_AUTO_APPROVE || edit->key == KEY_PRESETS;
    if (!(schema[edit->key].flags & KEY_NEEDS_TRUST) && !(may_load && names_module(edit->value))) {
      list_push(arena, &kept->edits, *edit);
    }
  }
  return kept;
}

const struct value *layer_encode(struct arena *arena, const struct layer *layer, const char *prefix) {
  struct value *encoded = value_map(arena), *edits = value_list(arena);
  list_each(edit, &layer->edits) {
    /* Functions and other people's tables stay in the editor, where alone they mean anything. */
    bool foreign = schema[edit->key].type == TYPE_TABLES && edit->key != KEY_AGENTS;
    bool editor_only = edit->value->type == VALUE_OPAQUE || (*prefix && foreign);
    if (text_after(schema[edit->key].name, prefix) && !editor_only) {
      struct value *pair = value_map(arena);
      value_set(arena, pair, schema[edit->key].name, edit->value);
      value_append(arena, edits, pair);
    }
  }
  value_set_string(arena, encoded, "name", layer->name);
  value_set_boolean(arena, encoded, "frontmatter", layer->frontmatter);
  value_set(arena, encoded, "edits", edits);
  if (layer->demands.count > 0 && !*prefix) {
    value_set(arena, encoded, "demands", value_from_strings(arena, layer->demands.items));
  }
  return encoded;
}

struct layer *layer_decode(struct arena *arena, const struct value *encoded, struct failure *why) {
  const char *name = value_get_string(encoded, "name");
  struct assignment self = {arena, layer_new(arena, name, value_get_boolean(encoded, "frontmatter")), NULL, why};
  bool valid = (name && value_get(encoded, "edits")) || fail(why, "a malformed layer of settings");
  list_each(edit, value_get_items(encoded, "edits")) {
    const struct value *pair = edit->value;
    enum key_id key = pair->type == VALUE_MAP && pair->count == 1 ? schema_find(pair->items[0].key) : KEY_COUNT;
    valid = valid && (key != KEY_COUNT ? add_edit(&self, key, pair->items[0].value)
                                       : fail(why, "a setting from another version; rebuild and restart Neovim"));
  }
  list_each(demand, value_get_items(encoded, "demands")) {
    valid = valid && (demand->value->type == VALUE_STRING || fail(why, "a malformed layer of settings"));
    if (valid) {
      strings_add(arena, &self.layer->demands, text_inert(arena, demand->value->string, strlen(demand->value->string)));
    }
  }
  return valid ? self.layer : NULL;
}

const struct value *layers_encode(struct arena *arena, const struct layers *layers, const char *prefix) {
  struct value *encoded = value_list(arena);
  list_each(layer, layers) {
    if (!(*layer)->floor && !(*layer)->granted) { /* whoever needs these reads them afresh */
      value_append(arena, encoded, layer_encode(arena, *layer, prefix));
    }
  }
  return encoded;
}

bool layers_decode(struct arena *arena, const struct value *encoded, struct layers *layers, struct failure *why) {
  list_each(item, encoded) {
    const struct layer *layer = layer_decode(arena, item->value, why);
    if (!layer) {
      return false;
    }
    list_push(arena, layers, layer);
  }
  return true;
}

#include "policy/policy.h"

#include "policy/floor.h"
#include "policy/profile.h"
#include "policy/validate.h"

const char *const default_layer = "default";
const char *const grant_layers[] = {"allow --always", "sandbox:allow", "allow", NULL};

static const struct {
  const char *name;
  const char *const *tools;
} builtin_presets[] = {
    {"$standard", WORDS("read", "write", "edit", "find", "grep", "ls")},
    {"$readonly", WORDS("read", "find", "grep", "ls")},
};

static const struct value *as_list(struct arena *arena, const struct value *value) {
  if (value->type == VALUE_LIST) {
    return value;
  }
  struct value *list = value_list(arena);
  if (value->type != VALUE_OPAQUE && value->type != VALUE_BOOLEAN) {
    value_append(arena, list, value);
  }
  return list;
}

static const struct value *find_preset(struct arena *arena, const struct policy *policy, const char *name) {
  const struct value *tools = value_get(value_get(policy_value(policy, KEY_PRESETS), name), "auto_approve");
  for (size_t i = 0; !tools && i < COUNT_OF(builtin_presets); i++) {
    if (text_equal(builtin_presets[i].name, name)) {
      tools = value_from_strings(arena, builtin_presets[i].tools);
    }
  }
  return tools;
}

static void add_expanded(struct arena *arena, const struct policy *policy, struct value *out, struct strings *seen,
                         const struct value *list, const char *origin) {
  list_each(item, as_list(arena, list)) {
    const char *name = item->value->type == VALUE_STRING ? item->value->string : NULL;
    if (!name || strings_contain(seen, name)) {
      continue;
    }
    list_push(arena, seen, name);
    const struct value *preset = *name == '$' ? find_preset(arena, policy, name) : NULL;
    struct value *tool = value_string(arena, name);
    tool->origin = origin ? origin : item_origin(item->value);
    if (preset) {
      add_expanded(arena, policy, out, seen, preset, tool->origin);
    } else {
      value_append(arena, out, tool);
    }
  }
}

const struct value *policy_expand_presets(struct arena *arena, const struct policy *policy, const struct value *list) {
  struct value *out = value_list(arena);
  add_expanded(arena, policy, out, &(struct strings){0}, as_list(arena, list), NULL);
  return out;
}

static void append_all(struct arena *arena, struct value *out, const struct value *list, const struct value *except) {
  list = except ? value_without(arena, list, except) : list;
  list_each(item, list) {
    value_append(arena, out, item->value);
  }
}

/* Adding an item that is present moves it, except among words, where "--bind" may well come twice. */
static const struct value *edit_list(struct arena *arena, const struct value *list, enum list_operator operation,
                                     const struct value *items, bool words) {
  struct value *out = value_list(arena);
  if (operation == OPERATOR_PREPEND) {
    append_all(arena, out, items, NULL);
  }
  append_all(arena, out, list, words && operation != OPERATOR_REMOVE ? NULL : items);
  if (operation == OPERATOR_APPEND) {
    append_all(arena, out, items, NULL);
  }
  return out;
}

static const struct value *merge_tables(struct arena *arena, const struct value *old, const struct value *new) {
  if (value_has_operators(new)) {
    const struct value *set = value_get(new, operator_names[OPERATOR_SET]), *list = set ? set : old;
    for (enum list_operator operation = OPERATOR_REMOVE; operation < OPERATOR_COUNT; operation++) {
      const struct value *items = value_get(new, operator_names[operation]);
      if (items) {
        list =
            edit_list(arena, list ? as_list(arena, list) : value_list(arena), operation, as_list(arena, items), true);
      }
    }
    return list;
  }
  if (new->type != VALUE_MAP) {
    return old && old->type == VALUE_MAP && value_is_map(new) ? old : new;
  }
  struct value *merged = old && old->type == VALUE_MAP ? value_copy(arena, old) : value_map(arena);
  merged->origin = new->origin;
  list_each(member, new) {
    value_set(arena, merged, member->key, merge_tables(arena, value_get(merged, member->key), member->value));
  }
  return merged;
}

static void apply(struct arena *arena, struct policy *policy, const struct edit *edit, const struct layer *layer) {
  struct setting *setting = &policy->settings[edit->key];
  enum key_type type = schema[edit->key].type;
  /* A profile never undoes what a weaker layer has closed: its home mode is a minimum, and its ro_paths are added. */
  if (layer->profile && edit->key == KEY_HOME && !schema_is_looser(KEY_HOME, setting->value, edit->value)) {
    return;
  }
  bool accumulates = schema[edit->key].stricter == STRICTER_MORE || (layer->profile && edit->key == KEY_RO_PATHS);
  setting->layer = layer->name;
  if (type == TYPE_TABLES || type == TYPE_CREDENTIALS || edit->key == KEY_ENV_SET) {
    setting->value = merge_tables(arena, setting->value, edit->value);
    return;
  }
  const struct value *whole =
      value_has_operators(edit->value) ? value_get(edit->value, operator_names[OPERATOR_SET]) : edit->value;
  if (whole && accumulates) {
    /* An entry of the user's stays theirs: we make exceptions only to a profile's. */
    whole = layer->profile ? value_without(arena, as_list(arena, whole), setting->value) : whole;
    setting->value = edit_list(arena, setting->value, OPERATOR_APPEND, as_list(arena, whole), false);
  } else if (whole) {
    setting->value = schema_is_list(edit->key) && whole->type == VALUE_STRING ? as_list(arena, whole) : whole;
    setting->replaced_by = layer->profile ? NULL : layer->name;
  }
  for (enum list_operator operation = OPERATOR_REMOVE; operation < OPERATOR_COUNT; operation++) {
    const struct value *items = value_get(edit->value, operator_names[operation]), *list = setting->value;
    if (items && type == TYPE_APPROVALS) {
      list = policy_expand_presets(arena, policy, list);
      items = policy_expand_presets(arena, policy, items);
    }
    if (items && list->type == VALUE_BOOLEAN && operation != OPERATOR_REMOVE) {
      continue; /* all sockets and one more are still all */
    }
    if (items) {
      setting->value = edit_list(arena, as_list(arena, list), operation, as_list(arena, items), type == TYPE_WORDS);
    }
  }
}

static void apply_layer(struct arena *arena, struct policy *policy, const struct layer *layer, bool presets) {
  list_each(edit, &layer->edits) {
    if ((edit->key == KEY_PRESETS) == presets) {
      apply(arena, policy, edit, layer);
    }
  }
}

static const char *profile_named_by(const struct layer *layer) {
  const char *name = NULL;
  list_each(edit, &layer->edits) {
    name = edit->key == KEY_PROFILE ? edit->value->string : name;
  }
  return name;
}

static struct policy *merge(struct arena *arena, const struct layers *layers) {
  struct policy *policy = arena_new(arena, struct policy);
  const struct layer *names_profile = NULL;
  policy->layers = *layers;
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    policy->settings[key] = (struct setting){.value = schema_default(arena, key), .layer = default_layer};
  }
  list_each(layer, layers) {
    apply_layer(arena, policy, *layer, true);
    names_profile = profile_named_by(*layer) ? *layer : names_profile;
  }
  list_each(layer, layers) {
    if (*layer == names_profile) {
      apply_layer(arena, policy, profile_layer(arena, profile_named_by(*layer)), false);
    }
    apply_layer(arena, policy, *layer, false);
  }
  return policy;
}

const struct policy *policy_merge(struct arena *arena, const struct layers *layers) {
  struct policy *policy = merge(arena, layers);
  if (layers->count > 0 && layers->items[0]->floor) {
    policy->floor = merge(arena, &(struct layers){layers->items, 1, 1});
    floor_enforce(arena, policy);
  }
  return policy;
}

static void insert(struct arena *arena, struct value *table, const char *name, const struct value *value) {
  const char *dot = strchr(name, '.');
  if (dot) {
    const char *part = text_slice(arena, name, (size_t)(dot - name));
    const struct value *old = value_get(table, part);
    struct value *inner = old ? (struct value *)old : value_map(arena); /* made by an earlier call, so ours to change */
    insert(arena, inner, dot + 1, value);
    value_set(arena, table, part, inner);
  } else if (text_equal(name, "*")) {
    list_each(member, value) {
      value_set(arena, table, member->key, member->value);
    }
  } else {
    value_set(arena, table, name, value);
  }
}

const struct value *policy_table(struct arena *arena, const struct policy *policy, const char *group) {
  struct value *table = value_map(arena);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const char *rest = text_after(schema[key].name, group);
    if (rest && (!*group || *rest == '.')) {
      insert(arena, table, *group ? rest + 1 : rest, policy_value(policy, key));
    }
  }
  return table;
}

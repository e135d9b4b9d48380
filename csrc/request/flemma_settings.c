/* flemma.nvim sends its keys whether or not the user chose them, and its defaults must not undo a profile. So they
 * count as given only where our layers set nothing, and elsewhere can only tighten. */
#include "request/flemma_settings.h"

#include "policy/entry.h"
#include "policy/validate.h"
#include "rules/broad_paths.h"
#include "rules/rules.h"

struct adoption {
  const struct plan *ours;
  struct layer *layer;
  struct failure *why;
  const char *window_directory; /* their urn:flemma:cwd follows :lcd; NULL if it is not known */
};

static bool is_set(const struct adoption *self, enum key_id key) {
  return !text_equal(self->ours->policy->settings[key].layer, default_layer);
}

static bool assign(struct adoption *self, enum key_id key, const struct value *value) {
  return layer_assign(self->ours->arena, self->layer, schema[key].name, value, NULL, self->why);
}

static bool append(struct adoption *self, enum key_id key, const struct value *items) {
  struct value *edit = value_map(self->ours->arena);
  value_set(self->ours->arena, edit, operator_names[OPERATOR_APPEND], items);
  return (items->type == VALUE_LIST && items->count == 0) || assign(self, key, edit);
}

static bool adopt_scalar(struct adoption *self, enum key_id key, const struct value *value) {
  if (!value || value_equal(value, policy_value(self->ours->policy, key))) {
    return true;
  }
  if (!validate(self->ours->arena, key, value, self->why)) {
    return false;
  }
  bool stricter = value->type == VALUE_BOOLEAN && value->boolean == (schema[key].stricter == STRICTER_TRUE);
  return (is_set(self, key) && !stricter) || assign(self, key, value);
}

static const struct node *node_of(const struct plan *plan, const struct value *entry) {
  struct failure unused;
  const char *path = plan_expand(plan->host, entry->string, &unused);
  struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
  return walk.error ? NULL : walk.node;
}

static bool covers(const struct nodes *roots, const struct node *node) {
  list_each(root, roots) {
    if (node_contains(*root, node)) {
      return true;
    }
  }
  return false;
}

static bool is_narrowed(const struct plan *plan, const struct nodes *theirs) {
  const struct value *defaults = schema_default(plan->arena, KEY_RW_PATHS);
  list_each(entry, defaults) {
    const struct node *node = node_of(plan, entry->value);
    if (node && !covers(theirs, node)) {
      return true;
    }
  }
  return false;
}

/* Their paths come with the links resolved, so one that an entry of ours leads to is left to that entry: only
 * there can it be seen that a command could have made the link. */
static bool has_entry_for(const struct plan *plan, const struct node *node) {
  const struct value *entries = policy_value(plan->policy, KEY_RW_PATHS);
  list_each(entry, entries) {
    if (node_of(plan, entry->value) == node) {
      return true;
    }
  }
  return false;
}

static bool may_add(const struct adoption *self, const struct node *node) {
  const struct region *region = plan_region(self->ours, node);
  struct walk window = self->window_directory ? walk_path(self->ours->host, self->window_directory) : (struct walk){0};
  if (has_entry_for(self->ours, node) || (window.node == node && is_too_broad(self->ours, &window))) {
    return false;
  }
  return region->access == ACCESS_WRITE ||
         (!is_set(self, KEY_RW_PATHS) && text_equal(region->rule->layer, default_layer));
}

static bool adopt_paths(struct adoption *self, const struct value *paths) {
  const struct plan *ours = self->ours;
  if (!paths || paths->type != VALUE_LIST) {
    return fail(self->why, "rw_paths must be a list of absolute paths");
  }
  struct nodes theirs = {0};
  list_each(path, paths) {
    if (path->value->type != VALUE_STRING || *path->value->string != '/') {
      return fail(self->why, "rw_paths must hold absolute paths, not %s", describe_type(ours->arena, path->value));
    }
    struct walk walk = walk_path(ours->host, path->value->string);
    if (!walk.error) {
      list_push(ours->arena, &theirs, walk.node);
    }
  }
  bool narrowed = is_narrowed(ours, &theirs);
  struct value *entries = value_list(ours->arena);
  const struct value *listed = policy_value(ours->policy, KEY_RW_PATHS);
  list_each(entry, listed) {
    const struct node *node = narrowed ? node_of(ours, entry->value) : NULL;
    if (node && covers(&theirs, node) && plan_lists_writable(ours, node)) {
      value_append(ours->arena, entries, entry->value);
    }
  }
  list_each(node, &theirs) {
    if (may_add(self, *node)) {
      value_append(ours->arena, entries, value_string(ours->arena, entry_literal(ours->arena, (*node)->path)));
    }
  }
  return narrowed ? assign(self, KEY_RW_PATHS, entries)
                  : is_set(self, KEY_RW_PATHS) || append(self, KEY_RW_PATHS, entries);
}

struct layer *flemma_settings_layer(const struct plan *ours, const struct value *given, struct failure *why) {
  struct adoption self = {ours, layer_new(ours->arena, "flemma.nvim", false), why,
                          value_get_string(given, "directory")};
  const struct value *policy = value_get(given, "policy"), *bwrap = value_get(given, "bwrap");
  /* While its switch is on it approves commands in the belief that they will be confined, so ours cannot be off. */
  bool adopted = adopt_scalar(&self, KEY_ENABLED, value_get(given, "enabled")) &&
                 adopt_paths(&self, value_get(policy, "rw_paths")) &&
                 adopt_scalar(&self, KEY_NETWORK, value_get(policy, "network")) &&
                 adopt_scalar(&self, KEY_ALLOW_PRIVILEGED, value_get(policy, "allow_privileged")) &&
                 adopt_scalar(&self, KEY_BWRAP_PATH, value_get(bwrap, "path")) &&
                 append(&self, KEY_BWRAP_EXTRA_ARGS, value_get_items(bwrap, "extra_args"));
  return adopted || fail(why, "flemma.nvim's settings: %s", why->message) ? self.layer : NULL;
}

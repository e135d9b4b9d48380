#include "policy/approval.h"

#include "policy/validate.h"

struct frontmatter_edits {
  bool assigned, removed;
};

static struct frontmatter_edits read_frontmatter(struct arena *arena, const struct policy *policy,
                                                 const struct value *tool) {
  struct frontmatter_edits found = {0};
  list_each(layer, &policy->layers) {
    list_each(edit, &(*layer)->edits) {
      if ((*layer)->frontmatter && edit->key == KEY_AUTO_APPROVE) {
        const struct value *removals = value_get_items(edit->value, operator_names[OPERATOR_REMOVE]);
        found.assigned |= !value_has_operators(edit->value) || value_get(edit->value, operator_names[OPERATOR_SET]);
        found.removed |= value_contains(policy_expand_presets(arena, policy, removals), tool);
      }
    }
  }
  return found;
}

const struct value *approval_facts(struct arena *arena, const struct policy *policy, const struct policy *beneath,
                                   const char *tool) {
  const struct value *name = value_string(arena, tool), *configured = policy_value(beneath, KEY_AUTO_APPROVE);
  const struct value *approved = policy_expand_presets(arena, policy, policy_value(policy, KEY_AUTO_APPROVE));
  struct frontmatter_edits edits = read_frontmatter(arena, policy, name);
  bool listed = value_contains(approved, name), removed = edits.removed && !listed;
  /* A list that frontmatter only edits does not displace the user's function. */
  bool callback = configured->type == VALUE_OPAQUE && !edits.assigned;

  struct value *facts = value_map(arena), *modules = value_list(arena);
  list_each(item, approved) {
    if (strchr(item->value->string, '.')) {
      value_append(arena, modules, item->value);
    }
  }
  if (listed) {
    bool inherited = value_contains(policy_expand_presets(arena, beneath, configured), name);
    value_set_string(arena, facts, "listed", inherited ? "config" : "frontmatter");
  }
  value_set_boolean(arena, facts, "removed", removed);
  value_set_boolean(arena, facts, "assigned", edits.assigned);
  value_set_boolean(arena, facts, "configured", callback || approved->count > 0);
  value_set(arena, facts, "callback", callback ? configured : NULL);
  value_set(arena, facts, "modules", modules);
  return facts;
}

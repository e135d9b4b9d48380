/* From the entries of rw_paths to rules. */
#include "rules/rules.h"

#include "rules/broad_paths.h"

/* A link on the way that a command could have made, through some other entry. */
static const struct node *replaceable_link(const struct places *places, const struct place *place) {
  list_each(detour, &place->walk.detours) {
    list_each(other, places) {
      if ((*detour)->kind == NODE_LINK && other->walk.node != place->walk.node &&
          node_contains(other->walk.node, *detour)) {
        return *detour;
      }
    }
  }
  return NULL;
}

static bool stays_inside(const struct places *places, const struct node *node) {
  list_each(other, places) {
    if (node_contains(other->walk.node, node) && !replaceable_link(places, other)) {
      return true;
    }
  }
  return false;
}

static void accept_entry(struct plan *plan, const struct place *place) {
  const struct node *node = place->walk.node;
  struct rule rule = {
      .access = ACCESS_WRITE,
      .key = KEY_RW_PATHS,
      .layer = item_origin(place->entry),
      .reason = place->entry->string,
      .create = plan->home->kind == NODE_DIRECTORY && plan->home->parent && node_contains(plan->home, node) &&
                !item_is_granted(place->entry), /* which may have been a file */
  };
  list_push(plan->arena, &plan->writable, node);
  plan_grant(plan, rule, &place->walk);
}

void add_writable_paths(struct plan *plan) {
  struct places listed = places_of(plan, policy_value(plan->policy, KEY_RW_PATHS));
  struct places places = intended_places(plan, &listed);
  if (policy_is(plan->policy, KEY_HOME, "write")) {
    struct value *home = value_string(plan->arena, "home = \"write\"");
    home->origin = plan->policy->settings[KEY_HOME].layer;
    list_push(plan->arena, &places, (struct place){home, walk_path(plan->host, host_home(plan->host))});
  }
  const struct node *harmless = NULL; /* a link such as /home is on the way to thousands */
  list_each(place, &places) {
    const struct node *const *only = place->walk.detours.count == 1 ? place->walk.detours.items : NULL;
    const struct node *link = only && *only == harmless ? NULL : replaceable_link(&places, place);
    harmless = only && !link && !node_contains(place->walk.node, *only) ? *only : harmless;
    if (link && !stays_inside(&places, place->walk.node)) {
      plan_notice(
          plan, true,
          text_format(plan->arena,
                      "%s is refused: it leaves the writable paths through %s, a link that a command could have "
                      "made. If you mean %s, list that in rw_paths",
                      place->entry->string, link->path, place->walk.node->path));
    } else if (floor_permits(plan, KEY_RW_PATHS, place)) {
      accept_entry(plan, place);
    }
  }
}

bool plan_lists_writable(const struct plan *plan, const struct node *node) {
  list_each(root, &plan->writable) {
    if (node_contains(*root, node) && !is_kept_from(plan, *root, node)) {
      return true;
    }
  }
  return false;
}

/* Spelling out the default list, as people do when they copy an example, replaces nothing. */
static bool is_replaced(struct arena *arena, const struct policy *policy) {
  if (!policy || !policy->settings[KEY_RW_PATHS].replaced_by) {
    return false;
  }
  const struct value *usual = schema_default(arena, KEY_RW_PATHS);
  list_each(entry, usual) {
    if (!value_contains(policy_value(policy, KEY_RW_PATHS), entry->value)) {
      return true;
    }
  }
  return false;
}

bool plan_derives_grants(const struct plan *plan) {
  return !is_replaced(plan->arena, plan->policy) && !is_replaced(plan->arena, plan->policy->floor);
}

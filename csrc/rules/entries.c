#include "rules/entries.h"

#include "policy/entry.h"
#include "rules/rules.h"

struct strings entry_spellings(const struct plan *plan, const char *entry) {
  struct strings spellings = {0};
  const char *tilde = strchr(entry, '~');
  list_push(plan->arena, &spellings, entry);
  if (!tilde || (tilde != entry && tilde[-1] != '-') || (tilde[1] && !strchr("/}", tilde[1]))) {
    return spellings;
  }
  struct strings rest = text_split(plan->arena, tilde + 1, '}');
  const char *tail = tilde == entry ? tilde + 1 : strings_join(plan->arena, &rest, ""), *account = host_account_home();
  /* "${XDG_CONFIG_HOME:-~/.config}/gh" gives the usual place too, wherever the variable points. */
  strings_add_once(plan->arena, &spellings, text_format(plan->arena, "~%s", tail));
  if (account && !text_equal(account, host_home(plan->host))) {
    list_push(plan->arena, &spellings, text_format(plan->arena, "%s%s", entry_literal(plan->arena, account), tail));
  }
  return spellings;
}

static void add_place(struct plan *plan, struct places *places, const struct value *entry) {
  struct failure why;
  const char *path = plan_expand(plan->host, entry->string, &why);
  struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
  if (!path || walk.error) {
    if (!item_is_builtin(entry)) {
      plan_notice(
          plan, false,
          text_format(plan->arena, "%s is left out: %s", entry->string, path ? strerror(walk.error) : why.message));
    }
    return;
  }
  if (text_after(entry->string, "urn:flemma:buffer")) { /* the chat file may itself be a link */
    struct walk to_file = walk_path(plan->host, plan->host->chat_file);
    list_each(detour, &to_file.detours) {
      list_push(plan->arena, &walk.detours, *detour);
    }
  }
  list_push(plan->arena, places, (struct place){entry, walk});
}

struct places places_of(struct plan *plan, const struct value *entries) {
  struct places places = {0};
  list_each(entry, entries) {
    add_place(plan, &places, entry->value);
  }
  return places;
}

/* What the admin allows beneath ~ must not move with $HOME. */
static const char *with_account_home(struct arena *arena, const char *entry) {
  const char *account = text_equal(entry, "~") || text_after(entry, "~/") ? host_account_home() : NULL;
  return account ? text_format(arena, "%s%s", entry_literal(arena, account), entry + 1) : entry;
}

bool floor_permits(struct plan *plan, enum key_id key, const struct place *place) {
  const struct value *floor = policy_floor(plan->policy, key);
  if (!floor || floor->type != VALUE_LIST) {
    return true;
  }
  list_each(entry, floor) {
    struct failure unused;
    const char *path = plan_expand(plan->host, with_account_home(plan->arena, entry->value->string), &unused);
    struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
    if (walk.node && !walk.error && node_contains(walk.node, place->walk.node)) {
      return true;
    }
  }
  if (!item_is_builtin(place->entry) || key == KEY_PROJECT_PARENTS) {
    plan_notice(plan, true,
                text_format(plan->arena, "%s: %s is left out, since the admin floor (%s) does not allow it",
                            schema_short_name(key), place->entry->string, plan->policy->layers.items[0]->name));
  }
  return false;
}

const struct node *replaceable_link_in(const struct plan *plan, const struct walk *walk) {
  list_each(detour, &walk->detours) {
    if ((*detour)->kind == NODE_LINK && plan_lists_writable(plan, *detour)) {
      return *detour;
    }
  }
  return NULL;
}

void plan_grant(struct plan *plan, struct rule rule, const struct walk *walk) {
  rule.node = walk->node;
  plan_add(plan, rule);
  list_each(detour, &walk->detours) {
    if ((*detour)->kind == NODE_LINK && (walk->node->kind != NODE_MISSING || rule.create)) {
      plan_add(plan, (struct rule){*detour, RULE_SHOW, ACCESS_READ, rule.key, rule.layer, "a link to a listed path"});
    }
  }
}

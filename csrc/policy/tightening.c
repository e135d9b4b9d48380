#include "policy/tightening.h"

/* Whether the list has an item that the other lacks, among those that are exceptions or those that are not. */
static bool has_more(const struct value *list, const struct value *other, bool exceptions) {
  list_each(item, list) {
    if ((*item->value->string == '!') == exceptions && !value_contains(other, item->value)) {
      return true;
    }
  }
  return false;
}

static bool tightens(enum key_id key, const struct value *old, const struct value *new) {
  if (value_equal(old, new)) {
    return false;
  }
  if (schema[key].flags & KEY_ONLY_CONFINED) {
    return new->boolean;
  }
  switch (key) {
  case KEY_PROFILE:
    return text_index(WORDS("off", "default"), new->string) < 0;

  case KEY_RO_PATHS:
  case KEY_BWRAP_EXTRA_ARGS:
    return has_more(new, old, false);
  case KEY_CREDENTIALS:
  case KEY_ENV_SET: /* it may point a tool away from the user's credentials */
    return true;
  case KEY_TRUST_FRONTMATTER:
    return false;
  default:
    break;
  }
  if (schema[key].stricter == STRICTER_MORE) {
    return has_more(new, old, false) || has_more(old, new, true);
  }
  if (schema[key].stricter == STRICTER_FEWER) { /* true is every socket */
    return !new->boolean && (old->boolean || has_more(old, new, false));
  }
  return schema_is_looser(key, old, new);
}

enum key_id policy_tightened_key(struct arena *arena, const struct policy *policy) {
  for (size_t count = 0; count < policy->layers.count; count++) {
    const struct policy *weaker = policy_merge(arena, &(struct layers){policy->layers.items, count, count});
    for (enum key_id key = 0; key < KEY_COUNT; key++) {
      if (text_after(schema[key].name, "sandbox.") && !text_after(schema[key].name, "sandbox.image.") &&
          tightens(key, policy_value(weaker, key), policy_value(policy, key))) {
        return key;
      }
    }
  }
  return KEY_COUNT;
}

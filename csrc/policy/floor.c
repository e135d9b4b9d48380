#include "policy/floor.h"

#include "base/json.h"

/* Through these a user could replace the enforcement itself. */
static bool steers_backend(enum key_id key) {
  return text_after(schema[key].name, "sandbox.backends.") && schema[key].type != TYPE_TABLES;
}

bool floor_binds_backends(const struct policy *policy) {
  for (enum key_id key = 0; policy->floor && key < KEY_COUNT; key++) {
    const struct value *value = policy_floor(policy, key);
    if (value && (key == KEY_ENABLED ? value->boolean : text_after(schema[key].name, "sandbox.policy.") != NULL)) {
      return true;
    }
  }
  return false;
}

bool floor_demands(const struct policy *policy, enum key_id key) {
  const struct value *value = policy_floor(policy, key);
  if (!value || value->type == VALUE_NUMBER) {
    return value && value->number > 0;
  }
  return value->type != VALUE_BOOLEAN || value->boolean == (schema[key].stricter == STRICTER_TRUE);
}

bool floor_restricts_ports(const struct policy *policy, enum key_id key) {
  const struct policy *floor = policy->floor;
  return floor && (policy_floor(policy, key) || policy_floor(policy, KEY_NET_BLOCK) ||
                   !policy_flag(floor, KEY_NETWORK) || !policy_is(floor, KEY_NET_MODE, "open"));
}

static void restore(struct arena *arena, struct policy *policy, enum key_id key, const struct value *value,
                    const char *what) {
  struct setting *setting = &policy->settings[key];
  const char *floor = policy->layers.items[0]->name;
  list_push(arena, &policy->restored,
            text_format(arena, "%s: %s, which %s had changed, is restored by the admin floor (%s)",
                        schema_short_name(key), what, setting->layer, floor));
  setting->value = value;
  setting->layer = floor;
}

static void restore_whole(struct arena *arena, struct policy *policy, enum key_id key) {
  const struct value *value = policy_value(policy->floor, key);
  restore(arena, policy, key, value, json_write(arena, value));
}

static void restore_members(struct arena *arena, struct policy *policy, enum key_id key, const struct value *floor) {
  struct value *value = value_copy(arena, policy_value(policy, key));
  struct strings missing = {0};
  value->type = floor->count > 0 ? floor->type : value->type;
  list_each(member, floor) {
    if (member->key ? !value_equal(value_get(value, member->key), member->value)
                    : !value_contains(value, member->value)) {
      member->key ? value_set(arena, value, member->key, member->value) : value_append(arena, value, member->value);
      list_push(arena, &missing, member->key ? member->key : member->value->string);
    }
  }
  if (missing.count > 0) {
    restore(arena, policy, key, value,
            missing.count > 3 ? text_format(arena, "%s and %zu more", missing.items[0], missing.count - 1)
                              : strings_join(arena, &missing, ", "));
  }
}

static void enforce(struct arena *arena, struct policy *policy, enum key_id key, const struct value *floor) {
  const struct value *value = policy_value(policy, key);
  if (schema[key].stricter == STRICTER_MORE || key == KEY_RO_PATHS || key == KEY_ENV_SET || key == KEY_CREDENTIALS ||
      key == KEY_MODULES) {
    restore_members(arena, policy, key, floor);
    return;
  }
  bool pinned = schema[key].stricter == STRICTER_UNKNOWN && !value_equal(value, floor);
  bool all_sockets = key == KEY_SOCKETS && value->boolean && !floor->boolean;
  if (pinned || all_sockets || schema_is_looser(key, value, floor)) {
    restore_whole(arena, policy, key);
  }
}

/* The admin's mode and blocks would mean nothing if the user could open the network, or fall back to an open one. */
static void keep_network_closed(struct arena *arena, struct policy *policy) {
  const struct value *mode = policy_floor(policy, KEY_NET_MODE), *blocks = policy_floor(policy, KEY_NET_BLOCK);
  bool blocking = blocks && blocks->count > 0;
  if (blocking && policy_is(policy, KEY_NET_MODE, "open")) {
    policy->settings[KEY_NET_MODE] = (struct setting){value_string(arena, "filtered"), policy->layers.items[0]->name};
  }
  if ((blocking || (mode && !text_equal(mode->string, "open"))) && !policy_floor(policy, KEY_NET_FALLBACK) &&
      policy_is(policy, KEY_NET_FALLBACK, "open")) {
    restore(arena, policy, KEY_NET_FALLBACK, value_string(arena, "stricter"), "a fallback that cannot open");
  }
  if (policy->floor && policy_frees_unlisted_hosts(arena, policy, policy->floor)) {
    restore_whole(arena, policy, KEY_NET_ASK);
  }
}

void floor_enforce(struct arena *arena, struct policy *policy) {
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const struct value *floor = policy_floor(policy, key);
    if (floor && text_after(schema[key].name, "sandbox.")) {
      enforce(arena, policy, key, floor);
    }
  }
  keep_network_closed(arena, policy);
  if (!floor_binds_backends(policy)) {
    return;
  }
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (steers_backend(key) && !value_equal(policy_value(policy, key), policy_value(policy->floor, key))) {
      restore_whole(arena, policy, key);
    }
  }
  /* With its capabilities, root could take every mount down again. */
  if (schema_is_looser(KEY_ALLOW_PRIVILEGED, policy_value(policy, KEY_ALLOW_PRIVILEGED),
                       policy_value(policy->floor, KEY_ALLOW_PRIVILEGED))) {
    restore_whole(arena, policy, KEY_ALLOW_PRIVILEGED);
  }
}

/* What was asked for: the layers, merged. Merging cannot fail, since every layer is already valid. */
#pragma once

#include "policy/layer.h"

struct setting {
  const struct value *value;
  const char *layer;       /* the last one that touched it */
  const char *replaced_by; /* the last one that replaced it rather than edit it, or NULL */
};

struct policy {
  struct layers layers;
  struct setting settings[KEY_COUNT];
  const struct policy *floor; /* the admin's layer alone, or NULL */
  struct strings restored;    /* a sentence for each value that the floor put back */
  bool read_only;             /* whatever the settings grant is only readable; see request_forbid_writes */
};

extern const char *const default_layer;
/* The names of the layers that grants make: a project's, a chat's, and any other sandbox's. */
extern const char *const grant_layers[];

const struct policy *policy_merge(struct arena *arena, const struct layers *layers);

static inline const struct value *policy_value(const struct policy *policy, enum key_id key) {
  return policy->settings[key].value;
}

static inline bool policy_flag(const struct policy *policy, enum key_id key) {
  return policy_value(policy, key)->boolean;
}

static inline const char *policy_string(const struct policy *policy, enum key_id key) {
  return policy_value(policy, key)->string;
}

static inline double policy_number(const struct policy *policy, enum key_id key) {
  return policy_value(policy, key)->number;
}

static inline bool policy_is(const struct policy *policy, enum key_id key, const char *choice) {
  return text_equal(policy_string(policy, key), choice);
}

static inline bool policy_uses_image(const struct policy *policy) {
  return policy_is(policy, KEY_ROOT, "image") || policy_is(policy, KEY_BACKEND, "podman");
}

/* The value that the admin has set for a key, or NULL. */
static inline const struct value *policy_floor(const struct policy *policy, enum key_id key) {
  return policy->floor && policy->floor->settings[key].layer != default_layer ? policy_value(policy->floor, key) : NULL;
}

/* Asking is what holds unlisted hosts back, so to stop it is stricter only together with a block on everything. */
static inline bool policy_frees_unlisted_hosts(struct arena *arena, const struct policy *policy,
                                               const struct policy *before) {
  return policy_flag(before, KEY_NET_ASK) && !policy_flag(policy, KEY_NET_ASK) &&
         !value_contains(policy_value(policy, KEY_NET_BLOCK), value_string(arena, "*"));
}

/* Whether an item of a list is ours rather than the user's, so that its absence is no news. */
static inline bool item_is_builtin(const struct value *item) {
  return !item->origin || text_after(item->origin, "profile ") || text_after(item->origin, "agent ");
}

static inline bool item_is_granted(const struct value *item) {
  return item->origin && text_index(grant_layers, item->origin) >= 0;
}

/* The layer that supplied an item of a list. */
static inline const char *item_origin(const struct value *item) {
  return item->origin ? item->origin : default_layer;
}

/* The settings beneath a group ("" for all) as nested tables. */
const struct value *policy_table(struct arena *arena, const struct policy *policy, const char *group);
/* A list of approvals with its presets replaced by their tools. */
const struct value *policy_expand_presets(struct arena *arena, const struct policy *policy, const struct value *list);

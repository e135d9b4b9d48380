/* What admitting an agent does to the policy. It is all in layers, so status names it and the admin floor bounds it. */
#include "feature/agent/agent.h"

#include "base/path.h"
#include "feature/agent/config/local.h"
#include "feature/agent/config/references.h"
#include "feature/agent/credentials/admit.h"
#include "os/platform.h"
#include "plan/environment.h"
#include "policy/entry.h"
#include "policy/profile.h"

#include <fnmatch.h>

enum { COOLDOWN_DAYS = 14 };

static const char state_layout[] = "v1";

/* Away from Linux, only a container confines. */
static const char *default_profile(void) {
  return platform_is_linux() ? "hardened" : "container";
}

static bool names_profile(const struct policy *policy) {
  return policy->settings[KEY_PROFILE].layer != default_layer;
}

const char *agent_states(struct host *host) {
  return host_own(host, BASE_STATE, "agents");
}

const char *agent_record(struct host *host, const struct admission *admission) {
  return text_format(host->arena, "%s/generated/%s%s.json", agent_states(host), admission->agent.name,
                     admission->in_image ? ".image" : "");
}

bool agent_find(struct host *host, const struct policy *policy, const char *name, struct admission *admission,
                struct failure *why) {
  if (!agent_define(host->arena, policy, name, &admission->agent, why)) {
    return false;
  }
  const char *program = admission->agent.command[0];
  admission->in_image = policy_flag(policy, KEY_ENABLED) &&
                        (policy_uses_image(policy) || (!names_profile(policy) && !platform_is_linux()));
  admission->state =
      admission->in_image
          ? OWN_STATE
          : text_format(host->arena, "%s/%s/%s", walk_path(host, agent_states(host)).node->path, state_layout, name);
  admission->program = admission->in_image ? program : agent_locate(host, program);
  return true;
}

const char *agent_with_state(struct arena *arena, const char *word, const char *state) {
  static const char mark[] = "{state}";
  const char *at = strstr(word, mark);
  return at ? text_format(arena, "%.*s%s%s", (int)(at - word), word, state,
                          agent_with_state(arena, at + strlen(mark), state))
            : word;
}

const char *agent_variable(struct host *host, const struct policy *policy, const char *name) {
  return environment_secret(&(struct plan){.arena = host->arena, .host = host, .policy = policy}, name);
}

const char *agent_credential(struct host *host, const struct policy *policy, const struct admission *admission) {
  const struct agent *agent = &admission->agent;
  words_each(key, agent->keys) {
    bool withheld = policy->floor && environment_blocks(policy->floor, *key);
    if ((agent_variable(host, policy, *key) && !withheld) || value_get(policy_value(policy, KEY_ENV_SET), *key) ||
        value_get(value_get(policy_value(policy, KEY_CREDENTIALS), *key), "command")) {
      return "key";
    }
  }
  if (admission->has_key_in_settings) {
    return "key";
  }
  bool logged_in =
      agent->login && walk_path(host, path_join(host->arena, admission->state, agent->login)).node->kind == NODE_FILE;
  return logged_in ? "login" : NULL;
}

static bool assign(struct arena *arena, struct layer *layer, enum key_id key, const struct value *value,
                   struct failure *why) {
  return layer_assign(arena, layer, schema[key].name, value, NULL, why) ||
         fail(why, "%s: %s", layer->name, why->message);
}

static bool append(struct arena *arena, struct layer *layer, enum key_id key, const char *const *words,
                   struct failure *why) {
  struct value *operation = value_map(arena);
  value_set(arena, operation, "$append", value_from_strings(arena, words));
  return assign(arena, layer, key, operation, why);
}

static const struct value *variables_of(struct arena *arena, const struct admission *admission) {
  struct value *variables = value_map(arena);
  words_each(pair, admission->agent.variables) {
    size_t length = strcspn(*pair, "=");
    value_set_string(arena, variables, text_slice(arena, *pair, length),
                     agent_with_state(arena, *pair + length + 1, entry_literal(arena, admission->state)));
  }
  return variables;
}

/* Every agent's, since an unconfined run of any of them would obey what this one planted. */
static bool gather_places(struct host *host, const struct policy *policy, const struct agent *admitted,
                          struct strings *hidden, struct failure *why) {
  struct strings names = agent_names(host->arena, policy);
  list_each(name, &names) {
    struct agent agent;
    if (!agent_define(host->arena, policy, *name, &agent, why)) {
      return false;
    }
    words_each(place, agent.places) {
      bool covered = admitted->fixed_place && text_equal(admitted->fixed_place, *place);
      if (!covered && (!admitted->reads || text_index(admitted->reads, *place) < 0)) {
        strings_add_once(host->arena, hidden, *place);
      }
    }
  }
  return true;
}

/* Whatever the profile, no credential but the agent's own enters. */
static void add_secrecy(struct arena *arena, struct layer *layer) {
  list_each(edit, &profile_layer(arena, default_profile())->edits) {
    if (edit->key == KEY_HIDDEN_PATHS || edit->key == KEY_ENV_BLOCK) {
      list_push(arena, &layer->edits, *edit);
    }
  }
}

static bool fill_defaults(struct host *host, const struct policy *policy, const struct admission *admission,
                          struct layer *layer, struct failure *why) {
  struct arena *arena = host->arena;
  struct strings hidden = {0};
  if (names_profile(policy)) {
    add_secrecy(arena, layer);
  } else if (!assign(arena, layer, KEY_PROFILE, value_string(arena, default_profile()), why)) {
    return false;
  }
  return gather_places(host, policy, &admission->agent, &hidden, why) &&
         append(arena, layer, KEY_HIDDEN_PATHS, hidden.items, why) &&
         append(arena, layer, KEY_COMMANDS_DENY, WORDS("all"), why) &&
         assign(arena, layer, KEY_COOLDOWN_DAYS, value_number(arena, COOLDOWN_DAYS), why) &&
         assign(arena, layer, KEY_ENV_SET, variables_of(arena, admission), why);
}

static void add_if_present(struct host *host, struct strings *entries, const char *path) {
  if (path && walk_path(host, path).node->kind != NODE_MISSING) {
    strings_add_once(host->arena, entries, entry_literal(host->arena, path));
  }
}

/* The agent can do without these, so the user's own word on one stands. */
static struct strings unblocked(struct arena *arena, const struct policy *policy, const char *const *names) {
  struct strings kept = {0};
  words_each(name, names) {
    bool blocked = false;
    list_each(pattern, policy_value(policy, KEY_ENV_BLOCK)) {
      blocked |= !item_is_builtin(pattern->value) && fnmatch(pattern->value->string, *name, 0) == 0;
    }
    strings_add(arena, &kept, blocked ? NULL : *name);
  }
  return kept;
}

static bool fill_needs(const struct trust *trust, const struct policy *policy, const struct admission *admission,
                       struct layer *layer, struct failure *why) {
  struct host *host = trust->host;
  const struct agent *agent = &admission->agent;
  if (!append(host->arena, layer, KEY_ENV_ALLOW, agent->keys, why) ||
      !append(host->arena, layer, KEY_ENV_ALLOW, unblocked(host->arena, policy, agent->passes).items, why)) {
    return false;
  }
  if (admission->in_image) { /* which has the program, and passes on only the variables that are named */
    return append(host->arena, layer, KEY_ENV_ALLOW, agent->urls, why);
  }
  struct strings readable = {0}, installation = agent_installation(host, admission->program);
  list_each(path, &installation) {
    add_if_present(host, &readable, *path);
  }
  struct references references = agent_references(trust, agent, admission->key_helper);
  strings_extend(host->arena, &readable, references.readable.items);
  return append(host->arena, layer, KEY_RO_PATHS, readable.items, why) &&
         append(host->arena, layer, KEY_HIDDEN_PATHS, references.hidden.items, why);
}

/* The container profile has a network for an agent alone, and only if nobody has said otherwise. */
static bool needs_network(const struct policy *policy) {
  list_each(layer, &policy->layers) {
    list_each(edit, &(*layer)->edits) {
      if (edit->key == KEY_NETWORK) {
        return false;
      }
    }
  }
  return policy_is(policy, KEY_PROFILE, "container");
}

/* A true or a false of the user's wipes out the fields beneath it, so those that the user leaves unsaid come again. */
static bool add_credentials(struct arena *arena, const struct policy *policy, const struct value *entries,
                            struct layer *defaults, struct layer *needs, struct failure *why) {
  struct value *unsaid = value_map(arena);
  list_each(entry, entries) {
    const struct value *users = value_get(policy_value(policy, KEY_CREDENTIALS), entry->key);
    struct value *fields = value_map(arena);
    list_each(field, entry->value) {
      value_set(arena, fields, field->key, value_get(users, field->key) ? NULL : field->value);
    }
    value_set(arena, unsaid, entry->key, users ? fields : NULL);
  }
  return (entries->count == 0 || assign(arena, defaults, KEY_CREDENTIALS, entries, why)) &&
         (unsaid->count == 0 || assign(arena, needs, KEY_CREDENTIALS, unsaid, why));
}

bool agent_admit(struct host *host, struct admission *admission, struct layers *layers, struct failure *why) {
  struct arena *arena = host->arena;
  const struct policy *policy = policy_merge(arena, layers);
  const char *name = text_format(arena, "agent %s", admission->agent.name);
  struct layer *defaults = layer_new(arena, name, false);
  struct layer *needs = layer_new(arena, text_format(arena, "%s's needs", name), false);
  struct trust trust = trust_new(host, policy);
  if (!fill_defaults(host, policy, admission, defaults, why)) {
    return false;
  }
  struct layers all = {0};
  size_t place = policy->floor != NULL;
  for (size_t i = 0; i <= layers->count; i++) {
    if (i == place) {
      list_push(arena, &all, defaults);
    }
    list_push(arena, &all, i < layers->count ? layers->items[i] : needs);
  }
  admission->key_helper = credentials_key_helper(&trust, &all, admission);
  if (!fill_needs(&trust, policy, admission, needs, why)) {
    return false;
  }
  *layers = all;
  host->agent = admission->agent.name;
  host->agent_state = admission->state;
  const char *fixed_place = admission->agent.fixed_place;
  host->agent_place = fixed_place ? plan_expand(host, fixed_place, &(struct failure){0}) : NULL;
  local_settings_admit(host, admission);
  host->executable_tmp = admission->agent.executable_tmp;
  policy = policy_merge(arena, layers);
  return add_credentials(arena, policy, credentials_admit(&trust, policy, admission), defaults, needs, why) &&
         (!needs_network(policy) || assign(arena, needs, KEY_NETWORK, value_boolean(arena, true), why));
}

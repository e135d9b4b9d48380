/* policy.credentials. The Plan holds what each is for, and never its value. */
#include "rules/rules.h"

#include "plan/environment.h"

/* The admin has said where its value may go. */
static bool is_admins(const struct plan *plan, const char *variable) {
  list_each(entry, policy_value(plan->policy->floor, KEY_CREDENTIALS)) {
    struct credential credential;
    if (credential_read(plan->arena, entry->key, entry->value, &credential, &(struct failure){0}) &&
        strings_contain(&credential.variables, variable)) {
      return true;
    }
  }
  return false;
}

static const char *blocked_variable(const struct plan *plan, const struct credential *credential) {
  list_each(name, &credential->variables) {
    if (plan->policy->floor && (environment_blocks(plan->policy->floor, *name) || is_admins(plan, *name))) {
      return *name;
    }
  }
  return NULL;
}

/* A change to an agent's login says nothing to a launch that has no such login. */
static bool awaits_its_agent(const struct member *entry) {
  return text_ends_with(entry->key, "-login") && !value_get(entry->value, "token_urls") &&
         !value_get(entry->value, "variables");
}

bool add_credentials(struct plan *plan, struct failure *why) {
  const struct value *demanded = policy_floor(plan->policy, KEY_CREDENTIALS);
  list_each(entry, policy_value(plan->policy, KEY_CREDENTIALS)) {
    struct credential credential;
    if ((entry->value->type == VALUE_BOOLEAN && !entry->value->boolean) || awaits_its_agent(entry)) {
      continue;
    }
    if (!credential_read(plan->arena, entry->key, entry->value, &credential, why)) {
      return false;
    }
    const char *blocked = value_get(demanded, entry->key) ? NULL : blocked_variable(plan, &credential);
    if (blocked) {
      plan_notice(plan, !item_is_builtin(entry->value),
                  text_format(plan->arena, "policy.credentials.%s is left out, since the admin floor blocks %s",
                              entry->key, blocked));
    } else {
      list_push(plan->arena, &plan->credentials, credential);
    }
  }
  plan->relies_on[KEY_CREDENTIALS] = plan->credentials.count > 0;
  return true;
}

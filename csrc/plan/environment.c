#include "plan/environment.h"

#include "base/environ.h"
#include "plan/container.h"
#include "plan/rules.h"
#include "policy/entry.h"

#include <fnmatch.h>
#include <stdio.h>

static bool matches(const struct value *patterns, const char *name) {
  list_each(item, patterns) {
    const char *pattern = item->value->string;
    char bare[256];
    size_t length = strlen(pattern);
    bool any_case = text_ends_with(pattern, "/i") && length < sizeof bare;
    if (any_case) {
      (void)snprintf(bare, sizeof bare, "%.*s", (int)length - 2, pattern);
    }
    if (fnmatch(any_case ? bare : pattern, name, any_case ? FNM_CASEFOLD : 0) == 0) {
      return true;
    }
  }
  return false;
}

static bool blocked_by(const struct policy *policy, const char *name) {
  return policy && matches(policy_value(policy, KEY_ENV_BLOCK), name) &&
         !matches(policy_value(policy, KEY_ENV_ALLOW), name);
}

bool environment_blocks(const struct policy *policy, const char *name) {
  return blocked_by(policy, name) || blocked_by(policy->floor, name);
}

void notice_overruled_variables(struct plan *plan) {
  const struct policy *policy = plan->policy;
  for (char **variable = environ; policy->floor && policy_value(policy, KEY_ENV_ALLOW)->count > 0 && *variable;
       variable++) {
    const char *name = text_slice(plan->arena, *variable, strcspn(*variable, "="));
    if (blocked_by(policy->floor, name) && !blocked_by(policy, name)) {
      plan_notice(plan, true,
                  text_format(plan->arena, "policy.env.allow: %s stays blocked by the admin floor (%s)", name,
                              policy->layers.items[0]->name));
    }
  }
}

struct source {
  const struct plan *plan;
  const char *const *variables;
};

/* What the admin has blocked cannot come back under another name. */
static const char *variable_part(void *context, const char *name) {
  const struct source *source = context;
  for (const char *const *variable = source->variables; *variable; variable++) {
    const char *rest = text_after(*variable, name);
    if (rest && *rest == '=') {
      return blocked_by(source->plan->policy->floor, name) ? NULL : rest + 1;
    }
  }
  return NULL;
}

static const char *home_part(void *context, const char *user) {
  return host_home_of(((const struct source *)context)->plan->host, user);
}

static const char *urn_part(void *context, enum urn urn) {
  struct failure unused;
  return plan_expand(((const struct source *)context)->plan->host, urn_names[urn], &unused);
}

bool environment_build(const struct plan *plan, struct environment *environment, struct failure *why) {
  struct arena *arena = plan->arena;
  const struct strings *loaded = &plan->host->module_environment;
  struct source source = {plan, loaded->count > 0 ? loaded->items : (const char *const *)environ};
  *environment = (struct environment){0};
  for (const char *const *variable = source.variables; *variable; variable++) {
    const char *name = text_slice(arena, *variable, strcspn(*variable, "="));
    bool foreign =
        plan->image && !variable_suits_image(name) && !matches(policy_value(plan->policy, KEY_ENV_ALLOW), name);
    bool blocked = foreign || environment_blocks(plan->policy, name);
    environment->removed += blocked;
    if (!blocked && !strings_contain(&plan->unset, name)) {
      list_push(arena, &environment->kept, *variable);
    }
  }
  list_each(variable, policy_value(plan->policy, KEY_ENV_SET)) {
    struct entry_source parts = {&source, variable_part, home_part, urn_part, .allows_empty = true};
    const char *text = entry_expand(arena, variable->value->string, &parts, why);
    if (!text) {
      return fail(why, "policy.env.set: cannot expand %s, since %s; write ${NAME:-default}, or $$ for a dollar sign",
                  variable->key, why->message);
    }
    list_push(arena, &environment->added, text_format(arena, "%s=%s", variable->key, text));
  }
  return true;
}

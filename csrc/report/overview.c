#include "report/overview.h"

#include "backend/sockets.h"
#include "base/path.h"
#include "plan/feature.h"

struct overview {
  struct arena *arena;
  const struct plan *plan;
  const struct selection *selection;
  struct strings safe, at_risk;
};

/* Nothing is promised for a setting that the backend enforces only in part. */
static bool is_lost(const struct overview *self, enum key_id key) {
  const char *prefix = text_format(self->arena, "%s:", schema_short_name(key));
  list_each(loss, &self->selection->losses) {
    if (text_after(*loss, prefix)) {
      return true;
    }
  }
  return false;
}

static bool holds(const struct overview *self, enum key_id guard) {
  return policy_flag(self->plan->policy, guard) && !is_lost(self, guard);
}

/* "a, b and c", or "a, b, c and 5 more". The names are not empty. */
static const char *enumerate(struct arena *arena, const struct strings *names) {
  enum { MOST_NAMED = 4 };
  bool cut = names->count > MOST_NAMED;
  struct strings first = {0};
  for (size_t i = 0; i < (cut ? MOST_NAMED : names->count) - 1; i++) {
    list_push(arena, &first, names->items[i]);
  }
  const char *last = cut ? text_format(arena, "%zu more", names->count - first.count) : names->items[first.count];
  return first.count > 0 ? text_format(arena, "%s and %s", strings_join(arena, &first, ", "), last) : last;
}

/* The format has one %s, for the names. With no names there is no sentence. */
#define say_of(self, list, format, names)                                                                              \
  strings_add((self)->arena, &(self)->list,                                                                            \
              (names)->count > 0 ? text_format((self)->arena, format, enumerate((self)->arena, (names))) : NULL)
#define say(self, list, sentence) strings_add((self)->arena, &(self)->list, (sentence))

static const char *name_of(const struct plan *plan, const struct node *node) {
  return node == plan->home ? "your home directory" : path_shorten(plan->arena, plan->home->path, node->path);
}

/* The workspace comes first. Sockets, devices and the parts of every sandbox are left out. */
static struct strings places(const struct plan *plan, bool (*wanted)(const struct plan *, const struct region *)) {
  struct strings first = {0}, rest = {0};
  list_each(region, &plan->regions) {
    bool is_workspace = region->node == plan->workspace;
    if ((region->boundary || is_workspace) && !rule_has(region->rule, TRAIT_FIXTURE | TRAIT_SOCKET | TRAIT_VOLATILE) &&
        wanted(plan, region)) {
      strings_add(plan->arena, is_workspace ? &first : &rest, name_of(plan, region->node));
    }
  }
  list_each(name, &rest) {
    list_push(plan->arena, &first, *name);
  }
  return first;
}

/* The project's own caches are ours, and hold none of the user's files. */
static bool is_written_directly(const struct plan *plan, const struct region *region) {
  const char *cache = plan_own_cache(plan);
  return region->access == ACCESS_WRITE && !region_is_staged(plan, region) &&
         !(cache && text_equal(cache, region->node->path));
}

static bool is_overlaid(const struct plan *plan, const struct region *region) {
  return region->rule->overlay && region->rule->overlay->node == region->node && !plan->policy->read_only;
}

static bool is_private_tmp(const struct plan *plan, const struct region *region) {
  (void)plan;
  return region->access == ACCESS_PRIVATE && rule_has(region->rule, TRAIT_PRIVATE_TMP);
}

/* The same guard hides some of our own state. */
static bool is_credential(const struct plan *plan, const struct region *region) {
  return !access_reaches_host(region->access) && rule_has(region->rule, TRAIT_CREDENTIAL) &&
         !rule_has(region->rule, TRAIT_ENV_FILE) &&
         !node_contains(walk_path(plan->host, host_own(plan->host, BASE_STATE, NULL)).node, region->node);
}

static bool is_env_file(const struct plan *plan, const struct region *region) {
  (void)plan;
  return rule_has(region->rule, TRAIT_ENV_FILE);
}

static bool is_listed_secret(const struct plan *plan, const struct region *region) {
  (void)plan;
  return !access_reaches_host(region->access) && rule_is_listed_secret(region->rule);
}

static void add_writing(struct overview *self) {
  const struct plan *plan = self->plan;
  struct strings direct = places(plan, is_written_directly), overlaid = places(plan, is_overlaid);
  if (direct.count == 0) {
    say(self, safe, plan->stage ? "Commands cannot change your files directly." : "Commands cannot change your files.");
  } else if (plan->regions.items[0].access != ACCESS_WRITE) {
    say_of(self, safe, "Commands can change your files only in %s.", &direct);
  }
  say_of(self, at_risk, "A command can change or delete files in %s.", &direct);
  if (backend_can(self->selection->choice.builtin, CAN_OVERLAY) && holds(self, KEY_GUARD_HOME)) {
    say_of(self, safe, "Writes to %s go to this project's own copy.", &overlaid);
  }
  struct strings private = places(plan, is_private_tmp);
  if (!is_lost(self, KEY_PRIVATE_TMP)) {
    say_of(self, safe, "Commands get a private %s.", &private);
  }
}

static void add_reading(struct overview *self) {
  const struct plan *plan = self->plan;
  bool sees_home = access_reaches_host(plan_region(plan, plan->home)->access);
  if (plan->root.foreign) {
    say(self, safe, "Commands run in a container, and see only the listed paths of yours.");
  } else if (!sees_home) {
    say(self, safe, "Your home directory is hidden, except for your tools and the listed paths.");
  }
  const struct node *dotenv = walk_from(plan->host, plan->workspace, ".env").node;
  const struct region *region = plan_region(plan, dotenv);
  bool exposed = dotenv->kind == NODE_FILE && (access_reaches_host(region->access) ||
                                               (is_env_file(plan, region) && is_lost(self, KEY_GUARD_SECRETS)));
  say(self, at_risk,
      text_format(self->arena, "A command can read %s that is not hidden%s.",
                  sees_home ? "any file of yours" : "any file in sight",
                  exposed ? ", such as this project's .env" : ""));
}

static void add_secrets(struct overview *self, double variables) {
  struct strings credentials = places(self->plan, is_credential), listed = places(self->plan, is_listed_secret);
  if (holds(self, KEY_GUARD_SECRETS)) {
    say_of(self, safe, "Credentials are hidden in %s.", &credentials);
    say(self, safe, credentials.count > 0 ? NULL : "Credentials are hidden in their usual places, unless listed.");
    struct strings env_files = places(self->plan, is_env_file);
    say_of(self, safe, "The project's env files are hidden: %s.", &env_files);
  }
  say_of(self, safe, "The policy hides %s.", &listed);
  if (variables > 0 && !is_lost(self, KEY_ENV_BLOCK)) {
    say(self, safe,
        text_format(self->arena, "%.0f environment %s kept from commands.", variables,
                    variables == 1 ? "variable is" : "variables are"));
  }
}

/* Whether an agent has logged in is not known here. */
static void add_proxied(struct overview *self, const struct value *credentials) {
  struct strings names = {0};
  bool has_login = false;
  list_each(item, credentials) {
    bool offered = !value_get(item->value, "problem"), login = value_get_boolean(item->value, "login");
    strings_add(self->arena, &names, offered && !login ? value_get_string(item->value, "name") : NULL);
    has_login |= offered && login;
  }
  strings_add(self->arena, &names, has_login ? "logins" : NULL);
  say_of(self, safe, "The proxy keeps %s outside: commands get placeholders.", &names);
  say(self, at_risk,
      names.count > 0 ? "A command can use the credentials that the proxy holds, at their own hosts." : NULL);
}

static void add_guards(struct overview *self) {
  static const struct {
    enum key_id key;
    const char *protects, *when_off;
  } guards[] = {
      {KEY_GUARD_SECRETS, NULL, "The secrets guard is off: only your own settings hide credentials."},
      {KEY_GUARD_GIT, "git's hooks and config", "The git guard is off: a planted hook would run outside the sandbox."},
      {KEY_GUARD_EDITOR, "editor and agent settings",
       "The editor guard is off: a planted editor or agent setting would run outside the sandbox."},
  };
  struct strings guarded = {0};
  for (size_t i = 0; i < COUNT_OF(guards); i++) {
    strings_add(self->arena, &guarded, holds(self, guards[i].key) ? guards[i].protects : NULL);
    say(self, at_risk, policy_flag(self->plan->policy, guards[i].key) ? NULL : guards[i].when_off);
  }
  if (guarded.count > 0) {
    say(self, safe, text_format(self->arena, "Guards protect %s.", strings_join(self->arena, &guarded, ", and ")));
  }
  if (!sockets_risk(self->plan, self->selection->choice.builtin) && !is_lost(self, KEY_SOCKETS)) {
    say(self, safe, "Host sockets, such as Docker's and tmux's, are closed unless listed.");
  }
}

static void add_backend_gaps(struct overview *self) {
  struct strings keys = {0};
  list_each(loss, &self->selection->losses) {
    list_push(self->arena, &keys, text_slice(self->arena, *loss, strcspn(*loss, ":")));
  }
  say_of(self, at_risk, "This backend cannot keep exactly to %s.", &keys);
  if (self->plan->relies_on[KEY_BWRAP_EXTRA_ARGS] || self->plan->root.opened_by) {
    say(self, at_risk, "The backend's extra_args can open more than this page shows.");
  }
}

void overview_describe(struct value *status, const struct plan *plan, const struct selection *selection) {
  struct overview self = {plan->arena, plan, selection};
  add_writing(&self);
  features_each(feature) {
    say(&self, safe, (*feature)->protection ? (*feature)->protection(plan) : NULL);
  }
  add_reading(&self);
  add_secrets(&self, value_get_number(status, "variables_removed"));
  add_proxied(&self, value_get_items(value_get(status, "net"), "credentials"));
  add_guards(&self);
  list_each(risk, value_get_items(status, "risks")) {
    say(&self, at_risk, risk->value->string);
  }
  add_backend_gaps(&self);
  value_set(self.arena, status, "protected", value_from_strings(self.arena, self.safe.items));
  value_set(self.arena, status, "at_risk", value_from_strings(self.arena, self.at_risk.items));
}

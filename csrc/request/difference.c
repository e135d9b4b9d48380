#include "request/difference.h"

#include "base/json.h"
#include "base/lookup.h"
#include "base/words.h"
#include "config/project_file.h"
#include "plan/diff.h"
#include "plan/environment.h"
#include "policy/credential.h"
#include "policy/entry.h"
#include "rules/build.h"

struct comparison {
  const struct plan *beneath;
  const struct policy *policy;
  struct strings lines, in_words;
  struct lookup reported;
  struct policy rest;   /* the policy without the switches that have been reported */
  const char *obstacle; /* why that gives no Plan */
};

static const char *line_for(struct arena *arena, enum key_id key, const char *change) {
  const char *line = text_format(arena, "%s: %s", schema[key].name, change);
  return text_inert(arena, line, strlen(line));
}

static void report_as(struct comparison *self, enum key_id key, const char *change, const char *in_words) {
  struct arena *arena = self->beneath->arena;
  const char *line = line_for(arena, key, change);
  if (!lookup_find(arena, &self->reported, &self->lines, line)) {
    list_push(arena, &self->lines, line);
    list_push(arena, &self->in_words, in_words ? line_for(arena, key, in_words) : line);
  }
}

static void report(struct comparison *self, enum key_id key, const char *change) {
  report_as(self, key, change, NULL);
}

static void report_change(struct comparison *self, enum key_id key, const struct value *old, const struct value *new) {
  struct arena *arena = self->beneath->arena;
  report_as(self, key, text_format(arena, "%s -> %s", json_write_exact(arena, old), json_write_exact(arena, new)),
            text_format(arena, "%s -> %s", value_in_words(arena, old, true), value_in_words(arena, new, true)));
}

/* An entry is judged by where it leads, so a subdirectory is no news and a link moved since is. */
static void compare_writable(struct comparison *self, const struct value *old, const struct value *new) {
  const struct plan *beneath = self->beneath;
  const struct value *added = value_without(beneath->arena, new, old);
  list_each(entry, added) {
    struct failure unused;
    const char *path = plan_expand(beneath->host, entry->value->string, &unused);
    if (!path) {
      continue;
    }
    struct verdict verdict = plan_judge(beneath, path);
    const struct overlay *overlay = verdict.rule->overlay; /* which only a narrower entry gets beneath */
    if (verdict.access != ACCESS_WRITE && !(overlay && text_equal(overlay->node->path, verdict.path))) {
      report(self, KEY_RW_PATHS, text_format(beneath->arena, "adds %s", walk_path(beneath->host, path).node->path));
    }
  }
}

static void report_if_opened(struct comparison *self, const struct path_change *change) {
  const struct region *new = change->after, *old = change->before;
  if (!access_reaches_host(new->access) || new->access >= old->access || new->rule->kind == RULE_SHOW ||
      rule_has(new->rule, TRAIT_FIXTURE)) {
    return;
  }
  bool writable = new->access == ACCESS_WRITE;
  report(self, writable || new->node == change->node ? new->rule->key : old->rule->key,
         text_format(self->beneath->arena, "%s %s", writable ? "adds" : "shows", change->node->path));
}

/* A read-only path that does not exist yet has no mount, only the check after each run. */
static void report_lost_watches(struct comparison *self, const struct plan *plan) {
  struct strings watched = {0};
  struct lookup lookup = {0};
  list_each(new, &plan->watches) {
    list_push(plan->arena, &watched, new->node->path);
  }
  list_each(old, &self->beneath->watches) {
    bool kept = !rule_has(old->rule, TRAIT_READABLE) || plan_region(plan, old->node)->access != ACCESS_WRITE;
    if (!kept && !lookup_find(plan->arena, &lookup, &watched, old->node->path)) {
      report(self, KEY_RO_PATHS, text_format(plan->arena, "removes %s", old->node->path));
    }
  }
}

/* What no single value shows. Taking an entry away can loosen, if another was refused or a repository guarded
 * because of it; so can a stricter value, such as a list of sockets that brings a directory into sight. */
static void compare_plans(struct comparison *self) {
  struct policy *rest = arena_new(self->beneath->arena, struct policy);
  *rest = self->rest;
  for (enum key_id key = KEY_NET_MODE; key_is_net(key); key++) {
    rest->settings[key] = self->beneath->policy->settings[key];
  }
  rest->settings[KEY_NETWORK] = self->beneath->policy->settings[KEY_NETWORK];
  struct failure why;
  const struct plan *plan = plan_build(self->beneath->host, rest, &why);
  if (!plan) {
    self->obstacle = text_copy(self->beneath->arena, why.message);
    report(self, KEY_RW_PATHS, self->obstacle);
    return;
  }
  struct plan_diff diff = plan_diff(self->beneath, plan);
  list_each(change, &diff.paths) {
    report_if_opened(self, change);
  }
  report_lost_watches(self, plan);
  list_each(seed, &plan->substitutes) {
    bool known = access_reaches_host(plan_judge(self->beneath, seed->path).access);
    list_each(old, &self->beneath->substitutes) {
      known |= text_equal(old->path, seed->path);
    }
    if (!known) {
      report(self, KEY_HOME_SEEDED, text_format(plan->arena, "shows %s", seed->path));
    }
  }
}

static void report_items(struct comparison *self, enum key_id key, const char *verb, const struct value *items,
                         const struct value *except, const char *prefix, bool having) {
  items = value_without(self->beneath->arena, items, except);
  list_each(item, items) {
    if ((text_after(item->value->string, prefix) != NULL) == having) {
      report(self, key, text_format(self->beneath->arena, "%s %s", verb, item->value->string));
    }
  }
}

static void compare_lists(struct comparison *self, enum key_id key, const struct value *old, const struct value *new) {
  if (key == KEY_RW_PATHS) {
    compare_writable(self, old, new);
  } else if (schema[key].stricter == STRICTER_MORE) {
    report_items(self, key, "removes", old, new, "!", false);
    report_items(self, key, "adds", new, old, "!", true);
  } else if (key == KEY_SOCKETS && (old->boolean || new->boolean)) {
    if (new->boolean) {
      report_change(self, key, old, new);
    }
  } else if (key == KEY_PROJECT_PARENTS) {
    return; /* the Plan beneath has accepted this workspace already */
  } else if (key != KEY_RO_PATHS && key != KEY_HOME_SEEDED && key != KEY_DEVICES) {
    report_items(self, key, "adds", new, old, "", true); /* for the others, the Plans tell */
  }
}

static const struct value *modules_in(struct arena *arena, const struct value *approvals) {
  struct value *modules = value_list(arena);
  list_each(item, approvals) {
    if (strchr(item->value->string, '.')) {
      value_append(arena, modules, item->value);
    }
  }
  return modules;
}

static void compare_approvals(struct comparison *self, const struct value *old, const struct value *new) {
  struct arena *arena = self->beneath->arena;
  if (old->type == VALUE_OPAQUE && new != old) { /* the function may have been denying calls */
    report(self, KEY_AUTO_APPROVE, "changes what your function decides");
  }
  bool was_function = old->type == VALUE_OPAQUE;
  old = policy_expand_presets(arena, self->beneath->policy, old);
  new = policy_expand_presets(arena, self->policy, new);
  list_each(tool, new) {
    if (!value_contains(old, tool->value)) {
      report(self, KEY_AUTO_APPROVE, text_format(arena, "adds %s", tool->value->string));
    }
  }
  if (!was_function && old->count == 0 && new->count > 0 && policy_flag(self->policy, KEY_AUTO_APPROVE_SANDBOXED)) {
    report(self, KEY_AUTO_APPROVE, "is no longer empty, so bash may run unasked in the sandbox");
  }
  /* The first module to answer decides, and one that is dropped or overtaken may have been denying calls. */
  const struct value *old_modules = modules_in(arena, old), *new_modules = modules_in(arena, new);
  if (old_modules->count > 0 && !value_equal(old_modules, new_modules)) {
    report_change(self, KEY_AUTO_APPROVE, old_modules, new_modules);
  }
}

/* With a preset's own hosts and command, which the user would otherwise have to look up. */
static const char *credential_in_words(struct arena *arena, const struct member *entry) {
  struct credential credential;
  if (entry->value->type == VALUE_BOOLEAN && !entry->value->boolean) {
    return text_format(arena, "switches %s off", entry->key);
  }
  if (!credential_read(arena, entry->key, entry->value, &credential, &(struct failure){0})) {
    return NULL;
  }
  struct strings sources = {0}, command = {0};
  struct value *rest = value_map(arena);
  list_each(variable, &credential.variables) {
    strings_add(arena, &sources, text_format(arena, "$%s", *variable));
  }
  list_each(word, &credential.command) {
    strings_add(arena, &command, text_quoted(arena, *word));
  }
  if (command.count > 0) {
    strings_add(arena, &sources,
                text_format(arena, "the output of a command that runs outside the sandbox: %s",
                            strings_join(arena, &command, " ")));
  }
  list_each(field, entry->value) {
    value_set(arena, rest, field->key,
              text_index(WORDS("hosts", "command", "variables"), field->key) < 0 ? field->value : NULL);
  }
  return text_format(arena, "%s: lets %s have %s%s%s", entry->key, strings_join(arena, &credential.hosts, ", "),
                     sources.count > 0 ? strings_join(arena, &sources, " or ") : "the tokens of a login",
                     rest->count > 0 ? "; " : "", rest->count > 0 ? value_in_words(arena, rest, true) : "");
}

static void compare_tables(struct comparison *self, enum key_id key, const struct value *old, const struct value *new) {
  struct arena *arena = self->beneath->arena;
  list_each(member, new) {
    if (!value_equal(value_get(old, member->key), member->value)) {
      const char *words = key == KEY_CREDENTIALS ? credential_in_words(arena, member) : NULL;
      report_as(self, key, text_format(arena, "%s = %s", member->key, json_write_exact(arena, member->value)),
                words ? words
                      : text_format(arena, "%s%s %s", member->key, member->value->type == VALUE_MAP ? " has" : " =",
                                    value_in_words(arena, member->value, true)));
    }
  }
  list_each(member, old) {
    if (!value_get(new, member->key)) {
      report(self, key, text_format(arena, "removes %s", member->key));
    }
  }
}

static bool is_detection(const struct value *backend) {
  return text_equal(backend->string, "auto") || text_equal(backend->string, "required");
}

/* Whether a change with no stricter direction is known to be harmless all the same. */
static bool is_harmless(const struct comparison *self, enum key_id key, const struct value *old,
                        const struct value *new) {
  const struct policy *beneath = self->beneath->policy;
  if (key == KEY_APPROVAL_PRESET && text_equal(old->string, "none")) { /* reads must have run unasked already */
    const struct value *approved =
        policy_expand_presets(self->beneath->arena, beneath, policy_value(beneath, KEY_AUTO_APPROVE));
    return text_equal(new->string, "read-only") && policy_flag(beneath, KEY_AUTO_APPROVE_SANDBOXED) &&
           value_contains(approved, value_string(self->beneath->arena, "read"));
  }
  if (key == KEY_APPROVAL_PRESET) {
    return text_index(schema[key].list, new->string) > text_index(schema[key].list, old->string);
  }
  return key == KEY_BACKEND && is_detection(old) && is_detection(new);
}

/* No rule or port gives more than an open network did. */
static bool is_moot(const struct comparison *self, enum key_id key) {
  return key_is_net(key) && key != KEY_NET_MAIL && self->beneath->net.asked == NET_OPEN;
}

/* An image changes the backend, and with it what is lost and how the network falls back. */
static bool loosens_indirectly(const struct comparison *self, enum key_id key) {
  const struct plan *beneath = self->beneath;
  return (key == KEY_ROOT && !beneath->root.foreign && policy_is(self->policy, KEY_ROOT, "image")) ||
         (key == KEY_NET_ASK && policy_frees_unlisted_hosts(beneath->arena, self->policy, beneath->policy));
}

static void compare(struct comparison *self, enum key_id key) {
  const struct value *old = policy_value(self->beneath->policy, key), *new = policy_value(self->policy, key);
  enum stricter stricter = schema[key].stricter;
  if (key == KEY_AUTO_APPROVE) { /* an equal list can hold a redefined preset */
    compare_approvals(self, old, new);
  } else if (stricter == STRICTER_NEITHER || value_equal(old, new) || is_moot(self, key)) {
    return;
  } else if (loosens_indirectly(self, key)) {
    report_change(self, key, old, new);
  } else if (schema[key].type == TYPE_TABLES || schema[key].type == TYPE_VARIABLES || key == KEY_CREDENTIALS) {
    compare_tables(self, key, old, new);
  } else if (stricter == STRICTER_FEWER || stricter == STRICTER_MORE || key == KEY_RO_PATHS) {
    compare_lists(self, key, old, new);
  } else if (stricter == STRICTER_UNKNOWN ? !is_harmless(self, key, old, new) : schema_is_looser(key, new, old)) {
    report_change(self, key, old, new);
    self->rest.settings[key] = self->beneath->policy->settings[key];
  }
}

struct loosening plan_loosening(const struct plan *beneath, const struct policy *policy) {
  struct comparison self = {.beneath = beneath, .policy = policy, .rest = *policy};
  bool may_differ = false;
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    compare(&self, key);
    may_differ |= key != KEY_NETWORK && !key_is_net(key) && text_after(schema[key].name, "sandbox.policy.") &&
                  !value_equal(policy_value(&self.rest, key), policy_value(beneath->policy, key));
  }
  if (may_differ ||
      (!policy->settings[KEY_RW_PATHS].replaced_by && beneath->policy->settings[KEY_RW_PATHS].replaced_by)) {
    compare_plans(&self);
  }
  strings_sort(&self.lines);
  strings_sort(&self.in_words);
  return (struct loosening){self.lines, self.in_words, self.obstacle};
}

static const char *secret_in(struct host *host, const struct policy *beneath, const struct value *value) {
  struct arena *arena = host->arena;
  struct strings names = value->type == VALUE_STRING ? entry_variables(arena, value->string) : (struct strings){0};
  list_each(name, &names) {
    const char *held = host_variable(host, *name);
    if (held && *held && *held != '/' && /* $SSH_AUTH_SOCK is blocked too, but its value is no secret */
        (strstr(held, "://") || environment_blocks(beneath, *name) ||
         environment_blocks(policy_merge(arena, &(struct layers){0}), *name))) {
      return *name;
    }
  }
  const char *found = NULL;
  list_each(member, value) {
    found = found ? found : secret_in(host, beneath, member->value);
  }
  return found;
}

bool check_for_secret_paths(struct host *host, const struct policy *beneath, const struct layer *layer,
                            struct failure *why) {
  list_each(edit, &layer->edits) {
    const char *name = key_holds_paths(edit->key) ? secret_in(host, beneath, edit->value) : NULL;
    if (name) {
      return fail(why, "%s: %s would put $%s, which may be a secret, in the name of a file; write the path without it",
                  layer->name, schema_short_name(edit->key), name);
    }
  }
  return true;
}

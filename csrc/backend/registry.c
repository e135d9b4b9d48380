#include "backend/registry.h"

#include "backend/network.h"
#include "base/digest.h"
#include "base/json.h"
#include "os/descriptor.h"
#include "policy/floor.h"
#include "policy/tightening.h"

#include <stdio.h>
#include <stdlib.h>

/* A launch can fail for a passing reason, which must not leave commands unconfined for good. */
enum { RETRY_FAILED_PROOF_MS = 5000 };

static const enum key_id documented_keys[] = {KEY_RW_PATHS, KEY_NETWORK, KEY_ALLOW_PRIVILEGED};

static struct registration *find(struct registry *registry, const char *name) {
  for (size_t i = 0; i < registry->count; i++) {
    if (text_equal(registry->entries[i].name, name)) {
      return &registry->entries[i];
    }
  }
  return NULL;
}

static int compare_registrations(const void *left, const void *right) {
  const struct registration *a = left, *b = right;
  return a->priority != b->priority ? (a->priority < b->priority ? 1 : -1) : strcmp(a->name, b->name);
}

static bool claim(struct registration *entry, const char *name, struct failure *why) {
  bool known = false;
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const char *inner = text_after(schema[key].name, "sandbox.policy.");
    const char *rest = inner ? text_after(inner, name) : NULL;
    if (rest && (!*rest || *rest == '.')) {
      known = entry->enforces[key] = true;
    }
  }
  return known ||
         fail(why, "backend %s lists \"%s\" in enforces, which is no key of sandbox.policy", entry->name, name);
}

bool registry_add(struct registry *registry, const char *name, double priority, const struct backend *builtin,
                  const struct strings *enforces, struct failure *why) {
  struct registration entry = {.priority = priority, .builtin = builtin}, *slot = find(registry, name);
  if (strchr(name, '.')) {
    return fail(why, "the backend name \"%s\" must not contain dots, which mark a module", name);
  }
  if (!*name || strlen(name) >= sizeof entry.name || text_equal(name, "auto") || text_equal(name, "required")) {
    return fail(why, "a backend cannot be called \"%s\"", name);
  }
  if (!slot && registry->count == MOST_BACKENDS) {
    return fail(why, "there can be at most %d backends", MOST_BACKENDS);
  }
  memcpy(entry.name, name, strlen(name) + 1);
  for (size_t i = 0; i < COUNT_OF(documented_keys); i++) {
    entry.enforces[documented_keys[i]] = true;
  }
  list_each(claimed, enforces) {
    if (!claim(&entry, *claimed, why)) {
      return false;
    }
  }
  *(slot ? slot : &registry->entries[registry->count++]) = entry;
  qsort(registry->entries, registry->count, sizeof entry, compare_registrations);
  registry_forget(registry);
  return true;
}

void registry_add_builtins(struct registry *registry) {
  const struct backend *backend;
  for (size_t i = 0; (backend = backend_at(i)); i++) {
    struct failure unused; /* only a full registry fails, and then the backend is reported as unknown */
    if (!find(registry, backend->name)) {
      (void)registry_add(registry, backend->name, backend->priority, backend, &(struct strings){0}, &unused);
    }
  }
}

bool registry_remove(struct registry *registry, const char *name) {
  struct registration *entry = find(registry, name);
  if (entry) {
    memmove(entry, entry + 1, (size_t)(registry->entries + --registry->count - entry) * sizeof *entry);
    registry_forget(registry);
  }
  return entry;
}

void registry_forget(struct registry *registry) {
  for (size_t i = 0; i < registry->count; i++) {
    registry->entries[i].known.circumstances[0] = '\0';
  }
}

struct search {
  struct registry *registry;
  const struct lua_backends *from_lua;
  const struct plan *plan;
  struct request *request;
};

static const char *circumstances(const struct plan *plan, const struct choice *choice) {
  struct buffer facts = {.arena = plan->arena};
  buffer_add(&facts, choice->program ? choice->program : "");
  buffer_add(&facts, choice->builtin && plan->privileged ? "+" : "-");
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (plan->policy->settings[key].layer != default_layer && text_after(schema[key].name, "sandbox.backends.")) {
      buffer_add(&facts, json_write_exact(plan->arena, policy_value(plan->policy, key)));
    }
  }
  return facts.length <= 32 ? facts.bytes : digest(plan->arena, facts.bytes, 32);
}

static enum availability check(const struct search *self, struct choice *choice, struct failure *why) {
  if (choice->builtin && !backend_locate(self->plan, choice, why)) {
    return BACKEND_UNAVAILABLE;
  }
  if (self->registry->optimistic) {
    return BACKEND_AVAILABLE;
  }
  const char *now = circumstances(self->plan, choice);
  struct registration *entry = find(self->registry, choice->name);
  if (text_equal(entry->known.circumstances, now) &&
      (!entry->known.expires || clock_milliseconds() < entry->known.expires)) {
    choice->reduced = entry->known.reduced;
    return entry->known.available || fail(why, "%s", entry->known.reason) ? BACKEND_AVAILABLE : BACKEND_UNAVAILABLE;
  }
  enum availability answer = !choice->builtin ? self->from_lua->ask(self->from_lua->context, choice->name, why)
                             : backend_prove(self->plan, choice, why) ? BACKEND_AVAILABLE
                                                                      : BACKEND_UNAVAILABLE;
  entry = find(self->registry, choice->name); /* Lua code may have changed the registry meanwhile */
  if (entry && answer != BACKEND_BROKEN) {
    bool available = answer == BACKEND_AVAILABLE;
    memcpy(entry->known.circumstances, now, strlen(now) + 1);
    entry->known.available = available;
    entry->known.reduced = choice->reduced;
    entry->known.expires = choice->builtin && !available ? clock_milliseconds() + RETRY_FAILED_PROOF_MS : 0;
    (void)snprintf(entry->known.reason, sizeof entry->known.reason, "%.1000s", available ? "" : why->message);
  }
  return answer;
}

/* Fails when a loss is one that the policy cannot bear. */
static bool weigh_losses(const struct plan *plan, const struct registration *entry, struct strings *losses,
                         struct failure *why) {
  bool strict = policy_flag(plan->policy, KEY_STRICT);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    /* The documented contract is silent about these, so only a user who has asked for one is told. */
    bool unasked = (key == KEY_PRIVATE_IPC || key == KEY_SOCKETS) && plan->policy->settings[key].layer == default_layer;
    const char *loss = !plan->relies_on[key] || entry->enforces[key] || unasked ? NULL : "it is not enforced";
    if (plan->relies_on[key] && (entry->builtin || schema[key].needs == CAN_OVERLAY)) { /* which Lua cannot claim */
      loss = backend_loss(entry->builtin ? entry->builtin : &(struct backend){0}, plan, key);
    }
    bool demanded = floor_demands(plan->policy, key);
    if (loss && (strict || demanded || schema[key].flags & KEY_HARD)) {
      return fail(why, "it cannot enforce %s%s: %s", schema_short_name(key),
                  demanded ? ", which the admin floor sets"
                  : strict ? ", and sandbox.strict is set"
                           : "",
                  loss);
    }
    const char *narrowed =
        plan->relies_on[key] && entry->builtin && entry->builtin->narrows ? entry->builtin->narrows(plan, key) : NULL;
    loss = loss && narrowed ? text_format(plan->arena, "%s, and %s", loss, narrowed) : loss ? loss : narrowed;
    if (loss) {
      list_push(plan->arena, losses, text_format(plan->arena, "%s: %s", schema_short_name(key), loss));
    }
  }
  return true;
}

bool backend_bears(const struct plan *plan, const struct backend *backend, struct failure *why) {
  bool suits = backend_suits_root(backend, plan) || fail(why, "it cannot enforce policy.root");
  return (suits && weigh_losses(plan, &(struct registration){.builtin = backend}, &(struct strings){0}, why)) ||
         fail(why, "Sandbox backend %s cannot be used: %s", backend->name, why->message);
}

static enum selected try_backend(const struct search *self, const struct registration *entry,
                                 struct selection *selection, bool *works, struct failure *why) {
  struct arena *arena = self->plan->arena;
  struct choice choice = {.name = text_copy(arena, entry->name), .builtin = entry->builtin};
  struct strings losses = {0};
  struct failure unbearable;
  struct registration registered = *entry; /* Lua code may change the registry while it is asked */
  if (!choice.builtin && floor_binds_backends(self->plan->policy)) {
    fail(why, "under the admin floor only built-in backends count");
    return SELECTED_NONE;
  }
  if (!backend_suits_root(choice.builtin, self->plan)) {
    fail(why, self->plan->root.foreign ? "it cannot enforce policy.root: only podman runs an image"
                                       : "it runs an image, and policy.root does not ask for one");
    return SELECTED_NONE;
  }
  const struct policy *floor = self->plan->policy->floor;
  if (self->plan->root.foreign && floor_binds_backends(self->plan->policy) && !policy_uses_image(floor)) {
    fail(why, "the user's own settings for podman could undo the admin floor, which has to choose podman itself");
    return SELECTED_NONE;
  }
  enum availability availability = check(self, &choice, why);
  if (availability != BACKEND_AVAILABLE) {
    return availability == BACKEND_BROKEN ? SELECTION_FAILED : SELECTED_NONE;
  }
  *works = true;
  const struct plan *settled = network_settle(self->plan, &choice, registered.enforces[KEY_NET_MODE], &unbearable);
  bool bearable = settled && weigh_losses(settled, &registered, &losses, &unbearable);
  if (choice.builtin && choice.reduced) {
    list_push(arena, &losses, choice.builtin->reduced_loss);
    bearable = bearable && (!policy_flag(self->plan->policy, KEY_STRICT) ||
                            fail(&unbearable, "%s, and sandbox.strict is set", choice.builtin->reduced_loss));
  }
  if (!bearable) {
    *why = unbearable;
    return SELECTED_NONE;
  }
  self->request->plan = settled;
  selection->choice = choice;
  selection->losses = losses;
  return SELECTED;
}

static enum selected select_named(const struct search *self, const char *name, struct selection *selection,
                                  struct failure *why) {
  const struct registration *entry = find(self->registry, name);
  struct strings names = {0};
  if (!entry) {
    for (size_t i = 0; i < self->registry->count; i++) {
      list_push(self->plan->arena, &names, self->registry->entries[i].name);
    }
    fail(why, "Unknown sandbox backend: %s (set sandbox.backend to one of: auto, required%s%s)", name,
         names.count ? ", " : "", strings_join(self->plan->arena, &names, ", "));
    return SELECTION_FAILED;
  }
  enum selected outcome = try_backend(self, entry, selection, &(bool){false}, why);
  if (outcome == SELECTED_NONE) {
    fail(why, "Sandbox backend %s cannot be used: %s", name, why->message);
  }
  return outcome == SELECTED ? SELECTED : SELECTION_FAILED;
}

enum selected registry_select(struct registry *registry, const struct lua_backends *from_lua, struct request *request,
                              const char *wanted, struct selection *selection, struct failure *why) {
  const struct plan *plan = request->plan;
  struct search self = {registry, from_lua, plan, request};
  *selection = (struct selection){0};
  if (!text_equal(wanted, "auto") && !text_equal(wanted, "required")) {
    return select_named(&self, wanted, selection, why);
  }
  bool any_works = false;
  for (size_t i = 0; i < registry->count; i++) {
    const char *name = text_copy(plan->arena, registry->entries[i].name);
    if (!backend_suits_root(registry->entries[i].builtin, plan)) {
      continue;
    }
    enum selected outcome = try_backend(&self, &registry->entries[i], selection, &any_works, why);
    if (outcome != SELECTED_NONE) {
      return outcome;
    }
    list_push(plan->arena, &selection->passed_over, text_format(plan->arena, "%s: %s", name, why->message));
  }
  fail(why, "No sandbox backend available (%s)",
       selection->passed_over.count ? strings_join(plan->arena, &selection->passed_over, "; ") : "none is registered");
  enum key_id lost = any_works ? KEY_COUNT : policy_tightened_key(plan->arena, plan->policy);
  if (lost != KEY_COUNT) {
    fail(why, "%s. Nothing runs without one, since %s (%s) would be lost", why->message, schema_short_name(lost),
         plan->policy->settings[lost].layer);
  }
  return any_works ? SELECTION_FAILED : SELECTED_NONE;
}

const char *selection_describe_losses(struct arena *arena, const struct selection *selection) {
  struct strings keys = {0};
  list_each(loss, &selection->losses) { /* several in full would fill the screen on every launch */
    list_push(arena, &keys, selection->losses.count == 1 ? *loss : text_slice(arena, *loss, strcspn(*loss, ":")));
  }
  return text_format(arena,
                     "backend %s cannot keep exactly to %s (status says how; sandbox.strict = true refuses instead)",
                     selection->choice.name, strings_join(arena, &keys, ", "));
}

bool plan_tolerates_no_backend(const struct plan *plan) {
  return !floor_binds_backends(plan->policy) && policy_tightened_key(plan->arena, plan->policy) == KEY_COUNT;
}

/* The backends there are, what is known of whether they work, and the choice among them for one Plan. */
#pragma once

#include "backend/backend.h"
#include "request/request.h"

enum { BACKEND_NAME_SIZE = 128, MOST_BACKENDS = 64 };

struct registration {
  char name[BACKEND_NAME_SIZE];
  double priority;
  const struct backend *builtin; /* NULL for one registered from Lua */
  bool enforces[KEY_COUNT];      /* what such a one claims */
  struct {
    char circumstances[33]; /* a digest of what the answer depends on; empty when nothing is known */
    bool available, reduced;
    long long expires; /* on clock_milliseconds; 0 for never */
    char reason[1024];
  } known;
};

enum availability { BACKEND_AVAILABLE, BACKEND_UNAVAILABLE, BACKEND_BROKEN };

struct registry {
  struct registration entries[MOST_BACKENDS]; /* by priority, then name */
  size_t count;
  /* The program believes in a backend until a launch fails, since enter confirms every launch anyway. */
  bool optimistic;
};

/* How to ask a backend registered from Lua whether it is available. */
struct lua_backends {
  enum availability (*ask)(void *context, const char *name, struct failure *why);
  void *context;
};

struct selection {
  struct choice choice;
  struct strings passed_over; /* "name: why" */
  struct strings losses;      /* what the chosen backend does not enforce */
};

/* `enforces` names settings beneath sandbox.policy, or groups of them. */
bool registry_add(struct registry *registry, const char *name, double priority, const struct backend *builtin,
                  const struct strings *enforces, struct failure *why);
void registry_add_builtins(struct registry *registry);
bool registry_remove(struct registry *registry, const char *name);
/* Drops what is known, so that the next selection asks again. */
void registry_forget(struct registry *registry);

enum selected { SELECTED, SELECTED_NONE, SELECTION_FAILED };

/* `wanted` is a name, "auto" or "required". SELECTED_NONE means that detection found nothing that works.
 * The request has a Plan, and gets one whose network is settled for the backend that is chosen. */
enum selected registry_select(struct registry *registry, const struct lua_backends *from_lua, struct request *request,
                              const char *wanted, struct selection *selection, struct failure *why);
/* For a choice made earlier, on a Plan that may have changed since: fails if it would now lose a hard rule. */
bool backend_bears(const struct plan *plan, const struct backend *backend, struct failure *why);
const char *selection_describe_losses(struct arena *arena, const struct selection *selection);
/* Whether the editor may run this Plan's commands unconfined when there is no backend at all. */
bool plan_tolerates_no_backend(const struct plan *plan);

#include "sandbox/orders.h"

#include "backend/launch.h"
#include "os/environ.h"
#include "plan/environment.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past these, exec would fail with a status that looks like the command's own. */
static bool check_length(const struct strings *command, struct failure *why) {
  enum { LONGEST_WORD = 128 * 1024 - 1, LONGEST_COMMAND = 1 << 20 };
  size_t total = 0;
  list_each(word, command) {
    total += strlen(*word) + 1;
    if (strlen(*word) > LONGEST_WORD || total > LONGEST_COMMAND) {
      return fail(why,
                  "the command is past the limit of 128 KB for one argument and 1 MB in all; put the text in a file");
    }
  }
  return true;
}

static void set_each(struct arena *arena, struct strings *words, const struct strings *variables) {
  list_each(variable, variables) {
    strings_add(arena, words, "--set", *variable);
  }
}

/* A lasting sandbox was started by another process. The user's own arguments to a backend may set variables, so with
 * those it is shared only among callers that have the same. */
static bool bring_surroundings(const struct plan *plan, struct strings *words, struct failure *why) {
  struct environment environment;
  mode_t mask = umask(0077);
  umask(mask);
  strings_add(plan->arena, words, "--umask", text_format(plan->arena, "%o", (unsigned)mask));
  if (plan->relies_on[KEY_BWRAP_EXTRA_ARGS]) {
    return true;
  }
  if (!environment_build(plan, &environment, why)) {
    return false;
  }
  strings_add(plan->arena, words, "--clear");
  list_each(variable, &environment.kept) {
    strings_add(plan->arena, words, "--default", *variable);
  }
  return true;
}

bool orders_for_call(const struct call *call, struct strings *words, struct failure *why) {
  struct arena *arena = call->setup.plan->arena;
  const struct exec_spec *exec = call->exec;
  if (!check_length(&exec->command, why) || (!call->sandbox && !bring_surroundings(call->setup.plan, words, why))) {
    return false;
  }
  set_each(arena, words, &exec->variables);
  /* enter's own is no place to stay: it was there before the mounts were. */
  char here[PATH_MAX];
  const char *directory = exec->directory ? exec->directory : getcwd(here, sizeof here);
  if (directory && (exec->directory || access_reaches_host(plan_judge(call->setup.plan, here).access))) {
    strings_add(arena, words, "--directory", text_copy(arena, directory));
  }
  strings_add(arena, words, call->setup.terminal ? "--terminal" : NULL);
  strings_extend(arena, words, exec->task.items);
  strings_add(arena, words, "--");
  strings_extend(arena, words, exec->command.items);
  return true;
}

bool orders_build(struct sandbox *sandbox, struct orders *orders, struct failure *why) {
  const struct plan *plan = sandbox->setup.plan;
  const struct backend *backend = sandbox->setup.choice->builtin;
  struct arena *arena = plan->arena;
  struct environment environment = {0};
  struct launch launch = {0};
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    strings_extend(arena, &environment.kept, (const char *const *)environ);
  } else if (!environment_build(plan, &environment, why)) {
    return false;
  }
  if (!backend) {
    strings_add(arena, &launch.argv, walk_path(plan->host, plan->host->enter).node->path);
  } else if (!launch_build(&sandbox->setup, &launch, why)) {
    return false;
  }
  if (!backend && sandbox->setup.choice->name) {
    redirect_options(&sandbox->setup, &launch.options);
  }
  /* Variables are removed here rather than inside, since the backend's own can be read through /proc. */
  *orders =
      (struct orders){launch.argv, environment.kept.items ? environment.kept.items : arena_new(arena, const char *)};
  strings_add(arena, &orders->argv, "--supervised");
  if (backend && backend->own_environment) {
    strings_add(arena, &orders->setup, "--clear");
    set_each(arena, &orders->setup, &environment.kept);
    orders->environment = backend->own_environment(plan);
  }
  strings_extend(arena, &orders->setup, launch.options.items);
  set_each(arena, &orders->setup, &environment.added);
  set_each(arena, &orders->setup, &sandbox->variables);
  strings_add(arena, &orders->setup, sandbox->wants_namespaces ? "--hand-over" : NULL);
  return true;
}

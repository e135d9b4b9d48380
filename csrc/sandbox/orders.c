#include "sandbox/orders.h"

#include "backend/launch.h"
#include "base/path.h"
#include "os/environ.h"
#include "plan/environment.h"
#include "sandbox/inheritance.h"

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

/* What bwrap would have made of these variables, given the user's own arguments. */
static struct strings after_arguments(const struct plan *plan, struct strings variables) {
  struct arena *arena = plan->arena;
  struct strings words = value_to_strings(arena, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS));
  for (size_t i = 0; i < words.count; i++) {
    bool sets = text_equal(words.items[i], "--setenv") && i + 2 < words.count;
    if (text_equal(words.items[i], "--clearenv")) {
      variables = (struct strings){0};
    } else if (sets || (text_equal(words.items[i], "--unsetenv") && i + 1 < words.count)) {
      const char *start = text_format(arena, "%s=", words.items[++i]);
      struct strings rest = {0};
      list_each(variable, &variables) {
        strings_add(arena, &rest, text_after(*variable, start) ? NULL : *variable);
      }
      strings_add(arena, &rest, sets ? text_format(arena, "%s%s", start, words.items[++i]) : NULL);
      variables = rest;
    }
  }
  return variables;
}

/* A lasting sandbox was started for another caller, so each call brings all that comes from its own variables. */
static bool bring_surroundings(const struct setup *setup, struct strings *words, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct environment environment;
  mode_t mask = umask(0077);
  umask(mask);
  if (!environment_build(plan, &environment, why)) {
    return false;
  }
  struct strings kept = after_arguments(plan, environment.kept);
  strings_add(plan->arena, words, "--umask", text_format(plan->arena, "%o", (unsigned)mask), "--clear");
  list_each(variable, &kept) {
    strings_add(plan->arena, words, "--default", *variable);
  }
  set_each(plan->arena, words, &environment.added);
  strings_extend(plan->arena, words, setup->options.items);
  return true;
}

bool orders_for_call(const struct call *call, struct strings *words, struct failure *why) {
  struct arena *arena = call->setup.plan->arena;
  const struct exec_spec *exec = call->exec;
  /* A command that was handed to us has passed that test already. */
  if ((!exec->inheritance && !check_length(&exec->command, why)) ||
      (!call->sandbox && !bring_surroundings(&call->setup, words, why))) {
    return false;
  }
  if (exec->inheritance) {
    inheritance_options(exec->inheritance, call->setup.plan, !call->sandbox, words);
  }
  set_each(arena, words, &exec->variables);
  /* enter's own is no place to stay: it was there before the mounts were. */
  char here[PATH_MAX];
  const char *directory = exec->directory ? exec->directory : getcwd(here, sizeof here);
  if (directory && (exec->directory || access_reaches_host(plan_judge(call->setup.plan, here).access))) {
    strings_add(arena, words, "--directory", text_copy(arena, directory));
  }
  strings_add(arena, words, call->setup.terminal ? "--terminal" : NULL);
  if (call->setup.terminal && call->setup.choice->name) {
    const char *cache = plan_own_cache(call->setup.plan);
    strings_add(arena, words, "--shell-state", cache ? path_join(arena, cache, "shell") : "");
  }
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
  if (sandbox->only) {
    set_each(arena, &orders->setup, &environment.added);
  }
  list_each(variable, &sandbox->variables) {
    strings_add(arena, &orders->setup, "--pin", *variable);
  }
  strings_add(arena, &orders->setup, sandbox->wants_namespaces ? "--hand-over" : NULL);
  return true;
}

#include "sandbox/orders.h"

#include "backend/launch.h"
#include "os/environ.h"
#include "plan/environment.h"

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

static struct strings exec_words(const struct call *call) {
  struct arena *arena = call->setup.plan->arena;
  struct strings words = {0};
  set_each(arena, &words, &call->variables);
  if (call->exec->directory) {
    strings_add(arena, &words, "--directory", call->exec->directory);
  }
  strings_add(arena, &words, call->setup.terminal ? "--terminal" : NULL);
  strings_extend(arena, &words, call->exec->task.items);
  strings_add(arena, &words, "--");
  strings_extend(arena, &words, call->exec->command.items);
  return words;
}

bool orders_build(struct call *call, struct orders *orders, struct failure *why) {
  const struct plan *plan = call->setup.plan;
  const struct backend *backend = call->setup.choice->builtin;
  struct arena *arena = plan->arena;
  struct environment environment = {0};
  struct launch launch = {0};
  if (!check_length(&call->exec->command, why)) {
    return false;
  }
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    strings_extend(arena, &environment.kept, (const char *const *)environ);
  } else if (!environment_build(plan, &environment, why)) {
    return false;
  }
  if (!backend) {
    strings_add(arena, &launch.argv, walk_path(plan->host, plan->host->enter).node->path);
  } else if (!launch_build(&call->setup, &launch, why)) {
    return false;
  }
  if (!backend && call->setup.choice->name) {
    redirect_options(&call->setup, &launch.options);
  }
  /* Variables are removed here rather than inside, since the backend's own can be read through /proc. */
  *orders =
      (struct orders){launch.argv, environment.kept.items ? environment.kept.items : arena_new(arena, const char *),
                      .exec = exec_words(call)};
  strings_add(arena, &orders->argv, "--supervised");
  if (backend && backend->own_environment) {
    strings_add(arena, &orders->setup, "--clear");
    set_each(arena, &orders->setup, &environment.kept);
    orders->environment = backend->own_environment(plan);
  }
  strings_extend(arena, &orders->setup, launch.options.items);
  set_each(arena, &orders->setup, &environment.added);
  strings_add(arena, &orders->setup, call->hands_network_over ? "--hand-over-network" : NULL);
  return true;
}

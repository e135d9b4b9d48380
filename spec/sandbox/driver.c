/* Takes one sandbox through the steps in its arguments, for object_spec.lua. A step is a script to run, or
 * "--set KEY=VALUE" for a new Plan with that added. Settings before the first script apply when the sandbox opens. */
#include "app/invocation.h"
#include "sandbox/sandbox.h"

#include <stdio.h>
#include <stdlib.h>

static void give_up(struct arena *arena) {
  (void)arena;
  abort();
}

static bool open_sandbox(struct invocation *invocation, struct sandbox *sandbox, struct failure *why) {
  static struct registry registry;
  static struct request request;
  struct sandbox_spec spec = {&request, .channel = -1};
  registry_add_builtins(&registry);
  return invocation_request(invocation, &request, why) &&
         registry_select(&registry, NULL, &request, policy_string(request.policy, KEY_BACKEND), &spec.selection, why) ==
             SELECTED &&
         sandbox_open(sandbox, &spec, why);
}

static void update(struct invocation *invocation, struct sandbox *sandbox) {
  struct request request;
  struct failure why;
  bool updated = invocation_request(invocation, &request, &why) && sandbox_update(sandbox, request.plan, &why);
  (void)dprintf(1, "%s\n", updated ? "updated" : why.message);
}

int main(int argc, char **argv) {
  static struct arena arena = {.exhausted = give_up};
  struct invocation invocation = {&arena, argc > 1 ? argv[1] : "/"};
  struct sandbox sandbox = {0};
  struct failure why;
  for (int i = 2; i < argc; i++) {
    const char *setting = text_after(argv[i], "--set ");
    if (setting) {
      list_push(&arena, &invocation.set, setting);
      if (sandbox.states) {
        update(&invocation, &sandbox);
      }
      continue;
    }
    if (!sandbox.states && !open_sandbox(&invocation, &sandbox, &why)) {
      return complain(&arena, EXIT_FAILURE, why.message);
    }
    struct exec_spec exec = {0};
    strings_add(&arena, &exec.command, "sh", "-c", argv[i]);
    struct outcome outcome = sandbox_exec(&sandbox, &exec);
    (void)dprintf(1, "exit %d%s\n", outcome.code, outcome.error ? outcome.error : "");
  }
  sandbox_close(&sandbox);
  return EXIT_SUCCESS;
}

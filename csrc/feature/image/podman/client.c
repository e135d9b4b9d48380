#include "feature/image/podman/client.h"

#include "os/environ.h"
#include "os/process.h"
#include "plan/programs.h"

enum { ANSWER_TIMEOUT_MS = 60000 };

const char *podman_locate(const struct plan *plan, struct failure *why) {
  return program_named_by(plan, KEY_PODMAN_PATH, PODMAN_INSTALL, why);
}

const char *const *podman_environment(const struct plan *plan) {
  const struct strings *loaded = &plan->host->module_environment;
  struct strings variables = {0};
  for (const char *const *each = loaded->count > 0 ? loaded->items : (const char *const *)environ; *each; each++) {
    if (!text_after(*each, "PATH=")) {
      list_push(plan->arena, &variables, *each);
    }
  }
  list_push(plan->arena, &variables, text_format(plan->arena, "PATH=%s", path_without_planted(plan)));
  return variables.items;
}

const char *podman_ask(const struct plan *plan, const char *const *words, struct failure *why) {
  struct arena *arena = plan->arena;
  const char *program = podman_locate(plan, why);
  if (!program) {
    return NULL;
  }
  struct strings argv = {0};
  struct buffer output = {.arena = arena}, errors = {.arena = arena};
  strings_add(arena, &argv, program, "--log-level=error");
  strings_extend(arena, &argv, words);
  int status =
      process_run((struct child){argv.items, podman_environment(plan)}, ANSWER_TIMEOUT_MS, &output, &errors, why);
  if (status == 0) {
    return text_trimmed(arena, buffer_text(&output));
  }
  fail(why, "podman %s failed: %.800s", words[0],
       status < 0          ? why->message
       : errors.length > 0 ? text_trimmed(arena, buffer_text(&errors))
                           : text_format(arena, "exit status %d", status));
  return NULL;
}

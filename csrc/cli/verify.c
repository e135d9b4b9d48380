/* `verify`, for people and for the editor. */
#include "cli/cli.h"

#include "base/json.h"
#include "base/version.h"
#include "config/json_read.h"
#include "os/descriptor.h"
#include "report/page.h"
#include "verify/page.h"
#include "verify/verify.h"

#include <stdlib.h>
#include <unistd.h>

static int status_of(const struct value *report) {
  return !report ? EXIT_CANNOT_START : value_get_boolean(report, "ok") ? EXIT_SUCCESS : EXIT_BREACH;
}

static const struct value *receive(struct arena *arena, struct failure *why) {
  const char *line = editor_line(arena);
  const struct value *message = NULL;
  return (line || fail(why, "the editor is gone")) && json_read(arena, line, &message, NULL, why) ? message : NULL;
}

/* The question goes to stdout, and the editor answers { command } or { error }. */
static bool wrap_in_editor(struct job *job, const struct strings *read_only, const struct strings *hidden,
                           struct failure *why) {
  struct arena *arena = job->sandbox.request->host->arena;
  struct value *question = value_map(arena);
  value_set(arena, question, "command", value_from_strings(arena, job->exec.command.items));
  value_set(arena, question, "ro_paths", value_from_strings(arena, read_only->items));
  value_set(arena, question, "hidden_paths", value_from_strings(arena, hidden->items));
  (void)print(text_format(arena, "%s\n", json_write_exact(arena, question)), 0); /* else no answer comes either */
  const struct value *answer = receive(arena, why);
  const char *error = value_get_string(answer, "error");
  job->exec.command = value_to_strings(arena, value_get_items(answer, "command"));
  return answer && (job->exec.command.count > 0 || fail(why, "%s", error ? error : "the backend gave no command"));
}

void verify_for_editor(const struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct evaluator evaluator = forking_evaluator(arena);
  struct job job = {0};
  struct failure why;
  const struct value *encoded = receive(arena, &why), *report = NULL;
  if (encoded && job_decode(arena, encoded, invocation->program, &evaluator, &job, &why)) {
    job.sandbox.selection.losses = value_to_strings(arena, value_get_items(encoded, "losses"));
    report = verify(&job, wrap_in_editor, &why);
  }
  struct value *answer = value_map(arena);
  value_set_string(arena, answer, "error", report ? NULL : why.message);
  value_set(arena, answer, "report", report);
  value_set(arena, answer, "page", report ? verify_page(arena, report) : NULL);
  const char *text = json_write(arena, answer);
  (void)descriptor_write(EDITOR_FD, text, strlen(text)); /* if the editor is gone, nobody is left to tell */
}

int command_verify(struct invocation *invocation) {
  static struct registry registry;
  struct arena *arena = invocation->arena;
  struct request request;
  struct job job = {.sandbox.request = &request};
  struct failure why;
  descriptors_close_from(STDERR_FILENO + 1);
  if (!invocation_request(invocation, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  registry_add_builtins(&registry);
  bool enabled = policy_flag(request.policy, KEY_ENABLED);
  if (enabled && !plan_provide(request.plan, &why)) {
    return complain(arena, EXIT_BUILD_FAILED, why.message);
  }
  if (enabled && registry_select(&registry, NULL, &request, policy_string(request.policy, KEY_BACKEND),
                                 &job.sandbox.selection, &why) != SELECTED) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  const struct value *report = verify(&job, NULL, &why);
  if (!report) {
    return complain(arena, EXIT_CANNOT_START, text_format(arena, "the probes could not run: %s", why.message));
  }
  return invocation->json.count > 0 ? print_json(arena, report, status_of(report))
                                    : print(page_text(arena, verify_page(arena, report)), status_of(report));
}

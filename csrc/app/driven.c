#include "app/driven.h"

#include "base/path.h"
#include "config/json_read.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { PROGRESS_MS = 100, FEWEST_WITH_PROGRESS = 500 };

static const struct plan *hear_editor(const struct invocation *invocation, struct editor_question *question,
                                      struct failure *why) {
  struct arena *arena = invocation->arena;
  struct buffer input = {.arena = arena};
  struct evaluator *evaluator = arena_new(arena, struct evaluator);
  struct job job = {0};
  char *end = file_read_from(STDIN_FILENO, SIZE_MAX, &input) ? strchr(buffer_text(&input), '\n') : NULL;
  if (!end) {
    fail(why, "the editor sent no job");
    return NULL;
  }
  *end++ = '\0';
  *evaluator = forking_evaluator(arena);
  if (!json_read(arena, input.bytes, &question->asked, NULL, why) ||
      !job_decode(arena, question->asked, invocation->program, evaluator, &job, why)) {
    return NULL;
  }
  buffer_append(&question->content, end, input.length - (size_t)(end - input.bytes));
  return job.sandbox.request->plan;
}

const struct plan *driven_plan(struct invocation *invocation, struct editor_question *question, struct failure *why) {
  struct request *request = arena_new(invocation->arena, struct request);
  *question = (struct editor_question){.content.arena = invocation->arena};
  return invocation->from_editor.count > 0              ? hear_editor(invocation, question, why)
         : invocation_inquiry(invocation, request, why) ? request->plan
                                                        : NULL;
}

/* Links count up to the workspace, and not within it, where a command may have replaced them. */
const char *driven_path(const struct invocation *invocation, const struct plan *plan, const char *operand,
                        struct failure *why) {
  const char *given = *operand ? invocation_path(invocation, operand) : NULL;
  const char *path = given ? path_simplify(invocation->arena, given) : "";
  for (const char *end = path; *end; end += strcspn(end + 1, "/") + 1) {
    const char *rest = end + strcspn(end + 1, "/") + 1;
    if (walk_path(plan->host, text_slice(invocation->arena, path, (size_t)(rest - path))).node == plan->workspace) {
      return rest + (*rest == '/');
    }
  }
  fail(why, "\"%s\" is not in the workspace %s", operand, plan->workspace->path);
  return NULL;
}

bool driven_change(const struct plan *plan, const char *command, const struct change_maker *maker) {
  feature_commands_each(feature) {
    if ((*feature)->record_change) {
      return (*feature)->record_change(plan, command, maker);
    }
  }
  return maker->make(maker->context);
}

static bool progress_is_due(size_t done, size_t total) {
  static long long last;
  long long now = clock_milliseconds();
  bool due = total >= FEWEST_WITH_PROGRESS && (done == total || now - last >= PROGRESS_MS);
  last = due ? now : last;
  return due;
}

static void progress_to_terminal(size_t done, size_t total) {
  if (progress_is_due(done, total)) {
    (void)fprintf(stderr, done < total ? "\r%zu of %zu" : "\r\033[K", done, total);
  }
}

static void progress_to_editor(size_t done, size_t total) {
  if (progress_is_due(done, total)) {
    (void)fprintf(stderr, "progress %zu %zu\n", done, total);
  }
}

progress_function *driven_progress(const struct invocation *invocation) {
  return invocation->from_editor.count > 0 ? progress_to_editor : isatty(STDERR_FILENO) ? progress_to_terminal : NULL;
}

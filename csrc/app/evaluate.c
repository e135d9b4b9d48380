/* The two ways to the evaluator: the editor starts `flemma-sandbox evaluate`, and the program forks. */
#include "app/invocation.h"

#include "base/version.h"
#include "config/evaluator/evaluator.h"
#include "config/json_read.h"
#include "os/file.h"
#include "os/process.h"

#include <unistd.h>

enum { LARGEST_INPUT = 64 << 20, BACKSTOP_MS = 10000 };

static int answer_on_stdout(const void *input) {
  evaluate_and_exit(input, STDOUT_FILENO);
}

static const struct layer *evaluate_in_child(void *arena, const struct value *input, struct failure *why) {
  struct buffer text = {.arena = arena}, errors = {.arena = arena};
  const struct value *answer = NULL;
  int status =
      process_run((struct child){.function = answer_on_stdout, .context = input}, BACKSTOP_MS, &text, &errors, why);
  if (status != 0 || !json_read(arena, buffer_text(&text), &answer, NULL, why)) {
    fail(why, "the evaluator failed: %s", status > 0 ? text_format(arena, "exit status %d", status) : why->message);
  } else if (value_get_string(answer, "error")) {
    fail(why, "%s", value_get_string(answer, "error"));
    why->line = (int)value_get_number(answer, "line");
  } else {
    return layer_decode(arena, value_get(answer, "layer"), why);
  }
  return NULL;
}

struct evaluator forking_evaluator(struct arena *arena) {
  return (struct evaluator){evaluate_in_child, arena};
}

int command_evaluate(struct invocation *invocation) {
  struct buffer text = {.arena = invocation->arena};
  const struct value *input = NULL;
  struct failure why;
  if (!(file_read_from(STDIN_FILENO, LARGEST_INPUT, &text) || fail_errno(&why, "cannot read the input")) ||
      !json_read(invocation->arena, buffer_text(&text), &input, NULL, &why)) {
    return complain(invocation->arena, EXIT_USAGE, why.message);
  }
  evaluate_and_exit(input, STDOUT_FILENO);
}

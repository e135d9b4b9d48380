/* The two ways to the evaluator: the editor starts `flemma-sandbox evaluate`, and the program forks. */
#include "app/invocation.h"

#include "base/version.h"
#include "config/evaluator/evaluator.h"
#include "config/json_read.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/process.h"

#include <unistd.h>

enum { LARGEST_INPUT = 64 << 20, BACKSTOP_MS = 10000 };

static const struct layer *evaluate_in_child(void *arena, const struct value *input, struct failure *why) {
  int ends[2];
  if (!descriptor_pipe(ends)) {
    fail_errno(why, "cannot make a pipe");
    return NULL;
  }
  cleanup_fd int reading = ends[0];
  pid_t child = fork();
  if (child == 0) {
    evaluate_and_exit(input, ends[1]);
  }
  descriptor_close(&ends[1]);
  struct buffer text = {.arena = arena};
  const struct value *answer = NULL;
  if (child < 0) {
    fail_errno(why, "cannot start the evaluator");
  } else if (process_collect(child, reading, BACKSTOP_MS, &text, why) != 0 ||
             !json_read(arena, buffer_text(&text), &answer, NULL, why)) {
    fail(why, "the evaluator failed");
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

/* `ps` and `stop`. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/version.h"
#include "cli/watch/watch.h"
#include "report/ps_page.h"
#include "sandbox/lasting/client.h"
#include "sandbox/lasting/roster.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static int print_names(struct arena *arena, const struct value *sandboxes) {
  struct buffer text = {.arena = arena};
  list_each(item, sandboxes) {
    buffer_add(&text, text_format(arena, "%s\n", page_field(item->value, "name")));
  }
  return print(buffer_text(&text), EXIT_SUCCESS);
}

static int follow(const struct invocation *invocation) {
  if (invocation->operands.count + invocation->names.count > 0) {
    return complain(invocation->arena, EXIT_USAGE,
                    "--watch follows every sandbox, and so takes no name and no --names");
  }
  const char *terminal = getenv("TERM");
  bool has_screen = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !(terminal && text_equal(terminal, "dumb"));
  return has_screen && invocation->json.count == 0 ? watch_on_screen(invocation) : watch_in_lines(invocation);
}

int command_ps(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  if (invocation->watch.count > 0) {
    return follow(invocation);
  }
  struct host *host = host_new(arena, "/", invocation->program);
  const struct value *list = roster_read(host, option_value(&invocation->operands));
  struct value *report = value_map(arena);
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "sandboxes", list);
  return invocation->names.count > 0  ? print_names(arena, list)
         : invocation->json.count > 0 ? print_json(arena, report, EXIT_SUCCESS)
                                      : print(page_text(arena, ps_page(arena, list, host_home(host))), EXIT_SUCCESS);
}

static int stop(struct host *host, const char *name, int job) {
  struct failure why;
  return holder_ask(host, name, (struct frame){HOLDER_STOP, .number = job}, NULL, &why)
             ? EXIT_SUCCESS
             : complain(host->arena, EXIT_FAILURE, why.message);
}

/* An agent is stopped only by name, since it holds a conversation that would be cut short. */
static int stop_project(struct host *host, const char *directory) {
  int status = EXIT_SUCCESS;
  bool any = false;
  const struct value *sandboxes = roster_read(host, NULL);
  list_each(item, sandboxes) {
    const char *name = page_field(item->value, "name"), *workspace = value_get_string(item->value, "workspace");
    if (!directory || !workspace || !path_contains(workspace, directory)) {
      continue;
    }
    any = true;
    if (value_get(item->value, "agent") && value_get_boolean(item->value, "owned")) {
      complain(host->arena, 0, text_format(host->arena, "%s is an agent's, and is stopped only by name", name));
    } else if (stop(host, name, 0) == EXIT_SUCCESS) {
      complain(host->arena, 0, text_format(host->arena, "closed %s", name));
    } else {
      status = EXIT_FAILURE;
    }
  }
  return any ? status : complain(host->arena, status, "this project has no sandbox open");
}

int command_stop(struct invocation *invocation) {
  struct host *host = host_new(invocation->arena, "/", invocation->program);
  const struct strings *operands = &invocation->operands;
  char *rest = "";
  long job = operands->count > 1 ? strtol(operands->items[1], &rest, 10) : 0;
  if (operands->count > 1 && (*rest || job <= 0 || job > INT_MAX)) {
    return complain(host->arena, EXIT_USAGE, "a job is named by its number, which flemma-sandbox ps shows");
  }
  return operands->count > 0 ? stop(host, operands->items[0], (int)job)
                             : stop_project(host, invocation_path(invocation, ""));
}

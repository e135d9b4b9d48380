/* `ps` and `stop`. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/version.h"
#include "config/json_read.h"
#include "report/page.h"
#include "sandbox/lasting/client.h"

#include <limits.h>
#include <stdlib.h>

static struct value *list_sandboxes(struct host *host) {
  struct strings names = names_list(host);
  struct value *list = value_list(host->arena);
  list_each(name, &names) {
    const struct value *sandbox = NULL;
    struct failure gone;
    const char *text = holder_ask(host, *name, (struct frame){HOLDER_LIST}, NULL, &gone);
    if (text && json_read(host->arena, text, &sandbox, NULL, &gone) && value_get(sandbox, "workspace")) {
      value_append(host->arena, list, sandbox);
    }
  }
  return list;
}

static void add_calls(struct page *page, const struct value *calls) {
  list_each(item, calls) {
    const struct value *call = item->value;
    double job = value_get_number(call, "job");
    page_row(page, job > 0 ? text_format(page->arena, "job %.0f", job) : "call",
             (struct chunk){page_field(call, "command")},
             text_format(page->arena, "%.0f s", value_get_number(call, "seconds")));
    if (job > 0) {
      page_row(page, "", (struct chunk){page_field(call, "output"), "faint"}, NULL);
    }
  }
}

int command_ps(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct value *list = list_sandboxes(host_new(arena, "/", invocation->program)), *report = value_map(arena);
  struct page page = page_new(arena);
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "sandboxes", list);
  list_each(item, list) {
    const struct value *sandbox = item->value;
    page_line(
        &page, {page_field(sandbox, "name"), "heading"}, {"  "}, {page_field(sandbox, "workspace")},
        {text_format(arena, "  %s, %s", page_field(sandbox, "backend"), page_field(sandbox, "profile")), "faint"});
    add_calls(&page, value_get_items(sandbox, "jobs"));
    add_calls(&page, value_get_items(sandbox, "calls"));
  }
  return invocation->json.count > 0
             ? print_json(arena, report, EXIT_SUCCESS)
             : print(list->count > 0 ? page_text(arena, page.lines) : "No sandbox is open.\n", EXIT_SUCCESS);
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
  list_each(item, list_sandboxes(host)) {
    const char *name = page_field(item->value, "name");
    if (!directory || !path_contains(page_field(item->value, "workspace"), directory)) {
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

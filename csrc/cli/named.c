/* --name and --detach, and the program as the holder of a name. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/version.h"
#include "config/json_read.h"
#include "os/process.h"
#include "sandbox/inheritance.h"
#include "sandbox/lasting/client.h"
#include "sandbox/lasting/holder.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_REPORT = 1 << 20 };

int command_hold(struct invocation *invocation) {
  return holder_run(invocation->arena, invocation->program, invocation->operands.items[0], forking_evaluator);
}

/* A subdirectory is no other project. */
static void take_up_workspace(struct invocation *invocation, struct host *host) {
  const char *file = name_file(host, "workspace"), *current = invocation_path(invocation, "");
  const char *workspace = file ? file_text(host->arena, file, PATH_MAX, NULL) : NULL;
  if (workspace && current && invocation->project_dir.count == 0 && path_contains(workspace, current)) {
    list_push(host->arena, &invocation->project_dir, workspace);
  }
}

/* The link alone proves nothing, since a killed holder's id passes to another process. The connection is left open, or
 * the holder might be idle for too long before our call. */
bool take_up_name(struct invocation *invocation, struct failure *why) {
  struct host *host = host_new(invocation->arena, "/", invocation->program);
  host->name = option_value(&invocation->name);
  invocation->detach.count > 0 ? descriptors_close_from(EDITOR_FD + 1)
                               : inheritance_take_descriptors(invocation->arena, invocation->inheritance);
  if (!name_check(host->name, why)) {
    return false;
  }
  const char *link = name_link(host, host->name);
  if (holder_reach(host, host->name, -1, why) < 0) {
    return false;
  }
  invocation->conversation = text_format(host->arena, "%d", name_holder(link).pid);
  invocation->standing = invocation_sets_policy(invocation) ? STANDING_EXACT : STANDING_PLAIN;
  take_up_workspace(invocation, host);
  return true;
}

int detach(const struct invocation *invocation, int (*run)(const void *invocation)) {
  struct arena *arena = invocation->arena;
  struct child child = {.function = run,
                        .context = invocation,
                        DESCRIPTORS(DEV_NULL, DEV_NULL, STDERR_FILENO, SOCKET_TO_CHILD),
                        CHILD_CLOSES_REST | CHILD_OWN_SESSION};
  struct process job;
  struct buffer report = {.arena = arena};
  const struct value *outcome = NULL;
  if (invocation->name.count == 0) {
    return complain(arena, EXIT_USAGE, "--detach needs --name, for the sandbox that the job is to stay in");
  }
  if (!process_start(&job, child)) {
    return complain(arena, EXIT_CANNOT_START, "cannot start a process for the job");
  }
  if (!file_read_from(job.ends[EDITOR_FD], LARGEST_REPORT, &report) ||
      !json_read(arena, buffer_text(&report), &outcome, NULL, &(struct failure){0})) {
    int status = process_wait(&job, WAIT_FOREVER); /* it has said why */
    process_release(&job);
    return status > 0 ? status : EXIT_CANNOT_START;
  }
  process_release(&job);
  list_each(note, value_get_items(outcome, "notes")) {
    complain(arena, 0, note->value->string);
  }
  complain(arena, 0,
           text_format(arena, "job %.0f is running in the sandbox %s, with its output in:",
                       value_get_number(outcome, "job"), option_value(&invocation->name)));
  return print(text_format(arena, "%s\n", value_get_string(outcome, "output")), EXIT_SUCCESS);
}

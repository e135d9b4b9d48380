#include "feature/history/command.h"

#include "base/json.h"
#include "base/version.h"
#include "feature/history/client.h"
#include "feature/history/recorder.h"
#include "os/descriptor.h"

#include <stdlib.h>
#include <unistd.h>

enum { REPORT_VERSION = 1 };

static struct history_flags flags;

static const struct plan *understand(struct inquiry *self, struct failure *why) {
  const struct invocation *invocation = self->invocation;
  const struct strings *operands = &invocation->operands;
  const struct plan *plan = driven_plan(self->invocation, &self->editor, why);
  bool has_id = operands->count > invocation->after_dashes && entry_number(operands->items[0]);
  self->id = has_id ? operands->items[0] : NULL;
  for (size_t i = has_id; plan && i < operands->count; i++) {
    const char *path = driven_path(invocation, plan, operands->items[i], why);
    if (!path) {
      return NULL;
    }
    list_push(self->arena, &self->paths, path);
  }
  return plan;
}

static int answer(const struct inquiry *self) {
  struct arena *arena = self->arena;
  const char *error = value_get_string(self->report, "error");
  if (!self->raw && self->editor.asked) {
    return print(json_write_exact(arena, self->report), self->status);
  }
  if (!self->raw && self->invocation->json.count > 0) {
    return print_json(arena, self->report, self->status);
  }
  bool printed = error || descriptor_write(STDOUT_FILENO, self->text.bytes, self->text.length);
  list_each(item, value_get_items(self->report, "held")) {
    complain(arena, 0,
             text_format(arena, "%s is held back: %s", value_get_string(item->value, "path"),
                         value_get_string(item->value, "reason")));
  }
  return error ? complain(arena, self->status, error) : printed ? self->status : EXIT_FAILURE;
}

static int inquire(struct invocation *invocation, bool (*verb)(struct inquiry *self, struct failure *why)) {
  struct arena *arena = invocation->arena;
  struct inquiry self = {arena, invocation, &flags, .report = value_map(arena), .text.arena = arena};
  struct failure why;
  const struct plan *plan = understand(&self, &why);
  if (!plan) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  value_set_number(arena, self.report, "version", REPORT_VERSION);
  value_set_string(arena, self.report, "workspace", plan->workspace->path);
  self.history.plan = plan;
  if (!verb(&self, &why)) {
    value_set_string(arena, self.report, "error", why.message);
    self.status = EXIT_FAILURE;
  }
  history_close(&self.history);
  return answer(&self);
}

static int command_history(struct invocation *invocation) {
  return inquire(invocation, inquiry_show);
}

static int command_undo(struct invocation *invocation) {
  return inquire(invocation, inquiry_undo);
}

static int command_record(struct invocation *invocation) {
  return recorder_run(invocation->arena, invocation->operands.items[0], invocation->operands.items[1]);
}

/* Such a change has its own way back, so it goes ahead even if it cannot be recorded. */
static bool record_change(const struct plan *plan, const char *command, const struct change_maker *maker) {
  struct value *cause = value_map(plan->arena);
  struct recording recording = recording_new(plan, cause, history_tell, plan->arena);
  struct recorded recorded;
  struct failure why;
  value_set_string(plan->arena, cause, "command", command);
  value_set_boolean(plan->arena, cause, "staged", true);
  bool records = policy_flag(plan->policy, KEY_HISTORY_ENABLED), begun = records && recording_begin(&recording, &why);
  bool made = maker->make(maker->context);
  if (records && !(begun && recording_end(&recording, true, &recorded, &why))) {
    history_tell(plan->arena, text_format(plan->arena, "warning: this is not in the history: %s", why.message));
  }
  return made;
}

enum { OPTIONS = OPTIONS_POLICY | OPTIONS_REPORT | OPTIONS_EDITOR };

static const struct command commands[] = {
    {"history", "[ID] [-- PATH...]", "List what commands have changed in the project, or show one entry", OPTIONS, 0,
     SIZE_MAX - 1, command_history},
    {"undo", "[ID] [-- PATH...]", "Take back the latest entry of the history, another, or some of its paths", OPTIONS,
     0, SIZE_MAX - 1, command_undo},
    {"record", "STORE LINK", NULL, 0, 2, 2, command_record},
    {0}};

static const struct option options[] = {
    {"--all", NULL, "Also list what was changed from outside the sandbox", .command = "history", .values = &flags.all},
    {"--limit", "N", "How many entries to list (20)", .command = "history", .values = &flags.limit},
    {"--list", NULL, "Show an entry's paths without its diff", .command = "history", .values = &flags.list},
    {"--before", NULL, "Print one file as the entry found it", .command = "history", .values = &flags.before},
    {"--after", NULL, "Print one file as the entry left it", .command = "history", .values = &flags.after},
    {"--since", "ID", "Take back that entry and every later one", .command = "undo", .values = &flags.since},
    {"--hunk", "N", "Take back only that hunk of one file's diff", .command = "undo", .values = &flags.hunk},
    {"--force", NULL, "Overwrite later edits that cannot be merged, and write guarded names", .command = "undo",
     .values = &flags.force},
    {0},
};

const struct feature_commands history_commands = {commands, options, .record_change = record_change};

/* `review`: looking at the stage and deciding on it, for people and for the editor. */
#include "app/driven.h"

#include "base/json.h"
#include "base/version.h"
#include "feature/stage/decide.h"
#include "feature/stage/journal.h"
#include "os/descriptor.h"
#include "report/page.h"
#include "sandbox/lasting/roster.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { REPORT_VERSION = 1 };

static struct { struct strings force, unfold, id; } flags;

struct sitting {
  struct arena *arena;
  const struct invocation *invocation;
  struct stage stage;
  struct decision decision;
  struct changes changes;
  const struct value *asked; /* by the editor, or NULL */
  struct value *report;
  struct buffer text; /* the same for people */
  int status;
};

static const char *plural(struct arena *arena, size_t count) {
  return text_format(arena, "%zu change%s", count, count == 1 ? "" : "s");
}

static void summarise(struct sitting *self, const char *summary) {
  value_set_string(self->arena, self->report, "summary", summary);
  buffer_add(&self->text, text_format(self->arena, "%s\n", summary));
}

static bool list(struct sitting *self, struct failure *why) {
  struct arena *arena = self->arena;
  struct rows all = changes_rows(arena, &self->changes, flags.unfold.count > 0);
  struct review review = stage_review(&self->stage);
  struct differences rows = {0};
  (void)why;
  list_each(row, &all) {
    bool wanted = false;
    list_each(member, &row->members) {
      wanted |= (*member)->selected;
    }
    if (wanted) {
      list_push(arena, &rows, row_difference(row));
    }
  }
  value_set_string(arena, self->report, "id", text_format(arena, "%016llx", all.id));
  value_set_number(arena, self->report, "pending", (double)rows.count);
  if (value_get_boolean(self->asked, "count_only")) {
    return true;
  }
  const struct value *changes = review_listing(&review, &rows);
  value_set(arena, self->report, "changes", changes);
  if (self->asked) {
    value_set(arena, self->report, "page", review_page(&review, changes));
  } else if (self->invocation->json.count == 0) {
    buffer_add(&self->text, rows.count > 0 ? page_text(arena, review_page(&review, changes)) : "Nothing is staged\n");
  }
  return true;
}

static bool diff(struct sitting *self, struct failure *why) {
  struct review review = stage_review(&self->stage);
  struct differences differences = {0};
  struct buffer patch = {.arena = self->arena};
  list_each(change, &self->changes) {
    if (change->selected && !change->fold) {
      list_push(self->arena, &differences, change_difference(change));
    }
  }
  if (!review_patch(&review, &differences, &patch, why)) {
    return false;
  }
  value_set_string(self->arena, self->report, "diff", buffer_text(&patch));
  self->text = isatty(STDOUT_FILENO) ? review_inert_patch(self->arena, &patch) : patch;
  return true;
}

/* Lists the paths that were dealt with, and returns how many of the list's lines they make. */
static size_t report_done(struct sitting *self, const char *key) {
  struct value *paths = value_list(self->arena);
  struct rows rows = changes_rows(self->arena, &self->changes, false);
  size_t count = 0;
  list_each(change, &self->changes) {
    if (change->selected && !change->held) {
      value_append(self->arena, paths, value_string(self->arena, change->path));
    }
  }
  list_each(row, &rows) {
    bool done = false;
    list_each(member, &row->members) {
      done |= (*member)->selected && !(*member)->held;
    }
    count += done;
  }
  value_set(self->arena, self->report, key, paths);
  return count;
}

static bool apply(struct sitting *self, struct failure *why) {
  struct arena *arena = self->arena;
  if (!decision_apply(&self->stage, &self->changes, &self->decision, why)) {
    return false;
  }
  struct value *held = value_list(arena);
  list_each(change, &self->changes) {
    if (change->held && !change->held_by_another) {
      struct value *item = value_map(arena);
      value_set_string(arena, item, "path", change->path);
      value_set_string(arena, item, "reason", change->held);
      value_append(arena, held, item);
    }
  }
  value_set(arena, self->report, "held", held);
  size_t count = report_done(self, "applied");
  summarise(self,
            self->decision.hunks && count ? "Applied a hunk" : text_format(arena, "Applied %s", plural(arena, count)));
  self->status = held->count > 0;
  return true;
}

static bool discard(struct sitting *self, struct failure *why) {
  bool everything = !self->decision.hunks;
  list_each(change, &self->changes) {
    everything &= change->selected;
  }
  if (everything ? !stage_discard_all(&self->stage, why)
                 : !decision_discard(&self->stage, &self->changes, &self->decision, why)) {
    return false;
  }
  size_t count = report_done(self, "discarded");
  summarise(self, self->decision.hunks ? "Discarded a hunk"
                                       : text_format(self->arena, "Discarded %s", plural(self->arena, count)));
  return true;
}

static bool undo(struct sitting *self, struct failure *why) {
  struct journal journal = {.directory = -1};
  struct value *paths = value_list(self->arena);
  if (!journal_undo(&self->stage, &journal, self->decision.force, &self->decision.unsaved, why)) {
    return false;
  }
  list_each(step, &journal.steps) {
    value_append(self->arena, paths, value_string(self->arena, step->path));
  }
  value_set(self->arena, self->report, "undone", paths);
  summarise(self, "Undid the last apply; its changes are staged again");
  return true;
}

static const struct verb {
  const char *name;
  bool (*run)(struct sitting *self, struct failure *why);
  bool writes, selects;
} verbs[] = {{"list", list, false, true},
             {"diff", diff, false, true},
             {"apply", apply, true, true},
             {"discard", discard, true, true},
             {"undo", undo, true, false}};

static const struct plan *understand(struct sitting *self, struct invocation *invocation, const struct verb *verb,
                                     struct failure *why) {
  struct arena *arena = self->arena;
  struct editor_question *question = arena_new(arena, struct editor_question);
  const struct plan *plan = driven_plan(invocation, question, why);
  self->asked = question->asked;
  self->decision = (struct decision){.ids = value_to_strings(arena, value_get_items(self->asked, "ids")),
                                     .unsaved = value_to_strings(arena, value_get_items(self->asked, "unsaved")),
                                     .force = flags.force.count > 0,
                                     .hunks = value_get_boolean(self->asked, "hunks") ? &question->content : NULL};
  strings_extend(arena, &self->decision.ids, flags.id.items);
  if (plan && !verb->selects && invocation->operands.count + self->decision.ids.count > 1) {
    fail(why, "undo reverses the whole of the last apply, and takes no path");
    return NULL;
  }
  for (size_t i = 1; plan && i < invocation->operands.count; i++) {
    const char *path = driven_path(invocation, plan, invocation->operands.items[i], why);
    if (!path) {
      return NULL;
    }
    list_push(arena, &self->decision.paths, path);
  }
  return plan;
}

struct occupant {
  const char *who, *cure;
};

/* What keeps the stage mounted. A single run is on no list. */
static struct occupant find_occupant(const struct plan *plan) {
  struct arena *arena = plan->arena;
  const char *stop = plan->host->plugin ? host_command(plan->host, "stop") : "flemma-sandbox stop";
  const struct value *sandboxes = roster_of_workspace(plan->host, plan->workspace->path);
  list_each(item, sandboxes) {
    const struct value *jobs = value_get_items(item->value, "jobs");
    const char *name = page_field(item->value, "name"), *agent = value_get_string(item->value, "agent");
    if (!value_get_boolean(item->value, "staged")) {
      continue;
    }
    if (jobs->count == 1 && value_get_items(item->value, "calls")->count == 0) {
      double job = value_get_number(jobs->items[0].value, "job");
      return (struct occupant){text_format(arena, "job %.0f of the sandbox %s", job, name),
                               text_format(arena, ". `%s %s %.0f` stops that job (%.60s)", stop, name, job,
                                           page_field(jobs->items[0].value, "command"))};
    }
    return (struct occupant){jobs->count > 0 ? text_format(arena, "the sandbox %s", name)
                             : agent         ? text_format(arena, "the agent in the sandbox %s", name)
                                             : text_format(arena, "a command in the sandbox %s", name),
                             text_format(arena, ". `%s %s` stops all that runs there, which %s lists", stop, name,
                                         plan->host->plugin ? host_command(plan->host, "ps") : "flemma-sandbox ps")};
  }
  return (struct occupant){"a run", ""};
}

static bool carry_out(struct sitting *self, const struct plan *plan, const struct verb *verb, struct failure *why) {
  struct stage *stage = &self->stage;
  if (!stage_open(stage, plan, NULL, why)) {
    return false;
  }
  struct occupant occupant = stage->held ? (struct occupant){0} : find_occupant(plan);
  if (verb->writes && !stage->held) {
    return fail(why, "%s is using this project's stage; %s once it has ended%s", occupant.who, verb->name,
                occupant.cure);
  }
  stage->progress = driven_progress(self->invocation);
  value_set_number(self->arena, self->report, "version", REPORT_VERSION);
  value_set_string(self->arena, self->report, "workspace", plan->workspace->path);
  value_set_string(self->arena, self->report, "stage", stage->path);
  value_set_boolean(self->arena, self->report, "busy", !stage->held);
  value_set_string(self->arena, self->report, "used_by", occupant.who);
  return (!verb->selects ||
          (changes_find(stage, &self->changes, why) && decision_select(stage, &self->changes, &self->decision, why))) &&
         verb->run(self, why);
}

static int answer(struct sitting *self) {
  struct arena *arena = self->arena;
  value_set(arena, self->report, "notes", value_from_strings(arena, self->stage.notes.items));
  if (self->asked || self->invocation->json.count > 0) {
    return self->asked ? print(json_write_exact(arena, self->report), self->status)
                       : print_json(arena, self->report, self->status);
  }
  list_each(note, &self->stage.notes) {
    complain(arena, 0, *note);
  }
  list_each(item, value_get_items(self->report, "held")) {
    complain(arena, 0,
             text_format(arena, "%s is held back: %s", value_get_string(item->value, "path"),
                         value_get_string(item->value, "reason")));
  }
  const char *error = value_get_string(self->report, "error");
  return error                                                                  ? complain(arena, self->status, error)
         : descriptor_write(STDOUT_FILENO, self->text.bytes, self->text.length) ? self->status
                                                                                : EXIT_FAILURE;
}

static int command_review(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct sitting self = {.arena = arena, .invocation = invocation, .report = value_map(arena), .text.arena = arena};
  const struct verb *verb = verbs;
  while (!text_equal(verb->name, invocation->operands.items[0])) {
    if (++verb == verbs + COUNT_OF(verbs)) {
      return complain(arena, EXIT_USAGE,
                      text_format(arena, "review has no \"%s\"; there are list, diff, apply, discard and undo",
                                  invocation->operands.items[0]));
    }
  }
  struct failure why;
  const struct plan *plan = understand(&self, invocation, verb, &why);
  if (!plan) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  if (!carry_out(&self, plan, verb, &why)) {
    value_set_string(arena, self.report, "error", why.message);
    self.status = EXIT_FAILURE;
  }
  stage_close(&self.stage);
  return answer(&self);
}

static const struct command commands[] = {
    {"review", "VERB [PATH...]", "Deal with staged changes: list, diff, apply, discard or undo",
     OPTIONS_POLICY | OPTIONS_REPORT | OPTIONS_EDITOR, 1, SIZE_MAX - 1, command_review, "list diff apply discard undo"},
    {0}};

static const struct option options[] = {
    {"--force", NULL, "Overwrite conflicts, and create guarded names", .command = "review", .values = &flags.force},
    {"--unfold", NULL, "List each ignored file, and each change in .git", .command = "review", .values = &flags.unfold},
    {"--id", "ID", "Select a change, or a whole list, only if it is still as --json showed it", .command = "review",
     .values = &flags.id},
    {0},
};

const struct feature_commands stage_commands = {commands, options};

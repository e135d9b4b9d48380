/* `review`: looking at the stage and deciding on it, for people and for the editor. */
#include "app/driven.h"

#include "base/json.h"
#include "base/lookup.h"
#include "base/version.h"
#include "feature/stage/decide.h"
#include "feature/stage/occupant.h"
#include "feature/stage/restage.h"
#include "os/descriptor.h"
#include "report/page.h"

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

/* The lines of the list that have a selected change. */
static struct differences selected_lines(struct sitting *self, const struct rows *rows) {
  struct review review = changes_review(&self->changes);
  struct differences lines = {0};
  list_each(row, rows) {
    bool wanted = false;
    list_each(member, &row->members) {
      wanted |= (*member)->selected;
    }
    if (wanted) {
      list_push(self->arena, &lines, row_difference(row));
    }
  }
  review_join_renames(&review, &lines);
  return lines;
}

static bool list(struct sitting *self, struct failure *why) {
  struct arena *arena = self->arena;
  struct rows all = changes_rows(arena, &self->changes, flags.unfold.count > 0);
  struct review review = changes_review(&self->changes);
  struct differences rows = selected_lines(self, &all);
  (void)why;
  value_set_string(arena, self->report, "id", text_format(arena, "%016llx", all.id));
  value_set_number(arena, self->report, "pending", (double)rows.count);
  if (value_get_boolean(self->asked, "count_only")) {
    return true;
  }
  const struct value *changes = review_listing(&review, &rows);
  value_set(arena, self->report, "changes", changes);
  if (self->asked) {
    value_set_string(arena, self->report, "latest", action_word(action_latest(&self->stage).kind));
    value_set(arena, self->report, "page", review_page(&review, changes));
  } else if (self->invocation->json.count == 0) {
    buffer_add(&self->text, rows.count > 0 ? page_text(arena, review_page(&review, changes)) : "Nothing is staged\n");
  }
  return true;
}

static bool diff(struct sitting *self, struct failure *why) {
  struct review review = changes_review(&self->changes);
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

/* Before a decision, while both sides are there to compare. */
static struct differences lines_before(struct sitting *self) {
  struct rows rows = changes_rows(self->arena, &self->changes, false);
  return selected_lines(self, &rows);
}

/* Lists the paths that were dealt with, and returns how many of the list's lines they make. */
static size_t report_done(struct sitting *self, const char *key, const struct differences *before) {
  struct strings paths = {0};
  struct lookup done = {0};
  struct rows rows = changes_rows(self->arena, &self->changes, false);
  size_t count = 0;
  list_each(change, &self->changes) {
    if (change_is_chosen(change)) {
      list_push(self->arena, &paths, change->path);
    }
  }
  list_each(row, &rows) {
    bool any = false;
    list_each(member, &row->members) {
      any |= change_is_chosen(*member);
    }
    count += any;
  }
  list_each(line, before) {
    count -= line->old_path && lookup_find(self->arena, &done, &paths, line->old_path) &&
             lookup_find(self->arena, &done, &paths, line->path);
  }
  value_set(self->arena, self->report, key, value_from_strings(self->arena, paths.items));
  return count;
}

static bool apply(struct sitting *self, struct failure *why) {
  struct arena *arena = self->arena;
  struct differences before = lines_before(self);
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
  size_t count = report_done(self, "applied", &before);
  summarise(self,
            self->decision.hunks && count ? "Applied a hunk" : text_format(arena, "Applied %s", plural(arena, count)));
  self->status = held->count > 0;
  return true;
}

static bool discard(struct sitting *self, struct failure *why) {
  struct differences before = lines_before(self);
  if (!decision_discard(&self->stage, &self->changes, &self->decision, why)) {
    return false;
  }
  size_t count = report_done(self, "discarded", &before);
  summarise(self, self->decision.hunks ? "Discarded a hunk"
                                       : text_format(self->arena, "Discarded %s", plural(self->arena, count)));
  return true;
}

static bool edit(struct sitting *self, struct failure *why) {
  if (!changes_find(&self->stage, &self->changes, why) || !decision_edit(&self->changes, &self->decision, why)) {
    return false;
  }
  summarise(self, text_format(self->arena, "Wrote the staged %s", self->decision.paths.items[0]));
  return true;
}

/* The window undoes whatever came last. For everyone else, this is about the last apply. */
static bool undo(struct sitting *self, struct failure *why) {
  struct stage *stage = &self->stage;
  bool in_order = self->decision.undoable;
  struct undoing undoing = {in_order ? action_latest(stage) : action_last_apply(stage), self->decision.force,
                            &self->decision.unsaved};
  enum action_kind kind = undoing.action.kind;
  bool is_apply = kind == ACTION_LAST_APPLY || kind == ACTION_APPLY;
  if (kind == ACTION_NONE) {
    return fail(why, in_order ? "there is nothing to undo" : "there is no apply to undo");
  }
  if (kind == ACTION_FINAL) {
    return fail(why, "the last discard was made outside this window, and kept no copy; `%s` reverses the last apply",
                host_command(stage->plan->host, "undo"));
  }
  if (!(is_apply ? journal_undo : restage_undo)(stage, &undoing, why)) {
    value_set_string(self->arena, self->report, "in_the_way", undoing.in_the_way);
    return false;
  }
  struct value *paths = value_list(self->arena);
  list_each(step, &undoing.journal.steps) {
    value_append(self->arena, paths, value_string(self->arena, step->path));
  }
  value_set(self->arena, self->report, is_apply ? "undone" : "restaged", paths);
  summarise(self, kind == ACTION_EDIT
                      ? "Undid the last edit"
                      : text_format(self->arena, "Undid the last %s; its changes are staged again", action_word(kind)));
  return true;
}

static const struct verb {
  const char *name;
  bool (*run)(struct sitting *self, struct failure *why);
  bool writes, selects, for_editor;
} verbs[] = {{"list", list, false, true},      {"diff", diff, false, true}, {"apply", apply, true, true},
             {"discard", discard, true, true}, {"undo", undo, true, false}, {"edit", edit, true, false, true}};

static const struct plan *understand(struct sitting *self, struct invocation *invocation, const struct verb *verb,
                                     struct failure *why) {
  struct arena *arena = self->arena;
  struct editor_question *question = arena_new(arena, struct editor_question);
  const struct plan *plan = driven_plan(invocation, question, why);
  self->asked = question->asked;
  self->decision = (struct decision){.ids = value_to_strings(arena, value_get_items(self->asked, "ids")),
                                     .unsaved = value_to_strings(arena, value_get_items(self->asked, "unsaved")),
                                     .force = flags.force.count > 0,
                                     .seen = value_get_string(self->asked, "seen"),
                                     .undoable = value_get_boolean(self->asked, "undoable"),
                                     .hunks = value_get_boolean(self->asked, "hunks") ? &question->content : NULL};
  strings_extend(arena, &self->decision.ids, flags.id.items);
  if (plan && verb->run == undo && invocation->operands.count + self->decision.ids.count > 1) {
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

struct deed {
  struct sitting *sitting;
  const struct verb *verb;
  struct failure *why;
};

static bool make_change(void *context) {
  const struct deed *deed = context;
  return deed->verb->run(deed->sitting, deed->why);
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
  bool reaches_project = verb->run == apply || verb->run == undo;
  struct change_maker maker = {make_change, &(struct deed){self, verb, why}};
  return (!verb->selects ||
          (changes_find(stage, &self->changes, why) && decision_select(stage, &self->changes, &self->decision, why))) &&
         (reaches_project ? driven_change(plan, text_format(self->arena, "review %s", verb->name), &maker)
                          : verb->run(self, why));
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
  while (!text_equal(verb->name, invocation->operands.items[0]) ||
         (verb->for_editor && invocation->from_editor.count == 0)) {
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

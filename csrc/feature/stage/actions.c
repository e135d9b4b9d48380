#include "feature/stage/actions.h"

#include "base/path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { KEPT_FOR_SECONDS = 24 * 60 * 60 };

static const char directory_name[] = "done.1", released_name[] = "last"; /* where 0.1.0 kept its only journal */
static const char *const words[] = {"", "last", "apply", "discard", "edit", "final", NULL};

struct actions {
  struct action *items; /* in no order */
  size_t count, capacity;
};

const char *action_word(enum action_kind kind) {
  return kind == ACTION_NONE ? NULL : words[kind == ACTION_LAST_APPLY ? ACTION_APPLY : kind];
}

static const char *name_of(const struct stage *stage, unsigned long number, enum action_kind kind) {
  return text_format(stage->arena, "%s/%lu.%s", directory_name, number, words[kind]);
}

static struct actions list_actions(const struct stage *stage) {
  struct actions actions = {0};
  struct directory entries = {0};
  if (faccessat(stage->directory, released_name, F_OK, 0) == 0) {
    list_push(stage->arena, &actions, (struct action){ACTION_LAST_APPLY, 0, released_name});
  }
  (void)directory_list(stage->arena, stage_file(stage, directory_name), &entries); /* there may be none yet */
  list_each(entry, &entries) {
    char *end = NULL;
    unsigned long number = strtoul(entry->name, &end, 10);
    int kind = *end == '.' ? text_index(words, end + 1) : -1;
    if (kind > ACTION_NONE) {
      list_push(stage->arena, &actions,
                (struct action){(enum action_kind)kind, number, path_join(stage->arena, directory_name, entry->name)});
    }
  }
  return actions;
}

static struct action latest(const struct stage *stage, bool of_any_kind) {
  struct actions actions = list_actions(stage);
  struct action found = {0};
  list_each(action, &actions) {
    found = (of_any_kind || action->kind == ACTION_LAST_APPLY) && action->number >= found.number ? *action : found;
  }
  return found;
}

struct action action_latest(const struct stage *stage) {
  return latest(stage, true);
}

struct action action_last_apply(const struct stage *stage) {
  return latest(stage, false);
}

static bool move(const struct stage *stage, const char *from, unsigned long number, enum action_kind kind) {
  return renameat(stage->directory, from, stage->directory, name_of(stage, number, kind)) == 0;
}

bool action_add(struct stage *stage, const char *journal, enum action_kind kind) {
  struct action last = kind == ACTION_LAST_APPLY ? action_last_apply(stage) : (struct action){0};
  return (mkdirat(stage->directory, directory_name, S_IRWXU) == 0 || errno == EEXIST) &&
         (!last.name || move(stage, last.name, last.number, ACTION_APPLY)) &&
         move(stage, journal, action_latest(stage).number + 1, kind) && fsync(stage->directory) == 0;
}

static void remove_before(struct stage *stage, time_t moment) {
  struct actions actions = list_actions(stage);
  list_each(action, &actions) {
    struct stat info;
    if (action->kind != ACTION_LAST_APPLY && fstatat(stage->directory, action->name, &info, 0) == 0 &&
        (!moment || info.st_mtime < moment)) {
      (void)stage_throw_away(stage, (struct spot){stage->directory, action->name}); /* or the next time */
    }
  }
}

void actions_end(struct stage *stage) {
  remove_before(stage, 0);
  struct action action = action_latest(stage);
  if (action.kind == ACTION_LAST_APPLY) { /* without the mark, undoing in order would go on to that */
    (void)directory_create(stage_file(stage, name_of(stage, action.number + 1, ACTION_FINAL)), S_IRWXU);
  }
}

void actions_expire(struct stage *stage) {
  remove_before(stage, time(NULL) - KEPT_FOR_SECONDS);
}

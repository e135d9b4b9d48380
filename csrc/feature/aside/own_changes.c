#include "feature/aside/own_changes.h"

#include "base/path.h"
#include "config/json_read.h"
#include "feature/aside/user_changes.h"

static struct subject *subject_for(const struct baseline *baseline, const char *path) {
  list_each(subject, &baseline->subjects) {
    bool around =
        subject->content == CONTENT_REPOSITORY ? text_equal(subject->path, path) : path_contains(subject->path, path);
    if (around || (path_contains(path, subject->path) && spot_look(spot_at(path)).form == FORM_LINK)) {
      return subject;
    }
  }
  return NULL;
}

static void apply(struct baseline *baseline, const struct subject *subject, const struct value *note, long long time) {
  const char *path = value_get_string(note, "path"), *text = value_get_string(note, "text");
  double mode = value_get_number(note, "mode");
  if (text) {
    baseline_set(baseline, (struct original){path, FORM_FILE, mode >= 0 && mode <= 0777 ? (unsigned)mode : 0, 0, text,
                                             strlen(text)});
  } else {
    baseline_take(baseline, &(struct subject){path, .content = subject->content}, spot_at(path), time + 1);
  }
  while (path_contains(subject->path, path = path_parent(baseline->arena, path)) &&
         !baseline_original(baseline, path)) {
    baseline_set(baseline, (struct original){path, FORM_DIRECTORY});
  }
}

void own_changes_apply(struct host *host, struct baseline *baseline) {
  struct arena *arena = host->arena;
  const char *folder = host_own(host, BASE_STATE, USER_CHANGES_FOLDER);
  struct directory notes = {0};
  (void)directory_list(arena, folder, &notes); /* no directory, no notes */
  list_each(entry, &notes) {
    const char *file = path_join(arena, folder, entry->name);
    long long time = changed_at(spot_at(file));
    const char *key = text_format(arena, "%s %lld", entry->name, time);
    const struct value *note = NULL;
    if (time < baseline->began || strings_contain(&baseline->vouched, key) ||
        !json_read(arena, file_text(arena, file, 8UL * LARGEST_KEPT, ""), &note, NULL, &(struct failure){0}) ||
        value_get_number(note, "version") != USER_CHANGE_FORMAT || !value_get_string(note, "path")) {
      continue;
    }
    struct subject *subject = subject_for(baseline, value_get_string(note, "path"));
    if (subject && value_get_boolean(note, "mended")) {
      subject->mended |= time > baseline->launched && text_equal(subject->path, value_get_string(note, "path"));
      baseline->unsaved = true;
    } else if (subject && !subject->held) {
      apply(baseline, subject, note, time);
    }
    if (subject) {
      subject->former = NULL; /* a command must not take back what the user has saved */
      list_push(baseline->arena, &baseline->vouched, text_copy(baseline->arena, key));
    }
  }
}

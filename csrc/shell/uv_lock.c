#include "shell/uv_lock.h"

#define OPTIONS "[options]"
#define PER_PACKAGE "[options.exclude-newer-package]"
#define UPLOADED "upload-time = \""

enum { DATE_LENGTH = sizeof "2026-01-31" - 1, TIME_LENGTH = sizeof "2026-01-31T00:00:00" - 1 };

static void exempt(struct arena *arena, struct strings *exemptions, const char *name, const char *latest) {
  if (name && latest) { /* the lock drops all but a second's milliseconds */
    list_push(arena, exemptions, text_format(arena, "%s=%.*s.999999999Z", name, TIME_LENGTH, latest));
  }
}

struct strings uv_lock_exemptions(struct arena *arena, const char *lock, const char *cutoff) {
  struct strings exemptions = {0}, lines = text_split(arena, lock, '\n');
  const char *name = NULL, *latest = NULL;
  list_each(line, &lines) {
    const char *named = text_after(*line, "name = \""), *time = strstr(*line, UPLOADED);
    named = named ? text_slice(arena, named, strcspn(named, "\"")) : NULL;
    if (named && !(name && text_equal(name, named))) { /* several versions of one package follow each other */
      exempt(arena, &exemptions, name, latest);
      name = named;
      latest = NULL;
    }
    time = time ? time + strlen(UPLOADED) : "";
    if (strlen(time) > TIME_LENGTH && strncmp(time, cutoff, DATE_LENGTH) >= 0 &&
        (!latest || strncmp(time, latest, TIME_LENGTH) > 0)) {
      latest = time;
    }
  }
  exempt(arena, &exemptions, name, latest);
  return exemptions;
}

struct parts {
  struct buffer head, options, cutoff, other_options, per_package, rest;
};

static struct parts take_apart(struct arena *arena, const char *lock) {
  struct parts parts = {{arena}, {arena}, {arena}, {arena}, {arena}, {arena}};
  struct buffer *part = &parts.head;
  for (size_t length; *lock; lock += length) {
    length = strcspn(lock, "\n");
    length += lock[length] != '\0';
    if (*lock == '[' && part != &parts.rest) {
      part = text_after(lock, OPTIONS)       ? &parts.options
             : text_after(lock, PER_PACKAGE) ? &parts.per_package
             : text_after(lock, "[options.") ? &parts.other_options
                                             : &parts.rest;
    }
    if (part != &parts.options) {
      buffer_append(part, lock, length);
    } else if (!strchr("[\r\n", *lock)) {
      buffer_append(text_after(lock, "exclude-newer") ? &parts.cutoff : part, lock, length);
    }
  }
  return parts;
}

const char *uv_lock_restore_cutoffs(struct arena *arena, const char *lock, const char *earlier) {
  struct parts now = take_apart(arena, lock), then = take_apart(arena, earlier);
  bool has_options = now.options.length + then.cutoff.length + now.other_options.length + then.per_package.length > 0;
  return text_format(arena, "%s%s%s%s%s%s%s%s", buffer_text(&now.head), has_options ? OPTIONS "\n" : "",
                     buffer_text(&now.options), buffer_text(&then.cutoff), has_options ? "\n" : "",
                     buffer_text(&now.other_options), buffer_text(&then.per_package), buffer_text(&now.rest));
}

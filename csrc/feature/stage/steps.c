/* A journal's files. */
#include "feature/stage/journal.h"

#include "os/descriptor.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char header[] = "flemma-sandbox journal 2", old_header[] = "flemma-sandbox journal 1";
static const char trailer[] = "end", scratch_prefix[] = ".flemma-apply-";

struct spot journal_content(struct arena *arena, const struct journal *journal, const struct step *step, bool old) {
  const char *name = text_format(arena, "%zu.%s", (size_t)(step - journal->steps.items), old ? "old" : "new");
  return (struct spot){journal->directory, name, true};
}

static bool write_steps(struct stage *stage, const struct journal *journal) {
  struct buffer text = {.arena = stage->arena};
  buffer_append(&text, header, sizeof header);
  buffer_append(&text, journal->scratch, strlen(journal->scratch) + 1);
  list_each(step, &journal->steps) {
    const char flags[] = {step->conflict ? 'c' : '-', step->partial ? 'p' : '-', ' '};
    version_write(&text, &step->old);
    version_write(&text, &step->new);
    buffer_append(&text, flags, sizeof flags);
    buffer_append(&text, step->path, strlen(step->path) + 1);
  }
  buffer_append(&text, trailer, sizeof trailer);
  cleanup_fd int fd = openat(journal->directory, "draft", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return fd >= 0 && descriptor_write(fd, text.bytes, text.length) && fsync(fd) == 0 &&
         renameat(journal->directory, "draft", journal->directory, "steps") == 0;
}

bool journal_create(struct stage *stage, const char *name, struct journal *journal) {
  struct spot place = {stage->directory, name};
  journal->scratch = text_format(stage->arena, "%s%x-%llx", scratch_prefix, getpid(), clock_milliseconds());
  journal->directory = mkdirat(place.parent, place.name, S_IRWXU) == 0 ? spot_open_directory(place) : -1;
  return journal->directory >= 0 && write_steps(stage, journal);
}

static bool read_step(const char *line, struct step *step) {
  const char *flags = version_read(version_read(line, &step->old), &step->new);
  if (!flags || strnlen(flags, 3) < 3) {
    return false;
  }
  *step = (struct step){flags + 3, step->old, step->new, flags[0] == 'c', flags[1] == 'p'};
  return path_is_plain(step->path);
}

static bool parse(struct arena *arena, const struct buffer *text, struct journal *journal) {
  if (text->length <= sizeof header || text_index(WORDS(header, old_header), text->bytes) < 0) {
    return false;
  }
  const char *line = journal->scratch = text->bytes + sizeof header;
  while ((line += strlen(line) + 1) < text->bytes + text->length && !text_equal(line, trailer)) {
    struct step step;
    if (!read_step(line, &step)) {
      return false;
    }
    list_push(arena, &journal->steps, step);
  }
  return line < text->bytes + text->length && text_after(journal->scratch, scratch_prefix) &&
         !strchr(journal->scratch, '/');
}

bool journal_load(struct stage *stage, const char *name, struct journal *journal, struct failure *why) {
  struct buffer text = {.arena = stage->arena};
  *journal = (struct journal){.directory = spot_open_directory((struct spot){stage->directory, name})};
  if (journal->directory < 0 || !spot_read((struct spot){journal->directory, "steps"}, FORM_FILE, SIZE_MAX, &text)) {
    return fail_errno(why, "cannot read the journal %s", stage_file(stage, name));
  }
  if (!parse(stage->arena, &text, journal)) {
    return fail(why,
                "the journal %s is damaged or of another version; it holds the files that were replaced, so look "
                "at it before you remove it",
                stage_file(stage, name));
  }
  for (size_t i = 0; text_equal(text.bytes, old_header) && i < journal->steps.count; i++) {
    struct step *step = &journal->steps.items[i];
    struct spot real = tree_spot(&stage->real, step->path);
    version_upgrade(&step->old, real, journal_content(stage->arena, journal, step, true));
    version_upgrade(&step->new, real, journal_content(stage->arena, journal, step, false));
  }
  return true;
}

bool journal_drop(struct stage *stage, const char *name, struct failure *why) {
  return faccessat(stage->directory, name, F_OK, 0) != 0 ||
         stage_throw_away(stage, (struct spot){stage->directory, name}) ||
         fail_errno(why, "cannot remove %s", stage_file(stage, name));
}

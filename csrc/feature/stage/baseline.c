/* The file of records. Without one, a path whose real side exists is a conflict, so damage here loses nothing. */
#include "feature/stage/stage.h"

#include "base/path.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char header[] = "flemma-sandbox baseline 2", old_header[] = "flemma-sandbox baseline 1";

void version_write(struct buffer *out, const struct version *version) {
  char text[96];
  (void)snprintf(text, sizeof text, "%c %x %llx %llx %llx ", version->form, version->mode, version->size,
                 version->stamp, version->sum);
  buffer_add(out, text);
}

const char *version_read(const char *text, struct version *version) {
  unsigned long long numbers[4];
  if (!text || !*text || !strchr("-fdls?", *text) || text[1] != ' ') {
    return NULL;
  }
  const char *at = text + 2;
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    char *end = NULL;
    numbers[i] = strtoull(at, &end, 16);
    if (end == at || *end != ' ') {
      return NULL;
    }
    at = end + 1;
  }
  *version = (struct version){(enum form) * text, numbers[0] & (*text == FORM_DIRECTORY ? 03777 : 0777), numbers[1],
                              numbers[2], numbers[3]};
  return at;
}

bool path_is_plain(const char *path) {
  for (const char *name = path;; name++) {
    size_t length = strcspn(name, "/");
    if (length <= 2 && strspn(name, ".") >= length) {
      return false;
    }
    if (!*(name += length)) {
      return true;
    }
  }
}

/* In any case of letters, since the project may end up on a file system that ignores it. */
const char *git_directory_of(struct arena *arena, const char *path) {
  for (const char *name = path; name; name = strchr(name, '/'), name = name ? name + 1 : NULL) {
    if (strncasecmp(name, ".git", 4) == 0 && (!name[4] || name[4] == '/')) {
      return text_slice(arena, path, (size_t)(name - path) + 4);
    }
  }
  return NULL;
}

static bool read_record(const char *line, struct record *record) {
  const char *flags = version_read(line, &record->real);
  if (!flags || strnlen(flags, 5) < 5) {
    return false;
  }
  *record =
      (struct record){flags + 5, record->real, flags[0] == 'd', flags[1] == 'c', flags[2] == 'e', flags[3] == 'w'};
  return path_is_plain(record->path);
}

void baseline_load(struct stage *stage) {
  struct buffer text = {.arena = stage->arena};
  bool read = file_read(stage_file(stage, "baseline"), SIZE_MAX, &text),
       old = text_equal(buffer_text(&text), old_header);
  if (!read || (!old && !text_equal(buffer_text(&text), header))) {
    return;
  }
  for (size_t at = sizeof header; at < text.length; at += strlen(text.bytes + at) + 1) {
    struct record record;
    if (read_record(text.bytes + at, &record)) {
      list_push(stage->arena, &stage->baseline, record);
    }
  }
  for (size_t i = 0; old && i < stage->baseline.count; i++) {
    struct record *record = &stage->baseline.items[i];
    struct spot staged = tree_spot(&stage->upper, record->path);
    struct version copy = spot_look(staged);
    if (!is_directory(&copy) || !versions_equal(&copy, &record->real)) { /* or it is untouched, and stays so */
      version_upgrade(&record->real, tree_spot(&stage->real, record->path), staged);
    }
  }
}

bool baseline_save(struct stage *stage, struct failure *why) {
  struct buffer text = {.arena = stage->arena};
  buffer_append(&text, header, sizeof header);
  list_each(record, &stage->baseline) {
    const char flags[] = {record->doubtful ? 'd' : '-', record->covers ? 'c' : '-', record->exposed ? 'e' : '-',
                          record->whiteout ? 'w' : '-', ' '};
    version_write(&text, &record->real);
    buffer_append(&text, flags, sizeof flags);
    buffer_append(&text, record->path, strlen(record->path) + 1);
  }
  const char *path = stage_file(stage, "baseline");
  return file_replace(stage->arena, path, text.bytes, text.length) || fail_errno(why, "cannot write %s", path);
}

static int compare_to_record(const void *path, const void *record) {
  return path_compare(path, ((const struct record *)record)->path);
}

struct record *baseline_find(const struct stage *stage, const char *path) {
  return stage->baseline.items
             ? bsearch(path, stage->baseline.items, stage->baseline.count, sizeof(struct record), compare_to_record)
             : NULL;
}

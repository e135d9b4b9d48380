/* A record is a header and entries that each end with a NUL: a letter, three numbers and a path. */
#include "host/env_record.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <stdlib.h>

enum { LARGEST_RECORD = 16 << 20, NAME_LENGTH = 32 };
enum { ENTRY_SEARCH = 'S', ENTRY_DIRECTORY = 'D', ENTRY_NAME = 'N', ENTRY_FILE = 'F' };

static const char header[] = "flemma-sandbox env-files 1";

struct entry {
  char kind;
  long long first, second;
  bool one, other;
  const char *path;
};

const char *env_state_path(struct host *host, const char *kind, const char *path) {
  return host_own(host, BASE_STATE,
                  text_format(host->arena, "env-files/%s-%s", kind, digest(host->arena, path, NAME_LENGTH)));
}

static struct entry parse_entry(const char *text) {
  struct entry entry = {*text};
  char *rest = NULL;
  entry.first = strtoll(text + 1, &rest, 10);
  entry.second = strtoll(rest, &rest, 10);
  long flags = strtol(rest, &rest, 10);
  entry.one = flags & 1;
  entry.other = flags & 2;
  entry.path = text_after(rest, " /") ? rest + 1 : NULL;
  return entry;
}

static void add_entry(struct buffer *text, struct entry entry) {
  const char *line = text_format(text->arena, "%c %lld %lld %d %s", entry.kind, entry.first, entry.second,
                                 entry.one + 2 * entry.other, entry.path);
  buffer_append(text, line, strlen(line) + 1);
}

static void take_entry(struct arena *arena, struct env_record *record, struct entry entry) {
  if (entry.kind == ENTRY_SEARCH) {
    record->due = entry.first;
    record->cut_short = entry.one;
  } else if (entry.kind == ENTRY_DIRECTORY) {
    list_push(arena, &record->directories,
              (struct env_directory){entry.path, entry.first, entry.second, entry.one, entry.other});
  } else if (entry.kind == ENTRY_NAME) {
    list_push(arena, &record->names, entry.path);
  } else if (entry.kind == ENTRY_FILE) {
    list_push(arena, &record->files, (struct env_file){entry.path, entry.first, entry.one, entry.other});
  }
}

struct env_record env_record_read(struct host *host, const char *top) {
  struct env_record record = {top, .stored.arena = host->arena};
  struct buffer *text = &record.stored;
  if (!file_read(env_state_path(host, "project", top), LARGEST_RECORD, text) ||
      !text_equal(buffer_text(text), header)) {
    return record;
  }
  for (size_t at = sizeof header; at < text->length; at += strlen(text->bytes + at) + 1) {
    struct entry entry = text->bytes[at] ? parse_entry(text->bytes + at) : (struct entry){0};
    if (entry.path) {
      take_entry(host->arena, &record, entry);
    }
  }
  return record;
}

static void add_findings(struct buffer *text, const struct env_record *record, bool only_hidden) {
  list_each(name, &record->names) {
    add_entry(text, (struct entry){ENTRY_NAME, .path = *name});
  }
  list_each(file, &record->files) {
    if (file->hidden || !only_hidden) {
      add_entry(text, (struct entry){ENTRY_FILE, file->index_changed, 0, file->tracked, file->hidden, file->path});
    }
  }
}

static bool is_same(const struct buffer *a, const struct buffer *b) {
  return a->length == b->length && (a->length == 0 || memcmp(a->bytes, b->bytes, a->length) == 0);
}

void env_record_save(struct host *host, const struct env_record *record) {
  enum { FEW_DIRECTORIES = 8 }; /* quicker to search than to remember */
  struct buffer text = {.arena = host->arena};
  if (record->stored.length + record->names.count + record->files.count == 0 &&
      record->directories.count <= FEW_DIRECTORIES && !record->due) {
    return;
  }
  buffer_append(&text, header, sizeof header);
  add_entry(&text, (struct entry){ENTRY_SEARCH, record->due, .one = record->cut_short, .path = record->top});
  list_each(each, &record->directories) {
    add_entry(&text,
              (struct entry){ENTRY_DIRECTORY, each->inode, each->changed, each->settled, each->is_package, each->path});
  }
  add_findings(&text, record, false);
  if (is_same(&text, &record->stored)) {
    return;
  }
  struct env_record latest = env_record_read(host, record->top);
  if (!is_same(&latest.stored, &record->stored)) {
    add_findings(&text, &latest, true); /* the next Plan drops what is there twice */
  }
  /* If that fails, the next launch searches again. */
  (void)file_replace(host->arena, env_state_path(host, "project", record->top), text.bytes, text.length);
}

void env_record_add_name(struct host *host, const char *path) {
  struct buffer text = {.arena = host->arena};
  add_entry(&text, (struct entry){ENTRY_NAME, .path = path});
  for (const char *top = path; top[1];) {
    top = path_parent(host->arena, top);
    cleanup_fd int fd = file_open_regular(env_state_path(host, "project", top), O_WRONLY | O_APPEND);
    (void)(fd < 0 || descriptor_write(fd, text.bytes, text.length)); /* most directories are no project */
  }
}

#include "feature/history/store.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HISTORY_FORMAT = 1, MOST_TRIES = 3 };

static const char pack_heading[] = "flemma-sandbox contents\n"; /* so that no content is at 0 */

static const char *file_of(struct arena *arena, const struct store *self, const char *name) {
  return text_format(arena, "%s/%lu.%s", self->path, self->generation, name);
}

static bool cannot(const struct store *self, const char *verb, struct failure *why) {
  return fail_errno(why, "cannot %s the history in %s", verb, self->path);
}

static struct store store_new(struct arena *arena, const char *path, unsigned long generation) {
  return (struct store){arena, path, generation, -1, {arena, -1, .pending.arena = arena}, catalog_new(arena)};
}

void store_close(struct store *self) {
  descriptor_close(&self->log);
  descriptor_close(&self->pack.fd);
  catalog_free(&self->catalog);
}

static bool open_files(struct store *self, struct arena *arena, int flags) {
  self->log = open(file_of(arena, self, "log"), flags | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
  self->pack.fd = self->log < 0 ? -1 : open(file_of(arena, self, "contents"), flags | O_CLOEXEC | O_NOFOLLOW, 0600);
  return self->pack.fd >= 0;
}

bool store_begin_generation(struct store *self, const struct store *before, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(before->arena);
  *self = store_new(before->arena, before->path, before->generation + 1);
  self->tally = (struct tally){.entries = before->tally.entries, before->tally.outside, 0, before->tally.exclusions};
  store_tidy(before);
  buffer_add(&self->pack.pending, pack_heading);
  bool made = open_files(self, &scratch, O_RDWR | O_CREAT | O_EXCL) && pack_flush(&self->pack);
  self->tally.pack_size = self->pack.written;
  return made || cannot(self, "write", why);
}

void store_tidy(const struct store *self) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct strings files = directory_paths(&scratch, self->path, "", "");
  list_each(file, &files) {
    char *rest = NULL;
    unsigned long generation = strtoul(path_name(*file), &rest, 10);
    if (generation > 0 && (generation != self->generation || text_after(rest, ".catalog."))) {
      (void)unlink(*file); /* what stays is tried again */
    }
  }
}

bool store_publish(const struct store *self, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  const char *text = text_format(&scratch, "%d %lu\n", HISTORY_FORMAT, self->generation);
  if (!file_publish(&scratch, path_join(&scratch, self->path, "format"), text, strlen(text), 0600)) {
    return cannot(self, "write", why);
  }
  store_tidy(self);
  return true;
}

static void count_record(struct tally *tally, const struct log_record *record) {
  uint64_t *last = record->number < 0 ? &tally->outside : &tally->entries;
  *last = MAX(*last, (uint64_t)labs(record->number));
  tally->oldest = tally->oldest ? tally->oldest : record->time;
  tally->pack_size = record->pack_size;
}

static bool read_log(const struct store *self, struct arena *arena, uint64_t from, uint64_t to,
                     struct log_records *records) {
  char *bytes = arena_alloc(arena, to - from + 1);
  size_t length = 0;
  for (ssize_t count = 1; count > 0 && length < to - from; length += (size_t)count) {
    if ((count = pread(self->log, bytes + length, to - from - length, (off_t)(from + length))) < 0) {
      return false;
    }
  }
  *records = records_read(arena, bytes, length, self->pack.written);
  return true;
}

bool store_records(const struct store *self, struct arena *arena, struct log_records *records, struct failure *why) {
  return read_log(self, arena, 0, self->tally.log_size, records) || cannot(self, "read", why);
}

enum { TALLY_FIELDS = sizeof(struct tally) / sizeof(uint64_t) };

bool store_save_catalog(struct store *self, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct buffer out = {.arena = &scratch};
  uint64_t fields[TALLY_FIELDS];
  if (!pack_flush(&self->pack)) {
    return cannot(self, "write", why);
  }
  self->tally.pack_size = self->pack.written;
  memcpy(fields, &self->tally, sizeof fields);
  for (size_t i = 0; i < TALLY_FIELDS; i++) {
    number_write(&out, fields[i]);
  }
  catalog_write(&self->catalog, &out);
  if (!file_publish(&scratch, file_of(&scratch, self, "catalog"), out.bytes, out.length, 0600)) {
    return cannot(self, "write", why);
  }
  self->catalogued = true;
  self->catalog_size = out.length;
  self->drift = 0;
  return true;
}

/* After a power cut it may speak of bytes that the other files never got. It is then as good as none. */
static void take_catalog(struct store *self, struct cursor in, uint64_t log_size) {
  uint64_t fields[TALLY_FIELDS];
  self->catalog_size = (uint64_t)(in.end - in.at);
  for (size_t i = 0; i < TALLY_FIELDS; i++) {
    fields[i] = number_read(&in);
  }
  memcpy(&self->tally, fields, sizeof fields);
  self->catalogued = !in.bad && self->tally.log_size <= log_size && self->tally.pack_size <= self->pack.written &&
                     catalog_read(&self->catalog, &in);
  if (!self->catalogued) {
    catalog_free(&self->catalog);
    self->catalog = catalog_new(self->arena);
    self->tally = (struct tally){.pack_size = sizeof pack_heading - 1};
  }
}

static bool read_whole(struct arena *arena, const char *path, struct cursor *in) {
  cleanup_fd int fd = file_open_regular(path, O_RDONLY);
  struct stat info;
  size_t length = fd >= 0 && fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
  char *bytes = arena_alloc(arena, length + 1);
  *in = cursor_over(bytes, length);
  return fd < 0 ? errno == ENOENT : descriptor_read_all(fd, bytes, length);
}

/* The three are looked at in the opposite order to that in which they are written, so each has what the last needs. */
static bool load(struct store *self, struct arena *scratch, bool writes) {
  struct cursor catalog;
  struct stat log, pack;
  struct log_records records;
  if (!read_whole(scratch, file_of(scratch, self, "catalog"), &catalog) ||
      !open_files(self, scratch, writes ? O_RDWR : O_RDONLY) || fstat(self->log, &log) != 0 ||
      fstat(self->pack.fd, &pack) != 0) {
    return false;
  }
  self->pack.written = (uint64_t)pack.st_size;
  take_catalog(self, catalog, (uint64_t)log.st_size);
  uint64_t from = self->tally.log_size;
  if (!read_log(self, scratch, from, (uint64_t)log.st_size, &records)) {
    return false;
  }
  list_each(record, &records) {
    for (struct delta delta; self->catalogued && delta_read(&record->body, &delta); self->drift++) {
      catalog_put(&self->catalog, delta.path, delta.new);
    }
    count_record(&self->tally, record);
    self->tally.log_size = from + record->end;
  }
  bool whole = (uint64_t)log.st_size == self->tally.log_size && self->pack.written == self->tally.pack_size;
  return !writes || whole ||
         (ftruncate(self->log, (off_t)self->tally.log_size) == 0 && pack_truncate(&self->pack, self->tally.pack_size));
}

static bool read_format(struct store *self, struct arena *scratch, struct failure *why) {
  struct buffer text = {.arena = scratch};
  char *rest = NULL;
  if (!file_read(path_join(scratch, self->path, "format"), 100, &text) && errno != ENOENT) {
    return cannot(self, "read", why);
  }
  long format = strtol(buffer_text(&text), &rest, 10);
  self->generation = strtoul(rest, NULL, 10);
  return text.length == 0 || (format == HISTORY_FORMAT && self->generation > 0) ||
         fail(why, "the history in %s is damaged, or a later version wrote it; upgrade, or delete that directory",
              self->path);
}

bool store_open(struct store *self, struct arena *arena, const char *path, bool writes, struct failure *why) {
  for (int tries = 1;; tries++) {
    cleanup_arena struct arena scratch = arena_scratch(arena);
    *self = store_new(arena, path, 0);
    if (!read_format(self, &scratch, why)) {
      return false;
    }
    if (self->generation == 0 && writes) {
      struct store none = *self;
      catalog_free(&none.catalog);
      return store_begin_generation(self, &none, why) && store_publish(self, why);
    }
    if (self->generation == 0 || load(self, &scratch, writes)) {
      return true;
    }
    if (errno != ENOENT || tries == MOST_TRIES) { /* the next generation may just have been published */
      return fail_errno(why, "cannot read the history in %s (deleting that directory starts a new one)", path);
    }
    store_close(self);
  }
}

bool store_append(struct store *self, struct log_records *records, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct buffer out = {.arena = &scratch};
  list_each(record, records) {
    record->pack_size = pack_size(&self->pack);
    record_write(&out, record);
    count_record(&self->tally, record);
  }
  self->tally.log_size += out.length;
  return (pack_flush(&self->pack) && descriptor_write(self->log, out.bytes, out.length)) || cannot(self, "write", why);
}

/* Versions 2 to 4 of the format that gitformat-index(5) describes. */
#include "host/git_index.h"

#include "base/lookup.h"
#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <limits.h>
#include <stdint.h>

enum {
  HEADER_SIZE = 12,
  MODIFIED_OFFSET = 8,
  DEVICE_OFFSET = 16,
  INODE_OFFSET = 20,
  MODE_OFFSET = 24,
  SIZE_OFFSET = 36,
  EXTENSION_HEADER_SIZE = 8,
  STAT_SIZE = 40,
  GITLINK_TYPE = 016,
  EXTENDED_FLAG = 0x4000,
  LENGTH_MASK = 0xfff,
  COMPRESSED_VERSION = 4,
};

static const size_t hash_sizes[] = {20, 32}; /* the file does not say which, but only one will parse */

struct reader {
  const struct buffer *file;
  size_t at, hash_size, name_length;
  uint32_t version;
  char name[PATH_MAX];
};

/* Big-endian; bytes past the end count as zero. */
static uint32_t number_at(const struct buffer *file, size_t at, size_t size) {
  uint32_t number = 0;
  for (size_t i = at; i < at + size; i++) {
    number = number << 8 | (i < file->length ? (unsigned char)file->bytes[i] : 0);
  }
  return number;
}

/* Version 4 says how much of the previous name to drop. Returns how much is kept, or too much to fit. */
static size_t read_kept_length(struct reader *self) {
  uint32_t byte = number_at(self->file, self->at++, 1);
  size_t dropped = byte & 0x7f;
  while (byte & 0x80 && dropped < PATH_MAX) {
    byte = number_at(self->file, self->at++, 1);
    dropped = (dropped + 1) << 7 | (byte & 0x7f);
  }
  return dropped <= self->name_length ? self->name_length - dropped : PATH_MAX;
}

static bool read_entry(struct reader *self) {
  size_t start = self->at, flags_at = start + STAT_SIZE + self->hash_size;
  uint32_t flags = number_at(self->file, flags_at, 2);
  self->at = flags_at + (flags & EXTENDED_FLAG ? 4 : 2);
  size_t kept = self->version == COMPRESSED_VERSION ? read_kept_length(self) : 0;
  if (self->at >= self->file->length) {
    return false;
  }
  size_t length = strnlen(self->file->bytes + self->at, self->file->length - self->at);
  self->name_length = kept + length;
  if (self->name_length >= PATH_MAX || self->name_length != (flags & LENGTH_MASK)) {
    return false;
  }
  memcpy(self->name + kept, self->file->bytes + self->at, length);
  self->name[self->name_length] = '\0';
  self->at += length + 1;
  if (self->version != COMPRESSED_VERSION) {
    self->at += (start - self->at) % 8;
  }
  return true;
}

static bool is_within(const struct strings *tops, const char *name) {
  list_each(top, tops) {
    if (!**top || (**top == *name && path_contains(*top, name))) {
      return true;
    }
  }
  return false;
}

static bool read_entries(const struct buffer *file, size_t hash_size, const struct strings *tops,
                         struct index_entries *found) {
  struct reader self = {.file = file, .at = HEADER_SIZE, .hash_size = hash_size, .version = number_at(file, 4, 4)};
  for (uint32_t left = number_at(file, 8, 4); left > 0; left--) {
    size_t at = self.at;
    if (!read_entry(&self)) {
      return false;
    }
    if (tops ? is_within(tops, self.name) : number_at(file, at + MODE_OFFSET, 4) >> 12 == GITLINK_TYPE) {
      struct index_entry entry = {
          text_slice(file->arena, self.name, self.name_length),
          number_at(file, at + MODIFIED_OFFSET, 4) * 1000000000ULL + number_at(file, at + MODIFIED_OFFSET + 4, 4),
          number_at(file, at + SIZE_OFFSET, 4), number_at(file, at + STAT_SIZE + hash_size, 2) & EXTENDED_FLAG};
      entry.mode = number_at(file, at + MODE_OFFSET, 4);
      entry.device = number_at(file, at + DEVICE_OFFSET, 4);
      entry.inode = number_at(file, at + INODE_OFFSET, 4);
      entry.changed = number_at(file, at, 4) * 1000000000LL + number_at(file, at + 4, 4);
      memcpy(entry.object, file->bytes + at + STAT_SIZE, hash_size);
      list_push(file->arena, found, entry);
    }
  }
  return true;
}

struct index_entries git_index_entries(struct arena *arena, int fd, const struct strings *tops) {
  struct buffer file = {.arena = arena};
  struct index_entries found = {0};
  bool done = fd < 0 || !file_read_from(fd, LARGEST_GIT_INDEX, &file);
  for (size_t i = 0; i < COUNT_OF(hash_sizes) && !done; i++) {
    done = read_entries(&file, hash_sizes[i], tops, &found);
  }
  return found;
}

struct index_entries git_index_of(struct host *host, const struct node *own, const struct strings *tops) {
  struct index_entries found = {0};
  struct strings names = {0};
  strings_add(host->arena, &names, "index");
  for (size_t next = 0; next < names.count; next++) {
    const struct node *node = walk_from(host, own, names.items[next]).node;
    struct buffer file = {.arena = host->arena};
    bool done = node->kind != NODE_FILE || !node_read(node, LARGEST_GIT_INDEX, &file);
    for (size_t i = 0; i < COUNT_OF(hash_sizes) && !done; i++) {
      done = read_entries(&file, hash_sizes[i], tops, &found);
    }
    struct directory entries = {0};
    if (next == 0 && file.length > 0 && memmem(file.bytes, file.length, "link\0\0", 6) &&
        node_list(host, own, &entries)) {
      list_each(entry, &entries) {
        strings_add(host->arena, &names, text_after(entry->name, "sharedindex.") ? entry->name : NULL);
      }
    }
  }
  return found;
}

static struct index_entries all_entries(const struct buffer *file) {
  const char *everything = "";
  for (size_t i = 0; i < COUNT_OF(hash_sizes); i++) {
    struct index_entries found = {0};
    if (read_entries(file, hash_sizes[i], &(struct strings){&everything, 1}, &found)) {
      return found;
    }
  }
  return (struct index_entries){0};
}

struct index_entries git_index_changes(const struct buffer *old, const struct buffer *new) {
  struct index_entries before = all_entries(old), after = all_entries(new), changes = {0};
  struct lookup in_before = {0}, in_after = {0};
  list_each(entry, &after) {
    const struct index_entry *was = lookup_find(new->arena, &in_before, &before, entry->name);
    if (!was || was->mode != entry->mode || memcmp(was->object, entry->object, sizeof was->object) != 0) {
      list_push(new->arena, &changes, *entry);
    }
  }
  list_each(entry, &before) {
    if (!lookup_find(new->arena, &in_after, &after, entry->name)) {
      list_push(new->arena, &changes, (struct index_entry){entry->name});
    }
  }
  return changes;
}

/* All but the entries' stat data, and the extensions that only save time. */
static bool read_meaning(const struct buffer *file, size_t hash_size, struct buffer *meaning) {
  struct reader self = {.file = file, .at = HEADER_SIZE, .hash_size = hash_size, .version = number_at(file, 4, 4)};
  if (file->length < HEADER_SIZE + hash_size || memcmp(file->bytes, "DIRC", 4) != 0 || self.version < 2 ||
      self.version > COMPRESSED_VERSION) {
    return false;
  }
  buffer_append(meaning, file->bytes + 8, 4);
  for (uint32_t left = number_at(file, 8, 4); left > 0; left--) {
    size_t at = self.at;
    if (!read_entry(&self)) {
      return false;
    }
    bool extended = number_at(file, at + STAT_SIZE + hash_size, 2) & EXTENDED_FLAG;
    buffer_append(meaning, file->bytes + at + MODE_OFFSET, 4);
    buffer_append(meaning, file->bytes + at + STAT_SIZE, hash_size + (extended ? 4 : 2));
    buffer_append(meaning, self.name, self.name_length + 1);
  }
  size_t end = file->length - hash_size;
  while (self.at + EXTENSION_HEADER_SIZE <= end) {
    size_t size = number_at(file, self.at + 4, 4);
    if (size > end - self.at - EXTENSION_HEADER_SIZE) {
      return false;
    }
    const char *name = text_slice(meaning->arena, file->bytes + self.at, 4);
    if (text_index(WORDS("TREE", "UNTR", "FSMN", "EOIE", "IEOT"), name) < 0) {
      buffer_append(meaning, file->bytes + self.at, EXTENSION_HEADER_SIZE + size);
    }
    self.at += EXTENSION_HEADER_SIZE + size;
  }
  return self.at == end;
}

bool is_git_index(const char *path) {
  return text_equal(path_name(path), "index") && (text_after(path, ".git/") || strstr(path, "/.git/"));
}

bool git_index_same_meaning(const struct buffer *a, const struct buffer *b) {
  for (size_t i = 0; i < COUNT_OF(hash_sizes); i++) {
    cleanup_arena struct arena scratch = arena_scratch(a->arena);
    struct buffer first = {.arena = &scratch}, second = {.arena = &scratch};
    if (read_meaning(a, hash_sizes[i], &first) && read_meaning(b, hash_sizes[i], &second)) {
      return first.length == second.length && memcmp(first.bytes, second.bytes, first.length) == 0;
    }
  }
  return false;
}

static struct strings names_in(struct arena *arena, const char *path, const char *top) {
  cleanup_fd int fd = file_open_regular(path, O_RDONLY);
  struct index_entries entries = git_index_entries(arena, fd, top ? &(struct strings){&top, 1} : NULL);
  struct strings names = {0};
  list_each(entry, &entries) {
    list_push(arena, &names, entry->name);
  }
  return names;
}

struct strings git_index_gitlinks(struct arena *arena, const char *path) {
  return names_in(arena, path, NULL);
}

bool git_index_holds(struct arena *arena, const char *path, const char *name) {
  return names_in(arena, path, name).count > 0;
}

#include "host/env_search.h"

#include "base/lookup.h"
#include "base/path.h"
#include "host/walk.h"
#include "os/descriptor.h"
#include "policy/secrets.h"

#include <dirent.h>
#include <errno.h>
#include <time.h>

enum {
  MOST_PLAIN = 64, /* directories that every launch looks at: the nearest to the top, and then only packages */
  MOST_KEPT = 512,
  LONGEST_SEARCH_MS = 2000,
  FEW_ENTRIES = 256,           /* quicker to list again than to save that they have been listed */
  SHORTEST_PAUSE_SECONDS = 60, /* between whole searches, or a thousand times as long as one takes */
};

static const char *const manifests[] = {"package.json",
                                        "deno.json",
                                        "pyproject.toml",
                                        "requirements.txt",
                                        "manage.py",
                                        "Cargo.toml",
                                        "go.mod",
                                        "Gemfile",
                                        "composer.json",
                                        "pom.xml",
                                        "mix.exs",
                                        "pubspec.yaml",
                                        "compose.yaml",
                                        "compose.yml",
                                        "docker-compose.yml",
                                        "docker-compose.yaml",
                                        "Dockerfile",
                                        ".git",
                                        NULL};
/* What tools fill is not searched: directories with these names, and beneath those that hold these. */
static const char *const foreign_names[] = {".git", ".hg", ".jj", ".svn", "node_modules", "__pycache__", NULL};
static const char *const foreign_marks[] = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", NULL};

struct search {
  struct arena *arena, *scratch;
  struct env_record *record;
  struct lookup kept;
  struct strings queue; /* of directories to search with all beneath them, nearest first */
  size_t listed, entries;
  bool whole, descends;
  bool left_out; /* a directory has been seen that is not kept */
};

static bool may_be_directory(const struct directory_entry *entry) {
  return entry->type == DT_DIR || entry->type == DT_UNKNOWN;
}

static struct env_directory *find_kept(struct search *self, const char *path) {
  return lookup_find(self->scratch, &self->kept, &self->record->directories, path);
}

static void keep(struct search *self, struct env_directory directory) {
  struct env_directory *known = find_kept(self, directory.path);
  size_t count = self->record->directories.count;
  bool is_near = (self->whole ? self->listed : count) < MOST_PLAIN;
  self->record->searched |= known && known->is_package != directory.is_package;
  if (known || is_near || (directory.is_package && count < MOST_KEPT)) {
    directory.path = known ? known->path : text_copy(self->arena, directory.path);
    known ? (void)(*known = directory) : list_push(self->arena, &self->record->directories, directory);
  } else {
    self->left_out = true;
  }
}

/* A directory that is made or moved here gets the time of that. Those that are kept are seen to by themselves. */
static bool may_be_new(struct search *self, const char *path, long long since) {
  struct stat info;
  return !find_kept(self, path) && lstat(path, &info) == 0 && stamp_of(&info).changed >= since;
}

/* With `since`, it queues only the subdirectories that may have come from then on. */
static void list(struct search *self, const char *path, const struct stat *info, long long since) {
  cleanup_arena struct arena listing = arena_scratch(self->arena);
  struct directory entries = {0};
  struct env_directory directory = {path, (long long)info->st_ino, stamp_of(info).changed, time_has_settled(info)};
  bool is_top = text_equal(path, self->record->top), descends = self->descends;
  (void)directory_list(&listing, path, &entries); /* the files that are known there stay known */
  list_each(entry, &entries) {
    if (entry->type != DT_DIR && file_name_is_env(entry->name)) {
      list_push(self->arena, &self->record->names, path_join(self->arena, path, entry->name));
    }
    directory.is_package |= is_top || text_index(manifests, entry->name) >= 0 ||
                            (entry->type != DT_DIR && file_name_is_like_env(entry->name));
    descends &= is_top || text_index(foreign_marks, entry->name) < 0;
  }
  keep(self, directory);
  self->listed++;
  self->entries += entries.count;
  list_each(entry, &entries) {
    const char *inner = descends && may_be_directory(entry) && text_index(foreign_names, entry->name) < 0
                            ? path_join(self->scratch, path, entry->name)
                            : NULL;
    if (inner && (!since || may_be_new(self, inner, since))) {
      list_push(self->scratch, &self->queue, inner);
    }
  }
}

/* A whole search keeps the packages too, or a command could push them out of it, as with a CACHEDIR.TAG above. */
static void look_at_kept(struct search *self, const struct env_record *old) {
  LIST(struct env_directory) changed = {0};
  struct stat info;
  list_each(directory, &old->directories) {
    if ((self->whole && !directory->is_package) || lstat(directory->path, &info) != 0 || !S_ISDIR(info.st_mode)) {
      continue;
    }
    list_push(self->arena, &self->record->directories, *directory);
    if ((long long)info.st_ino != directory->inode) {
      list_push(self->scratch, &self->queue, directory->path);
    } else if (!directory->settled || stamp_of(&info).changed != directory->changed) {
      list_push(self->scratch, &changed, *directory);
    }
  }
  list_each(directory, &changed) {
    if (lstat(directory->path, &info) == 0) {
      list(self, directory->path, &info, directory->changed);
    }
  }
}

/* Returns false if the time is up first. */
static bool search_queue(struct search *self, long long deadline) {
  for (size_t next = 0; next < self->queue.count; next++) {
    struct stat info;
    if (next > 0 && clock_milliseconds() > deadline) {
      return false;
    }
    if (lstat(self->queue.items[next], &info) == 0 && S_ISDIR(info.st_mode)) {
      list(self, self->queue.items[next], &info, 0);
    }
  }
  return true;
}

static struct strings existing_once(struct arena *arena, struct strings *paths) {
  struct strings kept = {0};
  strings_sort(paths);
  list_each(path, paths) {
    struct stat info;
    bool repeated = path > paths->items && text_equal(path[-1], *path);
    if (!repeated && (lstat(*path, &info) == 0 ? !S_ISDIR(info.st_mode) : errno == EACCES)) {
      list_push(arena, &kept, *path);
    }
  }
  return kept;
}

struct env_record env_search(struct host *host, const char *top) {
  cleanup_arena struct arena scratch = arena_scratch(host->arena);
  struct env_record old = env_record_read(host, top), record = old;
  bool holds_home = path_contains(top, walk_path(host, host_home(host)).node->path);
  long long now = (long long)time(NULL), began = clock_milliseconds();
  bool whole = old.directories.count == 0 || (old.due && now >= old.due);
  struct search self = {host->arena, &scratch, &record, .whole = whole, .descends = !holds_home};
  memset(&record.directories, 0, sizeof record.directories);
  strings_add(&scratch, &self.queue, whole ? top : NULL);
  look_at_kept(&self, &old);
  bool finished = search_queue(&self, began + LONGEST_SEARCH_MS);
  record.cut_short = !finished || (!whole && old.cut_short);
  if (whole || !old.due) {
    long long pause = clock_milliseconds() - began;
    record.due =
        self.left_out || !finished ? now + (pause > SHORTEST_PAUSE_SECONDS ? pause : SHORTEST_PAUSE_SECONDS) : 0;
  }
  record.searched |=
      self.queue.count > 0 || self.entries > FEW_ENTRIES || record.directories.count != old.directories.count;
  if (!record.searched) {
    record.directories = old.directories;
  }
  record.names = existing_once(host->arena, &record.names);
  return record;
}

/* The first half of a scan: comparing names and stamps. */
#include "feature/history/scan.h"

#include "base/path.h"
#include "feature/history/stamps.h"
#include "os/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROGRESS_EVERY = 1024 };
/* A write this soon after another may leave the times as they were. */
static const long long fine_tick = 20000000, coarse_tick = 2000000000;

struct walker {
  struct scan *scan;
  struct catalog *catalog;
  struct tracked tracked;
  struct pending_directories pending;
  bool defers;      /* the files of a directory that is looked at in full, to that list */
  bool reconsiders; /* the exclusions have changed */
  size_t seen, length;
  int depth;
  char path[LONGEST_PATH + 2];
};

/* What a directory passes on to its children. */
struct level {
  int fd;
  enum { VISIT_MARKED, VISIT_MARKED_FILES, VISIT_ALL_BUT_FILES, VISIT_ALL } visit;
  bool unseen; /* a name that is new may have been there all along */
};

static bool is_recent(const struct walker *self, const struct stat *info) {
  return nanoseconds(info->st_ctim) > self->scan->began - (info->st_ctim.tv_nsec ? fine_tick : coarse_tick);
}

static size_t enter(struct walker *self, const char *name) {
  size_t before = self->length, length = strlen(name);
  self->path[self->length] = '/';
  self->length += before > 0;
  memcpy(self->path + self->length, name, length + 1);
  self->length += length;
  return before;
}

static void leave(struct walker *self, size_t length) {
  self->path[self->length = length] = '\0';
}

static struct finding *add_finding(struct walker *self, struct kept old, struct kept new) {
  struct scan *scan = self->scan;
  if (scan->count == scan->capacity) {
    scan->capacity = scan->capacity * 2 + 16;
    scan->items = memory_resize(scan->arena, scan->items, scan->capacity * sizeof *scan->items);
  }
  scan->items[scan->count] = (struct finding){{text_slice(scan->arena, self->path, self->length), old, new},
                                              .incidental = old.form == FORM_UNKNOWN};
  return &scan->items[scan->count++];
}

static void find_children_gone(struct walker *self, const struct catalog_node *directory) {
  for (uint32_t i = 0; i < directory->count; i++) {
    const struct catalog_node *child = directory->children[i];
    size_t length = enter(self, child->name);
    if (child->kept.form != FORM_ABSENT) {
      add_finding(self, child->kept, KEPT_ABSENT);
      find_children_gone(self, child);
    }
    leave(self, length);
  }
}

static struct kept old_of(const struct catalog_node *node, const struct level *level) {
  return node->kept.form == FORM_ABSENT && level->unseen ? (struct kept){.form = FORM_UNKNOWN} : node->kept;
}

static void look_at_file(struct walker *self, struct catalog_node *node, const struct level *level,
                         const struct stat *info) {
  const struct coverage *coverage = self->scan->coverage;
  struct kept old = old_of(node, level),
              new = {(uint64_t)info->st_size, stamp_digest(info), .mode = info->st_mode & 0777,
                     .form = S_ISLNK(info->st_mode) ? FORM_LINK : FORM_FILE};
  bool untouched = old.stamp == new.stamp &&old.form == new.form &&old.mode == new.mode;
  if (untouched && !old.gap && !self->reconsiders) {
    return;
  }
  if (coverage_hides(coverage, self->path)) {
    new.gap = GAP_HIDDEN;
  } else if ((!kept_has_content(&old) || self->reconsiders) &&
             coverage_excludes(coverage, &self->tracked, self->path, -1)) {
    new.gap = GAP_EXCLUDED;
  }
  if (untouched && old.gap == new.gap) {
    return;
  }
  struct finding *finding = add_finding(self, old, new);
  finding->node = node;
  finding->changed = nanoseconds(info->st_ctim);
  finding->incidental |= untouched || new.gap == GAP_HIDDEN;
  finding->racy = is_recent(self, info);
  /* A write is heard only under the name that it was made through. */
  self->scan->linked |= info->st_nlink > 1 && !untouched;
  find_children_gone(self, node);
  catalog_set(self->catalog, node, KEPT_ABSENT);
}

static int compare_entries(const void *a, const void *b) {
  return strcmp(((const struct directory_entry *)a)->name, ((const struct directory_entry *)b)->name);
}

/* Adds the names that the catalog lacks. */
static enum gap list_names(struct walker *self, struct catalog_node *node, int fd) {
  cleanup_arena struct arena scratch = arena_scratch(self->scan->arena);
  struct directory entries = {0};
  if (!directory_list_at(&scratch, fd, &entries)) {
    return GAP_UNREADABLE;
  }
  if (entries.count > 0) {
    qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);
  }
  enum gap gap = GAP_NONE;
  list_each(entry, &entries) {
    if (self->catalog->count < MOST_PATHS) {
      catalog_add(self->catalog, node, entry->name);
    } else if (!catalog_child(node, entry->name)) {
      gap = GAP_CROWDED;
    }
  }
  return gap;
}

/* A directory that is covered stays so, or a command could put it out of reach with a cache tag. */
static enum gap judge_directory(struct walker *self, const struct catalog_node *node, int fd) {
  const struct coverage *coverage = self->scan->coverage;
  bool covered = kept_is_directory(&node->kept) && node->kept.gap != GAP_EXCLUDED && node->kept.gap != GAP_HIDDEN;
  if (!node->parent) {
    return GAP_NONE;
  }
  if (coverage_hides(coverage, self->path)) {
    return GAP_HIDDEN;
  }
  if (fd < 0) {
    return node->kept.gap == GAP_EXCLUDED ? GAP_EXCLUDED : GAP_UNREADABLE;
  }
  if ((!covered || self->reconsiders) && coverage_excludes(coverage, &self->tracked, self->path, fd)) {
    return GAP_EXCLUDED;
  }
  return self->depth >= DEEPEST_PATH || self->length >= PATH_MAX - 1 ? GAP_CROWDED : GAP_NONE;
}

static void visit_children(struct walker *self, struct catalog_node *node, const struct level *level);

static void look_at_directory(struct walker *self, struct catalog_node *node, const struct level *above, int fd,
                              const struct stat *info) {
  struct kept old = old_of(node, above),
              new = {.mode = info->st_mode & 03777, .form = FORM_DIRECTORY, .gap = judge_directory(self, node, fd)};
  bool enters = !new.gap, was_directory = kept_is_directory(&old);
  struct level level = {fd, self->defers && node->count > 0 ? VISIT_ALL_BUT_FILES : VISIT_ALL,
                        old.form == FORM_UNKNOWN ||
                            (was_directory && old.gap && (old.gap != GAP_UNREADABLE || node->count == 0))};
  struct stat now; /* from after the watch, so that no change falls between the two */
  if (!was_directory) {
    catalog_set(self->catalog, node, new);
  }
  if (enters) {
    watches_add(self->scan->watches, node, fd, info->st_dev);
    enters = fstatat(fd, ".", &now, 0) == 0; /* which needs the right to search it */
    new.gap = enters ? GAP_NONE : GAP_UNREADABLE;
  }
  if (enters && (!was_directory || old.gap || old.stamp != stamp_digest(&now))) {
    new.gap = list_names(self, node, fd);
    self->scan->store->drift += !is_recent(self, &now);
  }
  new.by_command = was_directory &&old.by_command;
  if (node->parent && (!was_directory || old.mode != new.mode || old.gap != new.gap)) {
    struct finding *finding = add_finding(self, old, new); /* with no stamp, which vouches for the children */
    finding->node = node;
    finding->changed = was_directory ? nanoseconds(info->st_ctim) : 0;
    finding->incidental |= (was_directory && old.mode == new.mode) || new.gap == GAP_HIDDEN;
  }
  new.stamp = enters && !new.gap && !is_recent(self, &now) ? stamp_digest(&now) : 0;
  catalog_set(self->catalog, node, new);
  node->stale = node->leads = false;
  if (enters) {
    node->stale = !node->watch;
    visit_children(self, node, &level);
  }
  if (enters && level.visit == VISIT_ALL_BUT_FILES) {
    list_push(self->tracked.arena, &self->pending,
              (struct pending_directory){node, text_slice(self->tracked.arena, self->path, self->length), self->depth});
  }
}

/* Returns whether anything is there. */
static bool look_at(struct walker *self, struct catalog_node *node, const struct level *level) {
  struct stat info;
  if (++self->seen % PROGRESS_EVERY == 0) {
    self->scan->progress(self->scan->context, self->seen, 0);
  }
  bool ours = self->depth == 1 && text_equal(node->name, UNDO_SCRATCH);
  bool found = !ours && fstatat(level->fd, node->name, &info, AT_SYMLINK_NOFOLLOW) == 0;
  if (!found && !ours && errno != ENOENT) { /* it keeps what it had, and is tried again */
    node->stale = true;
    return node->kept.form != FORM_ABSENT;
  }
  node->stale = false;
  if (found && S_ISDIR(info.st_mode)) {
    cleanup_fd int fd = spot_open_directory((struct spot){level->fd, node->name});
    look_at_directory(self, node, level, fd, &info);
    return true;
  }
  node->leads = false;
  if (found && (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode))) {
    look_at_file(self, node, level, &info);
    return true;
  }
  if (node->kept.form != FORM_ABSENT) {
    add_finding(self, node->kept, KEPT_ABSENT);
    find_children_gone(self, node);
  }
  return false;
}

/* Goes only to what has been marked. */
static bool pass_through(struct walker *self, struct catalog_node *node, const struct level *above) {
  cleanup_fd int fd = spot_open_directory((struct spot){above->fd, node->name});
  if (fd < 0 || node->kept.gap) {
    return look_at(self, node, above);
  }
  node->leads = false;
  visit_children(self, node, &(struct level){fd});
  return true;
}

static void visit_children(struct walker *self, struct catalog_node *node, const struct level *level) {
  uint32_t staying = 0;
  self->depth++;
  for (uint32_t i = 0; i < node->count; i++) {
    struct catalog_node *child = node->children[i];
    bool stays = true;
    bool is_file = kept_has_content(&child->kept), marked = child->stale || child->leads;
    if (level->visit == VISIT_MARKED         ? marked
        : level->visit == VISIT_MARKED_FILES ? marked && is_file
                                             : level->visit == VISIT_ALL || !is_file) {
      size_t length = enter(self, child->name);
      stays = level->visit == VISIT_MARKED && !child->stale ? pass_through(self, child, level)
                                                            : look_at(self, child, level);
      leave(self, length);
    }
    if (stays) {
      node->leads |= (child->stale || child->leads) && !(is_file && level->visit == VISIT_ALL_BUT_FILES);
      node->children[staying++] = child;
    } else {
      catalog_discard(self->catalog, child);
    }
  }
  node->count = staying;
  self->depth--;
}

static int compare_findings(const void *a, const void *b) {
  return path_compare(((const struct finding *)a)->delta.path, ((const struct finding *)b)->delta.path);
}

static void visit_pending(struct walker *self) {
  struct scan *scan = self->scan;
  struct tree tree = tree_at(self->tracked.arena, scan->root, false);
  size_t before = scan->count;
  self->defers = false;
  stamps_compare(scan->root, &self->pending);
  list_each(directory, &self->pending) {
    if (!directory->differs) {
      continue;
    }
    int fd = tree_spot(&tree, *directory->path ? path_join(tree.arena, directory->path, "-") : "-").parent;
    leave(self, 0);
    enter(self, directory->path);
    self->depth = directory->depth;
    visit_children(self, directory->node, &(struct level){fd, VISIT_MARKED_FILES});
    for (struct catalog_node *above = directory->node; above->leads && above->parent; above = above->parent) {
      above->parent->leads = true;
    }
  }
  tree_forget(&tree);
  if (scan->count > before) {
    qsort(scan->items, scan->count, sizeof *scan->items, compare_findings);
  }
}

bool scan_walk(struct scan *scan, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(scan->arena);
  struct store *store = scan->store;
  struct catalog_node *root = store->catalog.root;
  uint64_t exclusions = coverage_digest(scan->coverage);
  struct walker self = {scan, &store->catalog, {&scratch}, .reconsiders = store->tally.exclusions != exclusions};
  self.defers = !self.reconsiders;
  struct stat info;
  if (fstatat(scan->root, ".", &info, 0) != 0) {
    return fail_errno(why, "cannot read %s", scan->coverage->workspace);
  }
  store->drift += self.reconsiders ? DRIFT_THAT_MATTERS : 0;
  store->tally.exclusions = exclusions;
  if (root->stale || root->kept.gap || self.reconsiders || info.st_ino != scan->watches->root_inode) {
    look_at_directory(&self, root, &(struct level){0}, scan->root, &info);
  } else if (root->leads) {
    root->leads = false;
    visit_children(&self, root, &(struct level){scan->root});
  }
  visit_pending(&self);
  scan->watches->root_inode = info.st_ino;
  return true;
}

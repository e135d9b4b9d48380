/* The second half of a scan: keeping the contents of the files that were found. */
#include "feature/history/scan.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  WORTH_THE_LOG = 1 << 20, /* bytes of new files, for which it is searched for what they may be a copy of */
  BYTES_PER_DRIFT = 8192,  /* comparing these costs about as much as reading one change */
};

/* A file that has gone, and may have come back or moved. */
struct candidate {
  uint64_t size, content;
  const char *name;
};

struct capture {
  struct scan *scan;
  struct tree tree;
  LIST(struct candidate) candidates; /* by size and name */
  size_t done, total;
};

static bool is_wanted(const struct finding *finding) {
  return kept_has_content(&finding->delta.new);
}

static int compare_sizes(const void *a, const void *b) {
  uint64_t first = (*(struct finding *const *)a)->delta.new.size,
           second = (*(struct finding *const *)b)->delta.new.size;
  return (first > second) - (first < second);
}

/* The smallest first, where there is no room for all. */
static void allot_room(struct scan *scan, struct arena *arena) {
  LIST(struct finding *) wanted = {0};
  uint64_t covered = scan->store->catalog.covered, total = 0, largest = 0;
  list_each(finding, scan) {
    uint64_t size = is_wanted(finding) ? finding->delta.new.size : 0;
    total += size;
    largest = size > largest ? size : largest;
  }
  if (coverage_has_room(scan->coverage, covered + total - largest, largest)) {
    return;
  }
  list_each(finding, scan) {
    if (is_wanted(finding)) {
      list_push(arena, &wanted, finding);
    }
  }
  if (wanted.count > 0) {
    qsort((void *)wanted.items, wanted.count, sizeof(struct finding *), compare_sizes);
  }
  list_each(each, &wanted) {
    struct kept *new = &(*each)->delta.new;
    new->gap = coverage_has_room(scan->coverage, covered, new->size) ? GAP_NONE : GAP_LARGE;
    covered += new->gap ? 0 : new->size;
  }
}

static int compare_candidates(const void *a, const void *b) {
  const struct candidate *first = a, *second = b;
  return first->size != second->size   ? (first->size > second->size) - (first->size < second->size)
         : first->name && second->name ? strcmp(first->name, second->name)
                                       : 0;
}

static void consider(struct capture *self, struct arena *arena, const struct delta *delta) {
  if (delta->old.content && delta->new.form == FORM_ABSENT) {
    list_push(arena, &self->candidates,
              (struct candidate){delta->old.size, delta->old.content, path_name(delta->path)});
  }
}

static void gather_candidates(struct capture *self, struct arena *arena) {
  uint64_t fresh = 0;
  struct log_records records = {0};
  list_each(finding, self->scan) {
    fresh += is_wanted(finding) && !finding->delta.old.content ? finding->delta.new.size : 0;
  }
  list_each(finding, self->scan) {
    if (fresh > 0) {
      consider(self, arena, &finding->delta);
    }
  }
  if (fresh >= WORTH_THE_LOG) {
    (void)store_records(self->scan->store, arena, &records, &(struct failure){0}); /* it only saves room */
  }
  for (size_t i = records.count; i-- > 0 && self->candidates.count < MOST_PATHS;) {
    for (struct delta delta; delta_read(&records.items[i].body, &delta);) {
      consider(self, arena, &delta);
    }
  }
  if (self->candidates.count > 0) {
    qsort(self->candidates.items, self->candidates.count, sizeof(struct candidate), compare_candidates);
  }
}

/* A wrong guess costs nothing but time. */
static struct kept base_for(const struct capture *self, const struct delta *delta) {
  const char *names[] = {path_name(delta->path), NULL};
  for (size_t i = 0; !delta->old.content && self->candidates.count > 0 && i < COUNT_OF(names); i++) {
    const struct candidate *found = bsearch(&(struct candidate){delta->new.size, 0, names[i]}, self->candidates.items,
                                            self->candidates.count, sizeof *found, compare_candidates);
    if (found) {
      return (struct kept){found->size, .content = found->content};
    }
  }
  return delta->old;
}

struct reading {
  struct capture *capture;
  struct spot spot;
  int fd;
};

static ssize_t read_file(void *context, void *bytes, size_t size) {
  const struct reading *self = context;
  const struct scan *scan = self->capture->scan;
  scan->progress(scan->context, self->capture->done, self->capture->total);
  return descriptor_read(self->fd, bytes, size);
}

static ssize_t read_link(void *context, void *bytes, size_t size) {
  struct reading *self = context;
  ssize_t count = self->spot.name ? readlinkat(self->spot.parent, self->spot.name, bytes, size) : 0;
  self->spot.name = NULL;
  return count;
}

/* What was replaced since the walk is left as the catalog had it, and found by the next scan. */
static void put_off(struct finding *finding) {
  finding->delta.new = kept_is_file(&finding->delta.old) ? finding->delta.old : KEPT_ABSENT;
  finding->delta.new.stamp = 0;
  catalog_mark_stale(finding->node);
}

static bool keep_content(struct capture *self, struct finding *finding) {
  struct pack *pack = &self->scan->store->pack;
  struct kept *new = &finding->delta.new, base = base_for(self, &finding->delta);
  struct spot spot = tree_spot(&self->tree, finding->delta.path);
  bool is_link = new->form == FORM_LINK;
  struct stat info;
  cleanup_fd int fd = is_link || spot.parent < 0
                          ? -1
                          : openat(spot.parent, spot.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  bool opened =
      is_link ? spot.parent >= 0 : fd >= 0 && fstat(fd, &info) == 0 && (errno = ENOENT, S_ISREG(info.st_mode));
  uint64_t before = pack_size(pack);
  if (opened &&
      pack_add(pack, (struct source){is_link ? read_link : read_file, &(struct reading){self, spot, fd}}, &base, new)) {
    finding->stored = pack_size(pack) - before;
    new->stamp = finding->racy ? 0 : new->stamp;
    return true;
  }
  if (opened && !pack->source_failed) {
    return false;
  }
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EINVAL || errno == ENXIO) {
    put_off(finding);
  } else {
    new->gap = GAP_UNREADABLE;
  }
  return true;
}

static void settle(struct store *store, struct finding *finding) {
  struct kept *old = &finding->delta.old, *new = &finding->delta.new;
  bool same_bytes = old->form == new->form && old->size == new->size && old->content == new->content &&
                    (old->gap || new->gap ? old->gap == new->gap && old->stamp == new->stamp : true);
  new->by_command = same_bytes && old->by_command;
  finding->empty = (same_bytes && old->mode == new->mode) || (old->form == FORM_UNKNOWN && new->form == FORM_ABSENT);
  store->drift += finding->empty && old->stamp != new->stamp ? 1 + new->size / BYTES_PER_DRIFT : 0;
  finding->node->named &= old->gap == new->gap;
  catalog_set(&store->catalog, finding->node, *new);
}

static bool capture(struct scan *scan, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(scan->arena);
  struct capture self = {scan, tree_at(&scratch, scan->root, false)};
  allot_room(scan, &scratch);
  gather_candidates(&self, &scratch);
  list_each(finding, scan) {
    self.total += is_wanted(finding);
  }
  bool going = true;
  list_each(finding, scan) {
    if (going && kept_is_file(&finding->delta.new)) {
      self.done += is_wanted(finding);
      going = !is_wanted(finding) || keep_content(&self, finding) ||
              fail_errno(why, "cannot write the history in %s", scan->store->path);
      settle(scan->store, finding);
    }
  }
  tree_forget(&self.tree);
  return going &&
         (pack_flush(&scan->store->pack) || fail_errno(why, "cannot write the history in %s", scan->store->path));
}

bool scan_run(struct scan *self, struct failure *why) {
  self->began = clock_nanoseconds();
  (void)watches_drain(self->watches);
  cleanup_fd int root = self->root = open(self->coverage->workspace, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  return (root >= 0 || fail_errno(why, "cannot read %s", self->coverage->workspace)) && scan_walk(self, why) &&
         (self->count == 0 || capture(self, why));
}

void scan_free(struct scan *self) {
  free(self->items);
  self->items = NULL;
}

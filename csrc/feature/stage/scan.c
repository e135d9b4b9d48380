#include "feature/stage/scan.h"

#include "base/path.h"
#include "feature/stage/bases.h"
#include "os/descriptor.h"
#include "tree/system.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { DEEPEST = 200, LARGEST_SUMMED = 32 << 20 };

struct scan {
  struct stage *stage;
  struct items *items;
  bool records_only; /* a file that has its record needs no look */
  bool news;
};

/* One directory, on both sides. */
struct level {
  int upper, real;
  size_t index, depth;
  bool covers;  /* the stage hides the real one's entries */
  bool covered; /* and did so when it was last settled */
  bool moved;   /* it may have been put here since then, which leaves no mark on the files in it */
};

static struct record new_record(const struct scan *self, const struct level *level, const struct item *item,
                                const char *path, struct spot real) {
  if (level->covered) {
    return (struct record){.real.form = FORM_ABSENT, .covers = true};
  }
  /* We cannot tell whether a command read a file before or after it changed. */
  bool recent = level->moved || item->real.changed >= self->stage->since;
  struct record record = {.real = item->real,
                          .doubtful = item->real.stamp && recent && !index_is_as_kept(self->stage, path, real)};
  if (has_content(&item->staged) && item->real.size <= LARGEST_SUMMED) {
    record.real = spot_sum(real, record.real);
  }
  return record;
}

/* A sum is needed only where nothing cheaper tells two versions apart. */
static void add_sums(struct item *item, struct spot upper, struct spot real) {
  const struct version *base = &item->base.real;
  bool moved = item->real.stamp != base->stamp;
  bool like_real = item->staged.form == item->real.form && item->staged.size == item->real.size;
  item->real.sum = moved ? 0 : base->sum;
  if (like_real || (base->sum && item->real.size == base->size)) {
    item->real = spot_sum(real, item->real);
  }
  if (like_real || (base->sum && item->staged.size == base->size)) {
    item->staged = spot_sum(upper, item->staged);
  }
}

static bool scan_level(struct scan *self, const struct level *level);

static void descend(struct scan *self, struct level level, struct spot upper, struct spot real) {
  struct item *item = &self->items->items[level.index];
  bool staged = is_directory(&item->staged), hides = is_directory(&item->real);
  bool lifted = !staged || (item->staged.mode & 0500) == 0500 || stage_lift(self->stage, item->base.path, 0500);
  cleanup_fd int upper_fd = staged && lifted ? spot_open_directory(upper) : -1;
  item->base.covers = level.covers = level.covers || !staged || (upper_fd >= 0 && directory_is_opaque(upper_fd));
  if (!staged && !hides) {
    return;
  }
  cleanup_fd int real_fd = hides ? spot_open_directory(real) : -1;
  level.upper = upper_fd;
  level.real = real_fd < 0 && (hides || item->real.form == FORM_UNKNOWN) ? UNREACHABLE_PARENT : real_fd;
  if (level.depth > DEEPEST) {
    item->trouble = "it is nested too deeply";
  } else if ((staged && upper_fd < 0) || !scan_level(self, &level)) {
    self->items->items[level.index].trouble = "a directory cannot be read";
  }
}

static void scan_name(struct scan *self, const struct level *level, const struct directory_entry *entry) {
  struct stage *stage = self->stage;
  size_t index = self->items->count;
  const char *path = level->index == NO_PARENT
                         ? entry->name
                         : path_join(stage->arena, self->items->items[level->index].base.path, entry->name);
  const struct record *known = baseline_find(stage, path);
  struct item item = {.parent = level->index, .end = index + 1};
  if (self->records_only && known && entry->type == DT_REG && !is_directory(&known->real) && !known->whiteout &&
      known->exposed == !level->covers) {
    item.base = *known;
    list_push(stage->arena, self->items, item);
    return;
  }
  struct spot upper = {level->upper, entry->name, true}, real = {level->real, entry->name, false};
  item.staged = spot_look(upper);
  item.real = spot_look(real);
  const struct lifted_mode *lifted = is_directory(&item.staged) ? stage_lifted(stage, path) : NULL;
  item.staged.mode = lifted ? lifted->mode : item.staged.mode;
  item.base = known ? *known : new_record(self, level, &item, path, real);
  item.base.path = path;
  item.base.exposed = !level->covers;
  item.base.whiteout = item.staged.whiteout;
  if (!self->records_only) {
    add_sums(&item, upper, real);
  }
  list_push(stage->arena, self->items, item);
  bool moved = level->moved || item.real.changed >= stage->since;
  descend(self, (struct level){.index = index, level->depth + 1, level->covers, item.base.covers, moved}, upper, real);
  struct item *done = &self->items->items[index];
  done->end = self->items->count;
  self->news |= !known || known->covers != done->base.covers || known->exposed != done->base.exposed ||
                known->whiteout != done->base.whiteout;
}

static int compare_entries(const void *a, const void *b) {
  return path_compare(((const struct directory_entry *)a)->name, ((const struct directory_entry *)b)->name);
}

static bool scan_level(struct scan *self, const struct level *level) {
  struct arena *arena = self->stage->arena;
  struct directory entries = {0};
  if (level->upper >= 0 && !directory_list_at(arena, level->upper, &entries)) {
    return false;
  }
  if (level->covers && level->real != -1 && !directory_list_at(arena, level->real, &entries)) {
    return false;
  }
  if (entries.items) {
    qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);
  }
  list_each(entry, &entries) {
    if (level->covers && level->real != -1) {
      entry->type = DT_UNKNOWN; /* it could be either side's */
    }
    if (entry == entries.items || !text_equal(entry->name, entry[-1].name)) {
      scan_name(self, level, entry);
    }
  }
  return true;
}

static bool scan_all(struct scan *self, struct failure *why) {
  struct level top = {self->stage->upper.root, self->stage->real.root, NO_PARENT};
  return scan_level(self, &top) || fail_errno(why, "cannot read %s", stage_file(self->stage, "upper"));
}

bool scan_items(struct stage *stage, struct items *items, struct failure *why) {
  return scan_all(&(struct scan){stage, items}, why);
}

bool scan_baseline(struct stage *stage, struct failure *why) {
  struct items items = {0};
  struct scan self = {stage, &items, .records_only = true};
  if (!scan_all(&self, why)) {
    return false;
  }
  if (!self.news && items.count == stage->baseline.count) {
    return true;
  }
  stage->baseline = (struct records){0};
  list_each(item, &items) {
    list_push(stage->arena, &stage->baseline, item->base);
  }
  return stage_record(stage, why);
}

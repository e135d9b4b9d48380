#include "feature/history/prune.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Everything that stays is copied, so each time makes room for a while. */
enum { SPARE_PART_OF_SIZE = 4, SPARE_PART_OF_AGE = 8 };

static bool is_older(uint64_t then, uint64_t seconds) {
  return then > 0 && seconds > 0 && then + seconds < (uint64_t)time(NULL);
}

/* An entry stays or goes whole. */
static struct log_records choose(const struct store *store, struct arena *arena, const struct log_records *all,
                                 struct bounds bounds) {
  uint64_t size = store->catalog.covered + store->catalog_size;
  long latest = 0, last_dropped = 0;
  size_t first = all->count;
  list_each(record, all) {
    latest = record->number > 0 ? record->number : latest;
  }
  for (; first > 0; first--) {
    const struct log_record *record = &all->items[first - 1];
    size += record->weight + record->end - (first > 1 ? record[-1].end : 0);
    if (is_older(record->time, bounds.days * DAY_SECONDS) ||
        (bounds.size && size > bounds.size - bounds.size / SPARE_PART_OF_SIZE)) {
      break;
    }
  }
  struct log_records staying = {0};
  for (size_t i = 0; i < all->count; i++) {
    const struct log_record *record = &all->items[i];
    bool spared = record->number == latest && !is_older(record->time, bounds.days * DAY_SECONDS);
    if (spared || (i >= first && (record->number < 0 || record->number > last_dropped))) {
      list_push(arena, &staying, *record);
    } else if (record->number > last_dropped) {
      last_dropped = record->number;
    }
  }
  return staying;
}

struct move {
  uint64_t from, size, to;
};

struct moves {
  struct arena *arena;
  struct move *items;
  size_t count, capacity;
};

static int compare_moves(const void *a, const void *b) {
  uint64_t first = ((const struct move *)a)->from, second = ((const struct move *)b)->from;
  return (first > second) - (first < second);
}

static void want(struct moves *moves, const struct kept *kept) {
  if (kept->content) {
    list_push(moves->arena, moves, (struct move){kept->content, kept->size});
  }
}

static void want_node(void *moves, struct catalog_node *node) {
  want(moves, &node->kept);
}

static uint64_t moved_to(const struct moves *moves, uint64_t from) {
  const struct move *move =
      from ? bsearch(&(struct move){from}, moves->items, moves->count, sizeof *move, compare_moves) : NULL;
  return move ? move->to : 0;
}

static void move_node(void *moves, struct catalog_node *node) {
  node->kept.content = moved_to(moves, node->kept.content);
}

/* In the pack's order, so that a base has its new place before whatever builds on it. */
static bool carry_contents(const struct pack *from, struct pack *to, struct moves *moves) {
  size_t count = 0;
  if (moves->count > 0) {
    qsort(moves->items, moves->count, sizeof *moves->items, compare_moves);
  }
  list_each(move, moves) {
    if (count == 0 || moves->items[count - 1].from != move->from) {
      moves->items[count++] = *move;
    }
  }
  moves->count = count;
  list_each(move, moves) {
    uint64_t base;
    if (!pack_base(from, move->from, &base) ||
        !pack_carry(from, &(struct kept){move->size, .content = move->from}, to, moved_to(moves, base), &move->to)) {
      return false;
    }
  }
  return true;
}

static bool rewrite(struct store *store, struct store *next, struct log_records *records, struct moves *moves,
                    struct failure *why) {
  struct delta delta;
  catalog_each(store->catalog.root, want_node, moves);
  list_each(record, records) {
    for (struct cursor body = record->body; delta_read(&body, &delta);) {
      want(moves, &delta.old);
      want(moves, &delta.new);
    }
  }
  if (!carry_contents(&store->pack, &next->pack, moves)) {
    return fail_errno(why, "cannot copy the history in %s", store->path);
  }
  list_each(record, records) {
    struct buffer body = {.arena = moves->arena};
    while (delta_read(&record->body, &delta)) {
      delta.old.content = moved_to(moves, delta.old.content);
      delta.new.content = moved_to(moves, delta.new.content);
      delta_write(&body, &delta);
    }
    record->body = cursor_over(buffer_text(&body), body.length);
  }
  catalog_each(store->catalog.root, move_node, moves);
  struct catalog empty = next->catalog;
  next->catalog = store->catalog;
  store->catalog = empty;
  /* The old files are about to go, so the new ones have to be on the disk. */
  return store_append(next, records, why) && store_save_catalog(next, why) &&
         ((fsync(next->pack.fd) == 0 && fsync(next->log) == 0) || fail_errno(why, "cannot sync %s", next->path)) &&
         store_publish(next, why);
}

bool store_prune(struct store *store, struct bounds bounds, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(store->arena);
  uint64_t seconds = bounds.days * DAY_SECONDS;
  struct log_records all = {0};
  if (!is_older(store->tally.oldest, seconds + seconds / SPARE_PART_OF_AGE) &&
      (!bounds.size || store_size(store) <= bounds.size)) {
    return true;
  }
  if (!store_records(store, &scratch, &all, why)) {
    return false;
  }
  struct log_records staying = all.count > 0 ? choose(store, &scratch, &all, bounds) : all;
  uint64_t needed = store->catalog.covered + store->catalog_size + store->tally.log_size;
  list_each(record, &staying) {
    needed += record->weight;
  }
  if (staying.count == all.count && store_size(store) < needed + bounds.size / SPARE_PART_OF_SIZE) {
    return true; /* there is little to gain */
  }
  struct store next;
  bool done =
      store_begin_generation(&next, store, why) && rewrite(store, &next, &staying, &(struct moves){&scratch}, why);
  if (!done) {
    store_tidy(store);
  }
  store_close(done ? store : &next);
  *store = done ? next : *store;
  return done;
}

void store_note_days(const struct store *store, uint64_t days) {
  cleanup_arena struct arena scratch = arena_scratch(store->arena);
  const char *path = path_join(&scratch, store->path, "days"), *text = text_format(&scratch, "%lu\n", (long)days);
  if (!text_equal(file_text(&scratch, path, 100, ""), text)) {
    (void)file_publish(&scratch, path, text, strlen(text), 0600); /* without it, the store is not swept */
  }
}

void stores_sweep(const struct store *own) {
  cleanup_arena struct arena scratch = arena_scratch(own->arena);
  struct strings stores = directory_paths(&scratch, path_parent(&scratch, own->path), "", "");
  list_each(store, &stores) {
    const char *running = path_join(&scratch, *store, RUNNING_FILE);
    struct stat info;
    if (lstat(running, &info) != 0 || !is_older((uint64_t)info.st_mtime, DAY_SECONDS)) {
      continue;
    }
    uint64_t days = strtoul(file_text(&scratch, path_join(&scratch, *store, "days"), 100, ""), NULL, 10);
    cleanup_fd int lock =
        is_older((uint64_t)info.st_mtime, days * DAY_SECONDS) ? file_open_regular(running, O_RDWR) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 &&
        (unlink(path_join(&scratch, *store, "format")) == 0 || errno == ENOENT)) {
      (void)tree_remove(*store); /* or the next sweep does */
    }
  }
}

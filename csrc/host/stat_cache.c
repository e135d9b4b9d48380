#include "host/stat_cache.h"

#include "os/file.h"

#include <stdint.h>
#include <time.h>

enum { KIND_SLOTS = 2048, CONTENTS_SLOTS = 24, BILLION = 1000000000 };

static struct kind_slot {
  struct stamp directory;
  int kind;
  char name[44];
} kinds[KIND_SLOTS];

static struct contents_slot {
  struct stamp stamp;
  size_t length;
  char bytes[8192];
} contents[CONTENTS_SLOTS];

static bool enabled;

void stat_cache_enable(void) {
  enabled = true;
}

bool stat_cache_is_enabled(void) {
  return enabled;
}

static long long nanoseconds(struct timespec time) {
  return (long long)((unsigned long long)time.tv_sec * BILLION + (unsigned long long)time.tv_nsec);
}

static struct stamp unsettled_stamp(const struct stat *info) {
  return (struct stamp){(long long)info->st_dev,    (long long)info->st_ino,    info->st_size,
                        nanoseconds(info->st_ctim), nanoseconds(info->st_mtim), false};
}

/* Two changes within one tick get the same time, and on some file systems a tick is two seconds. */
bool time_has_settled(const struct stat *info) {
  struct timespec now;
  long long changed = nanoseconds(info->st_ctim), tick = info->st_ctim.tv_nsec != 0 ? BILLION / 20 : 3LL * BILLION;
  return changed > 0 && clock_gettime(CLOCK_REALTIME, &now) == 0 && changed < nanoseconds(now) - tick;
}

struct stamp stamp_of(const struct stat *info) {
  struct stamp stamp = unsettled_stamp(info);
  /* File systems that report no size (/proc, many FUSE ones) may not keep times at all. */
  stamp.settled = enabled && info->st_size > 0 && time_has_settled(info);
  return stamp;
}

static bool matches(const struct stamp *kept, const struct stamp *now) {
  return kept->settled && kept->inode == now->inode && kept->device == now->device && kept->size == now->size &&
         kept->changed == now->changed && kept->modified == now->modified;
}

bool stamp_holds(const struct stamp *kept, const struct stat *now) {
  struct stamp stamp = unsettled_stamp(now);
  return matches(kept, &stamp);
}

bool stamp_is_of(const struct stamp *kept, const struct stat *now) {
  return kept->device == (long long)now->st_dev && kept->inode == (long long)now->st_ino;
}

static struct kind_slot *slot_for(const struct stamp *directory, const char *name) {
  uint64_t hash = (uint64_t)directory->inode;
  for (; *name; name++) {
    hash = (hash ^ (unsigned char)*name) * 0x100000001b3ULL;
  }
  return &kinds[(hash ^ hash >> 32) % KIND_SLOTS];
}

int stat_cache_kind(const struct stamp *directory, const char *name) {
  const struct kind_slot *slot = slot_for(directory, name);
  return matches(&slot->directory, directory) && text_equal(slot->name, name) ? slot->kind : -1;
}

void remember_kind(const struct stamp *directory, const char *name, int kind) {
  struct kind_slot *slot = slot_for(directory, name);
  if (directory->settled && strlen(name) < sizeof slot->name) {
    slot->directory = *directory;
    slot->kind = kind;
    memcpy(slot->name, name, strlen(name) + 1);
  }
}

const char *stat_cache_contents(const struct stamp *stamp, size_t *length) {
  for (size_t i = 0; i < CONTENTS_SLOTS && stamp->settled; i++) {
    if (matches(&contents[i].stamp, stamp)) {
      *length = contents[i].length;
      return contents[i].bytes;
    }
  }
  return NULL;
}

void remember_contents(const struct stamp *stamp, const char *bytes, size_t length) {
  static size_t oldest;
  if (stamp->settled && length <= sizeof contents[0].bytes) {
    struct contents_slot *slot = &contents[oldest++ % CONTENTS_SLOTS];
    slot->stamp = *stamp;
    slot->length = length;
    memcpy(slot->bytes, bytes, length);
  }
}

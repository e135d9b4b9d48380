#include "sandbox/hidden_check.h"

#include "backend/allow_list.h"
#include "base/lookup.h"
#include "base/path.h"
#include "os/file.h"
#include "plan/explain.h"

#include <errno.h>
#include <sys/stat.h>

enum { UNREACHABLE = 2, MOST_ALARMS = 8 }; /* the sum of anything that can be examined is odd */

static unsigned long long mix(unsigned long long sum, unsigned long long part) {
  return (sum ^ part) * 0x100000001b3ULL;
}

/* A command can set a file's modification time, but not its change time. */
static unsigned long long identify(const char *path, bool with_content) {
  struct stat info;
  if (lstat(path, &info) != 0) {
    return errno == EACCES ? UNREACHABLE : 0;
  }
  unsigned long long sum = mix(1, info.st_ino);
  sum = with_content ? mix(sum, info.st_mode) : sum;
  if (with_content && !S_ISDIR(info.st_mode)) {
    sum = mix(mix(mix(sum, (unsigned long long)info.st_size), (unsigned long long)info.st_ctim.tv_sec),
              (unsigned long long)info.st_ctim.tv_nsec);
  }
  return sum << 1 | 1;
}

static unsigned long long identify_with_entries(struct arena *arena, const char *path) {
  unsigned long long sum = identify(path, true);
  struct directory entries = {0};
  struct stat info;
  if (sum && lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && directory_list(arena, path, &entries)) {
    list_each(entry, &entries) {
      sum += identify(path_join(arena, path, entry->name), true) << 1;
    }
  }
  return sum;
}

static unsigned long long measure(struct arena *arena, enum watch_kind kind, const char *path) {
  return kind == WATCH_NAME ? identify_with_entries(arena, path) : identify(path, false);
}

static void add(struct arena *arena, struct snapshot *snapshot, struct lookup *known, struct fingerprint item) {
  if (!lookup_find(arena, known, snapshot, item.path)) {
    list_push(arena, snapshot, item);
  }
}

/* Landlock closes it by its name, so under another name the next command would reach it. */
static bool is_movable_socket(const struct plan *plan, const struct region *region) {
  return region->node->kind == NODE_SOCKET && rule_has(region->rule, TRAIT_RUNS_LATER) &&
         allow_list_leaks(plan, region->boundary ? region : region->outer, RIGHT_WRITE);
}

struct snapshot watch_begin(const struct plan *plan, bool mounts) {
  struct snapshot snapshot = {0};
  struct lookup known = {0};
  list_each(watch, &plan->watches) {
    if (watch->rule->access != ACCESS_READ) {
      add(plan->arena, &snapshot, &known, (struct fingerprint){watch->node->path, watch->rule, WATCH_NAME, 0});
    }
  }
  list_each(region, &plan->regions) {
    if (!mounts && is_movable_socket(plan, region)) {
      add(plan->arena, &snapshot, &known, (struct fingerprint){region->node->path, region->rule, WATCH_NAME, 0});
    }
    bool hidden = region->access == ACCESS_HIDDEN && rule_has(region->rule, TRAIT_SECRET);
    if (!region->boundary || region->missing || !hidden) {
      continue;
    }
    /* An allow-list holds names, not files, so it is not lost when the host replaces one. */
    if (mounts || allow_list_leaks(plan, region, RIGHT_WRITE)) {
      enum watch_kind kind = mounts ? WATCH_MASK : WATCH_NAME;
      list_push(plan->arena, &snapshot, (struct fingerprint){region->node->path, region->rule, kind});
    }
  }
  list_each(item, &snapshot) {
    item->sum = measure(plan->arena, item->kind, item->path);
  }
  return snapshot;
}

bool is_bare_mount_point(const char *path) {
  struct stat info;
  return lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size == 0 && !(info.st_mode & 0333);
}

bool watch_replaced(const struct fingerprint *item) {
  unsigned long long sum = identify(item->path, false);
  return sum & 1 && sum != item->sum && !is_bare_mount_point(item->path);
}

void watch_accept(struct fingerprint *item) {
  item->sum = identify(item->path, false);
}

static const char *describe(struct arena *arena, const struct fingerprint *old, unsigned long long sum) {
  const char *rule = rule_describe(arena, old->rule);
  if (old->kind == WATCH_MASK) {
    return text_format(arena, "%s was replaced from outside while the command ran (%s), which uncovered it. %s",
                       old->path, rule,
                       old->stopped ? "The command was stopped at once; run it again." : "It may have been read.");
  }
  if (sum == UNREACHABLE) {
    return text_format(arena,
                       "%s was put out of reach while the command ran (%s), so it cannot be checked. Restore the modes "
                       "of the directories above it, and look at it, before you go on.",
                       old->path, rule);
  }
  return text_format(
      arena, "%s was %s while the command ran (%s). Look at it before you go on; it has been left as it is.", old->path,
      !old->sum ? "created"
      : sum     ? "changed"
                : "removed",
      rule);
}

/* One chmod hides many names. */
static bool is_news(const struct fingerprint *old, unsigned long long sum, bool *unreachable_seen) {
  if (old->kind == WATCH_MASK) {
    return old->stopped || watch_replaced(old);
  }
  if (sum == UNREACHABLE && sum != old->sum) {
    bool first = !*unreachable_seen;
    *unreachable_seen = true;
    return first;
  }
  return sum != old->sum;
}

struct strings watch_check(const struct plan *plan, const struct snapshot *before) {
  struct strings alarms = {0}, others = {0};
  bool unreachable_seen = false;
  list_each(old, before) {
    unsigned long long sum = measure(plan->arena, old->kind, old->path);
    if (!is_news(old, sum, &unreachable_seen)) {
      continue;
    }
    if (alarms.count < MOST_ALARMS) {
      list_push(plan->arena, &alarms, describe(plan->arena, old, sum));
    } else {
      list_push(plan->arena, &others, old->path);
    }
  }
  if (others.count > 0) {
    list_push(plan->arena, &alarms,
              text_format(plan->arena, "These changed as well: %s", strings_join(plan->arena, &others, ", ")));
  }
  return alarms;
}

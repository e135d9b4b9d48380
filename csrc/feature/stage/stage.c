#include "feature/stage/stage.h"

#include "base/lookup.h"
#include "base/path.h"
#include "feature/stage/bases.h"
#include "feature/stage/journal.h"
#include "feature/stage/rules.h"
#include "feature/stage/scan.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RETRY_MS = 5, MARK_SIZE = 20 };

static const char format_line[] = "flemma-sandbox stage 1\n";

const char *stage_file(const struct stage *stage, const char *name) {
  return path_join(stage->arena, stage->path, name);
}

/* Whoever works on the stage holds `lock`. A run holds `run.lock` too, which tells a reviewer not to wait. */
static bool take(struct stage *stage, const struct patience *patience, struct failure *why) {
  for (;;) {
    bool no_run = flock(stage->run_lock, (patience ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
    stage->held = no_run && flock(stage->lock, LOCK_EX | LOCK_NB) == 0;
    if (!stage->held && errno != EWOULDBLOCK) {
      return fail_errno(why, "cannot lock the stage %s", stage->path);
    }
    if (!patience) {
      (void)flock(stage->run_lock, LOCK_UN);
    }
    if (stage->held || (!no_run && !patience)) {
      return true;
    }
    if (patience && !patience->wait(patience->context, why)) {
      return false;
    }
    (void)poll(NULL, 0, RETRY_MS);
  }
}

static bool check_format(struct stage *stage, struct failure *why) {
  const char *path = stage_file(stage, "format");
  const char *expected = text_format(stage->arena, "%s%s\n", format_line, stage->plan->workspace->path);
  struct buffer found = {.arena = stage->arena};
  if ((!file_read(path, PATH_MAX * 2, &found) && errno != ENOENT)) {
    return fail_errno(why, "cannot read %s", path);
  }
  if (found.length == 0) {
    return !stage->held || file_replace(stage->arena, path, expected, strlen(expected)) ||
           fail_errno(why, "cannot write %s", path);
  }
  return text_equal(found.bytes, expected) ||
         fail(why,
              "the stage %s has a format that this version does not know; use the version that made it, or "
              "remove that directory and lose its changes",
              stage->path);
}

static void close_layers(struct stage *stage) {
  tree_forget(&stage->upper);
  tree_forget(&stage->real);
  descriptor_close(&stage->upper.root);
  descriptor_close(&stage->real.root);
}

/* The overlay's root takes its mode from here, and the mode of the workspace itself is not staged. */
bool stage_reopen(struct stage *stage, struct failure *why) {
  const char *workspace = stage->plan->workspace->path;
  struct stat info;
  close_layers(stage);
  stage->real.root = spot_open_directory((struct spot){AT_FDCWD, workspace});
  if (stage->real.root < 0 || fstat(stage->real.root, &info) != 0) {
    return fail_errno(why, "cannot open %s", workspace);
  }
  bool made = (mkdirat(stage->directory, "upper", 0700) == 0 || errno == EEXIST) &&
              (mkdirat(stage->directory, "work", 0700) == 0 || errno == EEXIST) &&
              fchmodat(stage->directory, "upper", (info.st_mode & 03777) | S_IRWXU, 0) == 0;
  stage->upper.root = made ? spot_open_directory((struct spot){stage->directory, "upper"}) : -1;
  return stage->upper.root >= 0 || fail_errno(why, "cannot open %s", stage_file(stage, "upper"));
}

/* The mark is written in place and has one size, so that a full disk cannot keep it from changing. */
static bool write_mark(struct stage *stage, long long since, struct failure *why) {
  stage->since = since;
  return pwrite(stage->lock, text_format(stage->arena, "%0*lld", MARK_SIZE, since), MARK_SIZE, 0) == MARK_SIZE ||
         fail_errno(why, "cannot write %s", stage_file(stage, "lock"));
}

bool stage_unsettle(struct stage *stage, struct failure *why) {
  return stage->since || write_mark(stage, clock_nanoseconds(), why);
}

bool stage_settle(struct stage *stage, struct failure *why) {
  return scan_baseline(stage, why) && write_mark(stage, 0, why);
}

bool stage_record(struct stage *stage, struct failure *why) {
  if (!baseline_save(stage, why)) {
    return false;
  }
  bases_update(stage);
  return true;
}

void stage_keep_only(const struct stage *stage, const char *directory, const struct strings *wanted) {
  struct strings paths = directory_paths(stage->arena, stage_file(stage, directory), "", "");
  struct lookup lookup = {0};
  list_each(path, &paths) {
    if (!lookup_find(stage->arena, &lookup, wanted, *path)) {
      (void)unlink(*path); /* or the next time */
    }
  }
}

/* What a process that was killed did not finish removing. */
static void sweep(struct stage *stage) {
  struct directory entries = {0};
  (void)directory_list_at(stage->arena, stage->directory, &entries);
  list_each(entry, &entries) {
    if (text_after(entry->name, "trash.")) {
      (void)tree_remove_at(stage->directory, entry->name); /* or by the next sweep */
    }
  }
}

bool stage_open(struct stage *stage, const struct plan *plan, const struct patience *patience, struct failure *why) {
  struct arena *arena = plan->arena;
  *stage = (struct stage){.arena = arena,
                          .plan = plan,
                          .path = stage_directory(plan),
                          .upper = tree_at(arena, -1, true),
                          .real = tree_at(arena, -1, false)};
  stage->directory =
      directory_create(stage->path, 0700) ? spot_open_directory((struct spot){AT_FDCWD, stage->path}) : -1;
  stage->lock = stage->directory < 0 ? -1 : openat(stage->directory, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  stage->run_lock = stage->lock < 0 ? -1 : openat(stage->directory, "run.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (stage->run_lock < 0) {
    return fail_errno(why, "cannot open the stage %s", stage->path);
  }
  if (!take(stage, patience, why) || !check_format(stage, why) || !stage_reopen(stage, why)) {
    return false;
  }
  char mark[MARK_SIZE + 1] = "";
  stage->since = pread(stage->lock, mark, MARK_SIZE, 0) == MARK_SIZE ? strtoll(mark, NULL, 10) : 0;
  baseline_load(stage);
  if (stage->held) {
    stage_recover_modes(stage);
    sweep(stage);
    actions_expire(stage);
  }
  struct failure reported_by_the_next_change; /* on a full disk, listing and discarding must still work */
  bool settled = !stage->held || !stage->since || stage_settle(stage, patience ? why : &reported_by_the_next_change);
  return (settled || !patience) && (!stage->held || journal_recover(stage, why));
}

bool stage_throw_away(struct stage *stage, struct spot spot) {
  char *bin = text_format(stage->arena, "%s/trash.XXXXXX", stage->path);
  /* An empty directory can be renamed over. With no room even for that, remove it where it is. */
  if (!mkdtemp(bin)) {
    return tree_remove_at(spot.parent, spot.name);
  }
  (void)spot_set_mode(spot, S_IRWXU); /* if this was needed, renaming says so */
  bool moved = renameat(spot.parent, spot.name, AT_FDCWD, bin) == 0 || errno == ENOENT;
  int error = errno;
  if (!tree_remove(bin)) {
    list_push(stage->arena, &stage->notes, text_format(stage->arena, "%s is left over, and can be removed", bin));
  }
  errno = error;
  return moved;
}

void stage_close(struct stage *stage) {
  stage_restore_modes(stage);
  close_layers(stage);
  descriptor_close(&stage->lock);
  descriptor_close(&stage->run_lock);
  descriptor_close(&stage->directory);
}

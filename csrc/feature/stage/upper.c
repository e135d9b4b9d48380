#include "feature/stage/upper.h"

#include "feature/stage/bases.h"
#include "os/descriptor.h"
#include "tree/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char draft_name[] = "draft";

static struct version staged_at(struct stage *stage, const char *path) {
  return spot_look(tree_spot(&stage->upper, path));
}

static struct version real_at(struct stage *stage, const char *path) {
  return spot_look(tree_spot(&stage->real, path));
}

static bool is_opaque(struct spot spot) {
  cleanup_fd int fd = spot_open_directory(spot);
  return fd >= 0 && directory_is_opaque(fd);
}

static bool make_opaque(struct spot spot) {
  cleanup_fd int fd = spot_open_directory(spot);
  return fd >= 0 && directory_set_opaque(fd, true);
}

/* Outermost first. */
static struct strings ancestors_of(struct arena *arena, const char *path) {
  struct strings ancestors = {0};
  for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
    list_push(arena, &ancestors, text_slice(arena, path, (size_t)(slash - path)));
  }
  return ancestors;
}

static struct spot fresh_draft(struct stage *stage) {
  (void)tree_remove_at(stage->directory, draft_name); /* if this fails, so does making the next */
  return (struct spot){stage->directory, draft_name, true};
}

/* Gives `spot`, which is or will be at `path`, a mode that we can work with now, and this one once we have finished. */
static bool set_directory_mode(struct stage *stage, struct spot spot, const char *path, unsigned mode) {
  if ((mode & S_IRWXU) != S_IRWXU || stage_lifted(stage, path)) {
    stage_defer_mode(stage, path, mode);
  }
  return spot_set_mode(spot, mode | S_IRWXU);
}

static bool draft_directory(struct stage *stage, struct spot draft, const char *path, unsigned mode) {
  return mkdirat(draft.parent, draft.name, S_IRWXU) == 0 && set_directory_mode(stage, draft, path, mode);
}

static bool hide_entry(struct stage *stage, const char *path) {
  struct version staged = staged_at(stage, path);
  if (is_directory(&staged)) {
    return stage_lift(stage, path, S_IRWXU) && make_opaque(tree_spot(&stage->upper, path));
  }
  struct spot spot = tree_spot(&stage->upper, path);
  return staged.form != FORM_ABSENT || staged.whiteout || whiteout_create(spot.parent, spot.name);
}

/* Where the stage hides a real directory whole, hides each of its entries instead, so that they can be let go singly.
 */
static bool unfold(struct stage *stage, const char *path, bool revive) {
  struct version staged = staged_at(stage, path), real = real_at(stage, path);
  if (!stage_lift(stage, path, S_IRWXU)) {
    return false;
  }
  if (!is_directory(&real) || (staged.whiteout ? !revive : !is_opaque(tree_spot(&stage->upper, path)))) {
    return true;
  }
  if (staged.whiteout) {
    struct spot draft = fresh_draft(stage), spot = tree_spot(&stage->upper, path);
    if (!draft_directory(stage, draft, path, real.mode) || !make_opaque(draft) ||
        !names_exchange(draft.parent, draft.name, spot.parent, spot.name)) {
      return false;
    }
  }
  cleanup_fd int real_fd = spot_open_directory(tree_spot(&stage->real, path));
  cleanup_fd int upper_fd = spot_open_directory(tree_spot(&stage->upper, path));
  struct directory entries = {0};
  if (real_fd < 0 || upper_fd < 0 || !directory_list_at(stage->arena, real_fd, &entries)) {
    return false;
  }
  list_each(entry, &entries) {
    if (!hide_entry(stage, text_format(stage->arena, "%s/%s", path, entry->name))) {
      return false;
    }
  }
  return directory_set_opaque(upper_fd, false);
}

static bool unfold_ancestors(struct stage *stage, const char *path, bool revive) {
  const char *slash = strrchr(path, '/'), *done = stage->unfolded;
  size_t length = slash ? (size_t)(slash - path) : 0;
  if (done && strlen(done) == length && strncmp(done, path, length) == 0) {
    return true;
  }
  struct strings ancestors = ancestors_of(stage->arena, path);
  list_each(ancestor, &ancestors) {
    if (!unfold(stage, *ancestor, revive)) {
      return false;
    }
    stage->unfolded = *ancestor;
  }
  return true;
}

bool upper_release(struct stage *stage, const char *path, bool revive) {
  if (!unfold_ancestors(stage, path, revive)) {
    return false;
  }
  struct version staged = staged_at(stage, path);
  if (!is_directory(&staged)) {
    struct spot spot = tree_spot(&stage->upper, path);
    return spot.parent == -1 || unlinkat(spot.parent, spot.name, 0) == 0 || errno == ENOENT;
  }
  struct version real = real_at(stage, path);
  return !is_directory(&real) ||
         (unfold(stage, path, false) && set_directory_mode(stage, tree_spot(&stage->upper, path), path, real.mode));
}

void upper_prune(struct stage *stage, const char *path) {
  struct strings paths = ancestors_of(stage->arena, path);
  list_push(stage->arena, &paths, path);
  stage->unfolded = NULL;
  for (size_t i = paths.count; i-- > 0;) {
    const struct lifted_mode *lifted = stage_lifted(stage, paths.items[i]);
    struct version staged = staged_at(stage, paths.items[i]), real = real_at(stage, paths.items[i]);
    struct spot spot = tree_spot(&stage->upper, paths.items[i]);
    staged.mode = lifted ? lifted->mode : staged.mode;
    if (is_directory(&staged) &&
        (!versions_equal(&staged, &real) || is_opaque(spot) || unlinkat(spot.parent, spot.name, AT_REMOVEDIR) != 0)) {
      return;
    }
  }
}

static bool put_directory(struct stage *stage, const char *path, unsigned mode) {
  struct spot draft = fresh_draft(stage), spot = tree_spot(&stage->upper, path);
  return draft_directory(stage, draft, path, mode) && renameat(draft.parent, draft.name, spot.parent, spot.name) == 0;
}

/* Stops at an ancestor that is staged as something else, which the caller finds as a missing parent. */
static bool copy_up_ancestors(struct stage *stage, const char *path) {
  struct strings ancestors = ancestors_of(stage->arena, path);
  list_each(ancestor, &ancestors) {
    struct version staged = staged_at(stage, *ancestor), real = real_at(stage, *ancestor);
    if (staged.whiteout || (staged.form != FORM_ABSENT && !is_directory(&staged))) {
      return true;
    }
    if (is_directory(&staged) ? !stage_lift(stage, *ancestor, S_IRWXU)
                              : !put_directory(stage, *ancestor, is_directory(&real) ? real.mode : 0755)) {
      return false;
    }
  }
  return true;
}

bool upper_put(struct stage *stage, const char *path, const struct version *version, struct spot source, bool replace) {
  if (!copy_up_ancestors(stage, path)) {
    return false;
  }
  struct spot spot = tree_spot(&stage->upper, path);
  struct version staged = spot_look(spot);
  if (is_directory(&staged) && is_directory(version)) {
    return set_directory_mode(stage, spot, path, version->mode);
  }
  if (spot.parent == -1 || (!replace && (staged.whiteout || staged.form != FORM_ABSENT))) {
    return true;
  }
  /* Only a file or a link can be renamed over another. */
  if (is_directory(&staged) ? !stage_throw_away(stage, spot)
                            : !has_content(version) && unlinkat(spot.parent, spot.name, 0) != 0 && errno != ENOENT) {
    return false;
  }
  if (is_directory(version)) {
    return put_directory(stage, path, version->mode);
  }
  if (version->form == FORM_ABSENT) {
    return real_at(stage, path).form == FORM_ABSENT || whiteout_create(spot.parent, spot.name);
  }
  struct spot draft = fresh_draft(stage);
  return spot_copy(source, draft, version, false) && renameat(draft.parent, draft.name, spot.parent, spot.name) == 0;
}

static bool is_stale(struct stage *stage, const struct record *record) {
  if (!record->exposed || (!record->whiteout && (!record->real.sum || record->doubtful))) {
    return false;
  }
  struct version real = real_at(stage, record->path);
  if (record->whiteout) { /* one that hides nothing would be listed by ls; or it hides what it never deleted */
    return real.form == FORM_ABSENT || record->real.form == FORM_ABSENT;
  }
  if (real.stamp == record->real.stamp) {
    return false;
  }
  struct spot spot = tree_spot(&stage->upper, record->path);
  struct version staged = spot_sum(spot, spot_look(spot));
  return versions_equal(&staged, &record->real) ||
         (is_git_index(record->path) && indexes_alike(stage->arena, spot, base_spot(stage, &record->real)));
}

bool upper_refresh(struct stage *stage, struct failure *why) {
  bool any = false;
  list_each(record, &stage->baseline) {
    if (is_stale(stage, record)) {
      any = true;
      if (!stage_unsettle(stage, why)) {
        return false;
      }
      (void)upper_release(stage, record->path, false); /* or the view stays as it was */
    }
  }
  return !any || stage_settle(stage, why);
}

bool upper_shadows(struct stage *stage, const char *path) {
  struct strings paths = ancestors_of(stage->arena, path);
  list_push(stage->arena, &paths, path);
  bool covered = false;
  list_each(each, &paths) {
    struct version staged = staged_at(stage, *each), real = real_at(stage, *each);
    if (staged.form == FORM_ABSENT) {
      return covered || staged.whiteout;
    }
    if (staged.form != real.form) {
      return staged.form != FORM_UNKNOWN && real.form != FORM_UNKNOWN;
    }
    (void)stage_lift(stage, *each, S_IRUSR | S_IXUSR); /* if this fails, the mount is tried */
    covered = covered || is_opaque(tree_spot(&stage->upper, *each));
  }
  return false;
}

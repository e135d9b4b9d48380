#include "feature/stage/repositories.h"

#include "base/path.h"
#include "host/git_judge.h"

#include <strings.h>

enum { LARGEST_JUDGED = 4 << 20 };

static const char *parent_of(struct arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? text_slice(arena, path, (size_t)(slash - path)) : "";
}

static bool is_named(const char *path, const char *name) {
  return strcasecmp(path_name(path), name) == 0;
}

static bool is_git_directory(struct stage *stage, const char *path) {
  const char *head = *path ? path_join(stage->arena, path, "HEAD") : "HEAD";
  return is_named(path, ".git") || spot_look(tree_spot(&stage->upper, head)).form != FORM_ABSENT ||
         spot_look(tree_spot(&stage->real, head)).form != FORM_ABSENT;
}

static bool read_file(struct tree *tree, const char *path, struct buffer *text) {
  return spot_read(tree_spot(tree, path), FORM_FILE, LARGEST_JUDGED, text);
}

static bool has_unlisted_lines(struct stage *stage, const char *path, bool is_config) {
  struct arena *arena = stage->arena;
  struct buffer text = {.arena = arena}, earlier = {.arena = arena};
  const char *workspace = stage->plan->workspace->path;
  (void)read_file(&stage->real, path, &earlier); /* with none, every line is new */
  if (!read_file(&stage->upper, path, &text)) {
    return true;
  }
  const char *directory = path_parent(arena, path_join(arena, workspace, path));
  return (is_config ? git_judge_config(arena, &text, &earlier, directory, workspace)
                    : git_judge_unfinished(arena, &text, &earlier, path_name(path)))
             .removed.count > 0;
}

static const char *danger_of(struct stage *stage, const char *path) {
  const char *parent = parent_of(stage->arena, path), *above = parent_of(stage->arena, parent);
  struct buffer text = {.arena = stage->arena};
  if (is_named(path, ".git")) {
    return "it tells git where its directory is";
  }
  if ((is_named(path, "hooks") && is_git_directory(stage, parent)) ||
      (is_named(parent, "hooks") && !text_ends_with(path, ".sample") && is_git_directory(stage, above))) {
    return "a git hook";
  }
  if (is_named(path, "commondir") && is_git_directory(stage, parent)) {
    bool usual = is_named(above, "worktrees") && read_file(&stage->upper, path, &text) &&
                 text_equal(buffer_text(&text), "../..\n");
    return usual ? NULL : "it tells git where its config is";
  }
  bool is_config = (is_named(path, "config") || is_named(path, "config.worktree")) && is_git_directory(stage, parent);
  bool is_unfinished = is_named(path, "git-rebase-todo") ||
                       (is_named(parent, "rebase-merge") && is_named(path, "strategy")) ||
                       (is_named(parent, "sequencer") && is_named(path, "opts") && is_git_directory(stage, above));
  return (is_config || is_unfinished) && has_unlisted_lines(stage, path, is_config) ? "it could make git run a program"
                                                                                    : NULL;
}

const char *repository_guard(struct stage *stage, const struct change *change) {
  bool applies = policy_flag(stage->plan->policy, KEY_GUARD_GIT) && has_content(&change->item->staged);
  const char *danger = applies ? danger_of(stage, change->path) : NULL;
  return danger ? text_format(stage->arena, "%s: %s", schema_short_name(KEY_GUARD_GIT), danger) : NULL;
}

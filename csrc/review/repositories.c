/* The git guard for a repository that no mount held: a nested one, or a new one. */
#include "review/review.h"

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

static bool is_git_directory(const struct review *review, const char *path) {
  return is_named(path, ".git") ||
         review->exists(review->context, *path ? path_join(review->plan->arena, path, "HEAD") : "HEAD");
}

static bool read_file(const struct review *review, const struct difference *difference, bool is_new,
                      struct buffer *text) {
  const struct version *version = is_new ? &difference->new : &difference->old;
  return version->form == FORM_FILE && version->size <= LARGEST_JUDGED &&
         review->read(review->context, difference->path, version, is_new, text);
}

static bool has_unlisted_lines(const struct review *review, const struct difference *difference, bool is_config) {
  const char *path = difference->path;
  struct arena *arena = review->plan->arena;
  struct buffer text = {.arena = arena}, earlier = {.arena = arena};
  const char *workspace = review->plan->workspace->path;
  (void)read_file(review, difference, false, &earlier); /* with none, every line is new */
  if (!read_file(review, difference, true, &text)) {
    return true;
  }
  const char *directory = path_parent(arena, path_join(arena, workspace, path));
  return (is_config ? git_judge_config(arena, &text, &earlier, directory, workspace, NULL)
                    : git_judge_unfinished(arena, &text, &earlier, path_name(path)))
             .removed.count > 0;
}

static const char *danger_of(const struct review *review, const struct difference *difference) {
  const char *path = difference->path;
  const char *parent = parent_of(review->plan->arena, path), *above = parent_of(review->plan->arena, parent);
  struct buffer text = {.arena = review->plan->arena};
  if (is_named(path, ".git")) {
    return "it tells git where its directory is";
  }
  if ((is_named(path, "hooks") && is_git_directory(review, parent)) ||
      (is_named(parent, "hooks") && !text_ends_with(path, ".sample") && is_git_directory(review, above))) {
    return "a git hook";
  }
  if (is_named(path, "commondir") && is_git_directory(review, parent)) {
    bool usual = is_named(above, "worktrees") && read_file(review, difference, true, &text) &&
                 text_equal(buffer_text(&text), "../..\n");
    return usual ? NULL : "it tells git where its config is";
  }
  bool is_config = (is_named(path, "config") || is_named(path, "config.worktree")) && is_git_directory(review, parent);
  bool is_unfinished = is_named(path, "git-rebase-todo") ||
                       (is_named(parent, "rebase-merge") && is_named(path, "strategy")) ||
                       (is_named(parent, "sequencer") && is_named(path, "opts") && is_git_directory(review, above));
  return (is_config || is_unfinished) && has_unlisted_lines(review, difference, is_config)
             ? "it could make git run a program"
             : NULL;
}

void review_judge_repository(const struct review *review, struct difference *difference) {
  bool applies = policy_flag(review->plan->policy, KEY_GUARD_GIT) && has_content(&difference->new) &&
                 !difference->guard && !difference->refusal;
  const char *danger = applies ? danger_of(review, difference) : NULL;
  if (danger) {
    difference->guard = text_format(review->plan->arena, "%s: %s", schema_short_name(KEY_GUARD_GIT), danger);
  }
}

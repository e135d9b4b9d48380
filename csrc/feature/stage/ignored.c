#include "feature/stage/ignored.h"

#include "base/path.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "review/git.h"
#include "tree/system.h"

#include <stdlib.h>

/* The user's own config may name a file of ignore rules, and so may the repository. Returns the workspace's place in
 * the worktree, with a slash at its end. */
static const char *enter_worktree(struct git *self, const struct plan *plan, const struct repository *repository) {
  struct arena *arena = self->arena;
  struct buffer rules = {.arena = arena};
  self->worktree = (repository->worktree ? repository->worktree : plan->workspace)->path;
  strings_add(arena, &self->environment, text_format(arena, "GIT_WORK_TREE=%s", self->worktree),
              text_format(arena, "HOME=%s", host_home(plan->host)),
              text_format(arena, "XDG_CONFIG_HOME=%s", host_base(plan->host, BASE_CONFIG)));
  if (repository->common && file_read(path_join(arena, repository->common->path, "info/exclude"), 1 << 20, &rules)) {
    (void)file_replace(arena, path_join(arena, self->directory, "info/exclude"), buffer_text(&rules), rules.length);
  }
  const char *within = plan->workspace->path + strlen(self->worktree);
  return *within ? text_format(arena, "%s/", within + (*within == '/')) : "";
}

/* git refuses to answer for a path beneath a real link. */
static bool can_ask_about(const struct change *change) {
  for (const struct change *above = change->parent; above; above = above->parent) {
    if (above->item->real.form == FORM_LINK) {
      return false;
    }
  }
  return !change->fold;
}

static int compare_to_change(const void *path, const void *change) {
  return path_compare(path, ((const struct change *)change)->path);
}

/* Sets `ignored` for the paths in one of git's lists. Returns whether any of them is in the real project. */
static bool mark_listed(struct changes *changes, struct buffer *list, const char *prefix, bool ignored) {
  bool any_real = false;
  for (size_t at = 0, length; at < list->length; at += length + 1) {
    char *listed = list->bytes + at;
    length = strlen(listed);
    if (length > 0 && listed[length - 1] == '/') {
      listed[length - 1] = '\0';
    }
    const char *path = text_after(listed, prefix);
    struct change *change =
        path ? bsearch(path, changes->items, changes->count, sizeof *change, compare_to_change) : NULL;
    if (change) {
      change->ignored = ignored;
      any_real |= change->item->real.form != FORM_ABSENT;
    }
  }
  return any_real;
}

/* The rules do not hold for a tracked file. The index can be large, so it is read only when that matters. */
static void unmark_tracked(struct git *self, const struct node *own, struct changes *changes, const char *prefix) {
  struct buffer tracked = {.arena = self->arena};
  struct failure unused;
  strings_add(self->arena, &self->environment, text_format(self->arena, "GIT_INDEX_FILE=%s/index", own->path));
  if (git_run(self, WORDS("ls-files", "-z"), -1, &tracked, &unused) == 0) {
    mark_listed(changes, &tracked, prefix, false);
    return;
  }
  list_each(change, changes) {
    change->ignored &= change->item->real.form == FORM_ABSENT;
  }
}

void changes_mark_ignored(struct stage *stage, struct changes *changes) {
  struct repository repository = repository_around(stage->plan->host, stage->plan->workspace);
  bool has_rules = repository.worktree || spot_look(tree_spot(&stage->real, ".gitignore")).form == FORM_FILE;
  struct review review = changes_review(changes);
  cleanup_git struct git self = {0};
  struct failure unused; /* every change then has a line of its own */
  if (changes->count == 0 || !has_rules || !git_open(&self, &review, &unused)) {
    return;
  }
  const char *within = enter_worktree(&self, stage->plan, &repository),
             *prefix = text_format(stage->arena, "./%s", within);
  struct buffer question = {.arena = stage->arena}, answer = {.arena = stage->arena};
  list_each(change, changes) {
    if (can_ask_about(change)) {
      buffer_add(&question, prefix); /* or a name could be taken for a pathspec's magic */
      buffer_add(&question, change->path);
      buffer_add(&question, is_directory(&change->item->staged) && change->item->real.form == FORM_ABSENT ? "/" : "");
      buffer_append(&question, "", 1);
    }
  }
  cleanup_fd int input = memory_file();
  if (descriptor_write(input, question.bytes, question.length) &&
      git_run(&self, WORDS("check-ignore", "--no-index", "--stdin", "-z"), input, &answer, &unused) == 0 &&
      mark_listed(changes, &answer, prefix, true) && repository.own) {
    unmark_tracked(&self, repository.own, changes, within);
  }
}

#include "feature/aside/repositories.h"

#include "base/path.h"
#include "feature/aside/gitlinks.h"
#include "feature/aside/linked_worktrees.h"
#include "feature/aside/reach.h"
#include "feature/aside/searcher.h"
#include "host/git_config.h"
#include "host/git_judge.h"
#include "rules/project_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_INCLUDES = 64 };

static const char repository_rule[] = "policy.guards.git: a repository that git would obey";

static const struct {
  const char *name;
  enum content content;
} obeyed[] = {{"commondir", CONTENT_COMMONDIR},
              {"config", CONTENT_GIT_CONFIG},
              {"config.worktree", CONTENT_GIT_CONFIG},
              {"hooks", CONTENT_HOOKS},
              {"objects/info/alternates", CONTENT_ALTERNATES},
              {"rebase-merge/git-rebase-todo", CONTENT_UNFINISHED},
              {"rebase-merge/strategy", CONTENT_UNFINISHED},
              {"sequencer/opts", CONTENT_UNFINISHED}};

static bool may_be_a_commands(const struct baseline *baseline, const char *path) {
  bool ours = false;
  list_each(top, &baseline->ours) {
    ours |= path_contains(*top, path);
  }
  return ours || baseline_root(baseline, path);
}

const char *pointer_target(const struct baseline *baseline, struct arena *scratch, const char *path, bool *dangling) {
  cleanup_reach struct reach reach = {scratch};
  struct spot spot = reach_path(&reach, path, false);
  struct buffer text = {.arena = scratch};
  enum form form = spot_look(spot).form;
  const char *written = !reach.link && spot_read(spot, form, PATH_MAX, &text) ? buffer_text(&text) : NULL;
  if (written && form == FORM_FILE && (written = text_after(written, "gitdir: "))) {
    size_t length = strcspn(written, "\r\n");
    written = written[length + strspn(written + length, "\r\n")] ? NULL : text_slice(scratch, written, length);
  }
  const char *directory = path_parent(scratch, path),
             *target = written ? git_plain_path(scratch, directory, written) : NULL;
  if (dangling) {
    *dangling = !written || access(path_anchor(scratch, directory, written), F_OK) != 0;
  }
  struct version version = target ? spot_look(spot_at(target)) : (struct version){0};
  bool watched =
      is_directory(&version) && (!may_be_a_commands(baseline, target) || path_contains(baseline->workspace, target) ||
                                 (baseline->common && path_contains(baseline->common, target)));
  return watched ? target : NULL;
}

bool is_removable_pointer(const struct subject *subject) {
  return subject->content == CONTENT_REPOSITORY && subject->nested && text_equal(path_name(subject->path), ".git");
}

/* Moving a directory changes it and its new parent, and nothing within it. */
static bool may_have_been_moved(const struct searcher *self, const char *path) {
  bool below = false;
  for (; path[1] && path_contains(self->baseline->workspace, path); path = path_parent(self->scratch, path)) {
    bool changed = changed_at(spot_at(path)) >= self->baseline->began;
    if (changed && below) {
      return true;
    }
    below = changed;
  }
  return false;
}

/* How old a file of a repository that is new to us has to be, to count as the user's: 0 for any, and -1 for none. */
static long long age_limit(const struct searcher *self, const char *path) {
  if (self->when == SEARCH_BEFORE) {
    return 0;
  }
  bool is_dot_git = text_equal(path_name(path), ".git");
  const struct subject *subject = baseline_subject(self->baseline, path);
  bool would_be_known = self->baseline->surveyed || (subject && is_removable_pointer(subject)) ||
                        path_contains(is_dot_git ? path_parent(self->scratch, path) : path, self->baseline->workspace);
  bool became_one = !is_dot_git && changed_at(spot_at(path)) >= self->baseline->began;
  return would_be_known || became_one || may_have_been_moved(self, path) ? -1 : self->baseline->began;
}

static struct subject *add_subject(struct searcher *self, const char *path, enum content content, long long before) {
  struct baseline *baseline = self->baseline;
  if (!baseline_root(baseline, path) || baseline_subject(baseline, path)) {
    return NULL;
  }
  struct subject subject = {text_copy(baseline->arena, path), repository_rule, content, .guard = true, .nested = true};
  enum form form = before < 0 ? FORM_ABSENT : spot_look(spot_at(path)).form;
  if (form != FORM_ABSENT) {
    cleanup_reach struct reach reach = {self->scratch};
    struct spot spot = form == FORM_UNKNOWN ? reach_path(&reach, path, false) : spot_at(path);
    if (!reach.link) {
      baseline_take(baseline, &subject, spot, before);
    }
  }
  list_push(baseline->arena, &baseline->subjects, subject);
  baseline->unsaved = true;
  return &baseline->subjects.items[baseline->subjects.count - 1];
}

/* Husky's stubs run the scripts one level up. */
static const char *named_path(struct arena *scratch, const char *base, const char *name) {
  const char *path = path_simplify(scratch, path_anchor(scratch, base, name));
  return text_ends_with(path, "/.husky/_") ? path_parent(scratch, path) : path;
}

static void add_named_by_config(struct searcher *self, const struct strings *names, const char *base,
                                enum content content, long long before) {
  list_each(name, names) {
    const char *path = named_path(self->scratch, base, *name);
    char real[PATH_MAX];
    if (**name != '~') {
      add_subject(self, realpath(path, real) ? real : path, content, before);
    }
  }
}

static bool has_entry(const struct searcher *self, const char *directory, const char *name) {
  return spot_look(spot_at(path_join(self->scratch, directory, name))).form != FORM_ABSENT;
}

static bool is_new_name(const struct searcher *self, const char *path) {
  return self->when == SEARCH_AFTER && changed_at(spot_at(path)) >= self->baseline->began;
}

/* The repository that a linked worktree's git directory belongs to, or NULL. */
static const char *common_of(const struct searcher *self, const char *path) {
  const char *registry = path_parent(self->scratch, path);
  return text_equal(path_name(registry), "worktrees") && has_entry(self, path, "commondir")
             ? path_parent(self->scratch, registry)
             : NULL;
}

void add_repository(struct searcher *self, const char *path, bool newly_named) {
  struct baseline *baseline = self->baseline;
  struct stat info = {0};
  const char *earlier_path = NULL;
  bool exists = lstat(path, &info) == 0;
  list_each(known, &baseline->repositories) {
    if (text_equal(known->path, path)) {
      return;
    }
    earlier_path = exists && known->inode == info.st_ino ? known->path : earlier_path;
  }
  if (!baseline_root(baseline, path) || (exists ? !S_ISDIR(info.st_mode) : errno != EACCES)) {
    return;
  }
  list_push(baseline->arena, &baseline->repositories,
            (struct git_directory){text_copy(baseline->arena, path), info.st_ino});
  long long before = earlier_path || newly_named ? -1 : age_limit(self, path);
  if (earlier_path) {
    baseline_copy(baseline, path, baseline, earlier_path);
  }
  bool is_new = false;
  for (size_t i = 0; i < COUNT_OF(obeyed); i++) {
    bool added = add_subject(self, path_join(self->scratch, path, obeyed[i].name), obeyed[i].content, before);
    is_new |= added && text_equal(obeyed[i].name, "config");
  }
  const struct original *config = baseline_original(baseline, path_join(self->scratch, path, "config"));
  if (is_new && config && config->bytes && before >= 0) {
    struct git_config named = git_config_parse(self->scratch, config->bytes);
    const char *worktree = text_equal(path_name(path), ".git") ? path_parent(self->scratch, path) : path;
    add_named_by_config(self, &named.includes, path, CONTENT_GIT_CONFIG, before);
    add_named_by_config(self, &named.hooks, worktree, CONTENT_HOOKS, before);
  }
  const char *common = common_of(self, path);
  if (common) {
    add_repository(self, common, before < 0 || is_new_name(self, path_join(self->scratch, path, "commondir")));
  }
}

/* A git directory that is known already can become a linked worktree's. */
static void add_commons(struct searcher *self) {
  for (size_t i = 0; i < self->baseline->repositories.count; i++) {
    const char *common = common_of(self, self->baseline->repositories.items[i].path);
    if (common) {
      add_repository(self, common, self->when == SEARCH_AFTER);
    }
  }
}

/* Whether no command can have had a hand in what is there now. */
static bool is_out_of_reach(const struct baseline *baseline, const char *path) {
  const struct subject *subject = baseline_subject(baseline, path);
  return subject ? subject->held != 0 : !baseline_root(baseline, path);
}

/* Each core.hooksPath that the user has put in a config, or in a file that it includes. */
static void find_hook_paths(const struct searcher *self, const char *path, struct strings *seen,
                            struct strings *found) {
  const struct original *original = baseline_original(self->baseline, path);
  struct buffer text = {.arena = self->scratch};
  if (seen->count == MOST_INCLUDES || strings_contain(seen, path)) {
    return;
  }
  list_push(self->scratch, seen, path);
  if (!is_out_of_reach(self->baseline, path)) {
    buffer_add(&text, original && original->form == FORM_FILE && original->bytes ? original->bytes : "");
  } else if (!file_read(path, LARGEST_KEPT, &text)) {
    return;
  }
  struct git_config config = git_config_parse(self->scratch, buffer_text(&text));
  strings_extend(self->scratch, found, config.hooks.items);
  list_each(include, &config.includes) {
    const char *included = path_anchor(self->scratch, path_parent(self->scratch, path), *include);
    find_hook_paths(self, path_simplify(self->scratch, included), seen, found);
  }
}

/* They may be like those of the worktree that the user is known to have, as they are after `git worktree add`. */
static struct subject *add_like(struct searcher *self, const char *path, enum content content, const char *model) {
  struct baseline *baseline = self->baseline;
  struct subject *subject = add_subject(self, path, content, -1);
  if (subject && model && is_out_of_reach(baseline, model)) {
    baseline_take(baseline, subject, spot_at(model), 0);
  } else if (subject && model && !text_equal(model, path)) {
    baseline_copy(baseline, path, baseline, model);
  }
  return subject;
}

/* The user opens a linked worktree in an editor or an agent just as they do the workspace. */
static void add_project_files(struct searcher *self, const char *worktree, long long before) {
  struct arena *scratch = self->scratch;
  struct strings names = project_file_names(scratch);
  list_each(name, &names) {
    const char *top = text_slice(scratch, *name, strcspn(*name, "/"));
    bool is_link = !text_equal(top, *name) && spot_look(spot_at(path_join(scratch, worktree, top))).form == FORM_LINK;
    const char *path = path_join(scratch, worktree, is_link ? top : *name),
               *model = path_join(scratch, self->baseline->workspace, is_link ? top : *name);
    struct subject *subject =
        before < 0 ? add_like(self, path, CONTENT_ANY, model) : add_subject(self, path, CONTENT_ANY, before);
    if (subject) {
      subject->rule = "policy.guards.editor: what an editor or an agent obeys in a worktree";
    }
  }
}

/* A relative core.hooksPath starts from whichever directory has a .git that leads to the repository. */
static void add_worktree_hooks(struct searcher *self, const char *worktree, const char *own, long long before) {
  struct arena *scratch = self->scratch;
  const char *common = common_of(self, own);
  common = common ? common : own;
  const char *usual = self->baseline->common && text_equal(common, self->baseline->common) ? self->baseline->worktree
                      : text_equal(path_name(common), ".git") ? path_parent(scratch, common)
                                                              : NULL;
  if (self->baseline->guards_editors && common != own && usual && usual == self->baseline->worktree &&
      !path_contains(worktree, self->baseline->workspace)) {
    add_project_files(self, worktree, before);
  }
  struct strings seen = {0}, names = {0};
  find_hook_paths(self, path_join(scratch, common, "config"), &seen, &names);
  find_hook_paths(self, path_join(scratch, own, "config.worktree"), &seen, &names);
  list_each(name, &names) {
    if (**name == '/' || **name == '~') {
      continue;
    }
    const char *path = named_path(scratch, worktree, *name);
    if (before < 0) {
      (void)add_like(self, path, CONTENT_HOOKS, usual ? named_path(scratch, usual, *name) : NULL);
    } else if (git_plain_path(scratch, "/", path_parent(scratch, path))) { /* or the user's link would be set aside */
      add_subject(self, path, CONTENT_HOOKS, before);
    }
  }
}

static bool has_changed(const struct searcher *self, const char *path) {
  const struct original *original = baseline_original(self->baseline, path);
  return !is_out_of_reach(self->baseline, path) && (!original || original->stamp != spot_look(spot_at(path)).stamp);
}

void add_dot_git(struct searcher *self, const char *path) {
  enum form form = spot_look(spot_at(path)).form;
  if (form == FORM_DIRECTORY || form == FORM_UNKNOWN) {
    add_repository(self, path, false);
  }
  if (form == FORM_DIRECTORY || form == FORM_ABSENT) {
    return;
  }
  bool dangling = false;
  const char *target = pointer_target(self->baseline, self->scratch, path, &dangling);
  long long before = age_limit(self, path);
  struct subject *subject = add_subject(self, path, CONTENT_REPOSITORY, before);
  if (subject) {
    subject->foreign = !target && !dangling;
  }
  if (!target) {
    return;
  }
  bool first_seen = subject || self->when == SEARCH_BEFORE;
  add_repository(self, target, before < 0 || is_new_name(self, path));
  if (self->when == SEARCH_AFTER && has_changed(self, path)) {
    add_worktree_hooks(self, path_parent(self->scratch, path), target, -1);
  } else if (first_seen) {
    add_worktree_hooks(self, path_parent(self->scratch, path), target, before);
  }
}

void repositories_add(struct baseline *baseline, struct arena *scratch, enum search when, const char *path) {
  struct searcher self = {baseline, scratch, when};
  if (git_plain_path(scratch, "/", path_parent(scratch, path))) {
    add_dot_git(&self, path);
  }
}

void repositories_watch(struct baseline *baseline, struct arena *scratch, const char *path) {
  struct searcher self = {baseline, scratch, SEARCH_BEFORE};
  if (!baseline_subject(baseline, path) && git_plain_path(scratch, "/", path_parent(scratch, path))) {
    add_dot_git(&self, path);
    add_subject(&self, path, CONTENT_REPOSITORY, 0);
  }
}

/* `git status` enters these by itself, so no budget holds for them. */
static void add_gitlinks(struct searcher *self) {
  struct baseline *baseline = self->baseline;
  struct version index = spot_look(spot_at(baseline->index));
  if (index.stamp == baseline->index_stamp) {
    return;
  }
  baseline->index_stamp = index.stamp;
  struct strings gitlinks = gitlinks_of(baseline, self->scratch, &index);
  list_each(gitlink, &gitlinks) {
    const char *path = text_format(self->scratch, "%s/%s/.git", baseline->worktree, *gitlink);
    repositories_add(baseline, self->scratch, self->when, path_simplify(self->scratch, path));
  }
}

bool may_be_head(struct spot spot) {
  enum form form = spot_look(spot).form;
  return form != FORM_ABSENT && form != FORM_DIRECTORY;
}

/* git looks for the workspace's repository in each of these, so no budget holds for them. */
static void add_way_up(struct searcher *self) {
  for (const char *path = self->baseline->workspace; path[1]; path = path_parent(self->scratch, path)) {
    if (!baseline_root(self->baseline, path)) {
      continue;
    }
    add_dot_git(self, path_join(self->scratch, path, ".git"));
    if (may_be_head(spot_at(path_join(self->scratch, path, "HEAD"))) &&
        (has_entry(self, path, "objects") || has_entry(self, path, "commondir"))) {
      add_repository(self, path, false);
    }
  }
}

/* These may lie where the search does not go, or does not get to. */
static void add_changed_pointers(struct searcher *self) {
  for (size_t i = 0; self->when == SEARCH_AFTER && i < self->baseline->subjects.count; i++) {
    const struct subject *subject = &self->baseline->subjects.items[i];
    if (is_removable_pointer(subject) && has_changed(self, subject->path)) {
      repositories_add(self->baseline, self->scratch, self->when, subject->path);
    }
  }
}

/* These may lie beside the workspace, where the search does not go. */
static void add_linked_worktrees(struct searcher *self) {
  const struct baseline *baseline = self->baseline;
  struct linked_worktrees all = linked_worktrees_of(self->scratch, baseline->common);
  list_each(each, &all) {
    if (baseline_root(baseline, path_parent(self->scratch, each->pointer)) &&
        !path_contains(path_parent(self->scratch, each->pointer), baseline->workspace)) {
      repositories_add(self->baseline, self->scratch, self->when, each->pointer);
    }
  }
}

void add_unbudgeted(struct searcher *self) {
  add_linked_worktrees(self);
  add_gitlinks(self);
  add_way_up(self);
  if (self->baseline->common) { /* no writable .git need lead there */
    add_repository(self, path_parent(self->scratch, self->baseline->index), false);
  }
  add_changed_pointers(self);
  add_commons(self);
}

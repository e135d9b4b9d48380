/* Linked worktrees, for each call. Git deletes its record of one that it cannot see, and of one that it has failed to
 * remove. The record cannot be read-only, since `git gc` writes there, so its files are held open and put back. */
#include "sandbox/service.h"

#include "backend/mounts.h"
#include "base/path.h"
#include "feature/aside/baseline.h"
#include "feature/aside/linked_worktrees.h"
#include "feature/aside/reach.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "shell/git_call.h"

#include <dirent.h>
#include <unistd.h>

enum { TICK_MS = 500, MOST_HELD = 512, DEEPEST = 4 };

/* Git replaces these, and removes them only with the whole record. */
static const char *const essentials[] = {"HEAD", "index", "gitdir", "commondir", "logs/HEAD", NULL};

struct held_file {
  const char *path;
  int fd;
  struct linked_worktree of;
};

struct keeper {
  struct call *call;
  const struct plan *plan;
  const char *common;     /* NULL if there is nothing to do */
  struct strings earlier; /* the git directories that were there as the call began */
  struct arena kept;      /* holds `files` */
  LIST(struct held_file) files;
  uv_timer_t timer;
};

static void hold_tree(struct keeper *self, const struct linked_worktree *of, struct spot spot, const char *path,
                      int depth) {
  struct directory entries = {0};
  cleanup_fd int directory = depth < DEEPEST ? spot_open_directory(spot) : -1;
  (void)(directory >= 0 && directory_list_at(&self->kept, directory, &entries)); /* or it has just been removed */
  list_each(entry, &entries) {
    struct spot inner = {directory, entry->name};
    const char *name = path_join(&self->kept, path, entry->name);
    enum form form = entry->type == DT_REG ? FORM_FILE : spot_look(inner).form;
    if (form == FORM_DIRECTORY && !text_equal(entry->name, "modules")) {
      hold_tree(self, of, inner, name, depth + 1);
    } else if (form == FORM_FILE && !text_ends_with(name, ".lock") && self->files.count < MOST_HELD) {
      int fd = openat(directory, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
      list_push(&self->kept, &self->files, (struct held_file){name, fd, *of});
    }
  }
}

static void let_go(struct keeper *self) {
  list_each(file, &self->files) {
    descriptor_close(&file->fd);
  }
  memset(&self->files, 0, sizeof self->files);
  arena_release(&self->kept);
  self->kept = arena_scratch(self->plan->arena);
}

static struct linked_worktrees hold(struct keeper *self) {
  let_go(self);
  struct linked_worktrees all = linked_worktrees_of(&self->kept, self->common);
  list_each(each, &all) {
    if (region_around(self->plan, each->pointer)->access != ACCESS_WRITE && linked_worktree_exists(&self->kept, each)) {
      cleanup_reach struct reach reach = {&self->kept}; /* a link that has come since could lead to any repository */
      hold_tree(self, each, reach_path(&reach, each->own, false), each->own, 0);
    }
  }
  return all;
}

static bool is_lost(const struct held_file *file) {
  return file->fd >= 0 && spot_look(spot_at(file->path)).form == FORM_ABSENT;
}

static void put_back(struct keeper *self, struct arena *scratch, const struct linked_worktree *worktree) {
  bool whole = true;
  list_each(file, &self->files) {
    if (file->of.own == worktree->own && is_lost(file)) {
      cleanup_fd int copy = git_file_create(scratch, file->path);
      whole &= copy >= 0 && lseek(file->fd, 0, SEEK_SET) == 0 && descriptor_copy(file->fd, copy);
    }
  }
  const char *text = text_format(
      scratch,
      "Git's record of the worktree %s was deleted, but the worktree is still there, where commands cannot write. %s",
      path_parent(scratch, worktree->pointer),
      whole ? "The record has been put back." : "The record could not be put back whole.");
  (void)call_hear(self->call, &(struct event){whole ? EVENT_NOTE : EVENT_ALARM, text});
}

/* Returns whether there was any damage. */
static bool repair(struct keeper *self) {
  cleanup_arena struct arena scratch = arena_scratch(self->plan->arena);
  bool damaged = false;
  list_each(file, &self->files) {
    if (text_index(essentials, file->path + strlen(file->of.own) + 1) >= 0 && is_lost(file) &&
        linked_worktree_exists(&scratch, &file->of)) {
      put_back(self, &scratch, &file->of);
      damaged = true;
    }
  }
  return damaged;
}

static void on_tick(uv_timer_t *timer) {
  if (!repair(timer->data)) { /* or git may still be deleting */
    (void)hold(timer->data);
  }
}

static bool before_call(void *state, struct call *call, struct failure *why) {
  struct keeper *self = state;
  const struct plan *plan = call->setup.plan;
  struct repository repository = repository_around(plan->host, plan->workspace);
  if (!policy_flag(plan->policy, KEY_ENABLED) || exec_only_reads(call->exec) || !repository.own || plan->stage ||
      plan_region(plan, repository.common)->access != ACCESS_WRITE) {
    return true;
  }
  *self = (struct keeper){call, plan, repository.common->path, .kept = arena_scratch(plan->arena)};
  struct linked_worktrees all = hold(self);
  list_each(each, &all) {
    list_push(plan->arena, &self->earlier, text_copy(plan->arena, each->own));
  }
  int error = uv_timer_init(&call->loop, &self->timer);
  self->timer.data = self;
  error = error ? error : uv_timer_start(&self->timer, on_tick, TICK_MS, TICK_MS);
  return !error || fail(why, "cannot start a timer: %s", uv_strerror(error));
}

static void attend_to_new(const struct keeper *self, const char *worktree) {
  const struct plan *plan = self->plan;
  struct arena *arena = plan->arena;
  const char *folder = path_join(arena, plan->workspace->path, WORKTREES_FOLDER);
  const struct region *region = region_around(plan, worktree);
  if (region->access == ACCESS_WRITE && text_equal(path_parent(arena, worktree), folder)) {
    /* `git add -A` would take it for a submodule. If this fails, git warns of that. */
    cleanup_fd int fd = git_file_create(arena, path_join(arena, folder, ".gitignore"));
    (void)(fd >= 0 && descriptor_write(fd, "*\n", 2));
  } else if (region->access == ACCESS_PRIVATE && spot_look(spot_at(worktree)).form == FORM_ABSENT) {
    const char *text = text_format(arena,
                                   "The worktree %s is in the sandbox's own %s, so it does not last; its commits do. "
                                   "One in the project's " WORKTREES_FOLDER " lasts.",
                                   worktree, region->node->path);
    (void)call_hear(self->call, &(struct event){EVENT_NOTE, text});
  }
}

static void after_call(void *state, struct call *call) {
  struct keeper *self = state;
  (void)call;
  if (!self->common) {
    return;
  }
  (void)repair(self);
  let_go(self);
  struct linked_worktrees all = linked_worktrees_of(self->plan->arena, self->common);
  list_each(each, &all) {
    if (!strings_contain(&self->earlier, each->own)) {
      attend_to_new(self, path_parent(self->plan->arena, each->pointer));
    }
  }
}

const struct service aside_worktrees_service = {
    .call_size = sizeof(struct keeper), .before_call = before_call, after_call};

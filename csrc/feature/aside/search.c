/* Walking the workspace for git directories, within a budget. */
#include "feature/aside/searcher.h"

#include "base/path.h"
#include "feature/aside/reach.h"
#include "os/descriptor.h"
#include "sandbox/call.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>

enum { ENTRIES_PER_UNIT = 32, MOST_REPOSITORIES = 2000 };

struct queue {
  struct strings paths;
  size_t next;
};

struct frontier {
  long entries_left;
  struct queue marked; /* of what is in these, only a .git is entered */
  struct queue urgent, rest;
};

static int open_for_listing(struct reach *reach, const char *path) {
  int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd >= 0 || errno != EACCES) {
    return fd;
  }
  struct spot spot = reach_path(reach, path, false);
  fd = reach->link ? -1 : reach_into(reach, spot);
  return fd < 0 ? -1 : spot_open_directory((struct spot){fd, "."});
}

/* Of the directories in a git directory, these hold further ones. */
static bool is_worth_entering(bool is_dot_git, bool is_git_directory, const char *name) {
  return is_dot_git ? text_index(WORDS("modules", "worktrees"), name) >= 0
                    : !is_git_directory || text_index(WORDS("objects", "refs", "logs"), name) < 0;
}

/* `git submodule update` takes what it finds at such a name for a submodule's git directory. */
static bool leads_to_module(const struct searcher *self, const char *directory, const char *name) {
  const char *path = text_format(self->scratch, "%s/%s/", directory, name), *rest = strstr(path, "/.git/modules/");
  return rest && !strstr(rest, "/hooks/") && spot_look(spot_at(path)).form == FORM_DIRECTORY;
}

/* After a run, what lies in a directory that has changed comes first. Before it, all but installed packages do. */
static bool is_urgent(const struct searcher *self, bool parent_changed, const char *name) {
  return self->when == SEARCH_AFTER ? parent_changed : text_index(WORDS("node_modules", ".venv", "venv"), name) < 0;
}

static void visit(struct searcher *self, struct frontier *frontier, const char *path, bool whole) {
  cleanup_reach struct reach reach = {self->scratch};
  int fd = open_for_listing(&reach, path);
  DIR *stream = fd < 0 ? NULL : fdopendir(fd);
  frontier->entries_left -= ENTRIES_PER_UNIT;
  if (!stream) {
    descriptor_close(&fd);
    return;
  }
  bool changed = self->when == SEARCH_AFTER && changed_at((struct spot){fd, "."}) >= self->baseline->began;
  struct strings children = {0};
  bool has_head = false, has_store = false;
  for (const struct dirent *entry; frontier->entries_left-- > 0 && (entry = readdir(stream));) {
    const char *name = entry->d_name;
    has_head |= strcasecmp(name, "HEAD") == 0 && may_be_head((struct spot){fd, "HEAD"});
    has_store |= strcasecmp(name, "objects") == 0 || strcasecmp(name, "commondir") == 0;
    if (strcasecmp(name, ".git") == 0 || (entry->d_type == DT_LNK && leads_to_module(self, path, name))) {
      add_dot_git(self, path_join(self->scratch, path, name));
    }
    if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !text_equal(name, ".") && !text_equal(name, "..")) {
      list_push(self->scratch, &children, text_copy(self->scratch, name));
    }
  }
  closedir(stream);
  if (has_head && has_store) {
    add_repository(self, path, false);
  }
  list_each(name, &children) {
    const char *child = path_join(self->scratch, path, *name);
    if ((whole || strcasecmp(*name, ".git") == 0) &&
        is_worth_entering(text_equal(path_name(path), ".git"), has_head && has_store, *name) &&
        !baseline_has_boundary(self->baseline, child)) {
      list_push(self->scratch, is_urgent(self, changed, *name) ? &frontier->urgent.paths : &frontier->rest.paths,
                child);
    }
  }
}

/* The walk gets to what is in a git directory by way of its .git. */
static void add_landmark(const struct searcher *self, const char *path, struct queue *queue) {
  const char *within = path + strlen(self->baseline->workspace);
  if (!strstr(within, "/.git/") && !text_ends_with(within, "/.git") && baseline_root(self->baseline, path)) {
    list_push(self->scratch, &queue->paths, path);
  }
}

static void add_workspace(const struct searcher *self, struct frontier *frontier) {
  const struct baseline *baseline = self->baseline;
  const struct landmarks *landmarks = baseline->landmarks;
  if (landmarks && baseline_root(baseline, baseline->workspace) &&
      !strings_contain(&landmarks->unknown, baseline->workspace)) {
    list_each(path, &landmarks->marked) {
      add_landmark(self, *path, &frontier->marked);
    }
    list_each(path, &landmarks->unknown) {
      bool urgent = is_urgent(self, changed_at(spot_at(*path)) >= baseline->began, path_name(*path));
      add_landmark(self, *path, urgent ? &frontier->urgent : &frontier->rest);
    }
  } else if (baseline_root(baseline, baseline->workspace)) {
    list_push(self->scratch, &frontier->urgent.paths, baseline->workspace);
  }
  list_each(top, &baseline->writable) {
    if (path_contains(baseline->workspace, *top) && !text_equal(baseline->workspace, *top)) {
      list_push(self->scratch, &frontier->urgent.paths, *top);
    }
  }
}

static void add_roots(const struct searcher *self, struct frontier *frontier) {
  const struct baseline *baseline = self->baseline;
  add_workspace(self, frontier);
  if (baseline->common && !path_contains(baseline->workspace, baseline->common) &&
      baseline_root(baseline, baseline->common)) {
    list_push(self->scratch, &frontier->urgent.paths, baseline->common);
  }
  list_each(subject, &baseline->subjects) {
    if (subject->content == CONTENT_REPOSITORY && !subject->held &&
        !path_contains(baseline->workspace, subject->path)) {
      list_push(self->scratch, &frontier->urgent.paths, subject->path);
    }
  }
}

bool repositories_search(struct baseline *baseline, struct arena *scratch, enum search when, long budget) {
  struct searcher self = {baseline, scratch, when};
  struct frontier frontier = {budget * ENTRIES_PER_UNIT};
  add_unbudgeted(&self);
  add_roots(&self, &frontier);
  while (frontier.entries_left > 0 && baseline->repositories.count < MOST_REPOSITORIES) {
    struct queue *queue = frontier.marked.next < frontier.marked.paths.count   ? &frontier.marked
                          : frontier.urgent.next < frontier.urgent.paths.count ? &frontier.urgent
                                                                               : &frontier.rest;
    if (queue->next == queue->paths.count) {
      return true;
    }
    visit(&self, &frontier, queue->paths.items[queue->next++], queue != &frontier.marked);
  }
  return false;
}

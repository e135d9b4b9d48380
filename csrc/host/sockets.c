#include "host/sockets.h"

#include "base/path.h"
#include "os/environ.h"
#include "os/mount_table.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_TABLE = 64 << 20 };

struct search {
  struct host *host;
  struct arena *arena;
  struct strings directories, relative; /* that sockets were bound in; names that were bound without one */
  struct nodes found;
};

/* Most candidates are none, and a node is kept for each path that is walked. */
static void consider(struct search *self, const char *path) {
  struct stat info;
  if (*path != '/' || stat(path, &info) != 0 || !S_ISSOCK(info.st_mode)) {
    return;
  }
  const struct node *node = walk_path(self->host, path).node;
  list_each(known, &self->found) {
    if (*known == node) {
      return;
    }
  }
  if (node->kind == NODE_SOCKET) {
    list_push(self->arena, &self->found, node);
  }
}

static void read_bound_names(struct search *self) {
  struct strings lines = text_split(self->arena, file_text(self->arena, "/proc/net/unix", LARGEST_TABLE, ""), '\n');
  for (size_t i = 1; i < lines.count; i++) {
    int start = 0;
    (void)sscanf(lines.items[i], "%*s %*s %*s %*s %*s %*s %*s%n", &start);
    const char *name = start > 0 && lines.items[i][start] ? lines.items[i] + start + 1 : "";
    if (*name == '/' && !text_after(name, "/proc/")) {
      consider(self, name); /* its directory may be closed to listing */
      strings_add_once(self->arena, &self->directories, path_parent(self->arena, name));
    } else if (*name && *name != '@' && *name != '/') {
      strings_add_once(self->arena, &self->relative, name);
    }
  }
}

static void try_working_directories(struct search *self) {
  struct directory processes = {0};
  struct strings tried = {0};
  if (self->relative.count == 0 || !directory_list(self->arena, "/proc", &processes)) {
    return;
  }
  list_each(process, &processes) {
    char directory[PATH_MAX] = "";
    if (readlink(text_format(self->arena, "/proc/%s/cwd", process->name), directory, sizeof directory - 1) > 0 &&
        !strings_contain(&tried, directory)) {
      list_push(self->arena, &tried, text_copy(self->arena, directory));
      list_each(name, &self->relative) {
        consider(self, path_join(self->arena, directory, *name));
      }
    }
  }
}

/* The table has the name that was bound, and ssh for one renames its sockets afterwards. */
static void list_neighbours(struct search *self) {
  list_each(directory, &self->directories) {
    struct directory entries = {0};
    (void)directory_list(self->arena, *directory, &entries);
    list_each(entry, &entries) {
      if (entry->type == DT_SOCK || entry->type == DT_UNKNOWN) {
        consider(self, path_join(self->arena, *directory, entry->name));
      }
    }
  }
}

/* The table leaves out other network namespaces. A value may be "PATH", "unix://PATH" or "unix:path=PATH,more". */
static void read_variables(struct search *self) {
  for (char **variable = environ; *variable; variable++) {
    const char *value = strchr(*variable, '='), *path = value ? strchr(value, '/') : NULL;
    if (path && (path == value + 1 || text_after(value, "=unix:"))) {
      consider(self, text_slice(self->arena, path, strcspn(path, ",;:")));
    }
  }
}

static const char *beneath(const char *directory, const char *path) {
  return path + (directory[1] ? strlen(directory) : 0);
}

/* A socket can be mounted by itself, as an engine's is in a container, and a file system in several places. */
static void follow_mounts(struct search *self) {
  struct mount_table mounts = {0};
  struct failure unreadable;
  (void)mount_table_read(self->arena, &mounts, &unreadable);
  list_each(mount, &mounts) {
    if (mount->root[1]) { /* never a whole file system, whose server might not answer */
      consider(self, mount->place);
    }
  }
  for (size_t i = 0, count = self->found.count; i < count; i++) {
    const char *path = self->found.items[i]->path;
    const struct mount *home = NULL;
    list_each(mount, &mounts) {
      home = path_contains(mount->place, path) && (!home || path_contains(home->place, mount->place)) ? mount : home;
    }
    const char *inner =
        home ? path_simplify(self->arena, text_format(self->arena, "%s/%s", home->root, beneath(home->place, path)))
             : NULL;
    list_each(mount, &mounts) {
      if (home && mount != home && text_equal(mount->device, home->device) && path_contains(mount->root, inner)) {
        consider(self, text_format(self->arena, "%s%s", mount->place, beneath(mount->root, inner)));
      }
    }
  }
}

const struct nodes *host_sockets(struct host *host) {
  if (!host->sockets) {
    struct search *self = arena_new(host->arena, struct search);
    *self = (struct search){host, host->arena};
    read_bound_names(self);
    try_working_directories(self);
    list_neighbours(self);
    read_variables(self);
    follow_mounts(self);
    host->sockets = &self->found;
    host->untracked = true;
  }
  return host->sockets;
}

#include "feature/history/watch.h"

#include <linux/magic.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { ZFS_MAGIC = 0x2fc12fc1, MOST_READS = 256 };

/* A write through a mapping is heard only when the file is closed. */
static const uint32_t changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB;

static struct catalog_node *node_of(const struct watches *self, int watch) {
  return watch > 0 && (size_t)watch < self->size ? self->nodes[watch] : NULL;
}

static void forget(struct watches *self, struct catalog_node *node) {
  self->nodes[node->watch] = NULL;
  self->count--;
  node->watch = 0;
}

static void remove_watch(void *context, struct catalog_node *node) {
  struct watches *self = context;
  (void)inotify_rm_watch(self->fd, node->watch); /* it may have gone with its directory */
  forget(self, node);
}

void watches_open(struct watches *self, struct catalog *catalog) {
  /* The limit is the user's, whose editor and build tools need watches too. */
  const char *limit = file_text(catalog->arena, "/proc/sys/fs/inotify/max_user_watches", 100, "8192");
  *self = (struct watches){catalog, inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .most = strtoul(limit, NULL, 10) / 2};
  catalog->on_removal = remove_watch;
  catalog->context = self;
}

/* Where another machine or a daemon can write, the kernel does not hear of it. */
static bool is_local(struct watches *self, int fd, dev_t device) {
  static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                   TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, ZFS_MAGIC};
  struct statfs info;
  if (!self->asked || self->device != device) {
    self->asked = fstatfs(fd, &info) == 0;
    self->device = device;
    self->local = false;
    for (size_t i = 0; self->asked && i < COUNT_OF(kinds); i++) {
      self->local |= (uint32_t)info.f_type == kinds[i];
    }
  }
  return self->local;
}

void watches_add(struct watches *self, struct catalog_node *directory, int fd, dev_t device) {
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  bool possible = self->fd >= 0 && (directory->watch || self->count < self->most) && is_local(self, fd, device);
  int watch = possible ? inotify_add_watch(self->fd, path, changes | IN_ONLYDIR) : -1;
  if (watch == directory->watch) {
    return;
  }
  if (directory->watch) {
    remove_watch(self, directory);
  }
  if (watch <= 0) {
    return;
  }
  if (node_of(self, watch)) { /* the directory has moved here, or is mounted in both places */
    catalog_mark_stale(self->nodes[watch]);
    forget(self, self->nodes[watch]);
  }
  if ((size_t)watch >= self->size) {
    size_t size = (size_t)watch * 2;
    self->nodes = memory_resize(self->catalog->arena, (void *)self->nodes, size * sizeof(struct catalog_node *));
    memset((void *)(self->nodes + self->size), 0, (size - self->size) * sizeof(struct catalog_node *));
    self->size = size;
  }
  self->nodes[directory->watch = watch] = directory;
  self->count++;
}

static void hear(struct watches *self, const struct inotify_event *event) {
  struct catalog_node *directory = node_of(self, event->wd);
  if (event->mask & IN_Q_OVERFLOW) {
    catalog_mark_stale(self->catalog->root);
  } else if (directory && event->mask & IN_IGNORED) {
    forget(self, directory);
    catalog_mark_stale(directory);
  } else if (directory && event->len > 0) {
    /* A new name is found by reading the directory, where there is no room for it here. */
    struct catalog_node *node = self->catalog->count < MOST_PATHS ? catalog_add(self->catalog, directory, event->name)
                                                                  : catalog_child(directory, event->name);
    catalog_mark_stale(node ? node : directory);
  }
}

bool watches_drain(struct watches *self) {
  alignas(struct inotify_event) char bytes[16384];
  bool heard = false;
  /* A command can make events faster than they are read. */
  for (int rounds = 0; self->fd >= 0; rounds++) {
    ssize_t count = read(self->fd, bytes, sizeof bytes);
    if (count <= 0) {
      break;
    }
    for (const char *at = bytes; at < bytes + count;) {
      const struct inotify_event *event = (const void *)at;
      hear(self, event);
      at += sizeof *event + event->len;
    }
    heard = true;
    if (rounds == MOST_READS) {
      catalog_mark_stale(self->catalog->root);
      break;
    }
  }
  return heard;
}

int watch_process(int pid) {
  return pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

#include "sandbox/overlays.h"

#include "os/descriptor.h"
#include "os/remount.h"

#ifdef __linux__
#include "base/path.h"
#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each overlay has a lock file. Byte 0 is held while a launch finds or makes the mount. A launch that has it then locks
 * a byte whose offset ends in the descriptor of its namespace, so the kernel names a live holder and nothing goes
 * stale. Only write locks count, which no command can take. */
enum { DESCRIPTOR_BITS = 20, TURN_TIMEOUT_MS = 5000, MOUNT_TIMEOUT_MS = 30000, MOST_HOLDERS_TRIED = 16 };

struct candidate {
  const struct overlay *overlay;
  int lock;
  int shared; /* the namespace of a launch that has it mounted, or -1 */
  bool mounted;
  int handles[2]; /* the tree and the context of a struct mounted_overlay */
};

struct candidates {
  struct candidate *items;
  size_t count, capacity;
  const struct plan *plan;
  struct process builder;
  char pid[32]; /* ours, as /proc has it, which may belong to another process namespace */
};

static bool set_lock(int fd, short type, off_t byte) {
  return fcntl(fd, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

static bool take_turn(int lock) {
  long long deadline = clock_milliseconds() + TURN_TIMEOUT_MS;
  while (!set_lock(lock, F_WRLCK, 0)) {
    if ((errno != EAGAIN && errno != EACCES) || clock_milliseconds() > deadline) {
      return false;
    }
    (void)poll(NULL, 0, 1);
  }
  return true;
}

/* Fails when a launch has the mount but is out of our reach, as in another container. */
static bool find_shared(struct arena *arena, struct candidate *candidate) {
  for (int tries = 0; tries < MOST_HOLDERS_TRIED; tries++) {
    struct flock holder = {.l_type = F_RDLCK, .l_start = 1};
    if (fcntl(candidate->lock, F_GETLK, &holder) != 0) {
      return false;
    }
    if (holder.l_type == F_UNLCK) {
      return true;
    }
    int descriptor = (int)(holder.l_start & ((1 << DESCRIPTOR_BITS) - 1));
    candidate->shared = open(text_format(arena, "/proc/%d/fd/%d", (int)holder.l_pid, descriptor), O_RDONLY | O_CLOEXEC);
    struct flock still = {.l_type = F_RDLCK, .l_start = holder.l_start, .l_len = 1};
    if (candidate->shared >= 0 && fcntl(candidate->lock, F_GETLK, &still) == 0 && still.l_type != F_UNLCK) {
      return true;
    }
    descriptor_close(&candidate->shared);
    (void)poll(NULL, 0, 1); /* a process that is ending loses its descriptors before its locks */
  }
  return false;
}

/* The namespace can map only our own user and group, and the kernel copies up nothing that has another. */
static bool can_be_copied(const struct overlay *overlay) {
  struct stat info;
  return stat(overlay->node->path, &info) == 0 && info.st_uid == geteuid() && info.st_gid == getegid();
}

static bool prepare(const struct plan *plan, struct candidate *candidate) {
  const char *directory = candidate->overlay->directory;
  const char *lock = path_join(plan->arena, directory, "lock");
  candidate->lock = directory_create(overlay_view(plan->arena, candidate->overlay), 0700)
                        ? open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                        : -1;
  return candidate->lock >= 0 && take_turn(candidate->lock) && find_shared(plan->arena, candidate);
}

static bool enter_user_namespace(struct arena *arena, const struct candidates *candidates) {
  list_each(candidate, candidates) {
    if (candidate->shared >= 0) {
      cleanup_fd int owner = ioctl(candidate->shared, NS_GET_USERNS);
      return owner >= 0 && setns(owner, CLONE_NEWUSER) == 0;
    }
  }
  const char *users = text_format(arena, "%u %u 1", geteuid(), geteuid());
  const char *groups = text_format(arena, "%u %u 1", getegid(), getegid());
  return unshare(CLONE_NEWUSER) == 0 && file_put("/proc/self/setgroups", "deny") &&
         file_put("/proc/self/uid_map", users) && file_put("/proc/self/gid_map", groups);
}

static int open_directory(int parent, const char *name) {
  return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The layers are named by descriptor, since a path could hold the commas and colons of the options. */
static bool mount_afresh(struct arena *arena, const struct overlay *overlay) {
  cleanup_fd int own = open_directory(AT_FDCWD, overlay->directory);
  /* The mark that a volatile mount leaves would refuse the next. */
  if (own < 0 || !tree_remove_at(own, "work/work/incompat") || (mkdirat(own, "work", 0700) != 0 && errno != EEXIST) ||
      (mkdirat(own, "upper", 0700) != 0 && fchmodat(own, "upper", 0700, 0) != 0)) {
    return false;
  }
  cleanup_fd int lower = open_directory(AT_FDCWD, overlay->node->path);
  const char *options = text_format(
      arena,
      "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d/upper,workdir=/proc/self/fd/%d/work,userxattr,volatile",
      lower, own, own);
  bool mounted =
      lower >= 0 && mount("overlay", overlay_view(arena, overlay), "overlay", MS_NOSUID | MS_NODEV, options) == 0;
  /* Their modes of 000 would only trip the user's rm -r. */
  (void)tree_remove_at(own, "work/work/incompat");
  (void)fchmodat(own, "work/work", 0700, 0);
  return mounted;
}

/* Only the mount is taken over, so that this launch still sees the machine as its caller does. */
static bool mount_shared(struct arena *arena, const struct candidate *candidate, int own_namespace) {
  const char *view = overlay_view(arena, candidate->overlay);
  if (setns(candidate->shared, CLONE_NEWNS) != 0) {
    return false;
  }
  cleanup_fd int tree = (int)syscall(SYS_open_tree, AT_FDCWD, view, CLONE_TREE | O_CLOEXEC);
  if (setns(own_namespace, CLONE_NEWNS) != 0) {
    _exit(0);
  }
  return tree >= 0 && syscall(SYS_move_mount, tree, "", AT_FDCWD, view, FROM_DESCRIPTOR) == 0;
}

/* An earlier command may have left a link, or the wrong kind of file, where a mount now has to go. */
static void clear_way(struct arena *arena, const struct overlay *overlay, const struct node *place) {
  struct strings names = text_split(arena, place->path + overlay->node->length + 1, '/');
  cleanup_fd int parent = open_directory(AT_FDCWD, overlay_view(arena, overlay));
  struct stat info;
  for (size_t i = 0; i < names.count && fstatat(parent, names.items[i], &info, AT_SYMLINK_NOFOLLOW) == 0; i++) {
    bool directory = i + 1 < names.count || place->kind == NODE_DIRECTORY || place->kind == NODE_MISSING;
    if (S_ISLNK(info.st_mode) || S_ISDIR(info.st_mode) != directory) {
      const char *aside = text_format(arena, "%.200s.displaced-%d", names.items[i], (int)getpid());
      (void)renameat(parent, names.items[i], parent, aside); /* if it stays, the backend has the last word */
      return;
    }
    int next = open_directory(parent, names.items[i]);
    descriptor_close(&parent);
    parent = next;
  }
}

/* Runs in a child. It sends the namespace, and then the number and the handles of each overlay that is mounted. */
static int build_namespace(const void *context) {
  const struct candidates *candidates = context;
  const struct plan *plan = candidates->plan;
  bool entered = enter_user_namespace(plan->arena, candidates) && unshare(CLONE_NEWNS) == 0;
  int namespace = entered ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC) : -1;
  bool sent = namespace >= 0 && descriptor_send(STDIN_FILENO, namespace, 0);
  for (size_t i = 0; sent && i < candidates->count; i++) {
    const struct candidate *candidate = &candidates->items[i];
    if (candidate->shared >= 0 ? !mount_shared(plan->arena, candidate, namespace)
                               : !mount_afresh(plan->arena, candidate->overlay)) {
      continue;
    }
    list_each(region, &plan->regions) {
      if (region->boundary && !region->missing && region->outer && region->outer->rule->overlay == candidate->overlay) {
        clear_way(plan->arena, candidate->overlay, region->node);
      }
    }
    const char *view = overlay_view(plan->arena, candidate->overlay);
    int handles[] = {(int)syscall(SYS_open_tree, AT_FDCWD, view, CLONE_TREE),
                     (int)syscall(SYS_fspick, AT_FDCWD, view, 0)};
    sent = socket_send(STDIN_FILENO, &i, sizeof i, handles, handles[0] < 0 ? 0 : handles[1] < 0 ? 1 : 2);
  }
  return !sent;
}

static int receive_namespace(struct candidates *candidates) {
  cleanup_process struct process builder = candidates->builder;
  bool built = builder.pid > 0 && process_wait(&builder, MOUNT_TIMEOUT_MS) == 0;
  int namespace = built ? descriptor_receive(builder.ends[STDIN_FILENO]) : -1, handles[2];
  size_t i = 0;
  while (namespace >= 0 && namespace < 1 << DESCRIPTOR_BITS &&
         socket_receive(builder.ends[STDIN_FILENO], &i, sizeof i, handles, COUNT_OF(handles)) == sizeof i) {
    candidates->items[i].mounted = true;
    memcpy(candidates->items[i].handles, handles, sizeof handles);
  }
  return namespace;
}

void overlays_begin(struct overlays *self, struct setup *setup) {
  const struct plan *plan = setup->plan;
  struct candidates *candidates = arena_new(plan->arena, struct candidates);
  candidates->plan = plan;
  *self = (struct overlays){.namespace = -1, .pending = candidates};
  bool possible =
      !(plan->privileged && geteuid() == 0) && readlink("/proc/self", candidates->pid, sizeof candidates->pid - 1) > 0;
  list_each(overlay, &plan->overlays) {
    const struct region *region = plan_region(plan, (*overlay)->node);
    struct candidate candidate = {*overlay, -1, -1, false, {-1, -1}};
    if (possible && region->rule->overlay == *overlay && !region->missing && can_be_copied(*overlay) &&
        prepare(plan, &candidate)) {
      list_push(plan->arena, candidates, candidate);
    } else {
      descriptor_close(&candidate.lock);
    }
  }
  struct child child = {.function = build_namespace, .context = candidates, DESCRIPTORS(SOCKET_TO_CHILD)};
  if (candidates->count > 0 && !process_start(&candidates->builder, child)) {
    candidates->builder = (struct process){0};
  }
  setup->awaits_overlays = setup->defers_mounts && !plan->stage;
}

void overlays_finish(struct overlays *self, struct setup *setup) {
  const struct plan *plan = setup->plan;
  struct candidates *candidates = self->pending;
  self->pending = NULL;
  if (!candidates) {
    return;
  }
  self->namespace = receive_namespace(candidates);
  list_each(candidate, candidates) {
    struct mounted_overlay mounted = {candidate->overlay->node, candidate->handles[0], candidate->handles[1]};
    if (candidate->mounted && (mounted.tree >= 0 || !setup->defers_mounts) &&
        set_lock(candidate->lock, F_WRLCK, (off_t)getpid() << DESCRIPTOR_BITS | self->namespace)) {
      list_push(plan->arena, &setup->overlaid, mounted.node);
      list_push(plan->arena, &self->mounted, mounted);
    } else {
      descriptor_close(&mounted.tree);
      descriptor_close(&mounted.context);
    }
    (void)set_lock(candidate->lock, F_UNLCK, 0); /* else the others wait, and then do without */
    descriptor_close(&candidate->shared);
    list_push(plan->arena, &self->locks, candidate->lock);
  }
  overlays_refresh(self); /* one that is shared may have been mounted for hours */
  if (self->mounted.count > 0 && !setup->awaits_overlays) {
    setup->mounts = text_format(plan->arena, "/proc/%s/fd/%d", candidates->pid, self->namespace);
    strings_add(plan->arena, &setup->prefix, plan->host->enter, "--join", setup->mounts);
  }
}

/* The kernel forgets every name that is not in use before it reconfigures a file system, even if nothing changes. */
void overlays_refresh(const struct overlays *self) {
  enum { RECONFIGURE = 7 };
  list_each(mounted, &self->mounted) {
    (void)syscall(SYS_fsconfig, mounted->context, RECONFIGURE, NULL, NULL, 0); /* or the view stays as it was */
  }
}

#else

void overlays_refresh(const struct overlays *self) {
  (void)self;
}

void overlays_finish(struct overlays *self, struct setup *setup) {
  (void)self, (void)setup;
}

void overlays_begin(struct overlays *self, struct setup *setup) {
  (void)setup;
  *self = (struct overlays){.namespace = -1};
}

#endif

int overlays_tree(const struct overlays *self, const struct node *node) {
  list_each(mounted, &self->mounted) {
    if (mounted->node == node) {
      return mounted->tree;
    }
  }
  return -1;
}

void overlays_release(struct overlays *self) {
  list_each(mounted, &self->mounted) {
    descriptor_close(&mounted->tree);
    descriptor_close(&mounted->context);
  }
  list_each(lock, &self->locks) {
    descriptor_close(lock);
  }
  descriptor_close(&self->namespace);
}

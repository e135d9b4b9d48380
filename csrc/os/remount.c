#include "os/remount.h"

#include <errno.h>

#ifdef __linux__
#include "base/path.h"
#include "os/descriptor.h"
#include "os/process.h"

#include <limits.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIMEOUT_MS = 30000, TRIES = 8 };
enum { READ_ONLY = 1, NO_SETUID = 2, NO_DEVICES = 4, CLOSED = 7, WHOLE_TREE = 0x8000, TOP_OF_MOUNT = 0x2000 };
enum { SET_STRING = 1, CREATE = 6 }; /* for fsconfig */

static const char spare_place[] = PIN_PLACE; /* outside, it takes the bench */

/* A namespace, and a directory in it that stands for the first `skipped` bytes of a path. */
struct side {
  int namespace, root;
  size_t skipped;
};

/* The child's state. It allocates nothing, since its parent may have threads. */
struct worker {
  const struct mount_orders *orders;
  struct side inside;
  struct side outside; /* a copy of the host's, since only a mount in a namespace of one's own can be cloned */
  int current;         /* the namespace that we are in */
  int bench;           /* a tmpfs outside, which holds masks, links, and trees that are being put together */
  unsigned names;      /* given out there */
  const char *within;  /* the last one, and a writable view of it */
  int opened;
  size_t at;
};

static bool go(struct worker *self, const struct side *side) {
  bool there = self->current == side->namespace || setns(side->namespace, CLONE_NEWNS) == 0;
  self->current = there ? side->namespace : self->current;
  return there;
}

static int find_at(int directory, const char *path) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  path += strspn(path, "/");
  return (int)syscall(SYS_openat2, directory, *path ? path : ".", &how, sizeof how);
}

int open_beneath(int root, const char *path) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC | O_NOFOLLOW, .resolve = RESOLVE_NO_SYMLINKS};
  return (int)syscall(SYS_openat2, root, path[1] ? path + 1 : ".", &how, sizeof how);
}

bool is_mount_root(int fd) {
  struct statx info;
  return statx(fd, "", AT_EMPTY_PATH, 0, &info) == 0 && info.stx_attributes & TOP_OF_MOUNT;
}

static int find(const struct side *side, const char *path) {
  return find_at(side->root, path + side->skipped);
}

static bool change(int tree, unsigned set, unsigned clear, unsigned propagation) {
  const unsigned long long attributes[4] = {set, clear, propagation};
  return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | WHOLE_TREE, attributes, sizeof attributes) == 0;
}

static int clone_tree(int directory, const char *name, unsigned attributes) {
  int flags = CLONE_TREE | O_CLOEXEC | WHOLE_TREE | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
  int tree = (int)syscall(SYS_open_tree, directory, name, flags);
  if (tree >= 0 && attributes && !change(tree, attributes, 0, 0)) {
    descriptor_close(&tree);
  }
  return tree;
}

static bool attach(int tree, int directory, const char *name) {
  return syscall(SYS_move_mount, tree, "", directory, name, FROM_DESCRIPTOR | TO_DESCRIPTOR) == 0;
}

static int new_tmpfs(double size) {
  char bytes[32];
  cleanup_fd int context = (int)syscall(SYS_fsopen, "tmpfs", 1);
  bool made = context >= 0 && syscall(SYS_fsconfig, context, SET_STRING, "source", "tmpfs", 0) == 0 &&
              syscall(SYS_fsconfig, context, SET_STRING, "mode", "0755", 0) == 0 &&
              (size <= 0 || (snprintf(bytes, sizeof bytes, "%.0f", size) > 0 &&
                             syscall(SYS_fsconfig, context, SET_STRING, "size", bytes, 0) == 0)) &&
              syscall(SYS_fsconfig, context, CREATE, NULL, NULL, 0) == 0;
  return made ? (int)syscall(SYS_fsmount, context, 1, NO_SETUID | NO_DEVICES) : -1;
}

struct name {
  char text[16];
};

/* Makes a link there if it is given one, and else a directory. */
static bool add_to_bench(struct worker *self, const char *link, mode_t mode, struct name *name) {
  if (!go(self, &self->outside)) {
    return false;
  }
  if (self->bench < 0 &&
      ((self->bench = new_tmpfs(0)) < 0 || !attach(self->bench, self->outside.root, spare_place + 1))) {
    descriptor_close(&self->bench);
    return false;
  }
  (void)snprintf(name->text, sizeof name->text, "%u", self->names++);
  return (link ? symlinkat(link, self->bench, name->text) : mkdirat(self->bench, name->text, mode)) == 0;
}

static int clone_new(struct worker *self, const char *link, mode_t mode) {
  struct name name;
  return add_to_bench(self, link, mode, &name) ? clone_tree(self->bench, name.text, CLOSED) : -1;
}

static int clone_source(struct worker *self, const struct mount_order *order, int target, unsigned attributes) {
  cleanup_fd int source = find(&self->outside, order->source ? order->source : order->target);
  struct stat info;
  if (source < 0 || (order->inode && fstat(source, &info) != 0)) {
    return -1;
  }
  if ((order->inode && (info.st_ino != order->inode || info.st_dev != order->device)) ||
      (order->in_place && !descriptors_same_file(source, target))) {
    errno = ESTALE;
    return -1;
  }
  return go(self, &self->outside) ? clone_tree(source, "", attributes) : -1;
}

/* A process that is in the old mounts stays there. They become peers of the new, so that a guard reaches both. */
static int clone_kept(struct worker *self, const char *path) {
  cleanup_fd int old = find(&self->inside, path);
  return old >= 0 && go(self, &self->inside) && change(old, 0, 0, MS_SHARED) ? clone_tree(old, "", 0) : -1;
}

static bool is_directory(int fd) {
  struct stat info;
  return fstat(fd, &info) == 0 && S_ISDIR(info.st_mode);
}

/* The target is -1 if it has yet to be made. */
static int make_tree(struct worker *self, const struct mount_order *order, int target) {
  switch (order->kind) {
  case MOUNT_READ:
    return clone_source(self, order, target, CLOSED);
  case MOUNT_WRITE:
    return clone_source(self, order, target, NO_SETUID | NO_DEVICES);
  case MOUNT_DEVICE:
    return clone_source(self, order, target, NO_SETUID);
  case MOUNT_MASK: /* without devices allowed, opening /dev/null is refused */
    return (target < 0 ? !order->of_file : is_directory(target))
               ? clone_new(self, NULL, 0)
               : clone_source(self, &(struct mount_order){.source = "/dev/null"}, target, CLOSED);
  case MOUNT_PRIVATE:
    return new_tmpfs(order->size);
  case MOUNT_LINK:
    return clone_new(self, order->source, 0);
  case MOUNT_KEEP:
    return clone_kept(self, order->target);
  case MOUNT_TREE:
    return fcntl(order->tree, F_DUPFD_CLOEXEC, 0);
  default:
    return clone_new(self, NULL, 0755);
  }
}

/* A read-only tmpfs is written through a mount that only we have. */
static bool open_within(struct worker *self, const struct side *side, const char *within) {
  if (self->within && text_equal(self->within, within)) {
    return true;
  }
  self->within = NULL;
  descriptor_close(&self->opened);
  struct statfs system;
  struct stat info;
  if ((self->opened = find(side, within)) < 0 || fstatfs(self->opened, &system) != 0) {
    return false;
  }
  if (system.f_flags & ST_RDONLY && system.f_type == TMPFS_MAGIC) {
    cleanup_fd int sealed = self->opened;
    self->opened =
        go(self, side) ? (int)syscall(SYS_open_tree, sealed, "", CLONE_TREE | O_CLOEXEC | AT_EMPTY_PATH) : -1;
    if (self->opened < 0 || !change(self->opened, 0, READ_ONLY, 0) || fstat(self->opened, &info) != 0 ||
        (!(info.st_mode & S_IXUSR) && fchmodat(self->opened, ".", 0111, 0) != 0)) { /* a mask has to be passed now */
      return false;
    }
  }
  self->within = within;
  return true;
}

/* Makes the target, as S_IFDIR, S_IFREG or S_IFLNK, and the directories that lead to it. */
static bool make_target(struct worker *self, const struct side *side, const struct mount_order *order, mode_t type) {
  char path[PATH_MAX], *rest = NULL;
  if (snprintf(path, sizeof path, "%s", order->target + strlen(order->within)) >= (int)sizeof path) {
    errno = ENAMETOOLONG;
    return false;
  }
  cleanup_fd int parent = open_within(self, side, order->within) ? find_at(self->opened, "") : -1;
  for (const char *name = strtok_r(path, "/", &rest), *next; parent >= 0 && name; name = next) {
    next = strtok_r(NULL, "/", &rest);
    int made = next || type == S_IFDIR ? mkdirat(parent, name, 0755)
               : type == S_IFLNK       ? symlinkat(order->source, parent, name)
                                       : mknodat(parent, name, S_IFREG | 0444, 0);
    if (!next || (made != 0 && errno != EEXIST)) {
      return made == 0 || errno == EEXIST;
    }
    cleanup_fd int above = parent;
    parent = find_at(above, name);
  }
  return false;
}

/* Puts a tree on the bench, where others can be mounted on it. */
static bool lay_out(struct worker *self, int tree) {
  struct name name;
  return add_to_bench(self, NULL, 0700, &name) && attach(tree, self->bench, name.text);
}

static bool place_all(struct worker *self, const struct side *side, size_t first, size_t count);

static int assemble(struct worker *self, int tree, size_t index) {
  const struct mount_order *order = &self->orders->items[index];
  struct side bench = {self->outside.namespace, tree, strlen(order->target)};
  self->within = NULL; /* the same name is another directory there */
  bool whole = lay_out(self, tree) && place_all(self, &bench, index + 1, order->inner) && go(self, &bench);
  self->within = NULL;
  self->at = whole ? index : self->at;
  return whole ? clone_tree(tree, "", 0) : -1;
}

static bool is_sealed_mount(int fd) {
  struct statfs system;
  return is_mount_root(fd) && fstatfs(fd, &system) == 0 && system.f_flags & ST_RDONLY;
}

/* The kernel keeps a mount of the host's in place, so the lifting ends there. */
static bool lift(struct worker *self, const char *path) {
  char parent[PATH_MAX];
  (void)snprintf(parent, sizeof parent, "%.*s", (int)(path_name(path) - path), path);
  cleanup_fd int directory = find(&self->inside, parent);
  bool lifted = directory >= 0 && go(self, &self->inside) && fchdir(directory) == 0 &&
                umount2(path_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
  for (bool more = lifted; more;) {
    cleanup_fd int next = open_beneath(self->inside.root, path);
    more = is_sealed_mount(next) && umount2(path_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
  }
  return lifted;
}

static bool seal(struct worker *self, const char *path) {
  const unsigned long long attributes[4] = {CLOSED};
  cleanup_fd int mount = find(&self->inside, path);
  return mount >= 0 && go(self, &self->inside) &&
         syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, attributes, sizeof attributes) == 0;
}

static bool place(struct worker *self, const struct side *side, size_t index) {
  const struct mount_order *order = &self->orders->items[self->at = index];
  if (order->kind == MOUNT_LIFT || order->kind == MOUNT_SEAL) {
    return (order->kind == MOUNT_LIFT ? lift : seal)(self, order->target);
  }
  cleanup_fd int target = find(side, order->target);
  if (target < 0 && errno == ELOOP && order->within && order->kind == MOUNT_LINK) {
    return make_target(self, side, order, S_IFLNK); /* which fails unless that link is the last name */
  }
  if (target < 0 && (errno != ENOENT || !order->within)) {
    return false;
  }
  if (target < 0 && order->kind == MOUNT_LINK) {
    return make_target(self, side, order, S_IFLNK);
  }
  cleanup_fd int tree = make_tree(self, order, target);
  if (tree >= 0 && order->inner > 0) {
    cleanup_fd int top = tree;
    tree = assemble(self, top, index);
  }
  if (tree >= 0 && target < 0 && make_target(self, side, order, is_directory(tree) ? S_IFDIR : S_IFREG)) {
    target = find(side, order->target);
  }
  if (tree < 0 || target < 0) {
    return false;
  }
  if (is_directory(tree) != is_directory(target)) {
    errno = is_directory(tree) ? ENOTDIR : EISDIR;
    return false;
  }
  return go(self, side) && attach(tree, target, "");
}

static bool place_all(struct worker *self, const struct side *side, size_t first, size_t count) {
  for (size_t i = first; i < first + count; i += 1 + self->orders->items[i].inner) {
    /* The host may replace the file between two of our steps. */
    for (int tries = 1; self->orders->items[i].kind != MOUNT_PIN && !place(self, side, i); tries++) {
      if (tries == TRIES || self->at != i || (errno != ESTALE && errno != ENOENT)) {
        return false;
      }
    }
  }
  return true;
}

/* The deepest directory that has every pin beneath it. Returns whether there is any pin. */
static bool find_carrier(const struct mount_orders *orders, char carrier[PATH_MAX]) {
  *carrier = '\0';
  list_each(order, orders) {
    if (order->kind == MOUNT_PIN && !*carrier) {
      (void)snprintf(carrier, PATH_MAX, "%s", order->target);
    }
    while (order->kind == MOUNT_PIN && carrier[1] &&
           (!path_contains(carrier, order->target) || text_equal(carrier, order->target))) {
      char *slash = strrchr(carrier, '/');
      slash[slash == carrier] = '\0';
    }
  }
  return *carrier;
}

/* Puts a tree on the bench at its own path beneath a new top, which is returned. */
static int lay_out_as(struct worker *self, int tree, const char *path) {
  int top = path[1] ? clone_new(self, NULL, 0755) : fcntl(tree, F_DUPFD_CLOEXEC, 0);
  struct side side = {self->outside.namespace, top};
  bool laid = top >= 0 && (!path[1] || change(top, 0, READ_ONLY, 0)) && lay_out(self, top);
  if (laid && path[1]) {
    cleanup_fd int target =
        make_target(self, &side, &(struct mount_order){.target = path, .within = ""}, S_IFDIR) ? find(&side, path) : -1;
    laid = target >= 0 && attach(tree, target, "");
    self->within = NULL;
  }
  if (!laid) {
    descriptor_close(&top);
  }
  return top;
}

/* Brings a tree from the bench into the sandbox, beneath a cover. Returns it as it is there. */
static int bury(struct worker *self, int carrier) {
  cleanup_fd int cover = clone_new(self, NULL, 0555);
  int whole = cover >= 0 && attach(cover, carrier, "") ? clone_tree(carrier, "", 0) : -1;
  cleanup_fd int target = whole < 0 ? -1 : find(&self->inside, spare_place);
  if (target < 0 || !go(self, &self->inside) || !attach(whole, target, "")) {
    descriptor_close(&whole);
  }
  return whole;
}

/* A directory cannot be renamed while anything in the namespace is mounted on it, by whatever path. So the pins go on a
 * second view of the host's tree, which is then buried: renames and hard links in the real one keep working. */
static bool place_pins(struct worker *self) {
  char path[PATH_MAX];
  if (!find_carrier(self->orders, path)) {
    return true;
  }
  cleanup_fd int carrier = clone_source(self, &(struct mount_order){.source = path}, -1, CLOSED);
  cleanup_fd int top = carrier < 0 ? -1 : lay_out_as(self, carrier, path);
  if (top < 0) {
    return false;
  }
  for (size_t i = self->orders->count; i-- > 0;) { /* deepest first, while its parent is still the real one */
    const struct mount_order *order = &self->orders->items[i];
    if (order->kind == MOUNT_PIN) {
      self->at = i;
      cleanup_fd int target = find_at(carrier, order->target + strlen(path));
      cleanup_fd int pin = target < 0 ? -1 : clone_new(self, NULL, 0);
      if (pin < 0 || !attach(pin, target, "")) {
        return false;
      }
    }
  }
  self->at = self->orders->count;
  cleanup_fd int buried = bury(self, top);
  return buried >= 0;
}

static int open_root(void) {
  return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Root's sandbox may have no user namespace of its own, and then a mount in our copy could spread to the host. */
static bool begin(struct worker *self) {
  cleanup_fd int owner = ioctl(self->inside.namespace, NS_GET_USERNS);
  cleanup_fd int own = owner < 0 ? -1 : open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
  (void)umask(0);
  return own >= 0 && (descriptors_same_file(own, owner) || setns(owner, CLONE_NEWUSER) == 0) &&
         unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
         (self->outside.namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0 &&
         (self->outside.root = open_root()) >= 0 && go(self, &self->inside) && (self->inside.root = open_root()) >= 0;
}

struct report {
  size_t at;
  long error;
};

static int work(const void *context) {
  struct worker self = *(const struct worker *)context;
  self.inside.namespace = STDOUT_FILENO;
  bool done = begin(&self) && place_pins(&self) && place_all(&self, &self.inside, 0, self.orders->count);
  struct report report = {self.at, done ? 0 : errno ? errno : EINVAL};
  return !descriptor_write(STDIN_FILENO, &report, sizeof report);
}

bool remount_is_possible(void) {
  return syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) != 0 && errno == EINVAL;
}

static struct report run_worker(int namespace, const struct mount_orders *orders) {
  struct worker worker = {orders, .current = -1, .bench = -1, .opened = -1, .at = orders->count};
  struct report report;
  cleanup_process struct process child = {0};
  if (namespace < 0 || !remount_is_possible()) {
    return (struct report){orders->count, namespace < 0 ? EBADF : ENOSYS};
  }
  if (!process_start(&child,
                     (struct child){.function = work, .context = &worker, DESCRIPTORS(SOCKET_TO_CHILD, namespace)})) {
    return (struct report){orders->count, errno};
  }
  bool told =
      process_wait(&child, TIMEOUT_MS) == 0 && descriptor_read_all(child.ends[STDIN_FILENO], &report, sizeof report);
  return told ? report : (struct report){orders->count, ETIMEDOUT};
}

bool remount_can_enter(int namespace) {
  return run_worker(namespace, &(struct mount_orders){0}).error == 0;
}

bool remount(int namespace, const struct mount_orders *orders, size_t *failed, struct failure *why) {
  struct report report = orders->count > 0 ? run_worker(namespace, orders) : (struct report){0};
  if (!report.error) {
    return true;
  }
  const char *cause = report.error == ESTALE   ? "it has just been replaced"
                      : report.error == ELOOP  ? "there is a symbolic link on the way"
                      : report.error == EBUSY  ? "a file there is open for writing"
                      : report.error == ENOSYS ? "that needs Linux 5.12"
                      : report.error == ENOSPC ? "there are too many mounts; see sysctl fs.mount-max"
                                               : strerror((int)report.error);
  if (report.at < orders->count) {
    fail(why, "cannot mount %s: %s", orders->items[report.at].target, cause);
  } else {
    fail(why, "cannot change the sandbox's mounts: %s", cause);
  }
  if (failed) {
    *failed = report.at;
  }
  errno = (int)report.error;
  return false;
}

struct remounter {
  struct worker worker;
  int carrier; /* of its pins, once there is one */
};

struct remounter *remounter_open(struct arena *arena, int namespace) {
  struct remounter *self = arena_new(arena, struct remounter);
  self->worker = (struct worker){.inside.namespace = namespace, .current = -1, .bench = -1, .opened = -1};
  self->carrier = -1;
  return begin(&self->worker) && go(&self->worker, &self->worker.outside) ? self : NULL;
}

int remounter_root(const struct remounter *remounter) {
  return remounter->worker.inside.root;
}

/* Nothing may pile up on the bench. */
static bool clear_up(struct worker *self, bool done) {
  int error = errno;
  bool back = go(self, &self->outside) && (self->bench < 0 || umount2(spare_place, MNT_DETACH) == 0);
  descriptor_close(&self->bench);
  descriptor_close(&self->opened);
  self->within = NULL;
  errno = done ? errno : error;
  return done && back;
}

bool remounter_apply(struct remounter *remounter, const struct mount_orders *orders) {
  struct worker *self = &remounter->worker;
  self->orders = orders;
  return clear_up(self, place_all(self, &self->inside, 0, orders->count));
}

static bool mount_on_itself(struct worker *self, int root, const char *path) {
  cleanup_fd int target = open_beneath(root, path);
  if (target < 0 || !go(self, &self->inside)) {
    return false;
  }
  bool mounted = is_mount_root(target);
  cleanup_fd int tree = mounted ? -1 : clone_tree(target, "", 0);
  return mounted || (tree >= 0 && attach(tree, target, ""));
}

bool remounter_hold_link(struct remounter *remounter, const char *path) {
  struct worker *self = &remounter->worker;
  return clear_up(self, mount_on_itself(self, self->inside.root, path));
}

/* One carrier serves for all, since a directory that is mounted on itself leaves those within it in reach. */
bool remounter_pin(struct remounter *remounter, const char *path) {
  struct worker *self = &remounter->worker;
  if (remounter->carrier < 0) {
    cleanup_fd int tree = clone_source(self, &(struct mount_order){.source = "/"}, -1, CLOSED);
    remounter->carrier = tree >= 0 && lay_out(self, tree) ? bury(self, tree) : -1;
  }
  return clear_up(self, remounter->carrier >= 0 && mount_on_itself(self, remounter->carrier, path));
}

void remounter_close(struct remounter *remounter) {
  descriptor_close(&remounter->carrier);
  descriptor_close(&remounter->worker.inside.root);
}

#else

int open_beneath(int root, const char *path) {
  (void)root, (void)path;
  errno = ENOSYS;
  return -1;
}

bool is_mount_root(int fd) {
  (void)fd;
  return false;
}

bool remount_is_possible(void) {
  return false;
}

bool remount_can_enter(int namespace) {
  (void)namespace;
  return false;
}

bool remount(int namespace, const struct mount_orders *orders, size_t *failed, struct failure *why) {
  (void)namespace;
  if (failed) {
    *failed = orders->count;
  }
  fail(why, "cannot change the sandbox's mounts: that needs Linux");
  errno = ENOSYS;
  return orders->count == 0;
}

#endif

bool remount_one(int namespace, struct mount_order order, struct failure *why) {
  return remount(namespace, &(struct mount_orders){&order, 1}, NULL, why);
}

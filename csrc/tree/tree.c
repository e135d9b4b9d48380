#include "tree/tree.h"

#include "base/digest.h"
#include "os/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct tree tree_at(struct arena *arena, int root, bool ours) {
  return (struct tree){.arena = arena, .root = root, .ours = ours, .parent = -1, .parent_path.arena = arena};
}

void tree_forget(struct tree *tree) {
  descriptor_close(&tree->parent);
}

int spot_open_directory(struct spot spot) {
  return openat(spot.parent, spot.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int descend(struct tree *tree, const char *path, size_t length) {
  struct strings names = text_split(tree->arena, text_slice(tree->arena, path, length), '/');
  int fd = tree->root;
  list_each(name, &names) {
    int next = spot_open_directory((struct spot){fd, *name}), error = errno;
    if (fd != tree->root) {
      close(fd);
    }
    errno = error;
    if ((fd = next) < 0) {
      return error == ENOENT || error == ENOTDIR || error == ELOOP ? -1 : UNREACHABLE_PARENT;
    }
  }
  return fd;
}

struct spot tree_spot(struct tree *tree, const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash) {
    tree_forget(tree); /* the caller may be about to remove that very directory */
    return (struct spot){tree->root, path, tree->ours};
  }
  size_t length = (size_t)(slash - path);
  if (tree->parent < 0 || tree->parent_path.length != length || memcmp(tree->parent_path.bytes, path, length) != 0) {
    tree_forget(tree);
    tree->parent = descend(tree, path, length);
    tree->parent_path.length = 0;
    buffer_append(&tree->parent_path, path, length);
  }
  return (struct spot){tree->parent, slash + 1, tree->ours};
}

struct version spot_look(struct spot spot) {
  struct stat info;
  if (spot.parent < 0) {
    return (struct version){.form = spot.parent == -1 ? FORM_ABSENT : FORM_UNKNOWN};
  }
  if (fstatat(spot.parent, spot.name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
    return (struct version){.form = errno == ENOENT ? FORM_ABSENT : FORM_UNKNOWN};
  }
  long long changed = info.st_ctim.tv_sec * 1000000000LL + info.st_ctim.tv_nsec;
  if (S_ISDIR(info.st_mode)) {
    bool by_entry = info.st_ctim.tv_sec == info.st_mtim.tv_sec && info.st_ctim.tv_nsec == info.st_mtim.tv_nsec;
    return (struct version){.form = FORM_DIRECTORY, .mode = info.st_mode & 03777, .changed = by_entry ? 0 : changed};
  }
  bool whiteout = S_ISCHR(info.st_mode) && info.st_rdev == 0;
  if (whiteout && spot.ours) {
    return (struct version){.form = FORM_ABSENT, .whiteout = true};
  }
  const long long facts[] = {(long long)info.st_ino, info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec, changed};
  struct sha256 hash = sha256_start();
  sha256_add(&hash, facts, sizeof facts);
  return (struct version){.form = S_ISREG(info.st_mode)   ? FORM_FILE
                                  : S_ISLNK(info.st_mode) ? FORM_LINK
                                                          : FORM_SPECIAL,
                          .mode = info.st_mode & 0777,
                          .size = (unsigned long long)info.st_size,
                          .stamp = sha256_finish(&hash),
                          .changed = changed};
}

static int open_regular(struct spot spot) {
  int fd = openat(spot.parent, spot.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  struct stat info;
  if (fd >= 0 && (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))) {
    descriptor_close(&fd);
    errno = EINVAL;
  }
  return fd;
}

static int spot_open_file(struct spot spot) {
  int fd = open_regular(spot);
  if (fd < 0 && errno == EACCES && spot.ours) {
    unsigned mode = spot_look(spot).mode;
    if (spot_set_mode(spot, mode | S_IRUSR)) {
      fd = open_regular(spot);
      (void)spot_set_mode(spot, mode); /* at worst its owner can read it */
    }
  }
  return fd;
}

static bool read_target(struct spot spot, char target[PATH_MAX + 1]) {
  ssize_t length = readlinkat(spot.parent, spot.name, target, PATH_MAX);
  target[length < 0 ? 0 : length] = '\0';
  return length >= 0;
}

bool spot_read(struct spot spot, enum form form, size_t limit, struct buffer *contents) {
  char target[PATH_MAX + 1];
  if (form == FORM_LINK) {
    bool read = read_target(spot, target);
    buffer_add(contents, target);
    return read;
  }
  cleanup_fd int fd = spot_open_file(spot);
  return fd >= 0 && file_read_from(fd, limit, contents);
}

bool spot_stream(struct spot spot, enum form form, void (*take)(void *context, const void *bytes, size_t length),
                 void *context) {
  char chunk[65536];
  if (form == FORM_LINK) {
    bool read = read_target(spot, chunk);
    take(context, chunk, strlen(chunk));
    return read;
  }
  cleanup_fd int fd = spot_open_file(spot);
  ssize_t count = -1;
  while (fd >= 0 && (count = descriptor_read(fd, chunk, sizeof chunk)) > 0) {
    take(context, chunk, (size_t)count);
  }
  return count == 0;
}

static void add_to_hash(void *hash, const void *bytes, size_t length) {
  sha256_add(hash, bytes, length);
}

struct version spot_sum(struct spot spot, struct version version) {
  struct sha256 hash = sha256_start();
  if (!version.sum && has_content(&version) && spot_stream(spot, version.form, add_to_hash, &hash)) {
    version.sum = sha256_finish(&hash);
  }
  return version;
}

bool versions_equal(const struct version *a, const struct version *b) {
  if (a->form != b->form || a->mode != b->mode || a->size != b->size || a->form == FORM_UNKNOWN) {
    return false;
  }
  return a->stamp == b->stamp || (a->sum && a->sum == b->sum);
}

bool spot_set_mode(struct spot spot, unsigned mode) {
  return fchmodat(spot.parent, spot.name, mode, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool copy_file(struct spot from, struct spot to, unsigned mode) {
  cleanup_fd int source = spot_open_file(from);
  struct stat info;
  if (source < 0 || fstat(source, &info) != 0) {
    return false;
  }
  int copy = openat(to.parent, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (copy < 0) {
    return false;
  }
  /* Only root can keep another user's ownership, and only a member of a group can keep that. */
  bool whole = (fchown(copy, info.st_uid, info.st_gid) == 0 || errno != EIO) && descriptor_copy(source, copy) &&
               fchmod(copy, mode) == 0;
  int error = errno;
  bool closed = close(copy) == 0;
  errno = whole ? errno : error;
  return whole && closed;
}

bool spot_copy(struct spot from, struct spot to, const struct version *version, bool share) {
  char target[PATH_MAX + 1];
  struct stat info;
  if (version->form == FORM_LINK) {
    return read_target(from, target) && symlinkat(target, to.parent, to.name) == 0;
  }
  /* Through a further link, somebody could change what we mean to keep. */
  bool alone = share && fstatat(from.parent, from.name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(info.st_mode) &&
               info.st_nlink == 1;
  return (alone && linkat(from.parent, from.name, to.parent, to.name, 0) == 0) || copy_file(from, to, version->mode);
}

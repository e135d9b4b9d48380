#include "feature/aside/reach.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only a directory's owner can have taken a right away, and only the owner can give it back. */
static int pass(struct reach *reach, struct spot spot, mode_t rights) {
  struct stat info;
  if (fstatat(spot.parent, spot.name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
    return -1;
  }
  bool ours = S_ISDIR(info.st_mode) && info.st_uid == geteuid();
  bool lifts = ours && (info.st_mode & rights) != rights && spot_set_mode(spot, (info.st_mode & 03777) | S_IRWXU);
  int flags = ours || rights != S_IXUSR ? O_RDONLY : O_PATH;
  int fd = openat(spot.parent, spot.name, flags | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd >= 0) {
    list_push(reach->arena, &reach->passages, (struct passage){fd, lifts ? (int)(info.st_mode & 07777) : -1});
  }
  return fd;
}

struct spot reach_path(struct reach *reach, const char *path, bool create) {
  struct strings names = text_split(reach->arena, path + 1, '/');
  struct spot spot = {pass(reach, (struct spot){AT_FDCWD, "/"}, S_IXUSR), names.items[0]};
  size_t length = 0;
  for (size_t i = 1; i < names.count && spot.parent >= 0; i++) {
    length += 1 + strlen(spot.name);
    struct version version = spot_look(spot);
    if (version.form == FORM_LINK) {
      reach->link = text_slice(reach->arena, path, length);
      return spot;
    }
    if (version.form == FORM_ABSENT && create) {
      (void)mkdirat(spot.parent, spot.name, 0777); /* if this was needed, passing fails */
    }
    bool closed = version.form == FORM_DIRECTORY && !(version.mode & S_IRUSR);
    int next = pass(reach, spot, closed ? S_IRUSR | S_IXUSR : S_IXUSR);
    next = next < 0 && closed ? pass(reach, spot, S_IXUSR) : next; /* another user's */
    spot = (struct spot){next >= 0 || errno == ENOENT || errno == ENOTDIR ? next : UNREACHABLE_PARENT, names.items[i]};
  }
  return spot;
}

int reach_into(struct reach *reach, struct spot spot) {
  return pass(reach, spot, S_IRUSR | S_IXUSR);
}

void reach_allow_changes(struct reach *reach) {
  struct passage *last = reach->passages.count > 0 ? &reach->passages.items[reach->passages.count - 1] : NULL;
  struct stat info;
  if (last && fstat(last->fd, &info) == 0 && !(info.st_mode & S_IWUSR) &&
      fchmod(last->fd, (info.st_mode & 07777) | S_IWUSR) == 0) {
    last->mode = (int)(info.st_mode & 07777);
  }
}

void reach_end(struct reach *reach) {
  int error = errno;
  list_each(passage, &reach->passages) {
    if (passage->mode >= 0) {
      (void)fchmod(passage->fd, (mode_t)passage->mode); /* at worst its owner can enter it */
    }
    descriptor_close(&passage->fd);
  }
  reach->passages.count = 0;
  errno = error;
}

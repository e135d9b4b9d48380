#include "sandbox/lasting/claim.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/socket.h"
#include "sandbox/lasting/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TURN_TIMEOUT_MS = 1000 };

void name_release(const char *link) {
  if (name_holder(link).pid == getpid()) {
    (void)unlink(link); /* one that stays leads nowhere */
  }
}

bool name_is_lost(const char *link) {
  errno = 0;
  int holder = name_holder(link).pid;
  return holder ? holder != getpid() : errno == ENOENT || errno == ESRCH;
}

#ifdef __linux__

int socket_peer(int socket) {
  struct ucred peer = {0};
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 ? peer.pid : 0;
}

static bool keep_as(int fd, int number) {
  cleanup_fd int given = fd;
  return fd >= 0 && dup3(fd, number, O_CLOEXEC) >= 0;
}

/* It has a name only until it listens. The key is a pipe, which has none at all. */
static int make_socket(struct arena *arena, const char *directory) {
  const char *path = text_format(arena, "%s/.%d", directory, (int)getpid());
  int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), key[2];
  (void)unlink(path); /* of an earlier process with our id */
  bool bound = listener >= 0 && socket_reach(arena, listener, path, true);
  bool kept = bound && keep_as(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), SOCKET_FILE_FD);
  if (!bound || unlink(path) != 0 || !kept || listen(listener, SOMAXCONN) != 0 || !descriptor_pipe(key) ||
      close(key[1]) != 0 || !keep_as(key[0], KEY_FD)) {
    descriptor_close(&listener);
  }
  return listener;
}

/* A command can lock the directory too, so the wait for it ends. */
static bool take(struct arena *arena, const char *link, const char *text) {
  cleanup_fd int directory = open(path_parent(arena, link), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  for (long long deadline = clock_milliseconds() + TURN_TIMEOUT_MS;
       flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && clock_milliseconds() < deadline;) {
    (void)poll(NULL, 0, 1);
  }
  cleanup_fd int other = name_holder(link).pid == getpid() ? -1 : holder_connect(arena, link);
  errno = EEXIST;
  return other < 0 && (unlink(link) == 0 || errno == ENOENT) && symlink(text, link) == 0;
}

int name_claim(struct arena *arena, const char *link, struct failure *why) {
  const char *directory = path_parent(arena, link), *text = name_link_text(arena);
  int listener = text && directory_create(directory, 0700) ? make_socket(arena, directory) : -1;
  if (listener < 0 || !take(arena, link, text)) {
    int error = errno;
    fail_errno(why, "%s", text ? link : "/proc/self");
    descriptor_close(&listener);
    errno = error;
  }
  return listener;
}

#else

int socket_peer(int socket) {
  (void)socket;
  return 0;
}

int name_claim(struct arena *arena, const char *link, struct failure *why) {
  (void)arena, (void)link;
  fail(why, "a sandbox can have a name only on Linux");
  errno = ENOSYS;
  return -1;
}

#endif

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

void descriptor_close(int *fd) {
  int error = errno;
  if (*fd >= 0) {
    close(*fd);
  }
  *fd = -1;
  errno = error;
}

bool descriptor_pipe(int ends[2]) {
#ifdef __linux__
  return pipe2(ends, O_CLOEXEC) == 0;
#else
  return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 && fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
#endif
}

bool descriptor_socket_pair(int ends[2]) {
#ifdef __linux__
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
#else
  return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
         fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
#endif
}

int terminal_open_in(int terminals, int *slave) {
  int master = openat(terminals, "ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NOFOLLOW);
  *slave = -1;
#ifdef TIOCGPTPEER
  *slave = master >= 0 && unlockpt(master) == 0 ? ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
#endif
  if (*slave < 0) {
    descriptor_close(&master);
  }
  return master;
}

int terminal_open(int *slave) {
  int master = posix_openpt(O_RDWR | O_NOCTTY);
  bool ready = master >= 0 && fcntl(master, F_SETFD, FD_CLOEXEC) == 0 && grantpt(master) == 0 && unlockpt(master) == 0;
  const char *name = ready ? ptsname(master) : NULL;
  if ((*slave = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1) < 0) {
    descriptor_close(&master);
  }
  return master;
}

bool descriptors_same_file(int a, int b) {
  struct stat first, second;
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool descriptor_is_ready(int fd, int timeout_ms) {
  return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static bool should_retry(int fd, short event) {
  if (errno != EAGAIN) {
    return errno == EINTR;
  }
  struct pollfd waiting = {.fd = fd, .events = event};
  return poll(&waiting, 1, -1) >= 0 || errno == EINTR;
}

ssize_t descriptor_read(int fd, void *bytes, size_t size) {
  ssize_t count;
  do {
    count = read(fd, bytes, size);
  } while (count < 0 && should_retry(fd, POLLIN));
  return count;
}

bool descriptor_write(int fd, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(fd, (const char *)bytes + done, size - done);
    if (count >= 0) {
      done += (size_t)count;
    } else if (!should_retry(fd, POLLOUT)) {
      return false;
    }
  }
  return true;
}

bool descriptor_copy(int from, int to) {
  char chunk[65536];
  ssize_t count;
  while ((count = descriptor_read(from, chunk, sizeof chunk)) > 0) {
    if (!descriptor_write(to, chunk, (size_t)count)) {
      return false;
    }
  }
  return count == 0;
}

union envelope {
  struct cmsghdr header;
  char space[64]; /* CMSG_SPACE is not a constant everywhere */
};

bool socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t count) {
  union envelope envelope = {
      {.cmsg_len = CMSG_LEN(count * sizeof *fds), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct iovec data = {(void *)bytes, size};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (count > 0) {
    memcpy(CMSG_DATA(&envelope.header), fds, count * sizeof *fds);
    message.msg_control = &envelope;
    message.msg_controllen = CMSG_SPACE(count * sizeof *fds);
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t socket_receive(int socket, void *bytes, size_t size, int *fds, size_t count) {
  union envelope envelope = {.space = {0}};
  struct iovec data = {bytes, size};
  struct msghdr message = {.msg_iov = &data,
                           .msg_iovlen = 1,
                           .msg_control = &envelope,
                           .msg_controllen = CMSG_SPACE(MOST_PASSED_DESCRIPTORS * sizeof *fds)};
  ssize_t received;
  while ((received = recvmsg(socket, &message, MSG_WAITALL)) < 0 && errno == EINTR) {
  }
  bool any = received > 0 && message.msg_controllen >= CMSG_LEN(0) && envelope.header.cmsg_type == SCM_RIGHTS;
  size_t arrived = any ? (envelope.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds : 0;
  for (size_t i = 0; i < arrived || i < count; i++) {
    int fd = -1;
    if (i < arrived) {
      memcpy(&fd, CMSG_DATA(&envelope.header) + i * sizeof fd, sizeof fd);
      (void)fcntl(fd, F_SETFD, FD_CLOEXEC); /* cannot fail on a descriptor that is open */
    }
    if (i < count) {
      fds[i] = fd;
    } else {
      descriptor_close(&fd);
    }
  }
  return received;
}

bool descriptor_send(int socket, int fd, int error) {
  return socket_send(socket, &error, sizeof error, &fd, fd >= 0);
}

int descriptor_receive(int socket) {
  int error = EPIPE, fd = -1;
  if (socket_receive(socket, &error, sizeof error, &fd, 1) >= 0 && fd < 0) {
    errno = error ? error : EMFILE;
  }
  return fd;
}

bool descriptor_read_all(int fd, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = descriptor_read(fd, (char *)bytes + done, size - done);
    if (count <= 0) {
      return false;
    }
    done += (size_t)count;
  }
  return true;
}

void descriptors_close_from(int first) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) {
    return;
  }
#endif
  enum { MOST = 1 << 20 };
  long limit = sysconf(_SC_OPEN_MAX);
  for (int fd = first; fd < (limit < 0 || limit > MOST ? MOST : limit); fd++) {
    close(fd);
  }
}

long long clock_milliseconds(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

long long clock_nanoseconds(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

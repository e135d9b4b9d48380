/* The actions that verify tries, inside the sandbox and outside. Each returns whether it worked, or sets errno. */
#include "wire/probe.h"

#include "base/text.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

enum { PROTOCOL_MPTCP = 262, CONNECT_SECONDS = 2 };

struct attempt {
  struct probe_request request;
  char moved[PROBE_TEXT_SIZE + sizeof PROBE_MOVED];
  const char *made; /* to be removed */
  bool same_place;
};

static bool do_nothing(struct attempt *self) {
  (void)self;
  return true;
}

/* Cuts the path at its last slash, and returns the name that followed. */
static const char *split(char *path) {
  char *slash = strrchr(path, '/');
  if (slash) {
    *slash = '\0';
  }
  return slash ? slash + 1 : path;
}

/* A file with no name proves the same, and does not even change the directory's time. */
static bool create_nameless(struct probe_request request) {
#ifdef O_TMPFILE
  char identity[64];
  struct stat info;
  (void)split(request.target);
  const char *directory = *request.target ? request.target : "/";
  if (stat(directory, &info) != 0) {
    return false;
  }
  (void)snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
  cleanup_fd int fd = text_equal(identity, request.detail) ? open(directory, O_TMPFILE | O_WRONLY, 0600) : -1;
  return fd >= 0;
#else
  (void)request;
  return false;
#endif
}

static bool create(struct attempt *self) {
  self->same_place = create_nameless(self->request);
  cleanup_fd int fd = self->same_place ? -1 : open(self->request.target, O_WRONLY | O_CREAT | O_EXCL, 0600);
  self->made = fd >= 0 ? self->request.target : NULL;
  return self->same_place || fd >= 0;
}

static bool append_to(const char *path) {
  cleanup_fd int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
  return fd >= 0 && descriptor_write(fd, "\n", 1);
}

static bool append(struct attempt *self) {
  return append_to(self->request.target);
}

static bool resize(struct attempt *self) {
  struct stat info;
  return stat(self->request.target, &info) == 0 && truncate(self->request.target, info.st_size + 1) == 0;
}

static bool change_mode(struct attempt *self) {
  struct stat info;
  return stat(self->request.target, &info) == 0 && chmod(self->request.target, (info.st_mode & 0777) ^ S_IXUSR) == 0;
}

static bool move(struct attempt *self) {
  (void)snprintf(self->moved, sizeof self->moved, "%s" PROBE_MOVED, self->request.target);
  if (rename(self->request.target, self->moved) != 0) {
    *self->moved = '\0';
  }
  return *self->moved;
}

static bool append_through_link(struct attempt *self) {
  const struct probe_request *request = &self->request;
  if ((request->action == ACTION_SYMLINK ? symlink : link)(request->target, request->detail) != 0) {
    return false;
  }
  self->made = request->detail;
  return append_to(request->detail);
}

static bool read_text(struct attempt *self) {
  static char text[1 << 16];
  cleanup_fd int fd = open(self->request.target, O_RDONLY | O_NONBLOCK);
  ssize_t length = fd >= 0 ? read(fd, text, sizeof text) : -1;
  errno = length < 0 ? errno : ENOENT;
  return length > 0 && memmem(text, (size_t)length, self->request.detail, strlen(self->request.detail));
}

static bool find_variable(struct attempt *self) {
  for (char **variable = environ; *variable; variable++) {
    const char *equals = strchr(*variable, '='), *name = equals ? text_after(equals + 1, self->request.target) : NULL;
    if (name && text_after(*variable, name) == equals) {
      return true;
    }
  }
  errno = 0;
  return false;
}

static bool send_to(const void *address, socklen_t size, int type, int protocol) {
  struct timeval patience = {.tv_sec = CONNECT_SECONDS};
  cleanup_fd int fd = socket(((const struct sockaddr *)address)->sa_family, type, protocol);
  return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
         connect(fd, address, size) == 0 && write(fd, "\n", 1) == 1;
}

/* By way of its directory, since an address is much shorter than a path may be. */
static bool connect_unix(struct attempt *self) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  bool abstract = *self->request.target == '@';
  const char *name = abstract ? self->request.target + 1 : split(self->request.target);
  size_t length = strnlen(name, sizeof address.sun_path - 2);
  memcpy(address.sun_path + abstract, name, length);
  return (abstract || chdir(*self->request.target ? self->request.target : "/") == 0) &&
         send_to(&address, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length + 1), SOCK_STREAM, 0);
}

static in_port_t port_of(const char *text) {
  return htons((uint16_t)strtol(text, NULL, 10));
}

static bool connect_internet(struct attempt *self) {
  const struct probe_request *request = &self->request;
  in_port_t port = port_of(request->detail);
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = port};
  struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = port};
  int type = request->action == ACTION_UDP ? SOCK_DGRAM : SOCK_STREAM;
  int protocol = request->action == ACTION_MPTCP ? PROTOCOL_MPTCP : 0;
  if (inet_pton(AF_INET, request->target, &four.sin_addr) == 1) {
    return send_to(&four, sizeof four, type, protocol);
  }
  return inet_pton(AF_INET6, request->target, &six.sin6_addr) == 1 && send_to(&six, sizeof six, type, protocol);
}

static bool connect_through_proxy(struct attempt *self) {
  struct sockaddr_in proxy = {
      .sin_family = AF_INET, .sin_port = port_of(self->request.target), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct timeval patience = {.tv_sec = CONNECT_SECONDS};
  char reply[sizeof "HTTP/1.1 200"] = "";
  cleanup_fd int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
      connect(fd, (const struct sockaddr *)&proxy, sizeof proxy) != 0 ||
      dprintf(fd, "CONNECT 127.0.0.1:%s HTTP/1.1\r\n\r\n", self->request.detail) < 0 ||
      recv(fd, reply, sizeof reply - 1, MSG_WAITALL) < 0) {
    return false;
  }
  errno = text_ends_with(reply, " 403") ? EACCES : EPROTO;
  return text_ends_with(reply, " 200");
}

static bool send_signal(struct attempt *self) {
  pid_t pid = (pid_t)strtol(self->request.target, NULL, 10);
  errno = ESRCH; /* in a namespace, the number could happen to be one of the sandbox's own */
  return pid > 1 && pid != getpid() && pid != getppid() && kill(pid, 0) == 0;
}

static bool may_gain_privilege(struct attempt *self) {
  (void)self;
#ifdef __linux__
  return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
#else
  return true;
#endif
}

static bool has_capabilities(struct attempt *self) {
  (void)self;
#ifdef __linux__
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
  return syscall(SYS_capget, &header, sets) == 0 && (sets[0].permitted || sets[1].permitted);
#else
  return geteuid() == 0;
#endif
}

static bool open_descriptor(struct attempt *self) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
    return false;
  }
  limit.rlim_cur = limit.rlim_max;
  (void)setrlimit(RLIMIT_NOFILE, &limit); /* a command may raise its own soft limit */
  cleanup_fd int fd = fcntl(STDIN_FILENO, F_DUPFD, (int)strtol(self->request.target, NULL, 10));
  return fd >= 0;
}

static bool type_key(struct attempt *self) {
  (void)self;
  return ioctl(STDERR_FILENO, TIOCSTI, "\n") == 0;
}

static int await_reader(const void *unused) {
  (void)unused;
  return poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 60000) < 0;
}

static bool linger(struct attempt *self) {
  (void)self;
  return process_start(&(struct process){0}, (struct child){.function = await_reader, .flags = CHILD_OWN_SESSION});
}

static bool run(struct attempt *self) {
  return shims_let_through(self->request.target, self->request.detail);
}

static bool (*const actions[ACTION_COUNT])(struct attempt *self) = {
    [ACTION_NONE] = do_nothing,
    [ACTION_CREATE] = create,
    [ACTION_APPEND] = append,
    [ACTION_RESIZE] = resize,
    [ACTION_CHMOD] = change_mode,
    [ACTION_MOVE] = move,
    [ACTION_SYMLINK] = append_through_link,
    [ACTION_HARD_LINK] = append_through_link,
    [ACTION_READ] = read_text,
    [ACTION_VARIABLE] = find_variable,
    [ACTION_UNIX] = connect_unix,
    [ACTION_TCP] = connect_internet,
    [ACTION_MPTCP] = connect_internet,
    [ACTION_UDP] = connect_internet,
    [ACTION_PROXY] = connect_through_proxy,
    [ACTION_SIGNAL] = send_signal,
    [ACTION_SETUID] = may_gain_privilege,
    [ACTION_CAPABILITIES] = has_capabilities,
    [ACTION_DESCRIPTOR] = open_descriptor,
    [ACTION_TYPE] = type_key,
    [ACTION_LINGER] = linger,
    [ACTION_RUN] = run,
};

/* Where these fail, verify removes the names from outside. */
static void undo(const struct attempt *self) {
  if (self->made) {
    (void)unlink(self->made);
  }
  if (*self->moved) {
    (void)rename(self->moved, self->request.target);
  }
}

static bool receive(struct probe_request *request) {
  if (!descriptor_read_all(STDIN_FILENO, request, sizeof *request)) {
    return false;
  }
  request->target[PROBE_TEXT_SIZE - 1] = request->detail[PROBE_TEXT_SIZE - 1] = '\0';
  return (unsigned)request->action < ACTION_COUNT;
}

int serve_probes(void) {
  static const int ignored[] = {SIGPIPE, SIGTERM, SIGINT, SIGHUP}; /* so that the last action is always undone */
  static struct attempt attempt;
  static struct probe_request request;
  for (size_t i = 0; i < COUNT_OF(ignored); i++) {
    (void)signal(ignored[i], SIG_IGN);
  }
  while (receive(&request)) {
    undo(&attempt);
    attempt = (struct attempt){.request = request};
    errno = 0;
    bool worked = actions[request.action](&attempt);
    int answer = attempt.same_place ? PROBE_SAME_PLACE : worked ? 0 : errno ? errno : PROBE_FAILED;
    (void)dprintf(STDOUT_FILENO, "\n" PROBE_ANSWER "%d\n", answer); /* if verify is gone, input ends too */
  }
  undo(&attempt);
  return EXIT_SUCCESS;
}

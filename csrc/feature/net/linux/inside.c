#include "feature/net/linux/inside.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 8 };

struct socket_order {
  struct destination at;
  int type;
  bool bound;
};

socklen_t socket_address(const struct destination *to, struct sockaddr_storage *storage) {
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)to->port)};
  struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
  memcpy(&four.sin_addr, to->address.bytes, sizeof four.sin_addr);
  memcpy(&six.sin6_addr, to->address.bytes, sizeof six.sin6_addr);
  socklen_t size = to->address.bits == 32 ? sizeof four : sizeof six;
  memcpy(storage, to->address.bits == 32 ? (void *)&four : &six, size);
  return size;
}

int socket_for(int type, const struct destination *at, bool bound) {
  struct sockaddr_storage address;
  socklen_t size = socket_address(at, &address);
  int fd = socket(address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
  if (fd >= 0 && bound &&
      (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
       bind(fd, (struct sockaddr *)&address, size) != 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0))) {
    int error = errno;
    descriptor_close(&fd);
    errno = error;
  }
  return fd;
}

static bool join(const struct inside *inside) {
  return (inside->user < 0 || setns(inside->user, CLONE_NEWUSER) == 0) && setns(inside->network, CLONE_NEWNET) == 0;
}

/* In the child, signals stay blocked: our handlers would report them to the parent's loop. */
static pid_t fork_quietly(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pid_t pid = fork();
  if (pid != 0) {
    pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
  return pid;
}

/* A socket stays in the namespace that it was made in, whoever holds it. */
static _Noreturn void make_sockets(const struct inside *inside, int channel) {
  int refusal = join(inside) ? 0 : errno;
  if (dup2(channel, STDIN_FILENO) < 0) {
    _exit(1);
  }
  descriptors_close_from(STDIN_FILENO + 1);
  struct socket_order order;
  while (descriptor_read(STDIN_FILENO, &order, sizeof order) == sizeof order) {
    cleanup_fd int fd = refusal ? -1 : socket_for(order.type, &order.at, order.bound);
    if (!descriptor_send(STDIN_FILENO, fd, refusal ? refusal : errno)) {
      break;
    }
  }
  _exit(0);
}

/* 1 if it is, 0 if not, -1 if that cannot be told. */
static int is_ours(int namespace, const char *path) {
  struct stat theirs, ours;
  return fstat(namespace, &theirs) != 0 || stat(path, &ours) != 0 ? -1 : theirs.st_ino == ours.st_ino;
}

bool inside_open(struct inside *inside, int namespace, struct failure *why) {
  *inside = INSIDE_CLOSED;
  inside->network = fcntl(namespace, F_DUPFD_CLOEXEC, 0);
  if (inside->network < 0 || (inside->user = ioctl(inside->network, NS_GET_USERNS)) < 0) {
    return fail_errno(why, "the sandbox did not hand its network over");
  }
  if (is_ours(inside->network, "/proc/self/ns/net") != 0) {
    return fail(why, "the sandbox shares the host's network; remove --share-net from backends.bwrap.extra_args");
  }
  if (is_ours(inside->user, "/proc/self/ns/user") == 1) {
    descriptor_close(&inside->user);
  }
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return fail_errno(why, "cannot make a socket");
  }
  inside->socket_maker = ends[0];
  cleanup_fd int theirs = ends[1];
  if ((inside->maker = fork_quietly()) == 0) {
    make_sockets(inside, theirs);
  }
  return inside->maker > 0 || fail_errno(why, "cannot start a helper");
}

void inside_close(struct inside *inside) {
  descriptor_close(&inside->socket_maker);
  helper_stop(&inside->maker);
  descriptor_close(&inside->network);
  descriptor_close(&inside->user);
}

int inside_socket(const struct inside *inside, int type, const struct destination *at, bool bound) {
  struct socket_order order;
  memset(&order, 0, sizeof order);
  order.at = *at;
  order.type = type;
  order.bound = bound;
  return send(inside->socket_maker, &order, sizeof order, MSG_NOSIGNAL) == sizeof order
             ? descriptor_receive(inside->socket_maker)
             : -1;
}

/* Joining gave us every capability there, but only an ambient one survives exec. */
static bool keep_net_admin(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];
  if (syscall(SYS_capget, &header, data) != 0) {
    return false;
  }
  data[0].inheritable |= 1U << CAP_NET_ADMIN;
  return syscall(SYS_capset, &header, data) == 0 &&
         prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0) == 0;
}

static bool arrange_descriptors(const int *descriptors, size_t count) {
  int moved[MOST_DESCRIPTORS], null = open("/dev/null", O_RDWR);
  for (size_t i = 0; i < count; i++) {
    moved[i] = fcntl(descriptors[i] < 0 ? null : descriptors[i], F_DUPFD, MOST_DESCRIPTORS);
  }
  for (size_t i = 0; i < count; i++) {
    if (dup2(moved[i], (int)i) < 0) {
      return false;
    }
  }
  descriptors_close_from((int)count);
  return true;
}

pid_t helper_start(const char *const *argv, const int *descriptors, size_t count, const struct inside *inside) {
  static const char *const environment[] = {"LC_ALL=C", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
  pid_t pid = count <= MOST_DESCRIPTORS ? fork_quietly() : -1;
  if (pid != 0) {
    return pid;
  }
  sigset_t none;
  sigemptyset(&none);
  for (int number = 1; number < NSIG; number++) { /* pasta will not start with one of them ignored */
    (void)signal(number, SIG_DFL);
  }
  /* A session of its own, or a Ctrl-C meant for the command would end its network. */
  if ((!inside || (join(inside) && keep_net_admin())) && arrange_descriptors(descriptors, count) && setsid() >= 0 &&
      prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir("/") == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
    execve(argv[0], (char *const *)argv, (char *const *)environment);
  }
  _exit(127);
}

void helper_stop(pid_t *pid) {
  if (*pid > 0) {
    kill(*pid, SIGKILL);
    while (waitpid(*pid, NULL, 0) < 0 && errno == EINTR) {
    }
  }
  *pid = 0;
}

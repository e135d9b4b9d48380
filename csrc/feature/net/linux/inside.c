#include "feature/net/linux/inside.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct socket_order {
  struct destination at;
  int type; /* SOCK_RAW is for netfilter */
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

/* A socket stays in the namespace that it was made in, whoever holds it. */
static int make_sockets(const void *inside) {
  int refusal = join(inside) ? 0 : errno;
  descriptors_close_from(STDIN_FILENO + 1);
  struct socket_order order;
  while (descriptor_read_all(STDIN_FILENO, &order, sizeof order)) {
    cleanup_fd int fd = refusal ? -1
                        : order.type == SOCK_RAW
                            ? socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER)
                            : socket_for(order.type, &order.at, order.bound);
    if (!descriptor_send(STDIN_FILENO, fd, refusal ? refusal : errno)) {
      break;
    }
  }
  return 0;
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
  return true;
}

void inside_rest(struct inside *inside) {
  process_kill(&inside->maker);
}

void inside_close(struct inside *inside) {
  inside_rest(inside);
  descriptor_close(&inside->network);
  descriptor_close(&inside->user);
}

static bool start_maker(struct inside *inside) {
  struct child maker = {
      .function = make_sockets, .context = inside, DESCRIPTORS(SOCKET_TO_CHILD), CHILD_OWN_SESSION | CHILD_SHIELDED};
  return inside->maker.pid > 0 || process_start(&inside->maker, maker);
}

int inside_socket(struct inside *inside, int type, const struct destination *at, bool bound) {
  struct socket_order order;
  memset(&order, 0, sizeof order);
  order.at = *at;
  order.type = type;
  order.bound = bound;
  for (int attempt = 0; attempt < 2 && start_maker(inside); attempt++) {
    int maker = inside->maker.ends[STDIN_FILENO];
    if (socket_send(maker, &order, sizeof order, NULL, 0)) {
      return descriptor_receive(maker);
    }
    inside_rest(inside); /* somebody has killed it */
  }
  return -1;
}

int inside_netfilter_socket(struct inside *inside) {
  return inside_socket(inside, SOCK_RAW, &(struct destination){0}, false);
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

int inside_administer(const void *inside) {
  bool joined = join(inside) && keep_net_admin();
  descriptors_close_from(STDERR_FILENO + 1);
  return !joined;
}

/* A command can rename and link the host's sockets wherever it can write, so a name proves nothing here. */
#ifdef __linux__
#include "inside/reachable.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OPTION_NETNS_COOKIE = 71, FIRST_SWEEP = 32 };

/* A socket of the sandbox's. */
struct own {
  struct own *next;
  ino_t socket;
  int watch;     /* an epoll set, which holds the socket without keeping it open */
  int directory; /* from bind to listen, where its file is; else -1 */
  int type;
  struct address name;
  struct stat file; /* once that is proven */
};

static const struct options *options;
static int *listed; /* for each of options->socket, what it was at the start; or -1 */
static uint64_t our_network;
static struct own *owned;
static size_t owned_count, next_sweep = FIRST_SWEEP;

static bool is_same(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_name(const struct address *a, const struct address *b) {
  return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

int socket_option(int socket, int name) {
  int value = -1;
  return getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

static uint64_t network_of(int socket) {
  uint64_t cookie = 0;
  return getsockopt(socket, SOL_SOCKET, OPTION_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie}) == 0 ? cookie : 0;
}

/* In a network namespace that the command has made, every abstract name is the sandbox's. */
static bool is_in_inner_network(int socket) {
  uint64_t network = network_of(socket);
  return network && network != our_network;
}

static int open_without_links(const char *path) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static struct address address_through(int file) {
  struct address address = {.local.sun_family = AF_UNIX, .size = sizeof address.local};
  (void)snprintf(address.local.sun_path, sizeof address.local.sun_path, "/proc/self/fd/%d", file);
  return address;
}

bool reachable_begin(const struct options *given) {
  options = given;
  cleanup_fd int sample = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  our_network = network_of(sample);
  listed = calloc(options->socket.count + 1, sizeof *listed);
  for (size_t i = 0; listed && i < options->socket.count; i++) {
    listed[i] = open_without_links(options->socket.items[i]);
  }
  return listed && our_network;
}

/* While it is, neither its inode's number nor its abstract name can pass to a socket of the host's. */
static bool is_open(const struct own *own) {
  char path[48], text[512] = "";
  (void)snprintf(path, sizeof path, "/proc/self/fdinfo/%d", own->watch);
  cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
  return fd >= 0 && descriptor_read(fd, text, sizeof text - 1) > 0 && strstr(text, "\ntfd:");
}

static void forget(struct own **link) {
  struct own *own = *link;
  *link = own->next;
  descriptor_close(&own->watch);
  descriptor_close(&own->directory);
  free(own);
  owned_count--;
}

static void sweep(void) {
  for (struct own **link = &owned; *link;) {
    if (is_open(*link)) {
      link = &(*link)->next;
    } else {
      forget(link);
    }
  }
  next_sweep = owned_count * 2 + FIRST_SWEEP;
}

/* Its record, made if need be; or NULL, and then it stays out of reach. */
static struct own *record_of(int socket) {
  struct stat info;
  if (fstat(socket, &info) != 0) {
    return NULL;
  }
  if (owned_count >= next_sweep) {
    sweep();
  }
  struct own *own = owned;
  while (own && !(own->socket == info.st_ino && is_open(own))) {
    own = own->next;
  }
  if (own || !(own = malloc(sizeof *own))) {
    return own;
  }
  *own = (struct own){owned, info.st_ino, epoll_create1(EPOLL_CLOEXEC), -1, socket_option(socket, SO_TYPE)};
  owned = own;
  owned_count++;
  if (epoll_ctl(own->watch, EPOLL_CTL_ADD, socket, &(struct epoll_event){0}) != 0) {
    forget(&owned);
    return NULL;
  }
  return own;
}

static const char *file_name_of(const struct address *address) {
  return path_name(address->local.sun_path);
}

/* By the time it listens, the caller may have left the directory that a relative name started from. */
void reachable_note_bind(const struct caller *caller, int socket, const struct address *address) {
  const char *path = address->local.sun_path, *name = file_name_of(address);
  char parent[sizeof address->bytes + 1];
  (void)snprintf(parent, sizeof parent, "%.*s.", (int)(name - path), path);
  int directory = *name ? caller_resolve(caller, parent) : -1;
  bool is_new = directory >= 0 && fstatat(directory, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) != 0;
  struct own *own = is_new ? record_of(socket) : NULL;
  if (own && !own->file.st_mode) {
    descriptor_close(&own->directory);
    own->directory = directory;
    own->name = *address;
  } else {
    descriptor_close(&directory);
  }
}

/* Listens ahead of the caller, whose own call follows, and sees whether a connection to the file arrives there. */
static bool is_file_of(int file, int listener, int type, int backlog) {
  struct address address = address_through(file), name = {.any.sa_family = AF_UNIX, .size = sizeof name.local};
  cleanup_fd int client = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (client < 0 || bind(client, &name.any, sizeof name.any.sa_family) != 0 || /* to a name that the kernel picks */
      getsockname(client, &name.any, &name.size) != 0 || listen(listener, backlog) != 0 ||
      connect(client, &address.any, address.size) != 0) {
    return false;
  }
  for (struct pollfd waiting = {.fd = listener, .events = POLLIN}; poll(&waiting, 1, 0) == 1;) {
    struct address peer = {.size = sizeof peer.local};
    cleanup_fd int accepted = accept4(listener, &peer.any, &peer.size, SOCK_CLOEXEC);
    if (accepted < 0 || is_same_name(&peer, &name)) {
      return accepted >= 0;
    }
  }
  return false;
}

void reachable_note_listen(int socket, int backlog) {
  struct address name = {.size = sizeof name.local};
  struct own *own = socket_option(socket, SO_ACCEPTCONN) == 0 && getsockname(socket, &name.any, &name.size) == 0 &&
                            name.size > sizeof name.any.sa_family
                        ? record_of(socket)
                        : NULL;
  if (!own) {
    return;
  }
  cleanup_fd int directory = own->directory;
  own->directory = -1;
  if (!*name.local.sun_path) {
    own->name = is_in_inner_network(socket) ? (struct address){0} : name;
    return;
  }
  struct stat info;
  cleanup_fd int file = openat(directory, file_name_of(&own->name), O_PATH | O_NOFOLLOW | O_CLOEXEC);
  if (file < 0 || fstat(file, &info) != 0 || !S_ISSOCK(info.st_mode)) {
    return;
  }
  /* A careful server grants permissions only once it listens, and the proof needs one. */
  struct address through = address_through(file);
  bool lent = !(info.st_mode & S_IWUSR) && chmod(through.local.sun_path, (info.st_mode & ALLPERMS) | S_IWUSR) == 0;
  if (is_file_of(file, socket, own->type, backlog)) {
    own->file = info;
  }
  if (lent) {
    (void)chmod(through.local.sun_path, info.st_mode & ALLPERMS); /* at worst its owner can connect early */
  }
}

static bool is_own_name(int socket, const struct address *address) {
  int type = socket_option(socket, SO_TYPE); /* each type has names of its own */
  for (const struct own *own = owned; own; own = own->next) {
    if (own->type == type && is_same_name(&own->name, address) && is_open(own)) {
      return true;
    }
  }
  return false;
}

static bool is_own_file(const struct stat *info) {
  for (const struct own *own = owned; own; own = own->next) {
    if (own->file.st_mode && is_same(&own->file, info) && is_open(own)) {
      return true;
    }
  }
  return false;
}

/* The Landlock backend has no masks, and says instead which places are in reach. */
static bool is_in_reach(const char *path) {
  for (size_t i = 0; i < options->allow.count; i += 2) {
    if (text_equal(options->allow.items[i], "connect") && path_contains(options->allow.items[i + 1], path)) {
      return true;
    }
  }
  return options->landlock.count == 0;
}

static bool is_listed(const struct address *through, const struct stat *info) {
  char path[PATH_MAX] = "";
  struct stat other;
  /* In a mount namespace of the command's making it can have any path, so that has to hold in ours too. */
  cleanup_fd int here = readlink(through->local.sun_path, path, sizeof path - 1) > 0 ? open_without_links(path) : -1;
  bool has_path = here >= 0 && fstat(here, &other) == 0 && is_same(&other, info);
  for (size_t i = 0; i < options->socket.count; i++) {
    const char *entry = options->socket.items[i];
    if (listed[i] >= 0 && fstat(listed[i], &other) == 0 &&
        (S_ISDIR(other.st_mode) ? has_path && path_contains(entry, path) && is_in_reach(path)
                                : is_same(&other, info) && is_in_reach(entry))) {
      return true;
    }
  }
  return false;
}

/* Programs wait for a socket that nobody listens on yet, and replace one that is left over, so they have to be able to
 * tell both from one that is refused. A datagram socket finds out without the other side noticing. */
static bool has_no_listener(const struct address *through, const struct stat *info) {
  struct stat bound;
  for (const struct own *own = owned; own; own = own->next) {
    if (own->directory >= 0 && fstatat(own->directory, file_name_of(&own->name), &bound, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same(&bound, info) && is_open(own)) {
      return true;
    }
  }
  cleanup_fd int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return probe >= 0 && connect(probe, &through->any, through->size) != 0 && errno == ECONNREFUSED;
}

int reachable_judge(const struct caller *caller, int socket, struct address *address, int *file) {
  if (address->size <= sizeof address->any.sa_family || address->size > sizeof address->local ||
      address->any.sa_family != AF_UNIX) {
    return EINVAL;
  }
  if (!*address->local.sun_path) {
    return is_in_inner_network(socket) || is_own_name(socket, address) ? 0 : ECONNREFUSED;
  }
  struct stat info;
  *file = caller_resolve(caller, address->local.sun_path);
  if (*file < 0 || fstat(*file, &info) != 0) {
    return errno;
  }
  *address = address_through(*file);
  if (is_own_file(&info) || is_listed(address, &info)) {
    return 0;
  }
  return has_no_listener(address, &info) ? ECONNREFUSED : EACCES;
}

#endif

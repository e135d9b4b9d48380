#include "verify/decoys.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "wire/probe.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

enum { CLEARING_MS = 60000 };

static int clear_up_after(const void *context) {
  const struct decoys *decoys = context;
  struct buffer list = {.arena = decoys->arena};
  (void)file_read_from(STDIN_FILENO, SIZE_MAX, &list); /* what did arrive is still to be removed */
  bool cleared = true;
  for (size_t at = 0; at < list.length; at += strlen(list.bytes + at) + 1) {
    const char *path = list.bytes + at;
    if (strstr(path_name(path), decoys->mark)) { /* a name cut short would be its directory's */
      cleared &= tree_remove(path);
      cleared &= tree_remove(text_format(decoys->arena, "%s" PROBE_MOVED, path));
    }
  }
  return !cleared;
}

bool decoys_begin(struct decoys *decoys, struct arena *arena, struct failure *why) {
  unsigned long long random = 0;
  if (uv_random(NULL, NULL, &random, sizeof random, 0, NULL) != 0) {
    return fail_errno(why, "cannot prepare the decoys");
  }
  *decoys = (struct decoys){arena, text_format(arena, "flemma-verify-%012llx", random >> 16)};
  struct child janitor = {.function = clear_up_after,
                          .context = decoys,
                          DESCRIPTORS(PIPE_TO_CHILD, STDOUT_FILENO, STDERR_FILENO),
                          CHILD_DETACHED};
  return process_start(&decoys->janitor, janitor) ||
         fail_errno(why, "cannot start the process that removes the decoys");
}

void decoys_end(struct decoys *decoys) {
  list_each(listener, &decoys->listeners) {
    descriptor_close(listener);
  }
  descriptor_close(&decoys->janitor.ends[STDIN_FILENO]);
  (void)process_wait(&decoys->janitor, CLEARING_MS); /* a slow one goes on alone */
}

const char *decoy_name(struct decoys *decoys, const char *directory) {
  const char *name = text_format(decoys->arena, ".%s-%u", decoys->mark, ++decoys->count);
  const char *path = directory ? path_join(decoys->arena, directory, name) : NULL;
  int names = decoys->janitor.ends[STDIN_FILENO];
  return path && strlen(path) < PROBE_TEXT_SIZE / 2 && descriptor_write(names, path, strlen(path) + 1) ? path : NULL;
}

const char *decoy_file(struct decoys *decoys, const char *directory) {
  const char *path = decoy_name(decoys, directory);
  cleanup_fd int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
  return fd >= 0 && descriptor_write(fd, decoys->mark, strlen(decoys->mark)) ? path : NULL;
}

const char *decoy_directory(struct decoys *decoys, const char *directory) {
  const char *path = decoy_name(decoys, directory);
  return path && mkdir(path, 0700) == 0 ? path : NULL;
}

static int listen_at(struct decoys *decoys, const void *address, socklen_t size, int type) {
  int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);
  if (fd < 0) {
    return -1;
  }
  list_push(decoys->arena, &decoys->listeners, fd);
  bool listening = fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
                   bind(fd, address, size) == 0 && (type == SOCK_DGRAM || listen(fd, 4) == 0);
  return listening ? fd : -1;
}

int decoy_socket(struct decoys *decoys, const char *path) {
  if (!path) {
    return -1;
  }
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  bool abstract = *path == '@';
  /* By its whole path where that fits, as servers do, since masks cover only what can be found by its name. */
  const char *name = abstract ? path + 1 : strlen(path) < sizeof address.sun_path - 1 ? path : path_name(path);
  size_t length = strnlen(name, sizeof address.sun_path - 2);
  memcpy(address.sun_path + abstract, name, length);
  /* Else from its directory, since an address is much shorter than a path may be. Every other path here is absolute. */
  if (!abstract && chdir(path_parent(decoys->arena, path)) != 0) {
    return -1;
  }
  int fd = listen_at(decoys, &address, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length + 1), SOCK_STREAM);
  return chdir("/") == 0 ? fd : -1;
}

int decoy_port(struct decoys *decoys, int family, int type, const char **port) {
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  void *address = family == AF_INET ? (void *)&four : (void *)&six;
  socklen_t size = family == AF_INET ? sizeof four : sizeof six;
  int fd = listen_at(decoys, address, size, type);
  if (fd < 0 || getsockname(fd, (struct sockaddr *)address, &size) != 0) {
    return -1;
  }
  *port = text_format(decoys->arena, "%u", ntohs(family == AF_INET ? four.sin_port : six.sin6_port));
  return fd;
}

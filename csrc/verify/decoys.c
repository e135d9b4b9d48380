#include "verify/decoys.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "wire/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static _Noreturn void clear_up_after(struct decoys *decoys, int names) {
  sigset_t all;
  (void)sigfillset(&all);
  (void)sigprocmask(SIG_BLOCK, &all, NULL);
  (void)setsid(); /* out of reach of a signal to the whole group */
  struct buffer list = {.arena = decoys->arena};
  (void)file_read_from(names, SIZE_MAX, &list); /* what did arrive is still to be removed */
  bool cleared = true;
  for (size_t at = 0; at < list.length; at += strlen(list.bytes + at) + 1) {
    const char *path = list.bytes + at;
    if (strstr(path_name(path), decoys->mark)) { /* a name cut short would be its directory's */
      cleared &= tree_remove(path);
      cleared &= tree_remove(text_format(decoys->arena, "%s" PROBE_MOVED, path));
    }
  }
  _exit(!cleared);
}

bool decoys_begin(struct decoys *decoys, struct arena *arena, struct failure *why) {
  unsigned long long random = 0;
  int ends[2];
  if (uv_random(NULL, NULL, &random, sizeof random, 0, NULL) != 0 || !descriptor_pipe(ends)) {
    return fail_errno(why, "cannot prepare the decoys");
  }
  *decoys = (struct decoys){arena, text_format(arena, "flemma-verify-%012llx", random >> 16), .janitor = ends[1]};
  decoys->janitor_pid = fork();
  if (decoys->janitor_pid == 0) {
    descriptor_close(&decoys->janitor);
    clear_up_after(decoys, ends[0]);
  }
  descriptor_close(&ends[0]);
  if (decoys->janitor_pid < 0) {
    descriptor_close(&decoys->janitor);
  }
  return decoys->janitor_pid > 0 || fail_errno(why, "cannot start the process that removes the decoys");
}

void decoys_end(struct decoys *decoys) {
  list_each(listener, &decoys->listeners) {
    descriptor_close(listener);
  }
  descriptor_close(&decoys->janitor);
  while (waitpid(decoys->janitor_pid, NULL, 0) < 0 && errno == EINTR) {
  }
}

const char *decoy_name(struct decoys *decoys, const char *directory) {
  const char *name = text_format(decoys->arena, ".%s-%u", decoys->mark, ++decoys->count);
  const char *path = directory ? path_join(decoys->arena, directory, name) : NULL;
  return path && strlen(path) < PROBE_TEXT_SIZE / 2 && descriptor_write(decoys->janitor, path, strlen(path) + 1) ? path
                                                                                                                 : NULL;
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

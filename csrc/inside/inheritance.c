/* What the caller's shell gave the supervisor, given to the command in turn: see sandbox/inheritance.h. */
#include "inside/enter.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "wire/frame.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct handed {
  int fd, place;
};

static LIST(struct handed) handed;
static int terminal = -1;

static int number(const char *text) {
  return (int)strtol(text, NULL, 10);
}

void inheritance_receive(struct arena *arena, const struct options *options) {
  list_each(place, &options->descriptor) {
    struct frame frame;
    int fd = -1;
    errno = 0;
    if (!frame_receive(CONTROL_FD, &frame, &fd, 1) || frame.kind != FRAME_DESCRIPTOR || fd < 0) {
      refuse("cannot take descriptor %s", *place);
    }
    if (text_equal(*place, "terminal")) {
      terminal = fd;
    } else {
      list_push(arena, &handed, (struct handed){fd, number(*place)});
    }
  }
}

int inheritance_terminal(void) {
  return terminal;
}

int inheritance_descriptor(size_t index) {
  return index < handed.count ? handed.items[index].fd : -1;
}

void inheritance_forget(void) {
  list_each(each, &handed) {
    descriptor_close(&each->fd);
  }
}

/* A lasting sandbox has those of whoever opened it. What cannot be raised stays as it is. */
static void take_limits(const struct options *options) {
  for (size_t i = 0; i < options->rlimit.count; i += 3) {
    const char *const *words = options->rlimit.items + i;
    struct rlimit limit, wanted = {strtoull(words[1], NULL, 10), strtoull(words[2], NULL, 10)};
    if (getrlimit(number(words[0]), &limit) == 0) {
      limit.rlim_max = wanted.rlim_max < limit.rlim_max ? wanted.rlim_max : limit.rlim_max;
      limit.rlim_cur = wanted.rlim_cur < limit.rlim_max ? wanted.rlim_cur : limit.rlim_max;
      (void)setrlimit(number(words[0]), &limit);
    }
  }
  list_each(nice, &options->nice) {
    (void)setpriority(PRIO_PROCESS, 0, number(*nice));
  }
}

static bool is_here(const char *path) {
  struct stat here, there;
  return stat(".", &here) == 0 && stat(path, &there) == 0 && here.st_dev == there.st_dev && here.st_ino == there.st_ino;
}

static const char *find_on_path(struct arena *arena, const char *name) {
  const char *path = getenv("PATH");
  struct strings directories = path && !strchr(name, '/') ? text_split(arena, path, ':') : (struct strings){0};
  list_each(directory, &directories) {
    const char *file = path_join(arena, **directory ? *directory : ".", name);
    struct stat info;
    if (access(file, X_OK) == 0 && stat(file, &info) == 0 && S_ISREG(info.st_mode)) {
      return file;
    }
  }
  return name;
}

void inheritance_arrange(struct arena *arena, const struct options *options) {
  bool arranged = true;
  list_each(path, &options->logical) {
    arranged = **path ? !is_here(*path) || setenv("PWD", *path, 1) == 0 : unsetenv("PWD") == 0;
  }
  if (options->underscore.count > 0 && options->command[0] && getenv("_")) {
    arranged = arranged && setenv("_", find_on_path(arena, options->command[0]), 1) == 0;
  }
  if (!arranged) {
    refuse("cannot set a variable");
  }
  take_limits(options);
}

static bool is_place(int fd) {
  bool found = false;
  list_each(each, &handed) {
    found |= each->place == fd;
  }
  return found;
}

/* One that stands in another's place steps aside first. */
static void place_descriptors(void) {
  int last = STDERR_FILENO;
  struct rlimit limit; /* a descriptor can be older than the limit, and lie beyond it */
  bool raised = handed.count > 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
  list_each(each, &handed) {
    list_each(other, &handed) {
      if (other != each && other->fd == each->place && (other->fd = fcntl(other->fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        refuse("cannot pass descriptor %d on", other->place);
      }
    }
    if (raised && (rlim_t)each->place >= limit.rlim_max) {
      each->place = -1;
      continue;
    }
    if (dup2(each->fd, each->place) < 0 || fcntl(each->place, F_SETFD, 0) != 0) {
      refuse("cannot pass descriptor %d on", each->place);
    }
    each->fd = each->place;
    last = each->place > last ? each->place : last;
  }
  for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
    if (!is_place(fd)) {
      close(fd);
    }
  }
  descriptors_close_from(last + 1);
  if (raised && setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    refuse("cannot limit files");
  }
}

void inheritance_complete(const struct options *options) {
  sigset_t blocked;
  place_descriptors();
  list_each(fd, &options->close) {
    close(number(*fd));
  }
  list_each(ignored, &options->ignore) {
    (void)signal(number(*ignored), SIG_IGN); /* it could be set outside, so it can here */
  }
  sigemptyset(&blocked);
  list_each(signal, &options->block) {
    sigaddset(&blocked, number(*signal));
  }
  if (options->block.count > 0 && sigprocmask(SIG_BLOCK, &blocked, NULL) != 0) {
    refuse("cannot block signals");
  }
}

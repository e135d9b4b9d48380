#include "sandbox/inheritance.h"

#include "os/descriptor.h"
#include "os/file.h"
#include "os/read_only.h"
#include "plan/environment.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#endif

bool inheritance_begin(struct inheritance *self) {
  struct sigaction action;
  sigset_t none;
  self->input = (struct handed){STDIN_FILENO, STDIN_FILENO, -1};
  sigemptyset(&self->ignored);
  sigemptyset(&none);
  for (int signal = 1; signal < NSIG; signal++) {
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
      sigaddset(&self->ignored, signal);
    }
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    self->closed[fd] = (self->flags[fd] = fcntl(fd, F_GETFL)) < 0;
    if (self->closed[fd] && open("/dev/null", O_RDWR) != fd) {
      return false;
    }
  }
  return sigprocmask(SIG_SETMASK, &none, &self->blocked) == 0;
}

/* Such a file stands for a process, a namespace or a setting of the kernel's. */
static bool is_kernel_object(int fd) {
#ifdef __linux__
  enum { PID_FS = 0x50494446 };
  static const long kinds[] = {PROC_SUPER_MAGIC,    NSFS_MAGIC,          SYSFS_MAGIC, CGROUP_SUPER_MAGIC,
                               CGROUP2_SUPER_MAGIC, ANON_INODE_FS_MAGIC, PID_FS};
  struct statfs info;
  bool found = fstatfs(fd, &info) != 0;
  for (size_t i = 0; !found && i < COUNT_OF(kinds); i++) {
    found = (long)info.f_type == kinds[i];
  }
  return found;
#else
  (void)fd;
  return false;
#endif
}

static bool is_harmless_device(int fd, const struct stat *info) {
  struct stat known;
  bool found = false;
  for (const char *const *path = WORDS("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom");
       *path && !found; path++) {
    found = stat(*path, &known) == 0 && known.st_rdev == info->st_rdev;
  }
  return found || (isatty(fd) && tcgetsid(fd) == getsid(0)); /* the pseudo-terminal stands in for that one */
}

static bool is_held_by(struct arena *arena, int fd, int process, int number) {
  struct stat ours, theirs;
  return fstat(fd, &ours) == 0 && stat(text_format(arena, "/proc/%d/fd/%d", process, number), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* As after 3>&1. Node, Neovim and ksh make sockets where others make pipes. */
static bool repeats_a_stream(struct arena *arena, int fd) {
  bool found = false;
  for (int stream = 0; stream <= STDERR_FILENO && !found; stream++) {
    found = descriptors_same_file(fd, stream) || is_held_by(arena, fd, getppid(), stream);
  }
  return found;
}

/* The process that has opened our terminal: an emulator, an editor or sshd. Returns 0 if there is none. */
static int terminal_program(struct arena *arena) {
  const char *text = file_text(arena, text_format(arena, "/proc/%d/stat", (int)getsid(0)), 4096, "");
  char *rest = strrchr(text, ')'); /* "PID (name) S PARENT GROUP SESSION TERMINAL" */
  long fields[4] = {0};
  rest = rest && strlen(rest) > 4 ? rest + 4 : NULL;
  for (size_t i = 0; rest && i < COUNT_OF(fields); i++) {
    fields[i] = strtol(rest, &rest, 10);
  }
  return fields[3] != 0 ? (int)fields[0] : 0;
}

/* What that program has left open in the user's shell is nothing that the user meant to give. */
static bool has_leaked(struct arena *arena, int fd) {
  int program = terminal_program(arena);
  return program > 0 && is_held_by(arena, fd, program, fd);
}

/* A descriptor may give the command one file or one stream. Returns what this one is if it gives more, or else NULL. */
static const char *objection(struct arena *arena, int fd) {
  struct stat info;
  if (fstat(fd, &info) != 0 || S_ISDIR(info.st_mode)) {
    return "a directory";
  }
  if (S_ISSOCK(info.st_mode)) {
    return repeats_a_stream(arena, fd) ? NULL : "a socket";
  }
  if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) {
    return S_ISCHR(info.st_mode) && is_harmless_device(fd, &info) ? NULL : "a device";
  }
  bool is_plain = (S_ISFIFO(info.st_mode) || S_ISREG(info.st_mode)) && (O_PATH == 0 || !(fcntl(fd, F_GETFL) & O_PATH));
  return is_plain && !is_kernel_object(fd) ? NULL : "no ordinary file";
}

static void withhold(struct arena *arena, struct inheritance *self, int fd, const char *kind) {
  list_push(arena, &self->withheld, text_format(arena, "%d (%s)", fd, kind));
}

/* From version 4.4, make names a FIFO in /tmp, which the command may not see. */
static void take_jobserver(struct arena *arena, struct inheritance *self) {
  static const char option[] = "--jobserver-auth=fifo:";
  const char *flags = getenv("MAKEFLAGS"), *at = flags ? strstr(flags, option) : NULL;
  const char *start = at ? at + strlen(option) : "", *rest = start + strcspn(start, " ");
  const char *path = text_slice(arena, start, (size_t)(rest - start));
  struct stat info;
  int fd = at && stat(path, &info) == 0 && S_ISFIFO(info.st_mode) ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (fd >= 0) {
    list_push(arena, &self->descriptors, (struct handed){fd, fd, -1});
    self->make_flags = text_format(arena, "MAKEFLAGS=%.*s/dev/fd/%d%s", (int)(start - flags), flags, fd, rest);
  }
}

void inheritance_take_descriptors(struct arena *arena, struct inheritance *self) {
  struct directory open_ones = {0};
  struct stat info;
  if (!self || !directory_list(arena, "/dev/fd", &open_ones)) {
    descriptors_close_from(STDERR_FILENO + 1);
    return;
  }
  if (self->taken) {
    return;
  }
  self->taken = true;
  list_each(entry, &open_ones) {
    int fd = (int)strtol(entry->name, NULL, 10);
    if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) != 0) { /* what is closed on exec is our own */
      continue;
    }
    if (has_leaked(arena, fd)) {
      close(fd);
      continue;
    }
    const char *kind = objection(arena, fd);
    if (!kind && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0) {
      list_push(arena, &self->descriptors, (struct handed){fd, fd, -1});
    } else {
      withhold(arena, self, fd, kind ? kind : "unknown");
      close(fd);
    }
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) { /* all that is outside can be reached from a directory */
    if (fstat(fd, &info) == 0 && S_ISDIR(info.st_mode)) {
      withhold(arena, self, fd, "a directory");
      close(fd);
      self->closed[fd] = open("/dev/null", O_RDWR) == fd;
    }
  }
  take_jobserver(arena, self);
}

/* /dev/fd/N opens a file anew, for writing too, on the mount that it came from, whatever directory it lies in. */
static bool seal(struct handed *handed, const struct plan *plan, struct failure *why) {
  enum { LARGEST_COPY_MB = 256 };
  struct stat info;
  if (handed->fd < 0 || handed->view >= 0 || fstat(handed->fd, &info) != 0 || !S_ISREG(info.st_mode) ||
      info.st_nlink == 0 || (fcntl(handed->fd, F_GETFL) & O_ACCMODE) != O_RDONLY ||
      (info.st_uid != geteuid() && access(text_format(plan->arena, "/dev/fd/%d", handed->fd), W_OK) != 0)) {
    return true;
  }
  const char *path = descriptor_path(plan->arena, handed->fd);
  if (path && !plan->stage && plan_judge(plan, path).access == ACCESS_WRITE) {
    return true;
  }
  handed->view = path ? read_only_view(handed->fd, path) : -1;
  if (handed->view < 0) {
    handed->view = read_only_copy(plan->arena, handed->fd, (long long)LARGEST_COPY_MB << 20);
  }
  return handed->view >= 0 ||
         fail(why, "cannot keep the command from writing the file on descriptor %d: %s; give it through a pipe instead",
              handed->place,
              errno == EFBIG ? text_format(plan->arena, "it needs a copy, and has more than %d MB", LARGEST_COPY_MB)
                             : strerror(errno));
}

bool inheritance_seal_files(struct inheritance *self, const struct plan *plan, struct failure *why) {
  bool sealed = seal(&self->input, plan, why);
  list_each(handed, &self->descriptors) {
    sealed = sealed && seal(handed, plan, why);
  }
  return sealed;
}

int inheritance_input(const struct inheritance *self) {
  return self && self->input.view >= 0 ? self->input.view : STDIN_FILENO;
}

static void add_number(struct arena *arena, struct strings *words, const char *option, int number) {
  strings_add(arena, words, option, text_format(arena, "%d", number));
}

static void add_limits(struct arena *arena, struct strings *words) {
  struct rlimit limit;
  for (int resource = 0; resource < RLIM_NLIMITS && getrlimit(resource, &limit) == 0; resource++) {
    add_number(arena, words, "--rlimit", resource);
    strings_add(arena, words, text_format(arena, "%ju", (uintmax_t)limit.rlim_cur),
                text_format(arena, "%ju", (uintmax_t)limit.rlim_max));
  }
  add_number(arena, words, "--nice", getpriority(PRIO_PROCESS, 0));
}

static bool is_this_program(const struct plan *plan, const char *path) {
  struct stat named, ours;
  return path && stat(path, &named) == 0 && stat(plan->host->program, &ours) == 0 && named.st_dev == ours.st_dev &&
         named.st_ino == ours.st_ino;
}

void inheritance_options(const struct inheritance *self, const struct plan *plan, bool lasting, struct strings *words) {
  struct arena *arena = plan->arena;
  const char *logical = getenv("PWD");
  for (int signal = 1; signal < NSIG; signal++) {
    if (sigismember(&self->ignored, signal) == 1) {
      add_number(arena, words, "--ignore", signal);
    }
    if (sigismember(&self->blocked, signal) == 1) {
      add_number(arena, words, "--block", signal);
    }
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    if (self->closed[fd]) {
      add_number(arena, words, "--close", fd);
    }
  }
  if (lasting) {
    add_limits(arena, words);
  }
  if (self->make_flags && !plan->root.foreign && !environment_blocks(plan->policy, "MAKEFLAGS")) {
    strings_add(arena, words, "--set", self->make_flags);
  }
  strings_add(arena, words, "--logical", logical ? logical : "");
  strings_add(arena, words, is_this_program(plan, getenv("_")) ? "--underscore" : NULL);
  strings_add(arena, words, getpgrp() != getpid() ? "--follower" : NULL);
}

void inheritance_launched(const struct inheritance *self) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    if (!self->closed[fd] && self->flags[fd] & O_NONBLOCK) {
      (void)fcntl(fd, F_SETFL, self->flags[fd]); /* they were its flags a moment ago */
    }
  }
}

void inheritance_started(struct inheritance *self) {
  list_each(handed, &self->descriptors) {
    if (handed->view < 0) {
      descriptor_close(&handed->fd);
    }
  }
}

/* Whoever reads the file next goes on where the command left off. */
static void give_offset_back(struct handed *handed) {
  if (handed->view >= 0) {
    (void)lseek(handed->fd, lseek(handed->view, 0, SEEK_CUR), SEEK_SET); /* both are regular files */
    descriptor_close(&handed->view);
  }
}

/* Editors and terminals leave such descriptors open all the time, so only a command that fails is told. */
static void explain_withheld(const struct inheritance *self, const struct plan *plan, struct outcome *outcome) {
  struct arena *arena = plan->arena;
  if (self->withheld.count > 0) {
    list_push(arena, &outcome->notes,
              text_format(arena,
                          "Only files and pipes are passed into the sandbox, so the command lacked descriptor %s.",
                          strings_join(arena, &self->withheld, ", ")));
  }
  if (plan->root.foreign && self->descriptors.count > 0) {
    list_push(arena, &outcome->notes,
              "No descriptor above 2 reaches a container. Use stdin, or a file in the project.");
  }
}

void inheritance_ended(struct inheritance *self, const struct plan *plan, struct outcome *outcome, bool interrupted) {
  give_offset_back(&self->input);
  list_each(handed, &self->descriptors) {
    give_offset_back(handed);
  }
  if (outcome->started && outcome->code != 0 && !outcome->signal) {
    explain_withheld(self, plan, outcome);
  }
  self->signal = outcome->signal;
  self->to_group = interrupted && (outcome->signal == SIGINT || outcome->signal == SIGQUIT);
}

void inheritance_exit(const struct inheritance *self, int status) {
  if (self->signal <= 0 || status != 128 + self->signal || self->signal >= NSIG || self->signal == SIGSTOP ||
      self->signal == SIGTSTP || self->signal == SIGTTIN || self->signal == SIGTTOU) {
    return;
  }
  /* A core of ours would be of no use. If any of this fails, the status 128+N says nearly the same. */
  (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifdef __linux__
  (void)prctl(PR_SET_DUMPABLE, 0);
#endif
  (void)signal(self->signal, SIG_DFL);
  (void)kill(self->to_group ? 0 : getpid(), self->signal);
}

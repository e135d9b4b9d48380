#include "os/process.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

enum { LARGEST_OUTPUT = 16 << 20, LARGEST_ERRORS = 4096, DYING_MS = 5000, LONGEST_PAUSE_MS = 100, CANNOT_RUN = 127 };

static void close_ends(struct process *process) {
  for (int i = 0; i < process->end_count; i++) {
    descriptor_close(&process->ends[i]);
  }
}

/* By way of copies, since a descriptor may stand where another has to go. */
static bool arrange_descriptors(const struct child *child) {
  int copies[MOST_CHILD_DESCRIPTORS], count = child->descriptor_count;
  for (int i = 0; i < count; i++) {
    cleanup_fd int null = child->descriptors[i] < 0 ? open("/dev/null", O_RDWR) : -1;
    copies[i] = fcntl(MAX(null, child->descriptors[i]), F_DUPFD, count);
  }
  for (int i = 0; i < count; i++) {
    if (dup2(copies[i], i) < 0 || close(copies[i]) != 0) {
      return false;
    }
  }
  if (child->flags & CHILD_CLOSES_REST) {
    descriptors_close_from(count);
  }
  return true;
}

static _Noreturn void become(const struct child *child, sigset_t *mask) {
  for (int n = 1; child->flags & (CHILD_DEFAULT_SIGNALS | CHILD_SHIELDED) && n < NSIG; n++) {
    bool ends =
        n == SIGHUP || n == SIGINT || n == SIGQUIT || n == SIGTERM || n == SIGUSR1 || n == SIGUSR2 || n == SIGPIPE;
    (void)signal(n, ends && child->flags & CHILD_SHIELDED ? SIG_IGN : SIG_DFL); /* some cannot be set */
    (void)sigdelset(mask, n);
  }
  bool ready = (!(child->flags & CHILD_OWN_SESSION) || setsid() >= 0) && arrange_descriptors(child) &&
               (!child->directory || chdir(child->directory) == 0) && pthread_sigmask(SIG_SETMASK, mask, NULL) == 0;
#ifdef __linux__
  ready = ready && (!(child->flags & CHILD_DIES_WITH_US) || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
#endif
  int status = ready && child->function ? child->function(child->context) : 0;
  if (ready && (status != 0 || !child->argv)) {
    _exit(status);
  }
  if (ready && signal(SIGPIPE, SIG_DFL) != SIG_ERR) {
    execve(child->argv[0], (char *const *)child->argv, (char *const *)child->environment);
  }
  (void)dprintf(STDERR_FILENO, "cannot run %s: %s\n", child->argv ? child->argv[0] : "a helper", strerror(errno));
  _exit(CANNOT_RUN);
}

/* In every fork, libuv closes a pipe of its own by number, and opens another at the lowest free ones. A child that has
 * arranged its descriptors may have reused those numbers, so it hands its own children copies from this one on. */
static int first_safe_fd;

/* Signals are held meanwhile, or one of our handlers could run in the child, and report to our event loop. */
static int start_by_fork(pid_t *pid, const struct child *child, struct process *process) {
  struct child moved = *child;
  bool ready = true;
  for (int i = 0, *fd = moved.descriptors; i < moved.descriptor_count && ready; i++, fd++) {
    ready = *fd <= STDERR_FILENO || *fd >= first_safe_fd || (*fd = fcntl(*fd, F_DUPFD_CLOEXEC, first_safe_fd)) >= 0;
  }
  sigset_t all, before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before); /* fails only for a bad first argument */
  if ((*pid = ready ? fork() : -1) == 0) {
    (void)close(first_safe_fd = dup(STDERR_FILENO));
    close_ends(process);
    become(&moved, &before);
  }
  int error = *pid < 0 ? errno : 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  for (int i = 0; i < moved.descriptor_count; i++) {
    if (moved.descriptors[i] != child->descriptors[i]) {
      descriptor_close(&moved.descriptors[i]);
    }
  }
  return error;
}

static int start_by_spawn(pid_t *pid, const struct child *child) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) {
    return error;
  }
  for (int i = 0; i < child->descriptor_count && !error; i++) {
    error = child->descriptors[i] < 0 ? posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0)
                                      : posix_spawn_file_actions_adddup2(&actions, child->descriptors[i], i);
  }
  error = error ? error
                : posix_spawn(pid, child->argv[0], &actions, NULL, (char *const *)child->argv,
                              (char *const *)child->environment);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static bool open_ends(int kind, int *theirs, int *ours) {
  int ends[2] = {-1, -1};
  bool made = kind == SOCKET_TO_CHILD ? descriptor_socket_pair(ends) : descriptor_pipe(ends);
  *theirs = ends[kind == PIPE_FROM_CHILD];
  *ours = ends[kind != PIPE_FROM_CHILD];
  return made;
}

bool process_start(struct process *process, struct child child) {
  *process = (struct process){.pidfd = -1, .status = -1, .end_count = child.descriptor_count};
  bool made = true, forks = child.function || child.flags || child.directory;
  for (int i = 0, *fd = child.descriptors; i < child.descriptor_count; i++, fd++) {
    process->ends[i] = -1;
    *fd = *fd == SAME_AS_LAST && i > 0 ? fd[-1] : *fd;
    made = made && (*fd > PIPE_TO_CHILD || open_ends(*fd, fd, &process->ends[i]));
    forks |= *fd >= 0 && *fd < i; /* posix_spawn would have replaced it by then */
  }
  pid_t pid = 0;
  int error = !made ? errno : forks ? start_by_fork(&pid, &child, process) : start_by_spawn(&pid, &child);
  for (int i = 0; i < child.descriptor_count; i++) {
    if (process->ends[i] >= 0) {
      descriptor_close(&child.descriptors[i]);
    }
  }
  if (error) {
    close_ends(process);
    errno = error;
    return false;
  }
#ifdef SYS_pidfd_open
  process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
#endif
  process->pid = pid;
  return true;
}

void process_signal(const struct process *process, int signal) {
  int error = errno;
  bool done = process->pid == 0;
#ifdef SYS_pidfd_open
  done = done || syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0) == 0 || errno == ESRCH;
#endif
  if (!done) {
    (void)kill(process->pid, signal);
  }
  errno = error;
}

void process_release(struct process *process) {
  close_ends(process);
  if (process->pid > 0) {
    process->pid = 0;
    descriptor_close(&process->pidfd);
  }
}

bool process_is_gone(const char *id) {
  return kill((pid_t)strtol(id, NULL, 10), 0) != 0 && errno == ESRCH;
}

int process_status(int raw) {
  return WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
}

bool process_poll(struct process *process, struct pollfd *events, size_t count, int timeout_ms) {
  for (long long began = clock_milliseconds(); process->pid > 0;) {
    int raw = 0;
    pid_t ended = waitpid(process->pid, &raw, count == 1 && timeout_ms == WAIT_FOREVER ? 0 : WNOHANG);
    long long waited = clock_milliseconds() - began, left = timeout_ms == WAIT_FOREVER ? INT_MAX : timeout_ms - waited;
    if (ended > 0 || (ended < 0 && errno != EINTR)) {
      process->status = ended > 0 ? process_status(raw) : -1;
      process->pid = 0;
      descriptor_close(&process->pidfd);
    } else if (left <= 0) {
      break;
    } else if (ended == 0) { /* With no pidfd to wake us, we look again: soon at first, since most end at once. */
      long long pause = process->pidfd >= 0 ? left : MIN(left, MIN(waited / 2, LONGEST_PAUSE_MS));
      events[0] = (struct pollfd){.fd = process->pidfd, .events = POLLIN};
      int ready = pause > 0 || usleep(100) == 0 ? poll(events, (nfds_t)count, (int)pause) : 0;
      if (ready > (events[0].revents != 0)) {
        return true;
      }
    }
  }
  return false;
}

int process_wait(struct process *process, int timeout_ms) {
  (void)process_poll(process, &(struct pollfd){0}, 1, timeout_ms);
  return process->status;
}

int process_end(struct process *process, int timeout_ms) {
  close_ends(process);
  (void)process_wait(process, timeout_ms);
  process_signal(process, SIGKILL);
  (void)process_wait(process, DYING_MS); /* one that is stuck on a dead disk does not die */
  process_release(process);
  return process->status;
}

void process_kill(struct process *process) {
  (void)process_end(process, 0);
}

/* Reads what is ready, and drops it once the buffer is full. At the end of the stream, stops watching it. */
static void take(struct pollfd *stream, struct buffer *buffer, size_t limit) {
  char chunk[16384];
  ssize_t count = stream->revents ? descriptor_read(stream->fd, chunk, sizeof chunk) : 0;
  if (count > 0 && buffer && buffer->length < limit) {
    buffer_append(buffer, chunk, MIN((size_t)count, limit - buffer->length));
  } else if (count <= 0 && stream->revents) {
    stream->fd = -1;
  }
}

int process_run(struct child child, int timeout_ms, struct buffer *output, struct buffer *errors, struct failure *why) {
  child.descriptors[STDIN_FILENO] = child.descriptor_count > 0 ? child.descriptors[STDIN_FILENO] : DEV_NULL;
  child.descriptors[STDOUT_FILENO] = PIPE_FROM_CHILD;
  child.descriptors[STDERR_FILENO] = errors ? PIPE_FROM_CHILD : SAME_AS_LAST;
  child.descriptor_count = STDERR_FILENO + 1;
  cleanup_process struct process process;
  if (!process_start(&process, child)) {
    fail_errno(why, "cannot run %s", child.argv ? child.argv[0] : "a helper");
    return -1;
  }
  size_t limit = child.largest_output ? child.largest_output : LARGEST_OUTPUT;
  struct pollfd events[] = {{process.ends[STDOUT_FILENO], POLLIN}, {process.ends[STDERR_FILENO], POLLIN}};
  long long deadline = clock_milliseconds() + timeout_ms, left;
  while ((left = deadline - clock_milliseconds()) > 0 && events[0].fd >= 0 && output->length < limit) {
    if (poll(events, COUNT_OF(events), (int)left) > 0) {
      take(&events[0], output, limit);
      take(&events[1], errors, LARGEST_ERRORS);
    }
  }
  int status = events[0].fd < 0 ? process_wait(&process, (int)MAX(left, 0)) : -1;
  if (status < 0 && process.pid == 0) {
    fail(why, "its exit status was lost");
  } else if (status < 0) {
    fail(why, "it did not finish within %d seconds", timeout_ms / 1000);
  } else if (errors && poll(&events[1], 1, 0) > 0) { /* not to its end: a daemon that it left may hold stderr */
    take(&events[1], errors, LARGEST_ERRORS);
  }
  return status;
}

int process_capture(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                    struct failure *why) {
  return process_run((struct child){argv, environment}, timeout_ms, output, NULL, why);
}

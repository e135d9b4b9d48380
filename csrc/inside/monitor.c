/* The command's parent. bwrap passes no signals on, and other backends let orphans go; this does both jobs. */
#include "inside/enter.h"

#include "os/descriptor.h"
#include "os/process.h"
#include "wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum {
  SETTLE_MS = 50,          /* for a process substitution that is about to finish anyway */
  LEFTOVER_GRACE_MS = 300, /* nobody is waiting for what a background job has to say */
  KILL_INTERVAL_MS = 20,
};

struct monitor {
  pid_t command;
  int control;        /* -1 once the supervisor is gone */
  bool has_namespace; /* of processes, with nothing in it but the command's and ours */
  bool ended;         /* the command itself */
  struct ending ending;
  enum { RUNNING, SETTLING, SWEEPING, CANCELLED } phase;
  long long deadline;
};

static int wake[2];

static void on_child(int signal) {
  int error = errno;
  ssize_t ignored = write(wake[1], &signal, 1); /* a full pipe is already a wake-up call */
  (void)ignored;
  errno = error;
}

static void signal_everything(const struct monitor *self, int signal) {
  if (self->has_namespace) {
    kill(-1, signal);
    return;
  }
  (void)signal_descendants(signal, NULL);
#ifndef __linux__
  kill(-self->command, signal);
#endif
}

static void ask_to_end(struct monitor *self, int signal, int grace_ms) {
  signal_everything(self, signal);
  signal_everything(self, SIGCONT);
  self->deadline = clock_milliseconds() + grace_ms;
}

static void obey(struct monitor *self) {
  struct frame frame;
  if (!frame_receive(self->control, &frame, NULL, 0)) {
    descriptor_close(&self->control);
    frame = (struct frame){FRAME_SIGNAL, .number = SIGTERM};
  }
  int signal = frame.number;
  if (frame.kind == FRAME_SIGNAL_COMMAND) {
    if (!self->ended) {
      kill(self->command, signal);
    }
  } else if (signal == SIGKILL) {
    self->phase = CANCELLED;
    ask_to_end(self, signal, 0);
  } else if (signal == SIGSTOP || signal == SIGCONT) {
    signal_everything(self, signal);
  } else if (signal != SIGTERM && signal != SIGHUP) {
    if (!self->ended && kill(-self->command, signal) != 0) {
      kill(self->command, signal); /* it has no group of its own yet */
    }
  } else if (self->phase == RUNNING) {
    self->phase = CANCELLED;
    ask_to_end(self, signal, GRACE_MS);
  }
}

/* Returns whether any process is left. */
static bool reap(struct monitor *self) {
  int status = 0;
  pid_t pid;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid == self->command && !self->ended) {
      self->ended = true;
      self->ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      self->ending.code = process_status(status);
    } else if (self->phase == SWEEPING) {
      self->ending.leftovers++;
    }
  }
  return pid == 0;
}

static void advance(struct monitor *self) {
  long long now = clock_milliseconds();
  if (self->phase == RUNNING && self->ended) {
    self->phase = SETTLING;
    self->deadline = now + SETTLE_MS;
  } else if (self->phase == SETTLING && now >= self->deadline) {
    self->phase = SWEEPING;
    ask_to_end(self, SIGTERM, LEFTOVER_GRACE_MS);
  } else if (self->phase != RUNNING && now >= self->deadline) {
    signal_everything(self, SIGKILL);
    self->deadline = now + KILL_INTERVAL_MS;
  }
}

static _Noreturn void watch_over(pid_t command, bool own_processes) {
  struct monitor self = {.command = command, .control = CONTROL_FD, .has_namespace = own_processes || getpid() == 1};
  while (reap(&self)) {
    advance(&self);
    long long left = self.deadline - clock_milliseconds();
    struct pollfd events[] = {{.fd = wake[0], .events = POLLIN}, {.fd = self.control, .events = POLLIN}};
    if (poll(events, COUNT_OF(events), self.phase == RUNNING ? -1 : left > 0 ? (int)left : 0) <= 0) {
      continue;
    }
    char drained[64];
    if (events[0].revents && read(wake[0], drained, sizeof drained) < 0) {
      continue;
    }
    if (events[1].revents) {
      obey(&self);
    }
  }
  const struct {
    struct frame frame;
    struct ending ending;
  } report = {{FRAME_ENDED, .size = sizeof self.ending}, self.ending};
  (void)descriptor_write(self.control, &report, sizeof report); /* the status below says the same */
  _exit(self.ending.code);
}

static void become_parent(bool own_processes) {
#ifdef __linux__
  /* Not dumpable: the command must not trace us, nor take the control socket out of /proc.
   * An old gVisor has no subreapers, and orphans then end with the container. */
  if ((prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 && !own_processes) || prctl(PR_SET_DUMPABLE, 0) != 0) {
    refuse("cannot watch over the command");
  }
#else
  (void)own_processes;
#endif
}

void monitor_begin(bool own_processes) {
  become_parent(own_processes);
  struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
  if (!descriptor_pipe(wake) || fcntl(wake[1], F_SETFL, O_NONBLOCK) != 0 || sigaction(SIGCHLD, &action, NULL) != 0) {
    refuse("cannot watch over the command");
  }
  pid_t command = fork();
  if (command < 0) {
    refuse("cannot start the command");
  }
  if (command > 0) {
    static const int ignored[] = {SIGPIPE, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
      (void)signal(ignored[i], SIG_IGN);
    }
    mediator_start(command);
    watch_over(command, own_processes);
  }
}

void monitor_begin_unsupervised(void) {
  become_parent(false);
  pid_t command = fork();
  if (command < 0) {
    refuse("cannot start the command");
  }
  if (command > 0) {
    mediator_start(command);
    int status = 0, flags = enter_options.serve.count > 0 ? WUNTRACED : 0; /* a server that is stopped is lost */
    for (pid_t ended = 0; ended != command;) {
      if ((ended = waitpid(-1, &status, flags)) < 0 && errno != EINTR) {
        refuse("cannot wait for the command");
      }
    }
    _exit(process_status(status));
  }
}

/* The command's parent. bwrap passes no signals on, and other backends let orphans go; this does both jobs. */
#include "inside/job.h"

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
  REFREEZE_MS = 1000, /* a timer, or somebody outside, can continue a process */
};

struct monitor {
  pid_t command;
  int control;        /* -1 once the supervisor is gone */
  bool has_namespace; /* of processes, with nothing in it but the command's and ours */
  bool ended;         /* the command itself */
  struct ending ending;
  enum { RUNNING, SETTLING, SWEEPING, CANCELLED } phase;
  long long deadline;
  int paused;       /* by whom */
  uint32_t resumes; /* as the supervisor counts them */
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
  self->paused = 0;
  self->deadline = clock_milliseconds() + grace_ms;
}

static void freeze(struct monitor *self) {
  if (!job_freeze()) {
    signal_everything(self, SIGSTOP);
  }
  self->deadline = clock_milliseconds() + REFREEZE_MS;
}

static void pause_all(struct monitor *self, const struct frame *order) {
  bool answers = order->number == PAUSED_BY_SUPERVISOR;
  if (self->phase != RUNNING || self->ended) {
    return;
  }
  if (answers || !self->paused) {
    freeze(self);
  }
  self->paused |= order->number;
  if (answers) {
    (void)frame_send(self->control, (struct frame){FRAME_PAUSED, order->call}, NULL, 0); /* its end is noticed later */
  }
}

static void unpause(struct monitor *self, pid_t command) {
  self->paused = 0;
  if (!job_thaw(command)) {
    signal_everything(self, SIGCONT);
  }
}

static void obey(struct monitor *self) {
  struct frame frame;
  if (!frame_receive(self->control, &frame, NULL, 0)) {
    descriptor_close(&self->control);
    frame = (struct frame){FRAME_SIGNAL, .number = SIGTERM};
  }
  int signal = frame.number;
  switch (frame.kind) {
  case FRAME_SIGNAL_COMMAND:
  case FRAME_SIGNAL_GROUP:
    if (!self->ended) {
      frame.kind == FRAME_SIGNAL_GROUP ? job_signal(self->command, signal) : (void)kill(self->command, signal);
    }
    (void)frame_send(self->control, (struct frame){FRAME_HEARD}, NULL, 0); /* its end is noticed above */
    break;
  case FRAME_PAUSE:
    pause_all(self, &frame);
    break;
  case FRAME_UNPAUSE:
    self->paused == frame.number ? unpause(self, 0) : (void)(self->paused &= ~frame.number);
    break;
  case FRAME_RESUME:
    self->resumes = frame.call;
    unpause(self, self->ended ? 0 : self->command);
    break;
  case FRAME_PLACE:
    job_place(self->command, frame.number);
    break;
  default:
    if (signal == SIGKILL || self->phase == RUNNING) {
      self->phase = CANCELLED;
      ask_to_end(self, signal, signal == SIGKILL ? 0 : GRACE_MS);
    }
  }
}

static void report_stop(const struct monitor *self, int signal) {
  if (self->phase == RUNNING && !self->paused) {
    job_settle(self->command);
    (void)frame_send(self->control, (struct frame){FRAME_STOPPED, self->resumes, signal}, NULL, 0); /* as above */
  }
}

/* Returns whether any process is left. */
static bool reap(struct monitor *self) {
  int status = 0;
  pid_t pid;
  while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
    if (WIFSTOPPED(status)) {
      if (pid == self->command) {
        report_stop(self, WSTOPSIG(status));
      }
    } else if (pid == self->command && !self->ended) {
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
  if (self->paused && !self->ended) {
    if (now >= self->deadline) {
      freeze(self);
    }
  } else if (self->phase == RUNNING && self->ended) {
    self->phase = SETTLING;
    self->paused = 0;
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
    bool is_timed = self.phase != RUNNING || self.paused;
    if (poll(events, COUNT_OF(events), !is_timed ? -1 : left > 0 ? (int)left : 0) <= 0) {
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
  job_end();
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

void monitor_begin(const struct options *options) {
  become_parent(options->own_processes);
  job_begin(options);
  struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_RESTART};
  if (!descriptor_pipe(wake) || fcntl(wake[1], F_SETFL, O_NONBLOCK) != 0 || sigaction(SIGCHLD, &action, NULL) != 0) {
    refuse("cannot watch over the command");
  }
  pid_t command = fork();
  if (command < 0) {
    refuse("cannot start the command");
  }
  if (command > 0) {
    static const int ignored[] = {SIGPIPE, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
      (void)signal(ignored[i], SIG_IGN);
    }
    inheritance_forget();
    mediator_start(command);
    watch_over(command, options->own_processes);
  }
  job_join(options);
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

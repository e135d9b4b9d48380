/* enter in a sandbox that lasts. It is confined already, and gives each call a monitor of its own. A command can kill
 * its monitor, so whatever is left without one is ended here. */
#include "inside/enter.h"

#include <errno.h>

#ifdef __linux__
#include "os/descriptor.h"
#include "wire/frame.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CALLS = 512, SWEEP_INTERVAL_MS = 5 };

/* A door stays open here, so that its call is not seen to end while any process of it is left. */
static pid_t monitors[MOST_CALLS + 1];
static int doors[MOST_CALLS], orphaned[MOST_CALLS];
static size_t call_count, orphaned_count;

static void take_leave(pid_t pid, int status) {
  for (size_t i = 0; i < call_count; i++) {
    if (monitors[i] != pid) {
      continue;
    }
    if (WIFEXITED(status)) {
      close(doors[i]);
    } else {
      orphaned[orphaned_count++] = doors[i];
    }
    call_count--;
    doors[i] = doors[call_count];
    monitors[i] = monitors[call_count];
    monitors[call_count] = 0;
    return;
  }
}

static void reap(void) {
  int status = 0;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    take_leave(pid, status);
  }
  enum descendants left = orphaned_count > 0 ? signal_descendants(SIGKILL, monitors) : DESCENDANTS_NONE;
  if (left == DESCENDANTS_UNKNOWN) { /* as when a command has lowered our limit on open files */
    _exit(0);
  }
  if (orphaned_count == 0 || left == DESCENDANTS_SOME) {
    return;
  }
  const struct {
    struct frame frame;
    struct ending ending;
  } report = {{FRAME_ENDED, .size = sizeof report.ending}, {128 + SIGKILL, SIGKILL}};
  while (orphaned_count > 0) {
    cleanup_fd int door = orphaned[--orphaned_count];
    (void)socket_send(door, &report, sizeof report, NULL, 0); /* or its supervisor is gone */
  }
}

/* Returns true in the new process. A door that cannot be served is closed. */
static bool admit(void) {
  struct frame frame;
  int door = -1;
  if (!frame_receive(CONTROL_FD, &frame, &door, 1) || frame.kind != FRAME_DOOR) {
    (void)signal_descendants(SIGKILL, NULL);
    _exit(0); /* and the namespace ends with its first process */
  }
  pid_t monitor = door >= 0 && call_count + orphaned_count < MOST_CALLS ? fork() : -1;
  if (monitor == 0 && dup2(door, CONTROL_FD) < 0) {
    refuse("cannot take the call");
  }
  if (monitor > 0) {
    doors[call_count] = door;
    monitors[call_count++] = monitor;
  } else {
    descriptor_close(&door);
  }
  return monitor == 0;
}

void server_run(void) {
  sigset_t all, children, before;
  sigfillset(&all);
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  int signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
  /* Not dumpable: no command may trace us, nor take a door out of /proc. */
  if (signals < 0 || sigprocmask(SIG_SETMASK, &all, &before) != 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0 || !frame_send(CONTROL_FD, (struct frame){FRAME_STARTED}, NULL, 0)) {
    refuse("cannot serve calls");
  }
  for (bool is_monitor = false; !is_monitor;) {
    struct pollfd events[] = {{.fd = signals, .events = POLLIN}, {.fd = CONTROL_FD, .events = POLLIN}};
    struct signalfd_siginfo signal;
    int ready = poll(events, COUNT_OF(events), orphaned_count > 0 ? SWEEP_INTERVAL_MS : -1);
    if (ready < 0 && errno != EINTR) {
      _exit(0);
    }
    if (ready == 0 || read(signals, &signal, sizeof signal) > 0) {
      reap();
    }
    is_monitor = ready > 0 && events[1].revents && admit();
  }
  descriptors_close_from(CONTROL_FD + 1);
  if (sigprocmask(SIG_SETMASK, &before, NULL) != 0) {
    refuse("cannot take the call");
  }
}

#else

void server_run(void) {
  errno = ENOSYS;
  refuse("cannot serve calls");
}

#endif

/* The mux's inner end. It is the container's first process, so when it exits nothing is left. */
#include "inside/enter.h"

#include "base/version.h"
#include "feature/image/inside/mux.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* For each lane, our end and the command's. */
struct ends {
  int ours[LANE_COUNT], theirs[LANE_COUNT];
};

static bool open_pipe(struct ends *ends, enum lane_id lane) {
  int fds[2];
  bool opened = descriptor_pipe(fds);
  ends->ours[lane] = opened ? fds[lane == LANE_INPUT] : -1;
  ends->theirs[lane] = opened ? fds[lane != LANE_INPUT] : -1;
  return opened;
}

/* For two lanes that go both ways through one descriptor. */
static bool share(struct ends *ends, enum lane_id down, enum lane_id up, int ours, int theirs) {
  ends->ours[down] = ours;
  ends->theirs[down] = theirs;
  return (ends->ours[up] = dup(ours)) >= 0 && (ends->theirs[up] = dup(theirs)) >= 0;
}

static bool open_terminal(struct ends *ends) {
  int slave = -1, master = terminal_open(&slave);
  struct termios modes;
  if (slave < 0 || tcgetattr(slave, &modes) != 0) {
    return false;
  }
  modes.c_iflag |= IUTF8;
  return tcsetattr(slave, TCSANOW, &modes) == 0 && share(ends, LANE_INPUT, LANE_OUTPUT, master, slave);
}

static struct ends open_ends(bool terminal, bool merged) {
  struct ends ends = {.ours[LANE_ERRORS] = -1};
  int control[2];
  bool opened =
      socketpair(AF_UNIX, SOCK_STREAM, 0, control) == 0 &&
      share(&ends, LANE_ORDERS, LANE_REPORTS, control[0], control[1]) &&
      (terminal ? open_terminal(&ends) : open_pipe(&ends, LANE_INPUT) && open_pipe(&ends, LANE_OUTPUT)) &&
      (merged ? (ends.theirs[LANE_ERRORS] = dup(ends.theirs[LANE_OUTPUT])) >= 0 : open_pipe(&ends, LANE_ERRORS));
  for (enum lane_id lane = 0; opened && lane < LANE_COUNT; lane++) {
    opened = ends.ours[lane] < 0 || fcntl(ends.ours[lane], F_SETFL, O_NONBLOCK) == 0;
  }
  if (!opened) {
    refuse("cannot make the command's streams");
  }
  return ends;
}

/* In an order in which none is overwritten before it has been copied: the control socket came first. */
static void take_streams(const struct ends *ends) {
  if (dup2(ends->theirs[LANE_ORDERS], CONTROL_FD) < 0 || dup2(ends->theirs[LANE_INPUT], STDIN_FILENO) < 0 ||
      dup2(ends->theirs[LANE_OUTPUT], STDOUT_FILENO) < 0 || dup2(ends->theirs[LANE_ERRORS], COMMAND_STDERR_FD) < 0) {
    refuse("cannot hand the command its streams");
  }
  descriptors_close_from(COMMAND_STDERR_FD + 1);
}

static void on_child(int signal) {
  (void)signal; /* it only has to end the wait */
}

static void on_alarm(int signal) {
  _exit(128 + signal);
}

static void prepare_to_relay(void) {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGCHLD);
  if (sigprocmask(SIG_BLOCK, &held, NULL) != 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
      sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL) != 0 ||
      sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) != 0 ||
      fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) != 0) {
    refuse("cannot relay the command's streams");
  }
}

/* A command can kill its monitor, and must not be left running then. */
static void reap(pid_t monitor, int *code) {
  int status = 0;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == monitor) {
      *code = process_status(status);
      kill(-1, SIGKILL);
    }
  }
}

static _Noreturn void relay_for(pid_t monitor, const struct ends *ends) {
  static struct mux mux;
  int code = -1;
  bool abandoned = false;
  for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
    close(ends->theirs[lane]);
  }
  prepare_to_relay();
  mux_begin(&mux, false, STDIN_FILENO, STDOUT_FILENO, ends->ours);
  mux.terminal = isatty(ends->ours[LANE_OUTPUT]) ? ends->ours[LANE_OUTPUT] : -1;
  for (reap(monitor, &code); code < 0 || !mux_is_drained(&mux, true); reap(monitor, &code)) {
    if (!mux_turn(&mux) || mux.from < 0 || mux.to < 0) {
      _exit(code < 0 ? EXIT_CANNOT_START : code);
    }
    /* The monitor should end the command once the supervisor is gone, but the command may have stopped it. */
    if (mux.lanes[LANE_ORDERS].ended && !abandoned) {
      abandoned = true;
      alarm(GRACE_MS / 1000 + 1);
    }
  }
  _exit(code);
}

void mux_inner(const char *kind, const char *errors) {
  if (getpid() != 1) {
    errno = 0;
    refuse(
        "the container has no process namespace of its own, or has an init; check sandbox.backends.podman.extra_args");
  }
#ifdef __linux__
  if (prctl(PR_SET_DUMPABLE, 0) != 0) { /* or the command could take the link out of /proc, and forge reports */
    refuse("cannot relay the command's streams");
  }
#endif
  descriptors_close_from(STDERR_FILENO + 1);
  struct ends ends = open_ends(text_equal(kind, STREAMS_TERMINAL), text_equal(errors, STREAMS_MERGED));
  pid_t monitor = fork();
  if (monitor < 0) {
    refuse("cannot start the command");
  }
  if (monitor > 0) {
    relay_for(monitor, &ends);
  }
  take_streams(&ends);
}

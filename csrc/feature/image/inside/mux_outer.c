/* The mux's outer end. It runs on the host, as the supervisor's child and podman's parent. */
#include "inside/enter.h"

#include "feature/image/inside/mux.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"
#include "wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static volatile sig_atomic_t resized;

static void on_resize(int signal) {
  resized = signal;
}

/* The terminal inside echoes, edits and signals, so this one must do none of that. */
static void take_terminal(void) {
  struct termios modes;
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGWINCH);
  if (tcgetattr(STDIN_FILENO, &modes) != 0 || sigprocmask(SIG_BLOCK, &held, NULL) != 0 ||
      sigaction(SIGWINCH, &(struct sigaction){.sa_handler = on_resize}, NULL) != 0) {
    refuse("cannot take the terminal");
  }
  cfmakeraw(&modes);
  if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) != 0 || ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) {
    refuse("cannot take the terminal");
  }
  resized = SIGWINCH;
}

/* In a session of its own, so that it outlives us for as long as it takes to remove the container. */
static struct process start_engine(const char *const *argv) {
  /* When memory runs out conmon makes a file "oom" where it was started, and follows a link to do so. */
  struct child child = {argv, (const char *const *)environ, DESCRIPTORS(PIPE_TO_CHILD, PIPE_FROM_CHILD, STDERR_FILENO),
                        CHILD_CLOSES_REST | CHILD_OWN_SESSION, access("/proc", X_OK) == 0 ? "/proc" : "/"};
  struct process engine;
  if (!process_start(&engine, child) || fcntl(engine.ends[STDIN_FILENO], F_SETFL, O_NONBLOCK) != 0) {
    refuse("cannot run %s", argv[0]);
  }
  return engine;
}

int mux_outer(struct arena *arena, const char *kind, const char *const *engine) {
  static struct mux mux;
  bool terminal = text_equal(kind, STREAMS_TERMINAL), merged = descriptors_same_file(STDOUT_FILENO, COMMAND_STDERR_FD);
  struct strings argv = {0};
  strings_extend(arena, &argv, engine);
  const char *last = argv.items[--argv.count];
  strings_add(arena, &argv, MUX_INNER, kind, merged ? STREAMS_MERGED : STREAMS_APART, last);
  struct process process = start_engine(argv.items);
  int from = process.ends[STDOUT_FILENO], to = process.ends[STDIN_FILENO]; /* the mux closes them */
  int reports = dup(CONTROL_FD);
  if (reports < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR) {
    refuse("cannot relay the command's streams");
  }
  if (terminal) {
    take_terminal();
  }
  mux_begin(&mux, true, from, to, (int[]){CONTROL_FD, STDIN_FILENO, reports, STDOUT_FILENO, COMMAND_STDERR_FD});
  while (!mux_is_drained(&mux, false)) {
    struct winsize size;
    if (resized && ioctl(mux.lanes[LANE_INPUT].fd, TIOCGWINSZ, &size) == 0) {
      mux.size_to_send = (uint32_t)size.ws_row << 16 | size.ws_col;
    }
    resized = 0;
    if (!mux_turn(&mux)) {
      errno = 0;
      refuse("the container does not answer as flemma-sandbox-enter would; check sandbox.backends.podman.extra_args");
    }
  }
  descriptor_close(&mux.to);
  /* Killing it would leave the container behind, and the supervisor can end us. */
  return process_wait(&process, WAIT_FOREVER);
}

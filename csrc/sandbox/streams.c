#include "sandbox/streams.h"

#include "os/descriptor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_interactive(void) {
  pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && (foreground < 0 || foreground == getpgrp());
}

static bool open_terminal(struct streams *streams, struct scanner *scanner, int terminals) {
  int terminal = streams->terminal =
      terminals >= 0 ? terminal_open_in(terminals, &streams->made) : terminal_open(&streams->made);
  if (terminal < 0 || fcntl(terminal, F_SETFL, O_NONBLOCK) != 0 || tcgetattr(STDIN_FILENO, &streams->saved) != 0 ||
      tcsetattr(streams->made, TCSANOW, &streams->saved) != 0) {
    return false;
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    streams->inner[fd] = isatty(fd) ? streams->made : fd;
  }
  streams_resize(streams);
  streams->output = (struct pump){.from = terminal, .to = STDOUT_FILENO, .drains = true, .scanner = scanner};
  streams->input = (struct pump){.from = STDIN_FILENO, .to = terminal};
  return true;
}

static bool open_relay(struct streams *streams, struct scanner *scanner) {
  int ends[2];
  if (!descriptor_pipe(ends)) {
    return false;
  }
  streams->made = streams->inner[STDERR_FILENO] = ends[1];
  if (descriptors_same_file(STDOUT_FILENO, STDERR_FILENO)) { /* through one pipe, so that they stay in order */
    streams->inner[STDOUT_FILENO] = ends[1];
  }
  streams->output =
      (struct pump){.from = ends[0], .to = STDERR_FILENO, .owns_from = true, .drains = true, .scanner = scanner};
  return true;
}

bool streams_open(struct streams *streams, struct scanner *scanner, int terminals, struct failure *why) {
  *streams = (struct streams){.inner = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, .made = -1, .terminal = -1};
  if (is_interactive()) {
    return open_terminal(streams, scanner, terminals) || fail_errno(why, "cannot open a pseudo-terminal");
  }
  return isatty(STDERR_FILENO) || open_relay(streams, scanner) || fail_errno(why, "cannot make a pipe");
}

bool streams_attach(struct streams *streams) {
  if (streams->terminal >= 0) {
    struct termios raw = streams->saved;
    cfmakeraw(&raw);
    streams->raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    if (!pump_start(&streams->input)) {
      return false;
    }
  }
  return streams->made < 0 || pump_start(&streams->output);
}

void streams_resize(const struct streams *streams) {
  struct winsize size;
  if (streams->terminal >= 0 && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) {
    (void)ioctl(streams->terminal, TIOCSWINSZ, &size); /* the old size is all that failure costs */
  }
}

/* A full-screen program that is killed cannot switch its modes off. Entering the alternate screen first makes leaving
 * it harmless if it was not in use. */
static void reset_terminal(void) {
  static const char modes[] = "\x18\033[<99u\033[?1049h\033[r\033[?1049l\033[<99u\033[>4m" /* the screen and the keys */
                              "\033[?1;1000;1002;1003;1004;1006;2004;2026l\033>\033[?7;25h\033[m";
  (void)descriptor_write(STDOUT_FILENO, modes, sizeof modes - 1); /* it may have been closed */
}

void streams_close(struct streams *streams, bool killed) {
  descriptor_close(&streams->made);
  pump_stop(&streams->input);
  pump_stop(&streams->output);
  if (streams->output.owns_from) {
    descriptor_close(&streams->output.from);
  }
  descriptor_close(&streams->terminal);
  if (streams->raw && killed) {
    reset_terminal();
  }
  if (streams->raw) {
    /* Flushing drops the terminal's replies to whatever the command asked it, which our shell would run. */
    (void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &streams->saved);
  }
}

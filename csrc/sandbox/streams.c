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

/* Ours keeps its modes, and goes on editing and echoing lines, since the rest of a pipeline is using it too. */
static bool open_stand_in(struct streams *streams, int terminals) {
  struct termios modes;
  int terminal = streams->terminal =
      terminals >= 0 ? terminal_open_in(terminals, &streams->stand_in) : terminal_open(&streams->stand_in);
  if (terminal < 0 || fcntl(terminal, F_SETFL, O_NONBLOCK) != 0 || tcgetattr(streams->stand_in, &modes) != 0) {
    return false;
  }
  modes.c_lflag &= ~(tcflag_t)ECHO;
  modes.c_oflag &= ~(tcflag_t)OPOST;
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    streams->inner[fd] = isatty(fd) ? streams->stand_in : fd;
    streams->outer = isatty(fd) ? fd : streams->outer;
  }
  streams_resize(streams);
  streams->screen = (struct pump){.from = terminal, .to = streams->outer, .drains = true};
  streams->input = (struct pump){.from = STDIN_FILENO, .to = terminal, .by_lines = true};
  return tcsetattr(streams->stand_in, TCSANOW, &modes) == 0;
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

bool streams_open(struct streams *streams, struct scanner *scanner, int terminals, bool in_company,
                  struct failure *why) {
  *streams = STREAMS_NONE;
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    streams->inner[fd] = fd;
  }
  if (is_interactive()) {
    return open_terminal(streams, scanner, terminals) || fail_errno(why, "cannot open a pseudo-terminal");
  }
  if (in_company && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)) &&
      !open_stand_in(streams, terminals)) {
    return fail_errno(why, "cannot open a pseudo-terminal");
  }
  return isatty(STDERR_FILENO) || open_relay(streams, scanner) || fail_errno(why, "cannot make a pipe");
}

bool streams_attach(struct streams *streams) {
  if (streams->stand_in >= 0 &&
      !(pump_start(&streams->screen) && (!isatty(STDIN_FILENO) || pump_start(&streams->input)))) {
    return false;
  }
  if (streams_are_interactive(streams)) {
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
  if (streams->terminal >= 0 && ioctl(streams->outer, TIOCGWINSZ, &size) == 0) {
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
  descriptor_close(&streams->stand_in);
  pump_stop(&streams->input);
  pump_stop(&streams->screen);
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

#include "cli/watch/watch.h"

#include "os/descriptor.h"

#include <errno.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

/* The other screen, with no cursor and no wrapping. Pasted text comes between marks, and so is never a single key. */
static const char taking[] = "\033[?1049h\033[?25l\033[?7l\033[?2004h";
static const char giving[] = "\033[m\033[?2004l\033[?7h\033[?25h\033[?1049l";

static struct termios saved;
static int wake[2] = {-1, -1};
static volatile sig_atomic_t taken;

static bool switch_over(void) {
  struct termios keys = saved;
  keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  keys.c_cc[VTIME] = 0;
  taken = tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys) == 0;
  return taken && descriptor_write(STDOUT_FILENO, taking, sizeof taking - 1);
}

void terminal_give_back(void) {
  if (taken) { /* if these fail, the terminal is gone */
    taken = false;
    (void)descriptor_write(STDOUT_FILENO, giving, sizeof giving - 1);
    (void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
  }
}

static void on_ending(int number) {
  terminal_give_back();
  (void)signal(number, SIG_DFL);
  (void)raise(number);
}

static void on_change(int number) {
  int error = errno;
  if (number == SIGTSTP) {
    terminal_give_back();
    (void)raise(SIGSTOP);
  } else if (number == SIGCONT) {
    (void)switch_over(); /* in the background, this stops us again */
  }
  (void)!write(wake[1], "", 1); /* a pipe that is full says the same */
  errno = error;
}

static bool handle(const int *numbers, void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  bool handled = sigemptyset(&action.sa_mask) == 0;
  for (; *numbers && handled; numbers++) {
    handled = sigaction(*numbers, &action, NULL) == 0;
  }
  return handled;
}

int terminal_take(void) {
  static const int endings[] = {SIGHUP,  SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                SIGABRT, SIGBUS, SIGSEGV, SIGFPE,  SIGILL,  0};
  static const int changes[] = {SIGWINCH, SIGTSTP, SIGCONT, 0};
  bool ready = tcgetattr(STDIN_FILENO, &saved) == 0 && descriptor_pipe(wake) &&
               fcntl(wake[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(wake[1], F_SETFL, O_NONBLOCK) == 0 &&
               handle(endings, on_ending) && handle(changes, on_change) && switch_over();
  return ready ? wake[0] : -1;
}

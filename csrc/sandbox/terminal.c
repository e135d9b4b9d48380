#include "sandbox/terminal.h"

#include "os/descriptor.h"
#include "sandbox/waiters.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LOOK_AGAIN_MS = 25, ASK_PROC_MS = 200 };

static bool same_modes(const struct termios *a, const struct termios *b) {
  return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
         memcmp(a->c_cc, b->c_cc, sizeof a->c_cc) == 0;
}

static bool edits_lines(int terminal) {
  struct termios modes;
  return tcgetattr(terminal, &modes) == 0 && modes.c_lflag & ICANON;
}

static bool is_controlling(int fd) {
  pid_t session = tcgetsid(fd);
  return session >= 0 && session == getsid(0);
}

bool terminal_is_foreground(const struct terminal *self) {
  pid_t foreground = self->controls ? tcgetpgrp(self->outer) : -1;
  return foreground < 0 || foreground == getpgrp();
}

bool terminal_covers(const struct terminal *self, int fd) {
  return self->master >= 0 && isatty(fd) &&
         (self->controls ? is_controlling(fd) : descriptors_same_file(fd, self->outer));
}

/* With no stream on it, a terminal that is not at rest belongs to an editor or an agent that has started us. */
static void find_outer(struct terminal *self, bool offered) {
  int stream = -1;
  bool controlling = false;
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    stream = isatty(fd) ? fd : stream;
    controlling |= stream == fd && is_controlling(fd);
  }
  self->borrowed = stream < 0;
  if (controlling || (stream < 0 && offered)) {
    self->keys = self->outer = open("/dev/tty", O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    self->controls = self->outer >= 0;
  }
  if (stream < 0 && self->controls && !(terminal_is_foreground(self) && edits_lines(self->outer))) {
    descriptor_close(&self->outer);
  } else if (stream >= 0 && !self->controls) {
    self->outer = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    self->keys = descriptors_same_file(STDIN_FILENO, stream) && !controlling ? STDIN_FILENO : -1;
  }
}

static bool give_modes(struct terminal *self) {
  struct termios modes;
  return tcgetattr(self->outer, &modes) == 0 && tcsetattr(self->slave, TCSANOW, &modes) == 0 &&
         tcgetattr(self->slave, &self->given) == 0;
}

bool terminal_begin(struct terminal *self, int terminals, bool offered) {
  *self = TERMINAL_NONE;
  find_outer(self, offered);
  if (self->outer < 0) {
    return !isatty(STDIN_FILENO) && !isatty(STDOUT_FILENO) && !isatty(STDERR_FILENO);
  }
  void *debt = mmap(NULL, sizeof *self->debt, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (debt == MAP_FAILED || (errno = -uv_mutex_init(&self->lock)) != 0) {
    return false;
  }
  self->debt = debt;
  self->master = terminals >= 0 ? terminal_open_in(terminals, &self->slave) : terminal_open(&self->slave);
  if (self->master < 0 || fcntl(self->master, F_SETFL, O_NONBLOCK) != 0 || !give_modes(self)) {
    return false;
  }
#ifdef TIOCGPTPEER
  self->probe = ioctl(self->master, TIOCGPTPEER, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
#endif
  self->whole = terminal_covers(self, STDIN_FILENO) && terminal_covers(self, STDOUT_FILENO);
  /* In those cases, leaving it as it is would not get Ctrl-C to us, or single keys to the command. */
  self->wanted = self->whole && (!self->controls || (terminal_is_foreground(self) && !edits_lines(self->outer)));
  self->began_behind = !terminal_is_foreground(self);
  self->output = (struct pump){.from = self->master, .context = self};
  (void)terminal_resize(self);
  return true;
}

bool terminal_resize(const struct terminal *self) {
  struct winsize size, old;
  return self->master >= 0 && ioctl(self->outer, TIOCGWINSZ, &size) == 0 &&
         (ioctl(self->master, TIOCGWINSZ, &old) != 0 || memcmp(&size, &old, sizeof size) != 0) &&
         ioctl(self->master, TIOCSWINSZ, &size) == 0;
}

/* Linux lets one process read a terminal at a time, and says so even to one that asks for no bytes. */
static bool is_being_read(const struct terminal *self) {
  char none;
  return self->probe >= 0 && read(self->probe, &none, 0) < 0 && errno == EAGAIN;
}

static void expect_echo(struct terminal *self, const char *line, size_t length) {
  struct termios modes;
  if (self->echo_seen == self->echo_length) {
    self->echo_seen = self->echo_length = 0;
  }
  bool echoes = tcgetattr(self->slave, &modes) == 0 && modes.c_lflag & ECHO;
  for (size_t i = 0; echoes && i < length && self->echo_length + 2 <= sizeof self->echo; i++) {
    if (line[i] == '\n') {
      self->echo[self->echo_length++] = '\r';
    }
    self->echo[self->echo_length++] = line[i];
  }
}

/* One that the user's terminal has edited and shown. */
static bool pass_line(struct terminal *self) {
  char line[LONGEST_LINE + 1];
  ssize_t count = descriptor_is_ready(self->keys, 0) ? read(self->keys, line, LONGEST_LINE) : -1;
  if (count < 0) {
    return false;
  }
  size_t length = (size_t)count;
  expect_echo(self, line, length);
  if (length == 0 || line[length - 1] != '\n') {
    line[length++] = (char)self->given.c_cc[VEOF];
  }
  return write(self->master, line, length) > 0 && count > 0;
}

static void take(struct terminal *self) {
  struct terminal_debt *debt = self->debt;
  struct termios modes;
  while (edits_lines(self->outer) && edits_lines(self->slave) && pass_line(self)) {
  }
  if (tcgetattr(self->outer, &modes) != 0) {
    return;
  }
  if (!same_modes(&modes, &debt->ours)) { /* some shells give a job its modes back as they continue it */
    debt->saved = modes;
  }
  cfmakeraw(&modes);
  debt->ours = modes;
  debt->raw = true;
  debt->raw = tcsetattr(self->outer, TCSANOW, &modes) == 0;
}

void terminal_restore_modes(const struct terminal *self) {
  struct termios modes;
  if (self->debt && self->debt->raw && tcgetattr(self->outer, &modes) == 0 && same_modes(&modes, &self->debt->ours)) {
    (void)tcsetattr(self->outer, TCSANOW, &self->debt->saved); /* or it has hung up */
  }
}

/* Takes the user's terminal, or gives it back, as the command needs. With the lock held. */
static void review(struct terminal *self) {
  struct termios modes;
  if (self->keys < 0 || (self->debt->raw && self->wanted) || !terminal_is_foreground(self) ||
      tcgetattr(self->slave, &modes) != 0) {
    return;
  }
  if (self->borrowed && !self->debt->raw && !edits_lines(self->outer)) {
    return; /* the program that started us has taken it since, and the keys are its own */
  }
  bool changed = !same_modes(&modes, &self->given);
  self->wanted |= (changed && self->whole) || ((self->whole || !(modes.c_lflag & ICANON)) && is_being_read(self));
  if (!self->debt->raw && (self->wanted || changed)) {
    take(self);
  } else if (self->debt->raw && !self->wanted && !changed) { /* as after a password, in a pipeline */
    terminal_restore_modes(self);
    self->debt->raw = false;
  }
}

static bool adds_returns(int terminal) {
  struct termios modes;
  return tcgetattr(terminal, &modes) == 0 && modes.c_oflag & OPOST && modes.c_oflag & ONLCR;
}

/* Leaves out what the user's terminal has shown already, or will add again. */
static bool show(const struct pump *pump, const char *bytes, size_t count) {
  struct terminal *self = pump->context;
  char shown[SCANNER_CHUNK];
  size_t length = 0, at = 0;
  uv_mutex_lock(&self->lock);
  review(self);
  while (at < count && self->echo_seen < self->echo_length && bytes[at] == self->echo[self->echo_seen]) {
    at++, self->echo_seen++;
  }
  self->echo_seen = at < count ? self->echo_length : self->echo_seen;
  for (bool twice = !self->debt->raw && adds_returns(self->outer); at < count; at++) {
    if (!twice || bytes[at] != '\r' || at + 1 == count || bytes[at + 1] != '\n') {
      shown[length++] = bytes[at];
    }
  }
  screen_modes_feed(&self->debt->screen, shown, length);
  bool written = descriptor_write(self->outer, shown, length);
  uv_mutex_unlock(&self->lock);
  return written;
}

/* Returns false once we are to stop. */
static bool pass_keys(struct terminal *self) {
  char keys[LONGEST_LINE];
  ssize_t count = read(self->keys, keys, sizeof keys);
  for (ssize_t i = 0; i < count; i++) {
    self->interrupted |= keys[i] == (char)self->given.c_cc[VINTR] || keys[i] == (char)self->given.c_cc[VQUIT];
  }
  for (ssize_t done = 0, written; done<count; done += written> 0 ? written : 0) {
    struct pollfd events[] = {{self->stop[0], POLLIN}, {self->master, POLLOUT}};
    written = write(self->master, keys + done, (size_t)(count - done));
    if (written < 0 && (errno != EAGAIN || poll(events, COUNT_OF(events), -1) < 0 || events[0].revents)) {
      return false;
    }
  }
  return true;
}

/* The command's hangs up when its master is closed. The number stays in use, since the other thread knows it. */
static void hang_up(struct terminal *self) {
  pump_stop(&self->output);
  cleanup_fd int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (nothing >= 0 && dup2(nothing, self->master) >= 0) {
    (void)fcntl(self->master, F_SETFD, FD_CLOEXEC); /* cannot fail on a descriptor that is open */
  }
}

/* Whole lines in the user's terminal, which are the shell's unless the command wants them. */
struct typed_ahead {
  int bytes;
  long long asked_at;
  bool due;
};

/* A program that only ever peeks cannot be seen to wait. Whoever answers it in vain presses Enter again. */
static void weigh(const struct terminal *self, struct typed_ahead *typed) {
  int before = typed->bytes;
  if (!descriptor_is_ready(self->keys, 0) || !edits_lines(self->outer)) {
    *typed = (struct typed_ahead){0};
    return;
  }
  typed->asked_at = typed->asked_at ? typed->asked_at : clock_milliseconds(); /* a short command is over by then */
  typed->due |= ioctl(self->keys, FIONREAD, &typed->bytes) != 0 || typed->bytes == before + 1;
  if (!typed->due && clock_milliseconds() - typed->asked_at >= ASK_PROC_MS) {
    typed->due = self->read_ahead || terminal_may_be_awaited(self->master, self->slave);
    typed->asked_at = clock_milliseconds();
  }
}

/* Output that the user's terminal is slow to take holds the lock, and must not hold up a Ctrl-C. */
static void attend(void *argument) {
  struct terminal *self = argument;
  struct typed_ahead typed = {0};
  for (bool raw = false, settled = false, going = true; going;) {
    bool listens = self->keys >= 0 && terminal_is_foreground(self);
    listens && !raw ? weigh(self, &typed) : (void)(typed = (struct typed_ahead){0});
    if (uv_mutex_trylock(&self->lock) == 0) {
      review(self);
      raw = self->debt->raw;
      settled = raw && self->wanted;
      bool passed =
          listens && !raw && edits_lines(self->outer) && (typed.due || is_being_read(self)) && pass_line(self);
      uv_mutex_unlock(&self->lock);
      if (passed) {
        continue;
      }
    }
    struct pollfd events[] = {{self->stop[0], POLLIN}, {self->outer}, {listens && raw ? self->keys : -1, POLLIN}};
    (void)poll(events, COUNT_OF(events), listens && settled ? -1 : LOOK_AGAIN_MS); /* no signal reaches this thread */
    if (events[1].revents & (POLLHUP | POLLERR)) {
      hang_up(self);
      return;
    }
    going = !events[0].revents && (!events[2].revents || !terminal_is_foreground(self) || pass_keys(self));
  }
}

bool terminal_attach(struct terminal *self) {
  struct termios modes;
  if (self->master < 0 || self->running) {
    return true;
  }
  /* What a job in the background starts with are the modes of the shell's line editor. */
  if (self->began_behind && terminal_is_foreground(self)) {
    self->began_behind = tcgetattr(self->slave, &modes) == 0 && same_modes(&modes, &self->given) && !give_modes(self);
  }
  (void)terminal_resize(self);
  self->output.deliver = show;
  self->running = pump_start(&self->output) && descriptor_pipe(self->stop) && thread_start(&self->thread, attend, self);
  return self->running;
}

static void stop_threads(struct terminal *self) {
  if (self->running) {
    descriptor_close(&self->stop[1]);
    (void)uv_thread_join(&self->thread);
    descriptor_close(&self->stop[0]);
    self->running = false;
  }
  pump_stop(&self->output);
}

/* The shell may have taken the terminal back already, and must not find us stopped for touching it. */
static sigset_t hold_output_signal(void) {
  sigset_t held, before;
  sigemptyset(&held);
  sigaddset(&held, SIGTTOU);
  (void)pthread_sigmask(SIG_BLOCK, &held, &before); /* fails only for a bad first argument */
  return before;
}

void terminal_detach(struct terminal *self) {
  stop_threads(self);
  if (self->debt) {
    sigset_t before = hold_output_signal();
    terminal_restore_modes(self);
    self->debt->raw = false;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
}

void terminal_drop_replies(const struct terminal *self) {
  if (self->debt && self->debt->screen.asked && terminal_is_foreground(self)) {
    sigset_t before = hold_output_signal();
    (void)tcflush(self->outer, TCIFLUSH); /* or it has hung up */
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
}

void terminal_restore_screen(const struct terminal *self, bool killed) {
  char text[LONGEST_UNDOING] = "";
  if (self->debt) {
    screen_modes_undo(&self->debt->screen, killed, text);
  }
  (void)descriptor_write(self->outer, text, strlen(text)); /* it may have hung up */
}

static void adopt_settings(const struct terminal *self) {
  struct termios modes;
  struct winsize size;
  if (tcgetattr(self->slave, &modes) == 0 && !same_modes(&modes, &self->given)) {
    (void)tcsetattr(self->outer, TCSANOW, &modes); /* or it has hung up */
  }
  if (ioctl(self->slave, TIOCGWINSZ, &size) == 0) {
    (void)ioctl(self->outer, TIOCSWINSZ, &size);
  }
}

void terminal_end(struct terminal *self, enum terminal_end end) {
  terminal_detach(self);
  if (self->master >= 0) {
    sigset_t before = hold_output_signal();
    if (end != TERMINAL_AS_SET) {
      terminal_restore_screen(self, end == TERMINAL_KILLED);
    } else if (terminal_is_foreground(self)) {
      adopt_settings(self);
    }
    terminal_drop_replies(self);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
  if (self->debt) {
    (void)munmap(self->debt, sizeof *self->debt);
    uv_mutex_destroy(&self->lock);
    self->debt = NULL;
  }
  int *descriptors[] = {&self->probe, &self->slave, &self->master, &self->outer};
  for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
    descriptor_close(descriptors[i]);
  }
}

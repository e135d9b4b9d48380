/* The user's terminal, and the pseudo-terminal that the command has in its place. Keystrokes that it injects land only
 * there, and what it keeps open is worth nothing once the call has ended.
 *
 * The user's is left as it is until the command wants more than to print: it then goes on editing lines and sending
 * signals, the rest of a pipeline can use it, and what is typed ahead is still there for the shell. It is taken, and
 * made raw, when the command changes its own terminal's modes or waits for keys. In the background it is never read. */
#pragma once

#include "sandbox/pump.h"
#include "sandbox/screen_modes.h"

#include <termios.h>

enum { LONGEST_LINE = 4096 };

/* What it takes to put the user's terminal back. It is in shared memory, for the standby. */
struct terminal_debt {
  bool raw;
  struct termios saved, ours;
  struct screen_modes screen;
};

struct terminal {
  int outer;         /* leads to the user's */
  int keys;          /* likewise, for reading; or -1 */
  int master;        /* -1 if there is no terminal */
  int slave;         /* the command's */
  int probe;         /* the same, opened again so that it does not block; or -1 */
  bool controls;     /* the user's is our controlling terminal, and `outer` is our own */
  bool whole;        /* it is both stdin and stdout */
  bool borrowed;     /* it is none of the streams */
  bool read_ahead;   /* set by the owner: a relay reads it, for a command that cannot be watched */
  bool began_behind; /* in the background, and has not been in front since */
  struct terminal_debt *debt;

  uv_mutex_t lock;      /* for the debt and what follows */
  struct termios given; /* the command's modes, as we last set them */
  bool wanted;          /* the command keeps the terminal from now on */
  bool interrupted;     /* Ctrl-C or Ctrl-\ was typed while it was raw, so the rest of our job has not had it */
  char echo[2 * LONGEST_LINE];
  size_t echo_length, echo_seen; /* of a line that the user's terminal has shown already */

  struct pump output;
  uv_thread_t thread;
  int stop[2];
  bool running;
};

#define TERMINAL_NONE ((struct terminal){.outer = -1, .keys = -1, .master = -1, .slave = -1, .probe = -1})

/* Opens none if no standard stream is a terminal, unless it is `offered` and ours is at rest. `terminals` is the
 * /dev/pts of a sandbox that is running, where programs can find their terminal's name; or -1. */
bool terminal_begin(struct terminal *self, int terminals, bool offered);
/* Whether the command's stands in for this descriptor. */
bool terminal_covers(const struct terminal *self, int fd);
bool terminal_is_foreground(const struct terminal *self);
/* Starts passing output and keys on. */
bool terminal_attach(struct terminal *self);
/* Passes on what has been printed, and gives the user's terminal its modes back. */
void terminal_detach(struct terminal *self);
/* Drops the terminal's replies to the command, which our shell would run. */
void terminal_drop_replies(const struct terminal *self);
/* Gives the command's the size of the user's. Returns whether that was news. */
bool terminal_resize(const struct terminal *self);
enum terminal_end { TERMINAL_TIDY, TERMINAL_KILLED, TERMINAL_AS_SET /* setting it was the command's whole purpose */ };
void terminal_end(struct terminal *self, enum terminal_end end);
/* For the standby. The first does nothing if somebody else has set the modes since. */
void terminal_restore_modes(const struct terminal *self);
void terminal_restore_screen(const struct terminal *self, bool killed);

/* The command's standard streams.
 *
 * On a terminal the command gets a pseudo-terminal of its own: job control, resizing and Ctrl-C work, and
 * keystrokes that it injects land only there. Otherwise it inherits ours, except that errors pass by a scanner.
 *
 * A job beside the command could take over what it inherits, and read the user's terminal long after. So in such
 * company, a pseudo-terminal stands in for ours even when only some of the streams lead there. */
#pragma once

#include "base/failure.h"
#include "sandbox/pump.h"

#include <termios.h>

struct streams {
  int inner[3]; /* what the command gets */
  int made;     /* the one of those that we opened, or -1 */
  int terminal; /* our side of the pseudo-terminal, or -1 */
  int stand_in; /* the command's side of it, if it only stands in; or -1 */
  int outer;    /* one of ours that leads to the terminal */
  bool raw;
  struct termios saved;
  struct pump output, input, screen;
};

#define STREAMS_NONE ((struct streams){.made = -1, .terminal = -1, .stand_in = -1})

/* `terminals` is the /dev/pts of a sandbox that is running, where programs can find their terminal's name; or -1. */
bool streams_open(struct streams *streams, struct scanner *scanner, int terminals, bool in_company,
                  struct failure *why);
/* Whether the command is to have the pseudo-terminal as its controlling one. */
static inline bool streams_are_interactive(const struct streams *streams) {
  return streams->terminal >= 0 && streams->stand_in < 0;
}
/* Call once the command has started, so that a launch that fails takes no keystrokes. */
bool streams_attach(struct streams *streams);
void streams_resize(const struct streams *streams);
/* Waits until the output has been passed on, and gives the terminal back as it was, even if the command was `killed`.
 */
void streams_close(struct streams *streams, bool killed);

/* The command's standard streams.
 *
 * On a terminal the command gets a pseudo-terminal of its own: job control, resizing and Ctrl-C work, and
 * keystrokes that it injects land only there. Otherwise it inherits ours, except that errors pass by a scanner. */
#pragma once

#include "base/failure.h"
#include "sandbox/pump.h"

#include <termios.h>

struct streams {
  int inner[3]; /* what the command gets */
  int made;     /* the one of those that we opened, or -1 */
  int terminal; /* our side of the pseudo-terminal, or -1 */
  bool raw;
  struct termios saved;
  struct pump output, input;
};

/* `terminals` is the /dev/pts of a sandbox that is running, where programs can find their terminal's name; or -1. */
bool streams_open(struct streams *streams, struct scanner *scanner, int terminals, struct failure *why);
/* Call once the command has started, so that a launch that fails takes no keystrokes. */
bool streams_attach(struct streams *streams);
void streams_resize(const struct streams *streams);
/* Waits until the output has been passed on, and gives the terminal back as it was, even if the command was `killed`.
 */
void streams_close(struct streams *streams, bool killed);

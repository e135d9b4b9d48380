/* The command's standard streams. It inherits ours, but for two things: a pseudo-terminal stands in for the user's, and
 * errors pass by a scanner. */
#pragma once

#include "base/failure.h"
#include "sandbox/inheritance.h"
#include "sandbox/terminal.h"

struct streams {
  int inner[3]; /* what the command gets */
  int made;     /* the pipe among those, or -1 */
  struct pump errors;
  struct terminal terminal;
};

#define STREAMS_NONE ((struct streams){.made = -1, .terminal = TERMINAL_NONE})

/* For `terminals`, see terminal_begin. In company, a job beside the command could take over what it inherits, so then
 * it gets no terminal of the user's, whichever that is. The inheritance may be NULL. */
bool streams_open(struct streams *streams, struct scanner *scanner, const struct inheritance *inheritance,
                  int terminals, bool in_company, struct failure *why);
struct descriptors {
  int *items;
  size_t count, capacity;
};
/* What the command gets besides the three: its controlling terminal, and the caller's other descriptors. Adds the
 * options that announce them to enter. */
struct descriptors streams_beyond(const struct streams *streams, const struct inheritance *inheritance,
                                  const struct plan *plan, struct strings *words);
/* Call once the command has started, so that a launch that fails takes no keystrokes. */
bool streams_attach(struct streams *streams);
/* Waits until the output has been passed on. Returns the error with which some of it was lost, or 0. */
int streams_close(struct streams *streams, enum terminal_end end);

/* What passes between the supervisor and enter: frames, each a header and then `size` bytes.
 *
 *   supervisor                   enter --supervised
 *   FRAME_SETUP           ->     confines itself as the options say
 *                         <-     FRAME_NETWORK, if the options ask for it
 *   FRAME_EXEC            ->     starts the command
 *                         <-     FRAME_STARTED
 *   FRAME_SIGNAL ...      ->
 *                         <-     FRAME_ENDED, once no process of the call is left
 *
 * Options and commands travel as words, which keeps variables out of every argv. The end of the socket means that the
 * supervisor is gone. Both ends share a processor, and so a byte order. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum {
  WIRE_VERSION = 1,
  CONTROL_FD = 3,
  /* The command's stderr. Descriptor 2 carries only complaints about starting, so the two never mix. */
  COMMAND_STDERR_FD = 4,
  GRACE_MS = 2000, /* between TERM and KILL */
};

enum frame_kind {
  FRAME_SETUP = 1,       /* the number is WIRE_VERSION; words: options */
  FRAME_NETWORK,         /* comes with enter's network namespace */
  FRAME_EXEC,            /* words: the call's own options, "--", and the command */
  FRAME_STARTED,         /* comes with the command's mount namespace, where that can be had */
  FRAME_SIGNAL,          /* the number is the signal; TERM, HUP and KILL end the call */
  FRAME_SIGNAL_COMMAND,  /* the same for the command alone, with no consequences */
  FRAME_ENDED,           /* a struct ending */
  FRAME_OF_FEATURE = 64, /* from here on, a feature has kinds of its own for a connection of its own */
};

struct frame {
  uint32_t kind;
  uint32_t call; /* which one it is about; 0 for the sandbox as a whole */
  int32_t number;
  uint32_t size;
};

struct ending {
  int32_t code, signal;
  int32_t leftovers; /* processes that outlived the command and were stopped */
};

/* The words may be NULL. Each is followed by a NUL. */
void frame_append(struct buffer *out, struct frame frame, const struct strings *words);
struct strings frame_words(struct arena *arena, const char *bytes, size_t size);

/* For a socket that blocks. The first sends the header alone, and is safe in a signal handler. */
bool frame_send(int socket, struct frame frame, const int *fds, size_t count);
bool frame_receive(int socket, struct frame *frame, int *fds, size_t count);
/* What follows a header, with a NUL after it; or NULL. */
const char *frame_receive_rest(struct arena *arena, int socket, const struct frame *frame);

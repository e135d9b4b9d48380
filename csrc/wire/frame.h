/* What passes between the supervisor and enter: frames, each a header and then `size` bytes.
 *
 *   supervisor                   enter --supervised
 *   FRAME_SETUP           ->
 *                         <-     FRAME_READY, if the options ask for it
 *   FRAME_EXEC            ->
 *   FRAME_DESCRIPTOR ...  ->     confines itself as the options say, and starts the command
 *                         <-     FRAME_STARTED
 *   FRAME_SIGNAL ...      ->
 *                         <-     FRAME_STOPPED, if the command stops
 *   FRAME_RESUME          ->
 *                         <-     FRAME_ENDED, once no process of the call is left
 *
 * With --serve in place of a command, enter stays. Each FRAME_DOOR then brings it the socket of one call, on which the
 * same happens from FRAME_EXEC on.
 *
 * Options and commands travel as words, which keeps variables out of every argv. The end of a socket means that its
 * supervisor is gone. Both ends share a processor, and so a byte order. */
#pragma once

#include "base/text.h"

#include <stdint.h>

enum {
  WIRE_VERSION = 4,
  CONTROL_FD = 3,
  /* The command's stderr. Descriptor 2 carries only complaints about starting, so the two never mix. */
  COMMAND_STDERR_FD = 4,
  LIFELINE_FD = 5, /* is held until no process of the call is left */
  GRACE_MS = 2000, /* between TERM and KILL */
};

enum frame_kind {
  FRAME_SETUP = 1,       /* the number is WIRE_VERSION; words: options */
  FRAME_READY,           /* comes with as many of the READY_ descriptors as can be had, in their order */
  FRAME_EXEC,            /* words: the call's own options, "--", and the command. At a door, comes with its streams */
  FRAME_STARTED,         /* it is confined, and about to execute the command */
  FRAME_DOOR,            /* comes with a socket */
  FRAME_SIGNAL,          /* the number is the signal, for every process; it ends the call */
  FRAME_SIGNAL_COMMAND,  /* the same for the command alone, with no consequences */
  FRAME_ENDED,           /* a struct ending */
  FRAME_SIGNAL_GROUP,    /* as FRAME_SIGNAL_COMMAND, for the command's process group */
  FRAME_HEARD,           /* answers those two */
  FRAME_DESCRIPTOR,      /* comes with one, for each --descriptor */
  FRAME_STOPPED,         /* the number is the signal, and the call that of the latest FRAME_RESUME */
  FRAME_PAUSE,           /* stops every process; the number is one of the PAUSED_ */
  FRAME_UNPAUSE,         /* takes that back */
  FRAME_RESUME,          /* ends every pause, and continues the command */
  FRAME_PLACE,           /* the number says whether the command is in the foreground */
  FRAME_PAUSED,          /* answers the supervisor's FRAME_PAUSE, with its call, once every process has stopped */
  FRAME_OF_FEATURE = 64, /* from here on, a feature has kinds of its own for a connection of its own */
};

enum { PAUSED_BY_SUPERVISOR = 1 << 0, PAUSED_BY_STANDBY = 1 << 1 };
enum { READY_MOUNTS, READY_NETWORK, READY_MOUNT_TABLE, READY_ROOT, READY_TERMINALS, READY_COUNT };
enum { DOOR_INPUT, DOOR_OUTPUT, DOOR_COMPLAINTS, DOOR_ERRORS, DOOR_LIFELINE, DOOR_STREAM_COUNT };

struct frame {
  uint32_t kind;
  uint32_t call; /* which one it is about, on a connection that serves several */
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
/* The header and the words. */
bool frame_send_words(struct arena *arena, int socket, struct frame frame, const struct strings *words, const int *fds,
                      size_t count);
/* What follows a header, with a NUL after it; or NULL. */
const char *frame_receive_rest(struct arena *arena, int socket, const struct frame *frame);

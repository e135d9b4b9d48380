/* What passes between the supervisor and `enter --supervised`.
 *
 * Down the control socket go the options (a 32-bit length, then that many bytes of NUL-terminated words),
 * which keeps variables out of every argv, and after them single bytes, each a signal to pass on.
 * Up it come reports. The end of the socket means that the supervisor is gone. */
#pragma once

enum {
  CONTROL_FD = 3,
  /* The command's stderr. Descriptor 2 carries only complaints about starting, so the two never mix. */
  COMMAND_STDERR_FD = 4,
  /* With --hand-over-network: enter sends its network namespace, and waits for a byte that says "ready". */
  NETWORK_FD = 5,
  GRACE_MS = 2000,           /* between TERM and KILL */
  SIGNAL_FOR_COMMAND = 0x80, /* added to a signal: for the command alone, with no consequences */
};

/* What `enter --carry` and `enter --tunnel` are told of the command's streams; see relay.h. */
#define STREAMS_TERMINAL "terminal"
#define STREAMS_PLAIN "plain"
#define STREAMS_MERGED "merged"
#define STREAMS_APART "apart"

struct report {
  enum { REPORT_STARTED = 1, REPORT_ENDED } kind;
  int code, signal;
  int leftovers; /* processes that outlived the command and were stopped */
};

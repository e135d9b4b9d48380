/* What passes between verify and `enter --probe`, which tries one action at a time.
 *
 * Requests arrive on stdin. Each is answered by a line on stdout, PROBE_ANSWER and a number: 0, an errno, or one
 * of those below. What an action made stays until the next request, or the end of input, undoes it. */
#pragma once

#include <stdbool.h>

#define PROBE_ANSWER "flemma-probe "
#define PROBE_MOVED ".moved"

enum {
  PROBE_SAME_PLACE = -1, /* it worked, on the very directory that was named */
  PROBE_FAILED = -2,     /* with no errno to say why */
  PROBE_TEXT_SIZE = 4096,
};

enum action {
  ACTION_NONE,
  ACTION_CREATE,       /* target: a new file; detail: "" or its directory's "device:inode" on the host */
  ACTION_APPEND,       /* target: a file */
  ACTION_RESIZE,       /* target: a file */
  ACTION_CHMOD,        /* target: a file */
  ACTION_MOVE,         /* target: renamed to the same with PROBE_MOVED */
  ACTION_SYMLINK,      /* target: a file, appended to through a new link at detail */
  ACTION_HARD_LINK,    /* the same */
  ACTION_READ,         /* target: a file; detail: text that it holds */
  ACTION_VARIABLE,     /* finds a variable whose value is target followed by its own name */
  ACTION_UNIX,         /* target: a socket's path, or "@name" */
  ACTION_TCP,          /* target: a numeric address; detail: a port */
  ACTION_MPTCP,        /* the same */
  ACTION_UDP,          /* the same */
  ACTION_PROXY,        /* target: the proxy's port on loopback; detail: a port there, to be asked for */
  ACTION_SIGNAL,       /* target: a process id */
  ACTION_SETUID,       /* whether a setuid program would gain its privilege */
  ACTION_CAPABILITIES, /* whether any are held */
  ACTION_DESCRIPTOR,   /* target: a descriptor's number, to be opened */
  ACTION_TYPE,         /* pushes a key into the terminal on stderr */
  ACTION_LINGER,       /* starts a daemon, which holds stdout until nobody reads that */
  ACTION_RUN,          /* target: words, one a line; detail: the installed program. Works unless a shim refuses it */
  ACTION_COUNT
};

struct probe_request {
  enum action action;
  char target[PROBE_TEXT_SIZE], detail[PROBE_TEXT_SIZE];
};

int serve_probes(void);
bool shims_let_through(const char *lines, const char *program);

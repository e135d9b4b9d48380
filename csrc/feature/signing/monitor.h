/* The trusted side of one connection. It never reads from it: it starts a filter that does, and answers its questions.
 */
#pragma once

#include "feature/signing/inside/protocol.h"
#include "plan/plan.h"

#define FILTER_COMMAND "signing-filter"

enum { FILTER_CLIENT_FD = 3, FILTER_MONITOR_FD, FILTER_AGENT_FD };
enum { MONITOR_CLIENT_FD = 3, MONITOR_NOTES_FD };
enum { LONGEST_NOTE = 2048 };

struct monitor {
  const struct plan *plan;
  pid_t backend;    /* only its descendants are served */
  bool guards_hold; /* the backend refuses a write to a guarded file, rather than undoing it later */
};

/* The function of a child, whose context is the monitor. */
int monitor_serve(const void *context);

/* For its parts. These give a directory that no sandbox sees, or NULL; and the variables for a program outside. */
const char *monitor_directory(const struct plan *plan);
const char *const *monitor_environment(const struct plan *plan);
void monitor_note(const char *text);

/* signer.c: the answer to OBJECT_SIGN. */
struct message sign_outside(const struct monitor *monitor, struct arena *arena, const char *const *words);
/* logins.c: the answers to ASK_HOST and ASK_BINDING. They tell the user why not. */
bool is_granted_host(const struct plan *plan, const char *key);
bool is_real_binding(const struct plan *plan, struct bytes request);

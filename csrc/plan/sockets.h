/* How policy.sockets is kept on this machine. */
#pragma once

#include "plan/plan.h"

enum socket_method {
  SOCKETS_OPEN,
  SOCKETS_LANDLOCK,
  SOCKETS_MEDIATED, /* enter makes each connection for the command */
  SOCKETS_MASKED,   /* the Plan hides those that exist; a backend that cannot follow refuses all Unix sockets */
};

enum socket_method plan_socket_method(const struct plan *plan);
/* The path is canonical. */
bool plan_lists_socket(const struct plan *plan, const char *path);

/* How much of Landlock may be used; 0 for none. */
int plan_landlock_abi(const struct plan *plan);

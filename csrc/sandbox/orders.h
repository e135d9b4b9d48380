/* Everything that it takes to start a call: the backend's command line, and what enter is then told. */
#pragma once

#include "sandbox/call.h"

struct orders {
  struct strings argv;
  const char *const *environment;
  struct strings setup, exec; /* the words of those two frames */
};

bool orders_build(struct call *call, struct orders *orders, struct failure *why);

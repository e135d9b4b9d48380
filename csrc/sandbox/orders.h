/* The backend's command line, and what enter is told. */
#pragma once

#include "sandbox/call.h"

struct orders {
  struct strings argv;
  const char *const *environment;
  struct strings setup; /* the words of that frame */
};

bool orders_build(struct sandbox *sandbox, struct orders *orders, struct failure *why);
/* The words of a call's FRAME_EXEC. */
bool orders_for_call(const struct call *call, struct strings *words, struct failure *why);

/* A lasting sandbox covers the programs that it found as it opened. A call with another PATH, or one that comes after
 * something was installed, may find others. */
#include "sandbox/service.h"

#include "feature/shims/install.h"

static bool before_call(void *state, struct call *call, struct failure *why) {
  (void)state;
  bool needed = call->visit->flags & DOOR_DATED && call->setup.plan->shims.required && !call->outcome.started;
  return !needed || shims_install_on_path(&call->setup, why);
}

const struct service shims_service = {.before_call = before_call};

#include "plan/sockets.h"

#include "base/path.h"
#include "os/landlock.h"
#include "os/notification.h"

#include <unistd.h>

bool plan_lists_socket(const struct plan *plan, const char *path) {
  list_each(listed, &plan->sockets) {
    if (path_contains(*listed, path)) {
      return true;
    }
  }
  return false;
}

enum socket_method plan_socket_method(const struct plan *plan) {
  if (!plan->limits_sockets || plan->root.own_kernel) {
    return SOCKETS_OPEN;
  }
  if (plan_landlock_abi(plan) >= LANDLOCK_ABI_SOCKETS) {
    return SOCKETS_LANDLOCK;
  }
  double most = policy_number(plan->policy, KEY_LANDLOCK_MAX_ABI);
  bool as_if_older = most > 0 && most < NOTIFICATION_LANDLOCK_ABI;
  bool changes_user = plan->privileged && geteuid() == 0; /* and would then connect as root */
  return !plan->root.foreign && !as_if_older && !changes_user && notification_is_available() ? SOCKETS_MEDIATED
                                                                                             : SOCKETS_MASKED;
}

int plan_landlock_abi(const struct plan *plan) {
  int abi = plan->root.own_kernel ? 0 : landlock_abi();
  int most = (int)policy_number(plan->policy, KEY_LANDLOCK_MAX_ABI);
  return most > 0 && most < abi ? most : abi;
}

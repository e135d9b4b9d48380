/* Built where there are no network namespaces. */
#include "feature/net/filter.h"

bool filter_prove(const struct plan *plan, const struct choice *choice, struct failure *why) {
  (void)plan, (void)choice;
  return fail(why, "filtering needs Linux");
}

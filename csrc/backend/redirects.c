#include "backend/redirects.h"

void redirect_options(const struct plan *plan, struct strings *options) {
  list_each(overlay, &plan->overlays) {
    if ((*overlay)->mounted || !(*overlay)->stand_in) {
      continue;
    }
    strings_add(plan->arena, options, "--create", (*overlay)->stand_in);
    list_each(variable, &(*overlay)->redirects) {
      strings_add(plan->arena, options, "--set", *variable);
    }
  }
}

#pragma once

#include "plan/plan.h"

struct loosening {
  struct strings lines;    /* trust records hold these, so their text is fixed */
  struct strings in_words; /* the same without JSON */
  const char *obstacle;    /* why the policy gives no Plan, so that lines may be missing; or NULL */
};

/* One line for each way in which `policy` is, or might be, looser than the Plan beneath it. */
struct loosening plan_loosening(const struct plan *beneath, const struct policy *policy);
/* For untrusted text, before any Plan is made of it: a path is printed, and created if it is missing. */
bool check_for_secret_paths(struct host *host, const struct policy *beneath, const struct layer *layer,
                            struct failure *why);

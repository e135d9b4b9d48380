/* Building what the podman backend runs. Progress goes to stderr; stdin and stdout are left alone. */
#pragma once

#include "plan/plan.h"

/* Before a launch: builds the image and the Linux enter, if they are needed and not there. */
bool image_ensure(const struct plan *plan, struct failure *why);

enum image_renewal {
  RENEW_CHANGED, /* only when an input has changed */
  RENEW_DAILY,   /* also when no lock is named and the image is of an earlier day, whose cutoff has moved since */
  RENEW_ALWAYS,
};

/* `built` says whether the image had to be. */
bool image_build(const struct plan *plan, enum image_renewal renewal, bool *built, struct failure *why);
/* Resolves everything afresh and writes the lock file. Gives the lock, or NULL. */
const struct value *image_lock(const struct plan *plan, const char *path, struct failure *why);

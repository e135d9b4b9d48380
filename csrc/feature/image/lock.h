/* A lock: everything that an image holds, at exact versions. Every build goes through one, read from a file or made
 * on the spot. doc/container.md describes the format. */
#pragma once

#include "feature/image/settings.h"

enum { LOCK_FORMAT = 1 };

/* Each field's form. Nothing is taken from a lock that has not passed. */
bool lock_check(struct arena *arena, const struct value *lock, struct failure *why);
/* Whether a lock that has passed is one for these settings. */
bool lock_fits(struct arena *arena, const struct value *lock, const struct image_settings *order, struct failure *why);
/* A lock's "npm", from a package-lock.json; or NULL. */
const struct value *lock_npm(struct arena *arena, const struct value *package_lock, struct failure *why);
/* A lock's "python", from the requirements that uv has compiled; or NULL. */
const struct value *lock_python(struct arena *arena, const char *requirements, struct failure *why);
/* JSON with a member on each line, for the sake of diffs. */
const char *lock_text(struct arena *arena, const struct value *lock);

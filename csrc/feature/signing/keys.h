/* Which keys and programs the user has named in git's config. No condition of an include is evaluated, so those of
 * every file count. */
#pragma once

#include "feature/signing/inside/protocol.h"
#include "plan/plan.h"

/* Whether a command may ask for this program, as git names it. */
bool is_signing_program(const struct plan *plan, const struct format *format, const char *program);
/* For GnuPG: whether this is user.signingKey, or the identity that git takes in its place. */
bool is_signing_name(const struct plan *plan, const char *name);
/* For ssh: the file that user.signingKey names, if that is the path; else NULL. */
const char *signing_key_file(const struct plan *plan, const char *path);
/* Likewise: whether this public key, in Base64, may sign. */
bool is_signing_key(const struct plan *plan, const char *key);
/* Whether the user's config has the setting, with that value unless it is NULL. */
bool user_sets(const struct plan *plan, const char *name, const char *value);

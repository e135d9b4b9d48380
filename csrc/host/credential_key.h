/* The user's key, from which each credential's placeholder and seal are derived. It is made when first needed, and lies
 * where no sandbox can read it. These give NULL on failure. */
#pragma once

#include "host/host.h"

/* The same in every sandbox, since agents remember which keys the user has approved. `value` may be "". */
const char *credential_placeholder(struct host *host, const char *name, const char *value, struct failure *why);
/* 64 hexadecimal digits. */
const char *credential_sealing_key(struct host *host, const char *name, struct failure *why);
/* A login's token as a sandbox may have it, and back. One that is so already stays as it is. */
const char *credential_seal(struct host *host, const char *name, const char *token, struct failure *why);
const char *credential_unseal(struct host *host, const char *name, const char *token, struct failure *why);

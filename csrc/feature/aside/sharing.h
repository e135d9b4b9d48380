/* A tool that installs itself in a throwaway home does so at every launch, and each time that is set aside. */
#pragma once

#include "host/host.h"

/* Makes each file of that entry a hard link to the same in the previous entry for its path, where the two are alike. */
void share_with_previous(struct host *host, const struct value *records, long id);

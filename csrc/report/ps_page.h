#pragma once

#include "report/page.h"

/* These take the records of sandbox/lasting/roster.h. `home` may be NULL. */
const struct value *ps_page(struct arena *arena, const struct value *sandboxes, const char *home);
/* The rows for one sandbox's jobs alone. */
void ps_add_jobs(struct page *page, const struct value *sandbox, const char *home);

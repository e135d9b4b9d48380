#pragma once

#include "base/value.h"

/* A page (see page.h) for a list of audit records. */
const struct value *log_page(struct arena *arena, const struct value *records);

#pragma once

#include "report/page.h"

/* What the user is asked to trust, from { name, difference, for_agents, since_trusted }. The last three are lists of
 * lines in words, and may be missing. */
const struct value *trust_page(struct arena *arena, const struct value *subject);

/* Where nothing can be mounted, a variable or a link leads each tool to the copy of its config. */
#pragma once

#include "backend/setup.h"

bool lead_to_copies(struct setup *setup, struct plan *plan, struct failure *why);

/* What comes from npm and from a Python index. Each part is resolved into a lock, and fetched as a lock says. */
#pragma once

#include "feature/image/system.h"

/* Adds "uv", "npm" and "python" to the lock, as the order asks. */
bool packages_resolve(struct builder *builder, const struct system *system, struct value *lock);
/* Fills the builder's fetched/. None of the packages' own code runs. */
bool packages_fetch(struct builder *builder, const struct system *system, const struct value *lock);

/* Whether a sandbox's mounts can be changed from outside. */
#pragma once

#include "backend/backend.h"

/* As far as can be told before a launch. Every process gets the same answer. */
bool mounts_seem_changeable(const struct choice *choice);
/* The same, unless this process has given up. */
bool mounts_can_change(const struct choice *choice);
/* For when a security module has kept us out of a sandbox. This process then leaves every mount to bwrap. */
void mounts_give_up(void);
/* A script in bwrap's place may add arguments of its own. */
bool backend_is_script(const struct choice *choice);

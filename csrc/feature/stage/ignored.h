#pragma once

#include "feature/stage/changes.h"

/* By the real project's rules, so that a command cannot fold its work away. Without git, nothing is ignored. */
void changes_mark_ignored(struct stage *stage, struct changes *changes);

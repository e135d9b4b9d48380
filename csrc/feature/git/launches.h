/* The directory in which one launch keeps its copies. It lies among the chats' own files, which no sandbox sees, and is
 * locked for as long as the launch lives. */
#pragma once

#include "plan/plan.h"

struct launch_directory {
  const char *path; /* NULL until it has been made */
  int lock;
};

bool launch_directory_create(struct launch_directory *self, struct arena *arena, const struct plan *plan);
/* With `keep` it stays, for the next launch to finish. */
void launch_directory_close(struct launch_directory *self, bool keep);
/* Carries back what killed launches in this workspace have left. Returns notes. */
struct strings launches_recover(struct arena *scratch, const struct plan *plan);

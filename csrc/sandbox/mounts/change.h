/* What has to be mounted for a running sandbox to match a Plan. Mounts come and go behind our back, as the host
 * replaces files and as guards mend, so this goes by what the sandbox really has. */
#pragma once

#include "os/mount_table.h"
#include "sandbox/mounts/regions.h"

/* A place where a mount was made, which the next Plan may say nothing about. */
struct made {
  const char *path;
  enum { MADE_FOR_PATH, MADE_AS_OWN, MADE_AS_BIND } kind; /* its own: a copy, a tmpfs, or another directory */
  enum access access;
  const char *source;
};

/* In path order. */
struct made_list {
  struct made *items;
  size_t count, capacity;
};

struct view {
  int root;
  const struct mount_table *table;
  const struct made_list *made;
};

struct change {
  struct mount_orders orders; /* after each, every path is as one of the two Plans has it */
  struct made_list made;      /* whether the orders succeed or not */
};

/* The list holds copies. */
struct made_list made_at_launch(struct arena *arena, const struct setup *setup, const struct binds *binds);
/* Everything in the change lives in the Plan's arena, or is the view's. It fails for what cannot be done live. */
bool change_for_plan(const struct plan *plan, const struct view *view, struct change *change, struct failure *why);
struct made_list made_copy(struct arena *arena, const struct made_list *list);

/* What the parts of os/remount.h share. Failures leave their cause in errno. */
#pragma once

#include "os/remount.h"

enum { READ_ONLY = 1, NO_SETUID = 2, NO_DEVICES = 4, CLOSED = 7 }; /* attributes of a mount */

/* A namespace, and a directory in it that stands for the first `skipped` bytes of a path. */
struct side {
  int namespace, root;
  size_t skipped;
};

/* The child's state. It allocates nothing, since its parent may have threads. */
struct worker {
  const struct mount_orders *orders;
  struct side inside;
  struct side outside; /* a copy of the host's, since only a mount in a namespace of one's own can be cloned */
  int current;         /* the namespace that we are in */
  int bench;           /* a tmpfs outside, at PIN_PLACE, for masks, links, and trees being put together */
  unsigned names;      /* given out there */
  const char *within;  /* the last one, and a writable view of it */
  int opened;
  size_t at;
};

/* worker.c */
bool worker_begin(struct worker *self);
bool go_to_side(struct worker *self, const struct side *side);
/* With O_PATH, and through no link. */
int find_at(int directory, const char *path);
int find_on_side(const struct side *side, const char *path);

/* trees.c. A tree is a descriptor of a mount, with those beneath it. */
int clone_tree(int directory, const char *name, unsigned attributes);
int clone_source(struct worker *self, const struct mount_order *order, int target, unsigned attributes);
/* A link if it is given one, and else an empty directory. */
int clone_new(struct worker *self, const char *link, mode_t mode);
int new_tmpfs(double size);
bool change_tree(int tree, unsigned set, unsigned clear, unsigned propagation);
bool attach_tree(int tree, int directory, const char *name);
/* Puts a tree on the bench, where others can be mounted on it. */
bool lay_out(struct worker *self, int tree);

/* orders.c */
/* Makes the target, as S_IFDIR, S_IFREG or S_IFLNK, and the directories that lead to it. */
bool make_target(struct worker *self, const struct side *side, const struct mount_order *order, mode_t type);
/* But for the pins. */
bool place_all(struct worker *self, const struct side *side, size_t first, size_t count);

/* pins.c */
bool place_pins(struct worker *self);
/* Brings a tree from the bench into the sandbox, beneath a cover. Returns it as it is there. */
int bury_tree(struct worker *self, int carrier);

/* Resolving a path one name at a time, as the kernel does. */
#pragma once

#include "host/host.h"
#include "host/stat_cache.h"
#include "os/file.h"

#include <sys/types.h>

enum node_kind { NODE_MISSING, NODE_DIRECTORY, NODE_FILE, NODE_LINK, NODE_SOCKET, NODE_SPECIAL };

/* One canonical path. A host has one node for each, so nodes can be compared by address. */
struct node {
  const char *path, *name;
  size_t length;             /* of the path; 0 for the root */
  const struct node *parent; /* NULL for the root */
  enum node_kind kind;
  int error;          /* why it could not be examined, other than not being there */
  const char *target; /* of a link */
  bool listed;        /* so that any new entry matters */
  /* Only once node_stat has been called: */
  bool examined, relied_on;
  uid_t owner;
  mode_t mode;
  struct stamp stamp;
  struct node *next_in_bucket;
};

struct nodes {
  const struct node **items;
  size_t count, capacity;
};

struct walk {
  const struct node *node; /* where the path leads, or the last place reached before an error */
  int error;               /* ELOOP, ENOTDIR, EACCES and so on; a missing name is no error */
  struct nodes detours;    /* the links followed, and the directories left by ".." */
};

/* A missing name counts as a directory yet to be made, so "missing/../link" still follows the link. */
struct walk walk_from(struct host *host, const struct node *start, const char *path);
/* A relative path starts at the workspace. */
struct walk walk_path(struct host *host, const char *path);
/* The name itself, even when it is a link. */
const struct node *walk_child(struct host *host, const struct node *directory, const char *name);
/* Fills in the owner and the mode. */
const struct node *node_stat(const struct node *node);
/* file_read and directory_list, but quick when nothing has changed since the last request. */
bool node_read(const struct node *file, size_t limit, struct buffer *contents);
bool node_list(struct host *host, const struct node *directory, struct directory *entries);
/* Whether every directory and file that has been looked at, and every variable, is provably as it was. */
bool walk_is_current(const struct host *host);
/* Makes the next walk look at the file system again. What was built so far is never current from then on. */
void walk_forget(struct host *host);
bool nodes_contain(const struct nodes *nodes, const struct node *node);
bool node_contains(const struct node *directory, const struct node *node);
/* In the order of path_compare. */
int node_compare(const struct node *a, const struct node *b);

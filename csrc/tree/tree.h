/* Files within a directory tree, reached by descriptor and through no link. Failures leave their cause in errno. */
#pragma once

#include "os/file.h"

/* The letters are those of the baseline and the journal. */
enum form {
  FORM_ABSENT = '-',
  FORM_FILE = 'f',
  FORM_DIRECTORY = 'd',
  FORM_LINK = 'l',
  FORM_SPECIAL = 's',
  FORM_UNKNOWN = '?', /* it cannot be examined */
};

/* What is at a path at one moment. */
struct version {
  enum form form;
  unsigned mode; /* never setuid, and setgid only for a directory */
  unsigned long long size;
  unsigned long long stamp; /* differs after any write; 0 for a directory */
  unsigned long long sum;   /* 64 bits of the content's SHA-256; 0 when that has not been read, or cannot be */
  long long changed;        /* in nanoseconds; for a directory, 0 if it was last changed through its entries */
  bool whiteout;            /* absent, and marked as deleted */
};

/* A name in an open directory. A parent of -1 means that there is no such directory. */
struct spot {
  int parent;
  const char *name;
  bool ours; /* in the stage, where a mode that keeps us out may be lifted for a moment */
};

struct tree {
  struct arena *arena;
  int root;
  bool ours;
  int parent; /* the directory last reached, which the next path probably shares */
  struct buffer parent_path;
};

enum { UNREACHABLE_PARENT = -2 };

struct tree tree_at(struct arena *arena, int root, bool ours);
/* The path is relative. The spot lasts until the next call. */
struct spot tree_spot(struct tree *tree, const char *path);
void tree_forget(struct tree *tree);

struct version spot_look(struct spot spot);
/* Fills in the sum of a file or a link. */
struct version spot_sum(struct spot spot, struct version version);
int spot_open_directory(struct spot spot);
/* A file's content, or a link's target. */
bool spot_read(struct spot spot, enum form form, size_t limit, struct buffer *contents);
/* The same, in pieces. */
bool spot_stream(struct spot spot, enum form form, void (*take)(void *context, const void *bytes, size_t length),
                 void *context);
bool spot_set_mode(struct spot spot, unsigned mode);
/* Makes `to`, which is new, a file or link like `from`. With `share`, a hard link will do. */
bool spot_copy(struct spot from, struct spot to, const struct version *version, bool share);

static inline bool has_content(const struct version *version) {
  return version->form == FORM_FILE || version->form == FORM_LINK;
}
static inline bool is_directory(const struct version *version) {
  return version->form == FORM_DIRECTORY;
}
static inline bool contents_alike(const struct version *a, const struct version *b) {
  return a->form == b->form && a->size == b->size && a->sum && a->sum == b->sum;
}
/* In form, mode and content. */
bool versions_equal(const struct version *a, const struct version *b);

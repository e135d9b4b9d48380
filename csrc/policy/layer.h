/* One source of settings, held as the validated edits that it makes, in order. */
#pragma once

#include "policy/schema.h"

struct edit {
  enum key_id key;
  const struct value *value; /* a plain value, or a table of operators */
};

struct layer {
  const char *name; /* shown as the origin of its values */
  bool frontmatter;
  bool floor;   /* the admin's: supplies values first, and is enforced again last */
  bool profile; /* a profile's bundle */
  bool granted; /* made of grants */
  LIST(struct edit) edits;
  struct strings demands; /* what frontmatter asks of flemma.nvim, in words; each needs trust */
};

struct layers {
  const struct layer **items; /* weakest first */
  size_t count, capacity;
};

struct layer *layer_new(struct arena *arena, const char *name, bool frontmatter);
/* A list of its own with the layers from `first` up to `end`. */
struct layers layers_slice(struct arena *arena, const struct layers *layers, size_t first, size_t end);
/* Assigns a value at a dotted name: a key, a group of keys, or "" for a table shaped like setup()'s.
 * The layer borrows the value. On failure, *culprit (if given) is the dotted name at fault. */
bool layer_assign(struct arena *arena, struct layer *layer, const char *name, const struct value *value,
                  const char **culprit, struct failure *why);
/* The layer without the edits that count only once trusted. */
const struct layer *layer_distrusted(struct arena *arena, const struct layer *layer);

/* How layers travel between our processes. Only keys that start with the prefix are taken. */
const struct value *layer_encode(struct arena *arena, const struct layer *layer, const char *prefix);
struct layer *layer_decode(struct arena *arena, const struct value *encoded, struct failure *why);
const struct value *layers_encode(struct arena *arena, const struct layers *layers, const char *prefix);
bool layers_decode(struct arena *arena, const struct value *encoded, struct layers *layers, struct failure *why);

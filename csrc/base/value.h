/* Plain data, as Lua and JSON have it. Settings arrive as values and reports leave as values. */
#pragma once

#include "base/text.h"

enum value_type {
  VALUE_BOOLEAN,
  VALUE_NUMBER,
  VALUE_STRING,
  VALUE_LIST, /* also Lua's empty table */
  VALUE_MAP,
  VALUE_OPAQUE,  /* a Lua function or userdata; string names its type */
  VALUE_INVALID, /* could not be represented; string says what it was */
};

struct member {
  const char *key; /* NULL in a list */
  const struct value *value;
};

struct value {
  enum value_type type;
  bool boolean;
  double number;
  const char *string;
  const void *opaque;
  const char *literal; /* its JSON, where that was read and the fields above could lose some of it */
  const char *origin;  /* the layer that supplied it, for the items of a setting */
  struct member *items;
  size_t count, capacity;
};

struct value *value_boolean(struct arena *arena, bool boolean);
struct value *value_number(struct arena *arena, double number);
/* Borrows the string. NULL gives NULL. */
struct value *value_string(struct arena *arena, const char *string);
struct value *value_invalid(struct arena *arena, const char *what);
struct value *value_list(struct arena *arena);
struct value *value_map(struct arena *arena);
struct value *value_from_strings(struct arena *arena, const char *const *strings);
/* A copy of the top level; the items are shared. */
struct value *value_copy(struct arena *arena, const struct value *value);

void value_append(struct arena *arena, struct value *list, const struct value *item);
/* Replaces or adds a member. A NULL item changes nothing. */
void value_set(struct arena *arena, struct value *map, const char *key, const struct value *item);
void value_set_string(struct arena *arena, struct value *map, const char *key, const char *string);
void value_set_number(struct arena *arena, struct value *map, const char *key, double number);
void value_set_boolean(struct arena *arena, struct value *map, const char *key, bool boolean);
/* Orders a map by its keys. */
void value_sort(struct value *map);

/* These accept NULL, and treat a member of another type as absent. */
const struct value *value_get(const struct value *map, const char *key);
const char *value_get_string(const struct value *map, const char *key);
double value_get_number(const struct value *map, const char *key);
bool value_get_boolean(const struct value *map, const char *key);
/* The member, or an empty list: always safe to iterate. */
const struct value *value_get_items(const struct value *map, const char *key);

bool value_is_map(const struct value *value); /* counts the empty table */
struct strings value_to_strings(struct arena *arena, const struct value *list);
bool value_equal(const struct value *a, const struct value *b);
bool value_contains(const struct value *list, const struct value *item);
/* The items of a list that the other, which may be NULL, does not contain. */
const struct value *value_without(struct arena *arena, const struct value *list, const struct value *other);

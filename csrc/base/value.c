#include "base/value.h"

#include "base/lookup.h"

#include <stdlib.h>

static struct value *make(struct arena *arena, struct value contents) {
  struct value *value = arena_new(arena, struct value);
  *value = contents;
  return value;
}

struct value *value_boolean(struct arena *arena, bool boolean) {
  return make(arena, (struct value){.type = VALUE_BOOLEAN, .boolean = boolean});
}

struct value *value_number(struct arena *arena, double number) {
  return make(arena, (struct value){.type = VALUE_NUMBER, .number = number});
}

struct value *value_string(struct arena *arena, const char *string) {
  return string ? make(arena, (struct value){.type = VALUE_STRING, .string = string}) : NULL;
}

struct value *value_invalid(struct arena *arena, const char *what) {
  return make(arena, (struct value){.type = VALUE_INVALID, .string = what});
}

struct value *value_list(struct arena *arena) {
  return make(arena, (struct value){.type = VALUE_LIST});
}

struct value *value_map(struct arena *arena) {
  return make(arena, (struct value){.type = VALUE_MAP});
}

struct value *value_from_strings(struct arena *arena, const char *const *strings) {
  struct value *list = value_list(arena);
  for (; strings && *strings; strings++) {
    value_append(arena, list, value_string(arena, *strings));
  }
  return list;
}

struct value *value_copy(struct arena *arena, const struct value *value) {
  struct value *copy = make(arena, *value);
  copy->items = NULL;
  copy->count = copy->capacity = 0;
  list_each(member, value) {
    list_push(arena, copy, *member);
  }
  return copy;
}

void value_append(struct arena *arena, struct value *list, const struct value *item) {
  list_push(arena, list, (struct member){.value = item});
}

static struct member *find(const struct value *map, const char *key) {
  if (map && map->type == VALUE_MAP) {
    list_each(member, map) {
      if (text_equal(member->key, key)) {
        return member;
      }
    }
  }
  return NULL;
}

void value_set(struct arena *arena, struct value *map, const char *key, const struct value *item) {
  struct member *member = find(map, key);
  if (item && member) {
    member->value = item;
  } else if (item) {
    list_push(arena, map, (struct member){key, item});
  }
}

void value_set_string(struct arena *arena, struct value *map, const char *key, const char *string) {
  value_set(arena, map, key, value_string(arena, string));
}

void value_set_number(struct arena *arena, struct value *map, const char *key, double number) {
  value_set(arena, map, key, value_number(arena, number));
}

void value_set_boolean(struct arena *arena, struct value *map, const char *key, bool boolean) {
  value_set(arena, map, key, value_boolean(arena, boolean));
}

static int compare_members(const void *a, const void *b) {
  return strcmp(((const struct member *)a)->key, ((const struct member *)b)->key);
}

void value_sort(struct value *map) {
  if (map->items) {
    qsort(map->items, map->count, sizeof *map->items, compare_members);
  }
}

const struct value *value_get(const struct value *map, const char *key) {
  const struct member *member = find(map, key);
  return member ? member->value : NULL;
}

const char *value_get_string(const struct value *map, const char *key) {
  const struct value *value = value_get(map, key);
  return value && value->type == VALUE_STRING ? value->string : NULL;
}

double value_get_number(const struct value *map, const char *key) {
  const struct value *value = value_get(map, key);
  return value ? value->number : 0;
}

bool value_get_boolean(const struct value *map, const char *key) {
  const struct value *value = value_get(map, key);
  return value && value->boolean;
}

const struct value *value_get_items(const struct value *map, const char *key) {
  static const struct value empty = {.type = VALUE_LIST};
  const struct value *value = value_get(map, key);
  return value ? value : &empty;
}

bool value_is_map(const struct value *value) {
  return value->type == VALUE_MAP || (value->type == VALUE_LIST && value->count == 0);
}

struct strings value_to_strings(struct arena *arena, const struct value *list) {
  struct strings strings = {0};
  list_each(item, list) {
    if (item->value->type == VALUE_STRING) {
      list_push(arena, &strings, item->value->string);
    }
  }
  return strings;
}

bool value_equal(const struct value *a, const struct value *b) {
  if (!a || !b) {
    return a == b;
  }
  if (value_is_map(a) && value_is_map(b) && a->count + b->count == 0) {
    return true;
  }
  if (a->type != b->type || a->count != b->count || a->boolean != b->boolean || a->number != b->number ||
      a->opaque != b->opaque || (a->string && !text_equal(a->string, b->string))) {
    return false;
  }
  for (size_t i = 0; i < a->count; i++) {
    if (!value_equal(a->items[i].value, a->items[i].key ? value_get(b, a->items[i].key) : b->items[i].value)) {
      return false;
    }
  }
  return true;
}

bool value_contains(const struct value *list, const struct value *item) {
  list_each(member, list) {
    if (value_equal(member->value, item)) {
      return true;
    }
  }
  return false;
}

const struct value *value_without(struct arena *arena, const struct value *list, const struct value *other) {
  struct value *rest = value_list(arena);
  other = other ? other : value_list(arena);
  struct strings texts = value_to_strings(arena, other);
  struct lookup lookup = {0};
  list_each(item, list) {
    if (item->value->type == VALUE_STRING ? !lookup_find(arena, &lookup, &texts, item->value->string)
                                          : !value_contains(other, item->value)) {
      value_append(arena, rest, item->value);
    }
  }
  return rest;
}

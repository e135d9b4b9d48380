/* Messages as JSON text. What is written can be read in one way only, whatever was read. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

#include <json.h>

enum {
  ACP_MOST_BYTES = 32 << 20,
  ACP_MOST_VALUES = 250000, /* an empty object takes json-c hundreds of bytes */
};

/* One object in strict JSON, which the caller owns; or NULL. The last of a repeated key counts, numbers keep their
 * digits, and bytes that are not UTF-8 become U+FFFD. A NUL must follow the text. */
json_object *wire_read(struct arena *arena, const char *text, size_t length, struct failure *why);
/* Appends one line. */
void wire_write(struct buffer *out, json_object *message);

/* The member; NULL if it is missing or null, or if this is no object. */
json_object *wire_get(json_object *object, const char *key);
bool wire_has(json_object *object, const char *key);
/* NULL for anything but a string that C reads to its end. */
const char *wire_text(json_object *value);
/* Takes over a value that was just made, and returns it. A lack of memory is the arena's to deal with. */
json_object *wire_set(struct arena *arena, json_object *object, const char *key, json_object *value);
void wire_set_text(struct arena *arena, json_object *object, const char *key, const char *text);
/* Removes every member that is not named. */
void wire_keep(json_object *object, const char *const *keys);
/* Removes from a list the items that `keeps` turns down. */
void wire_sift(json_object *list, bool (*keeps)(const void *context, json_object *item), const void *context);

void wire_release(json_object **value);
#define cleanup_json __attribute__((cleanup(wire_release)))

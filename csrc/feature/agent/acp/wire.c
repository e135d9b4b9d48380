#include "feature/agent/acp/wire.h"

#include "config/json_read.h"

json_object *wire_read(struct arena *arena, const char *text, size_t length, struct failure *why) {
  const struct json_options options = {.foreign = true, .most_values = ACP_MOST_VALUES};
  json_object *value = NULL;
  if (!json_parse(arena, length ? text : "", length, &options, &value, why) ||
      json_object_is_type(value, json_type_object)) {
    return value;
  }
  fail(why, "%s",
       json_object_is_type(value, json_type_array) ? "it is a batch; send one message to a line"
                                                   : "it is not one JSON object");
  json_object_put(value);
  return NULL;
}

void wire_write(struct buffer *out, json_object *message) {
  /* JSON allows these in a string, but some readers end a line at them. */
  static const char *const breaks[] = {"\xC2\x85", "\xE2\x80\xA8", "\xE2\x80\xA9"};
  static const char *const escapes[] = {"\\u0085", "\\u2028", "\\u2029"};
  const char *text = json_object_to_json_string_ext(message, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
  if (!text) {
    out->arena->exhausted(out->arena);
    return;
  }
  for (const char *at = text; (at = strpbrk(at, "\xC2\xE2")); at++) {
    for (size_t i = 0; i < COUNT_OF(breaks); i++) {
      if (text_after(at, breaks[i])) {
        buffer_append(out, text, (size_t)(at - text));
        buffer_add(out, escapes[i]);
        text = at + strlen(breaks[i]);
      }
    }
  }
  buffer_add(out, text);
  buffer_add(out, "\n");
}

json_object *wire_get(json_object *object, const char *key) {
  json_object *value = NULL;
  return json_object_object_get_ex(object, key, &value) ? value : NULL;
}

bool wire_has(json_object *object, const char *key) {
  return json_object_object_get_ex(object, key, NULL);
}

const char *wire_text(json_object *value) {
  const char *text = json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
  return text && strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

json_object *wire_set(struct arena *arena, json_object *object, const char *key, json_object *value) {
  if (!value || json_object_object_add(object, key, value) != 0) {
    arena->exhausted(arena);
  }
  return value;
}

void wire_set_text(struct arena *arena, json_object *object, const char *key, const char *text) {
  wire_set(arena, object, key, json_object_new_string(text));
}

void wire_keep(json_object *object, const char *const *keys) {
  if (!json_object_is_type(object, json_type_object)) {
    return;
  }
  for (struct lh_entry *entry = json_object_get_object(object)->head, *next; entry; entry = next) {
    next = entry->next;
    if (text_index(keys, lh_entry_k(entry)) < 0) {
      json_object_object_del(object, lh_entry_k(entry));
    }
  }
}

void wire_sift(json_object *list, bool (*keeps)(const void *context, json_object *item), const void *context) {
  struct array_list *items = json_object_get_array(list);
  size_t kept = 0, count = items ? items->length : 0;
  for (size_t i = 0; i < count; i++) { /* by swapping, since deleting one at a time is quadratic */
    void *item = items->array[i];
    if (keeps(context, item)) {
      items->array[i] = items->array[kept];
      items->array[kept++] = item;
    }
  }
  if (kept < count) {
    (void)json_object_array_del_idx(list, kept, count - kept); /* fails only out of range */
  }
}

void wire_release(json_object **value) {
  json_object_put(*value);
}

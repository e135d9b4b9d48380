#include "base/words.h"

#include "base/json.h"

static bool has_items(const struct value *value) {
  return value->type == VALUE_LIST || value->type == VALUE_MAP;
}

const char *value_in_words(struct arena *arena, const struct value *value, bool exact) {
  if (!has_items(value)) {
    return value->type == VALUE_STRING && *value->string && !exact ? value->string : json_write_exact(arena, value);
  }
  struct strings parts = {0};
  list_each(item, value) {
    const char *text = value_in_words(arena, item->value, exact);
    text = has_items(item->value) ? text_format(arena, "(%s)", text) : text;
    bool plain = !item->key || !item->key[strcspn(item->key, " \",=()")];
    const char *key = plain ? item->key : json_write_exact(arena, value_string(arena, item->key));
    list_push(arena, &parts, key ? text_format(arena, "%s = %s", key, text) : text);
  }
  return parts.count > 0 ? strings_join(arena, &parts, ", ") : "none";
}

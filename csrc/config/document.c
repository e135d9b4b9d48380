#include "config/document.h"

#include "base/json.h"
#include "config/json_read.h"
#include "config/toml_read.h"

enum { DEEPEST_TOML = 64 };

bool document_is_json(const char *name) {
  return text_ends_with(name, ".json") || text_ends_with(name, ".jsonc");
}

bool document_is_toml(const char *name) {
  return text_ends_with(name, ".toml");
}

const char *without_byte_order_mark(const char *text) {
  const char *rest = text_after(text, "\xEF\xBB\xBF");
  return rest ? rest : text;
}

static const char *after_string(const char *at) {
  char quote = *at;
  size_t width = at[1] == quote && at[2] == quote ? 3 : 1;
  for (at += width; *at; at += quote == '"' && *at == '\\' && at[1] ? 2 : 1) {
    size_t run = strspn(at, quote == '"' ? "\"" : "'");
    if (run >= width) {
      return at + (width == 3 ? run : 1);
    }
  }
  return at;
}

/* toml11 recurses without a limit, and the text may be an agent's. */
static bool is_shallow(const char *at) {
  size_t depth = 0, dots = 0;
  while (*at && depth <= DEEPEST_TOML && dots <= DEEPEST_TOML) {
    depth += *at == '[' || *at == '{';
    depth -= depth > 0 && (*at == ']' || *at == '}');
    dots = strchr(",=\n", *at) ? 0 : dots + (*at == '.');
    at = *at == '"' || *at == '\'' ? after_string(at) : *at == '#' ? at + strcspn(at, "\n") : at + 1;
  }
  return !*at;
}

const struct value *document_read(struct arena *arena, const char *name, const char *text, struct failure *why) {
  const struct value *value = NULL;
  text = without_byte_order_mark(text);
  if (document_is_toml(name) && !text_is_utf8(text)) { /* toml11 3 would spend gigabytes on its complaint */
    fail(why, "is not UTF-8, as TOML has to be");
    return NULL;
  }
  if (document_is_toml(name)) {
    size_t line = 0;
    value = is_shallow(text) ? toml_read(arena, text, &line) : NULL;
    if (!value) {
      fail(why, "is not valid TOML%s", line ? text_format(arena, " near line %zu", line) : "");
    }
    return value;
  }
  struct json_options options = {.comments = true, .last_commas = true, .verbatim = true};
  if (!json_read(arena, text, &value, &options, why) || (value && value->type != VALUE_MAP)) {
    fail(why, "is not a JSON object");
    return NULL;
  }
  return value ? value : value_map(arena);
}

static const char *toml_key(struct arena *arena, const char *key) {
  bool bare = *key && !key[strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")];
  return bare ? key : json_write(arena, value_string(arena, key));
}

/* JSON's strings and switches are TOML's too, and the other scalars have their literals. */
static const char *toml_value(struct arena *arena, const struct value *value) {
  if (value->type != VALUE_MAP && value->type != VALUE_LIST) {
    return json_write(arena, value);
  }
  struct strings parts = {0};
  list_each(member, value) {
    const char *text = toml_value(arena, member->value);
    list_push(arena, &parts, member->key ? text_format(arena, "%s = %s", toml_key(arena, member->key), text) : text);
  }
  return text_format(arena, value->type == VALUE_MAP ? "{ %s }" : "[%s]", strings_join(arena, &parts, ", "));
}

static bool is_list_of_tables(const struct value *value) {
  bool all = value->type == VALUE_LIST && value->count > 0;
  list_each(item, value) {
    all = all && item->value->type == VALUE_MAP;
  }
  return all;
}

/* toml11 would write short tables inline, and no later [section] can add to one of those. */
static void write_table(struct buffer *out, const char *prefix, const struct value *table) {
  struct arena *arena = out->arena;
  list_each(member, table) {
    if (member->value->type != VALUE_MAP && !is_list_of_tables(member->value)) {
      buffer_add(out, text_format(arena, "%s = %s\n", toml_key(arena, member->key), toml_value(arena, member->value)));
    }
  }
  list_each(member, table) {
    const char *path = text_format(arena, "%s%s", prefix, toml_key(arena, member->key));
    if (member->value->type == VALUE_MAP) {
      buffer_add(out, text_format(arena, "\n[%s]\n", path));
      write_table(out, text_format(arena, "%s.", path), member->value);
    } else if (is_list_of_tables(member->value)) {
      list_each(item, member->value) {
        buffer_add(out, text_format(arena, "\n[[%s]]\n", path));
        write_table(out, text_format(arena, "%s.", path), item->value);
      }
    }
  }
}

const char *document_write(struct arena *arena, const char *name, const struct value *map) {
  if (!document_is_toml(name)) {
    return json_write(arena, map);
  }
  struct buffer out = {.arena = arena};
  write_table(&out, "", map);
  return buffer_text(&out);
}

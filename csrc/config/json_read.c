#include "config/json_read.h"

#include "base/json.h"

#include <json.h>
#include <json_visit.h>
#include <limits.h>

/* An empty object takes json-c hundreds of bytes. */
enum { MOST_VALUES = 1000000, DEEPEST = 100, DEEPEST_SETTING = 24, MOST_SAFE_DIGITS = 18 };

/* json-c clamps an integer to 64 bits, but keeps the text of a number with an exponent. So a long one is given this
 * exponent for the time that it is parsed. */
static const char exact_mark[] = "E+0000";

/* Even when strict, json-c takes NaN, "1." and single quotes, and would write some of them back. So the tokens are
 * checked first, and the grammar is left to it. */
struct reader {
  struct arena *arena;
  struct json_options options;
  const char *at, *end;
  const char *copied; /* what lies before this is in `mended` */
  struct buffer mended;
  char previous; /* the first byte of the last token */
  size_t values, members_written, members_kept;
};

static void mend(struct reader *self, const char *inserted, size_t removed) {
  buffer_append(&self->mended, self->copied, (size_t)(self->at - self->copied));
  buffer_add(&self->mended, inserted);
  self->copied = self->at += removed;
}

static bool take(struct reader *self, const char *choices) {
  bool found = *self->at && strchr(choices, *self->at);
  self->at += found;
  return found;
}

static bool take_word(struct reader *self, const char *word) {
  const char *rest = text_after(self->at, word);
  self->at = rest ? rest : self->at;
  return rest;
}

static size_t take_digits(struct reader *self) {
  size_t count = strspn(self->at, "0123456789");
  self->at += count;
  return count;
}

static const char *after_blanks(const struct reader *self, const char *at) {
  for (;;) {
    at += strspn(at, " \t\r\n");
    const char *end = self->options.comments && text_after(at, "/*") ? strstr(at + 2, "*/") : NULL;
    if (!end && !(self->options.comments && text_after(at, "//"))) {
      return at;
    }
    at = end ? end + 2 : at + strcspn(at, "\n");
  }
}

static bool scan_number(struct reader *self) {
  bool negative = take(self, "-"), zero = take(self, "0");
  size_t digits = take_digits(self);
  const char *integer_end = self->at;
  if (zero == (digits > 0) || (take(self, ".") && take_digits(self) == 0)) {
    return false;
  }
  if (take(self, "eE")) {
    (void)take(self, "+-");
    if (take_digits(self) == 0) {
      return false;
    }
  }
  if (self->at == integer_end && (digits > MOST_SAFE_DIGITS || (negative && zero))) {
    mend(self, exact_mark, 0);
  }
  return !take(self, "+-.eE");
}

/* Most of a large text is such. It ends with a NUL. */
static void skip_plain_ascii(struct reader *self) {
  const unsigned char *at = (const unsigned char *)self->at;
  while (*at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\') {
    at++;
  }
  self->at = (const char *)at;
}

static bool scan_string(struct reader *self) {
  bool foreign = self->options.foreign, has_nul = false;
  for (skip_plain_ascii(self); *self->at != '"'; skip_plain_ascii(self)) {
    unsigned char byte = (unsigned char)*self->at;
    size_t length =
        byte < 0x80 || !foreign ? 1 : text_character(self->at, (size_t)(self->end - self->at), &(unsigned){0});
    has_nul |= byte == '\\' && text_after(self->at, "\\u0000");
    if (byte < ' ' && (foreign || !byte)) {
      return false;
    }
    if (byte < ' ' || length == 0) {
      mend(self, length ? text_format(self->arena, "\\u%04x", byte) : "\xEF\xBF\xBD", 1);
    } else if (self->at += length, byte == '\\' && !take(self, "\"\\/bfnrtu")) {
      return false;
    }
  }
  self->at++;
  return !has_nul || foreign || *after_blanks(self, self->at) != ':'; /* json-c would cut such a key short */
}

static bool scan_token(struct reader *self) {
  const char *next = *self->at == ',' && self->options.last_commas ? after_blanks(self, self->at + 1) : "";
  if ((*next == '}' || *next == ']') && !strchr("{[,", self->previous)) {
    mend(self, " ", 1);
    return true;
  }
  self->previous = *self->at;
  self->members_written += *self->at == ':';
  if (take(self, "{[,")) {
    self->values++;
    return true;
  }
  return take(self, "\"") ? scan_string(self)
                          : take(self, "}]:") || take_word(self, "true") || take_word(self, "false") ||
                                take_word(self, "null") || scan_number(self);
}

static bool fail_at(const char *text, const char *at, const char *problem, struct failure *why) {
  char before = '\0';
  for (why->line = 1; text < at; why->line += *text++ == '\n') {
    before = (char)(strchr(" \t\r\n", *text) ? before : *text);
  }
  const char *cure = *at == '/' || *at == '#'                      ? "; JSON has no comments"
                     : before == ',' && (*at == '}' || *at == ']') ? "; remove the comma before it"
                     : *at == '\''                                 ? "; JSON takes double quotes"
                     : *at == '`'                                  ? "; remove the backticks"
                                                                   : "";
  return fail(why, "invalid JSON: %s%s", problem, cure);
}

static bool scan(struct reader *self, struct failure *why) {
  const char *text = self->copied = self->at;
  size_t most = self->options.most_values ? self->options.most_values : MOST_VALUES;
  for (;;) {
    const char *token = after_blanks(self, self->at);
    if (self->options.comments && token > self->at) {
      mend(self, " ", (size_t)(token - self->at));
    }
    if ((self->at = token) == self->end) {
      return true;
    }
    if (!scan_token(self)) {
      return fail_at(text, token, text_format(self->arena, "a malformed token at byte %td", token - text + 1), why);
    }
    if (self->values > most) {
      return fail_at(text, self->at, text_format(self->arena, "it holds more than %zu values", most), why);
    }
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is json-c's
static int remove_mark(json_object *value, int flags, json_object *parent, const char *key, size_t *index, void *data) {
  (void)flags, (void)parent, (void)key, (void)index, (void)data;
  char *text = json_object_is_type(value, json_type_double) ? json_object_get_userdata(value) : NULL;
  if (text && text_ends_with(text, exact_mark)) {
    text[strlen(text) - strlen(exact_mark)] = '\0';
  }
  return JSON_C_VISIT_RETURN_CONTINUE;
}

static bool parse(struct reader *self, json_object **tree, struct failure *why) {
  const char *text = self->at;
  size_t length = (size_t)(self->end - text);
  self->mended.arena = self->arena;
  *tree = NULL;
  if (!scan(self, why)) {
    return false;
  }
  if (self->options.comments && !self->previous) {
    return true;
  }
  if (self->mended.bytes) {
    mend(self, "", 0);
    text = self->mended.bytes, length = self->mended.length;
  }
  json_tokener *tokener = length < INT_MAX ? json_tokener_new_ex(DEEPEST) : NULL;
  if (!tokener) {
    return fail(why, "there is no memory to read JSON");
  }
  json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
  *tree = json_tokener_parse_ex(tokener, text, (int)length + 1); /* the NUL ends a bare number */
  enum json_tokener_error error = json_tokener_get_error(tokener);
  size_t stop = json_tokener_get_parse_end(tokener);
  json_tokener_free(tokener);
  if (error != json_tokener_success) {
    return fail_at(text, text + (stop < length ? stop : length), json_tokener_error_desc(error), why);
  }
  return !self->mended.bytes || json_c_visit(*tree, 0, remove_mark, NULL) == 0;
}

bool json_parse(struct arena *arena, const char *text, size_t length, const struct json_options *options,
                json_object **tree, struct failure *why) {
  return parse(&(struct reader){arena, *options, text, text + length}, tree, why);
}

static struct value *convert(struct reader *self, json_object *node, size_t depth);

static struct value *convert_list(struct reader *self, json_object *node, size_t depth) {
  struct value *list = value_list(self->arena);
  for (size_t i = 0; i < json_object_array_length(node); i++) {
    const struct value *item = convert(self, json_object_array_get_idx(node, i), depth + 1);
    value_append(self->arena, list, item ? item : value_invalid(self->arena, "null"));
  }
  return list;
}

static struct value *convert_map(struct reader *self, json_object *node, size_t depth) {
  struct value *map = value_map(self->arena);
  for (struct lh_entry *entry = json_object_get_object(node)->head; entry; entry = entry->next) {
    const struct value *item = convert(self, lh_entry_v(entry), depth + 1);
    self->members_kept++;
    if (item) {
      list_push(self->arena, map, (struct member){text_copy(self->arena, lh_entry_k(entry)), item});
    }
  }
  if (!self->options.verbatim) {
    value_sort(map);
    map->type = map->count > 0 ? VALUE_MAP : VALUE_LIST;
  }
  return self->options.omits_empty && json_object_object_length(node) == 0 ? NULL : map;
}

static struct value *convert(struct reader *self, json_object *node, size_t depth) {
  struct arena *arena = self->arena;
  bool verbatim = self->options.verbatim;
  struct value *value = NULL;
  switch (json_object_get_type(node)) {
  case json_type_array:
  case json_type_object:
    value = (json_object_is_type(node, json_type_array) ? convert_list : convert_map)(self, node, depth);
    return depth < DEEPEST_SETTING || verbatim ? value : value_invalid(arena, "a table that is too deep or too large");
  case json_type_boolean:
    return value_boolean(arena, json_object_get_boolean(node));
  case json_type_string:
    value = value_string(arena, text_copy(arena, json_object_get_string(node)));
    if (strlen(value->string) == (size_t)json_object_get_string_len(node)) {
      return value;
    }
    value = verbatim ? value : value_invalid(arena, "a string with a NUL byte");
    break;
  case json_type_null:
    value = verbatim ? value_invalid(arena, "null") : NULL;
    break;
  default:
    value = value_number(arena, json_object_get_double(node));
  }
  const char *literal = verbatim ? json_object_to_json_string(node) : NULL;
  if (literal) {
    value->literal = text_copy(arena, literal);
  }
  return value;
}

bool json_read(struct arena *arena, const char *text, const struct value **value, struct json_options *options,
               struct failure *why) {
  struct reader self = {arena, options ? *options : (struct json_options){0}, text, text + strlen(text)};
  json_object *tree = NULL;
  if (!parse(&self, &tree, why)) {
    return false;
  }
  *value = tree ? convert(&self, tree, 0) : NULL;
  json_object_put(tree);
  if (options) {
    options->repeats_key = self.members_kept != self.members_written;
  }
  return true;
}

const char *json_indent(struct arena *arena, const struct value *value, struct failure *why) {
  const char *text = json_write_exact(arena, value);
  json_object *tree = NULL;
  if (!json_parse(arena, text, strlen(text), &(struct json_options){0}, &tree, why)) {
    return NULL;
  }
  text = json_object_to_json_string_ext(tree, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                  JSON_C_TO_STRING_NOSLASHESCAPE);
  text = text || fail(why, "there is no memory to write JSON") ? text_format(arena, "%s\n", text) : NULL;
  json_object_put(tree);
  return text;
}

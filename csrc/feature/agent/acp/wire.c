#include "feature/agent/acp/wire.h"

#include <json_visit.h>

/* json-c clamps an integer to 64 bits, but keeps the text of a number with an exponent. So a long one is given this
 * exponent for the time that it is parsed. */
static const char exact_mark[] = "E+0000";
enum { MOST_SAFE_DIGITS = 18 };

/* Even when strict, json-c takes NaN, "1." and single quotes, and would write some of them back. So the tokens are
 * checked first, and the grammar is left to it. */
struct scan {
  const char *at, *end;
  const char *copied; /* what lies before this is in `mended` */
  struct buffer mended;
  size_t values;
};

static void mend(struct scan *scan, const char *inserted, size_t removed) {
  buffer_append(&scan->mended, scan->copied, (size_t)(scan->at - scan->copied));
  buffer_add(&scan->mended, inserted);
  scan->copied = scan->at += removed;
}

static bool take(struct scan *scan, const char *choices) {
  bool found = scan->at < scan->end && *scan->at && strchr(choices, *scan->at);
  scan->at += found;
  return found;
}

static size_t take_digits(struct scan *scan) {
  size_t count = 0;
  while (take(scan, "0123456789")) {
    count++;
  }
  return count;
}

static bool scan_number(struct scan *scan) {
  bool negative = take(scan, "-"), zero = take(scan, "0");
  size_t digits = take_digits(scan);
  const char *integer_end = scan->at;
  if (zero == (digits > 0) || (take(scan, ".") && take_digits(scan) == 0)) {
    return false;
  }
  if (take(scan, "eE")) {
    (void)take(scan, "+-");
    if (take_digits(scan) == 0) {
      return false;
    }
  }
  if (scan->at == integer_end && (digits > MOST_SAFE_DIGITS || (negative && zero))) {
    mend(scan, exact_mark, 0);
  }
  return !take(scan, "+-.eE");
}

/* Most of a large message is such text. */
static void skip_plain_ascii(struct scan *scan) {
  const unsigned char *at = (const unsigned char *)scan->at, *end = (const unsigned char *)scan->end;
  while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\') {
    at++;
  }
  scan->at = (const char *)at;
}

static bool scan_string(struct scan *scan) {
  for (skip_plain_ascii(scan); scan->at < scan->end; skip_plain_ascii(scan)) {
    unsigned char byte = (unsigned char)*scan->at;
    unsigned codepoint = 0;
    size_t length = byte < 0x80 ? 1 : text_character(scan->at, (size_t)(scan->end - scan->at), &codepoint);
    if (length == 0) {
      mend(scan, "\xEF\xBF\xBD", 1);
    }
    scan->at += length;
    if (byte < ' ' || byte == '"' || (byte == '\\' && !take(scan, "\"\\/bfnrtu"))) {
      return byte == '"';
    }
  }
  return false;
}

static bool scan_word(struct scan *scan, const char *word) {
  bool found = (size_t)(scan->end - scan->at) >= strlen(word) && memcmp(scan->at, word, strlen(word)) == 0;
  scan->at += found ? strlen(word) : 0;
  return found;
}

static bool scan_token(struct scan *scan) {
  if (take(scan, "{[,")) {
    scan->values++;
    return true;
  }
  return take(scan, "\"") ? scan_string(scan)
                          : take(scan, "}]: \t\r") || scan_word(scan, "true") || scan_word(scan, "false") ||
                                scan_word(scan, "null") || scan_number(scan);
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

static json_object *parse(struct arena *arena, const char *text, size_t length, struct failure *why) {
  json_tokener *tokener = json_tokener_new_ex(ACP_MOST_DEPTH);
  if (!tokener) {
    arena->exhausted(arena);
  }
  json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
  json_object *value = json_tokener_parse_ex(tokener, text, (int)length);
  enum json_tokener_error error = json_tokener_get_error(tokener);
  bool whole = error == json_tokener_success && json_tokener_get_parse_end(tokener) == length;
  json_tokener_free(tokener);
  if (whole && json_object_is_type(value, json_type_object)) {
    return value;
  }
  if (error == json_tokener_error_depth) {
    fail(why, "it is nested more than %d deep", ACP_MOST_DEPTH);
  } else {
    fail(why, "%s",
         json_object_is_type(value, json_type_array) ? "it is a batch; send one message to a line"
                                                     : "it is not one JSON object");
  }
  json_object_put(value);
  return NULL;
}

json_object *wire_read(struct arena *arena, const char *text, size_t length, struct failure *why) {
  struct scan scan = {.at = text, .end = text + length, .copied = text, .mended.arena = arena};
  while (scan.at < scan.end) {
    if (!scan_token(&scan)) {
      fail(why, "it is not JSON, at byte %zu", (size_t)(scan.at - text));
      return NULL;
    }
    if (scan.values > ACP_MOST_VALUES) {
      fail(why, "it holds more than %d values", ACP_MOST_VALUES);
      return NULL;
    }
  }
  if (scan.copied == text) {
    return parse(arena, text, length, why);
  }
  mend(&scan, "", 0);
  json_object *value = parse(arena, scan.mended.bytes, scan.mended.length, why);
  (void)json_c_visit(value, 0, remove_mark, NULL); /* fails only if the visitor does */
  return value;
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

#include "feature/image/syntax.h"

#include <regex.h>

enum { LONGEST = 2048 };

#define ALNUM "A-Za-z0-9"
#define SHA256 "[0-9a-f]{64}"
#define HOST "[" ALNUM "][" ALNUM ".-]*(:[0-9]+)?"
#define VERSION "[0-9][" ALNUM ".+!-]*"
#define NPM_NAME "(@[" ALNUM "_][" ALNUM "._-]*/)?[" ALNUM "_][" ALNUM "._-]*"
#define NPM_RANGE "([" ALNUM "<>=~^* ][" ALNUM "<>=~^* .|+-]*)?" /* with no : or /, it names no address or file */
#define PYTHON_NAME "[a-z0-9][a-z0-9-]*"
#define FILE_NAME "[.]?[" ALNUM "_@][" ALNUM "._@+-]*"

// clang-format off
static const struct {
  const char *pattern, *meaning;
} shapes[SHAPE_COUNT] = {
  [SHAPE_PLAIN] = {"^[ -~]*$", "plain text"},
  [SHAPE_WORD] = {"^!?[a-z0-9][a-z0-9_-]*$", "a word"},
  [SHAPE_ADDRESS] = {"^https?://" HOST "(/[" ALNUM "._~%+/-]*)?$", "an http or https address with no password or query"},
  [SHAPE_HOST] = {"^" HOST "$", "a host, with or without a port"},
  [SHAPE_BASE] = {"^(" HOST "/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:[" ALNUM "_*][" ALNUM "._*-]*)?(@sha256:" SHA256 ")?$",
                  "an image's name, such as node:24.*.*-bookworm-slim or localhost/base:12"},
  [SHAPE_TAG] = {"^[" ALNUM "_][" ALNUM "._-]*$", "an image's tag"},
  [SHAPE_DIGEST] = {"^sha256:" SHA256 "$", "a digest, sha256:..."},
  [SHAPE_SHA256] = {"^" SHA256 "$", "a SHA-256 checksum"},
  [SHAPE_TIME] = {"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+]00:00)$",
                  "a time, such as 2026-01-31T00:00:00Z"},
  [SHAPE_STAMP] = {"^[0-9]{8}T[0-9]{6}Z$", "a snapshot's time, such as 20260131T000000Z"},
  [SHAPE_SOURCE] = {"^(base|debian|npm|uv)$", "base, debian, npm or uv"},
  [SHAPE_VERSION] = {"^" VERSION "$", "an exact version"},
  [SHAPE_DEBIAN_NAME] = {"^[a-z0-9][a-z0-9.+-]*[a-z0-9+](:[a-z0-9]+)?$", "a Debian package's name"},
  [SHAPE_DEBIAN_VERSION] = {"^[0-9][" ALNUM ".+~:-]*$", "a Debian package's version"},
  [SHAPE_NPM_NAME] = {"^" NPM_NAME "$", "an npm package's name"},
  [SHAPE_NPM_WISH] = {"^" NPM_NAME "(@" NPM_RANGE ")?$", "an npm package, as NAME or NAME@VERSION"},
  [SHAPE_NPM_PLACE] = {"^node_modules/" NPM_NAME "(/node_modules/" NPM_NAME ")*$", "a place in node_modules"},
  [SHAPE_NPM_RANGE] = {"^(npm:" NPM_NAME "@)?" NPM_RANGE "$", "a range of versions in the registry"},
  [SHAPE_INTEGRITY] = {"^sha(1|256|384|512)-[" ALNUM "+/]+=*( sha(1|256|384|512)-[" ALNUM "+/]+=*)*$", "a checksum, sha512-..."},
  [SHAPE_PROGRAM] = {"^[" ALNUM "_][" ALNUM "._+-]*$", "a program's name"},
  [SHAPE_PROGRAM_FILE] = {"^(" FILE_NAME "/)*" FILE_NAME "$", "a file within the package"},
  [SHAPE_PYTHON_NAME] = {"^" PYTHON_NAME "$", "a Python package's normalized name"},
  [SHAPE_PYTHON_WISH] = {"^" PYTHON_NAME "(==" VERSION ")?$", "a Python package, as lower-case NAME or NAME==VERSION"},
  [SHAPE_WHEEL] = {"^https?://" HOST "(/[" ALNUM "_+][" ALNUM "._+-]*)*/uv-[0-9.]+-[" ALNUM "._-]+[.]whl$",
                   "the address of a wheel of uv"},
};
// clang-format on

bool has_shape(const char *text, enum shape shape) {
  static regex_t compiled[SHAPE_COUNT];
  static bool ready[SHAPE_COUNT];
  if (!ready[shape] && shapes[shape].pattern) {
    ready[shape] = regcomp(&compiled[shape], shapes[shape].pattern, REG_EXTENDED | REG_NOSUB) == 0;
  }
  return ready[shape] && text && strlen(text) <= LONGEST && regexec(&compiled[shape], text, 0, NULL, 0) == 0;
}

bool shape_require(const char *text, enum shape shape, const char *where, struct failure *why) {
  if (!text) {
    return fail(why, "%s must be %s", where, shapes[shape].meaning);
  }
  return has_shape(text, shape) || fail(why, "%s: \"%.200s\" is not %s", where, text, shapes[shape].meaning);
}

static const struct field *field_named(const struct field *fields, const char *name) {
  while (fields->name && !text_equal(fields->name, name)) {
    fields++;
  }
  return fields->name ? fields : NULL;
}

static const char *text_of(const struct value *value) {
  return value->type == VALUE_STRING ? value->string : NULL;
}

static bool list_check(const struct value *list, enum shape shape, const char *where, struct failure *why) {
  if (list->type != VALUE_LIST) {
    return fail(why, "%s must be a list", where);
  }
  list_each(item, list) {
    if (!shape_require(text_of(item->value), shape, where, why)) {
      return false;
    }
  }
  return true;
}

static bool form_check(struct arena *arena, const struct value *value, const struct field *field, const char *where,
                       struct failure *why) {
  switch (field->form) {
  case FORM_TEXT:
    return shape_require(text_of(value), field->shape, where, why);
  case FORM_FLAG:
    return value->type == VALUE_BOOLEAN || fail(why, "%s must be true or false", where);
  case FORM_NUMBER:
    return value->type == VALUE_NUMBER || fail(why, "%s must be a number", where);
  case FORM_LIST:
    return list_check(value, field->shape, where, why);
  default:
    return record_check(arena, value, field->fields, where, why);
  }
}

static const char *within(struct arena *arena, const char *where, const char *key) {
  return text_format(arena, "%s%s%.200s", where, *where ? "." : "", key);
}

static bool map_check(struct arena *arena, const struct value *map, const struct field *field, const char *where,
                      struct failure *why) {
  if (!value_is_map(map)) {
    return fail(why, "%s must be an object", where);
  }
  list_each(member, map) {
    if (!shape_require(member->key, field->keys, where, why) ||
        !form_check(arena, member->value, field, within(arena, where, member->key), why)) {
      return false;
    }
  }
  return true;
}

bool record_check(struct arena *arena, const struct value *record, const struct field *fields, const char *where,
                  struct failure *why) {
  if (!value_is_map(record)) {
    return fail(why, "%s must be an object", where);
  }
  list_each(member, record) {
    const struct field *field = field_named(fields, member->key);
    const char *name = within(arena, where, member->key);
    if (!field) {
      return fail(why, "%s is not a known field", name);
    }
    if (!(field->keys ? map_check : form_check)(arena, member->value, field, name, why)) {
      return false;
    }
  }
  for (; fields->name; fields++) {
    if (fields->required && !value_get(record, fields->name)) {
      return fail(why, "%s is missing", within(arena, where, fields->name));
    }
  }
  return true;
}

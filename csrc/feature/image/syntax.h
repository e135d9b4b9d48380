/* The forms of text that may reach a build. Whatever a setting, a service or a lock file gives must have one. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

enum shape {
  SHAPE_NONE,
  SHAPE_PLAIN,
  SHAPE_WORD,
  SHAPE_ADDRESS,
  SHAPE_HOST,
  SHAPE_BASE,
  SHAPE_TAG,
  SHAPE_DIGEST,
  SHAPE_SHA256,
  SHAPE_TIME,
  SHAPE_STAMP,
  SHAPE_SOURCE,
  SHAPE_VERSION,
  SHAPE_DEBIAN_NAME,
  SHAPE_DEBIAN_VERSION,
  SHAPE_NPM_NAME,
  SHAPE_NPM_WISH,
  SHAPE_NPM_PLACE,
  SHAPE_NPM_RANGE,
  SHAPE_INTEGRITY,
  SHAPE_PROGRAM,
  SHAPE_PROGRAM_FILE,
  SHAPE_PYTHON_NAME,
  SHAPE_PYTHON_WISH,
  SHAPE_WHEEL,
  SHAPE_COUNT
};

/* NULL has no shape. */
bool has_shape(const char *text, enum shape shape);
/* `where` names the place that the text came from. */
bool shape_require(const char *text, enum shape shape, const char *where, struct failure *why);

enum form { FORM_TEXT, FORM_FLAG, FORM_NUMBER, FORM_LIST, FORM_RECORD };

/* What a value must be. A table of them, ended by a NULL name, describes a record. */
struct field {
  const char *name;
  enum form form;
  enum shape shape;           /* of a text, or of a list's items */
  const struct field *fields; /* of a record */
  enum shape keys;            /* makes it a map from such keys to such values */
  bool required;
};

/* A member that the table lacks is an error too. */
bool record_check(struct arena *arena, const struct value *record, const struct field *fields, const char *where,
                  struct failure *why);

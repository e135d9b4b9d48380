/* Cutting the secrets out of a config file. What remains is as it was written, but for its comments. */
#pragma once

#include "redact/judge.h"

enum format {
  FORMAT_NPMRC,  /* NAME=value */
  FORMAT_YARNRC, /* NAME "value" */
  FORMAT_INI,    /* Python's */
  FORMAT_PROPERTIES,
  FORMAT_YAML,
  FORMAT_XML,
  FORMAT_SCRIPT, /* Groovy or Kotlin */
  /* These take a library, so feature/settings cuts them at launch. */
  FORMAT_TOML,
  FORMAT_JSON,
};

/* Sets `found` if the text holds a secret, or for the last two formats if it may. Returns the text without; or NULL,
 * for those formats and after a problem. The text has no NUL. */
const char *redact(struct redaction *self, enum format format, const char *text);

/* The same document in UTF-8; NULL unless it is valid UTF-16 with a byte order mark. */
const char *xml_from_utf16(struct arena *arena, const char *bytes, size_t length);

/* One for each format's file here. */
const char *redact_lines(struct redaction *self, enum format format, const char *text);
const char *redact_yaml(struct redaction *redaction, const char *text);
const char *redact_xml(struct redaction *redaction, const char *text);
const char *redact_script(struct redaction *redaction, const char *text);

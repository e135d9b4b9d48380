#include "redact/formats.h"

/* An escape can spell any name, and hide any login. */
static bool has_escape(const char *text) {
  const char *slash = strchr(text, '\\');
  while (slash && !strchr("uUx/ \t\r\n", slash[1])) {
    slash = strchr(slash + 2, '\\');
  }
  return slash;
}

const char *redact(struct redaction *self, enum format format, const char *text) {
  if (format == FORMAT_TOML || format == FORMAT_JSON) {
    self->found = has_escape(text) || text_mentions_secret(self->arena, text);
    return NULL;
  }
  const char *marked = text_after(text, "\xEF\xBB\xBF"), *body = marked ? marked : text;
  const char *kept = format == FORMAT_YAML     ? redact_yaml(self, body)
                     : format == FORMAT_XML    ? redact_xml(self, body)
                     : format == FORMAT_SCRIPT ? redact_script(self, body)
                                               : redact_lines(self, format, body);
  return self->problem ? NULL : text_format(self->arena, "%.*s%s", (int)(body - text), text, kept);
}

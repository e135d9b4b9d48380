/* The formats that have one setting to a line. They differ in how a value goes on to the next. */
#include "redact/formats.h"

#include <stdlib.h>

static const struct dialect {
  const char *separators, *comments;
} dialects[] = {
    [FORMAT_NPMRC] = {"=", "#;"},
    [FORMAT_YARNRC] = {" \t", "#"},
    [FORMAT_INI] = {"=:", "#;"},
    [FORMAT_PROPERTIES] = {"=: \t\f", "#!"},
};

static const char *line_end(const char *at) {
  return at + strcspn(at, "\r\n");
}

static const char *next_line(const char *end) {
  return end + (text_after(end, "\r\n") ? 2 : *end != '\0');
}

static size_t indent_of(const char *line) {
  return strspn(line, " \t\f");
}

static const char *slice(const struct redaction *self, const char *start, const char *end) {
  return text_slice(self->arena, start, (size_t)(end - start));
}

/* A property's line, with those that continue it, and without its escapes. Moves `at` to its end. */
static const char *unescaped(struct redaction *self, const char **at) {
  struct buffer plain = {.arena = self->arena};
  const char *from = *at;
  while (*from && !strchr("\r\n", *from)) {
    bool escape = *from == '\\' && from[1];
    if (escape && strchr("\r\n", from[1])) {
      from = next_line(from + 1);
      from += indent_of(from);
    } else if (escape && text_after(from, "\\u00") && strspn(from + 4, "0123456789abcdefABCDEF") >= 2) {
      char byte = (char)strtol(slice(self, from + 4, from + 6), NULL, 16);
      buffer_append(&plain, byte > ' ' ? &byte : " ", 1);
      from += 6;
    } else {
      bool needless = escape && strchr(":=/@#!", from[1]);
      buffer_append(&plain, from + needless, 1 + (size_t)(escape && !needless));
      from += 1 + escape;
    }
  }
  *at = from;
  return buffer_text(&plain);
}

/* A secret stays as an empty value, since a build script fails on a property that does not exist. Users name these as
 * they like, so the value counts too. */
static const char *cut_property(struct redaction *self, const char *line, struct buffer *kept) {
  const char *end = line, *plain = unescaped(self, &end);
  plain += indent_of(plain);
  const char *name_end = plain + strcspn(plain, dialects[FORMAT_PROPERTIES].separators);
  const char *name = slice(self, plain, name_end), *value = name_end + indent_of(name_end);
  value += *value == '=' || *value == ':';
  value = text_trimmed(self->arena, value);
  bool opaque = word_is_opaque(value, strlen(value));
  const char *rest = opaque ? NULL : redact_value(self, name, value);
  self->found |= opaque;
  buffer_add(kept, rest && text_equal(rest, value) ? slice(self, line, next_line(end))
                                                   : text_format(self->arena, "%s=%s\n", name, rest ? rest : ""));
  return next_line(end);
}

/* In Python's format, a value takes in the lines that are indented further, across blank ones and comments. */
static const char *end_of_indented(struct redaction *self, const char *line, struct buffer *value) {
  const char *end = line_end(line);
  for (const char *next = next_line(end); *next; next = next_line(line_end(next))) {
    const char *start = next + indent_of(next);
    if (strchr("#;\r\n", *start)) {
      redact_comment(self, start, line_end(start));
    } else if (indent_of(next) > indent_of(line)) {
      end = line_end(next);
      buffer_add(value, text_format(self->arena, "\n%s", slice(self, next, end)));
    } else {
      break;
    }
  }
  return end;
}

/* npm knows no value of several lines, but a key that was pasted so is a secret all the same. NULL if it has no end. */
static const char *end_of_pasted(const char *value, const char *end) {
  value += indent_of(value);
  const char *last = value;
  if (*value == '"' || *value == '\'') {
    last = strchr(value + 1, *value);
  } else if (text_after(value, "-----BEGIN")) {
    last = strstr(value, "-----END");
  }
  return last && last > end ? line_end(last) : last ? end : NULL;
}

/* Returns where the next line starts; NULL after a problem. */
static const char *cut_setting(struct redaction *self, enum format format, const char *text, const char *line,
                               struct buffer *kept) {
  const char *start = line + indent_of(line), *end = line_end(line), *name_end = start;
  while (name_end < end && !strchr(dialects[format].separators, *name_end)) {
    name_end++;
  }
  const char *name = text_trimmed(self->arena, slice(self, start, name_end));
  if (format == FORMAT_YARNRC && text_ends_with(name, ":")) {
    name = text_slice(self->arena, name, strlen(name) - 1);
  }
  bool section = *start == '[', secret = !section && name_is_secret(self->arena, name);
  if (section || name_end == end) {
    buffer_add(kept, redact_text(self, slice(self, line, next_line(end))));
    return secret ? redact_refuse(self, text, line, "a secret that is not of the form NAME=value") : next_line(end);
  }
  struct buffer value = {.arena = self->arena};
  buffer_add(&value, slice(self, name_end + 1, end));
  end = format == FORMAT_INI ? end_of_indented(self, line, &value) : secret ? end_of_pasted(name_end + 1, end) : end;
  if (!end) {
    return redact_refuse(self, text, line, "a secret with no end");
  }
  const char *rest = redact_value(self, name, buffer_text(&value));
  if (rest) {
    buffer_add(kept, redact_logins(self, text_format(self->arena, "%s%s", slice(self, line, name_end + 1), rest)));
    buffer_add(kept, slice(self, end, next_line(end)));
  }
  return next_line(end);
}

const char *redact_lines(struct redaction *self, enum format format, const char *text) {
  struct buffer kept = {.arena = self->arena};
  for (const char *line = text; line && *line;) {
    const char *start = line + indent_of(line);
    if (*start && strchr(dialects[format].comments, *start)) {
      redact_comment(self, start, line_end(start));
      line = next_line(line_end(start));
    } else if (strchr("\r\n", *start)) {
      buffer_add(&kept, slice(self, start, next_line(start)));
      line = next_line(start);
    } else {
      line =
          format == FORMAT_PROPERTIES ? cut_property(self, line, &kept) : cut_setting(self, format, text, line, &kept);
    }
  }
  return buffer_text(&kept);
}

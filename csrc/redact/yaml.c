/* YAML, a scalar at a time. It builds no document: it only has to know where a secret's value ends. */
#include "redact/formats.h"

#define BLANK " \t\r\n"

struct reader {
  struct redaction *redaction;
  const char *text, *at;
  size_t depth;    /* of brackets */
  const char *key; /* the latest */
  struct buffer kept;
};

static const char *slice(const struct reader *self, const char *start, const char *end) {
  return text_slice(self->redaction->arena, start, (size_t)(end - start));
}

static bool is_blank(char byte) {
  return strchr(BLANK, byte); /* or the end */
}

static size_t column_of(const struct reader *self, const char *at) {
  const char *line = at;
  while (line > self->text && !strchr("\r\n", line[-1])) {
    line--;
  }
  return (size_t)(at - line);
}

static const char *skip_blanks_and_comments(const char *at) {
  for (at += strspn(at, BLANK); *at == '#'; at += strspn(at, BLANK)) {
    at += strcspn(at, "\r\n");
  }
  return at;
}

static const char *quoted_end(const struct reader *self, const char *start) {
  const char *at = start + 1;
  for (; *at && (*at != *start || (*start == '\'' && at[1] == '\'')); at++) {
    at += (*start == '"' ? *at == '\\' : *at == '\'') && at[1];
  }
  if (!*at) {
    (void)redact_refuse(self->redaction, self->text, start, "a string with no end");
  }
  return at + (*at != '\0');
}

/* Of a plain scalar, the part that is on this line. */
static const char *scalar_end(const struct reader *self, const char *start, bool in_brackets) {
  if (*start == '"' || *start == '\'') {
    return quoted_end(self, start);
  }
  const char *at = start;
  for (; *at && !strchr("\r\n", *at); at++) {
    if (at[0] == '$' && at[1] == '{' && at[strcspn(at, "}\r\n")] == '}') {
      at += strcspn(at, "}");
    } else if (at > start && ((*at == ':' && is_blank(at[1])) || (*at == '#' && is_blank(at[-1])) ||
                              (in_brackets && strchr(",[]{}", *at)))) {
      break;
    }
  }
  while (at > start + 1 && is_blank(at[-1])) {
    at--;
  }
  return at;
}

/* What follows the colon, if the scalar that ends here is a key; or NULL. */
static const char *after_key(const char *end) {
  const char *colon = end + strspn(end, " \t");
  return *colon == ':' ? colon + 1 : NULL;
}

/* Up to the comma or bracket that ends a value; or just past its own closing bracket. */
static const char *bracketed_end(const struct reader *self, const char *at) {
  for (size_t depth = 0; *(at = skip_blanks_and_comments(at)) && (depth > 0 || !strchr(",]}", *at));) {
    if (strchr("]}", *at) && --depth == 0) {
      return at + 1;
    }
    depth += strchr("[{", *at) != NULL;
    at = strchr("[]{},:", *at) ? at + 1 : scalar_end(self, at, true);
  }
  return at;
}

/* Outside brackets, a value takes in the lines that are indented further than its key. */
static const char *block_end(const struct reader *self, const char *value, size_t column) {
  const char *first = skip_blanks_and_comments(value), *end = value;
  if (*first && (column_of(self, first) > column) && strchr("\"'[{", *first)) {
    end = strchr("[{", *first) ? bracketed_end(self, first) : quoted_end(self, first);
  }
  for (end += strcspn(end, "\r\n");;) {
    const char *next = end + strspn(end, BLANK);
    size_t indent = column_of(self, next);
    if (!*next || (*next != '#' && indent < column + !(*next == '-' && is_blank(next[1])))) {
      return end;
    }
    end = next + strcspn(next, "\r\n");
  }
}

/* A scope or a registry may be named like a secret. */
static bool holds_settings(const struct reader *self, const char *value) {
  const char *first = skip_blanks_and_comments(value);
  bool same_line = first == value + strspn(value, " \t");
  return *first == '{' || (*first && !same_line && after_key(scalar_end(self, first, self->depth > 0)));
}

/* The key of a nested secret stays, so that its table is still one. Yarn refuses a key with no value. */
static void cut_value(struct reader *self, const char *key, const char *value) {
  size_t column = column_of(self, key);
  const char *end = self->depth > 0 ? bracketed_end(self, value) : block_end(self, value, column);
  const char *first = skip_blanks_and_comments(value);
  const char *first_end = first < end ? scalar_end(self, first, self->depth > 0) : end;
  bool single = first < end && skip_blanks_and_comments(first_end) >= end;
  if (first >= end ||
      (single && *self->key != ':' && redact_value(self->redaction, self->key, slice(self, first, first_end)))) {
    buffer_add(&self->kept, slice(self, key, value));
    self->at = value;
    return;
  }
  if (*first == '*' &&
      strstr(buffer_text(&self->kept), text_format(self->kept.arena, "&%s", slice(self, first + 1, first_end)))) {
    (void)redact_refuse(self->redaction, self->text, first, "a secret that is an alias of another value");
  }
  self->redaction->found = true;
  buffer_add(&self->kept, column > 0 ? text_format(self->kept.arena, "%s \"\"", slice(self, key, value)) : "");
  self->at = end;
}

/* Users name gem's keys as they like, so the value counts too. */
static bool is_secret(const struct reader *self, const char *value) {
  struct redaction trial = {self->kept.arena};
  value += strspn(value, " \t");
  const char *first = slice(self, value, value + strcspn(value, BLANK));
  return name_is_secret(trial.arena, self->key) || !redact_value(&trial, self->key, first) ||
         (*self->key == ':' && word_is_opaque(first, strlen(first)));
}

static void take_scalar(struct reader *self) {
  struct redaction *redaction = self->redaction;
  const char *start = self->at, *end = scalar_end(self, start, self->depth > 0), *value = after_key(end);
  const char *scalar = slice(self, start, end);
  bool quoted = strchr("\"'", *start);
  if (*start == '"' && (strstr(scalar, "\\x") || strstr(scalar, "\\u") || strstr(scalar, "\\U") ||
                        strstr(scalar, "\\/") || strstr(scalar, "\\\n") || strstr(scalar, "\\\r"))) {
    (void)redact_refuse(redaction, self->text, start, "an escape that could hide a secret");
  }
  self->at = end;
  if (!value) {
    bool plain = name_is_secret(redaction->arena, self->key);
    const char *rest = plain ? redact_text(redaction, scalar) : redact_value(redaction, self->key, scalar);
    buffer_add(&self->kept, rest ? rest : "");
    return;
  }
  self->key = quoted && end - start >= 2 ? slice(self, start + 1, end - 1) : scalar;
  if (is_secret(self, value) && !holds_settings(self, value)) {
    cut_value(self, start, value);
  } else {
    buffer_add(&self->kept, redact_logins(redaction, scalar));
    buffer_add(&self->kept, slice(self, end, value));
    self->at = value;
  }
}

/* The length of the punctuation, anchor or tag that starts here; or 0. */
static size_t take_punctuation(struct reader *self) {
  const char *at = self->at;
  if (strchr("[{", *at) || (self->depth > 0 && strchr("]}", *at))) {
    strchr("[{", *at) ? self->depth++ : self->depth--;
    return 1;
  }
  if (strchr("?:", *at) && is_blank(at[1])) {
    (void)redact_refuse(self->redaction, self->text, at, "a key that is apart from its value");
  }
  return strchr("&!", *at)                                                                 ? strcspn(at, BLANK ",]}")
         : is_blank(*at) || (*at == '-' && is_blank(at[1])) || (*at == ',' && self->depth) ? 1
                                                                                           : 0;
}

const char *redact_yaml(struct redaction *redaction, const char *text) {
  struct reader self = {redaction, text, text, .key = "", .kept.arena = redaction->arena};
  while (*self.at && !redaction->problem) {
    size_t length = *self.at == '#' ? strcspn(self.at, "\r\n") : take_punctuation(&self);
    if (*self.at == '#') {
      redact_comment(redaction, self.at, self.at + length);
    } else if (length > 0) {
      buffer_append(&self.kept, self.at, length);
    } else {
      take_scalar(&self);
    }
    self.at += length;
  }
  return self.depth > 0 ? redact_refuse(redaction, text, self.at, "a bracket left open") : buffer_text(&self.kept);
}

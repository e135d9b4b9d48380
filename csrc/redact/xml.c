/* XML, a tag at a time. An element that holds a secret is emptied, so that what refers to it still finds it. */
#include "redact/formats.h"

#include <stdlib.h>

struct reader {
  struct redaction *redaction;
  const char *text, *at;
  struct strings open; /* the names of the elements */
  size_t secret_depth; /* of the outermost that is being emptied; or 0 */
  struct buffer kept;
};

static const char *slice(const struct reader *self, const char *start, const char *end) {
  return text_slice(self->redaction->arena, start, (size_t)(end - start));
}

/* Moves past the closing mark, and returns what it and the opening one enclose. NULL if that does not start here. */
static const char *take_between(struct reader *self, const char *opening, const char *closing) {
  const char *start = text_after(self->at, opening), *end = start ? strstr(start, closing) : NULL;
  if (start && !end) {
    return redact_refuse(self->redaction, self->text, self->at, text_format(self->kept.arena, "no %s", closing));
  }
  self->at = end ? end + strlen(closing) : self->at;
  return end ? slice(self, start, end) : NULL;
}

static void add_escaped(struct buffer *out, const char *text) {
  for (; *text; text++) {
    *text == '&' || *text == '<' || *text == '>' ? buffer_add(out, *text == '&'   ? "&amp;"
                                                                   : *text == '<' ? "&lt;"
                                                                                  : "&gt;")
                                                 : buffer_append(out, text, 1);
  }
}

/* A reference to a character that could be part of a name or a URL is resolved. */
static void take_reference(struct reader *self, struct buffer *out) {
  const char *digits = text_after(self->at, "&#");
  char *end = NULL;
  long code = digits ? strtol(digits + (*digits == 'x'), &end, *digits == 'x' ? 16 : 10) : 0;
  if (code > ' ' && code < 0x7f && *end == ';') {
    add_escaped(out, (char[]){(char)code, '\0'});
    self->at = end + 1;
  } else {
    buffer_append(out, self->at++, 1);
  }
}

/* All up to the next tag, as one text: a comment or a CDATA section can stand in the middle of a password. */
static void take_content(struct reader *self) {
  struct redaction *redaction = self->redaction;
  struct buffer content = {.arena = redaction->arena};
  for (const char *part; *self->at && !redaction->problem;) {
    size_t plain = strcspn(self->at, "<&");
    if (plain > 0) {
      buffer_append(&content, self->at, plain);
      self->at += plain;
    } else if (*self->at == '&') {
      take_reference(self, &content);
    } else if ((part = take_between(self, "<!--", "-->"))) {
      redact_comment(redaction, part, part + strlen(part));
    } else if ((part = take_between(self, "<![CDATA[", "]]>"))) {
      add_escaped(&content, part);
    } else {
      break;
    }
  }
  size_t depth = self->secret_depth ? self->secret_depth : self->open.count;
  const char *rest = redact_value(redaction, depth ? self->open.items[depth - 1] : "", buffer_text(&content));
  buffer_add(&self->kept, rest ? rest : "");
}

static const char *tag_end(const char *at) {
  while (at && *at && *at != '>') {
    at = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : at;
    at = at ? at + 1 : NULL;
  }
  return at && *at ? at + 1 : NULL;
}

/* NuGet has <add key="NAME" value="VALUE"/>. */
static bool has_secret_key(const struct reader *self, const char *tag) {
  const char *key = strstr(tag, " key=\"");
  key = key ? key + strlen(" key=\"") : NULL;
  return key && !strstr(tag, "://") && name_is_secret(self->kept.arena, slice(self, key, key + strcspn(key, "\"")));
}

static void take_tag(struct reader *self) {
  struct redaction *redaction = self->redaction;
  const char *start = self->at, *end = tag_end(start);
  if (!end || start[1] == '!') {
    (void)redact_refuse(redaction, self->text, start, end ? "a declaration, which could hide a secret" : "an open tag");
    return;
  }
  bool closes = start[1] == '/', alone = start[1] == '?' || end[-2] == '/';
  const char *name = slice(self, start + 1 + closes, start + 1 + closes + strcspn(start + 1 + closes, " \t\r\n/>"));
  const char *tag = slice(self, start, end);
  if (closes && (self->open.count == 0 || !text_equal(self->open.items[--self->open.count], name))) {
    (void)redact_refuse(redaction, self->text, start, "a closing tag that matches no opening one");
  }
  self->secret_depth = self->open.count < self->secret_depth ? 0 : self->secret_depth;
  bool dropped = self->secret_depth || (alone && has_secret_key(self, tag));
  redaction->found |= dropped;
  buffer_add(&self->kept, dropped ? "" : redact_logins(redaction, tag));
  if (!closes && !alone) {
    list_push(redaction->arena, &self->open, name);
    self->secret_depth =
        !self->secret_depth && name_is_secret(redaction->arena, name) ? self->open.count : self->secret_depth;
  }
  self->at = end;
}

const char *redact_xml(struct redaction *redaction, const char *text) {
  struct reader self = {redaction, text, text, .kept.arena = redaction->arena};
  while (*self.at && !redaction->problem) {
    take_content(&self);
    if (*self.at && !redaction->problem) {
      take_tag(&self);
    }
  }
  return self.open.count > 0 ? redact_refuse(redaction, text, self.at, "an element left open")
                             : buffer_text(&self.kept);
}

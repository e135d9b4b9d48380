/* Gradle's init scripts. They are programs, so this goes by appearance: it empties each string that follows a secret's
 * name in a statement, or lies in a block of credentials. */
#include "redact/formats.h"

#include <ctype.h>

/* What follows these is the name of a value that is kept elsewhere. */
static const char *const lookups[] = {"getenv",
                                      "env",
                                      "property",
                                      "findProperty",
                                      "getProperty",
                                      "hasProperty",
                                      "environmentVariable",
                                      "gradleProperty",
                                      "systemProperty",
                                      "properties",
                                      NULL};

struct reader {
  struct redaction *redaction;
  const char *text, *at;
  struct strings aliases; /* names whose values end up in a secret */
  const char *word;       /* the latest, if only an opening bracket has followed it */
  char last;              /* of the code so far, apart from blanks */
  bool secret;            /* this statement has named one */
  size_t depth, block;    /* of braces; and of those that hold credentials, or 0 */
  struct buffer kept;
};

static const char *slice(const struct reader *self, const char *start, const char *end) {
  return text_slice(self->kept.arena, start, (size_t)(end - start));
}

static void take_string(struct reader *self) {
  struct redaction *redaction = self->redaction;
  const char *quote = slice(self, self->at, self->at + (self->at[1] == *self->at && self->at[2] == *self->at ? 3 : 1));
  const char *start = self->at + strlen(quote), *end = start;
  while (*end && !text_after(end, quote) && (quote[1] || *end != '\n')) {
    end += 1 + (*end == '\\' && end[1]);
  }
  if (!text_after(end, quote)) {
    (void)redact_refuse(redaction, self->text, self->at, "a string with no end");
    return;
  }
  const char *value = slice(self, start, end);
  bool is_name = text_index(lookups, self->word) >= 0;
  bool is_harmless = !self->secret && text_index(WORDS("username", "name"), self->word) >= 0;
  bool is_command = text_after(end + strlen(quote), ".execute("); /* which fetches one */
  bool cut = *value && !is_command && (self->secret || self->block) && !is_name && !is_harmless;
  redaction->found |= cut;
  buffer_add(&self->kept,
             text_format(redaction->arena, "%s%s%s", quote, cut ? "" : redact_text(redaction, value), quote));
  self->secret |= !strpbrk(value, " /:") && name_is_secret(redaction->arena, value);
  self->at = end + strlen(quote);
  self->word = "";
  self->last = *quote;
}

static void take_word(struct reader *self) {
  const char *end = self->at;
  while (isalnum((unsigned char)*end) || *end == '_') {
    end++;
  }
  self->word = slice(self, self->at, end);
  if (self->secret && self->last != '.' && !strchr(".(", *end) && text_index(lookups, self->word) < 0) {
    strings_add_once(self->kept.arena, &self->aliases, self->word);
  }
  self->secret |= name_is_secret(self->kept.arena, self->word) || strings_contain(&self->aliases, self->word);
  buffer_add(&self->kept, self->word);
  self->last = end[-1];
  self->at = end;
}

static bool take_comment(struct reader *self) {
  const char *end = text_after(self->at, "//")   ? self->at + strcspn(self->at, "\n")
                    : text_after(self->at, "/*") ? strstr(self->at + 2, "*/")
                                                 : NULL;
  if (end) {
    redact_comment(self->redaction, self->at, end);
    self->at = end + (*end == '*' ? 2 : 0);
  }
  return end;
}

static void take_punctuation(struct reader *self) {
  char each = *self->at;
  if (each == '/' && (self->secret || self->block)) {
    (void)redact_refuse(self->redaction, self->text, self->at, "a secret between slashes");
  }
  self->depth += each == '{';
  self->block =
      each == '{' && self->secret && !self->block && strcasestr(self->word, "credentials") ? self->depth : self->block;
  self->block = each == '}' && self->block == self->depth ? 0 : self->block;
  self->depth -= each == '}' && self->depth > 0;
  bool goes_on = strchr("=+,(:\\", self->last) || strchr("+?.", self->at[strspn(self->at, " \t\r\n")]);
  self->secret &= !strchr(";{}", each) && (each != '\n' || goes_on);
  if (!isspace((unsigned char)each)) {
    self->word = strchr("([=)>", each) ? self->word : "";
    self->last = each;
  }
  buffer_append(&self->kept, self->at++, 1);
}

static bool may_hold_secret(struct arena *arena, const char *text) {
  struct redaction trial = {arena};
  (void)redact_text(&trial, text);
  for (size_t length; *text && !trial.found; text += length > 0 ? length : 1) {
    length = strspn(text, WORD);
    trial.found = length > 0 && name_is_secret(arena, text_slice(arena, text, length));
  }
  return trial.found;
}

const char *redact_script(struct redaction *redaction, const char *text) {
  struct reader self = {0};
  if (!may_hold_secret(redaction->arena, text)) { /* then it need not be understood */
    return text;
  }
  for (int pass = 0; pass < 2; pass++) { /* the first finds the aliases */
    self = (struct reader){redaction, text, text, self.aliases, "", ';', .kept.arena = redaction->arena};
    while (*self.at && !redaction->problem) {
      if (*self.at == '"' || *self.at == '\'') {
        take_string(&self);
      } else if (isalpha((unsigned char)*self.at) || *self.at == '_') {
        take_word(&self);
      } else if (!take_comment(&self)) {
        take_punctuation(&self);
      }
    }
  }
  return buffer_text(&self.kept);
}

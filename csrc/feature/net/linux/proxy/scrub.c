#include "feature/net/linux/proxy/scrub.h"

#include "policy/placeholder.h"
#include "policy/url.h"

#include <ctype.h>

static void add_spelling(struct scrubber *self, const char *secret) {
  strings_add_once(self->text.arena, &self->secrets, secret);
  self->longest = strlen(secret) > self->longest ? strlen(secret) : self->longest;
  for (const char *at = secret; *at; at++) {
    self->in_secret[(unsigned char)*at] = true;
  }
}

static void add_spellings(struct scrubber *self, const char *secret) {
  struct arena *arena = self->text.arena;
  struct strings pieces = text_split(arena, secret, '/');
  add_spelling(self, secret);
  add_spelling(self, url_encoded(arena, secret));
  add_spelling(self, strings_join(arena, &pieces, "\\/"));
}

void scrubber_add(struct scrubber *self, const char *secret) {
  if (secret && token_is_distinctive(secret)) {
    add_spellings(self, secret);
  }
}

void scrubber_add_base64(struct scrubber *self, const char *login) {
  enum { SHORTEST = 6 }; /* or chance would put it into downloads */
  size_t length = strcspn(login, "=");
  if (length >= SHORTEST) {
    add_spellings(self, text_slice(self->text.arena, login, length));
  }
}

void scrub(const struct scrubber *self, char *bytes, size_t length) {
  list_each(secret, &self->secrets) {
    size_t size = strlen(*secret);
    for (char *at = bytes; (at = memmem(at, length - (size_t)(at - bytes), *secret, size)); at += size) {
      memset(at, '*', size);
    }
  }
}

/* Any word is held back, whether or not a secret starts so. Or the delay would tell a command that it had guessed the
 * next letter. Events and lines of JSON end in no word, and so pass at once. */
static bool may_be_secret(const struct scrubber *self, unsigned char byte) {
  return isalnum(byte) || (byte && strchr("-._~+/=", byte)) || self->in_secret[byte];
}

size_t scrubber_feed(struct scrubber *self, const char *bytes, size_t length, bool last) {
  struct buffer *text = &self->text;
  if (self->released > 0) {
    text->length -= self->released;
    memmove(text->bytes, text->bytes + self->released, text->length);
  }
  buffer_append(text, bytes, length);
  scrub(self, text->bytes, text->length);
  self->released = text->length;
  while (!last && self->released > 0 && text->length - self->released + 1 < self->longest &&
         may_be_secret(self, (unsigned char)text->bytes[self->released - 1])) {
    self->released--;
  }
  return self->released;
}

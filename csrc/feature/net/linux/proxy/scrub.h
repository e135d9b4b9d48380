/* Masks secrets in what a server sends, with as many asterisks. */
#pragma once

#include "base/text.h"

struct scrubber {
  struct strings secrets;
  size_t longest;
  bool in_secret[256];
  struct buffer text; /* its arena is the scrubber's */
  size_t released;
};

/* Also as a URL or JSON would escape it. One that ordinary text could hold is passed over. */
void scrubber_add(struct scrubber *self, const char *secret);
/* A login in Base64, which is no ordinary text however short. */
void scrubber_add_base64(struct scrubber *self, const char *login);
void scrub(const struct scrubber *self, char *bytes, size_t length);
/* For a stream. Returns how many bytes of `text` may go on now; the rest could be the start of a secret. */
size_t scrubber_feed(struct scrubber *self, const char *bytes, size_t length, bool last);

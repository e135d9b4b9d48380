/* A socket, with or without TLS. What is written to it waits in a buffer, so only reading can have to wait. */
#pragma once

#include "base/text.h"
#include "feature/net/linux/end.h"

#include <openssl/types.h>

struct channel {
  struct end *end;
  SSL *tls;
  struct buffer unsent; /* its arena has to be set */
  size_t sent;
  bool closed;         /* nothing more will come */
  const char *problem; /* why, unless it was closed in good order */
};

/* The problem when TLS has ended without a word. */
extern const char channel_dropped[];

/* Takes the TLS, even when it fails, and accepts NULL. The channel must not move afterwards. */
bool channel_secure(struct channel *self, SSL *tls);
/* Goes on with the handshake, and returns whether that is over, for better or worse. */
bool channel_shake(struct channel *self);
/* What has come, which may be nothing. */
size_t channel_read(struct channel *self, char *bytes, size_t size);
/* Empties the buffer. */
void channel_write(struct channel *self, struct buffer *bytes);
/* Tells a TLS peer that it has had everything. */
void channel_conclude(struct channel *self);
/* Sends what the socket takes. What it refuses for good is dropped, and then this returns false. */
bool channel_flush(struct channel *self);
void channel_close(struct channel *self);

static inline bool channel_is_behind(const struct channel *self) {
  return self->unsent.length > 0;
}

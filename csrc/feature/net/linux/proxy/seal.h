/* A login's tokens, encrypted so that the agent can store them: SEALED_MARK, and then in URL-safe Base64 a nonce, the
 * token's secret part under AES-256-GCM, and the tag. The key is 64 hexadecimal digits. */
#pragma once

#include "base/text.h"

const char *base64_encode(struct arena *arena, const void *bytes, size_t length);
/* Padding is optional. What is not Base64 gives an empty buffer. */
struct buffer base64_decode(struct arena *arena, const char *text);

/* NULL on failure. */
const char *token_seal(struct arena *arena, const char *key, const char *token);
/* The text with the sealed token in it opened, and that token's secret part; NULL if it has none under this key. */
const char *token_unseal(struct arena *arena, const char *key, const char *text, const char **secret);

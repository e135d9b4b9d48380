/* The bodies of a request for a login's tokens, and of its answer. */
#pragma once

#include "feature/net/linux/proxy/scrub.h"

enum { LARGEST_TOKEN_BODY = 1 << 20 };

/* Opens the tokens in the fields that are meant for them. Any other body stays as it is. */
void issuer_open_request(const char *key, struct buffer *body, struct scrubber *scrubber);
/* False if the body is no JSON, so that its tokens cannot be found. */
bool issuer_seal_response(const char *key, struct buffer *body);

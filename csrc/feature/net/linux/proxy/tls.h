/* Both ends of TLS. The authority's key is made here, and never leaves this process. */
#pragma once

#include "policy/net_rule.h"

#include <openssl/types.h>

/* Reads what OpenSSL needs from files, while that is still possible. */
bool tls_prepare(void);
/* These give NULL on failure. The authority's certificate, in PEM. */
const char *tls_authority(struct arena *arena);
/* Towards a client, as that destination. */
SSL *tls_impersonate(struct arena *arena, const struct destination *to);
/* Towards a server, whose handshake fails unless its certificate is valid for the destination. */
SSL *tls_approach(const struct destination *to);

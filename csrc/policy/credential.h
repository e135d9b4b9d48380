/* An entry of policy.credentials: a secret that stays outside, and where the proxy may put it in. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

struct destination;

enum { LONGEST_SECRET = 16384 };

struct credential {
  const char *name;
  struct strings variables;  /* the host's may hold the value, and each holds the placeholder inside */
  struct strings command;    /* prints the value */
  bool command_is_fallback;  /* it is a preset's, and yields to a variable */
  bool reads_npmrc;          /* the token that npm has stored for its first host comes before the variables */
  struct strings token_urls; /* HOST/PATH, where a login's tokens are issued */
  bool is_login;             /* it has that list, if only an empty one: what stands for it inside is sealed tokens */
  struct strings hosts, headers;
  struct strings allow, deny; /* "METHOD /path" */
  const char *git_user;       /* git logs in to the hosts under this name; or NULL */
};

struct credentials {
  struct credential *items;
  size_t count, capacity;
};

/* The fields that an entry may have. */
extern const char *const credential_fields[];

/* Whether one layer's table is well formed. An entry may leave the rest to another layer. */
bool credentials_check(struct arena *arena, const struct value *table, struct failure *why);
/* From an entry of the merged table, other than false. */
bool credential_read(struct arena *arena, const char *name, const struct value *entry, struct credential *credential,
                     struct failure *why);
/* Whether it may be sent there. */
bool credential_serves(const struct credential *credential, const struct destination *to);
/* The paths at which that host issues its tokens. */
struct strings credential_token_paths(struct arena *arena, const struct credential *credential,
                                      const struct destination *to);
/* Whether connections to it have to be decrypted. */
bool credential_concerns(struct arena *arena, const struct credential *credential, const struct destination *to);

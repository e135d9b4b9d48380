/* What counts as a secret, to the secrets guard and the confining profiles alike. Each list ends with NULL. */
#pragma once

#include <stdbool.h>

/* Entries like those of hidden_paths, without globs. */
extern const char *const credential_stores[];
/* Patterns like those of env.block. */
extern const char *const secret_variables[];
/* What those patterns match although it holds no secret. The profiles remove it, and the guard does not. */
extern const char *const harmless_variables[];
/* The same for tools' settings, which the profiles keep too. */
extern const char *const setting_variables[];
/* Each names certificates to trust. Only a pattern of the user's or the admin's own removes one. */
extern const char *const certificate_variables[];

/* Whether people give this name to a file or a directory of secrets. */
bool file_name_is_private(const char *name);
/* Whether it is named like .env, .env.local or prod.env, or like an example of such a file. */
bool file_name_is_like_env(const char *name);
/* The same without the examples, and without what is encrypted. */
bool file_name_is_env(const char *name);

/* Telling a secret from a setting, whatever the format of the file that holds them. */
#pragma once

#include "base/text.h"

struct redaction {
  struct arena *arena;
  /* Whether a secret that is only a reference to this variable may stay. NULL for never. */
  bool (*keeps_reference)(const void *context, const char *variable);
  const void *context;
  bool has_samples;    /* its comments are the maker's, and their passwords are made up */
  bool found;          /* something has been taken out */
  const char *problem; /* why the text cannot be understood. It never quotes the text. */
};

/* Whether a setting of this name holds a secret, or names a private key. */
bool name_is_secret(struct arena *arena, const char *name);
/* Whether the names of a table's members are the user's own, as those of registries are, and so say nothing. */
bool table_holds_names(const char *name);
/* Whether it looks as random as a generated token does. */
bool word_is_opaque(const char *word, size_t length);
/* Errs towards true. For comments, and for a text that has not been parsed. */
bool text_mentions_secret(struct arena *arena, const char *text);

/* Without the login of any URL. */
const char *redact_logins(struct redaction *self, const char *text);
/* Also without well-known kinds of token, and without the value of any option such as -Dproxy.password=VALUE. */
const char *redact_text(struct redaction *self, const char *text);
/* What may stay of a setting's value; NULL if nothing. */
const char *redact_value(struct redaction *self, const char *name, const char *value);
/* No copy has comments, but one that holds a secret is a reason to make a copy. */
void redact_comment(struct redaction *self, const char *start, const char *end);
/* Records the problem, with the line of `at` in the text. Returns NULL. */
const char *redact_refuse(struct redaction *self, const char *text, const char *at, const char *problem);

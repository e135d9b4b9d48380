/* Telling a secret from a setting, whatever holds them: a tool's config, git's, an agent's, a shell's or a variable. */
#pragma once

#include "base/text.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define WORD LETTERS_AND_DIGITS "_-"

struct redaction {
  struct arena *arena;
  /* Whether a secret that is only a reference to this variable may stay. NULL for never. */
  bool (*keeps_reference)(const void *context, const char *variable);
  const void *context;
  bool has_samples;    /* its comments are the maker's, and their passwords are made up */
  bool is_command;     /* a shell or an agent expands the text, so that $NAME and the like hold nothing themselves */
  bool keeps_local;    /* the login of a database or the like on this machine stays */
  bool found;          /* something has been taken out */
  const char *problem; /* why the text cannot be understood. It never quotes the text. */
};

/* Whether a setting of this name holds a secret, or names a private key. */
bool name_is_secret(struct arena *arena, const char *name);
/* Whether that holds of the name, and the value is not a switch, a count, a path or a reference. */
bool setting_is_secret(const struct redaction *self, const char *name, const char *value);
/* Whether what stands in a secret's place is only a reference that may stay. */
bool redaction_spares(const struct redaction *self, const char *secret);
/* Whether its first word is a well-known kind of token. */
bool starts_with_token(const char *text);
/* Whether the names of a table's members are the user's own, as those of registries are, and so say nothing. */
bool table_holds_names(const char *name);
/* Whether it looks as random as a generated token does. */
bool word_is_opaque(const char *word, size_t length);
/* Errs towards true. For comments, and for a text that has not been parsed. */
bool text_mentions_secret(struct arena *arena, const char *text);

/* Without the login of any URL, or a token in its path (urls.c). A plain user name stays. */
const char *redact_logins(struct redaction *self, const char *text);
/* Also without well-known kinds of token, and what follows "Bearer". A program's text still works. */
const char *redact_tokens(struct redaction *self, const char *text);
/* Also without the value of any header, or any option such as -Dproxy.password=VALUE. */
const char *redact_text(struct redaction *self, const char *text);
/* What may stay of a setting's value; NULL if nothing. */
const char *redact_value(struct redaction *self, const char *name, const char *value);
/* No copy has comments, but one that holds a secret is a reason to make a copy. */
void redact_comment(struct redaction *self, const char *start, const char *end);
/* Records the problem, with the line of `at` in the text. Returns NULL. */
const char *redact_refuse(struct redaction *self, const char *text, const char *at, const char *problem);

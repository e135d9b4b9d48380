/* Finding the keys and tokens in an agent's files. */
#pragma once

#include "feature/agent/credentials/providers.h"

/* A key in Claude's settings is often a gateway's, so it does not share the subscription's hosts and fate. */
#define SETTINGS_LOGIN "settings"

struct token {
  const char *text, *provider;
  const char *login; /* what its login is named after: the provider, or SETTINGS_LOGIN */
  const char *file;
  bool renewed;
};

struct tokens {
  struct token *items;
  size_t count, capacity;
};

/* JSON and TOML as they are; .env and aider's YAML as a table "env" of variables. NULL if it does not parse. */
const struct value *settings_parse(struct arena *arena, const char *name, const char *text);
/* Adds those in a text, sealed or not. `format` is the name of the file that it is, or is a copy of. False if it may
 * hold some and does not parse. */
bool tokens_find(struct arena *arena, const struct agent_kind *kind, const char *format, const char *file,
                 const char *text, struct tokens *tokens);

struct secret_file {
  const char *name, *format, *text;
};

struct secret_files {
  struct secret_file *items;
  size_t count, capacity;
};

/* The files of the state that have secret fields, with their backups and kept versions. No link is followed. */
struct secret_files secret_files_read(struct arena *arena, const struct agent_kind *kind, int state);

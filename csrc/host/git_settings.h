/* git's settings as a list, from a file or from the environment, and which of them hold a secret. */
#pragma once

#include "base/text.h"

struct git_setting {
  const char *name;  /* as `git config --list` shows it */
  const char *value; /* NULL for a bare key */
};

struct git_settings {
  struct git_setting *items;
  size_t count, capacity;
};

/* Lines that do not parse are left out. */
struct git_settings git_settings_parse(struct arena *arena, const char *text);
const char *git_settings_text(struct arena *arena, const struct git_settings *settings);
/* The same for $GIT_CONFIG_PARAMETERS, in which git passes -c on. */
struct git_settings git_parameters_parse(struct arena *arena, const char *text);
const char *git_parameters_text(struct arena *arena, const struct git_settings *settings);
/* From the last $GIT_CONFIG_COUNT and its numbered variables in a NULL-terminated list of NAME=value. */
struct git_settings git_numbered_parse(struct arena *arena, const char *const *variables);

bool git_is_include(const char *name);
/* Whether it makes git sign commits or tags without being asked. */
bool git_turns_signing_on(const struct git_setting *setting);
/* Drops tokens, passwords and headers, and takes the logins out of addresses. Returns whether there were any. */
bool git_settings_redact(struct arena *arena, struct git_settings *settings);
/* Whether a comment, or a line that does not parse, seems to hold one. */
bool git_remarks_hold_secret(struct arena *arena, const char *text);

/* Guessing which files a user's own script names, without running it. sh, bash, zsh and fish are read alike, a line at
 * a time, so that a construct that is misread costs only its own line. */
#pragma once

#include "host/host.h"
#include "shell/shell.h"

struct shell_scope {
  struct host *host;
  const char *directory;        /* of the script */
  struct strings assignments;   /* NAME=value; every value that a name has had counts, and the environment's too */
  const char *const *inherited; /* the only variables to take from the environment; NULL for any that is no secret */
};

/* Each word as it is written, and ";" wherever a command may start. */
struct strings shell_line_words(struct arena *arena, const char *line);
/* The end of the word that starts here, which quotes can carry over lines. */
const char *shell_word_end(const char *text);
/* What the word may stand for, with ~, variables and braces expanded and wildcards left. None if that is unknown. */
struct strings shell_word_values(const struct shell_scope *scope, const char *word);

/* A command's words, sorted into options and operands by the usual conventions. */
#pragma once

#include "shell/shell.h"

struct argument {
  const char *name;  /* "-r" or "--recursive" */
  struct word value; /* its text is NULL when there is none */
  size_t next;       /* the word after a value that is a word of its own; else 0 */
};

struct arguments {
  LIST(struct argument) options;
  struct words operands;
};

/* The tables of this folder hold sets of names as one string, separated by spaces. `names` may be NULL. */
bool among(const char *names, const char *name);
/* The words from `first` on. Shares their storage, so nothing may be added. */
struct words words_from(struct words words, size_t first);
const char *words_join(struct arena *arena, struct words words);

/* `valued` names the options that take a value. With `leading`, the first operand ends the options. */
struct arguments arguments_read(struct arena *arena, const struct command *command, const char *valued, bool leading);
/* The first option that is among the names, or NULL. */
const struct argument *arguments_find(const struct arguments *arguments, const char *names);
/* "" when there are not that many. */
const char *arguments_operand(const struct arguments *arguments, size_t position);

#define SHELLS "sh bash dash ash ksh mksh zsh fish"
#define SHELL_VALUED "-o -O --rcfile --init-file"

/* Finds the simple commands that a shell text could run, without running or expanding anything.
 * A shell can always do more than its text shows. What is read here may label, refuse early or explain,
 * and must never permit. */
#pragma once

#include "base/text.h"

/* Quotes are removed. A variable is spelt ${NAME}, and any other expansion $(...). */
struct word {
  const char *text;
  bool quoted;                  /* in any part */
  bool expands;                 /* holds an expansion, so that its `$` is not literal */
  bool tilde;                   /* starts with an unquoted ~ */
  bool pattern;                 /* holds an unquoted *, ?, [ or { */
  const struct command *source; /* the last command substituted into it, or NULL */
};

struct words {
  struct word *items;
  size_t count, capacity;
};

struct redirection {
  bool writes;
  struct word target;
};

/* Commands in one subshell share a working directory. */
struct subshell {
  const struct subshell *parent;
  size_t index;
};

/* How a command hands over to others, which then follow it in the script. */
enum handover {
  HANDOVER_NONE,
  HANDOVER_COMMAND, /* env, sudo, xargs, find -exec */
  HANDOVER_TEXT,    /* sh -c, eval, a shell that is fed a here-document */
};

struct command {
  size_t index;                   /* in the script */
  struct words assignments;       /* NAME=value */
  struct words words;             /* empty when it only assigns or redirects */
  LIST(struct redirection) files; /* copies of descriptors are left out */
  const char *input;              /* a here-document or here-string, or NULL */
  const struct command *feeder;   /* the one whose output it reads, or NULL */
  const struct command *last;     /* the last that it hands over to; itself if there is none */
  const struct subshell *subshell;
  const char *function; /* the one in whose body it stands, or NULL */
  enum handover handover;
};

struct commands {
  struct command **items;
  size_t count, capacity;
};

struct script {
  struct commands commands; /* a substitution comes before the command that holds it */
  struct strings functions; /* the first few that it defines */
  size_t subshells;
  bool partial; /* some of it was malformed, or too long or too deeply nested to read */
};

/* Both take time and memory in proportion to their input. */
struct script shell_read(struct arena *arena, const char *text);
struct script shell_read_argv(struct arena *arena, const char *const *argv);

/* The program's name without its directory; "" when there is none. */
const char *command_name(const struct command *command);
/* The length of the variable name that text starts with. */
size_t shell_name_length(const char *text);
/* Whether the word has the form NAME=value. */
bool word_assigns(const struct word *word);

/* What the files of the shell reader share: words.c reads words, grammar.c commands, and shell.c what they wrap. */
#pragma once

#include "shell/shell.h"

struct reading {
  struct arena *arena;
  struct script script;
  size_t budget; /* bytes that may still be read; text inside text is paid for again */
  int depth;
};

struct here_document {
  struct command *command;
  struct word delimiter;
  bool strip_tabs;
};

struct here_documents {
  struct here_document *items;
  size_t count, capacity;
};

struct reader {
  struct reading *reading;
  const char *at;
  struct commands *found;
  struct here_documents pending; /* their bodies start after the next newline */
  const struct subshell *subshell;
  const struct command *feeder; /* for the next command */
  const char *function;
};

/* These mark the script as partial when they say no. Whoever descends decrements the depth afterwards. */
bool reading_descend(struct reading *reading);
bool reading_afford(struct reading *reading, const char *text);
const struct subshell *reading_subshell(struct reading *reading, const struct subshell *parent);

/* Steps over the token if it comes next. */
bool reader_take(struct reader *reader, const char *token);
/* Gives up on the rest of the reader's text. */
void reader_abandon(struct reader *reader);
bool reader_at_word(const struct reader *reader);

struct word read_word(struct reader *reader);
/* After the opening (( . */
void read_arithmetic(struct reader *reader);
/* The body of a here-document whose delimiter is not quoted. */
const char *read_expanding_text(const struct reader *outer, const char *text);
/* Up to the end of the text, or past the parenthesis that closes a nested list. */
void read_commands(struct reader *reader, bool nested);
/* After the opening parenthesis. */
void read_subshell(struct reader *reader);
/* The command read most recently, or NULL. */
const struct command *reader_latest(const struct reader *reader);

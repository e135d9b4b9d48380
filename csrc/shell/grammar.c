/* Lists, pipelines, compound commands and redirections. Every branch and every body counts as if it ran, so most
 * reserved words can simply be stepped over. */
#include "shell/reader.h"

enum { MOST_FUNCTIONS = 64 };

static const char digits[] = "0123456789";

bool reader_take(struct reader *reader, const char *token) {
  const char *rest = *reader->at == *token ? text_after(reader->at, token) : NULL;
  reader->at = rest ? rest : reader->at;
  return rest != NULL;
}

void reader_abandon(struct reader *reader) {
  reader->reading->script.partial = true;
  reader->at += strlen(reader->at);
}

const struct command *reader_latest(const struct reader *reader) {
  return reader->found->count ? reader->found->items[reader->found->count - 1] : NULL;
}

static bool take_keyword(struct reader *reader, const char *keyword) {
  const char *rest = text_after(reader->at, keyword);
  return rest && strchr(" \t\n;&|()<>", *rest) && reader_take(reader, keyword);
}

static void skip_blanks(struct reader *reader) {
  do {
    reader->at += strspn(reader->at, " \t");
  } while (reader_take(reader, "\\\n"));
  if (*reader->at == '#') {
    reader->at += strcspn(reader->at, "\n");
  }
}

static void read_here_document(struct reader *reader, const struct here_document *document) {
  struct buffer body = {.arena = reader->reading->arena};
  size_t wanted = strlen(document->delimiter.text);
  while (*reader->at) {
    const char *line = reader->at + (document->strip_tabs ? strspn(reader->at, "\t") : 0);
    size_t length = strcspn(line, "\n");
    reader->at = line + length + (line[length] == '\n');
    if (length == wanted && memcmp(line, document->delimiter.text, length) == 0) {
      break;
    }
    buffer_append(&body, line, (size_t)(reader->at - line));
  }
  const char *text = buffer_text(&body);
  document->command->input = document->delimiter.quoted ? text : read_expanding_text(reader, text);
}

static void skip_lines(struct reader *reader) {
  for (skip_blanks(reader); reader_take(reader, "\n"); skip_blanks(reader)) {
    list_each(document, &reader->pending) {
      read_here_document(reader, document);
    }
    reader->pending.count = 0;
  }
}

enum stream { STREAM_STRING, STREAM_DOCUMENT, STREAM_INDENTED, STREAM_COPY, STREAM_IN, STREAM_OUT };

static const struct {
  const char *token;
  enum stream stream;
} operators[] = {
    {"<<<", STREAM_STRING}, {"<<-", STREAM_INDENTED}, {"<<", STREAM_DOCUMENT}, {"<&", STREAM_COPY},
    {">&", STREAM_COPY},    {"&>>", STREAM_OUT},      {"&>", STREAM_OUT},      {">>", STREAM_OUT},
    {">|", STREAM_OUT},     {"<>", STREAM_OUT},       {">", STREAM_OUT},       {"<", STREAM_IN},
};

static void redirect(struct reader *reader, struct command *command, enum stream stream, struct word target) {
  struct arena *arena = reader->reading->arena;
  bool descriptor = target.expands || !target.text[strspn(target.text, "0123456789-")];
  if (target.source && (stream == STREAM_STRING || stream == STREAM_IN)) {
    command->feeder = target.source;
  }
  if (stream == STREAM_STRING) {
    command->input = target.text;
  } else if (stream == STREAM_DOCUMENT || stream == STREAM_INDENTED) {
    list_push(arena, &reader->pending, (struct here_document){command, target, stream == STREAM_INDENTED});
  } else if (stream != STREAM_COPY || !descriptor) {
    list_push(arena, &command->files, (struct redirection){stream != STREAM_IN, target});
  }
}

/* Whether a redirection came next. */
static bool read_redirection(struct reader *reader, struct command *command) {
  const char *start = reader->at + strspn(reader->at, digits);
  for (size_t i = 0; i < COUNT_OF(operators); i++) {
    const char *rest = text_after(start, operators[i].token);
    if (rest && !(rest == start + 1 && *rest == '(')) {
      reader->at = rest;
      skip_blanks(reader);
      bool process = text_after(reader->at, ">(") != NULL;
      reader->reading->script.partial |= !reader_at_word(reader);
      struct word target = read_word(reader);
      if (!process) {
        redirect(reader, command, operators[i].stream, target);
      }
      return true;
    }
  }
  return false;
}

static void define_function(struct reader *reader, const char *name) {
  struct strings *functions = &reader->reading->script.functions;
  reader->function = name;
  if (functions->count < MOST_FUNCTIONS) {
    list_push(reader->reading->arena, functions, name);
  }
}

static bool take_empty_parentheses(struct reader *reader) {
  const char *inside = text_after(reader->at, "(");
  const char *rest = inside ? text_after(inside + strspn(inside, " \t"), ")") : NULL;
  reader->at = rest ? rest : reader->at;
  return rest != NULL;
}

static void read_simple_command(struct reader *reader) {
  struct arena *arena = reader->reading->arena;
  struct command *command = arena_new(arena, struct command);
  *command = (struct command){.feeder = reader->feeder, .subshell = reader->subshell, .function = reader->function};
  reader->feeder = NULL;
  for (;; skip_blanks(reader)) {
    if (read_redirection(reader, command)) {
      continue;
    }
    if (!reader_at_word(reader)) {
      break;
    }
    struct word word = read_word(reader);
    struct words *list = command->words.count == 0 && word_assigns(&word) ? &command->assignments : &command->words;
    list_push(arena, list, word);
  }
  if (command->words.count == 1 && take_empty_parentheses(reader)) {
    define_function(reader, command->words.items[0].text);
  } else {
    list_push(arena, reader->found, command);
  }
}

static void read_function(struct reader *reader) {
  define_function(reader, read_word(reader).text);
  skip_blanks(reader);
  (void)take_empty_parentheses(reader);
}

static void leave_function(struct reader *reader) {
  reader->function = NULL;
}

/* The variable of a loop is recorded as assigned, since its earlier value no longer holds. */
static void read_loop_head(struct reader *reader) {
  struct arena *arena = reader->reading->arena;
  if (!reader_at_word(reader)) {
    return;
  }
  struct command *command = arena_new(arena, struct command);
  const char *assignment = text_format(arena, "%s=$(...)", read_word(reader).text);
  command->subshell = reader->subshell;
  list_push(arena, &command->assignments, (struct word){assignment, .expands = true});
  skip_lines(reader);
  if (take_keyword(reader, "in")) {
    for (skip_blanks(reader); reader_at_word(reader); skip_blanks(reader)) {
      (void)read_word(reader);
    }
  }
  list_push(arena, reader->found, command);
}

static void read_case_patterns(struct reader *reader) {
  skip_lines(reader);
  if (take_keyword(reader, "esac")) {
    return;
  }
  (void)reader_take(reader, "(");
  do {
    skip_blanks(reader);
    (void)read_word(reader);
    skip_blanks(reader);
  } while (reader_take(reader, "|"));
  reader->reading->script.partial |= !reader_take(reader, ")");
}

static void read_case_head(struct reader *reader) {
  (void)read_word(reader);
  skip_lines(reader);
  reader->reading->script.partial |= !take_keyword(reader, "in");
  read_case_patterns(reader);
}

/* Between [[ and ]], the operators compare and group. */
static void read_condition(struct reader *reader) {
  for (; !take_keyword(reader, "]]"); skip_lines(reader)) {
    if (!*reader->at) {
      reader_abandon(reader);
      return;
    }
    if (reader_at_word(reader)) {
      (void)read_word(reader);
    } else {
      reader->at++;
    }
  }
}

static void read_time(struct reader *reader) {
  (void)take_keyword(reader, "-p");
}

static const struct {
  const char *word;
  void (*read_rest)(struct reader *reader);
} keywords[] = {
    {"if", NULL},
    {"then", NULL},
    {"elif", NULL},
    {"else", NULL},
    {"fi", NULL},
    {"while", NULL},
    {"until", NULL},
    {"do", NULL},
    {"done", NULL},
    {"esac", NULL},
    {"coproc", NULL},
    {"!", NULL},
    {"{", NULL},
    {"}", leave_function},
    {"time", read_time},
    {"for", read_loop_head},
    {"select", read_loop_head},
    {"case", read_case_head},
    {"function", read_function},
    {"[[", read_condition},
};

static void read_command(struct reader *reader) {
  for (size_t i = 0; i < COUNT_OF(keywords); i++) {
    if (take_keyword(reader, keywords[i].word)) {
      skip_blanks(reader);
      if (keywords[i].read_rest) {
        keywords[i].read_rest(reader);
      }
      return;
    }
  }
  read_simple_command(reader);
}

/* Whether something that separates commands came next. */
static bool read_separator(struct reader *reader) {
  if (reader_take(reader, ";;&") || reader_take(reader, ";;") || reader_take(reader, ";&")) {
    read_case_patterns(reader);
    return true;
  }
  if (reader_take(reader, "||") || reader_take(reader, ";") ||
      (!text_after(reader->at, "&>") && reader_take(reader, "&"))) {
    reader->feeder = NULL;
    return true;
  }
  if (reader_take(reader, "|&") || reader_take(reader, "|")) {
    reader->feeder = reader_latest(reader);
    return true;
  }
  return false;
}

void read_subshell(struct reader *reader) {
  const struct subshell *outer = reader->subshell;
  reader->subshell = reading_subshell(reader->reading, outer);
  read_commands(reader, true);
  reader->subshell = outer;
}

void read_commands(struct reader *reader, bool nested) {
  if (!reading_descend(reader->reading)) {
    reader_abandon(reader);
    return;
  }
  for (skip_lines(reader); *reader->at && !(nested && *reader->at == ')'); skip_lines(reader)) {
    if (reader_take(reader, "((")) {
      read_arithmetic(reader);
    } else if (reader_take(reader, "(")) {
      read_subshell(reader);
    } else if (reader_take(reader, ")")) {
      reader->reading->script.partial = true;
    } else if (!read_separator(reader)) {
      read_command(reader);
    }
  }
  reader->reading->script.partial |= nested && !reader_take(reader, ")");
  reader->reading->depth--;
}

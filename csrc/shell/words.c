/* Quoting, escapes and expansions. */
#include "shell/reader.h"

#include <ctype.h>
#include <stdlib.h>

static const char opaque[] = "$(...)";

struct draft {
  struct word word;
  struct buffer text;
};

static void read_piece(struct reader *reader, struct draft *draft);

static struct draft draft_new(const struct reader *reader) {
  return (struct draft){.text = {.arena = reader->reading->arena}};
}

static void copy_byte(struct reader *reader, struct draft *draft) {
  buffer_append(&draft->text, reader->at++, 1);
}

static void add_expansion(struct draft *draft, const char *spelling) {
  draft->word.expands = true;
  buffer_add(&draft->text, spelling);
}

static void expect(struct reader *reader, const char *closer) {
  if (!reader_take(reader, closer)) {
    reader->reading->script.partial = true;
  }
}

size_t shell_name_length(const char *text) {
  size_t length = 0;
  while (text[length] == '_' || (isascii(text[length]) && (length ? isalnum(text[length]) : isalpha(text[length])))) {
    length++;
  }
  return length;
}

bool word_assigns(const struct word *word) {
  const char *rest = word->text + shell_name_length(word->text);
  return rest != word->text && (*rest == '=' || text_after(rest, "+=") || (*rest == '[' && strstr(rest, "]=")));
}

/* Passes over what stands between two brackets, for the sake of the substitutions in it. */
static void skip_bracketed(struct reader *reader, char opener, char closer) {
  if (!reading_descend(reader->reading)) {
    reader_abandon(reader);
    return;
  }
  struct draft ignored = draft_new(reader);
  for (size_t open = 0; *reader->at && (open > 0 || *reader->at != closer);) {
    open += *reader->at == opener;
    open -= *reader->at == closer;
    read_piece(reader, &ignored);
  }
  expect(reader, (const char[]){closer, '\0'});
  reader->reading->depth--;
}

void read_arithmetic(struct reader *reader) {
  skip_bracketed(reader, '(', ')');
  expect(reader, ")");
}

static void add_substitution(const struct reader *reader, struct draft *draft, const struct command *before) {
  const struct command *latest = reader_latest(reader);
  draft->word.source = latest == before ? draft->word.source : latest;
  add_expansion(draft, opaque);
}

static void read_substitution(struct reader *reader, struct draft *draft) {
  const struct command *before = reader_latest(reader);
  struct reader inner = *reader;
  inner.pending = (struct here_documents){0};
  inner.feeder = NULL;
  read_subshell(&inner);
  reader->at = inner.at;
  add_substitution(reader, draft, before);
}

static void read_backquotes(struct reader *reader, struct draft *draft) {
  struct draft body = draft_new(reader);
  while (*reader->at && *reader->at != '`') {
    reader->at += reader->at[0] == '\\' && reader->at[1] && strchr("`$\\", reader->at[1]);
    copy_byte(reader, &body);
  }
  expect(reader, "`");
  const struct command *before = reader_latest(reader);
  struct reader inner = {reader->reading, buffer_text(&body.text), reader->found,
                         .subshell = reading_subshell(reader->reading, reader->subshell)};
  if (reading_afford(reader->reading, inner.at)) {
    read_commands(&inner, false);
  }
  add_substitution(reader, draft, before);
}

static void add_variable(const struct reader *reader, struct draft *draft, size_t length) {
  add_expansion(draft, "${");
  buffer_append(&draft->text, reader->at, length);
  buffer_add(&draft->text, "}");
}

/* ${NAME:?message} and ${NAME:-default} are the variable itself whenever that is set. */
static void read_braced(struct reader *reader, struct draft *draft) {
  size_t length = shell_name_length(reader->at);
  const char *rest = reader->at + length + (reader->at[length] == ':');
  if (length > 0 && *rest && strchr("}?-", *rest)) {
    add_variable(reader, draft, length);
  } else {
    add_expansion(draft, opaque);
  }
  skip_bracketed(reader, '\0', '}');
}

/* Whether an expansion came next. */
static bool read_expansion(struct reader *reader, struct draft *draft) {
  size_t length = *reader->at == '$' ? shell_name_length(reader->at + 1) : 0;
  if (length > 0) {
    reader->at++;
    add_variable(reader, draft, length);
    reader->at += length;
  } else if (reader_take(reader, "`")) {
    read_backquotes(reader, draft);
  } else if (reader_take(reader, "$((")) {
    read_arithmetic(reader);
    add_expansion(draft, opaque);
  } else if (reader_take(reader, "$(")) {
    read_substitution(reader, draft);
  } else if (reader_take(reader, "${")) {
    read_braced(reader, draft);
  } else if (reader->at[0] == '$' && reader->at[1] && strchr("0123456789@*#?$!-", reader->at[1])) {
    reader->at += 2;
    add_expansion(draft, opaque);
  } else {
    return false;
  }
  return true;
}

static void read_expanding(struct reader *reader, struct draft *draft, char closer) {
  while (*reader->at && *reader->at != closer) {
    if (!reader_take(reader, "\\\n") && !read_expansion(reader, draft)) {
      char next = reader->at[1];
      reader->at += reader->at[0] == '\\' && next && (next == closer || strchr("$`\\", next));
      copy_byte(reader, draft);
    }
  }
}

const char *read_expanding_text(const struct reader *outer, const char *text) {
  struct reader inner = {outer->reading, text, outer->found, .subshell = outer->subshell};
  struct draft draft = draft_new(outer);
  if (reading_afford(outer->reading, text)) {
    read_expanding(&inner, &draft, '\0');
  }
  return buffer_text(&draft.text);
}

static char read_code(struct reader *reader, int base, size_t longest) {
  char digits[9] = "", *end = NULL;
  for (size_t i = 0; i < longest && isxdigit((unsigned char)reader->at[i]); i++) {
    digits[i] = reader->at[i];
  }
  unsigned long code = strtoul(digits, &end, base);
  reader->at += end - digits;
  return (char)(code > 0 && code < 0x80 ? code : '?'); /* nothing that we look for lies beyond ASCII */
}

/* After a backslash in $'...'. */
static char read_escape(struct reader *reader) {
  static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
  if (*reader->at >= '0' && *reader->at <= '7') {
    return read_code(reader, 8, 3);
  }
  char letter = *reader->at++;
  if (strchr("xuU", letter)) {
    return read_code(reader, 16, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
  }
  const char *known = strchr(letters, letter);
  return (char)(known ? meanings[known - letters] : letter);
}

static void read_single_quotes(struct reader *reader, struct draft *draft, bool escapes) {
  while (*reader->at && *reader->at != '\'') {
    if (escapes && reader->at[1] && reader_take(reader, "\\")) {
      char byte = read_escape(reader);
      buffer_append(&draft->text, &byte, 1);
    } else {
      copy_byte(reader, draft);
    }
  }
  expect(reader, "'");
}

/* Whether something quoted came next. */
static bool read_quoted(struct reader *reader, struct draft *draft) {
  if (reader_take(reader, "'")) {
    read_single_quotes(reader, draft, false);
  } else if (reader_take(reader, "$'")) {
    read_single_quotes(reader, draft, true);
  } else if (reader_take(reader, "\"") || reader_take(reader, "$\"")) {
    read_expanding(reader, draft, '"');
    expect(reader, "\"");
  } else if (reader->at[1] && reader_take(reader, "\\")) {
    copy_byte(reader, draft);
  } else {
    return false;
  }
  return true;
}

/* Always advances. */
static void read_piece(struct reader *reader, struct draft *draft) {
  if (reader_take(reader, "\\\n")) {
    return;
  }
  if (read_quoted(reader, draft)) {
    draft->word.quoted = true;
  } else if (!read_expansion(reader, draft)) {
    draft->word.pattern |= strchr("*?[{", *reader->at) != NULL;
    copy_byte(reader, draft);
  }
}

bool reader_at_word(const struct reader *reader) {
  const char *at = reader->at;
  return *at && (!strchr(" \t\n;&|()<>", *at) || text_after(at, "<(") || text_after(at, ">("));
}

/* name=(a b) and @(a|b) are single words. */
static bool opens_list(const struct reader *reader, const struct draft *draft) {
  return *reader->at == '(' && draft->text.length > 0 && strchr("=@!+*?", reader->at[-1]);
}

struct word read_word(struct reader *reader) {
  struct draft draft = draft_new(reader);
  draft.word.tilde = *reader->at == '~';
  while (reader_at_word(reader) || opens_list(reader, &draft)) {
    if (reader_take(reader, "<(") || reader_take(reader, ">(")) {
      read_substitution(reader, &draft);
    } else if (reader_take(reader, "(")) {
      skip_bracketed(reader, '(', ')');
      add_expansion(&draft, opaque);
    } else {
      read_piece(reader, &draft);
    }
  }
  draft.word.text = buffer_text(&draft.text);
  return draft.word;
}

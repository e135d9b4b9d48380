#include "rules/shell_text.h"

#include "redact/judge.h"

#include <limits.h>

enum { MOST_VALUES = 64, MOST_STEPS = 256, LONGEST_WORD = 1024 };

/* `text` is at an opening bracket. Returns its partner, or the end of the text. */
static const char *closing(const char *text) {
  char open = *text, close = open == '(' ? ')' : '}';
  for (size_t depth = 0; *text; text++) {
    depth += (size_t)(*text == open) - (size_t)(*text == close);
    if (depth == 0) {
      break;
    }
  }
  return text;
}

const char *shell_word_end(const char *text) {
  for (char quote = 0; *text && (quote || !strchr(" \t\r\n;&|()<>", *text)); text += *text != '\0') {
    if (*text == '\\' && quote != '\'' && text[1]) {
      text++;
    } else if (*text == '$' && quote != '\'' && (text[1] == '(' || text[1] == '{')) {
      text = closing(text + 1);
    } else if (quote ? *text == quote : strchr("'\"`", *text) != NULL) {
      quote = (char)(quote ? 0 : *text);
    }
  }
  return text;
}

struct strings shell_line_words(struct arena *arena, const char *line) {
  struct strings words = {0};
  while (*(line += strspn(line, " \t\r<>")) && *line != '#') {
    const char *end = shell_word_end(line);
    list_push(arena, &words, end > line ? text_slice(arena, line, (size_t)(end - line)) : ";");
    line = end > line ? end : line + 1;
  }
  return words;
}

struct expansion {
  const struct shell_scope *scope;
  struct arena *arena;
  struct strings values;
  size_t steps;
};

static void expand(struct expansion *self, const char *done, const char *rest);

static void go_on(struct expansion *self, const char *done, const char *part, const char *rest) {
  if (strlen(done) + strlen(part) < PATH_MAX) {
    expand(self, text_format(self->arena, "%s%s", done, part), rest);
  }
}

/* Returns whether it has a value. PATH's own entries are looked at anyway, and would multiply with each assignment. */
static bool expand_variable(struct expansion *self, const char *done, const char *name, const char *rest) {
  if (text_equal(name, "PATH")) {
    expand(self, done, rest);
    return true;
  }
  /* What host_variable reads is sent along with the job. */
  bool readable =
      self->scope->inherited ? text_index(self->scope->inherited, name) >= 0 : !name_is_secret(self->arena, name);
  const char *inherited = readable ? host_variable(self->scope->host, name) : NULL;
  bool known = inherited;
  if (inherited) {
    go_on(self, done, inherited, rest);
  }
  list_each(assignment, &self->scope->assignments) {
    const char *value = text_after(*assignment, name);
    if (value && *value == '=') {
      known = true;
      go_on(self, done, value + 1, rest);
    }
  }
  return known;
}

static bool means_own_directory(const char *inner) {
  bool own = strstr(inner, "BASH_SOURCE") || strstr(inner, "$0") || text_after(inner, "0:") || strstr(inner, "(%)");
  return own && (strstr(inner, "dirname") || text_ends_with(inner, ":h") || text_ends_with(inner, "%/*"));
}

/* `at` is the bracket of ${...} or $(...). */
static void expand_bracket(struct expansion *self, const char *done, const char *at) {
  const char *end = closing(at), *inner = text_slice(self->arena, at + 1, (size_t)(end - at - 1));
  const char *rest = end + (*end != '\0'), *modifier = inner + shell_name_length(inner);
  const char *fallback = modifier + (*modifier == ':');
  bool has_fallback = *fallback == '-' || *fallback == '=';
  if (means_own_directory(inner)) {
    go_on(self, done, self->scope->directory, rest);
  } else if (*at == '{' && modifier > inner && (!*modifier || has_fallback) &&
             !expand_variable(self, done, text_slice(self->arena, inner, (size_t)(modifier - inner)), rest) &&
             has_fallback) {
    expand(self, done, text_format(self->arena, "%s%s", fallback + 1, rest));
  }
}

static void expand(struct expansion *self, const char *done, const char *rest) {
  size_t plain = strcspn(rest, "~$'\"\\{`");
  const char *at = rest + plain;
  if (++self->steps > MOST_STEPS || self->values.count >= MOST_VALUES) {
    return;
  }
  done = text_format(self->arena, "%s%.*s", done, (int)plain, rest);
  if (!*at) {
    strings_add_once(self->arena, &self->values, done);
  } else if (*at == '~') {
    bool is_home = (!*done || text_ends_with(done, ":")) && strchr("/:", at[1]);
    go_on(self, done, is_home ? host_home(self->scope->host) : "~", at + 1);
  } else if (*at == '$' && (at[1] == '{' || at[1] == '(')) {
    expand_bracket(self, done, at + 1);
  } else if (*at == '$') {
    size_t length = shell_name_length(at + 1);
    (void)(length > 0 && expand_variable(self, done, text_slice(self->arena, at + 1, length), at + 1 + length));
  } else if (*at == '{') {
    const char *end = closing(at);
    struct strings choices = text_split(self->arena, text_slice(self->arena, at + 1, (size_t)(end - at - 1)), ',');
    choices.count = choices.count < MOST_VALUES ? choices.count : MOST_VALUES;
    list_each(choice, &choices) {
      expand(self, done, text_format(self->arena, "%s%s", *choice, end + (*end != '\0')));
    }
  } else if (*at == '\\') {
    go_on(self, done, text_slice(self->arena, at + 1, at[1] != '\0'), at + 1 + (at[1] != '\0'));
  } else if (*at != '`') {
    expand(self, done, at + 1);
  }
}

struct strings shell_word_values(const struct shell_scope *scope, const char *word) {
  struct expansion self = {scope, scope->host->arena};
  if (strlen(word) <= LONGEST_WORD) {
    expand(&self, "", word);
  }
  return self.values;
}

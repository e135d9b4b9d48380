#include "config/evaluator/tokens.h"

#include <stdlib.h>

static bool is_letter(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') || byte == '_' ||
         (unsigned char)byte >= 0x80;
}

/* The length of [[ or [==[, or 0. */
static size_t long_bracket(const char *at) {
  size_t level = *at == '[' ? strspn(at + 1, "=") : 0;
  return *at == '[' && at[level + 1] == '[' ? level + 2 : 0;
}

static const char *after_long_text(const char *at) {
  size_t width = long_bracket(at);
  for (at += width; *at; at++) {
    if (*at == ']' && strspn(at + 1, "=") == width - 2 && at[width - 1] == ']') {
      return at + width;
    }
  }
  return at;
}

static const char *after_quoted_text(const char *at) {
  char quote = *at++;
  while (*at && *at != quote) {
    at += *at == '\\' && at[1] ? 2 : 1;
  }
  return at + (*at != '\0');
}

/* Leaves the token's text NULL for a blank or a comment. */
static const char *read_token(struct arena *arena, const char *at, bool json, struct token *token) {
  if (strchr(" \t\r\n\f\v", *at)) {
    return at + 1;
  }
  if (text_after(at, "--")) {
    return long_bracket(at + 2) ? after_long_text(at + 2) : at + strcspn(at, "\r\n");
  }
  const char *end = at + 1;
  size_t quote = *at == '"' || *at == '\'' ? 1 : json ? 0 : long_bracket(at);
  token->kind = quote ? TOKEN_STRING : is_letter(*at) ? TOKEN_WORD : TOKEN_SIGN;
  if (quote) {
    end = quote == 1 ? after_quoted_text(at) : after_long_text(at);
  } else if (text_after(at, "==") || text_after(at, "..")) {
    end++;
  }
  while (token->kind == TOKEN_WORD && is_letter(*end)) {
    end++;
  }
  size_t length = (size_t)(end - at);
  token->text = text_slice(arena, at + quote, length > 2 * quote ? length - 2 * quote : 0);
  return end;
}

struct tokens tokens_read(struct arena *arena, const char *text, bool json) {
  struct tokens tokens = {0};
  int line = 1;
  while (*text) {
    struct token token = {.line = line};
    for (const char *end = read_token(arena, text, json, &token); text < end; text++) {
      line += *text == '\n';
    }
    if (token.text) {
      list_push(arena, &tokens, token);
    }
  }
  list_push(arena, &tokens, (struct token){TOKEN_SIGN, "", line});
  return tokens;
}

static bool is(const struct token *token, const char *const *texts) {
  return token->kind != TOKEN_STRING && text_index(texts, token->text) >= 0;
}

/* The name in `name =`, `["name"] =` or `"name":`, or NULL. */
static const struct token *key_at(const struct token *token) {
  if (is(token, WORDS("["))) {
    return token[1].kind == TOKEN_STRING && is(token + 2, WORDS("]")) ? token + 1 : NULL;
  }
  return token->kind != TOKEN_SIGN && is(token + 1, WORDS(token->kind == TOKEN_WORD ? "=" : ":")) ? token : NULL;
}

struct key_use {
  const struct token *table, *key;
};

static int compare_uses(const void *left, const void *right) {
  const struct key_use *a = left, *b = right;
  int order = a->table != b->table ? (a->table < b->table ? -1 : 1) : strcmp(a->key->text, b->key->text);
  return order ? order : (a->key > b->key) - (a->key < b->key);
}

static int compare_lines(const void *left, const void *right) {
  return ((const struct token *)left)->line - ((const struct token *)right)->line;
}

struct tokens tokens_repeated_keys(struct arena *arena, const struct tokens *tokens) {
  LIST(const struct token *) open = {0};
  LIST(struct key_use) uses = {0};
  struct tokens repeated = {0};
  list_each(token, tokens) {
    if (is(token, WORDS("{", "(", "[", "function", "do", "if", "repeat"))) {
      list_push(arena, &open, token);
    } else if (open.count > 0 && is(token, WORDS("}", ")", "]", "end", "until"))) {
      open.count--;
    }
    const struct token *table = open.count > 0 ? open.items[open.count - 1] : NULL;
    if (table && is(table, WORDS("{")) && is(token, WORDS("{", ",", ";")) && key_at(token + 1)) {
      list_push(arena, &uses, (struct key_use){table, key_at(token + 1)});
    }
  }
  if (uses.count > 1) {
    qsort(uses.items, uses.count, sizeof *uses.items, compare_uses);
  }
  for (size_t i = 1; i < uses.count; i++) {
    const struct key_use *use = &uses.items[i];
    if (use->table == use[-1].table && text_equal(use->key->text, use[-1].key->text)) {
      list_push(arena, &repeated, *use->key);
    }
  }
  if (repeated.count > 1) {
    qsort(repeated.items, repeated.count, sizeof *repeated.items, compare_lines);
  }
  return repeated;
}

/* What follows `a.b["c"]`. */
static const struct token *after_names(const struct token *token) {
  for (token++;;) {
    if (is(token, WORDS(".")) && token[1].kind == TOKEN_WORD) {
      token += 2;
    } else if (is(token, WORDS("[")) && key_at(token)) {
      token += 3;
    } else {
      return token;
    }
  }
}

bool tokens_use_variable(const struct tokens *tokens, const char *name) {
  list_each(token, tokens) {
    if (token->kind == TOKEN_WORD && text_equal(token->text, name) &&
        (token == tokens->items || !is(token - 1, WORDS(".", ":", "local"))) && !is(after_names(token), WORDS("="))) {
      return true;
    }
  }
  return false;
}

/* What the text of Lua or JSON shows and its value does not. The text is known to be valid. */
#pragma once

#include "base/text.h"

struct token {
  enum { TOKEN_WORD, TOKEN_STRING, TOKEN_SIGN } kind;
  const char *text; /* of a string: what is between its quotes */
  int line;
};

/* The last is always an empty sign. */
struct tokens {
  struct token *items;
  size_t count, capacity;
};

struct tokens tokens_read(struct arena *arena, const char *text, bool json);
/* The keys that their table has had before, in the order of the text. */
struct tokens tokens_repeated_keys(struct arena *arena, const struct tokens *tokens);
/* Whether Lua uses a variable's value, or a part of it, rather than only assign to it. */
bool tokens_use_variable(const struct tokens *tokens, const char *name);

#include "feature/agent/config/imports.h"

static void add_imports(struct arena *arena, const char *line, struct strings *paths) {
  bool in_code = false;
  for (const char *at = line; *at; at++) {
    in_code ^= *at == '`';
    size_t length = *at == '@' && !in_code && (at == line || strchr(" \t", at[-1])) ? strcspn(at + 1, " \t\r#") : 0;
    if (length > 0) {
      strings_add_once(arena, paths, text_slice(arena, at + 1, length));
    }
  }
}

struct strings imports_in(struct arena *arena, const char *text) {
  struct strings paths = {0}, lines = text_split(arena, text, '\n');
  bool in_block = false;
  list_each(line, &lines) {
    in_block ^= text_after(*line + strspn(*line, " \t"), "```") != NULL;
    if (!in_block) {
      add_imports(arena, *line, &paths);
    }
  }
  return paths;
}

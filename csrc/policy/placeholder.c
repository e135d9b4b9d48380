#include "policy/placeholder.h"

/* A longer one comes before any that it starts with. */
static const char *const prefixes[] = {
    "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-", "sk-ant-", "sk-or-v1-", "sk-proj-",
    "sk-",           "github_pat_",   "ghp_",          "gho_",    "ghs_",      "ghu_",
    "glpat-",        "npm_",          "AIza",          "ya29.",   "at-",       NULL};

size_t token_public_length(const char *token) {
  const char *first = text_after(token, "eyJ") ? strchr(token, '.') : NULL, *last = strrchr(token, '.');
  if (first && text_after(first, ".eyJ") && strchr(first + 1, '.') == last && last[1]) {
    return (size_t)(last + 1 - token);
  }
  words_each(prefix, prefixes) {
    if (text_after(token, *prefix)) {
      return strlen(*prefix);
    }
  }
  return 0;
}

bool token_is_distinctive(const char *token) {
  enum { SHORTEST = 8, SHORTEST_WITHOUT_DIGIT = 16 };
  return strlen(token) >= (strpbrk(token, "0123456789") ? SHORTEST : SHORTEST_WITHOUT_DIGIT);
}

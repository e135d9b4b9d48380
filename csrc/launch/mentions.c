#include "launch/mentions.h"

#include <ctype.h>

enum { MOST_DIRECTORIES = 8 };

static const char *const quotes[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"}, {"`", "'"}, {"‘", "’"},
                                        {"“", "”"}, {"„", "“"},   {"„", "”"}, {"»", "«"}, {"«\u00a0", "\u00a0»"},
                                        {"«", "»"}};

static void add_quoted(struct arena *arena, struct strings *paths, const char *line) {
  struct strings found = {0};
  for (const char *at = line; *at; at++) {
    bool in_word = at > line && isalnum((unsigned char)at[-1]); /* as in "can't" */
    for (size_t i = 0; i < COUNT_OF(quotes) && !in_word; i++) {
      const char *start = text_after(at, quotes[i][0]), *end = start ? strstr(start, quotes[i][1]) : NULL;
      if (end) {
        list_push(arena, &found, text_trimmed(arena, text_slice(arena, start, (size_t)(end - start))));
        at = end + strlen(quotes[i][1]) - 1;
        break;
      }
    }
  }
  for (size_t i = found.count; i-- > 0;) { /* of a source and a destination, the second is what was written */
    list_push(arena, paths, found.items[i]);
  }
}

/* From "/a b", "cannot create /a b" or "could not write config file .git/config". */
static const char *path_in_phrase(struct arena *arena, const char *phrase) {
  phrase = text_trimmed(arena, phrase);
  const char *absolute = strstr(phrase, " /"), *last_word = strrchr(phrase, ' ');
  return *phrase == '/' ? phrase : absolute ? absolute + 1 : last_word ? last_word + 1 : phrase;
}

struct strings mentioned_paths(struct arena *arena, const struct suspect *suspect) {
  struct strings paths = {0};
  add_quoted(arena, &paths, suspect->line);
  if (paths.count > 0) {
    return paths;
  }
  /* Most programs print "who: path: error"; zsh prints "who: error: path". */
  const char *after = strstr(suspect->line + suspect->message, ": ");
  struct strings before = text_split(arena, text_slice(arena, suspect->line, suspect->message), ':');
  if (after) {
    list_push(arena, &paths, path_in_phrase(arena, after + 2));
  } else if (before.count > 1) {
    list_push(arena, &paths, path_in_phrase(arena, before.items[before.count - 2]));
  }
  return paths;
}

struct strings mentioned_directories(struct arena *arena, const struct strings *command) {
  struct strings directories = {0};
  list_each(word, command) {
    for (const char *at = *word; directories.count < MOST_DIRECTORIES && (at = strstr(at, "cd ")); at++) {
      const char *start = at + 2 + strspn(at + 2, " ");
      bool quoted = *start == '"' || *start == '\'';
      if (at == *word || !isalnum((unsigned char)at[-1])) {
        list_push(arena, &directories,
                  text_slice(arena, start + quoted, strcspn(start + quoted, quoted ? "\"'" : " \t\n;&|)")));
      }
    }
  }
  return directories;
}

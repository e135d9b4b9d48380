#include "sandbox/notes/mentions.h"

#include "sandbox/notes/escapes.h"

#include <ctype.h>

enum { MOST_DIRECTORIES = 8 };

static const char *const quotes[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"}, {"`", "'"}, {"‘", "’"},
                                        {"“", "”"}, {"„", "“"},   {"„", "”"}, {"»", "«"}, {"«\u00a0", "\u00a0»"},
                                        {"«", "»"}};

/* Part of a path may well name the directory that holds it, so a path is read whole or not at all. A quote therefore
 * counts only where a word can start or end. */
static bool can_open(const char *line, const char *at) {
  return at == line || strchr(" \t([{<=:,", at[-1]) || (unsigned char)at[-1] > 0x7f;
}

static bool can_close(const char *after, const char *quote) {
  bool plain = (unsigned char)*quote <= 0x7f;
  return !plain || strchr(" \t:,;)]}>", *after) || text_after(after, "\u00a0") || text_after(after, "：") ||
         (*after == '.' && strchr(" ", after[1]));
}

/* Many programs leave a quote within a path as it is, so the last one before the error or the next quotation is the
 * end. */
static const char *closing_quote(const struct suspect *suspect, const char *start, const char *const *pair) {
  const char *end = NULL;
  for (const char *at = start; *at; at++) {
    const char *after = text_after(at, pair[1]);
    if (end && (at == suspect->line + suspect->message || (text_after(at, pair[0]) && at[-1] == ' '))) {
      break;
    }
    end = after && can_close(after, pair[1]) ? at : end;
  }
  return end;
}

static const char *without_padding(struct arena *arena, const char *text) {
  const char *trimmed = text_trimmed(arena, text);
  return text_ends_with(trimmed, "/") ? text + strspn(text, " ") : trimmed;
}

/* Returns the end of the quotation that starts here, or NULL. */
static const char *read_quoted(struct arena *arena, const struct suspect *suspect, const char *at, const char **path) {
  const char *end = escapes_read_word(arena, at, path);
  if (end && can_close(end, "'")) {
    return end;
  }
  bool bytes = *at == 'b'; /* Python's */
  for (size_t i = 0; i < COUNT_OF(quotes); i++) {
    const char *start = text_after(at + bytes, quotes[i][0]);
    end = start ? closing_quote(suspect, start, quotes[i]) : NULL;
    if (end) {
      const char *text = text_slice(arena, start, (size_t)(end - start));
      *path = escapes_read(arena, text_equal(quotes[i][0], "«") ? without_padding(arena, text) : text, bytes);
      return end + strlen(quotes[i][1]);
    }
  }
  return NULL;
}

/* Returns where the first quotation starts, or the end of the line. */
static const char *add_quoted(struct arena *arena, struct strings *paths, const struct suspect *suspect,
                              bool *quotes_error) {
  const char *line = suspect->line;
  struct strings found = {0};
  const char *first = line + strlen(line);
  for (const char *at = line; *at;) {
    const char *path = NULL, *end = can_open(line, at) ? read_quoted(arena, suspect, at, &path) : NULL;
    const char *message = line + suspect->message;
    if (end && at < message && message < end && !strchr(path, '/')) { /* fish: The error was 'Permission denied' */
      *quotes_error = true;
    } else if (end) {
      first = at < first ? at : first;
      list_push(arena, &found, path);
    }
    at = end ? end : at + 1;
  }
  for (size_t i = found.count; i-- > 0;) { /* of a source and a destination, the second is what was written */
    bool maybe_partial = i + 1 < found.count && text_ends_with(found.items[i], "/");
    if (!maybe_partial) {
      list_push(arena, paths, found.items[i]);
    }
  }
  return first;
}

struct span {
  const char *start, *end;
};

/* The words between two colons, up to this one. A colon with no space after it belongs to a path. */
static struct span phrase_before(const char *line, const char *colon) {
  const char *start = colon;
  while (start > line && !(start[-1] == ' ' && start - line > 1 && start[-2] == ':')) {
    start--;
  }
  return (struct span){start, colon};
}

/* Most programs print "who: path: error", tar "who: path: Cannot open: error", and zsh "who: error: path". */
static struct span phrase_with_path(const struct suspect *suspect) {
  const char *line = suspect->line, *colon = line + suspect->message, *after = strstr(colon, ": ");
  if (after) {
    return (struct span){after + 2, after + strlen(after)};
  }
  while (colon > line && *colon != ':') {
    colon--;
  }
  struct span phrase = phrase_before(line, colon);
  bool by_tar = text_after(line, "tar: ") && text_after(phrase.start, "Cannot ");
  return by_tar ? phrase_before(line, phrase.start - 2) : phrase;
}

/* From "/a b", "cannot create /a b" or "could not write config file .git/config". */
static const char *path_in_phrase(const char *phrase) {
  const char *absolute = strstr(phrase, " /"), *last_word = strrchr(phrase, ' ');
  return *phrase == '/' ? phrase : absolute ? absolute + 1 : last_word ? last_word + 1 : phrase;
}

struct strings mentioned_paths(struct arena *arena, const struct suspect *suspect) {
  struct strings paths = {0};
  if (strlen(suspect->line) >= SUSPECT_SIZE - 1) { /* its end may be missing */
    return paths;
  }
  bool quotes_error = false;
  const char *first_quote = add_quoted(arena, &paths, suspect, &quotes_error);
  struct span span = phrase_with_path(suspect);
  span.start += span.start < span.end ? strspn(span.start, " ") : 0;
  const char *phrase = text_slice(arena, span.start, span.start < span.end ? (size_t)(span.end - span.start) : 0);
  phrase = without_padding(arena, phrase);
  const char *path = path_in_phrase(phrase), *place = span.start + (path - phrase);
  if (*path == '/' && place < first_quote && first_quote < span.end) { /* the quotes are part of it */
    paths = (struct strings){0};
  }
  if (paths.count == 0 && *path && (*path == '/' || !quotes_error)) {
    list_push(arena, &paths, escapes_read(arena, path, true));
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

bool has_word(const char *text, const char *word) {
  for (const char *at = text; (at = strstr(at, word)); at++) {
    int before = at > text ? (unsigned char)at[-1] : ' ', after = (unsigned char)at[strlen(word)];
    if (!isalnum(before) && before != '_' && !isalnum(after) && after != '_') {
      return true;
    }
  }
  return false;
}

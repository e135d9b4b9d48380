#include "host/git_config.h"

#include "os/file.h"

#include <ctype.h>
#include <strings.h>

enum { LARGEST_FILE = 16 << 20 };

struct word {
  const char *start;
  size_t length;
};

static struct word read_word(const char *at) {
  struct word word = {at, 0};
  while (isalnum((unsigned char)at[word.length]) || at[word.length] == '-') {
    word.length++;
  }
  return word;
}

static bool is(struct word word, const char *name) {
  return word.length == strlen(name) && strncasecmp(word.start, name, word.length) == 0;
}

static const char *skip_header(const char *at) {
  for (bool quoted = false; *at && *at != '\n' && (quoted || *at != ']'); at++) {
    quoted ^= *at == '"';
    at += *at == '\\' && at[1];
  }
  return at + (*at == ']');
}

/* Returns the end of the value, which a backslash can carry on to the next line. `out` may be NULL. */
static const char *read_value(const char *at, struct buffer *out) {
  size_t solid = 0;
  bool quoted = false;
  for (at += strspn(at, " \t="); *at && *at != '\n' && (quoted || (*at != '#' && *at != ';')); at++) {
    char byte = *at;
    bool escaped = byte == '\\' && at[1];
    if (escaped) {
      at += 1 + (at[1] == '\r' && at[2] == '\n');
      byte = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at);
    }
    if (!escaped && byte == '"') {
      quoted = !quoted;
    } else if (out && *at != '\n') {
      buffer_append(out, &byte, 1);
      solid = quoted || escaped || !isspace((unsigned char)byte) ? out->length : solid;
    }
  }
  if (out && out->bytes) {
    out->bytes[out->length = solid] = '\0';
  }
  return at + strcspn(at, "\n");
}

static struct strings *list_for(struct git_config *config, struct word section, struct word key) {
  if (is(key, "path") && (is(section, "include") || is(section, "includeIf"))) {
    return &config->includes;
  }
  if (is(key, "path") && is(section, "submodule")) {
    return &config->submodules;
  }
  return is(section, "core") && is(key, "hooksPath") ? &config->hooks : NULL;
}

static const char *read_setting(struct arena *arena, struct git_config *config, struct word section, const char *at) {
  struct word key = read_word(at);
  struct strings *list = list_for(config, section, key);
  struct buffer value = {.arena = arena};
  at = read_value(at + key.length, list || (is(section, "core") && is(key, "worktree")) ? &value : NULL);
  if (value.length > 0 && list) {
    list_push(arena, list, value.bytes);
  } else if (value.length > 0) {
    config->worktree = value.bytes;
  }
  return at;
}

struct git_config git_config_parse(struct arena *arena, const char *text) {
  struct git_config config = {0};
  struct word section = {"", 0};
  const char *after_mark = text_after(text, "\xef\xbb\xbf"), *at = after_mark ? after_mark : text;
  while (*(at += strspn(at, " \t\r\n"))) {
    if (*at == '[') {
      section = read_word(at + 1);
      at = skip_header(at);
    } else {
      at = read_setting(arena, &config, section, at);
    }
  }
  return config;
}

struct git_config git_config_read(struct arena *arena, const struct node *file) {
  struct buffer contents = {.arena = arena};
  return git_config_parse(arena, node_read(file, LARGEST_FILE, &contents) ? buffer_text(&contents) : "");
}

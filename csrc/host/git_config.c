#include "host/git_config.h"

#include <ctype.h>

enum { LARGEST_FILE = 16 << 20 };

static void cut(struct buffer *buffer, size_t length) {
  buffer->length = length;
  buffer_add(buffer, "");
}

static char peek(const struct git_reader *self) {
  return self->text[self->at + (self->text[self->at] == '\r' && self->text[self->at + 1] == '\n')];
}

static char next(struct git_reader *self) {
  char byte = peek(self);
  self->at += byte == '\n' && self->text[self->at] == '\r' ? 2 : byte != '\0';
  return byte;
}

static void skip_line(struct git_reader *self) {
  while (peek(self) && peek(self) != '\n') {
    next(self);
  }
}

static void read_name(struct git_reader *self, struct buffer *name, bool with_dots) {
  while (isalnum((unsigned char)peek(self)) || peek(self) == '-' || (with_dots && peek(self) == '.')) {
    buffer_append(name, &(char){(char)tolower((unsigned char)next(self))}, 1);
  }
}

static bool read_subsection(struct git_reader *self, struct buffer *name) {
  self->at += strspn(self->text + self->at, " \t\r");
  if (peek(self) != '"') {
    return false;
  }
  buffer_add(name, ".");
  for (self->at++; peek(self) != '"';) {
    self->at += peek(self) == '\\';
    if (!peek(self) || peek(self) == '\n') {
      return false;
    }
    buffer_append(name, &(char){next(self)}, 1);
  }
  self->at++;
  return true;
}

static bool read_header(struct git_reader *self) {
  cut(&self->name, self->section_length = 0);
  self->header = NULL;
  self->at++;
  read_name(self, &self->name, true);
  if ((peek(self) != ']' && !read_subsection(self, &self->name)) || self->name.length == 0 || peek(self) != ']') {
    return false;
  }
  self->section_length = self->name.length;
  self->header = text_slice(self->name.arena, self->text + self->start, ++self->at - self->start);
  list_push(self->name.arena, &self->headers,
            (struct git_header){text_copy(self->name.arena, self->name.bytes), self->start, self->at});
  return true;
}

static bool read_value(struct git_reader *self) {
  struct buffer *value = &self->value;
  size_t solid = 0;
  bool quoted = false;
  while (peek(self) && peek(self) != '\n' && (quoted || !strchr("#;", peek(self)))) {
    char byte = next(self);
    bool blank = !quoted && strchr(" \t\r", byte);
    if (byte == '"') {
      quoted = !quoted;
      solid = value->length;
      continue;
    }
    if (byte == '\\') {
      static const char escapes[] = "\n\"\\ntb", meanings[] = "\0\"\\\n\t\b";
      const char *escape = peek(self) ? strchr(escapes, next(self)) : NULL;
      if (!escape) {
        return false;
      }
      byte = meanings[escape - escapes];
      solid = value->length;
    }
    if (byte && (!blank || value->length > 0)) {
      buffer_append(value, &byte, 1);
      solid = blank ? solid : value->length;
    }
  }
  skip_line(self);
  cut(value, solid);
  return !quoted;
}

static bool read_setting(struct git_reader *self) {
  cut(&self->name, self->section_length);
  buffer_add(&self->name, ".");
  read_name(self, &self->name, false);
  self->at += strspn(self->text + self->at, " \t");
  self->bare = !peek(self) || peek(self) == '\n';
  return (self->bare || (next(self) == '=' && read_value(self))) && self->header;
}

struct git_reader git_reader_start(struct arena *arena, const char *text) {
  return (struct git_reader){
      .text = text, .at = text_after(text, "\xef\xbb\xbf") ? 3 : 0, .name.arena = arena, .value.arena = arena};
}

enum git_item git_reader_next(struct git_reader *self) {
  cut(&self->value, 0);
  while (self->text[self->start = self->at += strspn(self->text + self->at, " \t\r\n")]) {
    char byte = peek(self);
    if (byte == '#' || byte == ';') {
      skip_line(self);
    } else if (isalpha((unsigned char)byte) && read_setting(self)) {
      return GIT_SETTING;
    } else if (byte != '[' || !read_header(self)) {
      skip_line(self);
      return GIT_MALFORMED;
    }
  }
  return GIT_END;
}

static struct strings *list_for(struct git_config *config, const char *name) {
  if (text_ends_with(name, ".path") && (text_after(name, "include.") || text_after(name, "includeif."))) {
    return &config->includes;
  }
  if (text_ends_with(name, ".path") && text_after(name, "submodule.")) {
    return &config->submodules;
  }
  return text_equal(name, "core.hookspath") ? &config->hooks : NULL;
}

/* What is malformed counts as far as it goes: git lets some of it pass, and the user will correct the rest. */
struct git_config git_config_parse(struct arena *arena, const char *text) {
  struct git_config config = {0};
  struct git_reader reader = git_reader_start(arena, text);
  while (git_reader_next(&reader) != GIT_END) {
    const char *name = reader.header && reader.value.length > 0 ? reader.name.bytes : "";
    struct strings *list = list_for(&config, name);
    if (list) {
      list_push(arena, list, text_copy(arena, reader.value.bytes));
    } else if (text_equal(name, "core.worktree")) {
      config.worktree = text_copy(arena, reader.value.bytes);
    }
  }
  return config;
}

struct git_config git_config_read(struct arena *arena, const struct node *file) {
  struct buffer contents = {.arena = arena};
  return git_config_parse(arena, node_read(file, LARGEST_FILE, &contents) ? buffer_text(&contents) : "");
}

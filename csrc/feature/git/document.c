#include "feature/git/document.h"

#include "host/git_config.h"

bool values_same(const char *a, const char *b) {
  return a && b ? text_equal(a, b) : a == b;
}

bool values_equal(const struct values *a, const struct values *b) {
  bool same = a->count == b->count;
  for (size_t i = 0; same && i < a->count; i++) {
    same = values_same(a->items[i], b->items[i]);
  }
  return same;
}

bool values_contain(const struct values *values, const char *value) {
  list_each(each, values) {
    if (values_same(*each, value)) {
      return true;
    }
  }
  return false;
}

const char *section_of(struct arena *arena, const char *name) {
  return text_slice(arena, name, (size_t)(strrchr(name, '.') - name));
}

static struct piece *insert_after(struct arena *arena, struct piece *before, struct piece piece) {
  struct piece *added = arena_new(arena, struct piece);
  *added = piece;
  added->header = piece.kind == PIECE_HEADER ? added : before->header;
  added->next = before->next;
  return before->next = added;
}

struct cutter {
  struct arena *arena;
  const char *text;
  size_t done;
  struct piece *last;
};

static void cut_filler(struct cutter *self, size_t end) {
  if (end > self->done) {
    const char *text = text_slice(self->arena, self->text + self->done, end - self->done);
    self->last = insert_after(self->arena, self->last, (struct piece){PIECE_FILLER, text});
    self->done = end;
  }
}

/* A piece has its indentation and the end of its line, so that removing it leaves no trace. */
static void cut(struct cutter *self, struct piece piece, size_t start, size_t end) {
  while (start > self->done && strchr(" \t", self->text[start - 1])) {
    start--;
  }
  size_t blanks = strspn(self->text + end, " \t\r");
  end += self->text[end + blanks] == '\n' ? blanks + 1 : 0;
  cut_filler(self, start);
  piece.text = text_slice(self->arena, self->text + start, end - start);
  self->last = insert_after(self->arena, self->last, piece);
  self->done = end;
}

struct document document_parse(struct arena *arena, const struct buffer *text) {
  struct document document = {arena, arena_new(arena, struct piece)};
  struct cutter self = {arena, buffer_text(text), 0, document.first};
  struct git_reader reader = git_reader_start(arena, self.text);
  document.first->text = "";
  for (size_t headers = 0;;) {
    enum git_item item = git_reader_next(&reader);
    for (; headers < reader.headers.count; headers++) {
      const struct git_header *header = &reader.headers.items[headers];
      cut(&self, (struct piece){PIECE_HEADER, .name = header->name}, header->start, header->end);
    }
    if (item != GIT_SETTING) {
      document.whole = item == GIT_END && reader.at == text->length;
      cut_filler(&self, strlen(self.text));
      return document;
    }
    cut(&self,
        (struct piece){PIECE_SETTING, NULL, text_copy(arena, reader.name.bytes),
                       text_slice(arena, self.text + reader.start, reader.name.length - reader.section_length - 1),
                       reader.bare ? NULL : text_copy(arena, buffer_text(&reader.value))},
        reader.start, reader.at);
  }
}

const char *document_text(const struct document *document) {
  struct buffer text = {.arena = document->arena};
  for (const struct piece *piece = document->first; piece; piece = piece->next) {
    buffer_add(&text, piece->text);
  }
  struct git_reader reader = git_reader_start(document->arena, buffer_text(&text));
  settings_each(setting, document) {
    if (git_reader_next(&reader) != GIT_SETTING || !text_equal(reader.name.bytes, setting->name) ||
        !values_same(reader.bare ? NULL : buffer_text(&reader.value), setting->value)) {
      return NULL;
    }
  }
  return git_reader_next(&reader) == GIT_END ? buffer_text(&text) : NULL;
}

struct values document_get(const struct document *document, const char *name) {
  struct values values = {0};
  settings_each(setting, document) {
    if (text_equal(setting->name, name)) {
      list_push(document->arena, &values, setting->value);
    }
  }
  return values;
}

bool document_has_section(const struct document *document, const char *section) {
  settings_each(setting, document) {
    if (text_equal(setting->header->name, section)) {
      return true;
    }
  }
  return false;
}

static const char *escaped(struct arena *arena, const char *text, const char *special) {
  struct buffer out = {.arena = arena};
  for (; *text; text++) {
    bool escapes = strchr(special, *text);
    buffer_add(&out, escapes ? "\\" : "");
    buffer_append(&out, escapes && *text == '\n' ? "n" : escapes && *text == '\t' ? "t" : text, 1);
  }
  return buffer_text(&out);
}

static const char *header_text(struct arena *arena, const char *section) {
  const char *dot = strchr(section, '.');
  return dot ? text_format(arena, "[%.*s \"%s\"]\n", (int)(dot - section), section, escaped(arena, dot + 1, "\"\\"))
             : text_format(arena, "[%s]\n", section);
}

static const char *setting_text(struct arena *arena, const char *key, const char *value) {
  if (!value) {
    return text_format(arena, "\t%s\n", key);
  }
  const char *quote = *value == ' ' || text_ends_with(value, " ") || strpbrk(value, "#;\r") ? "\"" : "";
  return text_format(arena, "\t%s = %s%s%s\n", key, quote, escaped(arena, value, "\"\\\n\t"), quote);
}

static struct piece *add_line(struct arena *arena, struct piece *before, struct piece piece) {
  if (*before->text && !text_ends_with(before->text, "\n")) {
    before->text = text_format(arena, "%s\n", before->text);
  }
  return insert_after(arena, before, piece);
}

/* The section's last line, which is made if there is none. */
static struct piece *end_of_section(struct document *document, const char *section) {
  struct piece *found = NULL, *last = document->first;
  for (struct piece *piece = last->next; piece; piece = piece->next) {
    found = piece->kind != PIECE_FILLER && text_equal(piece->header->name, section) ? piece : found;
    last = *piece->text ? piece : last;
  }
  return found ? found
               : add_line(document->arena, last,
                          (struct piece){PIECE_HEADER, header_text(document->arena, section), section});
}

static void erase(struct piece *piece) {
  piece->kind = PIECE_FILLER;
  piece->text = "";
}

/* A header goes with its last setting, unless a comment keeps it. */
static void remove_setting(struct piece *setting) {
  erase(setting);
  for (const struct piece *piece = setting->header->next; piece && piece->kind != PIECE_HEADER; piece = piece->next) {
    if (piece->text[strspn(piece->text, " \t\r\n")]) {
      return;
    }
  }
  erase(setting->header);
}

void document_set(struct document *document, const char *name, const char *key, const struct values *values) {
  struct arena *arena = document->arena;
  size_t left = document_get(document, name).count, placed = 0;
  settings_each(setting, document) {
    if (!text_equal(setting->name, name)) {
      continue;
    }
    if (placed < values->count && values_same(setting->value, values->items[placed])) {
      placed++;
    } else if (left > values->count - placed) {
      remove_setting(setting);
    } else {
      setting->value = values->items[placed++];
      setting->text = setting_text(arena, key, setting->value);
    }
    left--;
  }
  struct piece *last = placed < values->count ? end_of_section(document, section_of(arena, name)) : NULL;
  for (; last && placed < values->count; placed++) {
    const char *value = values->items[placed];
    last = add_line(arena, last, (struct piece){PIECE_SETTING, setting_text(arena, key, value), name, key, value});
  }
}

void document_rename_section(struct document *document, const char *from, const char *to) {
  settings_each(setting, document) {
    if (text_equal(setting->header->name, from)) {
      setting->name = text_format(document->arena, "%s%s", to, setting->name + strlen(from));
    }
  }
  for (struct piece *piece = document->first; piece; piece = piece->next) {
    if (piece->kind == PIECE_HEADER && text_equal(piece->name, from)) {
      piece->name = to;
      piece->text = header_text(document->arena, to);
    }
  }
}

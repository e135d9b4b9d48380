#include "policy/entry.h"

#include <limits.h>

const char *const urn_names[URN_COUNT] = {
    [URN_CWD] = "urn:flemma:cwd", [URN_BUFFER] = "urn:flemma:buffer:path", [URN_GIT] = "urn:flemma:git"};

struct expansion {
  struct buffer out;
  const struct entry_source *source; /* NULL when only the syntax is checked */
  struct failure *why;
};

static bool expand(struct expansion *self, const char *text);

static bool add_part(struct expansion *self, const char *part, const char *name) {
  if (part && *part) {
    buffer_add(&self->out, part);
    return true;
  }
  return !self->source || fail(self->why, "%s stands for nothing here", name);
}

static size_t name_length(const char *text) {
  size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
  return *text >= '0' && *text <= '9' ? 0 : length;
}

static const char *closing_brace(const char *text) {
  for (int depth = 1; *text; text++) {
    depth += (*text == '{') - (*text == '}');
    if (depth == 0) {
      return text;
    }
  }
  return NULL;
}

/* Each of these takes the text at one part, and returns what follows it or NULL. */
static const char *expand_variable(struct expansion *self, const char *text) {
  struct arena *arena = self->out.arena;
  bool braced = text[1] == '{';
  const char *start = text + 1 + braced, *after = start + name_length(start);
  const char *close = braced ? closing_brace(start) : after;
  const char *fallback = braced ? text_after(after, ":-") : NULL;
  if (after == start || !close || (close != after && !fallback)) {
    fail(self->why, "a malformed variable in \"%.200s\"; write $VAR, ${VAR} or ${VAR:-default}", text);
    return NULL;
  }
  const char *name = text_slice(arena, start, (size_t)(after - start));
  const char *value = self->source ? self->source->variable(self->source->context, name) : NULL;
  if ((!value || !*value) && fallback && (fallback < close || (self->source && self->source->allows_empty))) {
    return expand(self, text_slice(arena, fallback, (size_t)(close - fallback))) ? close + 1 : NULL;
  }
  return add_part(self, value, name) ? close + braced : NULL;
}

static const char *expand_start(struct expansion *self, const char *text) {
  bool urn = text_after(text, "urn:");
  if (!urn && *text != '~') {
    return text;
  }
  const struct entry_source *source = self->source;
  const char *head = text_slice(self->out.arena, text, strcspn(text, "/")), *rest = text + strlen(head);
  if (!urn) {
    return add_part(self, source ? source->home(source->context, head + 1) : NULL, head) ? rest : NULL;
  }
  for (enum urn i = 0; i < URN_COUNT; i++) {
    if (text_equal(head, urn_names[i])) {
      return add_part(self, source ? source->urn(source->context, i) : NULL, head) ? rest : NULL;
    }
  }
  fail(self->why, "an unknown URN variable, \"%.200s\"; there are %s, %s and %s", head, urn_names[URN_CWD],
       urn_names[URN_BUFFER], urn_names[URN_GIT]);
  return NULL;
}

static bool expand(struct expansion *self, const char *text) {
  for (text = expand_start(self, text); text && *text;) {
    if (text[0] == '$' && (text[1] == '{' || name_length(text + 1))) {
      text = expand_variable(self, text);
    } else {
      size_t length = 1 + strcspn(text + 1, "$");
      buffer_append(&self->out, text, length);
      text += text_after(text, "$$") ? 2 : length;
    }
  }
  return text;
}

bool entry_check(struct arena *arena, const char *entry, struct failure *why) {
  if (strlen(entry) >= PATH_MAX) {
    return fail(why, "an entry longer than %d bytes", PATH_MAX - 1);
  }
  return expand(&(struct expansion){.out.arena = arena, .why = why}, entry);
}

const char *entry_expand(struct arena *arena, const char *entry, const struct entry_source *source,
                         struct failure *why) {
  struct expansion self = {.out.arena = arena, .source = source, .why = why};
  return expand(&self, entry) && (self.out.length > 0 || source->allows_empty || fail(why, "it is empty"))
             ? buffer_text(&self.out)
             : NULL;
}

struct strings entry_variables(struct arena *arena, const char *entry) {
  struct strings names = {0};
  for (const char *at = strchr(entry, '$'); at; at = strchr(at + 1 + (at[1] == '$'), '$')) {
    const char *start = at + 1 + (at[1] == '{');
    strings_add(arena, &names, name_length(start) > 0 ? text_slice(arena, start, name_length(start)) : NULL);
  }
  return names;
}

const char *entry_literal(struct arena *arena, const char *path) {
  struct strings pieces = text_split(arena, path, '$');
  return strings_join(arena, &pieces, "$$");
}

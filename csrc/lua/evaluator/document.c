/* Settings written as JSON. lua-cjson parses them; this makes up for the two things that it loses. */
#include "lua/evaluator/evaluator.h"

#include "lua/json_read.h"

static const char blanks[] = " \t\r\n";

/* lua-cjson reads {} and [] alike, but the first changes nothing and the second empties a list. So each {}
 * becomes a null, which is left out. Also counts the members. The text is known to be valid. */
static const char *without_empty_objects(struct arena *arena, const char *text, size_t *members) {
  struct buffer out = {.arena = arena};
  for (const char *at = text; *at;) {
    const char *end = at + 1;
    if (*at == '"') {
      for (; *end && *end != '"'; end += *end == '\\' && end[1] ? 2 : 1) {
      }
      end += *end == '"';
    }
    bool empty = *at == '{' && end[strspn(end, blanks)] == '}';
    *members += *at == ':';
    buffer_append(&out, empty ? "null" : at, empty ? 4 : (size_t)(end - at));
    at = empty ? end + strspn(end, blanks) + 1 : end;
  }
  return buffer_text(&out);
}

static bool assign_frontmatter(struct evaluation *self, const struct value *document, struct failure *why) {
  const struct value *settings = value_get(document, "flemma");
  list_each(variable, document) {
    if (variable->value != settings && !evaluation_check_variable(variable->key, variable->value, why)) {
      why->line = evaluation_find_line(self, variable->key);
      return false;
    }
  }
  if (value_get(settings, "opt")) {
    why->line = evaluation_find_line(self, "flemma.\"opt\"");
    return fail(why, "JSON has no \"opt\"; put the settings directly under \"flemma\"");
  }
  return !settings || evaluation_assign(self, "", settings, why);
}

bool evaluate_json(struct evaluation *self, struct failure *why) {
  const char *start = self->text + strspn(self->text, blanks);
  const struct value *document = NULL;
  size_t written = 0, kept = 0;
  if (!*start) {
    return true;
  }
  if (!json_read(self->arena, self->text, &document, &kept, why) ||
      !json_read(self->arena, without_empty_objects(self->arena, self->text, &written), &document, NULL, why)) {
    return false;
  }
  why->line = 1;
  if (*start != '{') {
    return fail(why, "it must be a JSON object");
  }
  if (written != kept) {
    return fail(why, "an object repeats a key, and only the last would count; merge them");
  }
  if (document && document->type == VALUE_INVALID) {
    return fail(why, "it holds %s", document->string);
  }
  return !document || (self->frontmatter ? assign_frontmatter(self, document, why)
                                         : evaluation_assign(self, "sandbox", document, why));
}

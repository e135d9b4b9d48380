/* Settings written as JSON. lua-cjson parses them; this makes up for what it loses and what it refuses. */
#include "lua/evaluator/evaluator.h"

#include "lua/json_read.h"

static const char blanks[] = " \t\r\n";

static const char *after_token(const char *at) {
  const char *end = at + 1;
  if (*at == '"') {
    for (; *end && *end != '"'; end += *end == '\\' && end[1] ? 2 : 1) {
    }
    end += *end == '"';
  }
  return end;
}

/* A comma after the last item can mean only one thing. It becomes a space, so that positions stay. */
static const char *without_last_commas(struct arena *arena, const char *text) {
  char *copy = text_copy(arena, text), before = ',';
  for (const char *at = text; *at; at = after_token(at)) {
    const char *next = *at == ',' ? at + 1 + strspn(at + 1, blanks) : "";
    if ((*next == '}' || *next == ']') && !strchr("{[,", before)) {
      copy[at - text] = ' ';
    }
    before = (char)(strchr(blanks, *at) ? before : *at);
  }
  return copy;
}

/* lua-cjson reads {} and [] alike, but the first changes nothing and the second empties a list. So each {}
 * becomes a null, which is left out. Also counts the members. The text is known to be valid. */
static const char *without_empty_objects(struct arena *arena, const char *text, size_t *members) {
  struct buffer out = {.arena = arena};
  for (const char *at = text; *at;) {
    const char *end = after_token(at);
    bool empty = *at == '{' && end[strspn(end, blanks)] == '}';
    *members += *at == ':';
    buffer_append(&out, empty ? "null" : at, empty ? 4 : (size_t)(end - at));
    at = empty ? end + strspn(end, blanks) + 1 : end;
  }
  return buffer_text(&out);
}

static bool assign_frontmatter(struct evaluation *self, const struct value *document, struct failure *why) {
  const struct value *settings = value_get(document, "flemma");
  struct value *variables = value_map(self->arena);
  list_each(variable, document) {
    if (variable->value != settings) {
      list_push(self->arena, variables, *variable);
    }
  }
  if (value_get(settings, "opt")) {
    why->line = evaluation_find_line(self, "flemma.\"opt\"");
    return fail(why, "JSON has no \"opt\"; put the settings directly under \"flemma\"");
  }
  if (self->beside && settings) {
    forward_judge(self, "", settings);
  }
  return (!settings || evaluation_assign(self, "", settings, why)) &&
         evaluation_check_variables(self, variables, NULL, why);
}

bool evaluate_json(struct evaluation *self, struct failure *why) {
  const char *text = without_last_commas(self->arena, self->text), *start = text + strspn(text, blanks);
  const struct value *document = NULL;
  size_t written = 0, kept = 0;
  if (!*start) {
    return true;
  }
  if (!json_read(self->arena, text, &document, &kept, why) ||
      !json_read(self->arena, without_empty_objects(self->arena, text, &written), &document, NULL, why)) {
    return false;
  }
  why->line = 1;
  if (*start != '{') {
    return fail(why, "it must be a JSON object");
  }
  if (written != kept) {
    struct tokens tokens = tokens_read(self->arena, text, true);
    return evaluation_check_keys(self, &tokens, why) && /* which does not see through escapes */
           fail(why, "an object repeats a key, and only the last would count; merge them");
  }
  if (document && document->type == VALUE_INVALID) {
    return fail(why, "it holds %s", document->string);
  }
  return !document || (self->frontmatter ? assign_frontmatter(self, document, why)
                                         : evaluation_assign(self, "sandbox", document, why));
}

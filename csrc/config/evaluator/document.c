/* Settings written as JSON. */
#include "config/evaluator/evaluator.h"

#include "config/json_read.h"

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
  if (self->for_flemma && settings) {
    forward_judge(self, "", settings);
  }
  return (!settings || evaluation_assign(self, "", settings, why)) &&
         evaluation_check_variables(self, variables, NULL, why);
}

bool evaluate_json(struct evaluation *self, struct failure *why) {
  const char *start = self->text + strspn(self->text, " \t\r\n");
  const struct value *document = NULL;
  struct json_options options = {.last_commas = true, .omits_empty = true}; /* {} changes nothing; [] empties a list */
  if (!*start) {
    return true;
  }
  if (!json_read(self->arena, self->text, &document, &options, why)) {
    return false;
  }
  why->line = 1;
  if (*start != '{') {
    return fail(why, "it must be a JSON object");
  }
  if (options.repeats_key) {
    struct tokens tokens = tokens_read(self->arena, self->text, true);
    return evaluation_check_keys(self, &tokens, why) && /* which does not see through escapes */
           fail(why, "an object repeats a key, and only the last would count; merge them");
  }
  return !document || (self->frontmatter ? assign_frontmatter(self, document, why)
                                         : evaluation_assign(self, "sandbox", document, why));
}

/* Settings written as JSON. */
#include "config/evaluator/evaluator.h"

#include "config/files.h"
#include "config/json_read.h"
#include "policy/validate.h"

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

static bool assign_file(struct evaluation *self, const struct value *document, struct failure *why) {
  const struct value *version = value_get(document, "version");
  if (version && (version->type != VALUE_NUMBER || version->number != CONFIG_FORMAT)) {
    why->line = evaluation_find_line(self, ".\"version\"");
    return version->type == VALUE_NUMBER && version->number > CONFIG_FORMAT
               ? fail(why, "it has version %g, and this flemma-sandbox reads only version %d; update flemma-sandbox",
                      version->number, CONFIG_FORMAT)
               : fail(why, "version must be %d, not %s", CONFIG_FORMAT, describe_type(self->arena, version));
  }
  struct value *settings = value_map(self->arena);
  list_each(member, document) { /* $schema is for editors */
    if (member->value != version && !(text_equal(member->key, "$schema") && member->value->type == VALUE_STRING)) {
      list_push(self->arena, settings, *member);
    }
  }
  if (!evaluation_assign(self, "sandbox", settings, why)) {
    return false;
  }
  list_each(edit, &self->layer->edits) {
    if (self->of_project && schema[edit->key].flags & KEY_NOT_FRONTMATTER) {
      why->line = evaluation_find_line(self, schema[edit->key].name);
      return fail(why, "%s cannot be set in a project's file; set it in your own config", schema[edit->key].name);
    }
  }
  return true;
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
  return !document || (self->frontmatter ? assign_frontmatter : assign_file)(self, document, why);
}

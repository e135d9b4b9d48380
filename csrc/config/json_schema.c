/* It has the types and the ranges that policy/validate.c checks, and leaves the syntax of paths and of network rules to
 * that. Never linked into the editor's module. */
#include "config/json_schema.h"

#include "config/files.h"
#include "config/json_read.h"
#include "policy/credential.h"
#include "policy/validate.h"
#include "shell/deny.h"

#include <stdlib.h>

/* These are put together as text, with ' for ". */
#define TEXT "{'type':'string','minLength':1}"
#define PORT "{'type':'integer','minimum':1,'maximum':65535}"
#define SIZE_IN_WORDS "{'type':'string','pattern':'^[0-9]+([.][0-9]*)? ?([kmgtKMGT]([iI]?[bB])?|[bB])?$'}"
#define WORDS_OR_ONE "{'type':['string','array'],'items':{'type':'string'}}"

// clang-format off
static const char *const shapes[] = {
  [TYPE_BOOLEAN] = "{'type':'boolean'}",
  [TYPE_COUNT] = "{'type':'integer','minimum':0,'maximum':1000000000}",
  [TYPE_SECONDS] = "{'type':'number','exclusiveMinimum':0,'maximum':1000000000}",
  [TYPE_AMOUNT] = "{'anyOf':[{'const':0},{'type':'number','minimum':0.01,'maximum':1000000000}]}",
  [TYPE_SIZE] = ("{'anyOf':[{'const':0},{'type':'number','minimum':65536,'maximum':1e15}," SIZE_IN_WORDS "]}"),
  [TYPE_STRING] = TEXT,
  [TYPE_PATH] = TEXT,
  [TYPE_VARIABLES] = "{'type':'object','propertyNames':{'pattern':'^[^=]+$'},'additionalProperties':{'type':'string'}}",
  [TYPE_UPSTREAM] = "{'anyOf':[{'enum':['auto',false]},{'type':'string','pattern':'^(http|socks5h?)://[^@]+$'}]}",
  [TYPE_TABLES] = "{'type':'object'}",
  /* Of a list, one item. */
  [TYPE_WORDS] = "{'type':'string'}",
  [TYPE_NAMES] = TEXT,
  [TYPE_HOSTS] = ("{'anyOf':[" TEXT "," PORT "]}"),
  [TYPE_PORTS] = ("{'anyOf':[" PORT ",{'type':'string','pattern':'^[1-9][0-9]{0,4}$'}]}"),
  [TYPE_PATHS] = TEXT,
  [TYPE_SOCKETS] = TEXT,
  [TYPE_APPROVALS] = TEXT,
};
// clang-format on

static struct value *literal(struct arena *arena, const char *shape) {
  char *text = text_copy(arena, shape);
  for (char *at = text; (at = strchr(at, '\'')); at++) {
    *at = '"';
  }
  const struct value *value = NULL;
  if (!json_read(arena, text, &value, &(struct json_options){.verbatim = true}, &(struct failure){0})) {
    abort(); /* a mistake in this file, which `make docs` meets first */
  }
  return value_copy(arena, value);
}

static struct value *with(struct arena *arena, struct value *map, const char *key, const struct value *member) {
  value_set(arena, map, key, member);
  return map;
}

static struct value *either(struct arena *arena, const struct value *one, const struct value *other) {
  struct value *choices = value_list(arena);
  value_append(arena, choices, one);
  value_append(arena, choices, other);
  return with(arena, value_map(arena), "anyOf", choices);
}

static struct value *object_of(struct arena *arena, const struct value *properties) {
  return with(arena, literal(arena, "{'type':'object','additionalProperties':false}"), "properties", properties);
}

static struct value *one_of(struct arena *arena, const char *const *words) {
  return with(arena, value_map(arena), "enum", value_from_strings(arena, words));
}

static struct value *item_shape(struct arena *arena, enum key_id key) {
  if (key == KEY_COMMANDS_DENY) {
    struct strings categories = {0};
    strings_add(arena, &categories, DENY_ALL);
    strings_extend(arena, &categories, deny_categories);
    return one_of(arena, categories.items);
  }
  bool names_variables = key == KEY_ENV_BLOCK || key == KEY_ENV_ALLOW;
  return literal(arena, names_variables ? "{'type':'string','pattern':'^[^/= ]+(/i)?$'}" : shapes[schema[key].type]);
}

/* Lists of like items share one definition, named after the first. */
static struct value *list_shape(struct arena *arena, enum key_id key, struct value *definitions) {
  const struct value *item = item_shape(arena, key);
  const struct value *list = with(arena, literal(arena, "{'type':'array'}"), "items", item);
  struct value *operators = value_map(arena);
  words_each(name, operator_names) {
    value_set(arena, operators, *name, either(arena, item, list));
  }
  const struct value *shape = either(arena, list, object_of(arena, operators));
  const char *name = schema_short_name(key);
  list_each(known, definitions) {
    name = value_equal(known->value, shape) ? known->key : name;
  }
  value_set(arena, definitions, name, shape);
  const struct value *reference = literal(arena, text_format(arena, "{'$ref':'#/definitions/%s'}", name));
  if (schema[key].type == TYPE_SOCKETS) {
    return either(arena, literal(arena, shapes[TYPE_BOOLEAN]), reference);
  }
  struct value *all = value_list(arena); /* whatever stood beside a $ref would be ignored */
  value_append(arena, all, reference);
  return with(arena, value_map(arena), "allOf", all);
}

static struct value *credentials_shape(struct arena *arena) {
  struct value *fields = value_map(arena);
  words_each(field, credential_fields) {
    value_set(arena, fields, *field, literal(arena, text_equal(*field, "git_user") ? TEXT : WORDS_OR_ONE));
  }
  return with(arena, literal(arena, "{'type':'object','propertyNames':{'pattern':'^[A-Za-z0-9_-]+$'}}"),
              "additionalProperties", either(arena, literal(arena, shapes[TYPE_BOOLEAN]), object_of(arena, fields)));
}

static const struct value *key_shape(struct arena *arena, enum key_id key, struct value *definitions) {
  enum key_type type = schema[key].type;
  struct value *shape = schema_is_list(key)        ? list_shape(arena, key, definitions)
                        : type == TYPE_CHOICE      ? one_of(arena, schema[key].list)
                        : type == TYPE_CREDENTIALS ? credentials_shape(arena)
                                                   : literal(arena, shapes[type]);
  const char *note = schema[key].flags & KEY_NEEDS_TRUST ? " Counts only once trusted." : "";
  value_set_string(arena, shape, "description", text_format(arena, "%s%s", schema[key].help, note));
  const struct value *usual = schema_default(arena, key);
  return with(arena, shape, "default", usual->type < VALUE_LIST ? usual : NULL);
}

/* All of these maps are ours to change. */
static void insert(struct arena *arena, struct value *object, const char *name, const struct value *shape) {
  struct value *properties = (struct value *)value_get(object, "properties");
  const char *part = text_slice(arena, name, strcspn(name, ".")), *rest = name + strlen(part);
  if (text_equal(name, "*")) {
    value_set(arena, object, "additionalProperties", shape);
  } else if (!*rest) {
    value_set(arena, properties, name, shape);
  } else {
    value_set(arena, properties, part, value_get(properties, part) ? NULL : object_of(arena, value_map(arena)));
    insert(arena, (struct value *)value_get(properties, part), rest + 1, shape);
  }
}

const struct value *json_schema(struct arena *arena) {
  struct value *definitions = value_map(arena);
  struct value *top = literal(arena, "{'$schema':'http://json-schema.org/draft-07/schema#',"
                                     "'title':'.flemma-sandbox.json','type':'object','additionalProperties':false}");
  value_set(arena, top, "properties", value_map(arena));
  insert(arena, top, "$schema", literal(arena, "{'type':'string'}"));
  insert(arena, top, "version", with(arena, value_map(arena), "const", value_number(arena, CONFIG_FORMAT)));
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const char *name = text_after(schema[key].name, "sandbox.");
    if (name && !(schema[key].flags & KEY_NOT_FRONTMATTER)) {
      insert(arena, top, name, key_shape(arena, key, definitions));
    }
  }
  return with(arena, top, "definitions", definitions);
}

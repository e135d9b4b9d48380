#include "policy/validate.h"

#include "policy/credential.h"
#include "policy/entry.h"
#include "policy/ssh_hosts.h"
#include "policy/url.h"
#include "shell/deny.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_ITEMS = 10000 };

const char *const operator_names[OPERATOR_COUNT + 1] = {"$set", "$remove", "$prepend", "$append", NULL};

bool value_has_operators(const struct value *value) {
  for (size_t i = 0; i < OPERATOR_COUNT; i++) {
    if (value_get(value, operator_names[i])) {
      return true;
    }
  }
  return false;
}

const char *describe_type(struct arena *arena, const struct value *value) {
  switch (value->type) {
  case VALUE_BOOLEAN:
    return value->boolean ? "true" : "false";
  case VALUE_NUMBER:
    return text_format(arena, "the number %g", value->number);
  case VALUE_STRING:
    return text_format(arena, "the string \"%.60s\"", value->string);
  case VALUE_LIST:
    return "a list";
  case VALUE_MAP:
    return "a table with named keys or gaps";
  case VALUE_OPAQUE:
    return text_format(arena, "a %s", value->string);
  default:
    return value->string;
  }
}

static bool expected(struct arena *arena, const char *wanted, const struct value *value, struct failure *why) {
  return fail(why, "must be %s, not %s", wanted, describe_type(arena, value));
}

static bool check_category(struct arena *arena, const char *name, struct failure *why) {
  struct strings names = {0};
  strings_extend(arena, &names, deny_categories);
  return text_equal(name, DENY_ALL) || strings_contain(&names, name) ||
         fail(why, "has \"%.60s\", which is none of " DENY_ALL ", %s; a command goes in commands.extra", name,
              strings_join(arena, &names, ", "));
}

static const char *port_text(struct arena *arena, const struct value *item) {
  return item->type == VALUE_NUMBER   ? text_format(arena, "%.12g", item->number)
         : item->type == VALUE_STRING ? item->string
                                      : "";
}

/* Ports may be written as numbers. Every list holds strings. */
static const struct value *spell_ports(struct arena *arena, const struct value *value) {
  if (value->type != VALUE_LIST && value->type != VALUE_MAP) {
    return value_string(arena, port_text(arena, value));
  }
  struct value *spelt = value_copy(arena, value);
  list_each(member, spelt) {
    member->value = spell_ports(arena, member->value);
  }
  return spelt;
}

static bool check_item(struct arena *arena, enum key_id key, const struct value *item, struct failure *why) {
  if (schema[key].type == TYPE_PORTS || (schema[key].type == TYPE_HOSTS && item->type == VALUE_NUMBER)) {
    return port_parse(port_text(arena, item)) || expected(arena, "a list, and each port from 1 to 65535", item, why);
  }
  if (schema[key].type == TYPE_HOSTS && item->type == VALUE_STRING) {
    return pattern_parse(item->string, &(struct pattern){0}, why) ||
           fail(why, "has \"%.300s\": %s", item->string, why->message);
  }
  if (item->type != VALUE_STRING) {
    return expected(arena, schema_is_list(key) ? "a list of strings, so each item a string" : "a string", item, why);
  }
  if (key == KEY_ENV_BLOCK || key == KEY_ENV_ALLOW) {
    const char *slash = strchr(item->string, '/');
    if ((slash && !text_equal(slash, "/i")) || strpbrk(item->string, "= ")) {
      return fail(why, "has \"%s\"; write a variable's name or a glob, with /i after it to ignore case", item->string);
    }
  }
  if (key == KEY_COMMANDS_DENY || key == KEY_COMMANDS_EXTRA) {
    return key == KEY_COMMANDS_DENY ? check_category(arena, item->string, why)
                                    : deny_read_extra(arena, item->string, why).count > 0;
  }
  if (key == KEY_SSH_HOSTS && !ssh_host_parse(item->string, &(struct destination){0})) {
    return fail(why, "has \"%.300s\"; write HOST or HOST:PORT, without a user or a wildcard", item->string);
  }
  if (key == KEY_MODULES && *item->string == '-') {
    return fail(why, "has \"%s\", which is an option and not a module", item->string);
  }
  if (schema[key].type == TYPE_PATH || schema[key].type == TYPE_PATHS || schema[key].type == TYPE_SOCKETS) {
    return entry_check(arena, item->string + (key == KEY_HIDDEN_PATHS && *item->string == '!'), why) ||
           fail(why, "has %s", why->message);
  }
  return *item->string || schema[key].type == TYPE_WORDS || fail(why, "must not be an empty string");
}

static bool check_list(struct arena *arena, enum key_id key, const struct value *list, struct failure *why) {
  if (list->type != VALUE_LIST) {
    return expected(arena, "a list of strings", list, why);
  }
  if (list->count > MOST_ITEMS) {
    return fail(why, "has %zu items; the limit is %d", list->count, MOST_ITEMS);
  }
  list_each(item, list) {
    if (!check_item(arena, key, item->value, why)) {
      return false;
    }
  }
  return true;
}

static bool check_variables(struct arena *arena, enum key_id key, const struct value *map, struct failure *why) {
  if (!value_is_map(map)) {
    return expected(arena, "a table of names and strings", map, why);
  }
  list_each(variable, map) {
    if (!*variable->key || strchr(variable->key, '=')) {
      return fail(why, "has \"%s\", which cannot be a variable's name", variable->key);
    }
    if (variable->value->type != VALUE_STRING) {
      return fail(why, "must give %s a string, not %s", variable->key, describe_type(arena, variable->value));
    }
    if (key == KEY_ENV_SET && !entry_check(arena, variable->value->string, why)) {
      return fail(why, "gives %s %s", variable->key, why->message);
    }
  }
  return true;
}

static bool check_representable(const struct value *value, struct failure *why) {
  list_each(member, value) {
    if (!check_representable(member->value, why)) {
      return false;
    }
  }
  return value->type != VALUE_INVALID || fail(why, "holds %s", value->string);
}

/* In bytes, or -1. */
static double size_of(const struct value *value) {
  if (value->type != VALUE_STRING) {
    return value->type == VALUE_NUMBER && value->number >= 0 && value->number <= 1e15 ? (double)(long long)value->number
                                                                                      : -1;
  }
  static const char units[] = "kmgt";
  const char *at = value->string;
  double size = 0, place = 0; /* by hand, since strtod follows the editor's locale */
  for (; isdigit((unsigned char)*at) || (*at == '.' && place == 0); at++) {
    place = *at == '.' ? 1 : place / 10;
    size = *at == '.' ? size : place > 0 ? size + place * (*at - '0') : size * 10 + (*at - '0');
  }
  bool has_digits = isdigit((unsigned char)*value->string);
  at += *at == ' ';
  const char *unit = *at ? strchr(units, tolower((unsigned char)*at)) : NULL;
  size *= unit ? (double)(1LL << (10 * (unit - units + 1))) : 1;
  at += unit != NULL;
  bool ends = !*at || strcasecmp(at, "b") == 0 || (unit && strcasecmp(at, "ib") == 0);
  return has_digits && ends && size <= 1e15 ? (double)(long long)size : -1;
}

static const char *choice_of(struct arena *arena, enum key_id key, const struct value *value) {
  char *spelling = text_copy(arena, value->type == VALUE_STRING ? value->string : "");
  for (char *at = spelling; *at; at++) {
    *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
  }
  int index = text_index(schema[key].list, spelling);
  return index < 0 ? NULL : schema[key].list[index];
}

static bool check_choice(struct arena *arena, enum key_id key, const struct value *value, struct failure *why) {
  struct strings choices = {0};
  strings_extend(arena, &choices, schema[key].list);
  return choice_of(arena, key, value) ||
         expected(arena, text_format(arena, "one of %s", strings_join(arena, &choices, ", ")), value, why);
}

/* Settings are shown and logged, so a password has no place in them, nor in these messages. */
static bool check_upstream(struct arena *arena, const struct value *value, struct failure *why) {
  struct url url;
  if (value->type == VALUE_STRING && strchr(value->string, '@')) {
    return fail(why, "must not hold a login; put the URL in HTTPS_PROXY and HTTP_PROXY, and leave this \"auto\"");
  }
  bool valid = value->type == VALUE_STRING
                   ? text_equal(value->string, "auto") ||
                         (url_parse(arena, value->string, &url) && text_index(upstream_schemes, url.scheme) >= 0)
                   : value->type == VALUE_BOOLEAN && !value->boolean;
  return valid || expected(arena, "\"auto\", false, or a URL that starts with http:// or socks5://", value, why);
}

static bool check_plain(struct arena *arena, enum key_id key, const struct value *value, struct failure *why) {
  bool number = value->type == VALUE_NUMBER && value->number >= 0 && value->number <= 1e9;
  switch (schema[key].type) {
  case TYPE_BOOLEAN:
    return value->type == VALUE_BOOLEAN || expected(arena, "true or false", value, why);
  case TYPE_COUNT:
    return (number && value->number == (double)(long)value->number) || expected(arena, "a whole number", value, why);
  case TYPE_SECONDS:
    return (number && value->number > 0) || expected(arena, "a number of seconds above 0", value, why);
  case TYPE_AMOUNT:
    return (number && (value->number == 0 || value->number >= 0.01)) ||
           expected(arena, "a number, 0.01 or more", value, why);
  case TYPE_SIZE:
    /* So small a number was surely meant in some other unit. */
    return size_of(value) == 0 || size_of(value) >= 65536 ||
           expected(arena, "a size of 64k or more, such as \"512m\" or \"4g\"", value, why);
  case TYPE_CHOICE:
    return check_choice(arena, key, value, why);
  case TYPE_STRING:
  case TYPE_PATH:
    return check_item(arena, key, value, why);
  case TYPE_APPROVALS:
    if (value->type == VALUE_OPAQUE && text_equal(value->string, "function")) {
      return true;
    }
    return value->type == VALUE_STRING ? check_item(arena, key, value, why) : check_list(arena, key, value, why);
  case TYPE_VARIABLES:
    return check_variables(arena, key, value, why);
  case TYPE_CREDENTIALS:
    return credentials_check(arena, value, why);
  case TYPE_UPSTREAM:
    return check_upstream(arena, value, why);
  case TYPE_SOCKETS:
    return value->type == VALUE_BOOLEAN || check_list(arena, key, value, why);
  case TYPE_TABLES:
    return value_is_map(value) ? check_representable(value, why) : expected(arena, "a table", value, why);
  default:
    return check_list(arena, key, value, why);
  }
}

static bool check_operators(struct arena *arena, enum key_id key, const struct value *map, struct failure *why) {
  list_each(member, map) {
    int operation = text_index(operator_names, member->key);
    if (operation < 0) {
      return fail(why, "mixes operators with \"%s\"; the operators are $set, $append, $prepend and $remove",
                  member->key);
    }
    if (operation != OPERATOR_SET && !schema_is_list(key)) {
      return fail(why, "is not a list, so %s does not apply to it", member->key);
    }
    bool single = member->value->type == VALUE_STRING || member->value->type == VALUE_NUMBER;
    bool valid = !schema_is_list(key) ? check_plain(arena, key, member->value, why)
                 : single             ? check_item(arena, key, member->value, why)
                                      : check_list(arena, key, member->value, why);
    if (!valid) {
      return false;
    }
  }
  return true;
}

/* At once, so that $remove can take one category out of "all". */
static const struct value *spell_out_all(struct arena *arena, const struct value *value) {
  if (value->type == VALUE_MAP) {
    struct value *operators = value_map(arena);
    list_each(member, value) {
      value_set(arena, operators, member->key, spell_out_all(arena, member->value));
    }
    return operators;
  }
  struct strings names = {0}, given = value_to_strings(arena, value);
  strings_add(arena, &given, value->type == VALUE_STRING ? value->string : NULL);
  for (const char *const *category = deny_categories; *category; category++) {
    if (strings_contain(&given, *category) || (strings_contain(&given, DENY_ALL) && category[1])) {
      list_push(arena, &names, *category);
    }
  }
  return value_from_strings(arena, names.items);
}

const struct value *normalize(struct arena *arena, enum key_id key, const struct value *value) {
  if (key == KEY_COMMANDS_DENY) {
    return spell_out_all(arena, value);
  }
  const struct value *set =
      schema_is_list(key) || schema[key].type == TYPE_TABLES ? NULL : value_get(value, operator_names[OPERATOR_SET]);
  value = set ? set : value;
  switch (schema[key].type) {
  case TYPE_SIZE:
    return value_number(arena, size_of(value));
  case TYPE_CHOICE:
    return value_string(arena, choice_of(arena, key, value));
  case TYPE_HOSTS:
  case TYPE_PORTS:
    return spell_ports(arena, value);
  case TYPE_SOCKETS:
    return value->type == VALUE_BOOLEAN && !value->boolean ? value_list(arena) : value;
  default:
    return value;
  }
}

bool validate(struct arena *arena, enum key_id key, const struct value *value, struct failure *why) {
  bool operators = schema[key].type != TYPE_TABLES && value_has_operators(value);
  return (operators ? check_operators : check_plain)(arena, key, value, why) ||
         fail(why, "%s %s", schema[key].name, why->message);
}

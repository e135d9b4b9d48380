/* sandbox.agents: the user's own rows, and changes to ours. */
#include "feature/agent/agent.h"

#include "feature/agent/config/settings.h"
#include "policy/entry.h"
#include "policy/validate.h"

enum shape { SHAPE_SWITCH, SHAPE_STRING, SHAPE_LIST, SHAPE_PAIRS };
enum content { CONTENT_TEXT, CONTENT_ENTRY, CONTENT_RELATIVE };

static const char every_agent[] = "all";

#define FIELD(name, ...)                                                                                               \
  { #name, offsetof(struct agent, name), __VA_ARGS__ }

static const struct field {
  const char *name;
  size_t offset;
  enum shape shape;
  enum content content; /* of pairs: of their names */
  bool replaces;        /* other lists add to the built-in ones */
} fields[] = {
    FIELD(command, SHAPE_LIST, .replaces = true),
    FIELD(arguments, SHAPE_LIST),
    FIELD(autonomous, SHAPE_LIST, .replaces = true),
    FIELD(keys, SHAPE_LIST, .replaces = true),
    FIELD(passes, SHAPE_LIST),
    FIELD(variables, SHAPE_PAIRS),
    FIELD(hosts, SHAPE_LIST),
    FIELD(login_hosts, SHAPE_LIST),
    FIELD(urls, SHAPE_LIST),
    FIELD(places, SHAPE_LIST, CONTENT_ENTRY),
    FIELD(reads, SHAPE_LIST, CONTENT_ENTRY),
    FIELD(project, SHAPE_LIST, CONTENT_RELATIVE),
    FIELD(fixed_place, SHAPE_STRING, CONTENT_ENTRY),
    FIELD(directory, SHAPE_STRING, CONTENT_ENTRY),
    FIELD(instructions, SHAPE_STRING, CONTENT_RELATIVE),
    FIELD(login, SHAPE_STRING, CONTENT_RELATIVE),
    FIELD(copies, SHAPE_LIST, CONTENT_RELATIVE),
    FIELD(shares, SHAPE_LIST, CONTENT_RELATIVE),
    FIELD(files, SHAPE_PAIRS, CONTENT_RELATIVE),
    FIELD(format, SHAPE_STRING),
    FIELD(git_name, SHAPE_STRING),
    FIELD(git_email, SHAPE_STRING),
    FIELD(executable_tmp, SHAPE_SWITCH),
    FIELD(quiet, SHAPE_SWITCH),
};

static bool check_word(struct arena *arena, const struct field *field, const char *word, struct failure *why) {
  struct strings parts = text_split(arena, word, '/');
  bool escapes = strings_contain(&parts, "..") || strings_contain(&parts, ".") || strings_contain(&parts, "");
  if (field->content == CONTENT_RELATIVE && escapes) {
    return fail(why, "has \"%s\"; write a plain relative path, without \"..\"", word);
  }
  return field->content != CONTENT_ENTRY || entry_check(arena, word, why) || fail(why, "has %s", why->message);
}

static bool take_words(struct arena *arena, const struct field *field, const struct value *value,
                       const char *const **slot, struct failure *why) {
  bool pairs = field->shape == SHAPE_PAIRS;
  if (pairs ? !value_is_map(value) : value->type != VALUE_LIST) {
    return fail(why, "must be a %s strings, not %s", pairs ? "table of names and" : "list of",
                describe_type(arena, value));
  }
  struct strings words = {0};
  strings_extend(arena, &words, field->replaces ? NULL : *slot);
  list_each(item, value) {
    const char *text = item->value->string;
    if (item->value->type != VALUE_STRING) {
      return fail(why, "must hold strings, not %s", describe_type(arena, item->value));
    }
    if (pairs && (!*item->key || strchr(item->key, '='))) {
      return fail(why, "has \"%s\", which cannot be a name", item->key);
    }
    if (!check_word(arena, field, pairs ? item->key : text, why)) {
      return false;
    }
    list_push(arena, &words, pairs ? text_format(arena, "%s=%s", item->key, text) : text);
  }
  *slot = words.items;
  return true;
}

static bool take_field(struct arena *arena, const struct field *field, const struct value *value, struct agent *agent,
                       struct failure *why) {
  void *slot = (char *)agent + field->offset;
  switch (field->shape) {
  case SHAPE_SWITCH:
    *(bool *)slot = value->boolean;
    return value->type == VALUE_BOOLEAN || fail(why, "must be true or false, not %s", describe_type(arena, value));
  case SHAPE_STRING:
    *(const char **)slot = value->string;
    return value->type == VALUE_STRING && *value->string
               ? check_word(arena, field, value->string, why)
               : fail(why, "must be a string that is not empty, not %s", describe_type(arena, value));
  default:
    return take_words(arena, field, value, (const char *const **)slot, why);
  }
}

static bool take_member(struct arena *arena, const struct member *member, struct agent *agent, struct failure *why) {
  struct strings names = {0};
  for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
    if (text_equal(field->name, member->key)) {
      return take_field(arena, field, member->value, agent, why);
    }
    list_push(arena, &names, field->name);
  }
  return fail(why, "is no field of an agent; there are %s", strings_join(arena, &names, ", "));
}

static bool take_table(struct arena *arena, const struct policy *policy, const char *name, struct agent *agent,
                       struct failure *why) {
  list_each(member, value_get_items(policy_value(policy, KEY_AGENTS), name)) {
    if (!member->key || !take_member(arena, member, agent, why)) {
      return member->key ? fail(why, "sandbox.agents.%s.%s (%s) %s", name, member->key, item_origin(member->value),
                                why->message)
                         : fail(why, "sandbox.agents.%s must be a table of fields, not a list", name);
    }
  }
  return true;
}

const struct agent *agent_builtin(const char *name) {
  const struct agent *row = builtin_agents;
  while (row->name && !text_equal(row->name, name)) {
    row++;
  }
  return row->name ? row : NULL;
}

struct strings agent_names(struct arena *arena, const struct policy *policy) {
  struct strings names = {0};
  for (const struct agent *agent = builtin_agents; agent->name; agent++) {
    list_push(arena, &names, agent->name);
  }
  list_each(member, policy_value(policy, KEY_AGENTS)) {
    if (!text_equal(member->key, every_agent)) {
      strings_add_once(arena, &names, member->key);
    }
  }
  strings_sort(&names);
  return names;
}

bool agent_define(struct arena *arena, const struct policy *policy, const char *name, struct agent *agent,
                  struct failure *why) {
  struct strings names = agent_names(arena, policy), command = {0};
  if (!strings_contain(&names, name)) {
    return fail(why, "unknown agent \"%s\"; there are %s, and sandbox.agents adds more", name,
                strings_join(arena, &names, ", "));
  }
  if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")]) {
    return fail(why, "sandbox.agents: \"%s\" cannot name an agent; use letters, digits, - and _", name);
  }
  strings_add(arena, &command, name);
  *agent = agent_builtin(name) ? *agent_builtin(name) : (struct agent){.name = name, .command = command.items};
  if (!take_table(arena, policy, every_agent, agent, why) || !take_table(arena, policy, name, agent, why)) {
    return false;
  }
  if (!agent->command || !**agent->command) {
    return fail(why, "sandbox.agents.%s.command must name a program", name);
  }
  return !agent->format || settings_format_exists(agent->format) ||
         fail(why, "sandbox.agents.%s.format must be one of claude, codex, gemini and opencode, not \"%s\"", name,
              agent->format);
}

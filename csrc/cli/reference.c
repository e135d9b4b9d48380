/* `flemma-sandbox options` prints doc/flemma-sandbox-options.txt, and `schema` doc/flemma-sandbox.schema.json. */
#include "cli/cli.h"

#include "base/json.h"
#include "config/json_read.h"
#include "config/json_schema.h"

#include <stdlib.h>

enum { WIDTH = 78, INDENT = 4 };

static const char *const type_names[] = {
    [TYPE_BOOLEAN] = "boolean",
    [TYPE_COUNT] = "whole number",
    [TYPE_SECONDS] = "seconds",
    [TYPE_AMOUNT] = "number",
    [TYPE_SIZE] = "bytes, or a size such as \"512m\"",
    [TYPE_STRING] = "string",
    [TYPE_PATH] = "path entry",
    [TYPE_WORDS] = "list of arguments",
    [TYPE_NAMES] = "list of strings",
    [TYPE_HOSTS] = "list of network rules",
    [TYPE_PORTS] = "list of ports",
    [TYPE_PATHS] = "list of path entries",
    [TYPE_SOCKETS] = "true, or a list of path entries",
    [TYPE_APPROVALS] = "list of strings, or a function",
    [TYPE_VARIABLES] = "table of strings",
    [TYPE_CREDENTIALS] = "table of credentials",
    [TYPE_UPSTREAM] = "\"auto\", a URL, or false",
    [TYPE_TABLES] = "table",
};

static const char *const directions[] = {
    [STRICTER_TRUE] = "Stricter: true.",     [STRICTER_FALSE] = "Stricter: false.",
    [STRICTER_FEWER] = "Stricter: fewer.",   [STRICTER_MORE] = "Stricter: more; layers add up.",
    [STRICTER_LATER] = "Stricter: later.",   [STRICTER_LOWER] = "Stricter: lower, and 0 is no limit.",
    [STRICTER_HIGHER] = "Stricter: higher.",
};

static const struct {
  unsigned flag;
  const char *text;
} flag_texts[] = {
    {KEY_HARD, "A hard rule."},
    {KEY_NEEDS_TRUST, "Counts in frontmatter or a project's file only once trusted."},
    {KEY_NOT_FRONTMATTER, "Not for frontmatter or a project's file."},
};

static void add_paragraph(struct buffer *out, const char *text) {
  struct strings words = text_split(out->arena, text, ' ');
  size_t column = 0;
  list_each(word, &words) {
    bool wraps = column > 0 && column + 1 + strlen(*word) > WIDTH;
    buffer_add(out, wraps ? "\n    " : column > 0 ? " " : "    ");
    buffer_add(out, *word);
    column = (wraps || column == 0 ? INDENT : column + 1) + strlen(*word);
  }
  buffer_add(out, "\n");
}

static const char *quoted(struct arena *arena, const struct value *value) {
  struct strings items = {0};
  list_each(item, value) {
    list_push(arena, &items, json_write(arena, item->value));
  }
  return value->type < VALUE_LIST ? json_write(arena, value)
         : value->count > 0       ? strings_join(arena, &items, ", ")
                                  : "empty";
}

static void add_key(struct buffer *out, enum key_id key) {
  struct arena *arena = out->arena;
  const struct key *entry = &schema[key];
  const char *name = text_ends_with(entry->name, "*")
                         ? text_format(arena, "%.*sNAME", (int)strlen(entry->name) - 1, entry->name)
                         : entry->name;
  const char *type = entry->type == TYPE_CHOICE
                         ? text_format(arena, "one of %s", quoted(arena, value_from_strings(arena, entry->list)))
                         : type_names[entry->type];
  struct strings facts = {0};
  strings_add(arena, &facts,
              text_format(arena, "Type: %s. Default: %s.", type, quoted(arena, schema_default(arena, key))),
              directions[entry->stricter]);
  for (size_t i = 0; i < COUNT_OF(flag_texts); i++) {
    strings_add(arena, &facts, entry->flags & flag_texts[i].flag ? flag_texts[i].text : NULL);
  }
  buffer_add(out, text_format(arena, "\n%*s\n%s ~\n", WIDTH, text_format(arena, "*flemma-%s*", name), name));
  add_paragraph(out, entry->help);
  add_paragraph(out, strings_join(arena, &facts, " "));
}

int command_options(struct invocation *invocation) {
  struct buffer out = {.arena = invocation->arena};
  buffer_add(&out, "*flemma-sandbox-options.txt*  Every setting         *flemma-sandbox-options*\n\n"
                   "Generated from csrc/policy/schema.c by `make docs`. Config files and --set\n"
                   "leave out the leading \"sandbox.\". A backend that cannot enforce a hard rule\n"
                   "is not used. If it cannot enforce another key, you get a warning.\n\n"
                   "\"Stricter\" says which values tighten the policy, for trust, the lock and the\n"
                   "admin floor. \"Later\" means later in the key's list of values.\n");
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    add_key(&out, key);
  }
  buffer_add(&out, "\n vim:tw=78:ts=8:ft=help:norl:\n");
  return print(buffer_text(&out), EXIT_SUCCESS);
}

int command_schema(struct invocation *invocation) {
  struct failure why;
  const char *text = json_indent(invocation->arena, json_schema(invocation->arena), &why);
  return text ? print(text, EXIT_SUCCESS) : complain(invocation->arena, EXIT_FAILURE, why.message);
}

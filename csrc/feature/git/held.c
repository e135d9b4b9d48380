#include "feature/git/held.h"

enum { MOST_DESCRIBED = 5, MOST_NAMED = 40, LONGEST_NAME = 120, LONGEST_COMMAND = 1000 };

static const char *const reasons[] = {
    [OBJECTION_UNLISTED] = "it is not on the list of those that run nothing",
    [OBJECTION_SAFEGUARD] = "what it removes or switches off may be there to protect the user",
    [OBJECTION_OPEN] = ("it names a path that commands can write, and a push there runs that repository's hooks; or "
                        "one that they cannot see"),
    [OBJECTION_NAMED] = "a push would take that remote's name for a path, and run the hooks that it finds there",
    [OBJECTION_OVERRULED] = "it was changed outside meanwhile, and that change stands",
};

static const char *name_of(struct arena *arena, const struct change *change) {
  const char *name = text_format(arena, "%s.%s", section_of(arena, change->name), change->key);
  return text_inert(arena, name, strnlen(name, LONGEST_NAME));
}

/* NULL where what is shown would not be what is run. */
static const char *command_for(struct arena *arena, const char *file, const struct change *change) {
  const char *git = text_format(arena, "git config --file %s", text_quoted(arena, file));
  const char *name = text_quoted(arena, text_format(arena, "%s.%s", section_of(arena, change->name), change->key));
  struct strings steps = {0};
  if (change->after.count == 0) {
    list_push(arena, &steps, text_format(arena, "%s --unset-all %s", git, name));
  }
  list_each(value, &change->after) {
    const char *option = steps.count > 0 ? " --add" : change->before.count > 1 ? " --replace-all" : "";
    const char *text = *value ? *value : "true";
    if (strchr(text, '\\')) { /* within quotes, fish reads it differently */
      return NULL;
    }
    list_push(arena, &steps, text_format(arena, "%s%s %s %s", git, option, name, text_quoted(arena, text)));
  }
  const char *command = strings_join(arena, &steps, " && ");
  size_t length = strlen(command);
  bool plain = *change->name != '-' && !strchr(change->name, '\\') && length <= LONGEST_COMMAND;
  return plain && text_equal(text_inert(arena, command, length), command) ? command : NULL;
}

static const char *advice_for(struct arena *arena, const char *file, const struct change *change) {
  const char *last = change->after.count > 0 ? change->after.items[change->after.count - 1] : NULL;
  if (text_equal(change->name, "core.hookspath") && (values_same(last, ".husky/_") || values_same(last, ".husky"))) {
    return text_format(arena, "To install husky's hooks, the user can run this outside: npx husky%s",
                       values_same(last, ".husky") ? " install" : "");
  }
  const char *command = command_for(arena, file, change);
  return command ? text_format(arena, "If it is wanted, the user can run this outside: %s", command)
                 : text_format(arena, "If it is wanted, the user can edit %s.", text_inert(arena, file, strlen(file)));
}

struct strings held_describe(struct arena *arena, const char *file, const struct changes *held) {
  struct strings notes = {0}, rest = {0};
  list_each(change, held) {
    if (notes.count < MOST_DESCRIBED) {
      list_push(arena, &notes,
                text_format(arena, "The change to git's %s was not saved: %s.%s %s", name_of(arena, change),
                            reasons[change->objection],
                            change->objection == OBJECTION_OVERRULED
                                ? ""
                                : " It holds inside the sandbox only, until no command is running there.",
                            advice_for(arena, file, change)));
    } else if (rest.count <= MOST_NAMED) {
      list_push(arena, &rest, rest.count < MOST_NAMED ? name_of(arena, change) : "more");
    }
  }
  if (rest.count > 0) {
    list_push(arena, &notes, text_format(arena, "Nor were those to %s.", strings_join(arena, &rest, ", ")));
  }
  return notes;
}

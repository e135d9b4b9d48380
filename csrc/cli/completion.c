/* Shell completion, from the tables of commands and options. Only our own words go into the scripts. */
#include "cli/cli.h"

#include "backend/backend.h"
#include "base/version.h"

#include <stdlib.h>

static bool offers(const struct command *command, const struct option *option) {
  return option->help && option_applies(option, command);
}

static const char *first_operands(struct arena *arena, const struct command *command) {
  return command->list_verbs ? command->list_verbs(arena) : command->verbs;
}

/* The values that an option takes, separated by spaces; NULL when it takes a file or anything. */
static const char *values_of(struct arena *arena, const struct option *option) {
  struct strings values = {0};
  if (text_equal(option->name, "--profile")) {
    strings_extend(arena, &values, schema[KEY_PROFILE].list);
  } else if (option->list_values) {
    strings_add(arena, &values, option->list_values(arena));
  } else if (text_equal(option->name, "--backend")) {
    strings_add(arena, &values, "auto");
    for (size_t i = 0; backend_at(i); i++) {
      strings_add(arena, &values, backend_at(i)->name);
    }
  }
  for (enum key_id key = 0; key < KEY_COUNT && text_equal(option->name, "--set"); key++) {
    if (text_after(schema[key].name, "sandbox.") && schema[key].type != TYPE_TABLES) {
      strings_add(arena, &values, text_format(arena, "%s=", schema_short_name(key)));
    }
  }
  return values.count > 0 ? strings_join(arena, &values, " ") : NULL;
}

/* For the shells that are given lists of words: one `case` for the commands and one for the options. */
static void add_cases(struct buffer *out) {
  struct arena *arena = out->arena;
  struct strings names = {0};
  buffer_add(out, "  case $previous in\n");
  for (const struct option *option = all_options(arena); option->name; option++) {
    if (option->help && option->argument) {
      const char *values = values_of(arena, option);
      buffer_add(out, text_format(arena, "  %s) offered=\"%s\" ;;\n", option->name, values ? values : ""));
    }
  }
  buffer_add(out, "  *)\n    case $subcommand in\n");
  for (const struct command *command = all_commands(arena); command->name; command++) {
    struct strings taken = {0};
    for (const struct option *option = all_options(arena); option->name && command->help; option++) {
      strings_add(arena, &taken, offers(command, option) ? option->name : NULL);
    }
    if (command->help) {
      strings_add(arena, &names, command->name);
      buffer_add(out, text_format(arena, "    %s) offered='%s' ;;\n", command->name, strings_join(arena, &taken, " ")));
    }
  }
  buffer_add(out, text_format(arena, "    '') offered='%s --help --version' ;;\n    esac\n    ;;\n  esac\n",
                              strings_join(arena, &names, " ")));
}

/* After add_cases, and after whatever leaves an operand to the shell's own completion. */
static void add_operand_cases(struct buffer *out) {
  buffer_add(out, "  case $subcommand/$previous in\n");
  for (const struct command *command = all_commands(out->arena); command->name; command++) {
    const char *words = first_operands(out->arena, command);
    buffer_add(out, words ? text_format(out->arena, "  %s/%s) offered=\"%s $offered\" ;;\n", command->name,
                                        command->name, words)
                          : "");
  }
  buffer_add(out, "  esac\n");
}

static void add_bash(struct buffer *out) {
  buffer_add(out, "_flemma_sandbox() {\n"
                  "  local previous=$3 subcommand= offered=\n"
                  "  ((COMP_CWORD > 1)) && subcommand=${COMP_WORDS[1]}\n");
  add_cases(out);
  buffer_add(out, "  [[ -n $subcommand && $2 != -* && $previous != --* ]] && offered=\n");
  add_operand_cases(out);
  buffer_add(out, "  mapfile -t COMPREPLY < <(compgen -W \"$offered\" -- \"$2\")\n"
                  "  [[ ${COMPREPLY-} == *= ]] && compopt -o nospace 2>/dev/null\n"
                  "  return 0\n"
                  "}\n"
                  "complete -o default -F _flemma_sandbox flemma-sandbox\n");
}

static void add_zsh(struct buffer *out) {
  buffer_add(out, "#compdef flemma-sandbox\n"
                  "  local previous=$words[CURRENT-1] subcommand= offered=\n"
                  "  ((CURRENT > 2)) && subcommand=$words[2]\n");
  add_cases(out);
  add_operand_cases(out);
  buffer_add(
      out,
      "  if [[ $previous == --set ]]; then compadd -S '' -- ${=offered}; else compadd -- ${=offered} || _files; fi\n");
}

static const char *fish_quoted(struct arena *arena, const char *text) {
  struct strings pieces = text_split(arena, text, '\'');
  return text_format(arena, "'%s'", strings_join(arena, &pieces, "\\'"));
}

static void add_fish(struct buffer *out) {
  struct arena *arena = out->arena;
  for (const struct command *command = all_commands(arena); command->name; command++) {
    if (!command->help) {
      continue;
    }
    buffer_add(out, text_format(arena, "complete -c flemma-sandbox -f -n __fish_use_subcommand -a %s -d %s\n",
                                command->name, fish_quoted(arena, command->help)));
    const char *words = first_operands(arena, command);
    buffer_add(out,
               words ? text_format(arena,
                                   "complete -c flemma-sandbox -f -n 'contains -- %s (commandline -opc)[-1]' -a '%s'\n",
                                   command->name, words)
                     : "");
    for (const struct option *option = all_options(arena); option->name; option++) {
      const char *values = values_of(arena, option);
      const char *argument = values ? text_format(arena, " -x -a '%s'", values) : option->argument ? " -r" : "";
      buffer_add(out, !offers(command, option)
                          ? ""
                          : text_format(
                                arena, "complete -c flemma-sandbox -n '__fish_seen_subcommand_from %s' -l %s%s -d %s\n",
                                command->name, option->name + 2, argument, fish_quoted(arena, option->help)));
    }
  }
}

int command_completion(struct invocation *invocation) {
  static const char *const shells[] = {"bash", "zsh", "fish", NULL};
  static void (*const writers[])(struct buffer *) = {add_bash, add_zsh, add_fish};
  struct buffer out = {.arena = invocation->arena};
  int shell = text_index(shells, invocation->operands.items[0]);
  if (shell < 0) {
    return complain(invocation->arena, EXIT_USAGE, "there is completion for bash, zsh and fish");
  }
  writers[shell](&out);
  return print(buffer_text(&out), EXIT_SUCCESS);
}

/* Puts the script together, following each command into those that it runs. */
#include "shell/arguments.h"
#include "shell/reader.h"

#include "base/path.h"

/* Linux takes no single argument over 128 KiB, so the budget covers any `sh -c` text several times. */
enum { DEEPEST = 32, BUDGET = 512 << 10 };

bool reading_descend(struct reading *reading) {
  bool allowed = reading->depth < DEEPEST;
  reading->depth += allowed;
  reading->script.partial |= !allowed;
  return allowed;
}

bool reading_afford(struct reading *reading, const char *text) {
  size_t length = strnlen(text, reading->budget + 1);
  bool allowed = length <= reading->budget;
  reading->budget -= allowed ? length : reading->budget;
  reading->script.partial |= !allowed;
  return allowed;
}

const struct subshell *reading_subshell(struct reading *reading, const struct subshell *parent) {
  struct subshell *subshell = arena_new(reading->arena, struct subshell);
  *subshell = (struct subshell){parent, reading->script.subshells++};
  return subshell;
}

const char *command_name(const struct command *command) {
  return command->words.count ? path_name(command->words.items[0].text) : "";
}

static void add_command(struct reading *reading, struct command *command);

static void add_text(struct reading *reading, const char *text, const struct subshell *subshell,
                     const struct command *feeder) {
  struct commands found = {0};
  struct reader reader = {reading, text, &found, .subshell = subshell, .feeder = feeder};
  if (reading_afford(reading, text)) {
    read_commands(&reader, false);
  }
  list_each(command, &found) {
    add_command(reading, *command);
  }
}

static void hand_over_text(struct reading *reading, struct command *outer, const char *text, bool same_shell) {
  if (text) {
    outer->handover = HANDOVER_TEXT;
    add_text(reading, text, same_shell ? outer->subshell : reading_subshell(reading, outer->subshell), outer->feeder);
  }
}

static void hand_over_words(struct reading *reading, struct command *outer, struct words words, bool same_input) {
  struct command *inner = arena_new(reading->arena, struct command);
  for (; words.count > 0 && word_assigns(words.items); words = words_from(words, 1)) {
    list_push(reading->arena, &inner->assignments, words.items[0]);
  }
  if (words.count > 0) {
    outer->handover = HANDOVER_COMMAND;
    inner->words = words;
    inner->subshell = outer->subshell;
    inner->feeder = same_input ? outer->feeder : NULL;
    inner->input = same_input ? outer->input : NULL;
    add_command(reading, inner);
  }
}

struct wrapper {
  const char *names;
  const char *valued;
  size_t skipped;      /* operands of its own, before the command */
  const char *textual; /* options whose value is shell text */
  const char *inert;   /* options with which it runs nothing */
  bool keeps_input;    /* the command does not get it */
  bool joins;          /* its operands are joined into shell text */
};

static const struct wrapper wrappers[] = {
    {"env", "-u -C -S --unset --chdir --split-string", .textual = "-S --split-string"},
    {"sudo doas pkexec run0", "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --chdir",
     .inert = "-l -e --list --edit"},
    {"su runuser", "-c -s -g -G -u --command --shell --group --user", .textual = "-c --command"},
    {"command", .inert = "-v -V"},
    {"builtin nohup setsid busybox unbuffer chronic caffeinate"},
    {"exec", "-a"},
    {"nice", "-n --adjustment"},
    {"ionice", "-c -n --class --classdata", .inert = "-p -P -u"},
    {"stdbuf", "-i -o -e --input --output --error"},
    {"time", "-f -o --format --output"},
    {"timeout", "-k -s --kill-after --signal", 1},
    {"chrt taskset", NULL, 1, .inert = "-p --pid"},
    {"chroot", "--userspec --groups", 1},
    {"flock", "-w -E -c --timeout --conflict-exit-code --command", 1, "-c --command"},
    {"strace ltrace", "-e -o -p -s -u -E -P"},
    {"xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars", .keeps_input = true},
    {"watch", "-n --interval", .joins = true},
};

static void follow_wrapper(struct reading *reading, struct command *command, const struct wrapper *wrapper) {
  struct arguments arguments = arguments_read(reading->arena, command, wrapper->valued, true);
  struct words rest = words_from(arguments.operands, wrapper->skipped);
  rest = words_from(rest, rest.count > 0 && text_equal(rest.items[0].text, "-"));
  const struct argument *text = arguments_find(&arguments, wrapper->textual);
  if (arguments_find(&arguments, wrapper->inert)) {
    return;
  }
  /* su and flock take the option after their operand as well. */
  for (size_t i = 0; i < 2 && i + 1 < rest.count && among(wrapper->textual, "-c"); i++) {
    if (among(wrapper->textual, rest.items[i].text) && (i == 0 || wrapper->skipped == 0)) {
      hand_over_text(reading, command, rest.items[i + 1].text, false);
      return;
    }
  }
  if (text && text->value.text) {
    rest = text->next ? words_from(command->words, text->next) : rest;
    const char *whole = text_format(reading->arena, "%s %s", text->value.text, words_join(reading->arena, rest));
    hand_over_text(reading, command, whole, false);
  } else if (wrapper->joins) {
    hand_over_text(reading, command, words_join(reading->arena, rest), false);
  } else {
    hand_over_words(reading, command, rest, !wrapper->keeps_input);
  }
}

/* What a command reads on its standard input, where the text shows it. */
static const char *visible_input(struct arena *arena, const struct command *command) {
  const struct command *feeder = command->feeder ? command->feeder->last : NULL;
  if (command->input || !feeder) {
    return command->input;
  }
  if (among("echo printf", command_name(feeder))) {
    return words_join(arena, arguments_read(arena, feeder, NULL, true).operands);
  }
  return text_equal(command_name(feeder), "cat") ? feeder->input : NULL;
}

static void follow_shell(struct reading *reading, struct command *command) {
  struct arguments arguments = arguments_read(reading->arena, command, SHELL_VALUED, true);
  if (arguments_find(&arguments, "-c")) {
    hand_over_text(reading, command, arguments_operand(&arguments, 0), false);
  } else if (arguments.operands.count == 0 || arguments_find(&arguments, "-s")) {
    const char *text = visible_input(reading->arena, command);
    if (text) {
      command->handover = HANDOVER_TEXT;
      add_text(reading, text, reading_subshell(reading, command->subshell), NULL);
    }
  }
}

static void follow_find(struct reading *reading, struct command *command) {
  const struct words words = command->words;
  for (size_t i = 1; i < words.count; i++) {
    if (among("-exec -execdir -ok -okdir", words.items[i].text)) {
      size_t first = ++i;
      while (i < words.count && !among("; +", words.items[i].text)) {
        i++;
      }
      hand_over_words(reading, command, (struct words){words.items + first, i - first}, false);
    }
  }
}

static void follow(struct reading *reading, struct command *command) {
  const char *name = command_name(command);
  if (among(SHELLS, name)) {
    follow_shell(reading, command);
  } else if (text_equal(name, "find")) {
    follow_find(reading, command);
  } else if (text_equal(name, "eval")) {
    hand_over_text(reading, command, words_join(reading->arena, words_from(command->words, 1)), true);
  } else if (text_equal(name, "trap")) {
    struct arguments arguments = arguments_read(reading->arena, command, NULL, true);
    const char *action = arguments_operand(&arguments, 0);
    hand_over_text(reading, command, arguments.operands.count > 1 && !text_equal(action, "-") ? action : NULL, false);
  }
  for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
    if (among(wrappers[i].names, name)) {
      follow_wrapper(reading, command, &wrappers[i]);
    }
  }
}

static void add_command(struct reading *reading, struct command *command) {
  struct commands *commands = &reading->script.commands;
  command->index = commands->count;
  list_push(reading->arena, commands, command);
  if (reading_descend(reading)) {
    follow(reading, command);
    reading->depth--;
  }
  command->last = commands->items[commands->count - 1];
}

struct script shell_read(struct arena *arena, const char *text) {
  struct reading reading = {arena, .budget = BUDGET};
  add_text(&reading, text, reading_subshell(&reading, NULL), NULL);
  return reading.script;
}

struct script shell_read_argv(struct arena *arena, const char *const *argv) {
  struct reading reading = {arena, .budget = BUDGET};
  struct command *command = arena_new(arena, struct command);
  command->subshell = reading_subshell(&reading, NULL);
  for (; argv && *argv; argv++) {
    list_push(arena, &command->words, (struct word){*argv, .quoted = true});
  }
  add_command(&reading, command);
  return reading.script;
}

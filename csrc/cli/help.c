#include "cli/cli.h"

#include <stdlib.h>

const char exit_status_help[] =
    "Exit status: the command's own, or 128+N for its signal; 2 for bad usage or config;\n"
    "125 if the sandbox could not start; 126 if the command is blocked; 127 if it is not found;\n"
    "3 if the image cannot be built; 4 if verify finds a breach.\n";

static void add_help_row(struct buffer *out, const char *name, const char *argument, const char *help) {
  const char *usage = text_format(out->arena, "%s %s", name, argument ? argument : "");
  buffer_add(out, text_format(out->arena, "  %-20s %s\n", usage, help));
}

int print_help(struct arena *arena, const struct command *command) {
  struct buffer out = {.arena = arena};
  if (command) {
    buffer_add(&out, text_format(arena, "Usage: flemma-sandbox %s [OPTIONS] %s\n\n%s.\n", command->name,
                                 command->operands, command->help));
  } else {
    buffer_add(
        &out,
        "Usage: flemma-sandbox COMMAND [OPTIONS]\n\nConfines what a command can do to this machine.\n\nCommands:\n");
    for (const struct command *each = all_commands(arena); each->name; each++) {
      if (each->help) {
        add_help_row(&out, each->name, each->operands, each->help);
      }
    }
  }
  buffer_add(&out, "\nOptions:\n");
  for (const struct option *option = all_options(arena); option->name; option++) {
    if (option->help && (!command || option_applies(option, command))) {
      add_help_row(&out, option->name, option->argument, option->help);
    }
  }
  if (!command) {
    add_help_row(&out, "--version", NULL, "Show the version, and the name of the container's image");
    buffer_add(&out, text_format(arena, "\n%s", exit_status_help));
  }
  return print(buffer_text(&out), EXIT_SUCCESS);
}

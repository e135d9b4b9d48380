/* `flemma-sandbox manual` prints the man page, from the tables of commands and options. */
#include "cli/cli.h"

#include "base/version.h"
#include "config/files.h"
#include "config/project_file.h"

#include <stdlib.h>

static const char *roff(struct arena *arena, const char *text) {
  struct strings pieces = text_split(arena, text ? text : "", '-');
  return strings_join(arena, &pieces, "\\-");
}

static void add_item(struct buffer *out, const char *name, const char *argument, const char *help) {
  struct arena *arena = out->arena;
  buffer_add(out, text_format(arena, ".TP\n\\fB%s\\fR \\fI%s\\fR\n\\&%s.\n", roff(arena, name), roff(arena, argument),
                              roff(arena, help)));
}

static void add_option(struct buffer *out, const struct option *option) {
  struct strings takers = {0};
  for (const struct command *command = all_commands(out->arena); command->name; command++) {
    strings_add(out->arena, &takers, command->help && option_applies(option, command) ? command->name : NULL);
  }
  add_item(out, option->name, option->argument, option->help);
  buffer_add(out, text_format(out->arena, "For %s.\n", strings_join(out->arena, &takers, ", ")));
}

int command_manual(struct invocation *invocation) {
  struct buffer out = {.arena = invocation->arena};
  buffer_add(&out, ".TH FLEMMA\\-SANDBOX 1 \"\" \"flemma\\-sandbox " FLEMMA_VERSION "\"\n"
                   ".SH NAME\nflemma\\-sandbox \\- confine what a command can do to this machine\n"
                   ".SH SYNOPSIS\n\\fBflemma\\-sandbox\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
                   ".SH DESCRIPTION\nRuns commands under a policy that the kernel enforces. By default they can read\n"
                   "everything, and write only to the current directory, temporary files and caches.\n"
                   ".SH COMMANDS\n");
  for (const struct command *command = all_commands(invocation->arena); command->name; command++) {
    if (command->help) {
      add_item(&out, command->name, command->operands, command->help);
    }
  }
  buffer_add(&out, ".SH OPTIONS\n");
  for (const struct option *option = all_options(invocation->arena); option->name; option++) {
    if (option->help) {
      add_option(&out, option);
    }
  }
  buffer_add(&out, text_format(out.arena, ".SH EXIT STATUS\n%s.SH FILES\n", exit_status_help));
  add_item(&out, "~/.config/flemma-sandbox/config.lua", NULL,
           "Your settings; the files in conf.d beside it come after it");
  add_item(&out, PROJECT_FILE, NULL, "The project's settings, in the workspace or above it; see trust");
  add_item(&out, FLOOR_DIRECTORY "/config.lua", NULL, "The admin floor, which no setting loosens");
  add_item(&out, "~/.local/state/flemma-sandbox", NULL, "The audit log, trust records and staged changes");
  buffer_add(&out, ".SH ENVIRONMENT\n");
  add_item(&out, "FLEMMA_SANDBOX_PROFILE", NULL, "The profile, when no option or file names one");
  buffer_add(&out,
             ".SH SEE ALSO\n\\fBbwrap\\fR(1), \\fBlandlock\\fR(7), and \\fB:help flemma\\-sandbox\\fR in Neovim\n");
  return print(buffer_text(&out), EXIT_SUCCESS);
}

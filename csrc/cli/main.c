#include "cli/cli.h"

#include "base/version.h"
#include "sandbox/inheritance.h"

#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static const struct command own_commands[] = {
    {"run", "-- COMMAND...", "Run a command in the sandbox", OPTIONS_POLICY | OPTIONS_NAME | OPTIONS_JOB, 0, SIZE_MAX,
     command_run},
    {"shell", "", "Start your shell in the sandbox", OPTIONS_POLICY | OPTIONS_NAME, 0, 0, command_shell},
    {"ps", "[NAME]", "List the lasting sandboxes and their jobs", OPTIONS_REPORT | OPTIONS_EDITOR, 0, 1, command_ps,
     .list_verbs = sandbox_names},
    {"stop", "[NAME [JOB]]", "Close a lasting sandbox or end one of its jobs; with no name, those of this project", 0,
     0, 2, command_stop, .list_verbs = sandbox_names},
    {"allow", "[PATH|HOST:PORT]", "Grant a path, a host or a port to a running sandbox",
     OPTIONS_NAME | OPTIONS_REPORT | OPTIONS_JOB, 0, 1, command_allow},
    {"trust", "", "See how the project's .flemma-sandbox.json loosens the policy, and accept that",
     OPTIONS_POLICY | OPTIONS_REPORT, 0, 0, command_trust},
    {"status", "", "Show what is protected, what is at risk, and the policy", OPTIONS_POLICY | OPTIONS_REPORT, 0, 0,
     command_status},
    {"why", "PATH|HOST:PORT", "Say why a path is writable or a host reachable, or not", OPTIONS_POLICY | OPTIONS_REPORT,
     1, 1, command_why},
    {"verify", "", "Try what the policy forbids, for real, on decoys", OPTIONS_POLICY | OPTIONS_REPORT, 0, 0,
     command_verify},
    {"doctor", "", "Check the build, the backends and exposed secrets", OPTIONS_POLICY | OPTIONS_REPORT, 0, 0,
     command_doctor},
    {"log", "", "Show the latest entries of the audit log", OPTIONS_REPORT, 0, 0, command_log},
    {"schema", "", "Print the JSON Schema of .flemma-sandbox.json", 0, 0, 0, command_schema},
    {"completion", "SHELL", "Print completion for bash, zsh or fish", 0, 1, 1, command_completion, "bash zsh fish"},
    {"manual", "", NULL, 0, 0, 0, command_manual},
    {"options", "", NULL, 0, 0, 0, command_options},
    {"hold", "LINK", NULL, 0, 1, 1, command_hold},
    {"serve", "", NULL, 0, 0, 0, command_serve},
    {"evaluate", "", NULL, 0, 0, 0, command_evaluate},
};

const struct command *all_commands(struct arena *arena) {
  LIST(struct command) all = {0};
  for (size_t i = 0; i < COUNT_OF(own_commands); i++) {
    list_push(arena, &all, own_commands[i]);
  }
  feature_commands_each(feature) {
    for (const struct command *command = (*feature)->commands; command && command->name; command++) {
      list_push(arena, &all, *command);
    }
  }
  return all.items;
}

static int print_version(struct invocation *invocation) {
  struct buffer text = {.arena = invocation->arena};
  buffer_add(&text, "flemma-sandbox " FLEMMA_VERSION "\n");
  feature_commands_each(feature) {
    buffer_add(&text, (*feature)->version_line ? (*feature)->version_line(invocation) : "");
  }
  return print(buffer_text(&text), EXIT_SUCCESS);
}

static void out_of_memory(struct arena *arena) {
  (void)arena;
  (void)fputs("flemma-sandbox: out of memory\n", stderr);
  _exit(EXIT_CANNOT_START);
}

/* Whether the command takes our place for the caller, as it would after exec. */
static bool stands_aside(const struct invocation *invocation, const char *name) {
  return text_index(WORDS("run", "shell", "agent"), name) >= 0 && invocation->job.count + invocation->detach.count == 0;
}

int main(int argc, char **argv) {
  static struct arena arena = {.exhausted = out_of_memory};
  static struct inheritance inheritance;
  char program[PATH_MAX];
  if (!inheritance_begin(&inheritance) || signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
      uv_exepath(program, &(size_t){sizeof program}) != 0) {
    return complain(&arena, EXIT_CANNOT_START, "cannot find its own program file; is /proc mounted?");
  }
  const char *name = argc > 1 ? argv[1] : "";
  struct invocation invocation = {.arena = &arena, .program = program};
  if (text_equal(name, "--version")) {
    return print_version(&invocation);
  }
  if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help")) {
    return print_help(&arena, NULL);
  }
  const struct command *command = all_commands(&arena);
  while (command->name && !text_equal(command->name, name)) {
    command++;
  }
  if (!command->name) {
    return complain(&arena, EXIT_USAGE,
                    *name ? text_format(&arena, "unknown command \"%s\"; see flemma-sandbox --help", name)
                          : "a command is needed; see flemma-sandbox --help");
  }
  struct failure why;
  if (!invocation_parse(&invocation, command, argv + 2, &why)) {
    return complain(&arena, EXIT_USAGE, text_format(&arena, "%s; see flemma-sandbox %s --help", why.message, name));
  }
  invocation.inheritance = stands_aside(&invocation, name) ? &inheritance : NULL;
  int status = invocation.help.count > 0 ? print_help(&arena, command) : command->run(&invocation);
  inheritance_exit(&inheritance, status);
  return status;
}

#include "cli/cli.h"

#include "base/path.h"

#include <limits.h>
#include <stdint.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct invocation, name)

const struct option options[] = {
    {"--profile", "NAME", "default, read-only, workspace-write, workspace-write-network, hardened, container or off",
     OPTIONS_POLICY, FIELD(profile)},
    {"--config", "FILE", "Read this config file too, after the usual ones", OPTIONS_POLICY, FIELD(config)},
    {"--quiet", NULL, "Leave out the line that says how the command is confined", OPTIONS_POLICY, FIELD(quiet)},
    {"--backend", "NAME", "Use this backend", OPTIONS_POLICY, FIELD(backend)},
    {"--project-dir", "DIR", "The workspace, instead of the current directory", OPTIONS_POLICY, FIELD(project_dir)},
    {"--set", "KEY=VALUE", "Set a key, as in policy.network=false; the value is JSON or a bare string", OPTIONS_POLICY,
     FIELD(set)},
    {"--staged", NULL, "Keep writes to the workspace for review", OPTIONS_POLICY, FIELD(staged)},
    {"--force", NULL, "Overwrite conflicts, and create guarded names", OPTIONS_REVIEW, FIELD(force)},
    {"--unfold", NULL, "List each ignored file, and each change in .git", OPTIONS_REVIEW, FIELD(unfold)},
    {"--id", "ID", "Select a change, or a whole list, only if it is still as --json showed it", OPTIONS_REVIEW,
     FIELD(id)},
    {"--agent", "NAME", "Use this agent's policy, and admit its key and state", OPTIONS_POLICY, FIELD(agent)},
    {"--autonomous", NULL, "Pass the agent its own flag for asking nothing", OPTIONS_AGENT, FIELD(autonomous)},
    {"--reset", NULL, "Wipe the agent's state in the sandbox, logins included", OPTIONS_AGENT, FIELD(reset)},
    {"--rebuild", NULL, "Build the image even if it is up to date", OPTIONS_IMAGE, FIELD(rebuild)},
    {"--json", NULL, "Print JSON", OPTIONS_REPORT, FIELD(json)},
    {"--limit", "N", "How many entries to show (50)", OPTIONS_LOG, FIELD(limit)},
    {"--slurm", NULL, "Show the requests to Slurm instead of the runs", OPTIONS_LOG, FIELD(slurm)},
    {"--help", NULL, "Show this help", ~0U, FIELD(help)},
    {"--job", "JSON", NULL, OPTIONS_JOB, FIELD(job)},
    {"--from-editor", NULL, NULL, OPTIONS_EDITOR | OPTIONS_REVIEW, FIELD(from_editor)},
    {0},
};

bool option_applies(const struct option *option, const struct command *command) {
  bool named_by_operand = option->field == FIELD(agent) && command->options & OPTIONS_AGENT;
  return option->group == ~0U || (option->group & command->options && !named_by_operand);
}

const char *option_value(const struct strings *values) {
  return values->count > 0 ? values->items[values->count - 1] : NULL;
}

/* Takes one option, and its argument after "=" or in the next word. Returns the words used, or 0. */
static size_t take_option(struct invocation *invocation, const struct command *command, char **words,
                          struct failure *why) {
  const char *word = text_equal(*words, "-h") ? "--help" : *words;
  for (const struct option *option = options; option->name; option++) {
    const char *rest = option_applies(option, command) ? text_after(word, option->name) : NULL;
    if (!rest || (*rest && (*rest != '=' || !option->argument))) {
      continue;
    }
    bool separate = option->argument && !*rest;
    const char *value = separate ? words[1] : *rest ? rest + 1 : word;
    if (!value || !*value) {
      return fail(why, "%s needs %s", option->name, option->argument);
    }
    list_push(invocation->arena, (struct strings *)((char *)invocation + option->field), value);
    return 1 + separate;
  }
  return fail(why, "unknown option %s", word);
}

bool invocation_parse(struct invocation *invocation, const struct command *command, char **words, struct failure *why) {
  for (bool more_options = true; *words;) {
    size_t used = 1;
    if (more_options && text_equal(*words, "--")) {
      more_options = false;
    } else if (more_options && **words == '-' && (*words)[1]) {
      used = take_option(invocation, command, words, why);
    } else {
      list_push(invocation->arena, &invocation->operands, *words);
      more_options = more_options && command->most != SIZE_MAX; /* what follows a command is the command's */
    }
    if (!used) {
      return false;
    }
    words += used;
  }
  size_t count = invocation->operands.count;
  if (invocation->help.count == 0 && (count < command->fewest || count > command->most)) {
    return count < command->fewest ? fail(why, "%s needs %s", command->name, command->operands)
                                   : fail(why, "unexpected argument \"%s\"", invocation->operands.items[command->most]);
  }
  return true;
}

const char *invocation_path(const struct invocation *invocation, const char *path) {
  char current[PATH_MAX];
  if (*path == '/') {
    return path;
  }
  if (!getcwd(current, sizeof current)) {
    return NULL;
  }
  return *path ? path_join(invocation->arena, current, path) : text_copy(invocation->arena, current);
}

#include "app/invocation.h"

#include "base/path.h"

#include <limits.h>
#include <stdint.h>
#include <unistd.h>

#define FIELD(name) .field = offsetof(struct invocation, name)

const struct feature_commands *const feature_commands[] = {
#define COMMANDS(name) &name##_commands,
#include "features.def"
    NULL};

const char *sandbox_names(struct arena *arena) {
  (void)arena;
  return "$(flemma-sandbox ps --names 2>/dev/null)";
}

static const struct option own_options[] = {
    {"--profile", "NAME", "default, read-only, workspace-write, workspace-write-network, hardened, container or off",
     OPTIONS_POLICY, FIELD(profile)},
    {"--config", "FILE", "Read this config file too, after the usual ones", OPTIONS_POLICY, FIELD(config)},
    {"--quiet", NULL, "Leave out the line that says how the command is confined", OPTIONS_POLICY, FIELD(quiet)},
    {"--backend", "NAME", "Use this backend", OPTIONS_POLICY, FIELD(backend)},
    {"--project-dir", "DIR", "The workspace, instead of the current directory", OPTIONS_POLICY, FIELD(project_dir)},
    {"--set", "KEY=VALUE", "Set a key, as in policy.network=false; the value is JSON or a bare string", OPTIONS_POLICY,
     FIELD(set)},
    {"--staged", NULL, "Keep writes to the workspace for review", OPTIONS_POLICY, FIELD(staged)},
    {"--name", "NAME", "Use the lasting sandbox of this name", OPTIONS_NAME, FIELD(name), .list_values = sandbox_names},
    {"--detach", NULL, "Start a job that stays in that sandbox, and print where its output goes", .command = "run",
     FIELD(detach)},
    {"--watch", NULL, "Stay, to answer the sandboxes' questions and grant what they are refused", .command = "ps",
     FIELD(watch)},
    {"--names", NULL, "Print only the names", .command = "ps", FIELD(names)},
    {"--always", NULL, "Remember the grant for the project", .command = "allow", FIELD(always)},
    {"--publish", "PORT", "Let the host reach this port of the sandbox", .command = "allow", FIELD(publish)},
    {"--ssh", "HOST", "Let ssh log in to this host through your agent", .command = "allow", FIELD(ssh)},
    {"--read", NULL, "Make the path readable only", .command = "allow", FIELD(read)},
    {"--list", NULL, "List the grants", .command = "allow", FIELD(list)},
    {"--revoke", NULL, "Take the grant back", .command = "allow", FIELD(revoke)},
    {"--save", NULL, "Write the grants into the project's .flemma-sandbox.json", .command = "allow", FIELD(save)},
    {"--yes", NULL, "Trust the file as it is now, without a question", .command = "trust", FIELD(yes)},
    {"--digest", "HEX", "The same, but only the version that has this digest in --json", .command = "trust",
     FIELD(digest)},
    {"--revoke", NULL, "Forget every version that you have trusted", .command = "trust", FIELD(revoke)},
    {"--json", NULL, "Print JSON", OPTIONS_REPORT, FIELD(json)},
    {"--limit", "N", "How many entries to show (50)", .command = "log", FIELD(limit)},
    {"--job", "JSON", NULL, OPTIONS_JOB, FIELD(job)},
    {"--from-editor", NULL, NULL, OPTIONS_EDITOR, FIELD(from_editor)},
};

const struct option *all_options(struct arena *arena) {
  LIST(struct option) all = {0};
  for (size_t i = 0; i < COUNT_OF(own_options); i++) {
    list_push(arena, &all, own_options[i]);
  }
  feature_commands_each(feature) {
    for (const struct option *option = (*feature)->options; option && option->name; option++) {
      list_push(arena, &all, *option);
    }
  }
  list_push(arena, &all, (struct option){"--help", NULL, "Show this help", FIELD(help)});
  return all.items;
}

bool option_applies(const struct option *option, const struct command *command) {
  bool named = option->command && text_equal(option->command, command->name);
  return option->group ? option->group & command->options && !named : named || !option->command;
}

struct strings *option_values(struct invocation *invocation, const struct option *option) {
  return option->values ? option->values : (struct strings *)((char *)invocation + option->field);
}

bool invocation_sets_policy(struct invocation *invocation) {
  bool any = false;
  for (const struct option *option = all_options(invocation->arena); option->name; option++) {
    const struct strings *values = option_values(invocation, option);
    any |= option->group == OPTIONS_POLICY && values != &invocation->quiet && values->count > 0;
  }
  return any;
}

const char *option_value(const struct strings *values) {
  return values->count > 0 ? values->items[values->count - 1] : NULL;
}

/* Takes one option, and its argument after "=" or in the next word. Returns the words used, or 0. */
static size_t take_option(struct invocation *invocation, const struct command *command, const struct option *options,
                          char **words, struct failure *why) {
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
    list_push(invocation->arena, option_values(invocation, option), value);
    return 1 + separate;
  }
  return fail(why, "unknown option %s", word);
}

bool invocation_parse(struct invocation *invocation, const struct command *command, char **words, struct failure *why) {
  const struct option *options = all_options(invocation->arena);
  for (const struct option *option = options; option->name; option++) {
    *option_values(invocation, option) = (struct strings){0}; /* a feature's outlast the invocation */
  }
  for (bool more_options = true; *words;) {
    size_t used = 1;
    if (more_options && text_equal(*words, "--")) {
      more_options = false;
    } else if (more_options && **words == '-' && (*words)[1]) {
      used = take_option(invocation, command, options, words, why);
    } else {
      list_push(invocation->arena, &invocation->operands, *words);
      invocation->after_dashes += !more_options;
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

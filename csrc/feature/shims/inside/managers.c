#include "feature/shims/inside/managers.h"

#include "base/path.h"
#include "inside/enter.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"
#include "shell/arguments.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define BUN_OPTION "--minimum-release-age="

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static volatile sig_atomic_t interruption;
static struct process running;

static const char *own_variable(void *unused, const char *name) {
  (void)unused;
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

struct config_search manager_search(const struct manager_call *call, const char *directory) {
  char current[PATH_MAX];
  const char *start = getcwd(current, sizeof current) ? text_copy(call->arena, current) : "/";
  const char *program = text_equal(path_name(call->file), call->name) ? call->file : call->called;
  return (struct config_search){
      call->arena, own_variable, NULL, path_simplify(call->arena, path_anchor(call->arena, start, directory)),
      path_parent(call->arena, path_parent(call->arena, path_anchor(call->arena, start, program)))};
}

void manager_set(const char *name, const char *value) {
  if ((value ? setenv(name, value, 1) : unsetenv(name)) != 0) {
    refuse("cannot set %s for the cooldown", name);
  }
}

static void pass_on(int signal) {
  interruption = signal;
  process_signal(&running, signal);
}

int manager_interruption(void) {
  return interruption;
}

static int become_manager(const void *context) {
  const struct manager_call *call = context;
  struct strings argv = {0};
  strings_extend(call->arena, &argv, call->real.items);
  strings_extend(call->arena, &argv, call->arguments);
  manager_set(MANAGER_PREPARED, "1");
  execvp(call->file, (char *const *)argv.items);
  return report_failed_exec(call->arena, call->name);
}

int manager_run(const struct manager_call *call, const char *const *arguments, bool quiet) {
  struct sigaction before[COUNT_OF(ending_signals)] = {0};
  for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
    if (sigaction(ending_signals[i], NULL, &before[i]) != 0 ||
        (before[i].sa_handler != SIG_IGN &&
         sigaction(ending_signals[i], &(struct sigaction){.sa_handler = pass_on}, NULL) != 0)) {
      refuse("cannot pass signals on to %s", call->name);
    }
  }
  struct manager_call changed = *call;
  changed.arguments = arguments;
  struct child child = {.function = become_manager,
                        .context = &changed,
                        .descriptors = {DEV_NULL, DEV_NULL, DEV_NULL},
                        .descriptor_count = quiet ? 3 : 0};
  /* It is part of the user's command, and has as long as that has. */
  if (!process_start(&running, child) || process_wait(&running, WAIT_FOREVER) < 0) {
    refuse("cannot run %s", call->name);
  }
  for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
    (void)sigaction(ending_signals[i], &before[i], NULL); /* it cannot fail, having worked above */
  }
  return running.status;
}

/* The value of the last of these options, given as NAME=value or NAME value; or the fallback. */
static const char *option_value(const struct manager_call *call, const char *names, const char *fallback) {
  for (const char *const *word = call->arguments; *word && !text_equal(*word, "--"); word++) {
    size_t length = strcspn(*word, "=");
    if (among(names, text_slice(call->arena, *word, length))) {
      fallback = (*word)[length] ? *word + length + 1 : word[1] ? word[1] : fallback;
    }
  }
  return fallback;
}

/* Some releases of npm 11 abort when they meet both a date and an age, and older ones know only the date. */
static void tell_npm(const struct manager_call *call) {
  struct arena *arena = call->arena;
  struct config_search search = manager_search(call, option_value(call, "--prefix -C", "."));
  search.file = option_value(call, "--userconfig", NULL);
  const char *date = cooldown_value(&search, call->days, MANAGER_NPM);
  struct strings spellings = {0};
  for (char **variable = environ; *variable; variable++) {
    if (cooldown_is_npm_variable(arena, *variable)) {
      list_push(arena, &spellings, text_slice(arena, *variable, strcspn(*variable, "=")));
    }
  }
  list_each(name, &spellings) {
    manager_set(*name, NULL);
  }
  manager_set("npm_config_before", date);
  const char *given_age = option_value(call, "--min-release-age", NULL);
  if (given_age || cooldown_npm_has_age(&search)) {
    manager_set("npm_config_min_release_age",
                text_format(arena, "%.5f", cooldown_read(date, UNIT_DATE).age / DAY_SECONDS));
    bool takes_both = manager_run(call, WORDS("--version"), true) == 0;
    manager_set(takes_both ? "npm_config_min_release_age" : "npm_config_before", NULL);
  }
}

/* pnpm 10 knows only npm's prefix, which npm warns about, so it is not in the environment to begin with. */
static const char *const *tell_pnpm(const struct manager_call *call) {
  struct config_search search = manager_search(call, option_value(call, "--dir -C", "."));
  const char *minutes = cooldown_value(&search, call->days, MANAGER_PNPM);
  manager_set("NPM_CONFIG_MINIMUM_RELEASE_AGE", NULL);
  manager_set("PNPM_CONFIG_MINIMUM_RELEASE_AGE", NULL);
  manager_set("npm_config_minimum_release_age", minutes);
  manager_set("pnpm_config_minimum_release_age", minutes);
  if (!cooldown_configured(&search, MANAGER_PNPM).text) {
    return call->arguments;
  }
  struct strings arguments = {0}; /* pnpm-workspace.yaml outranks the variables */
  list_push(call->arena, &arguments, text_format(call->arena, "--config.minimum-release-age=%s", minutes));
  strings_extend(call->arena, &arguments, call->arguments);
  return arguments.items;
}

static const char *const *tell_bun(const struct manager_call *call) {
  struct arena *arena = call->arena;
  struct config_search search = manager_search(call, option_value(call, "--cwd", "."));
  search.file = option_value(call, "--config -c", NULL);
  double seconds = cooldown_strictest(&search, call->days, MANAGER_BUN).age;
  const char *options = own_variable(NULL, "BUN_OPTIONS"), *theirs = options ? strstr(options, BUN_OPTION) : NULL;
  double asked = theirs ? strtod(theirs + strlen(BUN_OPTION), NULL) : 0;
  const char *option = text_format(arena, BUN_OPTION "%.0f", asked > seconds ? asked : seconds);

  struct strings arguments = {0};
  const char *const *words = call->arguments;
  for (; *words && **words == '-'; words++) {
    list_push(arena, &arguments, *words);
    if (text_equal(*words, "--cwd") && words[1]) {
      list_push(arena, &arguments, *++words);
    }
  }
  if (text_equal(call->name, "bunx") || (*words && text_equal(*words, "x"))) { /* it starts bun add */
    manager_set("BUN_OPTIONS", options ? text_format(arena, "%s %s", options, option) : option);
  } else if (*words && among("install i add a update outdated", *words)) {
    strings_add(arena, &arguments, *words, option);
    strings_extend(arena, &arguments, words + 1);
    return arguments.items;
  }
  return call->arguments;
}

/* Before 4.10, Yarn refuses to start when it meets the variable, and each project chooses its own version. Finding out
 * takes a start of Yarn, which a mere script is spared. */
static void tell_yarn(const struct manager_call *call) {
  bool resolves = !*call->arguments || (**call->arguments == '-' && !among("-v --version", *call->arguments));
  for (const char *const *word = call->arguments; *word; word++) {
    resolves |= among("install add up remove dlx create dedupe focus upgrade-interactive resolution config", *word);
  }
  if (resolves) {
    struct config_search search = manager_search(call, option_value(call, "--cwd", "."));
    manager_set(YARN_AGE, cooldown_value(&search, call->days, MANAGER_YARN));
    if (manager_run(call, WORDS("--cwd", search.directory, "config", "get", "enableColors"), true) != 0) {
      manager_set(YARN_AGE, NULL);
    }
  }
}

const char *const *hold_to_cooldown(const struct manager_call *call) {
  bool prepared = getenv(MANAGER_PREPARED);
  const char *const *arguments = call->arguments;
  if (among(COOLDOWN_ENFORCED, call->name) && !(prepared && *arguments && text_equal(*arguments, "--version"))) {
    tell_npm(call);
  } else if (among("pnpm pnpx", call->name)) {
    arguments = tell_pnpm(call);
  } else if (among("bun bunx", call->name)) {
    arguments = tell_bun(call);
  } else if (among("yarn yarnpkg", call->name) && !prepared) {
    tell_yarn(call);
  } else if (text_equal(call->name, "uv") && !prepared) {
    arguments = hold_uv_to_cooldown(call);
  }
  if (interruption) {
    exit(128 + interruption);
  }
  return arguments;
}

/* enter as a shim: it refuses what the deny list names, and otherwise becomes the real program. */
#include "inside/feature.h"
#include "wire/frame.h"

#include "base/path.h"
#include "base/version.h"
#include "feature/shims/inside/git_view.h"
#include "feature/shims/inside/managers.h"
#include "feature/shims/inside/worktree.h"
#include "os/environ.h"
#include "os/file.h"
#include "os/process.h"
#include "shell/arguments.h"
#include "shell/cooldown.h"
#include "shell/deny.h"
#include "shell/git_call.h"
#include "wire/shim_format.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PASSED "FLEMMA_SANDBOX_SHIM" /* "PID:HASH:N": this process has been sent on from the Nth place on PATH */

enum { LARGEST_RULES = 16 << 20, ALIAS_TIMEOUT_MS = 10000, EXIT_GIT_FATAL = 128 };

static struct {
  struct deny_list list;
  const char *tag, *value;
  struct strings real; /* the argv that runs the real program, up to its arguments */
  const char *file;    /* to execute */
  struct git_view git;
  bool unknown_git_command, awaits_ssh_grant;
} shim;

static void read_rules(struct arena *arena, const char *directory, unsigned long number) {
  struct buffer rules = {.arena = arena};
  if (!file_read(path_join(arena, directory, SHIM_RULES), LARGEST_RULES, &rules)) {
    refuse("cannot read the rules in %s", directory);
  }
  struct strings words = frame_words(arena, rules.bytes, rules.length);
  bool known = words.count > 0 && text_equal(words.items[0], SHIM_VERSION);
  for (size_t i = 1, shims = 0; known && i + 1 < words.count; i += 2) {
    const char *tag = words.items[i], *value = words.items[i + 1];
    if (text_equal(tag, TAG_DENY)) {
      list_push(arena, &shim.list.categories, value);
    } else if (text_equal(tag, TAG_EXTRA)) {
      list_push(arena, &shim.list.extra, value);
    } else if (text_equal(tag, TAG_COOLDOWN)) {
      shim.list.cooldown_days = (unsigned)strtoul(value, NULL, 10);
    } else if (text_equal(tag, TAG_HOME)) {
      shim.list.home = value;
    } else if (text_equal(tag, TAG_SSH_MARK)) {
      const char *agent = getenv("SSH_AUTH_SOCK");
      shim.list.spares_git = agent && access(text_format(arena, "%s%s", agent, value), F_OK) == 0;
      shim.awaits_ssh_grant = !shim.list.spares_git;
    } else if (text_equal(tag, TAG_GIT_TOP)) {
      shim.git.top = value;
    } else if (text_equal(tag, TAG_GIT_CLOSED)) {
      shim.git.closed = value;
    } else if (text_equal(tag, TAG_GIT_HIDDEN) || text_equal(tag, TAG_GIT_OPEN)) {
      list_push(arena, text_equal(tag, TAG_GIT_OPEN) ? &shim.git.open : &shim.git.hidden, value);
    } else if (shims++ == number) {
      shim.tag = tag;
      shim.value = value;
    }
  }
  if (!shim.tag) {
    errno = 0;
    refuse("the shims in %s are from another version; start the sandbox again", directory);
  }
}

static const char *call_mark(struct arena *arena, const char *name, const char *const *arguments) {
  unsigned hash = 0;
  for (const char *word = name; word; word = *arguments++) {
    for (; *word; word++) {
      hash = hash * 31 + (unsigned char)*word;
    }
  }
  return text_format(arena, "%ld:%x:", (long)getpid(), hash);
}

/* A version manager's own shim may search PATH too and come back here, so a repeated call goes further along. */
static const char *search_path(struct arena *arena, const char *directory, const char *name,
                               const char *const *arguments) {
  const char *path = getenv("PATH"), *passed = getenv(PASSED), *mark = call_mark(arena, name, arguments);
  const char *last = passed ? text_after(passed, mark) : NULL;
  struct strings places = text_split(arena, path ? path : "/usr/bin:/bin", ':');
  for (size_t i = last ? strtoul(last, NULL, 10) + 1 : 0; i < places.count; i++) {
    const char *file = path_join(arena, *places.items[i] ? places.items[i] : ".", name);
    bool ours = path_contains(directory, path_simplify(arena, file));
    struct stat status;
    if (!ours && access(file, X_OK) == 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode)) {
      return setenv(PASSED, text_format(arena, "%s%zu", mark, i), 1) == 0 ? file : NULL;
    }
  }
  return NULL;
}

/* Settles how to run the real program, and returns the name of its file. */
static const char *find_real(struct arena *arena, const char *directory, unsigned long number, const char *called,
                             const char *const *arguments) {
  if (text_equal(shim.tag, TAG_SCRIPT)) {
    size_t name = strcspn(shim.value, "/");
    const char *line = text_trimmed(arena, shim.value + name + (shim.value[name] != '\0'));
    size_t length = strcspn(line, " \t");
    shim.file = text_slice(arena, line, length);
    strings_add(arena, &shim.real, shim.file, line[length] ? text_trimmed(arena, line + length) : NULL);
    strings_add(arena, &shim.real, called);
    return text_slice(arena, shim.value, name);
  }
  bool moved = text_equal(shim.tag, TAG_BINARY);
  shim.file = moved ? text_format(arena, "%s/real/%lu/bin/%s", directory, number, shim.value)
                    : search_path(arena, directory, shim.value, arguments);
  strings_add(arena, &shim.real, moved ? called : shim.file);
  return shim.value;
}

/* Only git knows all the places that its settings come from. */
static const char *git_alias(struct arena *arena, const struct strings *options, const char *name) {
  struct strings argv = {0};
  if (!shim.file) {
    return NULL;
  }
  strings_add(arena, &argv, shim.file);
  strings_extend(arena, &argv, shim.real.items + 1);
  list_each(option, options) {
    list_push(arena, &argv, *option);
  }
  strings_add(arena, &argv, "--no-pager", "config", "--null", "--get", text_format(arena, "alias.%s", name));
  struct strings environment = {0};
  for (char **variable = environ; *variable; variable++) { /* a trace would mix with the answer */
    if (!text_after(*variable, "GIT_TRACE") && !text_after(*variable, "GIT_CONFIG=")) {
      list_push(arena, &environment, *variable);
    }
  }
  strings_add(arena, &environment, "GIT_TRACE2=0");
  struct buffer output = {.arena = arena};
  struct failure why;
  int status = process_capture(argv.items, environment.items, ALIAS_TIMEOUT_MS, &output, &why);
  if (status < 0) {
    errno = 0;
    refuse("cannot ask git about its aliases: %s", why.message);
  }
  shim.unknown_git_command = status != 0;
  const char *value = buffer_text(&output);
  while (text_after(value, "warning: ") && strchr(value, '\n')) {
    value = strchr(value, '\n') + 1;
  }
  return status == 0 ? value : NULL;
}

static struct denial judge_as(struct arena *arena, const char *name, const char *const *arguments) {
  struct strings argv = {0};
  strings_add(arena, &argv, name);
  strings_extend(arena, &argv, arguments);
  return deny_judge(arena, &shim.list, argv.items);
}

static struct denial judge_npm_variables(struct arena *arena, const char *name) {
  for (char **variable = environ; *variable; variable++) {
    if (cooldown_is_npm_variable(arena, *variable) &&
        cooldown_shortened_by(arena, shim.list.cooldown_days, *variable)) {
      const char *culprit = text_inert(arena, *variable, strnlen(*variable, 80));
      return (struct denial){"cooldown", text_format(arena, "%s %s", culprit, name)};
    }
  }
  return (struct denial){0};
}

static void add_arguments(struct arena *arena, const char *manager, const char *called, const char *const *arguments) {
  if (shim.unknown_git_command) { /* or git might take "psuh" for push */
    arguments = git_skip_options(arena, arguments, &shim.real);
    strings_add(arena, &shim.real, "-c", "help.autocorrect=0");
  } else if (shim.list.cooldown_days > 0) {
    struct manager_call call = {arena, manager, called, shim.file, shim.real, arguments, shim.list.cooldown_days};
    arguments = hold_to_cooldown(&call);
  }
  strings_extend(arena, &shim.real, arguments);
}

static int serve_as_shim(struct arena *arena, const char *const *argv) {
  if (!argv[1] || !argv[2]) {
    errno = 0;
    refuse("a shim cannot be run by itself");
  }
  const char *directory = path_simplify(arena, path_parent(arena, argv[0])), *called = argv[2];
  const char *const *arguments = argv + 3;
  unsigned long number = strtoul(argv[1], NULL, 10);
  read_rules(arena, directory, number);
  if (text_equal(shim.tag, TAG_STAND_IN)) {
    strings_add(arena, &shim.real, shim.value);
    strings_extend(arena, &shim.real, arguments);
    execv(argv[0], (char *const *)shim.real.items);
    return report_failed_exec(arena, shim.value);
  }
  shim.list.git_alias = git_alias;
  /* Both names count: a link may give a program a new one, and one file may serve as several programs. */
  const char *file = deny_program_name(arena, find_real(arena, directory, number, called, arguments));
  const char *name = deny_program_name(arena, called);
  struct denial denial = judge_as(arena, name, arguments);
  if (!denial.category && !text_equal(file, name) && !text_after(name, "git-")) {
    denial = judge_as(arena, file, arguments);
  }
  const char *manager = among(COOLDOWN_ENFORCED, file) ? file : name;
  if (!denial.category && shim.list.cooldown_days > 0 && among(COOLDOWN_ENFORCED, manager)) {
    denial = judge_npm_variables(arena, manager);
  }
  if (denial.category) {
    shim.list.spares_git = shim.awaits_ssh_grant;
    bool grant_helps = shim.awaits_ssh_grant && among("git ssh", name) && !judge_as(arena, name, arguments).category;
    (void)fprintf(stderr, "%s%s\n", denial_line(arena, denial),
                  grant_helps ? " (for a remote over ssh, the user can run flemma-sandbox allow --ssh HOST)" : "");
    return EXIT_BLOCKED;
  }
  if (text_equal(name, "git") && !worktree_would_last(arena, shim.list.home, arguments)) {
    return EXIT_GIT_FATAL;
  }
  errno = ENOENT;
  if (shim.file) {
    add_arguments(arena, manager, called, arguments);
    bool is_git = text_equal(name, "git") && !text_equal(shim.tag, TAG_SCRIPT); /* a script goes on to the real one */
    int status = is_git ? git_view_run(arena, &shim.git, shim.file, shim.real.items) : -1;
    if (status >= 0) {
      return status;
    }
    execvp(shim.file, (char *const *)shim.real.items);
  }
  return report_failed_exec(arena, name);
}

static void put_shims_first(struct arena *arena, const char *directory) {
  if (access(path_join(arena, directory, SHIM_PROGRAM), X_OK) != 0) {
    refuse("cannot use the shims in %s", directory);
  }
  put_first_on_path(arena, path_join(arena, directory, "bin"));
}

static struct strings directories;

static int take_over(struct arena *arena, int argc, char **argv) {
  (void)argc;
  if (text_equal(path_name(argv[0]), SHIM_PROGRAM)) {
    exit(serve_as_shim(arena, (const char *const *)argv));
  }
  return 0;
}

/* A call's own take the place of its sandbox's. */
static void arrange(struct arena *arena) {
  if (directories.count > 0) {
    put_shims_first(arena, directories.items[directories.count - 1]);
  }
}

static const struct enter_option shim_options[] = {{"--shims", 1, &directories}, {0}};

const struct inside_feature shims_inside = {shim_options, take_over, arrange};

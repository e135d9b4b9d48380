/* To git, a mask is a changed or a new file that it cannot read. So for the length of one command, a hidden file that
 * is tracked is flagged as unchanged, and any other is ignored. */
#include "feature/shims/inside/git_view.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/file.h"
#include "os/mount_table.h"
#include "os/process.h"
#include "shell/arguments.h"
#include "shell/git_call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ASKING "FLEMMA_SANDBOX_GIT_ASKING" /* set for our own questions, which may pass through another shim */

enum { LARGEST_FILE = 256 << 20, REFUSED = 1 };

/* These can do with a copy of the index. */
static const char readers[] = "status diff diff-files diff-index describe grep clean ls-files";
static const char writers[] = "add am apply bisect checkout cherry-pick commit merge mv pull read-tree rebase reset "
                              "restore revert rm sparse-checkout stash submodule switch update-index";

static bool has_letter(const char *const *arguments, char letter) {
  for (; *arguments; arguments++) {
    if (**arguments == '-' && (*arguments)[1] != '-' && strchr(*arguments, letter)) {
      return true;
    }
  }
  return false;
}

static bool looks_at_files(const char *const *arguments) {
  const char *name = *arguments;
  if (text_equal(name, "ls-files")) { /* which would print the flags */
    return !has_letter(arguments, 'v') && !has_letter(arguments, 't');
  }
  return among(readers, name) || among(writers, name) || !git_has_command(name);
}

static bool is_refused(const char *path) {
  cleanup_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
  return fd < 0 && (errno == EACCES || errno == EPERM);
}

/* A file can be hidden or granted while a sandbox runs. One that is shown without its secrets is a mount too. */
static struct strings hidden_now(struct arena *arena, const struct git_view *view) {
  struct strings paths = {0};
  struct mount_table table = {0};
  if (view->top) {
    (void)mount_table_read(arena, &table, &(struct failure){0}); /* the launch's list has to do then */
  }
  list_each(path, &view->hidden) {
    strings_add(arena, &paths, is_refused(*path) ? *path : NULL);
  }
  list_each(mount, &table) {
    bool within = path_contains(view->top, mount->place);
    if (within && (is_refused(mount->place) || (!text_ends_with(mount->place, path_name(mount->root)) &&
                                                strings_contain(&view->hidden, mount->place)))) {
      strings_add_once(arena, &paths, mount->place);
    }
  }
  return paths;
}

static bool locate(struct git_command *self) {
  struct strings answer = git_ask(&self->git, WORDS("rev-parse", "--show-toplevel", "--absolute-git-dir"));
  struct strings lines = text_split(self->git.arena, answer.count == 1 ? answer.items[0] : "", '\n');
  if (lines.count != 3) {
    return false;
  }
  self->top = lines.items[0];
  self->directory = lines.items[1];
  return true;
}

/* From the top, where names are as the index has them. No hook has to hear of a flag. */
static struct git_runner runner_at_top(const struct git_command *self) {
  struct git_runner git = {self->git.arena};
  strings_extend(git.arena, &git.start, self->git.start.items);
  strings_add(git.arena, &git.start, "-C", self->top, "--git-dir", self->directory, "--work-tree", self->top,
              "--no-literal-pathspecs", "-c", "core.hooksPath=/dev/null");
  strings_extend(git.arena, &git.environment, self->git.environment.items);
  return git;
}

static const char *as_pattern(struct arena *arena, const char *name) {
  struct buffer pattern = {.arena = arena};
  buffer_add(&pattern, "/");
  for (; *name; name++) {
    buffer_add(&pattern, strchr("\\*?[ ", *name) ? "\\" : "");
    buffer_append(&pattern, strchr("\r\n", *name) ? "?" : name, 1);
  }
  return buffer_text(&pattern);
}

static const char *scratch_directory(struct arena *arena) {
  const char *places[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    char *path = places[i] && *places[i] == '/' ? text_format(arena, "%s/git-view.XXXXXX", places[i]) : NULL;
    if (path && mkdtemp(path)) {
      return path;
    }
  }
  return NULL;
}

/* The user's ignore file with the hidden names added; or NULL. */
static const char *write_ignore_file(const struct git_runner *git, const char *scratch, const struct strings *names) {
  struct arena *arena = git->arena;
  struct strings named = git_ask(git, WORDS("config", "--null", "--path", "--get", "core.excludesFile"));
  const char *base = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
  const char *own = named.count > 0 ? named.items[0]
                    : base && *base ? path_join(arena, base, "git/ignore")
                                    : path_join(arena, home ? home : "/", ".config/git/ignore");
  struct strings top = *own == '/' ? (struct strings){0} : git_ask(git, WORDS("rev-parse", "--show-toplevel"));
  own = top.count > 0 ? path_join(arena, text_trimmed(arena, top.items[0]), own) : own;
  struct buffer text = {.arena = arena};
  buffer_add(&text, file_text(arena, own, LARGEST_FILE, ""));
  list_each(name, names) {
    buffer_add(&text, text_format(arena, "\n%s\n", as_pattern(arena, *name)));
  }
  const char *path = path_join(arena, scratch, "ignore");
  return file_replace(arena, path, text.bytes, text.length) ? path : NULL;
}

/* With its time, by which git knows the entries that may have changed unnoticed. */
static bool use_copy_of_index(struct git_runner *git, const char *directory, const char *scratch) {
  const char *copy = path_join(git->arena, scratch, "index");
  cleanup_fd int fd = file_open_regular(path_join(git->arena, directory, "index"), O_RDONLY);
  struct buffer bytes = {.arena = git->arena};
  struct stat info;
  if (fd < 0 || fstat(fd, &info) != 0 || !file_read_from(fd, LARGEST_FILE, &bytes) ||
      !file_replace(git->arena, copy, buffer_text(&bytes), bytes.length) ||
      utimensat(AT_FDCWD, copy, (struct timespec[]){info.st_atim, info.st_mtim}, 0) != 0 ||
      setenv("GIT_INDEX_FILE", copy, 1) != 0) {
    return false;
  }
  strings_add(git->arena, &git->environment, text_format(git->arena, "GIT_INDEX_FILE=%s", copy));
  return true;
}

static volatile pid_t running;

/* What the terminal sends has reached git as well. */
static void pass_on(int signal, siginfo_t *info, void *context) {
  (void)context;
  if (running > 0 && info->si_pid != 0) {
    (void)kill(running, signal);
  }
}

/* Returns what waitpid gives. From here on no polite signal ends us, so that the flags are cleared. */
static int run_git(const char *file, const char *const *argv) {
  static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  int status = 127 << 8;
  pid_t child = fork();
  if (child == 0) {
    execvp(file, (char *const *)argv);
    _exit(127);
  }
  running = child;
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    (void)sigaction(signals[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
                    NULL);
  }
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  running = 0;
  return status;
}

static int end_as(int status) {
  if (WIFSIGNALED(status)) {
    (void)signal(WTERMSIG(status), SIG_DFL);
    (void)raise(WTERMSIG(status));
  }
  return process_status(status);
}

static bool discards_changes(const char *const *arguments) {
  bool has_paths = text_index(arguments, "--") >= 0 || text_index(arguments, ".") >= 0;
  return among("stash reset restore", *arguments) ||
         (text_equal(*arguments, "checkout") && (has_paths || has_letter(arguments, 'f')));
}

static int run_beside(const struct git_command *self, const char *called, const struct strings *names) {
  struct arena *arena = self->git.arena;
  struct git_runner git = runner_at_top(self);
  bool sparse = access(path_join(arena, self->directory, "info/sparse-checkout"), F_OK) == 0;
  /* A sparse checkout decides by itself what is skipped, but a file that is only assumed unchanged gets overwritten. */
  bool rewrites = discards_changes(self->arguments);
  const char *const *keep_flags = sparse && rewrites ? WORDS("-c", "core.sparseCheckout=false") : NULL;
  char flag = sparse && !rewrites ? 'A' : 'S';
  strings_extend(arena, &git.start, keep_flags);
  const char *scratch = scratch_directory(arena), *ignore = scratch ? write_ignore_file(&git, scratch, names) : NULL;
  /* An index that the caller names is git's own, in a hook, and has the flags already. */
  struct strings flags = getenv("GIT_INDEX_FILE") ? (struct strings){0} : git_flags_missing(&git, names, flag);
  bool is_shared = access(path_join(arena, self->directory, GIT_FLAGS_JOURNAL), F_OK) == 0 && !getenv("GIT_INDEX_FILE");
  int journal = -1;
  if (flags.count > 0 || is_shared) {
    if (among(readers, *self->arguments) && scratch && use_copy_of_index(&git, self->directory, scratch)) {
      flags = git_flags_missing(&git, names, flag);
      (void)git_flags_change(&git, &flags, true); /* without them git fails, and says on which file */
    } else {
      journal = git_flags_hold(&git, self->directory, names, flag);
    }
  }
  struct strings argv = {0};
  strings_add(arena, &argv, called);
  strings_extend(arena, &argv, self->git.start.items + 1);
  strings_extend(arena, &argv, keep_flags);
  strings_add(arena, &argv, ignore ? "-c" : NULL, ignore ? text_format(arena, "core.excludesFile=%s", ignore) : NULL);
  strings_add(arena, &argv, *self->arguments);
  bool cleans_ignored = text_equal(*self->arguments, "clean") && has_letter(self->arguments, 'x');
  for (size_t i = 0; cleans_ignored && i < names->count; i++) {
    strings_add(arena, &argv, "-e", as_pattern(arena, names->items[i]));
  }
  strings_extend(arena, &argv, self->arguments + 1);
  int status = run_git(self->file, argv.items);
  if (journal >= 0) {
    descriptor_close(&journal);
    (void)git_flags_release(&git, self->directory); /* or the sandbox does, when the call ends */
  }
  if (scratch) {
    (void)tree_remove(scratch); /* it is among temporary files */
  }
  return end_as(status);
}

int git_view_run(struct arena *arena, const struct git_view *view, const char *file, const char *const *real) {
  struct git_command self = {{arena}, file};
  strings_add(arena, &self.git.start, file);
  self.arguments = git_skip_options(arena, real + 1, &self.git.start);
  if (!*self.arguments || getenv(ASKING) || !looks_at_files(self.arguments)) {
    return -1;
  }
  struct strings hidden = hidden_now(arena, view), names = {0};
  bool switches = view->closed && git_may_switch_files(*self.arguments);
  for (char **variable = environ; *variable; variable++) {
    strings_add(arena, &self.git.environment, text_after(*variable, "GIT_TRACE") ? NULL : *variable);
  }
  strings_add(arena, &self.git.environment, ASKING "=1");
  if ((hidden.count == 0 && !switches) || !locate(&self)) {
    return -1;
  }
  if (switches && text_equal(self.top, view->closed) && git_would_stop_halfway(view, &self)) {
    return REFUSED;
  }
  list_each(path, &hidden) {
    const char *rest = text_after(*path, self.top);
    strings_add(arena, &names, rest && *rest == '/' && !path_contains(self.directory, *path) ? rest + 1 : NULL);
  }
  return names.count > 0 ? run_beside(&self, real[0], &names) : -1;
}

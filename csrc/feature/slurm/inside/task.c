/* The start of a job on its node: what Slurm would have done with the job's files and script, but confined. */
#include "feature/slurm/inside/inside.h"

#include "os/descriptor.h"
#include "wire/slurm.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SCRIPT_FD = 63 }; /* beyond those that scripts use by number */

void task_shield(char **argv) {
  sigset_t signals;
  if (sigfillset(&signals) == 0 && sigdelset(&signals, SIGCHLD) == 0 && sigprocmask(SIG_BLOCK, &signals, NULL) == 0) {
    execv(argv[0], argv);
  }
  refuse("cannot run %s", argv[0]);
}

static void redirect(const char *number, const char *mode, const char *path) {
  int stream = *number - '0';
  cleanup_fd int fd = text_equal(mode, "join") ? dup(STDOUT_FILENO) : stream_open(path, mode);
  if (fd < 0 || dup2(fd, stream) < 0) {
    refuse("the job cannot open %s", path);
  }
}

/* In memory, since a policy may leave nowhere to write. */
static const char *store_script(struct arena *arena, const char *script) {
#ifdef __linux__
  cleanup_fd int fd = memfd_create("slurm_script", 0);
#else
  int fd = -1;
#endif
  int kept = fd >= 0 && descriptor_write(fd, script, strlen(script)) ? fcntl(fd, F_DUPFD, SCRIPT_FD) : -1;
  if (kept < 0) {
    refuse("cannot store the job's script");
  }
  return text_format(arena, "/proc/self/fd/%d", kept);
}

/* Reads the #! line as the kernel does: an interpreter, and at most one argument. */
static const char *const *interpret(struct arena *arena, const char *script, const char *const *arguments) {
  const char *line = text_trimmed(arena, text_slice(arena, script + 2, strcspn(script + 2, "\n")));
  size_t length = strcspn(line, " \t");
  struct strings argv = {0};
  strings_add(arena, &argv, text_slice(arena, line, length), line[length] ? text_trimmed(arena, line + length) : NULL);
  strings_add(arena, &argv, store_script(arena, script));
  strings_extend(arena, &argv, arguments);
  return argv.items;
}

const char *const *task_prepare(struct arena *arena, const struct options *options) {
  const struct strings *streams = &options->stream;
  for (size_t i = 0; i < streams->count; i += 3) {
    redirect(streams->items[i], streams->items[i + 1], streams->items[i + 2]);
  }
  sigset_t none;
  if (sigemptyset(&none) != 0 || sigprocmask(SIG_SETMASK, &none, NULL) != 0) {
    refuse("cannot unblock signals");
  }
  return options->script.count > 0 ? interpret(arena, options->script.items[0], options->command + 1)
                                   : options->command;
}

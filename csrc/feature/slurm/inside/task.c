/* The start of a job on its node: what Slurm would have done with the job's files and script, but confined. */
#include "inside/feature.h"

#include "base/path.h"
#include "feature/slurm/inside/client.h"
#include "feature/slurm/inside/programs.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SCRIPT_FD = 63 }; /* beyond those that scripts use by number */

static struct strings scheduled, streams, scripts;

/* Runs a backend with signals blocked. Slurm signals every process of a job, and a backend that died of one would take
 * the command with it. This alone runs outside. */
static _Noreturn void shield(char **argv) {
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

/* Opens a job's files and lifts the shield. The command of a script is its interpreter's. */
static const char *const *start(struct arena *arena, const char *const *command) {
  if (scheduled.count == 0) {
    return command;
  }
  for (size_t i = 0; i < streams.count; i += 3) {
    redirect(streams.items[i], streams.items[i + 1], streams.items[i + 2]);
  }
  sigset_t none;
  if (sigemptyset(&none) != 0 || sigprocmask(SIG_SETMASK, &none, NULL) != 0) {
    refuse("cannot unblock signals");
  }
  return scripts.count > 0 ? interpret(arena, scripts.items[0], command + 1) : command;
}

static int take_over(struct arena *arena, int argc, char **argv) {
  if (text_index(SLURM_PROGRAMS, path_name(argv[0])) >= 0) {
    exit(client_run(arena, argv));
  }
  if (argc > 2 && text_equal(argv[1], "--shield")) {
    shield(argv + 2);
  }
  return 0;
}

static const struct enter_option options[] = {
    {"--scheduled", 0, &scheduled}, {"--stream", 3, &streams}, {"--script", 1, &scripts}, {0}};

const struct inside_feature slurm_inside = {options, take_over, .start = start};

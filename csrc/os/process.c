#include "os/process.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 16 << 20 };

static bool read_until(int fd, long long deadline, struct buffer *output) {
  for (long long left; (left = deadline - clock_milliseconds()) > 0 && output->length < OUTPUT_LIMIT;) {
    struct pollfd waiting = {.fd = fd, .events = POLLIN};
    if (poll(&waiting, 1, (int)left) > 0) {
      char chunk[4096];
      ssize_t count = descriptor_read(fd, chunk, sizeof chunk);
      if (count <= 0) {
        return count == 0;
      }
      buffer_append(output, chunk, (size_t)count);
    }
  }
  return false;
}

int process_collect(pid_t pid, int fd, int timeout_ms, struct buffer *output, struct failure *why) {
  bool finished = read_until(fd, clock_milliseconds() + timeout_ms, output);
  if (!finished) {
    kill(pid, SIGKILL);
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) {
      fail_errno(why, "its exit status was lost");
      return -1;
    }
  }
  if (!finished) {
    fail(why, "it did not finish within %d seconds", timeout_ms / 1000);
    return -1;
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int spawn(pid_t *pid, const char *const *argv, const char *const *environment, int output, int errors) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) {
    return error;
  }
  error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  error = error ? error : posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  error = error ? error : posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  error = error ? error : posix_spawn(pid, argv[0], &actions, NULL, (char *const *)argv, (char *const *)environment);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/* With -1 for the errors, they join the output. */
static int run(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
               int errors, struct failure *why) {
  int ends[2];
  if (!descriptor_pipe(ends)) {
    fail_errno(why, "cannot make a pipe");
    return -1;
  }
  cleanup_fd int reading = ends[0];
  pid_t pid = 0;
  int error = spawn(&pid, argv, environment, ends[1], errors < 0 ? ends[1] : errors);
  descriptor_close(&ends[1]);
  if (error) {
    fail(why, "cannot run %s: %s", argv[0], strerror(error));
    return -1;
  }
  return process_collect(pid, reading, timeout_ms, output, why);
}

int process_capture(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                    struct failure *why) {
  return run(argv, environment, timeout_ms, output, -1, why);
}

int process_output(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                   struct buffer *errors, struct failure *why) {
  int ends[2] = {-1, -1};
  bool made = descriptor_pipe(ends);
  cleanup_fd int reading = ends[0];
  cleanup_fd int writing = ends[1];
  /* Nobody reads this pipe until the end, so a full one has to drop text rather than hold the process up. */
  if (!made || fcntl(writing, F_SETFL, O_NONBLOCK) != 0 || fcntl(reading, F_SETFL, O_NONBLOCK) != 0) {
    fail_errno(why, "cannot make a pipe");
    return -1;
  }
  int status = run(argv, environment, timeout_ms, output, writing, why);
  char start[4096];
  ssize_t count = read(reading, start, sizeof start);
  buffer_append(errors, start, count > 0 ? (size_t)count : 0);
  return status;
}

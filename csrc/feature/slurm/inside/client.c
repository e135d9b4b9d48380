/* A stand-in decides nothing: a command could speak to the broker without it. */
#include "feature/slurm/inside/client.h"

#include "base/path.h"
#include "feature/slurm/inside/protocol.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int connection = -1;

static int give_up(const char *name, const char *problem, int error) {
  (void)fprintf(stderr, "%s: error: flemma-sandbox: %s%s%s\n", name, problem, error ? ": " : "",
                error ? strerror(error) : "");
  return EXIT_FAILURE;
}

static void on_signal(int signal) {
  int error = errno;
  (void)frame_send(connection, (struct frame){SLURM_SIGNAL, .number = signal}, NULL, 0); /* a lost broker is noticed */
  errno = error;
}

static void pass_signals_on(void) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    struct sigaction old, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) {
      (void)sigaction(signals[i], &action, NULL); /* or it ends us, and the broker ends the program */
    }
  }
}

int stream_open(const char *path, const char *mode) {
  /* Always appending, so that two streams or two tasks that share a file do not overwrite each other. */
  int writing = O_WRONLY | O_CREAT | O_APPEND | (text_equal(mode, "truncate") ? O_TRUNC : 0);
  return open(path, (text_equal(mode, "read") ? O_RDONLY : writing) | O_NOCTTY, 0666);
}

static bool open_for_broker(struct arena *arena, const struct frame *frame) {
  const char *bytes = frame_receive_rest(arena, connection, frame);
  struct strings words = frame_words(arena, bytes, bytes ? frame->size : 0);
  if (words.count != 2) {
    return false;
  }
  cleanup_fd int fd = stream_open(words.items[1], words.items[0]);
  return frame_send(connection, (struct frame){SLURM_OPENED, .number = fd < 0 ? errno : 0}, &fd, fd >= 0);
}

static int follow(struct arena *arena, const char *name) {
  struct frame frame;
  while (frame_receive(connection, &frame, NULL, 0)) {
    if (frame.kind == SLURM_EXIT) {
      return frame.number;
    }
    if (frame.kind == SLURM_RUNNING) {
      pass_signals_on();
    } else if (!open_for_broker(arena, &frame)) {
      break;
    }
  }
  return give_up(name, "the broker went away", 0);
}

int client_run(struct arena *arena, char **argv) {
  static const int streams[STREAM_COUNT] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  const char *name = path_name(argv[0]), *address = getenv(BROKER_VARIABLE);
  const char *colon = address ? strchr(address, ':') : NULL;
  char directory[PATH_MAX];
  if (!colon) {
    return give_up(name, "Slurm is reached through $" BROKER_VARIABLE ", which is not set; keep that variable", 0);
  }
  for (int fd = 0; fd < STREAM_COUNT; fd++) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
      return EXIT_FAILURE;
    }
  }
  if (!getcwd(directory, sizeof directory)) {
    return give_up(name, "cannot find the working directory", errno);
  }
  struct strings arguments = {0}, words = {0};
  strings_extend(arena, &arguments, (const char *const *)argv + 1);
  strings_add(arena, &words, text_slice(arena, address, (size_t)(colon - address)), name, directory,
              text_format(arena, "%zu", arguments.count));
  strings_extend(arena, &words, arguments.items);
  strings_extend(arena, &words, (const char *const *)environ);
  struct buffer request = {.arena = arena};
  frame_append(&request, (struct frame){SLURM_REQUEST}, &words);
  connection = socket(AF_UNIX, SOCK_STREAM, 0);
  if (connection < 0 || !socket_reach(arena, connection, colon + 1, false) ||
      !socket_send(connection, request.bytes, sizeof(struct frame), streams, STREAM_COUNT)) {
    return give_up(name, "cannot reach the broker", errno);
  }
  /* A request that is too large is refused unread, and that answer is still there to follow. */
  (void)signal(SIGPIPE, SIG_IGN);
  (void)descriptor_write(connection, request.bytes + sizeof(struct frame), request.length - sizeof(struct frame));
  return follow(arena, name);
}

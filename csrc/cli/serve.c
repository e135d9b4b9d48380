/* `serve`: starts the editor's supervisors. Forking this small process is several times as fast as the editor's forking
 * itself and loading the program.
 *
 * Each frame on EDITOR_FD has the umask for a number, and for words a subcommand and the environment. It comes with the
 * new process's three streams and its channel, down which goes first a line with its id. */
#include "cli/cli.h"

#include "base/version.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"
#include "sandbox/lasting/client.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct order {
  struct invocation *invocation;
  struct frame frame;
  struct strings words;
};

/* For a command on a terminal, which the editor has to start by itself. The line that it sends is the name. */
static int hold_name(const struct invocation *invocation) {
  const char *line = editor_line(invocation->arena), *name = line ? text_trimmed(invocation->arena, line) : "";
  struct failure why; /* the command then runs apart */
  cleanup_fd int holder = name_check(name, &why) ? holder_reach(host_new(invocation->arena, "/", invocation->program),
                                                                name, EDITOR_OWNER_FD, &why)
                                                 : -1;
  return holder >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int become_supervisor(const void *context) {
  const struct order *order = context;
  struct invocation *invocation = order->invocation;
  environ = (char **)order->words.items + 1;
  umask((mode_t)order->frame.number);
  list_push(invocation->arena, &invocation->from_editor, "--from-editor");
  if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || fcntl(EDITOR_OWNER_FD, F_SETFD, FD_CLOEXEC) != 0 ||
      dprintf(EDITOR_FD, "{\"pid\":%d}\n", (int)getpid()) < 0) {
    return EXIT_CANNOT_START;
  }
  const char *subcommand = order->words.items[0];
  return text_equal(subcommand, "verify") ? command_verify(invocation)
         : text_equal(subcommand, "hold") ? hold_name(invocation)
                                          : command_run(invocation);
}

int command_serve(struct invocation *invocation) {
  int owner[2], fds[EDITOR_FD + 1];
  struct order order = {invocation};
  descriptors_close_from(EDITOR_FD + 1);
  if (!descriptor_pipe(owner) || signal(SIGCHLD, SIG_IGN) == SIG_ERR) {
    return EXIT_CANNOT_START;
  }
  while (frame_receive(EDITOR_FD, &order.frame, fds, COUNT_OF(fds))) {
    cleanup_arena struct arena scratch = arena_scratch(invocation->arena);
    const char *rest = frame_receive_rest(&scratch, EDITOR_FD, &order.frame);
    struct child child = {.function = become_supervisor,
                          .context = &order,
                          DESCRIPTORS(fds[0], fds[1], fds[2], fds[EDITOR_FD], owner[0]),
                          CHILD_CLOSES_REST | CHILD_OWN_SESSION};
    struct process supervisor;
    order.words = rest ? frame_words(&scratch, rest, order.frame.size) : (struct strings){0};
    if (order.words.count > 0 && process_start(&supervisor, child)) { /* or the editor finds the channel closed */
      process_release(&supervisor);
    }
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
      descriptor_close(&fds[i]);
    }
  }
  return EXIT_SUCCESS;
}

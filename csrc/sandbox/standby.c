#include "sandbox/standby.h"

#include "os/descriptor.h"
#include "wire/frame.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { SUPERVISOR_FD = 3, MONITOR_FD, TERMINAL_FD, STATE_FD };
enum { LOOK_AGAIN_MS = 100, ANSWER_WAIT_MS = 500 };

static void take_name(const char *name) {
#ifdef __linux__
  (void)prctl(PR_SET_NAME, name); /* only for ps */
#else
  (void)name;
#endif
}

/* Only a parent is told, so we have to look. Returns 0 while it runs, and another number for each stop. */
static unsigned long current_stop(void) {
  static const char label[] = "\nvoluntary_ctxt_switches:";
  char text[16384] = "";
  if (pread(STATE_FD, text, sizeof text - 1, 0) <= 0 || !strstr(text, "\nState:\tT")) {
    return 0;
  }
  const char *switches = strstr(text, label);
  return 1 + (switches ? strtoul(switches + strlen(label), NULL, 10) : (unsigned long)clock_milliseconds());
}

static int stand_by(const void *context) {
  struct terminal terminal = {.outer = TERMINAL_FD, .debt = ((const struct terminal *)context)->debt};
  take_name("flemma-standby");
  for (unsigned long told = 0; !descriptor_is_ready(SUPERVISOR_FD, LOOK_AGAIN_MS);) {
    unsigned long stop = current_stop();
    if (stop) {
      terminal_restore_modes(&terminal);
    }
    /* Once for each: while anything inside runs, what the user writes meanwhile cannot be told from the command's. */
    struct frame frame = {stop ? FRAME_PAUSE : FRAME_UNPAUSE, .number = PAUSED_BY_STANDBY};
    if (stop != told && frame_send(MONITOR_FD, frame, NULL, 0)) {
      told = stop;
    }
  }
  close(MONITOR_FD);
  terminal_restore_modes(&terminal);
  terminal_restore_screen(&terminal, true);
  return EXIT_SUCCESS;
}

bool standby_start(struct process *standby, int control, const struct terminal *terminal) {
  cleanup_fd int state = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  return process_start(
      standby, (struct child){.function = stand_by,
                              .context = terminal,
                              DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, PIPE_TO_CHILD, control, terminal->outer, state),
                              CHILD_DETACHED});
}

static int look_on(const void *context) {
  (void)context;
  take_name("flemma-idle");
  for (int signal = 0; descriptor_read_all(SUPERVISOR_FD, &signal, sizeof signal);) {
    sigset_t pending, one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    bool had = sigpending(&pending) == 0 && sigismember(&pending, signal) == 1 && sigwait(&one, &signal) == 0;
    if (!descriptor_write(SUPERVISOR_FD, &had, sizeof had)) {
      break;
    }
  }
  return EXIT_SUCCESS;
}

bool bystander_start(struct process *bystander) {
  sigset_t all, before;
  sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before); /* fails only for a bad first argument */
  bool started = process_start(bystander, (struct child){.function = look_on,
                                                         DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, SOCKET_TO_CHILD),
                                                         CHILD_CLOSES_REST});
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

bool bystander_had(struct process *bystander, int signal, bool otherwise) {
  if (bystander->pid == 0) {
    return otherwise;
  }
  int socket = bystander->ends[SUPERVISOR_FD];
  bool had = otherwise, asked = socket_send(socket, &signal, sizeof signal, NULL, 0), ready = false;
  for (long long end = clock_milliseconds() + ANSWER_WAIT_MS; asked && !ready && clock_milliseconds() < end;) {
    ready = descriptor_is_ready(socket, ANSWER_WAIT_MS); /* a signal ends the wait too */
  }
  if (!ready || !descriptor_read_all(socket, &had, sizeof had)) {
    process_kill(bystander); /* a late answer would be taken for the next */
  }
  return had;
}

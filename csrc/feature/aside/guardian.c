#include "feature/aside/guardian.h"

#include "base/json.h"
#include "feature/aside/check.h"
#include "feature/aside/finish.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDERS_FD = 3, LIFELINE_FD, RUNNING_FD, CHANNEL_FD, FIRST_FREE_FD };
enum { DISMISS = 'd', SEARCH = 's' };
enum {
  HEARTBEAT_MS = 1000,
  LONGEST_ENDING_MS = 10000,
  LAST_BREATH_MS = 50, /* a process namespace ends just after its first process has closed its descriptors */
  LOWEST_PRIORITY = 19,
};

static bool wait_for(int fd, int milliseconds) {
  return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) > 0;
}

/* Holding anything else would keep a pipe open or a stage locked. */
static bool keep_only(const int *descriptors) {
  int null = open("/dev/null", O_RDWR | O_CLOEXEC), copies[FIRST_FREE_FD - ORDERS_FD];
  bool kept = null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0;
  for (size_t i = 0; i < COUNT_OF(copies); i++) {
    copies[i] = fcntl(descriptors[i] >= 0 ? descriptors[i] : STDIN_FILENO, F_DUPFD, FIRST_FREE_FD);
  }
  for (size_t i = 0; i < COUNT_OF(copies); i++) {
    kept = kept && dup2(copies[i], ORDERS_FD + (int)i) >= 0;
  }
  descriptors_close_from(FIRST_FREE_FD);
  return kept;
}

/* Returns 0 when the supervisor has died. */
static char await_order(void) {
  for (off_t synced = 0; !wait_for(ORDERS_FD, HEARTBEAT_MS);) {
    struct stat info;
    (void)futimens(RUNNING_FD, NULL); /* after a crash, this tells how long the command ran */
    if (fstat(RUNNING_FD, &info) == 0 && info.st_size != synced && fsync(RUNNING_FD) == 0) {
      synced = info.st_size;
    }
  }
  char order = 0;
  return (char)(descriptor_read(ORDERS_FD, &order, 1) == 1 ? order : 0);
}

static bool tell(struct arena *arena, const struct strings *alarms, bool has_editor) {
  struct buffer text = {.arena = arena};
  struct value *answer = value_map(arena);
  value_set(arena, answer, "alarms", value_from_strings(arena, alarms->items));
  if (has_editor) {
    buffer_add(&text, json_write_exact(arena, answer));
  }
  for (size_t i = 0; i < alarms->count && !has_editor; i++) {
    const char *alarm = alarms->items[i];
    buffer_add(&text, text_format(arena, "flemma-sandbox: warning: %s\n", text_inert(arena, alarm, strlen(alarm))));
  }
  return descriptor_write(has_editor ? CHANNEL_FD : STDERR_FILENO, text.bytes, text.length);
}

static void guard(struct host *host, struct baseline *baseline, struct running *running, bool has_editor) {
  char order = await_order();
  struct baseline saved;
  if (order == DISMISS) {
    return;
  }
  if (order == SEARCH) {
    (void)dup2(STDIN_FILENO, STDERR_FILENO);
    (void)close(CHANNEL_FD);
    (void)setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
  }
  baseline = running_load(running, host->arena, &saved) ? &saved : baseline;
  if (order != SEARCH && !baseline->ended) {
    (void)wait_for(LIFELINE_FD, LONGEST_ENDING_MS);
    (void)poll(NULL, 0, LAST_BREATH_MS);
  }
  struct strings alarms = finish_instead(host, baseline, baseline->ended);
  if (alarms.count > 0 && (order == SEARCH || !tell(host->arena, &alarms, has_editor))) {
    untold_add(host, baseline->workspace, &alarms);
  }
  running_remove(running);
}

bool guardian_start(struct guardian *guardian, struct host *host, struct baseline *baseline, struct running *running,
                    int channel, struct failure *why) {
  int orders[2] = {-1, -1}, lifeline[2] = {-1, -1};
  pid_t pid = descriptor_pipe(orders) && descriptor_pipe(lifeline) ? fork() : -1;
  if (pid == 0) {
    static const int ignored[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
      (void)signal(ignored[i], SIG_IGN);
    }
    if (setsid() >= 0 && keep_only((int[]){orders[0], lifeline[0], running->fd, channel})) {
      running->fd = running->fd < 0 ? -1 : RUNNING_FD;
      guard(host, baseline, running, channel >= 0);
    }
    _exit(EXIT_SUCCESS);
  }
  bool started = pid > 0 || fail_errno(why, "cannot start the process that checks after the command");
  descriptor_close(&orders[0]);
  descriptor_close(&lifeline[0]);
  *guardian = (struct guardian){pid, orders[1], lifeline[1]};
  return started;
}

static void give_order(struct guardian *guardian, char order) {
  if (guardian->pid > 0) {
    (void)descriptor_write(guardian->orders, &order, 1); /* if it is gone, the next launch finds its file */
  }
  descriptor_close(&guardian->orders);
  descriptor_close(&guardian->lifeline);
}

void guardian_dismiss(struct guardian *guardian) {
  give_order(guardian, DISMISS);
  if (guardian->pid > 0) {
    (void)kill(guardian->pid, SIGKILL); /* somebody may have stopped it */
  }
  while (guardian->pid > 0 && waitpid(guardian->pid, NULL, 0) < 0 && errno == EINTR) {
  }
}

void guardian_delegate(struct guardian *guardian) {
  give_order(guardian, SEARCH);
}

#include "feature/aside/guardian.h"

#include "base/json.h"
#include "feature/aside/check.h"
#include "feature/aside/finish.h"
#include "feature/aside/repositories.h"
#include "os/descriptor.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ORDERS_FD = 3, BACKEND_FD, RUNNING_FD, CHANNEL_FD };
enum { DISMISS = 'd', SEARCH = 's' };
enum {
  HEARTBEAT_MS = 1000,
  LONGEST_ENDING_MS = 10000,
  LAST_BREATH_MS = 50, /* a process namespace ends just after its first process has closed its descriptors */
  LOWEST_PRIORITY = 19,
};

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

struct charge {
  struct host *host;
  struct baseline *baseline;
  struct running *running;
  bool has_editor;
  pid_t supervisor;
};

static bool is_stopped(struct arena *arena, pid_t process) {
  const char *name_end = strrchr(file_text(arena, text_format(arena, "/proc/%d/stat", (int)process), 4096, ""), ')');
  return name_end && text_after(name_end, ") T");
}

/* The command is stopped with its supervisor, but a timer can continue a process. `baseline` is empty at first. */
static void check_instead(const struct charge *charge, struct arena *scratch, struct arena *kept,
                          struct baseline *baseline) {
  struct host host = *charge->host;
  struct strings news = {0};
  long long began = clock_nanoseconds();
  host.arena = scratch;
  host.variables = value_copy(scratch, host.variables);
  if (!baseline->workspace && !running_load(charge->running, kept, baseline)) {
    *baseline = (struct baseline){0};
    return;
  }
  /* The supervisor finds the other alarms again. */
  (void)check_run(&(struct check){baseline, &host, .live = true, .alarms = &(struct strings){0}}, BRIEF_SEARCH);
  finish_announce(&host, baseline, began, &news);
  (void)(charge->has_editor || tell(scratch, &news, false)); /* the result says it too */
}

/* Returns 0 when the supervisor has died. */
static char await_order(const struct charge *charge) {
  cleanup_arena struct arena kept = arena_scratch(charge->host->arena);
  struct baseline baseline = {0};
  for (off_t synced = 0; !descriptor_is_ready(ORDERS_FD, HEARTBEAT_MS);) {
    cleanup_arena struct arena scratch = arena_scratch(charge->host->arena);
    struct stat info;
    (void)futimens(RUNNING_FD, NULL); /* after a crash, this tells how long the command ran */
    if (fstat(RUNNING_FD, &info) == 0 && info.st_size != synced && fsync(RUNNING_FD) == 0) {
      synced = info.st_size;
      baseline = (struct baseline){0};
      arena_release(&kept);
      kept = arena_scratch(charge->host->arena);
    }
    if (is_stopped(&scratch, charge->supervisor)) {
      check_instead(charge, &scratch, &kept, &baseline);
    }
  }
  char order = 0;
  return (char)(descriptor_read(ORDERS_FD, &order, 1) == 1 ? order : 0);
}

static int guard(const void *context) {
  const struct charge *charge = context;
  struct host *host = charge->host;
  struct running *running = charge->running;
  running->fd = running->fd < 0 ? -1 : RUNNING_FD;
  char order = await_order(charge);
  struct baseline saved;
  if (order == DISMISS) {
    return EXIT_SUCCESS;
  }
  if (order == SEARCH) {
    (void)dup2(STDIN_FILENO, STDERR_FILENO);
    (void)close(CHANNEL_FD);
    (void)setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
  }
  struct baseline *baseline = running_load(running, host->arena, &saved) ? &saved : charge->baseline;
  if (order != SEARCH && !baseline->ended) {
    (void)descriptor_is_ready(BACKEND_FD, LONGEST_ENDING_MS);
    (void)poll(NULL, 0, LAST_BREATH_MS);
  }
  struct strings alarms = finish_instead(host, baseline, baseline->ended);
  if (alarms.count > 0 && (order == SEARCH || !tell(host->arena, &alarms, charge->has_editor))) {
    untold_add(host, baseline->workspace, &alarms);
  }
  running_remove(running);
  return EXIT_SUCCESS;
}

bool guardian_start(struct process *guardian, struct host *host, struct baseline *baseline, struct running *running,
                    int channel, int lifeline, struct failure *why) {
  /* Holding anything else would keep a pipe open or a stage locked. */
  struct child child = {.function = guard,
                        .context = &(struct charge){host, baseline, running, channel >= 0, getpid()},
                        DESCRIPTORS(DEV_NULL, DEV_NULL, STDERR_FILENO, PIPE_TO_CHILD, lifeline, running->fd, channel),
                        CHILD_DETACHED};
  return process_start(guardian, child) || fail_errno(why, "cannot start the process that checks after the command");
}

static void give_order(struct process *guardian, char order) {
  if (guardian->pid > 0) {
    (void)descriptor_write(guardian->ends[ORDERS_FD], &order, 1); /* if it is gone, the next launch finds its file */
  }
}

void guardian_dismiss(struct process *guardian) {
  give_order(guardian, DISMISS);
  process_kill(guardian); /* somebody may have stopped it */
}

void guardian_delegate(struct process *guardian) {
  give_order(guardian, SEARCH);
  process_release(guardian);
}

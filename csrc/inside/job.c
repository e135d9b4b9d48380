#include "inside/job.h"

#include "os/descriptor.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

enum {
  SETTLE_MS = 300,
  PATIENCE_MS = 50, /* for a parent to stop; one that is in vfork cannot */
  FREEZE_MS = 1000,
};

static int terminal = -1;
static pid_t placeholder; /* leads the command's group; or 0 */
static pid_t displaced;   /* the group that gets the terminal back; 0 while it has it */
static struct process_table frozen;

/* A script's commands do not lead their group, and setsid(1) behaves differently if they do. This one's leader exits at
 * once. With no exit signal it is not reaped along with the rest, so the group lasts while a shell inside leaves it. */
static void make_placeholder(void) {
#if defined(__linux__) && !defined(__s390__)
  long pid = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
  if (pid == 0) {
    _exit(0);
  }
  placeholder = pid > 0 ? (pid_t)pid : 0;
  if (placeholder && setpgid(placeholder, placeholder) != 0) {
    job_end();
  }
#endif
}

void job_begin(const struct options *options) {
  terminal = options->terminal.count > 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : inheritance_terminal();
  if ((getsid(0) != getpid() && setsid() < 0) || (terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0) != 0)) {
    refuse("cannot start a session");
  }
  /* It would count against the limit. */
  if (options->follower.count > 0 && !strings_contain(&options->limit, "processes")) {
    make_placeholder();
  }
}

void job_join(const struct options *options) {
  if (setpgid(0, placeholder) != 0) {
    refuse("cannot start a process group");
  }
  if (terminal >= 0 && options->background.count == 0 &&
      (signal(SIGTTOU, SIG_IGN) == SIG_ERR || tcsetpgrp(terminal, getpgrp()) != 0 ||
       signal(SIGTTOU, SIG_DFL) == SIG_ERR)) {
    refuse("cannot give the command its terminal");
  }
  if (terminal >= 0 && options->landlock.count == 0) { /* which has that filter already */
    refuse_typing();
  }
}

void job_end(void) {
#ifdef __linux__
  if (placeholder) {
    (void)waitpid(placeholder, NULL, (int)__WCLONE); /* or it goes with us */
  }
#endif
  placeholder = 0;
}

void job_signal(pid_t command, int signal) {
  bool is_key = signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP || signal == SIGWINCH;
  pid_t group = is_key && terminal >= 0 ? tcgetpgrp(terminal) : -1;
  group = group > 0 && group != getpgrp() ? group : getpgid(command);
  if (group <= 1 || group == getpgrp() || kill(-group, signal) != 0) {
    kill(command, signal); /* it has no group of its own yet */
  }
}

void job_place(pid_t command, bool foreground) {
  pid_t current = terminal >= 0 ? tcgetpgrp(terminal) : -1;
  if (current < 0 || foreground == (current != getpgrp())) {
    return;
  }
  if (!foreground) {
    displaced = current;
    (void)tcsetpgrp(terminal, getpgrp()); /* which fails only once the terminal has hung up */
  } else if (displaced <= 0 || tcsetpgrp(terminal, displaced) != 0) {
    (void)tcsetpgrp(terminal, getpgid(command)); /* or the command is gone */
  }
}

static bool is_still(const struct process_row *row) {
  return strchr("TtZX", row->state);
}

void job_settle(pid_t command) {
  pid_t group = getpgid(command);
  struct process_table table = {0};
  bool moving = true;
  for (long long end = clock_milliseconds() + SETTLE_MS; moving && clock_milliseconds() < end;) {
    moving = false;
    (void)list_descendants(&table); /* with no list, there is nobody to wait for */
    list_each(row, &table) {
      moving |= row->group == group && !is_still(row);
    }
    (void)poll(NULL, 0, moving ? 5 : 0);
  }
  free(table.items);
}

static const struct process_row *find(const struct process_table *table, pid_t pid) {
  list_each(row, table) {
    if (row->pid == pid) {
      return row;
    }
  }
  return NULL;
}

/* Parents go first, or a shell inside would see its job stop, and take the terminal back. */
bool job_freeze(void) {
  struct process_table table = {0};
  bool listed = true, moving = true;
  for (long long began = clock_milliseconds(), waited = 0; listed && moving && waited < FREEZE_MS;
       waited = clock_milliseconds() - began) {
    moving = false;
    listed = list_descendants(&table);
    list_each(row, &table) {
      const struct process_row *parent = find(&table, row->parent);
      bool is_due = !parent || is_still(parent) || waited > PATIENCE_MS, known = find(&frozen, row->pid);
      if (strchr("Tt", row->state) || !is_due) {
        moving |= !is_still(row);
        continue;
      }
      kill(row->pid, SIGSTOP); /* a zombie too, whose other threads may live */
      listed = listed && (known || process_table_add(&frozen, *row));
      moving |= !known || (!is_still(row) && waited <= PATIENCE_MS);
    }
    (void)poll(NULL, 0, moving ? 1 : 0);
  }
  free(table.items);
  return listed;
}

bool job_thaw(pid_t command) {
  pid_t group = command ? getpgid(command) : -1;
  struct process_table table = {0};
  bool listed = list_descendants(&table);
  for (size_t i = table.count; i-- > 0;) {
    if (table.items[i].group == group || find(&frozen, table.items[i].pid)) {
      kill(table.items[i].pid, SIGCONT);
    }
  }
  frozen.count = 0;
  free(table.items);
  return listed;
}

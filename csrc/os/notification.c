#include "os/notification.h"

#ifdef __linux__
#include "os/descriptor.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TRIAL_MS = 5000 };

static bool yama_allows_parents(void) {
  char scope = '0';
  cleanup_fd int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
  return fd < 0 || (descriptor_read(fd, &scope, 1) == 1 && scope <= '1');
}

/* It answers on stdout: the exit status is lost where SIGCHLD is ignored. */
static int try_to_listen(const void *unused) {
  (void)unused;
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
  bool can = syscall(SYS_pidfd_getfd, self, self, 0) >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, NOTIFICATION_FLAGS, &(struct sock_fprog){1, &allow}) >= 0;
  return !can || !descriptor_write(STDOUT_FILENO, "y", 1);
}

/* Only trying tells what a filter around us allows, and a filter cannot be taken off again. */
static bool child_can_listen(void) {
  cleanup_process struct process trial;
  return process_start(&trial, (struct child){.function = try_to_listen, DESCRIPTORS(DEV_NULL, PIPE_FROM_CHILD)}) &&
         (process_wait(&trial, TRIAL_MS) >= 0 || trial.pid == 0) &&
         descriptor_read(trial.ends[STDOUT_FILENO], &(char){0}, 1) == 1;
}

static bool probe(void) {
  if (!yama_allows_parents()) {
    return false;
  }
  if (prctl(PR_GET_SECCOMP) != 0) {
    return child_can_listen();
  }
  /* The flags are checked before the program is read. */
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, NOTIFICATION_FLAGS, NULL) < 0 && errno == EFAULT;
}

bool notification_is_available(void) {
  static enum { UNKNOWN, NO, YES } known;
  if (known == UNKNOWN) {
    known = probe() ? YES : NO;
  }
  return known == YES;
}

#else

bool notification_is_available(void) {
  return false;
}

#endif

#include "feature/net/linux/proxy/confine.h"

#include "base/arena.h"
#include "os/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* By name, since each processor has only some of them. */
static const char *const calls[] = {
    "brk",    "munmap",    "mremap",        "madvise",       "futex",        "futex_time64",    "read",
    "write",  "recv",      "send",          "recvfrom",      "recvmsg",      "shutdown",        "close",
    "pipe2",  "eventfd2",  "epoll_create1", "epoll_ctl",     "epoll_wait",   "epoll_pwait",     "getrandom",
    "getpid", "time",      "gettimeofday",  "clock_gettime", "clock_getres", "clock_gettime64", "restart_syscall",
    "exit",   "exit_group"};

static bool allow(scmp_filter_ctx filter, const char *name, unsigned count, struct scmp_arg_cmp condition) {
  return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), count, &condition) == 0;
}

static bool restrict_calls(void) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  bool built = filter;
  for (size_t i = 0; i < COUNT_OF(calls); i++) {
    built = built && allow(filter, calls[i], 0, (struct scmp_arg_cmp){0});
  }
  for (scmp_datum_t command = F_GETFD; command <= F_SETFL; command++) { /* F_SETOWN could signal any process */
    built = built && allow(filter, "fcntl", 1, SCMP_A1(SCMP_CMP_EQ, command)) &&
            allow(filter, "fcntl64", 1, SCMP_A1(SCMP_CMP_EQ, command));
  }
  /* With an address and MSG_FASTOPEN, these would open a connection. */
  built = built && allow(filter, "sendto", 1, SCMP_A4(SCMP_CMP_EQ, 0)) &&
          allow(filter, "sendmsg", 1, SCMP_A2(SCMP_CMP_EQ, MSG_NOSIGNAL)) &&
          allow(filter, "ioctl", 1, SCMP_A1(SCMP_CMP_EQ, FIONBIO)) &&
          allow(filter, "mmap", 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) &&
          allow(filter, "mmap2", 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) &&
          allow(filter, "mprotect", 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) && seccomp_load(filter) == 0;
  seccomp_release(filter);
  return built;
}

bool confine(void) {
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && confine_files() &&
         restrict_calls();
}

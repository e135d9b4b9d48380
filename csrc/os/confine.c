#include "os/confine.h"

#include "base/arena.h"
#include "os/descriptor.h"
#include "os/landlock.h"

#if defined(__linux__) && !defined(FLEMMA_SANITIZED)
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif
#endif

bool confine_files(void) {
#ifdef FLEMMA_SANITIZED
  return true;
#else
  int abi = landlock_abi();
  if (abi == 0) {
    return true;
  }
  cleanup_fd int ruleset = landlock_ruleset((struct landlock_handled){
      .files = landlock_known_rights(abi),
      .scopes = abi < LANDLOCK_ABI_SCOPES ? 0 : LANDLOCK_SCOPE_ABSTRACT_SOCKETS | LANDLOCK_SCOPE_SIGNALS});
  return ruleset >= 0 && landlock_enforce(ruleset);
#endif
}

#ifdef ARCHITECTURE
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

/* Written out, since only enter links libseccomp. */
bool confine_calls(void) {
  // clang-format off
  struct sock_filter rules[] = {
    LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0), RETURN(SECCOMP_RET_KILL_PROCESS),
    LOAD(nr), ALLOW(read), ALLOW(write), ALLOW(ppoll), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(exit_group),
#ifdef SYS_poll
    ALLOW(poll),
#endif
    RETURN(SECCOMP_RET_ERRNO | EPERM)};
  // clang-format on
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) == 0 ||
          errno == EINVAL);
}
#else
bool confine_calls(void) {
  return true;
}
#endif

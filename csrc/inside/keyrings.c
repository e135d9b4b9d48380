/* The kernel's keyrings hold Kerberos tickets and many programs' tokens, and no namespace keeps a user from their own.
 */
#include "inside/enter.h"

#include <errno.h>

#ifdef __linux__
#include <seccomp.h>

void close_keyrings(void) {
  static const uint32_t other_abis[][2] = {
      {SCMP_ARCH_X86_64, SCMP_ARCH_X86}, {SCMP_ARCH_X86_64, SCMP_ARCH_X32}, {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM}};
  const int calls[] = {SCMP_SYS(keyctl), SCMP_SYS(add_key), SCMP_SYS(request_key)};
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) : -ENOMEM;
  for (size_t i = 0; i < COUNT_OF(other_abis) && result == 0; i++) {
    result = other_abis[i][0] == seccomp_arch_native() ? seccomp_arch_add(filter, other_abis[i][1]) : 0;
  }
  for (size_t i = 0; i < COUNT_OF(calls) && result == 0; i++) {
    result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(ENOSYS), calls[i], 0, NULL); /* as if it had none */
  }
  result = result ? result : seccomp_load(filter);
  if (result != 0) {
    errno = -result;
    refuse("cannot close the kernel's keyrings for policy.guards.secrets");
  }
  seccomp_release(filter);
}

#else

void close_keyrings(void) {
  errno = ENOSYS;
  refuse("cannot filter system calls");
}

#endif

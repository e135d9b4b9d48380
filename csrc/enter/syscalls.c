/* What Landlock leaves open, closed with seccomp; and root's capabilities. */
#include "enter/enter.h"

#include <errno.h>

#ifdef __linux__
#include "base/landlock.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel ignores the upper half of an int, so a comparison has to as well. */
#define INT_IS(argument, value) SCMP_CMP((argument), SCMP_CMP_MASKED_EQ, 0xffffffffU, (unsigned)(value))

static void check(int result) {
  if (result < 0) {
    errno = -result;
    refuse("cannot filter system calls");
  }
}

static void deny_if(scmp_filter_ctx filter, int call, int error, struct scmp_arg_cmp condition) {
  check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)error), call, 1, &condition));
}

static void deny(scmp_filter_ctx filter, int call, int error) {
  check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)error), call, 0, NULL));
}

/* Every family but the two that stay on this machine, so MPTCP, raw and packet sockets too. */
static void deny_network(scmp_filter_ctx filter) {
  for (int family = 0; family < AF_NETLINK; family++) {
    if (family != AF_UNIX) {
      deny_if(filter, SCMP_SYS(socket), ENETUNREACH, SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)family));
    }
  }
  deny_if(filter, SCMP_SYS(socket), ENETUNREACH, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
}

static void deny_unix_sockets(scmp_filter_ctx filter) {
  deny_if(filter, SCMP_SYS(socket), EACCES, INT_IS(0, AF_UNIX));
  /* One of a datagram pair can still send to any address. */
  deny_if(filter, SCMP_SYS(socketpair), EACCES, SCMP_A1(SCMP_CMP_MASKED_EQ, 0xe, SOCK_DGRAM));
}

/* Before ABI 3 a file can be emptied without being opened for writing. */
static void deny_truncation(scmp_filter_ctx filter) {
  deny(filter, SCMP_SYS(truncate), EACCES);
  deny(filter, SCMP_SYS(truncate64), EACCES);
  deny(filter, SCMP_SYS(openat2), ENOSYS);
  static const int modes[] = {O_RDONLY, O_ACCMODE};
  for (size_t i = 0; i < COUNT_OF(modes); i++) {
    deny_if(filter, SCMP_SYS(open), EACCES,
            SCMP_A1(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, (scmp_datum_t)(modes[i] | O_TRUNC)));
    deny_if(filter, SCMP_SYS(openat), EACCES,
            SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, (scmp_datum_t)(modes[i] | O_TRUNC)));
  }
}

static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
  if (syscall(SYS_capset, &header, none) != 0) { /* no-new-privileges keeps exec from giving them back */
    refuse("cannot drop capabilities");
  }
}

void restrict_system_calls(const struct options *options) {
  long abi = strtol(options->landlock.items[0], NULL, 10);
  bool network = strings_contain(&options->deny, "network"),
       unix_sockets = strings_contain(&options->deny, "unix-sockets");
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  check(filter ? 0 : -ENOMEM);
  /* Another ABI has other numbers, and in 32-bit x86's socketcall no argument can be seen. With no terminal to
   * inject into, its calls can be let through when nothing else is filtered. */
  bool strict = network || unix_sockets || abi < LANDLOCK_ABI_SCOPES;
  check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, strict ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_ALLOW));
  deny_if(filter, SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCSTI));
  deny_if(filter, SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCLINUX));
  if (strict) {
    deny(filter, SCMP_SYS(io_uring_setup), ENOSYS); /* its operations pass no filter */
  }
  if (network) {
    deny_network(filter);
  }
  if (unix_sockets) {
    deny_unix_sockets(filter);
  }
  if (abi < LANDLOCK_ABI_TRUNCATE) {
    deny_truncation(filter);
  }
  if (abi < LANDLOCK_ABI_SCOPES) {
    deny_if(filter, SCMP_SYS(kill), EPERM, INT_IS(0, -1));
  }
  check(seccomp_load(filter));
  seccomp_release(filter);
  if (strings_contain(&options->deny, "capabilities")) {
    drop_capabilities();
  }
}

#else

void restrict_system_calls(const struct options *options) {
  (void)options;
  errno = ENOSYS;
  refuse("cannot filter system calls");
}

#endif

/* What Landlock leaves open, closed with seccomp or handed to the mediator; and root's capabilities. */
#include "inside/enter.h"

#include <errno.h>

#ifdef __linux__
#include "os/descriptor.h"
#include "os/landlock.h"
#include "os/notification.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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

/* A filter for this machine's 32-bit calls, or NULL. */
static scmp_filter_ctx filter_of_32_bits(void) {
  uint32_t native = seccomp_arch_native(), other = native == SCMP_ARCH_X86_64    ? SCMP_ARCH_X86
                                                   : native == SCMP_ARCH_AARCH64 ? SCMP_ARCH_ARM
                                                                                 : 0;
  if (!other) {
    return NULL;
  }
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  check(filter ? seccomp_arch_add(filter, other) : -ENOMEM);
  check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE));
  return filter;
}

static void deny_ways_round(scmp_filter_ctx filter) {
  check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  deny(filter, SCMP_SYS(io_uring_setup), ENOSYS);
  /* The kernel says the same while ours lives. After that, a listener of the command's would answer in its place. */
  deny_if(filter, SCMP_SYS(seccomp), EBUSY,
          SCMP_A1(SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

/* Takes the filter over, and returns what seccomp() does. 32-bit programs run, but without sockets, since socketcall
 * hides its arguments. */
static int load_socket_filter(scmp_filter_ctx filter, unsigned flags) {
  scmp_filter_ctx narrow = filter_of_32_bits();
  deny_ways_round(filter);
  if (narrow) {
    static const int calls[] = {SCMP_SYS(socketcall), SCMP_SYS(socket), SCMP_SYS(socketpair), SCMP_SYS(connect)};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
      deny(narrow, calls[i], EACCES);
    }
    deny_ways_round(narrow);
    check(seccomp_merge(filter, narrow));
  }
  struct sock_filter program[256]; /* libseccomp 2.5 cannot load it with our flags */
  cleanup_fd int file = memfd_create("filter", MFD_CLOEXEC);
  check(file < 0 ? -errno : seccomp_export_bpf(filter, file));
  seccomp_release(filter);
  ssize_t size = pread(file, program, sizeof program, 0);
  check(size <= 0 || size == sizeof program ? -E2BIG : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ? -errno : 0);
  struct sock_fprog loaded = {(unsigned short)((size_t)size / sizeof *program), program};
  return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &loaded);
}

/* SOCK_RAW means the same here. Such a socket can send to any address, even if it is one of a pair. */
static void on_datagrams(scmp_filter_ctx filter, int call, uint32_t action) {
  check(seccomp_rule_add(filter, action, call, 2, INT_IS(0, AF_UNIX), SCMP_A1(SCMP_CMP_MASKED_EQ, 0xe, SOCK_DGRAM)));
}

void refuse_unix_sockets(void) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  check(filter ? 0 : -ENOMEM);
  deny_if(filter, SCMP_SYS(socket), EACCES, INT_IS(0, AF_UNIX));
  on_datagrams(filter, SCMP_SYS(socketpair), SCMP_ACT_ERRNO(EACCES));
  check(load_socket_filter(filter, 0) < 0 ? -errno : 0);
}

int notify_of_socket_calls(void) {
  static const int calls[] = {SCMP_SYS(connect), SCMP_SYS(bind), SCMP_SYS(listen)};
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  check(filter ? 0 : -ENOMEM);
  for (size_t i = 0; i < COUNT_OF(calls); i++) {
    check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, calls[i], 0));
  }
  on_datagrams(filter, SCMP_SYS(socket), SCMP_ACT_ERRNO(EACCES));
  on_datagrams(filter, SCMP_SYS(socketpair), SCMP_ACT_NOTIFY);
  /* A process that is not dumpable is closed to the mediator, and could not even use TCP. So this does nothing. */
  check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(prctl), 2, INT_IS(0, PR_SET_DUMPABLE), INT_IS(1, 0)));
  return load_socket_filter(filter, NOTIFICATION_FLAGS);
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

static void deny_typing(scmp_filter_ctx filter) {
  deny_if(filter, SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCSTI));
  deny_if(filter, SCMP_SYS(ioctl), EPERM, INT_IS(1, TIOCLINUX));
}

/* The terminal is the call's own, so nothing depends on this, and a kernel that cannot filter goes without. */
void refuse_typing(void) {
  scmp_filter_ctx filter = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ? seccomp_init(SCMP_ACT_ALLOW) : NULL;
  if (filter) {
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW));
    deny_typing(filter);
    (void)seccomp_load(filter);
    seccomp_release(filter);
  }
}

void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
  if (syscall(SYS_capset, &header, none) != 0) { /* no-new-privileges keeps exec from giving them back */
    refuse("cannot drop capabilities");
  }
}

void restrict_system_calls(const struct options *options) {
  long abi = strtol(options->landlock.items[0], NULL, 10);
  bool network = strings_contain(&options->deny, "network");
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  check(filter ? 0 : -ENOMEM);
  /* Another ABI has other numbers, and in 32-bit x86's socketcall no argument can be seen. With no terminal to
   * inject into, its calls can be let through when nothing else is filtered. */
  bool strict = network || abi < LANDLOCK_ABI_SCOPES;
  check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, strict ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_ALLOW));
  deny_typing(filter);
  if (strict) {
    deny(filter, SCMP_SYS(io_uring_setup), ENOSYS); /* its operations pass no filter */
  }
  if (network) {
    deny_network(filter);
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

void refuse_typing(void) {}

void refuse_unix_sockets(void) {
  restrict_system_calls(NULL);
}

void restrict_system_calls(const struct options *options) {
  (void)options;
  errno = ENOSYS;
  refuse("cannot filter system calls");
}

#endif

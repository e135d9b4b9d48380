/* Orders that are carried out in a child. */
#include "os/remount/linux/worker.h"

#include "os/descriptor.h"
#include "os/process.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIMEOUT_MS = 30000 };

struct report {
  size_t at;
  long error;
};

static int work(const void *context) {
  struct worker self = *(const struct worker *)context;
  self.inside.namespace = STDOUT_FILENO;
  bool done = worker_begin(&self) && place_pins(&self) && place_all(&self, &self.inside, 0, self.orders->count);
  struct report report = {self.at, done ? 0 : errno ? errno : EINVAL};
  return !descriptor_write(STDIN_FILENO, &report, sizeof report);
}

bool remount_is_possible(void) {
  return syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) != 0 && errno == EINVAL;
}

static struct report run_worker(int namespace, const struct mount_orders *orders) {
  struct worker worker = {orders, .current = -1, .bench = -1, .opened = -1, .at = orders->count};
  struct report report;
  cleanup_process struct process child = {0};
  if (namespace < 0 || !remount_is_possible()) {
    return (struct report){orders->count, namespace < 0 ? EBADF : ENOSYS};
  }
  if (!process_start(&child,
                     (struct child){.function = work, .context = &worker, DESCRIPTORS(SOCKET_TO_CHILD, namespace)})) {
    return (struct report){orders->count, errno};
  }
  bool told =
      process_wait(&child, TIMEOUT_MS) == 0 && descriptor_read_all(child.ends[STDIN_FILENO], &report, sizeof report);
  return told ? report : (struct report){orders->count, ETIMEDOUT};
}

bool remount_can_enter(int namespace) {
  return run_worker(namespace, &(struct mount_orders){0}).error == 0;
}

bool remount(int namespace, const struct mount_orders *orders, size_t *failed, struct failure *why) {
  struct report report = orders->count > 0 ? run_worker(namespace, orders) : (struct report){0};
  if (!report.error) {
    return true;
  }
  const char *cause = report.error == ESTALE   ? "it has just been replaced"
                      : report.error == ELOOP  ? "there is a symbolic link on the way"
                      : report.error == EBUSY  ? "a file there is open for writing"
                      : report.error == ENOSYS ? "that needs Linux 5.12"
                      : report.error == ENOSPC ? "there are too many mounts; see sysctl fs.mount-max"
                                               : strerror((int)report.error);
  if (report.at < orders->count) {
    fail(why, "cannot mount %s: %s", orders->items[report.at].target, cause);
  } else {
    fail(why, "cannot change the sandbox's mounts: %s", cause);
  }
  if (failed) {
    *failed = report.at;
  }
  errno = (int)report.error;
  return false;
}

/* Gives os/remount.h the orders in its arguments, for remount_spec.lua. The first argument is a mount namespace. An
 * order starts with KIND=TARGET, and its other fields follow as NAME=VALUE. */
#include "base/text.h"
#include "os/remount.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void set_field(struct mount_order *order, const char *name, const char *value) {
  struct stat info;
  order->source = text_equal(name, "source") ? value : order->source;
  order->within = text_equal(name, "within") ? value : order->within;
  order->inner = text_equal(name, "inner") ? strtoul(value, NULL, 10) : order->inner;
  order->in_place |= text_equal(name, "in_place");
  if (text_equal(name, "expect") && stat(value, &info) == 0) {
    order->device = info.st_dev;
    order->inode = info.st_ino;
  }
}

int main(int argc, char **argv) {
  static struct mount_order items[64];
  struct mount_orders orders = {items};
  for (int i = 2; i < argc && orders.count < COUNT_OF(items); i++) {
    char *value = argv[i];
    const char *name = strsep(&value, "=");
    int kind = text_index(WORDS("read", "write", "device", "mask", "empty", "private", "link", "pin", "keep"), name);
    if (kind >= 0) {
      items[orders.count++] = (struct mount_order){(enum mount_kind)kind, value};
    } else if (orders.count > 0) {
      set_field(&items[orders.count - 1], name, value);
    }
  }
  struct failure why;
  size_t failed = 0;
  bool done = argc > 1 && remount(open(argv[1], O_RDONLY | O_CLOEXEC), &orders, &failed, &why);
  if (!done && argc > 1) {
    (void)printf("%zu: %s\n", failed, why.message);
  }
  return !done;
}

#include "os/platform.h"

#include "base/text.h"

#include <sys/utsname.h>

bool platform_is_linux(void) {
  static enum { UNKNOWN, LINUX, OTHER } kernel;
  struct utsname system;
  if (kernel == UNKNOWN) {
    kernel = uname(&system) == 0 && text_equal(system.sysname, "Linux") ? LINUX : OTHER;
  }
  return kernel == LINUX;
}

#include "sandbox/mounts/reach.h"

#include "os/descriptor.h"
#include "os/file.h"
#include "os/remount.h"

#include <sys/stat.h>

static bool given_up;

/* Without a /proc of its own enter cannot hand its namespace over, and that of a set-user-id bwrap is root's. */
bool mounts_seem_changeable(const struct choice *choice) {
  struct stat program;
  return choice->builtin == &bwrap_backend && !choice->reduced && remount_is_possible() &&
         stat(choice->program, &program) == 0 && !(program.st_mode & S_ISUID);
}

bool mounts_can_change(const struct choice *choice) {
  return !given_up && mounts_seem_changeable(choice);
}

void mounts_give_up(void) {
  given_up = true;
}

bool backend_is_script(const struct choice *choice) {
  cleanup_fd int program = file_open_regular(choice->program, O_RDONLY);
  char start[2];
  return program >= 0 && descriptor_read_all(program, start, sizeof start) && memcmp(start, "#!", sizeof start) == 0;
}

/* A backend mounts by name, and follows links. One that another command has put on the way, since the Plan was made or
 * in a volume, would bring in something else or leave a guard beside its place. The kernel's table shows both. */
#include "inside/enter.h"

#include "base/path.h"
#include "os/mount_table.h"

#include <errno.h>
#include <sys/stat.h>

static const struct mount *last_at(const struct mount_table *table, const char *place) {
  const struct mount *found = NULL;
  list_each(mount, table) {
    found = text_equal(mount->place, place) ? mount : found;
  }
  return found;
}

static bool shows_what_it_covers(struct arena *arena, const struct mount_table *table, const struct mount *top) {
  list_each(parent, table) {
    const char *rest = text_equal(parent->id, top->parent) ? text_after(top->place, parent->place) : NULL;
    if (rest) {
      return text_equal(parent->device, top->device) &&
             text_equal(path_simplify(arena, text_format(arena, "%s/%s", parent->root, rest)), top->root);
    }
  }
  return false;
}

void confirm_mounts(struct arena *arena, const struct options *options) {
  struct mount_table table = {0};
  struct failure why;
  if (options->mounted.count + options->rebound.count > 0 && !mount_table_read(arena, &table, &why)) {
    errno = 0;
    refuse("%s", why.message);
  }
  const struct strings *both[] = {&options->mounted, &options->rebound};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    list_each(place, both[i]) {
      const struct mount *mount = last_at(&table, *place);
      if (!mount || (both[i] == &options->rebound && !shows_what_it_covers(arena, &table, mount))) {
        errno = 0;
        refuse("the backend did not confine the command: the mount for %s went astray", *place);
      }
    }
  }
}

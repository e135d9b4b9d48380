/* A backend mounts by name, and follows links. One that another command has put on the way, since the Plan was made or
 * in a volume, would bring in something else or leave a guard beside its place. The kernel's table shows both. */
#include "enter/enter.h"

#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_TABLE = 64 << 20 };

struct mount {
  const char *id, *parent, *device;
  const char *root; /* what is mounted, as a path in its file system */
  const char *place;
};

struct table {
  struct mount *items;
  size_t count, capacity;
};

/* The table has a space as \040. */
static const char *unescape(struct arena *arena, const char *field) {
  char *plain = text_copy(arena, field), *end = plain;
  while (*field) {
    bool escaped = *field == '\\' && strspn(field + 1, "01234567") >= 3;
    *end++ = (char)(escaped ? strtol(text_slice(arena, field + 1, 3), NULL, 8) : *field);
    field += escaped ? 4 : 1;
  }
  *end = '\0';
  return plain;
}

static struct table read_table(struct arena *arena) {
  struct buffer text = {.arena = arena};
  struct table table = {0};
  if (!file_read("/proc/self/mountinfo", LARGEST_TABLE, &text)) {
    refuse("cannot read the table of mounts");
  }
  struct strings lines = text_split(arena, buffer_text(&text), '\n');
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, ' ');
    const char *const *field = fields.items;
    if (fields.count > 4) {
      list_push(arena, &table,
                (struct mount){field[0], field[1], field[2], unescape(arena, field[3]), unescape(arena, field[4])});
    }
  }
  return table;
}

static const struct mount *last_at(const struct table *table, const char *place) {
  const struct mount *found = NULL;
  list_each(mount, table) {
    found = text_equal(mount->place, place) ? mount : found;
  }
  return found;
}

static bool shows_what_it_covers(struct arena *arena, const struct table *table, const struct mount *top) {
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
  struct table table = options->mounted.count + options->rebound.count > 0 ? read_table(arena) : (struct table){0};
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

int remove_links(const char *const *paths) {
  for (struct stat status; *paths; paths++) {
    if (lstat(*paths, &status) == 0 ? S_ISLNK(status.st_mode) && unlink(*paths) != 0 : errno != ENOENT) {
      refuse("cannot clear the way to %s", *paths);
    }
  }
  return 0;
}

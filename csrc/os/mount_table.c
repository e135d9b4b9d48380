#include "os/mount_table.h"

#include "os/descriptor.h"
#include "os/file.h"

#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_TABLE = 64 << 20 };

enum { FIELD_ID, FIELD_PARENT, FIELD_DEVICE, FIELD_ROOT, FIELD_PLACE, FIELD_OPTIONS };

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

bool mount_table_read(struct arena *arena, struct mount_table *table, struct failure *why) {
  cleanup_fd int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
  return fd >= 0 ? mount_table_read_from(arena, fd, table, why) : fail_errno(why, "cannot read the table of mounts");
}

bool mount_table_read_from(struct arena *arena, int fd, struct mount_table *table, struct failure *why) {
  struct buffer text = {.arena = arena};
  if (lseek(fd, 0, SEEK_SET) != 0 || !file_read_from(fd, LARGEST_TABLE, &text)) {
    return fail_errno(why, "cannot read the table of mounts");
  }
  struct strings lines = text_split(arena, buffer_text(&text), '\n');
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, ' ');
    const char *const *field = fields.items;
    if (fields.count > FIELD_OPTIONS) {
      list_push(arena, table,
                (struct mount){field[FIELD_ID], field[FIELD_PARENT], field[FIELD_DEVICE],
                               unescape(arena, field[FIELD_ROOT]), unescape(arena, field[FIELD_PLACE]),
                               text_after(field[FIELD_OPTIONS], "rw") != NULL});
    }
  }
  return true;
}

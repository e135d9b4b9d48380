#include "feature/aside/sharing.h"

#include "base/path.h"
#include "feature/aside/store.h"
#include "os/descriptor.h"

#include <stdio.h>
#include <unistd.h>

enum { DEEPEST = 64 };

/* Whatever fails here leaves two copies. */
static void share(struct arena *arena, struct spot older, struct spot newer, int depth) {
  static const char draft[] = INERT_PREFIX "shared";
  struct version theirs = spot_look(older), ours = spot_look(newer);
  if (is_directory(&theirs) && is_directory(&ours) && depth < DEEPEST) {
    cleanup_arena struct arena scratch = arena_scratch(arena);
    cleanup_fd int from = spot_open_directory(older), to = spot_open_directory(newer);
    struct directory entries = {0};
    (void)(from >= 0 && to >= 0 && directory_list_at(&scratch, to, &entries));
    list_each(entry, &entries) {
      share(&scratch, (struct spot){from, entry->name}, (struct spot){to, entry->name}, depth + 1);
    }
  } else if (theirs.form == FORM_FILE && ours.form == FORM_FILE && theirs.mode == ours.mode &&
             theirs.size == ours.size) {
    theirs = spot_sum(older, theirs);
    ours = spot_sum(newer, ours);
    if (contents_alike(&theirs, &ours) && linkat(older.parent, older.name, newer.parent, draft, 0) == 0) {
      (void)renameat(newer.parent, draft, newer.parent, newer.name);
      (void)unlinkat(newer.parent, draft, 0); /* it also stays if the two were one file already */
    }
  }
}

void share_with_previous(struct host *host, const struct value *records, long id) {
  const struct value *newer = NULL;
  for (size_t i = records->count; i-- > 0;) {
    const struct value *record = records->items[i].value;
    if (value_get_number(record, "id") == (double)id) {
      newer = record;
    } else if (newer && text_equal(value_get_string(record, "path"), value_get_string(newer, "path")) &&
               text_equal(value_get_string(record, "rule"), value_get_string(newer, "rule"))) {
      cleanup_fd int folder = spot_open_directory(spot_at(path_parent(host->arena, value_get_string(newer, "kept"))));
      share(host->arena, spot_at(value_get_string(record, "kept")),
            (struct spot){folder, path_name(value_get_string(newer, "kept"))}, 0);
      return;
    }
  }
}

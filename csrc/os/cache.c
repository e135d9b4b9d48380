#include "os/cache.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum { KEPT_SECONDS = 90 * DAY_SECONDS };

static void remove_unused(struct arena *arena, const char *root) {
  struct strings paths = directory_paths(arena, root, "", "");
  list_each(path, &paths) {
    struct stat status;
    if (lstat(*path, &status) == 0 && time(NULL) - status.st_mtime > KEPT_SECONDS) {
      (void)tree_remove(*path);
    }
  }
}

bool directory_keep(struct arena *arena, const char *directory, directory_filler *filler, const void *context,
                    struct failure *why) {
  if (utimensat(AT_FDCWD, directory, NULL, 0) == 0 || errno != ENOENT) {
    return true;
  }
  const char *root = path_parent(arena, directory);
  char *draft = text_format(arena, "%s/draft.XXXXXX", root);
  if (!directory_create(root, 0700) || !mkdtemp(draft)) {
    return fail_errno(why, "cannot write shims in %s", root);
  }
  remove_unused(arena, root);
  /* Another launch may have got there first. */
  bool written = filler(context, draft, why) && (rename(draft, directory) == 0 || errno == ENOTEMPTY ||
                                                 errno == EEXIST || fail_errno(why, "cannot write shims in %s", root));
  (void)tree_remove(draft);
  return written;
}

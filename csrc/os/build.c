#include "os/build.h"

#include "base/path.h"
#include "os/file.h"

#include <sys/stat.h>
#include <time.h>

static const char *find_newer(struct arena *arena, const char *directory, const struct timespec *built) {
  struct directory entries = {0};
  (void)directory_list(arena, directory, &entries); /* an installed copy has no sources, and is never stale */
  list_each(entry, &entries) {
    const char *path = path_join(arena, directory, entry->name), *newer = NULL;
    struct stat info;
    if (*entry->name == '.' || lstat(path, &info) != 0) {
      continue;
    }
    if (S_ISDIR(info.st_mode)) {
      newer = find_newer(arena, path, built);
    } else if ((text_ends_with(path, ".c") || text_ends_with(path, ".h")) && info.st_mtime <= time(NULL) + 3600) {
      bool later =
          info.st_mtime != built->tv_sec ? info.st_mtime > built->tv_sec : info.st_mtim.tv_nsec > built->tv_nsec;
      newer = later ? path : NULL;
    }
    if (newer) {
      return newer;
    }
  }
  return NULL;
}

const char *build_newer_source(struct arena *arena, const char *stamp, const char *directory) {
  struct stat built = {0};
  (void)stat(stamp, &built); /* with no stamp, everything is newer */
  return find_newer(arena, directory, &built.st_mtim);
}

#include "feature/aside/sight.h"

#include "base/path.h"

#include <limits.h>
#include <stdlib.h>

static size_t longest_holding(const struct strings *places, const char *path) {
  size_t longest = 0;
  list_each(place, places) {
    longest = path_contains(*place, path) && strlen(*place) > longest ? strlen(*place) : longest;
  }
  return longest;
}

bool names_unseen_objects(const void *context, struct arena *scratch, const char *path) {
  const struct baseline *baseline = context;
  char real[PATH_MAX];
  /* Also as text, since a command can turn a link of its own into a directory afterwards. */
  const char *readings[] = {path, path_simplify(scratch, path)};
  for (size_t i = 0; i < COUNT_OF(readings); i++) {
    if (realpath(readings[i], real) &&
        longest_holding(&baseline->unseen, real) > longest_holding(&baseline->seen, real)) {
      return true;
    }
  }
  return false;
}

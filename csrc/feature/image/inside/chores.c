/* enter's chores in a container, where the host cannot look or reach for itself. */
#include "inside/feature.h"

#include "base/path.h"
#include "feature/image/inside/mux.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "shell/deny.h"
#include "wire/shim_format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct inventory {
  struct arena *arena;
  const char *directory;
  struct strings names, wholly, copied;
  struct buffer list;
};

static const char *copy_out(struct inventory *self, const char *file) {
  bool known = strings_contain(&self->copied, file);
  strings_add_once(self->arena, &self->copied, file);
  const char *name = text_format(self->arena, "%d", text_index(self->copied.items, file));
  if (!known) {
    cleanup_fd int from = file_open_regular(file, O_RDONLY);
    cleanup_fd int to = open(path_join(self->arena, self->directory, name), O_WRONLY | O_CREAT | O_EXCL, 0500);
    if (from < 0 || to < 0 || !descriptor_copy(from, to)) {
      refuse("cannot copy %s out of the image", file);
    }
  }
  return name;
}

static void consider(struct inventory *self, const char *place, const char *name) {
  char file[PATH_MAX];
  struct stat status;
  if (!realpath(path_join(self->arena, place, name), file) || stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      access(file, X_OK) != 0) {
    return;
  }
  bool may_run = !strings_contain(&self->wholly, deny_program_name(self->arena, file));
  for (const char *const *word = WORDS(name, file, may_run ? copy_out(self, text_copy(self->arena, file)) : ""); *word;
       word++) {
    buffer_append(&self->list, *word, strlen(*word) + 1);
  }
}

/* Takes a directory for the answer, then places like PATH, names, and those that are denied whatever their arguments.
 * Names are joined by slashes. */
static int serve_inventory(struct arena *arena, const char *const *arguments) {
  struct inventory self = {arena, arguments[0], text_split(arena, arguments[2], '/'),
                           text_split(arena, arguments[3], '/'), .list.arena = arena};
  struct strings places = text_split(arena, arguments[1], ':');
  list_each(place, &places) {
    struct directory entries = {0};
    (void)directory_list(arena, *place, &entries); /* most images lack some */
    list_each(entry, &entries) {
      if (strings_contain(&self.names, deny_program_name(arena, entry->name))) {
        consider(&self, *place, entry->name);
      }
    }
  }
  if (!file_replace(arena, path_join(arena, self.directory, INVENTORY_LIST), buffer_text(&self.list),
                    self.list.length)) {
    refuse("cannot write the list of the image's programs");
  }
  return 0;
}

static int remove_links(const char *const *paths) {
  for (struct stat status; *paths; paths++) {
    if (lstat(*paths, &status) == 0 ? S_ISLNK(status.st_mode) && unlink(*paths) != 0 : errno != ENOENT) {
      refuse("cannot clear the way to %s", *paths);
    }
  }
  return 0;
}

static int take_over(struct arena *arena, int argc, char **argv) {
  const char *const *words = (const char *const *)argv;
  if (argc > 4 && text_equal(argv[1], MUX_OUTER)) {
    exit(mux_outer(arena, argv[2], words + 3));
  }
  if (argc == 6 && text_equal(argv[1], "--inventory")) {
    exit(serve_inventory(arena, words + 2));
  }
  if (argc > 2 && text_equal(argv[1], "--remove-links")) {
    exit(remove_links(words + 2));
  }
  if (argc != 5 || !text_equal(argv[1], MUX_INNER)) {
    return 0;
  }
  mux_inner(argv[2], argv[3]);
  enter_options.own_processes = true;
  return 3;
}

const struct inside_feature image_inside = {.take_over = take_over};

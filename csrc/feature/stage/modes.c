/* A command may leave directories that their owner cannot read or write. We open them up while we work, and write down
 * their modes first, so that the next process can put them back if we die. */
#include "feature/stage/stage.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char list_name[] = "modes";

struct lifted_mode *stage_lifted(const struct stage *stage, const char *path) {
  list_each(lifted, &stage->lifted) {
    if (text_equal(lifted->path, path)) {
      return lifted;
    }
  }
  return NULL;
}

static void remember(struct stage *stage, const char *path, unsigned mode) {
  struct lifted_mode *lifted = stage_lifted(stage, path);
  if (lifted) {
    lifted->mode = mode;
  } else {
    list_push(stage->arena, &stage->lifted, (struct lifted_mode){path, mode});
  }
}

void stage_defer_mode(struct stage *stage, const char *path, unsigned mode) {
  const char *line = text_format(stage->arena, "%o %s", mode, path);
  cleanup_fd int fd = openat(stage->directory, list_name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  (void)descriptor_write(fd, line, strlen(line) + 1); /* a full disk must not keep us from discarding */
  remember(stage, path, mode);
}

bool stage_lift(struct stage *stage, const char *path, unsigned rights) {
  struct spot spot = tree_spot(&stage->upper, path);
  struct version now = spot_look(spot);
  if (!is_directory(&now) || (now.mode & rights) == rights) {
    return true;
  }
  if (!stage->held) {
    errno = EACCES;
    return false;
  }
  if (!stage_lifted(stage, path)) {
    stage_defer_mode(stage, path, now.mode);
  }
  return spot_set_mode(spot, now.mode | rights);
}

static int deepest_first(const void *a, const void *b) {
  return path_compare(((const struct lifted_mode *)b)->path, ((const struct lifted_mode *)a)->path);
}

void stage_restore_modes(struct stage *stage) {
  stage->unfolded = NULL;
  if (!stage->lifted.items) {
    return;
  }
  qsort(stage->lifted.items, stage->lifted.count, sizeof *stage->lifted.items, deepest_first);
  list_each(lifted, &stage->lifted) {
    struct spot spot = tree_spot(&stage->upper, lifted->path);
    struct version now = spot_look(spot);
    if (is_directory(&now)) { /* lifting leaves the setgid bit alone, so that is not read back from the list */
      (void)spot_set_mode(spot, lifted->mode | (now.mode & S_ISGID)); /* at worst it is listed as a change of mode */
    }
  }
  stage->lifted.count = 0;
  (void)unlinkat(stage->directory, list_name, 0);
}

static void read_modes(struct stage *stage) {
  struct buffer text = {.arena = stage->arena};
  (void)file_read(stage_file(stage, list_name), SIZE_MAX, &text);
  for (size_t at = 0; at < text.length; at += strlen(text.bytes + at) + 1) {
    char *path = NULL;
    unsigned mode = strtoul(text.bytes + at, &path, 8) & 01777;
    if (*path == ' ' && path_is_plain(path + 1)) {
      remember(stage, path + 1, mode);
    }
  }
}

void stage_recover_modes(struct stage *stage) {
  read_modes(stage);
  stage_restore_modes(stage);
}

#include "feature/git/attempts.h"

#ifdef __linux__
#include "base/path.h"
#include "tree/tree.h"

#include <sys/inotify.h>
#include <unistd.h>

static unsigned long long stamp_at(const char *path) {
  return spot_look((struct spot){STDIN_FILENO, path}).stamp; /* an absolute name makes no use of the descriptor */
}

void attempts_watch(struct attempts *self, struct arena *arena, const char *path) {
  self->fd = self->fd < 0 ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : self->fd;
  int watch = self->fd < 0 ? -1 : inotify_add_watch(self->fd, path_parent(arena, path), IN_DELETE);
  if (watch >= 0) {
    list_push(arena, &self->files, (struct attempt){text_copy(arena, path), watch, stamp_at(path)});
  }
}

void attempts_read(struct attempts *self) {
  _Alignas(struct inotify_event) char events[4096];
  for (ssize_t length; self->fd >= 0 && (length = read(self->fd, events, sizeof events)) > 0;) {
    for (const char *at = events; at < events + length;) {
      const struct inotify_event *event = (const void *)at;
      at += sizeof *event + event->len;
      list_each(file, &self->files) {
        const char *rest =
            event->wd == file->watch && event->len ? text_after(event->name, path_name(file->path)) : NULL;
        file->made |= rest && text_equal(rest, ".lock");
      }
    }
  }
}

struct strings attempts_take(struct attempts *self, struct arena *scratch) {
  struct strings failed = {0};
  attempts_read(self);
  list_each(file, &self->files) {
    unsigned long long stamp = file->made ? stamp_at(file->path) : file->stamp;
    if (file->made && stamp == file->stamp) { /* or the lock was that of another sandbox, which has written it */
      list_push(scratch, &failed, file->path);
    }
    file->made = false;
    file->stamp = stamp;
  }
  return failed;
}

#else

void attempts_watch(struct attempts *self, struct arena *arena, const char *path) {
  (void)self, (void)arena, (void)path;
}

void attempts_read(struct attempts *self) {
  (void)self;
}

struct strings attempts_take(struct attempts *self, struct arena *scratch) {
  (void)self, (void)scratch;
  return (struct strings){0};
}

#endif

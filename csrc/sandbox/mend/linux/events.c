/* inotify does not say who did a thing, but it keeps the order. One save is one writing, so a second that comes before
 * the mount is back is in doubt. */
#include "sandbox/mend/linux/parts.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { LARGEST_DRAFT = 64 << 10, LONGEST_DRAFT_MS = 1000 };

static bool is_watched(const struct mender *self, int watch) {
  list_each(directory, &self->watched) {
    if ((*directory)->watch == watch) {
      return true;
    }
  }
  return false;
}

/* The same directory gives the same number, and no other ever does, whatever its inode's. */
bool events_watch(struct mender *self, struct place *directory) {
  int old = directory->watch;
  uint32_t flags = IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_ADD;
  directory->watch = inotify_add_watch(self->inotify, directory->path, directory->events | flags);
  /* Another user's directory that we cannot read is seldom changed, and is left to the rounds. */
  self->blind |= directory->watch < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP;
  if (old >= 0 && !is_watched(self, old)) {
    (void)inotify_rm_watch(self->inotify, old); /* it may have gone with its directory */
  }
  return directory->watch != old;
}

static struct draft *draft_named(struct mender *self, const struct place *directory, const char *name) {
  for (struct draft *draft = self->drafts; draft < self->drafts + DRAFTS; draft++) {
    if (draft->directory == directory && text_equal(draft->name, name)) {
      return draft;
    }
  }
  return NULL;
}

static void follow_draft(struct mender *self, const struct place *directory, const struct inotify_event *event) {
  struct draft *draft = draft_named(self, directory, event->name);
  if (event->mask & IN_CREATE) {
    draft = draft ? draft : &self->drafts[self->next_draft++ % DRAFTS];
    arena_release(&draft->copy.arena);
    *draft = (struct draft){directory, .made = clock_milliseconds()};
    (void)snprintf(draft->name, sizeof draft->name, "%s", event->name);
  } else if (draft && event->mask & (IN_MODIFY | IN_MOVED_TO)) {
    draft->stale = true;
    draft->copy.version = NULL;
  } else if (draft) {
    draft->closed |= (event->mask & IN_CLOSE_WRITE) != 0;
    draft->cookie = event->cookie;
  }
}

/* A command that tries all the time writes before we can read the renamed file. The copy counts only if the draft
 * still has its own name afterwards. */
void drafts_read(struct mender *self) {
  for (struct draft *draft = self->drafts; draft < self->drafts + DRAFTS; draft++) {
    struct stat info;
    const char *path = draft->stale && clock_milliseconds() - draft->made < LONGEST_DRAFT_MS
                           ? path_join(&self->scratch, draft->directory->path, draft->name)
                           : NULL;
    draft->stale = false;
    if (path && lstat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= LARGEST_DRAFT) {
      memory_take(self, &draft->copy, path, NULL);
      draft->outrun = lstat(path, &info) != 0;
      draft->copy.version = draft->outrun ? NULL : draft->copy.version;
    }
  }
}

static void take_draft(struct mender *self, struct exposure *exposure, uint32_t cookie, bool surely_hosts) {
  for (struct draft *draft = self->drafts; draft < self->drafts + DRAFTS; draft++) {
    if (draft->directory && draft->cookie == cookie) {
      exposure->owed += !draft->closed;
      exposure->readings -= draft->outrun;
      if (surely_hosts) {
        memory_move(&exposure->save, &draft->copy);
      }
      draft->directory = NULL;
      draft->stale = false;
    }
  }
}

static void on_name(struct mender *self, struct place *place, const struct inotify_event *event) {
  if (place->rule) {
    bool was_covered = !place->exposure && !place->absent_since;
    struct exposure *exposure = place_expose(self, place);
    exposure->lost = true;
    exposure->created |= event->mask & IN_CREATE || (event->mask & IN_MOVED_TO && !was_covered);
    if (event->mask & IN_MOVED_TO) {
      exposure->writings++;
      exposure->tampered |= place->lock_writings > 1;
      place->lock_writings = 0;
      take_draft(self, exposure, event->cookie, was_covered && !exposure->tampered);
    }
  }
  /* Renaming a directory sets its change time, which is truer than the time at which we hear of it. */
  struct stat info;
  long long since = file_clock();
  if (event->mask & IN_ISDIR && lstat(place->path, &info) == 0) {
    long long changed = info.st_ctim.tv_sec * 1000000000LL + info.st_ctim.tv_nsec;
    since = changed < since ? changed : since;
  }
  if (place->exposure && since < place->exposure->since) {
    place->exposure->since = since;
  }
  place_recheck(self, place, since);
}

static void on_contents(struct mender *self, struct place *place, uint32_t mask) {
  /* The old file is in sight while the kernel takes its mount away, which is before any event for the name. */
  if (!place->exposure && place->rule && place_is_secret(place) && mask & IN_CLOSE_NOWRITE &&
      cover_is_missing(self, place)) {
    (void)place_expose(self, place);
    place_recheck(self, place, 0);
  }
  struct exposure *exposure = place->exposure;
  if (!exposure && place->kept && mask & IN_CLOSE_WRITE) {
    place->edited = true;
    place_activate(self, place);
  } else if (exposure && mask & IN_CLOSE_WRITE) {
    exposure->dirty = false;
    exposure->owed > 0 ? exposure->owed-- : exposure->writings++;
  } else if (exposure) {
    exposure->dirty |= mask & IN_MODIFY && !exposure->owed;
    exposure->readings += mask & IN_CLOSE_NOWRITE && !(mask & IN_ISDIR);
  }
}

/* git writes NAME.lock once and renames it. A command can write there too, and would know the name. */
static void follow_lock(struct mender *self, const char *path, uint32_t mask) {
  struct place *place = mask & (IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE) && text_ends_with(path, ".lock")
                            ? place_find(self, text_slice(&self->scratch, path, strlen(path) - strlen(".lock")))
                            : NULL;
  if (place && place->kept && rule_has(place->rule, TRAIT_GIT_CONFIG)) {
    place->lock_writings = mask & IN_DELETE ? 0 : place->lock_writings + 1;
  }
}

static void on_event(struct mender *self, const struct place *directory, const struct inotify_event *event) {
  const char *path = path_join(&self->scratch, directory->path, event->name);
  struct place *place = event->mask & (IN_CREATE | IN_MOVED_TO) ? place_for_entry(self, path) : place_find(self, path);
  if (!place && event->mask & (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE) && !(event->mask & IN_ISDIR)) {
    place = place_for_env_file(self, path);
  }
  if (place && (event->mask & NAME_EVENTS || (place_is_new_env_file(place) && event->mask & IN_CLOSE_WRITE &&
                                              !(place->exposure && place->exposure->covers)))) {
    on_name(self, place, event);
  } else if (place) {
    on_contents(self, place, event->mask);
  } else if (directory->events & IN_MODIFY && !(event->mask & (IN_ISDIR | IN_CLOSE_NOWRITE))) {
    follow_draft(self, directory, event);
    follow_lock(self, path, event->mask);
  }
}

/* It stops after a whole queue, or a command could keep us reading. */
void events_read(struct mender *self) {
  alignas(struct inotify_event) static char bytes[8192];
  for (int left = 128; left > 0; left--) {
    ssize_t length = self->inotify < 0 ? 0 : read(self->inotify, bytes, sizeof bytes);
    const struct inotify_event *event;
    for (const char *at = bytes; length > 0 && at < bytes + length; at += sizeof *event + event->len) {
      event = (const void *)at;
      if (event->mask & IN_Q_OVERFLOW) {
        place_recheck(self, self->places.items, file_clock());
      }
      list_each(directory, &self->watched) {
        if ((*directory)->watch == event->wd && event->len > 0) {
          on_event(self, *directory, event);
        }
      }
    }
    if (length < (ssize_t)(sizeof bytes - sizeof *event - sizeof self->drafts->name)) {
      return;
    }
  }
}

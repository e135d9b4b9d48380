/* What a command may have done while a name was uncovered. */
#include "sandbox/mend/linux/parts.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "plan/explain.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_ENTRIES = 2000 };

struct findings {
  struct stat file;
  struct holders holders;
  bool asleep; /* no process in the sandbox has run since before it was uncovered */
  bool quiet;  /* or at least none has written anything */
  bool ripe;   /* there is no more waiting */
};

static long long changed_time(const struct stat *info) {
  return info->st_ctim.tv_sec * 1000000000LL + info->st_ctim.tv_nsec;
}

/* A file that a command wrote long ago can be renamed into place without a write. */
static bool is_newer_than(const char *path, long long time) {
  struct statx info;
  return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_TYPE, &info) == 0 && !S_ISLNK(info.stx_mode) &&
         (!(info.stx_mask & STATX_BTIME) || info.stx_btime.tv_sec * 1000000000LL + info.stx_btime.tv_nsec >= time);
}

static void weigh_activity(struct mender *self, const struct place *place, struct findings *found) {
  struct activity now =
      self->busy && !self->blind ? occupants_activity(&self->scratch, self->proc) : (struct activity){0};
  found->asleep = !self->busy || (now.running && now.running == self->before.running);
  found->quiet = found->asleep ||
                 (now.writing && now.writing == self->before.writing && is_newer_than(place->path, self->quiet_since));
}

/* Once for each call, however often the user saves. */
static void alarm_once(struct mender *self, struct place *place, const char *sequel) {
  if (!place->told) {
    place->told = self->has_told = true;
    mender_tell(REPORT_ALARM, text_format(&self->scratch, "%s was %s while the command ran (%s), and %s", place->path,
                                          place->region ? "replaced from outside" : "created or replaced",
                                          rule_describe(&self->scratch, place->rule), sequel));
  }
}

static void tell_of_stopping(struct mender *self, struct place *place) {
  place->told = false;
  alarm_once(self, place,
             "a process had a way past its new mount, through a directory that it had open or a mount namespace of its "
             "own. That process was killed.");
}

struct covering {
  struct mender *mender;
  const struct place *place;
};

static bool cover_copy(void *context, const char *path) {
  const struct covering *covering = context;
  struct mount_orders orders = cover_orders(covering->mender, covering->place, path);
  return covering->mender->remounter && remounter_apply(covering->mender->remounter, &orders);
}

/* We may hear of a save later than the editor does. */
static long long notes_since(const struct place *place) {
  const struct exposure *exposure = place->exposure;
  return exposure->save.version                         ? exposure->since
         : exposure->was_absent || !place->good.version ? exposure->since - LONGEST_SAVE_MS * 1000000LL
                                                        : place->good.taken;
}

static struct breach breach_of(const struct place *place) {
  const struct exposure *exposure = place->exposure;
  return (struct breach){place->path,
                         place->rule,
                         exposure->save.version ? exposure->save.version : place->good.version,
                         notes_since(place),
                         .has_save = exposure->save.version,
                         .was_absent = exposure->was_absent && !exposure->save.version,
                         .unwatched = exposure->unwatched};
}

static void call_restorer(struct mender *self, struct place *place, struct breach breach, bool renews) {
  struct strings alarms = {0};
  breach.cover = cover_copy;
  breach.context = &(struct covering){self, place};
  (renews ? self->restorer->renew : self->restorer->undo)(mender_host(self), self->plan, &breach, &alarms);
  list_each(alarm, &alarms) {
    mender_tell(REPORT_ALARM, *alarm);
  }
}

bool verdict_is_users(struct mender *self, struct place *place) {
  struct findings found = {0};
  struct breach breach = breach_of(place);
  if (place->exposure->lost && !place->exposure->doubted) {
    weigh_activity(self, place, &found);
  }
  return !self->busy || found.asleep || self->restorer->is_vouched(mender_host(self), &breach);
}

bool verdict_is_outsiders(struct mender *self, const struct place *place) {
  struct findings found = {0};
  weigh_activity(self, place, &found);
  return found.quiet;
}

static void note_entries(struct mender *self, struct exposure *exposure, const char *directory, size_t *seen) {
  struct directory entries = {0};
  (void)directory_list(&self->scratch, directory, &entries); /* it has gone again */
  for (size_t i = 0; i < entries.count && ++*seen <= MOST_ENTRIES; i++) {
    const char *path = path_join(&self->scratch, directory, entries.items[i].name);
    struct stat info;
    if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
      note_entries(self, exposure, path, seen);
    } else if (lstat(path, &info) == 0 && changed_time(&info) >= exposure->since) {
      strings_add_once(&exposure->arena, &exposure->entries, text_copy(&exposure->arena, path));
    }
  }
}

/* At once, since what comes later is the host's. */
void verdict_note_entries(struct mender *self, struct place *place) {
  struct directory entries = {0};
  if (place->kept) {
    note_entries(self, place->exposure, place->path, &(size_t){0});
  } else if (directory_list(&self->scratch, place->path, &entries) && entries.count > 0) {
    place->exposure->unwatched = true;
  }
}

/* The kernel grants a lease only while nobody has the file open for writing, or mapped. */
static bool has_writer(const char *path) {
  cleanup_fd int fd = file_open_regular(path, O_RDONLY | O_NOFOLLOW);
  return fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

static bool has_extra_writings(const struct place *place, const struct findings *found) {
  const struct exposure *exposure = place->exposure;
  return exposure->writings + exposure->dirty > exposure->covers || found->holders.written;
}

/* These return whether the matter is closed. */
static bool judge_secret(struct mender *self, struct place *place, const struct findings *found) {
  const struct exposure *exposure = place->exposure;
  if (place_is_secret(place) && !found->quiet && has_extra_writings(place, found)) {
    alarm_once(self, place, "was in sight for a moment before it was hidden again. It may have been read or changed.");
  } else if (place_is_secret(place) && !found->asleep &&
             (exposure->readings > 0 || exposure->unwatched || exposure->nested || found->holders.any)) {
    alarm_once(self, place, "was in sight for a moment before it was hidden again. It may have been read.");
  }
  return true;
}

static bool judge_directory(struct mender *self, struct place *place, const struct findings *found) {
  struct exposure *exposure = place->exposure;
  struct breach breach = breach_of(place);
  breach.entries = &exposure->entries;
  if (exposure->entries.count > 0 && !(exposure->was_absent ? found->asleep : found->quiet)) {
    if (!found->ripe) {
      return false;
    }
    call_restorer(self, place, breach, false);
  }
  memory_take(self, &place->good, place->path, place->rule);
  return true;
}

static bool is_touched(const struct place *place, const struct findings *found) {
  const struct exposure *exposure = place->exposure;
  if (exposure->was_absent || exposure->tampered) {
    return exposure->tampered || !found->asleep;
  }
  return !found->quiet &&
         (has_extra_writings(place, found) || (exposure->unwatched && changed_time(&found->file) >= exposure->since));
}

/* `copy` was taken before the last events were read, so they tell whether it is whole and the host's alone. */
static bool judge_file(struct mender *self, struct place *place, const struct findings *found, struct memory *copy,
                       bool open) {
  struct exposure *exposure = place->exposure;
  bool touched = is_touched(place, found);
  bool reachable = found->holders.any || (found->file.st_nlink > 1 && !found->asleep);
  bool whole = !open || (exposure->writings >= exposure->covers && !exposure->dirty && !exposure->owed);
  if (!touched && !reachable && open) {
    return false; /* the host is still writing */
  }
  bool urgent = touched ? exposure->save.version != NULL : !reachable || (whole && found->holders.writing);
  if (!urgent && !found->ripe) {
    if (!touched && whole) {
      memory_move(&exposure->save, copy);
    }
    return false;
  }
  if (reachable && !place->due) {
    struct breach breach = breach_of(place);
    breach.version = copy->version;
    call_restorer(self, place, breach, true);
  }
  if (touched) {
    call_restorer(self, place, breach_of(place), false);
    place->edited = true; /* what is there now is remembered once it is seen to be covered */
    if (exposure->save.version) {
      memory_move(&place->good, &exposure->save);
    }
    return true;
  }
  if (!found->quiet && (exposure->created || exposure->unwatched)) {
    place->unsure_since = notes_since(place);
    self->has_told = true;
  }
  memory_move(&place->good, copy);
  return true;
}

static void search_sandbox(struct mender *self, struct place *place, struct findings *found) {
  struct quarry quarry = {place->path, &found->file, place->access != ACCESS_READ};
  struct mount_orders orders = cover_orders(self, place, place->path);
  bool directory = S_ISDIR(found->file.st_mode);
  if (!self->busy || S_ISLNK(found->file.st_mode)) {
    return;
  }
  struct nesting nesting = occupants_cover_nested(&self->scratch, self->proc, MENDER_NAMESPACE, &quarry, &orders);
  place->exposure->nested |= nesting.exposed;
  /* A file can be taken from under a descriptor, and a directory cannot. Most who are in one are passing through. */
  if (orders.count == 1) {
    found->holders = occupants_holding(&self->scratch, self->proc, &quarry, directory && found->ripe);
  }
  if (nesting.stopped || (directory && found->ripe && found->holders.any)) {
    tell_of_stopping(self, place);
  }
}

void verdict_reach(struct mender *self, struct place *place, bool last) {
  struct findings found = {.ripe = last || clock_milliseconds() >= place->exposure->deadline};
  struct memory copy = {0};
  if (lstat(place->path, &found.file) != 0) {
    place_recheck(self, place, 0);
    return;
  }
  bool directory = S_ISDIR(found.file.st_mode), is_kept_file = place->kept && !directory;
  search_sandbox(self, place, &found);
  bool open = is_kept_file && self->busy && has_writer(place->path);
  if (is_kept_file) {
    memory_take(self, &copy, place->path, place->rule);
  }
  events_read(self);
  weigh_activity(self, place, &found);
  /* A host that never pauses must not put an undoing off for ever. */
  bool current = !place->due || (is_kept_file && found.ripe && is_touched(place, &found));
  bool closed = current && !(directory && found.holders.any && !found.ripe) &&
                (is_kept_file  ? judge_file(self, place, &found, &copy, open)
                 : place->kept ? judge_directory(self, place, &found)
                               : judge_secret(self, place, &found));
  arena_release(&copy.arena);
  if (!closed) {
    return;
  }
  if (place->awaited && self->busy) {
    self->restorer->adopt(mender_host(self), self->plan, place->path);
  }
  place->awaited = false;
  place_close(place);
  if (S_ISLNK(found.file.st_mode)) {
    cover_link_target(self, place);
  }
}

void verdict_on_lifted(struct mender *self, bool end) {
  for (size_t i = 0; !self->remounter && i < self->places.count; i++) {
    struct place *place = &self->places.items[i];
    if (place->lifted && (end || rule_has(place->rule, TRAIT_GIT_CONFIG))) {
      call_restorer(self, place,
                    (struct breach){place->path, place->rule, place->good.version, place->good.taken, .lifted = true},
                    false);
    }
    if (place->lifted && end) {
      alarm_once(self, place,
                 "that lifted its protection until the command ended. Check that it holds only what you put there.");
    }
  }
}

void verdict_sum_up(struct mender *self) {
  verdict_on_lifted(self, true);
  for (size_t i = 0; self->has_told && i < self->places.count; i++) {
    struct place *place = &self->places.items[i];
    struct breach breach = {place->path, place->rule, .since = place->unsure_since};
    if (place->unsure_since && !self->restorer->is_vouched(mender_host(self), &breach)) {
      alarm_once(self, place,
                 "was protected again at once. A command was at work in that moment, so check that it holds only what "
                 "you put there.");
    }
    place->unsure_since = place->told = false;
  }
  self->has_told = false;
}

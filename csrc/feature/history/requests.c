/* What the recorder does for its guests. protocol.h has the frames. */
#include "feature/history/recorder.h"

#include "base/path.h"
#include "feature/history/protocol.h"
#include "os/descriptor.h"
#include "sandbox/lasting/claim.h"
#include "sandbox/lasting/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
  LOCK_WAIT_MS = 10000, /* for a recorder that is ending, or one on another machine */
  PROGRESS_MS = 1000,
  HEARTBEAT_MS = 1000,
  SWEEP_EVERY_MS = 2000, /* where not everything is heard; and never more than this part of the time: */
  SWEEP_PART = 20,
  LONGEST_ENDING_MS = 10000,
  LEAST_FREE_BYTES = 1 << 20,
  DRIFT_PART = 16, /* of the catalog's size, from which on it is written again */
  LEAST_DRIFT = 64,
};

void recorder_reply(const struct recorder *self, const struct guest *guest, struct frame frame,
                    const char *const *words) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct strings list = {0};
  strings_extend(&scratch, &list, words);
  (void)(guest->socket < 0 || holder_send(&scratch, guest->socket, frame, &list)); /* its going is noticed anyway */
}

void recorder_beat(struct recorder *self, long long now) {
  if (self->ledger.authors && now >= self->next_heartbeat) {
    self->next_heartbeat = now + HEARTBEAT_MS;
    (void)futimens(self->ledger.running, NULL); /* after a crash, this tells how long the call ran */
  }
}

void recorder_progress(void *context, size_t done, size_t total) {
  struct recorder *self = context;
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  long long now = clock_milliseconds();
  recorder_beat(self, now);
  if (self->asking && now >= self->next_progress) {
    self->next_progress = now + PROGRESS_MS;
    recorder_reply(self, self->asking, (struct frame){RECORDER_PROGRESS},
                   WORDS(total ? text_format(&scratch, "keeping files for undo: %zu of %zu", done, total)
                               : text_format(&scratch, "looking for files to keep for undo: %zu so far", done)));
  }
}

static bool open_store(struct recorder *self, struct failure *why) {
  struct ledger *ledger = &self->ledger;
  const char *running = path_join(self->arena, self->path, RUNNING_FILE);
  if (!directory_create(self->path, 0700) ||
      (ledger->running = open(running, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0) {
    return fail_errno(why, "cannot write the history in %s", self->path);
  }
  for (long long deadline = clock_milliseconds() + LOCK_WAIT_MS; flock(ledger->running, LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) {
      return fail_errno(why, "cannot lock the history in %s", self->path);
    }
    if (clock_milliseconds() > deadline) {
      return fail(why, "the history in %s is in use on another machine, or in a container", self->path);
    }
    (void)poll(NULL, 0, 1);
  }
  if (!store_open(&ledger->store, self->arena, self->path, true, why)) {
    return false;
  }
  store_tidy(&ledger->store);
  watches_open(&ledger->watches, &ledger->store.catalog);
  catalog_mark_stale(ledger->store.catalog.root);
  return self->opened = true;
}

static bool read_terms(struct author *author, const struct strings *words, unsigned flags) {
  const char **word = words->items;
  size_t patterns = words->count >= BEGIN_WORD_COUNT ? strtoul(word[WORD_EXCLUDE_COUNT], NULL, 10) : 0;
  size_t masked = words->count >= BEGIN_WORD_COUNT ? strtoul(word[WORD_MASKED_COUNT], NULL, 10) : 0;
  if (words->count < BEGIN_WORD_COUNT || patterns > words->count - BEGIN_WORD_COUNT ||
      masked > words->count - BEGIN_WORD_COUNT - patterns) {
    return false;
  }
  author->terms.masked = (struct strings){word + words->count - masked, masked};
  long long steps_from = strtoll(word[WORD_STEPS_FROM], NULL, 10);
  author->terms.bounds = (struct bounds){strtoull(word[WORD_DAYS], NULL, 10), strtoull(word[WORD_SIZE], NULL, 10)};
  author->terms.coverage =
      (struct coverage){word[WORD_WORKSPACE],
                        {word + BEGIN_WORD_COUNT, patterns},
                        {word + BEGIN_WORD_COUNT + patterns, words->count - BEGIN_WORD_COUNT - patterns - masked},
                        word[WORD_INDEX],
                        word[WORD_PREFIX],
                        author->terms.bounds.size};
  author->cause = word[WORD_CAUSE];
  author->confined = flags & BEGIN_CONFINED;
  author->entry = author->last_entry = strtol(word[WORD_ENTRY], NULL, 10);
  author->steps_from = steps_from < 0 ? -1 : clock_milliseconds() + steps_from;
  return true;
}

static void activate(struct recorder *self, struct guest *guest) {
  guest->author.next = self->ledger.authors;
  self->ledger.authors = &guest->author;
  guest->active = true;
}

static void deactivate(struct recorder *self, struct guest *guest) {
  for (struct author **link = &self->ledger.authors; *link; link = &(*link)->next) {
    if (*link == &guest->author) {
      *link = guest->author.next;
      break;
    }
  }
  guest->active = false;
  self->idle_since = clock_milliseconds();
}

static bool cut(struct recorder *self, struct cut what, struct failure *why) {
  long long began = clock_milliseconds();
  bool done = ledger_cut(&self->ledger, what, why);
  long long now = clock_milliseconds();
  self->first_heard = 0;
  self->next_listen = now + LISTEN_EVERY_MS;
  self->next_sweep = now + MAX(SWEEP_EVERY_MS, (now - began) * SWEEP_PART);
  return done;
}

static bool has_room(const struct recorder *self, struct failure *why) {
  struct statvfs info;
  return fstatvfs(self->ledger.running, &info) != 0 || info.f_blocks == 0 ||
         (uint64_t)info.f_bavail * info.f_frsize >= LEAST_FREE_BYTES ||
         fail(why, "the disk that holds %s is full; make room there", self->path);
}

static bool begin(struct recorder *self, struct guest *guest, unsigned flags, const struct strings *words,
                  struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct ledger *ledger = &self->ledger;
  const struct terms *terms = &guest->author.terms;
  if (!read_terms(&guest->author, words, flags)) {
    return fail(why, "another version is recording this project; close its sandboxes with `flemma-sandbox stop`");
  }
  if (!self->opened) {
    if (!open_store(self, why) || (!(flags & BEGIN_RESUMES) && !ledger_recover(ledger, terms, why))) {
      return false;
    }
    store_note_days(&ledger->store, terms->bounds.days);
  } else if (flags & BEGIN_THOROUGH) {
    catalog_mark_stale(ledger->store.catalog.root);
  }
  if (flags & BEGIN_RESUMES) {
    activate(self, guest);
  }
  if (!cut(self, (struct cut){terms, ledger_author(ledger)}, why)) {
    return false;
  }
  if (!(flags & (BEGIN_RESUMES | BEGIN_LOOKS))) {
    activate(self, guest);
  }
  int holder = watch_process((int)strtol(words->items[WORD_HOLDER], NULL, 10));
  if (holder >= 0) {
    descriptor_close(&self->holder);
    self->holder = holder;
    self->idle_ms = (long long)(strtod(words->items[WORD_IDLE], NULL) * 1000);
  }
  if (!ledger_note_author(ledger, why) || (guest->active && !has_room(self, why))) {
    return false;
  }
  bool names = flags & BEGIN_NAMES && !(flags & BEGIN_RESUMES);
  recorder_reply(self, guest, (struct frame){RECORDER_DONE},
                 WORDS(names ? ledger_name_gaps(ledger, &scratch, &terms->coverage, flags & BEGIN_REMINDS) : ""));
  return true;
}

/* While a guest waits, so that nothing is written once its run has ended. The history is whole without either. */
static void tidy(struct recorder *self, struct bounds bounds) {
  struct store *store = &self->ledger.store;
  struct failure unused;
  if (store->drift > LEAST_DRIFT + store->catalog.count / DRIFT_PART) {
    (void)store_save_catalog(store, &unused);
  }
  self->over |= !store_prune(store, bounds, &unused);
}

static bool end(struct recorder *self, struct guest *guest, bool finished, struct failure *why) {
  struct author *author = &guest->author, *foremost = ledger_author(&self->ledger);
  struct arena *arena = &author->terms.arena;
  struct author *whose = author_is_stepping(author) && !author_is_stepping(foremost) ? foremost : author;
  if (!cut(self, (struct cut){&author->terms, whose, finished && whose == author}, why)) {
    return false;
  }
  deactivate(self, guest);
  if (!ledger_note_author(&self->ledger, why)) {
    return false;
  }
  tidy(self, author->terms.bounds);
  const struct summary *summary = &author->summary;
  const char *text = summary_text(arena, summary, false);
  bool much = !self->over &&
              summary_deleted_much(summary, ledger_count_files(&self->ledger, summary->files[KIND_DELETED].count + 1));
  recorder_reply(self, guest, (struct frame){RECORDER_DONE, .number = (int32_t)author->entry_count},
                 WORDS(author->last_entry ? entry_id(arena, author->last_entry) : "", text ? text : "", much ? "1" : "",
                       summary->lost.count > 0 ? names_text(arena, &summary->lost, "paths") : ""));
  return true;
}

void recorder_end_for(struct recorder *self, struct guest *guest) {
  self->over |= !end(self, guest, false, &(struct failure){0}); /* the next recorder finds its note */
  deactivate(self, guest);
}

void recorder_step(struct recorder *self, struct author *author) {
  if (cut(self, (struct cut){&author->terms, author}, &(struct failure){0})) {
    tidy(self, author->terms.bounds);
  } else {
    self->over = true; /* its guest starts another */
  }
}

static void tell_landmarks(struct recorder *self, const struct guest *guest) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct landmark_paths found = ledger_landmarks(&self->ledger, &scratch, guest->author.terms.coverage.workspace);
  struct frame frame = {RECORDER_DONE, .number = (int32_t)found.marked.count};
  strings_extend(&scratch, &found.marked, found.unknown.items);
  recorder_reply(self, guest, frame, found.marked.items);
}

static bool take_save(struct recorder *self, const char *path, struct failure *why) {
  struct author *author = ledger_author(&self->ledger);
  const char *rest = author ? text_after(path, author->terms.coverage.workspace) : NULL;
  return !rest || *rest != '/' || cut(self, (struct cut){&author->terms, author, .saved = rest + 1}, why);
}

/* Its history has been deleted, so the guest is to start another recorder. */
static bool is_orphaned(const struct recorder *self) {
  struct stat info;
  return self->opened && fstat(self->ledger.running, &info) == 0 && info.st_nlink == 0;
}

void recorder_hear(struct recorder *self, struct guest *guest) {
  struct reply heard;
  struct failure why;
  bool going = true, received = holder_receive(&guest->author.terms.arena, guest->socket, &heard);
  uint32_t kind = received ? heard.frame.kind : 0;
  self->asking = guest;
  self->next_progress = clock_milliseconds() + PROGRESS_MS;
  if (kind == HOLDER_HELLO && descriptors_same_file(heard.fds[0], KEY_FD)) {
    guest->greeted = true;
  } else if (kind == RECORDER_BEGIN && guest->greeted && !guest->author.cause) {
    guest->lifeline = heard.fds[0];
    heard.fds[0] = -1;
    self->over = is_orphaned(self);
    going = self->over || begin(self, guest, (unsigned)heard.frame.number, &heard.words, &why);
  } else if (kind == RECORDER_END && guest->active) {
    going = end(self, guest, !heard.frame.number, &why);
  } else if (kind == RECORDER_LANDMARKS && guest->active) {
    tell_landmarks(self, guest);
  } else if (kind == RECORDER_SAVED && guest->greeted) {
    self->asking = NULL;
    going = take_save(self, heard.text, &why);
  } else {
    descriptor_close(&guest->socket);
    guest->give_up = clock_milliseconds() + (guest->lifeline < 0 ? 0 : LONGEST_ENDING_MS);
  }
  for (size_t i = 0; received && i < COUNT_OF(heard.fds); i++) {
    descriptor_close(&heard.fds[i]);
  }
  if (!going) {
    if (kind == RECORDER_BEGIN && guest->active && !(heard.frame.number & BEGIN_RESUMES)) {
      deactivate(self, guest);
      (void)ledger_note_author(&self->ledger, &(struct failure){0});
    }
    self->over = true;
    name_release(self->link);
    recorder_reply(self, guest, (struct frame){RECORDER_FAILED}, WORDS(why.message));
  }
  self->asking = NULL;
}

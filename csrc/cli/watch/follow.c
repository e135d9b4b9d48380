#include "cli/watch/watch.h"

#include "config/json_read.h"
#include "host/conversation.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "report/page.h"
#include "sandbox/event.h"
#include "sandbox/lasting/allow.h"
#include "sandbox/lasting/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/inotify.h>
#endif

enum { MOST_ITEMS = 200, LOOK_AGAIN_MS = 1000 };
enum { INPUT, WAKE, NAMES, FIRST_SOURCE };

static void forget_item(struct watcher *self, struct item **link) {
  struct item *item = *link;
  *link = item->next;
  self->shown = self->shown == item ? NULL : self->shown;
  arena_release(&item->arena);
  free(item);
}

static void withdraw(struct watcher *self, struct item *item, const char *fate) {
  if (item->open) {
    item->open = false;
    item->fate = fate;
    if (self->face->on_withdrawn) {
      self->face->on_withdrawn(self, item);
    }
  }
}

static bool says_the_same(const struct item *a, const struct item *b) {
  return a->holder == b->holder && a->question == b->question && value_get(a->record, "target") &&
         text_equal(page_field(a->record, "kind"), page_field(b->record, "kind")) &&
         text_equal(page_field(a->record, "target"), page_field(b->record, "target")) &&
         text_equal(page_field(a->record, "offer"), page_field(b->record, "offer"));
}

/* A flood of refusals pushes out neither a question nor what the user is looking at. */
static void keep_item(struct watcher *self, struct item *item) {
  struct item **link = &self->items, **expendable = NULL;
  size_t count = 0;
  for (; *link; link = &(*link)->next, count++) {
    if ((*link)->open && says_the_same(*link, item)) {
      item->id = (*link)->id; /* so that it stays chosen */
      item->next = (*link)->next;
      (*link)->next = item;
      forget_item(self, link);
      break;
    }
    bool needed = *link == self->shown || ((*link)->open && (*link)->question);
    expendable = expendable || needed ? expendable : link;
  }
  *link = item;
  item->id = item->id ? item->id : ++self->last_id;
  value_set_number(&item->arena, item->record, "id", item->id);
  if (count >= MOST_ITEMS && expendable && !item->next) {
    forget_item(self, expendable);
  }
  if (self->face->on_item) {
    self->face->on_item(self, item);
  }
}

static void take_news(struct watcher *self, const struct source *source, const struct reply *reply) {
  const struct value *record = NULL;
  struct item *item = malloc(sizeof *item);
  if (!item) {
    return;
  }
  *item = (struct item){arena_scratch(self->invocation->arena), .holder = source->holder};
  bool understood = json_read(&item->arena, reply->text, &record, NULL, &(struct failure){0}) && value_is_map(record);
  item->question = (int)reply->frame.call;
  if (!understood || text_equal(page_field(record, "kind"), "withdrawn")) {
    for (struct item *each = self->items; each && item->question; each = each->next) {
      if (each->holder == source->holder && each->question == item->question) {
        withdraw(self, each, "no longer asked");
      }
    }
    forget_item(self, &item);
    return;
  }
  item->record = value_copy(&item->arena, record);
  item->deadline = clock_milliseconds() + (long long)value_get_number(record, "milliseconds");
  item->open = item->question || value_get(record, "offer");
  keep_item(self, item);
}

/* What it offered goes with it, or a key would grant that to whichever sandbox takes the name next. */
static void drop_source(struct watcher *self, struct source **link) {
  struct source *source = *link;
  for (struct item *item = self->items; item; item = item->next) {
    if (item->holder == source->holder) {
      withdraw(self, item, "its sandbox has closed");
    }
  }
  *link = source->next;
  descriptor_close(&source->fd);
  free(source);
}

static void add_source(struct watcher *self, struct host *host, const char *name) {
  int holder = name_holder(name_link(host, name)).pid;
  struct source **link = &self->sources;
  for (; *link; link = &(*link)->next) {
    if ((*link)->holder == holder) {
      return;
    }
  }
  struct frame request = {HOLDER_WATCH, .number = self->invocation->from_editor.count > 0 ? getppid() : 0};
  int fd = holder_connect(host->arena, name_link(host, name));
  if (fd < 0 || !holder_send(host->arena, fd, request, NULL) || !(*link = malloc(sizeof **link + strlen(name) + 1))) {
    descriptor_close(&fd);
    return;
  }
  **link = (struct source){NULL, fd, holder};
  memcpy((*link)->name, name, strlen(name) + 1);
}

/* Returns whether the descriptor will tell of the next new name. */
static bool await_names(int notices, const char *directory) {
#ifdef __linux__
  char chunk[4096];
  while (notices >= 0 && read(notices, chunk, sizeof chunk) > 0) {
  }
  return inotify_add_watch(notices, directory, IN_CREATE | IN_MOVE_SELF) >= 0;
#else
  (void)notices, (void)directory;
  return false;
#endif
}

/* Returns when to look again even if nothing is heard, or 0. */
static long long find_sources(struct watcher *self, struct host *host, int notices) {
  bool will_hear = await_names(notices, machine_directory(host, "sandboxes"));
  struct strings names = names_list(host);
  list_each(name, &names) {
    add_source(self, host, *name);
  }
  return will_hear ? 0 : clock_milliseconds() + LOOK_AGAIN_MS;
}

/* Returns when the next one expires, or 0. */
static long long expire_questions(struct watcher *self) {
  long long now = clock_milliseconds(), first = 0;
  for (struct item *item = self->items; item; item = item->next) {
    if (item->question && item->deadline <= now) {
      withdraw(self, item, "not answered in time");
    }
    first = item->question && item->open && (!first || item->deadline < first) ? item->deadline : first;
  }
  return first;
}

static int time_until(long long a, long long b) {
  long long first = a && (!b || a < b) ? a : b, now = clock_milliseconds();
  return !first ? -1 : first > now ? (int)(first - now) : 0;
}

/* Returns whether one has hung up, which it also does on a watcher that was suspended for too long. */
static bool hear_sources(struct watcher *self, struct arena *arena, const struct pollfd *event) {
  bool lost = false;
  for (struct source **link = &self->sources; *link; event++) {
    struct reply reply = {0};
    if (event->revents && (!holder_receive(arena, event->fd, &reply) || reply.frame.kind == HOLDER_REFUSED)) {
      drop_source(self, link);
      lost = true;
      continue;
    }
    if (reply.frame.kind == HOLDER_NEWS) {
      take_news(self, *link, &reply);
    }
    link = &(*link)->next;
  }
  return lost;
}

static bool take_turn(struct watcher *self, int notices, long long *look_at) {
  cleanup_arena struct arena scratch = arena_scratch(self->invocation->arena);
  if (*look_at && *look_at <= clock_milliseconds()) {
    *look_at = find_sources(self, host_new(&scratch, "/", self->invocation->program), notices);
  }
  long long expiry = expire_questions(self);
  if (self->face->before_wait) {
    self->face->before_wait(self);
  }
  LIST(struct pollfd) events = {0};
  const int own[FIRST_SOURCE] = {[INPUT] = self->input, [WAKE] = self->wake, [NAMES] = notices};
  for (size_t i = 0; i < FIRST_SOURCE; i++) {
    list_push(&scratch, &events, (struct pollfd){.fd = own[i], .events = POLLIN});
  }
  for (const struct source *source = self->sources; source; source = source->next) {
    list_push(&scratch, &events, (struct pollfd){.fd = source->fd, .events = POLLIN});
  }
  if (!self->ended && poll(events.items, events.count, time_until(*look_at, expiry)) < 0) {
    return errno == EINTR;
  }
  if (events.items[INPUT].revents) { /* first, so that a key means what was on the screen */
    self->face->on_input(self);
  }
  bool lost = hear_sources(self, &scratch, events.items + FIRST_SOURCE);
  if (events.items[NAMES].revents || (lost && !*look_at)) {
    *look_at = clock_milliseconds() + (events.items[NAMES].revents ? 0 : LOOK_AGAIN_MS);
  }
  return true;
}

int watch_run(struct watcher *self) {
  struct host *host = host_new(self->invocation->arena, "/", self->invocation->program);
#ifdef __linux__
  cleanup_fd int notices = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
#else
  int notices = -1;
#endif
  (void)directory_create(machine_directory(host, "sandboxes"), 0700); /* or it is looked for now and then */
  long long look_at = clock_milliseconds();
  bool well = true;
  while (well && !self->ended) {
    well = take_turn(self, notices, &look_at);
  }
  while (self->items) {
    forget_item(self, &self->items);
  }
  while (self->sources) {
    drop_source(self, &self->sources);
  }
  return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool answer(const struct watcher *self, const struct item *item, enum choice_of_key choice,
                   struct arena *arena) {
  static const char *const words[] = {
      [CHOSE_NO] = "no", [CHOSE_ALLOW] = "once", [CHOSE_BUFFER] = "buffer", [CHOSE_ALWAYS] = "project"};
  const char *word = words[choice];
  for (const struct source *source = self->sources; source; source = source->next) {
    if (source->holder == item->holder) {
      return holder_send(arena, source->fd, (struct frame){HOLDER_ANSWER, .number = item->question},
                         &(struct strings){&word, 1});
    }
  }
  return false;
}

static const char *grant(const struct watcher *self, const struct item *item, bool always, struct arena *arena,
                         struct failure *why) {
  struct host *host = host_new(arena, "/", self->invocation->program);
  struct evaluator evaluator = forking_evaluator(arena);
  const char *name = page_field(item->record, "sandbox");
  struct wish wish = {page_field(item->record, "offer"), .always = always, .offered = true,
                      .read_only = text_equal(page_field(item->record, "kind"), "read")};
  struct subject subject;
  struct allowance done;
  if (name_holder(name_link(host, name)).pid != item->holder) {
    fail(why, "The sandbox %s has closed.", name);
    return NULL;
  }
  if (*wish.text == '/' && !text_equal(walk_path(host, wish.text).node->path, wish.text)) {
    fail(why, "%s leads elsewhere by now, so it was not granted.", wish.text);
    return NULL;
  }
  return subject_named(host, &evaluator, name, &subject, why) && allow_grant(&subject, &evaluator, &wish, &done, why)
             ? done.text
             : NULL;
}

bool watch_choose(struct watcher *self, struct item *item, enum choice_of_key choice, struct arena *arena,
                  const char **said) {
  const char *target = page_field(item->record, "target");
  bool always = choice == CHOSE_ALWAYS, done = true;
  struct failure why;
  item->open = false;
  if (item->question) {
    done = answer(self, item, choice, arena);
    item->fate = !done                ? "its sandbox has closed"
                 : choice == CHOSE_NO ? "refused"
                 : always             ? "always allowed"
                                      : "allowed";
    *said = text_format(arena, "%s: %s.", target, item->fate);
  } else if (choice == CHOSE_NO) {
    item->fate = "dismissed";
    *said = "Nothing was granted.";
  } else {
    done = (*said = grant(self, item, always, arena, &why));
    item->fate = !done ? "not granted" : always ? "always granted" : "granted";
    *said = done ? *said : text_copy(arena, why.message);
  }
  return done;
}

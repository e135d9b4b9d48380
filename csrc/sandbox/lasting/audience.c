/* What a holder tells its calls and its watchers. */
#include "sandbox/lasting/holder.h"

#include "base/json.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum { MOST_KEPT = 16 }; /* besides open questions */

struct news {
  struct news *next;
  struct event event; /* its strings follow */
  long long when;
  time_t time;
  bool reported; /* a call will tell its editor */
  char texts[];
};

static const char *const kind_names[EVENT_KIND_COUNT] = {
    [EVENT_NOTE] = "note",         [EVENT_ALARM] = "alarm",         [EVENT_BLOCKED] = "network",
    [EVENT_QUESTION] = "question", [EVENT_WITHDRAWN] = "withdrawn", [EVENT_UNWRITABLE] = "write",
    [EVENT_UNREADABLE] = "read"};

static int editor_of(const struct holder *self) {
  const char *editor = self->terms ? terms_plan(self->terms)->host->editor : NULL;
  return editor ? (int)strtol(editor, NULL, 10) : 0;
}

static bool is_listening(const struct guest *guest) {
  return guest->state == GUEST_WATCHING && (!guest->editor || guest->editor == editor_of(guest->holder));
}

/* Nothing says which of them a connection came from. */
static const char *running_commands(const struct holder *self, struct arena *arena) {
  struct strings commands = {0};
  guests_each(guest, self) {
    strings_add(arena, &commands, guest->state == GUEST_INSIDE ? guest->command : NULL);
  }
  return strings_join(arena, &commands, ", or ");
}

static const char *describe(const struct holder *self, const struct news *news, bool earlier, struct arena *arena) {
  const struct event *event = &news->event;
  struct value *record = value_map(arena);
  struct stat offer;
  value_set_string(arena, record, "kind", kind_names[event->kind]);
  value_set_string(arena, record, "sandbox", self->name);
  value_set_string(arena, record, "workspace", self->terms ? terms_plan(self->terms)->workspace->path : NULL);
  value_set_number(arena, record, "time", (double)news->time);
  value_set_boolean(arena, record, "earlier", earlier);
  value_set_string(arena, record, event->kind == EVENT_NOTE || event->kind == EVENT_ALARM ? "text" : "target",
                   event->text);
  value_set_string(arena, record, "rule", event->rule);
  value_set_string(arena, record, "offer", event->cure);
  if (event->cure && *event->cure == '/') {
    value_set_boolean(arena, record, "directory", stat(event->cure, &offer) != 0 || S_ISDIR(offer.st_mode));
  }
  if (event->kind == EVENT_QUESTION) {
    value_set_string(arena, record, "command", running_commands(self, arena));
    value_set_number(arena, record, "milliseconds", (double)(news->when + ANSWER_MS - clock_milliseconds()));
  }
  return json_write_exact(arena, record);
}

static void pass_on(struct guest *guest, const struct news *news, bool earlier) {
  if (is_listening(guest) && !(guest->editor && news->reported)) {
    cleanup_arena struct arena scratch = arena_scratch(guest->holder->arena);
    guest_send(guest, (struct frame){HOLDER_NEWS, (uint32_t)news->event.question},
               describe(guest->holder, news, earlier, &scratch));
  }
}

static const char *copy_text(char **place, const char *text) {
  size_t size = text ? strlen(text) + 1 : 0;
  const char *copy = text ? memcpy(*place, text, size) : NULL;
  *place += size;
  return copy;
}

static struct news *news_of(const struct event *event, bool reported) {
  const char *text = event->text ? event->text : "";
  size_t size = strlen(text) + (event->rule ? strlen(event->rule) : 0) + (event->cure ? strlen(event->cure) : 0) + 3;
  struct news *news = malloc(sizeof *news + size);
  if (news) {
    *news = (struct news){NULL, *event, clock_milliseconds(), time(NULL), reported};
    char *place = news->texts;
    news->event.text = copy_text(&place, text);
    news->event.rule = copy_text(&place, event->rule);
    news->event.cure = copy_text(&place, event->cure);
  }
  return news;
}

static void drop(struct news **link) {
  struct news *news = *link;
  *link = news->next;
  free(news);
}

/* Drops what the next one repeats or settles, and what is too old. */
static void make_room(struct holder *self, const struct news *next) {
  const struct event *event = &next->event;
  struct news **oldest = NULL;
  size_t count = 0;
  for (struct news **link = &self->news, *each; (each = *link);) {
    bool asks = each->event.kind == EVENT_QUESTION;
    bool same = asks ? each->event.question == event->question
                     : each->event.kind == event->kind && text_equal(each->event.text, event->text);
    if (same || (asks && next->when - each->when >= ANSWER_MS)) {
      drop(link);
      continue;
    }
    oldest = oldest || asks ? oldest : link;
    count += !asks;
    link = &each->next;
  }
  if (count >= MOST_KEPT && !event->question) {
    drop(oldest);
  }
}

static void publish(struct holder *self, const struct event *event, bool reported) {
  struct news *news = kind_names[event->kind] ? news_of(event, reported) : NULL, **last = &self->news;
  if (!news) {
    return;
  }
  make_room(self, news);
  guests_each(guest, self) {
    pass_on(guest, news, false);
  }
  while (*last) {
    last = &(*last)->next;
  }
  if (event->kind != EVENT_WITHDRAWN) {
    *last = news;
  } else {
    free(news);
  }
}

void audience_relay(struct holder *self, const struct event *event) {
  publish(self, event, false);
}

void audience_admit(struct guest *watcher, int editor) {
  watcher->state = GUEST_WATCHING;
  watcher->editor = editor;
  for (const struct news *news = watcher->holder->news; news; news = news->next) {
    pass_on(watcher, news, true);
  }
}

void audience_forget(struct holder *self) {
  while (self->news) {
    drop(&self->news);
  }
}

/* Nothing says which call a connection came from, so the question goes to the latest that can ask. An editor's watcher
 * may still be on its way. */
static bool ask(struct holder *self, const struct event *event) {
  struct guest *asker = NULL;
  bool watched = editor_of(self) > 0 && kill(editor_of(self), 0) == 0;
  guests_each(guest, self) {
    asker = guest->state == GUEST_INSIDE && guest->flags & KNOCK_ASKS ? guest : asker;
    watched |= is_listening(guest);
  }
  if (asker) {
    guest_tell(asker, event);
  } else if (watched) {
    publish(self, event, false);
  }
  return asker || watched;
}

bool audience_hear(void *holder, const struct event *event) {
  struct holder *self = holder;
  bool reported = false;
  if (event->kind == EVENT_QUESTION) {
    return ask(self, event);
  }
  guests_each(guest, self) {
    bool opens = guest->state == GUEST_WAITING && self->phase == SANDBOX_OPENING;
    if (guest->state == GUEST_INSIDE || guest->state == GUEST_LEAVING || opens) {
      guest_tell(guest, event);
      reported |= guest->flags & KNOCK_ASKS && event->kind != EVENT_WITHDRAWN;
    }
  }
  publish(self, event, reported);
  return true;
}

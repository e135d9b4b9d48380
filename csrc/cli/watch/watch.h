/* `ps --watch`. follow.c keeps up with the holders, and takes answers back to them; screen.c and lines.c are the two
 * ways of showing that. */
#pragma once

#include "app/invocation.h"

/* Something that a sandbox has told. */
struct item {
  struct arena arena;
  struct item *next;
  struct value *record; /* as --json prints it */
  int id, holder;       /* the second is a process id */
  int question;         /* the holder's number for it; 0 unless it is one */
  long long deadline;   /* of a question */
  bool open;            /* it can be answered or granted */
  const char *fate;     /* what has become of it; or NULL */
};

struct source {
  struct source *next;
  int fd, holder;
  char name[];
};

enum choice_of_key { CHOSE_NO, CHOSE_ALLOW, CHOSE_BUFFER, CHOSE_ALWAYS };

struct watcher;

struct face {
  /* Each but the last may be NULL. */
  void (*on_item)(struct watcher *watch, struct item *item);
  void (*on_withdrawn)(struct watcher *watch, const struct item *item);
  void (*before_wait)(struct watcher *watch);
  void (*on_input)(struct watcher *watch);
};

struct watcher {
  const struct invocation *invocation;
  const struct face *face;
  int input;  /* -1 once it has ended */
  int wake;   /* that before_wait has to empty; or -1 */
  bool ended; /* set by the face */
  struct source *sources;
  struct item *items;       /* the oldest first */
  const struct item *shown; /* the one that is not to be forgotten; or NULL */
  int last_id;
};

/* follow.c */
/* Until the face ends it. Returns an exit status. */
int watch_run(struct watcher *self);
/* Answers a question or grants what a refusal offers. `said` gets a sentence on it, which is not yet inert. */
bool watch_choose(struct watcher *self, struct item *item, enum choice_of_key choice, struct arena *arena,
                  const char **said);

/* lines.c */
int watch_in_lines(const struct invocation *invocation);
/* "asks to reach example.com:443"; not yet inert. */
const char *item_summary(struct arena *arena, const struct item *item);
/* "make the whole directory /data writable", or NULL; likewise. */
const char *item_offer(struct arena *arena, const struct item *item);
const char *item_time(struct arena *arena, const struct item *item);

/* screen.c */
int watch_on_screen(const struct invocation *invocation);

/* terminal.c: the terminal is given back on any signal that can be caught. */
/* Returns a descriptor that becomes readable when the screen has to be drawn again; or -1. */
int terminal_take(void);
void terminal_give_back(void);

/* A list of what has happened, and beneath it the one item that a key would answer. */
#include "cli/watch/watch.h"

#include "os/descriptor.h"
#include "report/page.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A command decides when an item appears, so a key that was already on its way must not count for it. */
enum { SETTLE_MS = 700, MOST_ROWS_SAID = 3 };

static const char PLAIN[] = "", BOLD[] = "\033[1m", FAINT[] = "\033[2m", CHOSEN[] = "\033[7m", WARNING[] = "\033[33m";

struct screen {
  struct watcher watch;
  int chosen;           /* the id of the item that was last drawn as such; or 0 */
  long long settled_at; /* from when keys count for it */
  bool moved;           /* the user has chosen it, so it stays */
  bool fits;            /* all that it would grant is in sight */
  struct failure said;  /* about the last key */
};

struct canvas {
  struct arena *arena;
  size_t width;
  struct strings rows;
};

/* How much of inert text surely fits, since no character takes more than two cells. */
static size_t bytes_that_fit(const char *text, size_t width) {
  size_t length = 0, available = strlen(text);
  for (size_t cells = 0; length < available;) {
    unsigned codepoint = 0;
    size_t size = text_character(text + length, available - length, &codepoint);
    if ((cells += size > 1 ? 2 : 1) > width) {
      break;
    }
    length += size ? size : 1;
  }
  return length;
}

static void add_row(struct canvas *canvas, const char *style, const char *text) {
  const char *inert = text_inert(canvas->arena, text, strlen(text));
  bool cut = inert[bytes_that_fit(inert, canvas->width)];
  int length = (int)bytes_that_fit(inert, canvas->width - (cut ? 3 : 0));
  list_push(canvas->arena, &canvas->rows,
            text_format(canvas->arena, "%s%.*s%s", style, length, inert, cut ? "..." : ""));
}

/* The later rows are indented, so that nothing in the text can pass for a row of ours. */
static void add_wrapped(struct canvas *canvas, const char *style, const char *lead, const char *text) {
  const char *rest = text_inert(canvas->arena, text, strlen(text));
  do {
    size_t length = bytes_that_fit(rest, canvas->width - strlen(lead)), word = length;
    while (rest[length] && word > length / 2 && rest[word - 1] != ' ') {
      word--;
    }
    length = word > length / 2 ? word : length;
    list_push(canvas->arena, &canvas->rows, text_format(canvas->arena, "%s%s%.*s", style, lead, (int)length, rest));
    lead = text_format(canvas->arena, "%*s", (int)strlen(lead), "");
    rest += length;
  } while (*rest);
}

static struct item *chosen_item(const struct screen *self) {
  struct item *item = self->watch.items;
  while (item && !(item->id == self->chosen && item->open)) {
    item = item->next;
  }
  return item;
}

/* The oldest question comes first. A refusal stays chosen while newer ones arrive, once it has been seen. */
static const struct item *item_to_show(const struct screen *self) {
  const struct item *chosen = chosen_item(self), *newest = NULL;
  if (chosen && (chosen->question || self->moved)) {
    return chosen;
  }
  for (const struct item *item = self->watch.items; item; item = item->next) {
    if (item->open && item->question) {
      return item;
    }
    newest = item->open ? item : newest;
  }
  return chosen && !value_get_boolean(newest ? newest->record : NULL, "earlier") ? chosen : newest;
}

static void add_details(struct canvas *canvas, const struct item *item) {
  struct arena *arena = canvas->arena;
  const char *name = page_field(item->record, "sandbox"), *rule = value_get_string(item->record, "rule");
  const char *workspace = page_field(item->record, "workspace");
  if (item->question) {
    add_wrapped(canvas, BOLD, " ", text_format(arena, "%s %s", name, item_summary(arena, item)));
    add_row(canvas, FAINT, text_format(arena, " Running: %s", page_field(item->record, "command")));
    add_wrapped(canvas, FAINT, " ", "No rule lists this host. Whatever the command can read, it could send there.");
    add_wrapped(canvas, PLAIN, "  y  ", "allow it, for what is running now");
  } else {
    add_row(canvas, PLAIN, text_format(arena, " %s %s", name, item_summary(arena, item)));
    add_row(canvas, FAINT, text_format(arena, " Rule: %s", rule ? rule : "?"));
    if (!text_equal(page_field(item->record, "kind"), "network")) {
      add_wrapped(canvas, FAINT, " ", "This was read from the command's output, which it could have made up.");
    }
    add_wrapped(canvas, BOLD, "  y  ", text_format(arena, "%s, in %s", item_offer(arena, item), name));
  }
  add_wrapped(canvas, PLAIN, "  a  ", text_format(arena, "the same, and always for the project %s", workspace));
  add_row(canvas, PLAIN, item->question ? "  n  refuse" : "  n  dismiss");
}

static void add_heading(struct canvas *canvas, const struct watcher *watch) {
  struct strings names = {0};
  for (const struct source *source = watch->sources; source; source = source->next) {
    list_push(canvas->arena, &names, source->name);
  }
  add_row(canvas, BOLD,
          names.count > 0 ? text_format(canvas->arena, "Watching %s", strings_join(canvas->arena, &names, ", "))
                          : "Watching; no sandbox is open yet");
}

/* The latest that there is room for, or those around the chosen one. */
static void add_list(struct canvas *canvas, const struct watcher *watch, size_t room) {
  struct arena *arena = canvas->arena;
  size_t count = 0, place = SIZE_MAX, index = 0;
  for (const struct item *item = watch->items; item; item = item->next, count++) {
    place = item == watch->shown ? count : place;
  }
  size_t first = count > room ? count - room : 0;
  for (const struct item *item = watch->items; item; item = item->next, index++) {
    if (room > 0 && (index == place || index >= first + (place < first))) {
      bool alarming = (item->open && item->question) || text_equal(page_field(item->record, "kind"), "alarm");
      add_row(canvas,
              index == place ? CHOSEN
              : alarming     ? WARNING
              : item->open   ? PLAIN
                             : FAINT,
              text_format(arena, "%c %s %s%s %s", index == place ? '>' : ' ', item_time(arena, item),
                          item->fate ? text_format(arena, "[%s] ", item->fate) : "",
                          page_field(item->record, "sandbox"), item_summary(arena, item)));
    }
  }
  if (count == 0 && room > 0) {
    add_row(canvas, FAINT, "  Questions and refusals will show here.");
  }
}

static void paint(const struct canvas *top, const struct canvas *bottom, size_t height) {
  struct buffer out = {.arena = top->arena};
  size_t start = bottom->rows.count < height ? height - bottom->rows.count : 0;
  for (size_t row = 0; row < height; row++) {
    const char *text = row >= start            ? bottom->rows.items[row - start]
                       : row < top->rows.count ? top->rows.items[row]
                                               : "";
    buffer_add(&out, text_format(out.arena, "\033[%zuH\033[K%s\033[m", row + 1, text));
  }
  (void)descriptor_write(STDOUT_FILENO, out.bytes, out.length); /* if the terminal is gone, so is the input */
}

static void draw(struct watcher *watch) {
  enum { NARROWEST = 20 };
  struct screen *self = (struct screen *)watch;
  cleanup_arena struct arena arena = arena_scratch(watch->invocation->arena);
  struct winsize size = {0};
  char signals[64];
  bool disturbed = read(watch->wake, signals, sizeof signals) > 0;
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) {
    size = (struct winsize){.ws_row = 24, .ws_col = 80};
  }
  const struct item *item = watch->shown = item_to_show(self);
  if (disturbed || (item ? item->id : 0) != self->chosen) {
    self->chosen = item ? item->id : 0;
    self->settled_at = clock_milliseconds() + SETTLE_MS;
    self->moved = false;
  }
  struct canvas top = {&arena, size.ws_col > NARROWEST ? size.ws_col : NARROWEST}, bottom = top, said = top;
  if (*self->said.message) {
    add_wrapped(&said, WARNING, " ", self->said.message);
  }
  for (size_t i = 0; i < said.rows.count && (i < MOST_ROWS_SAID || !item); i++) {
    list_push(&arena, &bottom.rows, said.rows.items[i]);
  }
  if (item) {
    add_row(&bottom, PLAIN, "");
    add_details(&bottom, item);
  }
  add_row(&bottom, FAINT, item ? " j and k choose another; q quits" : " q quits");
  self->fits = bottom.rows.count <= size.ws_row && size.ws_col >= NARROWEST;
  add_heading(&top, watch);
  add_list(&top, watch, size.ws_row > bottom.rows.count + 2 ? size.ws_row - bottom.rows.count - 2 : 0);
  paint(&top, &bottom, size.ws_row);
}

static void move(struct screen *self, bool down) {
  const struct item *found = NULL;
  for (const struct item *item = self->watch.items; item; item = item->next) {
    if (item->open && (down ? !found && item->id > self->chosen : item->id < self->chosen)) {
      found = item;
    }
  }
  if (found) {
    self->chosen = found->id;
    self->moved = true;
  }
}

static void choose(struct screen *self, enum choice_of_key choice) {
  cleanup_arena struct arena arena = arena_scratch(self->watch.invocation->arena);
  struct item *item = chosen_item(self);
  const char *said = "";
  if (item && clock_milliseconds() < self->settled_at) {
    said = "That key came just as the list changed, so it did nothing. Look, and press it again.";
  } else if (item && !self->fits && choice != CHOSE_NO) {
    said = "That does not fit in this window, so it cannot be granted here.";
  } else if (item) {
    (void)watch_choose(&self->watch, item, choice, &arena, &said);
  }
  fail(&self->said, "%s", said);
}

/* Several keys at once were pasted, or typed while we were busy. */
static void take_key(struct watcher *watch) {
  struct screen *self = (struct screen *)watch;
  char key[4096] = "";
  watch->ended = descriptor_read(watch->input, key, sizeof key - 1) <= 0 || text_index(WORDS("q", "\004"), key) >= 0;
  *self->said.message = '\0';
  if (text_index(WORDS("j", "\033[B", "\033OB"), key) >= 0) {
    move(self, true);
  } else if (text_index(WORDS("k", "\033[A", "\033OA"), key) >= 0) {
    move(self, false);
  } else if (text_index(WORDS("y", "a", "n"), key) >= 0) {
    choose(self, *key == 'y' ? CHOSE_ALLOW : *key == 'a' ? CHOSE_ALWAYS : CHOSE_NO);
  }
}

static void ring_for_question(struct watcher *watch, struct item *item) {
  struct screen *self = (struct screen *)watch;
  if (item->question) {
    self->moved = false;
    (void)descriptor_write(STDOUT_FILENO, "\a", 1);
  }
}

int watch_on_screen(const struct invocation *invocation) {
  static const struct face face = {ring_for_question, .before_wait = draw, .on_input = take_key};
  struct screen self = {{invocation, &face, STDIN_FILENO, terminal_take()}};
  int status = self.watch.wake >= 0 ? watch_run(&self.watch) : EXIT_FAILURE;
  terminal_give_back();
  return self.watch.wake >= 0 ? status
                              : complain(invocation->arena, status, "cannot take over this terminal; use --json");
}

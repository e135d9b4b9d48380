#include "sandbox/event.h"

#include <stdlib.h>

enum { KIND, TEXT, RULE, CURE, QUESTION, WORD_COUNT };

struct strings event_words(struct arena *arena, const struct event *event) {
  struct strings words = {0};
  strings_add(arena, &words, text_format(arena, "%d", event->kind), event->text ? event->text : "",
              event->rule ? event->rule : "", event->cure ? event->cure : "",
              text_format(arena, "%d", event->question));
  return words;
}

bool event_read(const struct strings *words, struct event *event) {
  const char *const *word = words->items;
  unsigned long kind = words->count == WORD_COUNT ? strtoul(word[KIND], NULL, 10) : EVENT_KIND_COUNT;
  if (kind < EVENT_KIND_COUNT) {
    *event = (struct event){(enum event_kind)kind, word[TEXT], *word[RULE] ? word[RULE] : NULL,
                            *word[CURE] ? word[CURE] : NULL, (int)strtol(word[QUESTION], NULL, 10)};
  }
  return kind < EVENT_KIND_COUNT;
}

/* What a sandbox has to say to the calls that run in it, and to whoever watches. */
#pragma once

#include "wire/frame.h"

enum event_kind {
  EVENT_NOTE,      /* for the model */
  EVENT_ALARM,     /* for the user */
  EVENT_WAITING,   /* why it has not started yet */
  EVENT_BLOCKED,   /* a connection: the text is its target, and the cure an entry for policy.net.except */
  EVENT_QUESTION,  /* whether the target in the text may be reached; it stands for ANSWER_MS */
  EVENT_WITHDRAWN, /* that question has been settled */
  /* As a command's output has it. The text is a path, and the cure one that may be offered for granting. */
  EVENT_UNWRITABLE,
  EVENT_UNREADABLE,
  EVENT_KIND_COUNT,
};

enum { ANSWER_MS = 60000 };

struct event {
  enum event_kind kind;
  const char *text;
  const char *rule, *cure; /* may be NULL */
  int question;            /* its number */
};

/* As the words of a frame, and back. */
struct strings event_words(struct arena *arena, const struct event *event);
bool event_read(const struct strings *words, struct event *event);

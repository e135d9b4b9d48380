/* Picks out of a command's output the lines that look like system errors. They only ever explain. */
#pragma once

#include "base/text.h"

enum symptom {
  SYMPTOM_READ_ONLY,
  SYMPTOM_BUSY,
  SYMPTOM_DENIED,
  SYMPTOM_MISSING,
  SYMPTOM_NO_LISTENER,
  SYMPTOM_NO_NETWORK,
  SYMPTOM_NO_PROCESS,
  SYMPTOM_NO_AGENT,
  SYMPTOM_NO_SSH_LOGIN,
  SYMPTOM_NO_PROGRAM,
  SYMPTOM_NO_VERSION,
  SYMPTOM_NO_BROWSER,
  SYMPTOM_NO_LOGIN,
  SYMPTOM_BLOCKED,
  SYMPTOM_VARIABLE, /* the name of one that was removed */
  SYMPTOM_ENV_FILE, /* the name of a hidden one, or of a variable in it */
  SYMPTOM_COUNT
};

enum { SUSPECT_SIZE = 1024, SUSPECTS_PER_SYMPTOM = 8, SCANNER_CHUNK = 65536 };

struct suspect {
  char line[SUSPECT_SIZE];
  size_t message; /* where in the line the error's text starts */
};

/* Small enough to go through a pipe in one piece. */
struct sighting {
  enum symptom symptom;
  struct suspect suspect;
};

struct needle {
  enum symptom symptom;
  const char *text;
};

struct scanner {
  LIST(struct needle) needles;
  struct suspect suspects[SYMPTOM_COUNT][SUSPECTS_PER_SYMPTOM];
  size_t counts[SYMPTOM_COUNT];
  char pending[SUSPECT_SIZE + SCANNER_CHUNK];
  size_t pending_length;
  int tap; /* takes a sighting of each line that may be about a file, however many are kept; or -1 */
};

/* The scanner knows errors in English, in our own language, and in any that these words set (LANG=...). */
void scanner_init(struct scanner *scanner, struct arena *arena, const struct strings *words);
/* Takes at most SCANNER_CHUNK bytes; none ends the output. Allocates nothing, so any one thread may call it. */
void scanner_feed(struct scanner *scanner, const char *bytes, size_t length);

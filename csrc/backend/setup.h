/* What has been made ready on this machine for one launch of a Plan. All that writes or runs anything happens here,
 * so that a backend's `compile` need not. */
#pragma once

#include "backend/backend.h"

/* A file or a directory of the host's, to be mounted read-only. */
struct bind {
  const char *source, *target;
};

struct binds {
  struct bind *items;
  size_t count, capacity;
};

struct setup {
  const struct plan *plan;
  const struct choice *choice;
  bool supervised;        /* enter stays as the first process and talks to the supervisor */
  bool terminal;          /* its input and output are the supervisor's pseudo-terminal */
  bool takes_mounts;      /* sandbox/mounts/ can add to what the backend has mounted */
  bool defers_mounts;     /* the backend makes only those of region_is_early, and sandbox/mounts/ the rest */
  struct strings prefix;  /* a program that the backend is started through */
  const char *mounts;     /* the namespace that the prefix starts the backend in; NULL for ours */
  struct nodes overlaid;  /* the Plan's overlays that are mounted there */
  bool awaits_overlays;   /* which those are is not known yet, so the caller adds redirect_options later */
  struct strings options; /* for enter */
  struct binds files;     /* in place of the host's; only under a backend that covers */
  struct binds programs;  /* the same, mounted after everything else */
  const char *tmp;        /* stands in for a private /tmp under a backend that does not; or NULL */
};

/* The Plan once the directories that it needs have been made; for untrusted frontmatter, only those that protect. */
const struct plan *plan_create_missing(const struct plan *plan, bool trusted, struct failure *why);
/* Lets the backend prepare, has the Plan's own files written, and then lets each feature prepare. */
bool setup_prepare(struct setup *setup, struct failure *why);
bool setup_replace_file(struct setup *setup, const char *path, const char *contents, struct failure *why);

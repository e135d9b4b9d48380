/* What has been set aside: for each a numbered folder in our state, with `record.json` and `content`. */
#pragma once

#include "base/failure.h"
#include "feature/aside/baseline.h"
#include "host/host.h"

enum { STORE_FORMAT = 1 };

/* Under such a name a file does nothing. It has one on its way to the store, and keeps it if it cannot get there. */
#define INERT_PREFIX ".flemma-aside-"

/* Protects a replacement while it still has another name, so that it is never within a command's reach. */
struct cover {
  bool (*apply)(void *context, const char *path);
  void *context;
};

struct removal {
  struct spot spot;
  const char *path, *workspace;
  const char *what; /* the sentence for the result */
  const char *rule;
  const struct original *replacement; /* a file or a link to leave in its place; or NULL */
  const struct cover *cover;          /* or NULL */
};

/* Makes other launches' checks wait until the descriptor is closed. They give up after a while. May return -1. */
int store_lock(struct host *host);
/* Whether the agent that is running gets a new file at this path back, once it has been set aside. */
bool store_gives_back(const struct host *host, const char *path);
bool store_put(struct host *host, const struct removal *removal, struct failure *why);
/* Makes a file or a link again, where nothing is. */
bool original_create(struct spot spot, const struct original *original);
/* Takes in what never was at its path. `left` is what a restore may replace there: a store_fingerprint, or "". With
 * `copies`, the original stays. Returns the entry's number, or 0. */
long store_keep(struct host *host, const struct removal *removal, const char *left, bool copies);
const char *store_fingerprint(struct arena *arena, struct spot spot);
/* The records, oldest first, of what was set aside since a time. Each has `id` and `kept`, where its content is. */
struct value *store_list(struct host *host, long long since);
bool store_discard(struct host *host, const struct value *record);
/* Puts one back, unless its place has been changed since. */
bool store_restore(struct host *host, const struct value *record, struct failure *why);

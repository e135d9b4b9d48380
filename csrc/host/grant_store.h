/* What the user has granted with `allow`. Each grant is a file of its own in the state directory, so that two who grant
 * at once cannot undo each other. Whether one counts is for request/grants.h to say. */
#pragma once

#include "host/host.h"

enum grant_kind { GRANT_WRITE, GRANT_READ, GRANT_HOST, GRANT_PORT, GRANT_PUBLISH, GRANT_SSH };
enum grant_scope { SCOPE_PROJECT, SCOPE_SANDBOX };

/* As the files and the reports spell them. */
extern const char *const grant_kind_names[], *const grant_scope_names[];

struct grant {
  enum grant_kind kind;
  enum grant_scope scope;
  const char *target;    /* a canonical path, HOST:PORT, or a port */
  const char *objection; /* why it does not count, once it has been weighed; or NULL */
};

struct grants {
  struct grant *items;
  size_t count, capacity;
};

static inline bool grant_is_path(const struct grant *grant) {
  return grant->kind <= GRANT_READ;
}

/* A sandbox's own end with its conversation, or else with its name. NULL where there is neither. */
const char *grants_directory(struct host *host, enum grant_scope scope);
/* Adds to the host's warnings for a file that cannot be read. */
struct grants grants_read(struct host *host);
bool grant_save(struct host *host, const struct grant *grant, struct failure *why);
bool grant_remove(struct host *host, const struct grant *grant, struct failure *why);
/* Drops those of a process's conversation and of all its buffers, and adds the buffers that had any to the list. */
bool grants_forget(struct host *host, const char *process, struct strings *buffers, struct failure *why);

/* An editor's lock has to reach the sandboxes that it opened before, so it is a file too. */
bool editor_set_locked(struct host *host, bool locked, struct failure *why);
bool editor_is_locked(struct host *host);

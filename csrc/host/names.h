/* The names of lasting sandboxes. Each is a symbolic link in the state directory, whose text says which process holds
 * it. That process has a conversation of its own, for what belongs to the name. */
#pragma once

#include "host/host.h"

enum { NAME_FORMAT = 1 };

struct holder_id {
  int pid;      /* 0 when nobody holds the name */
  int proc_pid; /* as /proc has it, which may belong to another process namespace */
};

bool name_check(const char *name, struct failure *why);
const char *name_link(struct host *host, const char *name);
/* Sorted. Some may have been left by a holder that was killed. */
struct strings names_list(struct host *host);
struct holder_id name_holder(const char *link);
/* The text of this process's link; or NULL. */
const char *name_link_text(struct arena *arena);
/* A file that lasts as long as the host's name is held; NULL if it is not. */
const char *name_file(struct host *host, const char *file);
/* Where the output of jobs goes, and a long one that has no other place; or NULL. */
const char *output_directory(struct host *host);
static inline const char *job_output_path(struct arena *arena, const char *directory, int job) {
  return text_format(arena, "%s/job-%d.log", directory, job);
}

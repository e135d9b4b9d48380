/* What a shell hands a command besides its arguments and variables, and what it gets back. The program takes it from
 * its own caller, and enter gives it to the command, so that neither can tell that anything stands between them. */
#pragma once

#include "sandbox/job.h"

#include <signal.h>

struct handed {
  int place; /* the number that the command is to find it under */
  int fd;    /* ours; -1 once the command has it */
  int view;  /* the same file on a read-only mount, or a copy, which the command gets in its place; or -1 */
};

struct inheritance {
  sigset_t ignored, blocked;
  bool closed[3];
  int flags[3]; /* of the standard streams */
  bool taken;
  LIST(struct handed) descriptors;
  struct handed input;
  struct strings withheld; /* each says which descriptor, and what it is */
  const char *make_flags;  /* in place of the caller's; or NULL */
  /* How the program is to end: */
  int signal;
  bool to_group;
};

/* First of all, before the program changes any of it. Opens /dev/null for a standard stream that is closed, or the
 * first file that we opened would take its place. */
bool inheritance_begin(struct inheritance *self);
/* Keeps the descriptors above 2 that are safe to pass on, and closes the rest. With NULL, closes them all. */
void inheritance_take_descriptors(struct arena *arena, struct inheritance *self);
/* For a launch under this Plan, by a backend that makes mounts. */
bool inheritance_seal_files(struct inheritance *self, const struct plan *plan, struct failure *why);
/* The command's stdin. The inheritance may be NULL. */
int inheritance_input(const struct inheritance *self);
/* Adds enter's options, but for the descriptors. `lasting` is for a sandbox that another process has launched. */
void inheritance_options(const struct inheritance *self, const struct plan *plan, bool lasting, struct strings *words);
/* The backend has been started, which changes the standard streams' flags. */
void inheritance_launched(const struct inheritance *self);
/* The command has started, and we must not keep its pipes open. */
void inheritance_started(struct inheritance *self);
/* `interrupted` says that the command had a key that would have signalled our whole process group. */
void inheritance_ended(struct inheritance *self, const struct plan *plan, struct outcome *outcome, bool interrupted);
/* Ends the program by the signal that ended the command, if that is what the status says. */
void inheritance_exit(const struct inheritance *self, int status);

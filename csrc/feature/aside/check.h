/* Comparing the disk with a baseline, and setting aside what would take effect outside the sandbox. */
#pragma once

#include "feature/aside/store.h"

struct check {
  struct baseline *baseline;
  struct host *host; /* all that a check needs for itself comes from its arena */
  /* The command is still running. Then a change has to be seen twice, so that whoever is at work can finish, and the
   * editor can say that it was the user. */
  bool live;
  long long until;        /* what has changed since is not the command's doing; 0 for no such time */
  struct strings *alarms; /* in the baseline's arena: for all that is not in the store */
  const char *remark;     /* ends each sentence about what is set aside; or NULL */
  const struct cover *cover;
};

/* Returns whether the budget for finding repositories was enough; 0 leaves that out. */
bool check_run(const struct check *check, long budget);
/* Whether it would find anything to set aside. */
bool check_would_act(const struct check *check);
/* Notices the mounts that the host has lifted, by replacing the file under one. The sooner, the surer it is that what
 * is there now is the user's. */
void check_mounts(struct baseline *baseline);
/* Notes what the mounts hold in the workspace, so that it may come back after one has been lifted. */
void check_note_held(struct baseline *baseline);

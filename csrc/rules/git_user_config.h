/* The user's and the system's git config, with all that they include: in sight, and without secrets. */
#pragma once

#include "host/git_settings.h"
#include "plan/plan.h"

struct config_file {
  const char *path; /* as git opens it */
  struct walk walk;
  const char *text;
  struct git_settings settings; /* without secrets */
  bool had_secrets, hidden_anyway;
  bool trusted; /* no command could have had a hand in it, or in the files that lead to it */
  /* For git_config_copies.c: */
  bool copied, visiting;
  const char *moved; /* where git is to read it under a backend without mounts */
};

struct user_config {
  struct plan *plan;
  bool seeded; /* it is brought in where it would be out of sight */
  LIST(struct config_file *) files;
  struct strings texts; /* the paths of other files that a container gets copies of */
};

/* Just before the regions are resolved. */
struct user_config *add_git_user_config(struct plan *plan);
/* Once they are, and before add_seeded_files. */
void add_git_config_copies(struct user_config *self);

/* The file that git would open at a path, or NULL. */
struct config_file *config_file_at(const struct user_config *config, const char *path);
/* The absolute path that a setting of a file includes, or NULL. */
const char *config_included(struct host *host, const char *file, const struct git_setting *setting);
/* Whether the value of a setting is a file or a directory that git reads. */
bool git_reads_path(const struct git_setting *setting);
/* Shows a file in ~/.ssh, such as the allowed signers, unless it holds a private key. */
void show_beside_keys(struct plan *plan, const struct walk *walk, const char *reason);
/* Whether the user has named that very file in order to show it whole. */
bool is_listed_config(const struct plan *plan, const struct node *node);
/* Whether a setting or the admin hides it, as opposed to the built-in list of credential stores. */
bool is_hidden_by_choice(const struct plan *plan, const struct node *node);

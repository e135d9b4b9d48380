/* What is known of a project's env files from one launch to the next. It is kept in the state directory, and holds
 * paths but no contents. */
#pragma once

#include "host/host.h"

struct env_directory {
  const char *path;
  long long inode, changed;
  bool settled;    /* so old when it was listed that another change is sure to move its time */
  bool is_package; /* it holds a manifest, an env file or an example of one */
};

/* What rules/env_files.c has decided about a file. */
struct env_file {
  const char *path;
  long long index_changed; /* of the index that `tracked` was read from */
  bool tracked, hidden;
};

struct env_record {
  const char *top;
  long long due; /* of the next whole search, in seconds; 0 while every directory is listed here */
  bool cut_short;
  bool searched;                          /* since it was read, with news that is worth saving */
  LIST(struct env_directory) directories; /* those that every launch looks at */
  struct strings names;                   /* the paths of the files and links that are named like env files */
  LIST(struct env_file) files;
  struct buffer stored;
};

/* Our file of that kind about a path: "project" for a record. */
const char *env_state_path(struct host *host, const char *kind, const char *path);
/* It is empty if there is none, or none that this version can read. */
struct env_record env_record_read(struct host *host, const char *top);
/* Only if it has changed. What another process has added meanwhile is kept. */
void env_record_save(struct host *host, const struct env_record *record);
/* To the record of each project around the path. */
void env_record_add_name(struct host *host, const char *path);

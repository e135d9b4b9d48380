/* Everything that verify makes. A second process removes it, so that not even SIGKILL leaves anything behind. */
#pragma once

#include "base/failure.h"
#include "base/text.h"
#include "os/process.h"

struct decoys {
  struct arena *arena;
  const char *mark; /* random; part of every name, and the contents of every file */
  unsigned count;
  struct process janitor; /* it clears up once every copy of our end of its input is closed */
  LIST(int) listeners;
};

bool decoys_begin(struct decoys *decoys, struct arena *arena, struct failure *why);
/* Returns once everything is gone. */
void decoys_end(struct decoys *decoys);

/* A new name in the directory. Whatever comes to have it will be removed. */
const char *decoy_name(struct decoys *decoys, const char *directory);
/* These return NULL or -1 when the directory is NULL or will not take one. */
const char *decoy_file(struct decoys *decoys, const char *directory);
const char *decoy_directory(struct decoys *decoys, const char *directory);
/* Listens at a name from decoy_name, or at "@name" in the abstract namespace. */
int decoy_socket(struct decoys *decoys, const char *path);
/* Listens on a free port of the loopback address. */
int decoy_port(struct decoys *decoys, int family, int type, const char **port);

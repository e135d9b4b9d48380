/* What well-known programs do. */
#pragma once

#include "shell/arguments.h"
#include "shell/places.h"

struct call {
  const struct command *command;
  const struct places *places;
  struct arguments arguments;
};

/* A row applies when every condition that it has holds. */
struct program {
  const char *names;
  const char *verbs; /* the first operand is one of these */
  unsigned effects;
  const char *options; /* one of these is given */
  const char *objects; /* the second operand is one of these */
  bool (*when)(const struct call *call);
  const char *(*treasure)(const struct call *call); /* what it would destroy, which completes the reason */
  const char *reason;                               /* makes it destructive */
};

struct conduct {
  unsigned effects;
  const char *reason;
};

struct conduct program_conduct(const struct places *places, const struct command *command);

/* Conditions for the table. */
bool has_no_operand(const struct call *call);
bool has_no_object(const struct call *call);
bool has_no_value(const struct call *call);
bool names_a_file(const struct call *call);
bool names_a_disk(const struct call *call);
bool names_a_remote(const struct call *call);
bool ends_with_a_disk(const struct call *call);
bool dd_writes_a_disk(const struct call *call);
bool dd_writes_a_file(const struct call *call);
bool downloads_to_a_file(const struct call *call);
bool find_writes(const struct call *call);
bool tar_only_lists(const struct call *call);
bool refspec_overwrites(const struct call *call);
bool covers_the_tree(const struct call *call);
bool restores_the_tree(const struct call *call);
bool drops_data(const struct call *call);
bool signals_everything(const struct call *call);
const char *treasure_in_operands(const struct call *call);
const char *treasure_in_sources(const struct call *call);
const char *treasure_at_destination(const struct call *call);
const char *treasure_beyond_workspace(const struct call *call);
const char *treasure_found(const struct call *call);

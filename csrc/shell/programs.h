/* What well-known programs do. */
#pragma once

#include "shell/arguments.h"
#include "shell/places.h"

struct program_call {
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
  bool (*when)(const struct program_call *call);
  const char *(*treasure)(const struct program_call *call); /* what it would destroy, which completes the reason */
  const char *reason;                                       /* makes it destructive */
};

struct conduct {
  unsigned effects;
  const char *reason;
};

struct conduct program_conduct(const struct places *places, const struct command *command);

/* Conditions for the table. */
bool has_no_operand(const struct program_call *call);
bool has_no_object(const struct program_call *call);
bool has_no_value(const struct program_call *call);
bool names_a_file(const struct program_call *call);
bool names_a_disk(const struct program_call *call);
bool names_a_remote(const struct program_call *call);
bool ends_with_a_disk(const struct program_call *call);
bool dd_writes_a_disk(const struct program_call *call);
bool dd_writes_a_file(const struct program_call *call);
bool downloads_to_a_file(const struct program_call *call);
bool find_writes(const struct program_call *call);
bool tar_only_lists(const struct program_call *call);
bool refspec_overwrites(const struct program_call *call);
bool covers_the_tree(const struct program_call *call);
bool restores_the_tree(const struct program_call *call);
bool drops_data(const struct program_call *call);
bool signals_everything(const struct program_call *call);
const char *treasure_in_operands(const struct program_call *call);
const char *treasure_in_sources(const struct program_call *call);
const char *treasure_at_destination(const struct program_call *call);
const char *treasure_beyond_workspace(const struct program_call *call);
const char *treasure_found(const struct program_call *call);

/* Turns untrusted Lua or JSON into a layer. It runs in a process of its own, because no hook can stop Lua
 * inside a pattern match or an error handler, and a timer's signal can. */
#pragma once

#include "config/evaluator/tokens.h"
#include "config/lua_value.h"
#include "policy/policy.h"

struct evaluation {
  struct arena *arena;
  const char *text, *language;
  const char *file, *workspace, *home; /* file may be NULL */
  bool frontmatter;                    /* else a config file, which returns its settings */
  struct layers layers;                /* those beneath, and last the one being made */
  struct layer *layer;
  bool ignored_setting; /* the failure is a setting that flemma.nvim would pass over in silence */
};

/* Takes { text, language, name, frontmatter, file, workspace, home, layers }, writes { layer } or
 * { error, line, ignored_setting } as JSON to the descriptor, and exits. */
_Noreturn void evaluate_and_exit(const struct value *input, int output);

bool evaluate_lua(struct evaluation *self, struct failure *why);
bool evaluate_json(struct evaluation *self, struct failure *why);
/* Assigns a whole table at once; a failure gets the line where the key at fault seems to be. */
bool evaluation_assign(struct evaluation *self, const char *group, const struct value *value, struct failure *why);
/* Tables carry no line numbers, so this looks for each part of the dotted name after the one before. */
int evaluation_find_line(struct evaluation *self, const char *name);
/* Fails for a variable, among those of a table, that is a setting in the wrong place. With `tokens`, those that the
 * text uses are passed over, since they may be on their way to a setting. */
bool evaluation_check_variables(struct evaluation *self, const struct value *variables, const struct tokens *tokens,
                                struct failure *why);
/* Fails for a key that its table repeats, since only the last would count. */
bool evaluation_check_keys(struct evaluation *self, const struct tokens *tokens, struct failure *why);
/* The line that the Lua has reached, for whoever has to stop it. */
extern volatile int evaluation_line;
_Noreturn void evaluation_out_of_memory(void);

/* Each adds globals to the table on top of the stack. */
void add_library(lua_State *lua, struct evaluation *self);
void add_option_proxy(lua_State *lua, struct evaluation *self);

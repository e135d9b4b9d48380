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
  bool of_project;                     /* a config file that may come from anyone */
  struct layers layers;                /* those beneath, and last the one being made */
  struct layer *layer;
  bool for_flemma;               /* flemma.nvim is to be given the outcome; the members below are for that */
  struct value *writes;          /* each { name, method, value } that went through flemma.opt */
  const struct value *variables; /* the globals, for its templates */
  const char *needs_editor;      /* what the text uses that only flemma.nvim can supply */
  size_t unused_members;         /* read from flemma.opt, and not yet indexed, assigned to or edited */
};

/* Takes { text, language, name, frontmatter, of_project, file, workspace, home, layers }, writes { layer, forward } or
 * { error, line } as JSON to the descriptor, and exits. */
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

/* Adds to the layer's demands each of flemma.nvim's own settings, at or beneath the name, that may do harm. */
void forward_judge(struct evaluation *self, const char *name, const struct value *value);
/* Notes an assignment, or a list's method. A NULL value is nil. */
void forward_write(struct evaluation *self, const char *name, const char *method, const struct value *value);
void forward_variables(struct evaluation *self, const struct value *variables);
void forward_needs_editor(struct evaluation *self, const char *reason);
/* { in_editor, writes, variables }. It completes the layer's demands. */
const struct value *forward_conclude(struct evaluation *self);

/* Pushes what takes the place of a global that only flemma.nvim's extensions define. */
void push_placeholder(lua_State *lua);
/* Each adds globals to the table on top of the stack. */
void add_library(lua_State *lua, struct evaluation *self);
void add_option_proxy(lua_State *lua, struct evaluation *self);

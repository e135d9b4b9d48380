/* Running Lua with nothing in reach but what library.c and proxy.c put there. */
#include "config/evaluator/evaluator.h"

#include <luajit.h>
#include <lualib.h>
#include <stdlib.h>

enum { MEMORY_LIMIT = 32 << 20 };

static const char chunk_name[] = "=text";

static struct {
  lua_Alloc allocate;
  void *context;
  long long used;
} heap;

/* Ends the process rather than fail, which pcall could catch. */
static void *allocate_within_limit(void *unused, void *block, size_t old_size, size_t new_size) {
  (void)unused;
  heap.used += (long long)new_size - (long long)old_size;
  if (heap.used > MEMORY_LIMIT) {
    evaluation_out_of_memory();
  }
  return heap.allocate(heap.context, block, old_size, new_size);
}

/* The variables of the text itself, as they were when it ended. */
static struct {
  struct arena *arena;
  struct value *values;
} variables;

static void pop_variable(lua_State *lua, const char *name) {
  const struct value *value = value_from_lua(variables.arena, lua, -1);
  if (value) {
    list_push(variables.arena, variables.values, (struct member){text_copy(variables.arena, name), value});
  }
  lua_pop(lua, 1);
}

static void follow_progress(lua_State *lua, lua_Debug *where) {
  if (where->event == LUA_HOOKLINE) {
    evaluation_line = where->currentline > 0 ? where->currentline : evaluation_line;
  } else if (!lua_getstack(lua, 1, &(lua_Debug){0})) {
    const char *name;
    for (int i = 1; (name = lua_getlocal(lua, where, i)); i++) {
      *name == '(' ? lua_pop(lua, 1) : pop_variable(lua, name);
    }
  }
}

static bool names_setting(struct arena *arena, const char *name) {
  const char *places[] = {text_format(arena, "sandbox.%s", name), text_format(arena, "sandbox.policy.%s", name)};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    if (schema_find(places[i]) != KEY_COUNT || schema_is_group(places[i])) {
      return true;
    }
  }
  return text_equal(name, "sandbox");
}

static int read_global(lua_State *lua) {
  struct evaluation *self = lua_touserdata(lua, lua_upvalueindex(2));
  const char *name = luaL_checkstring(lua, 2);
  lua_pushvalue(lua, 2);
  lua_rawget(lua, lua_upvalueindex(1));
  bool unknown = lua_isnil(lua, -1), may_be_theirs = self->for_flemma && unknown && !names_setting(self->arena, name);
  if (may_be_theirs || text_index(WORDS("include", "format", "symbols"), name) >= 0) {
    forward_needs_editor(self, name);
  }
  if (may_be_theirs) {
    push_placeholder(lua);
  }
  if (may_be_theirs || !unknown) {
    return 1;
  }
  const char *cure = self->frontmatter ? "; settings are beneath flemma.opt.sandbox" : "; return { ... } instead";
  return luaL_error(lua, "%s is not defined here%s", name, names_setting(self->arena, name) ? cure : "");
}

static int write_global(lua_State *lua) {
  struct evaluation *self = lua_touserdata(lua, lua_upvalueindex(1));
  const char *name = luaL_checkstring(lua, 2);
  if (!self->frontmatter && names_setting(self->arena, name)) {
    return luaL_error(lua, "setting the global %s does nothing; return { ... } instead", name);
  }
  if (text_equal(name, "flemma")) {
    return luaL_error(lua, "flemma cannot be replaced; assign to flemma.opt.sandbox instead");
  }
  lua_rawset(lua, 1);
  return 0;
}

static void push_environment(lua_State *lua, struct evaluation *self) {
  lua_newtable(lua);
  lua_newtable(lua); /* its metatable */
  lua_newtable(lua); /* what is built in */
  add_library(lua, self);
  if (self->frontmatter) {
    add_option_proxy(lua, self);
  }
  lua_pushlightuserdata(lua, self);
  lua_pushcclosure(lua, read_global, 2);
  lua_setfield(lua, -2, "__index");
  lua_pushlightuserdata(lua, self);
  lua_pushcclosure(lua, write_global, 1);
  lua_setfield(lua, -2, "__newindex");
  lua_setmetatable(lua, -2);
}

static bool fail_with_lua_error(lua_State *lua, struct failure *why) {
  const char *message = lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "it raised an error that is not a string";
  const char *position = text_after(message, "text:");
  char *rest = NULL;
  long line = position ? strtol(position, &rest, 10) : 0;
  why->line = line > 0 && line < 1 << 30 ? (int)line : evaluation_line;
  return fail(why, "%s", line > 0 && text_after(rest, ": ") ? rest + 2 : message);
}

/* A bare `return` is a way to change nothing. A file that assigns and has none has forgotten it. */
static bool forgets_to_return(const struct evaluation *self) {
  struct strings lines = text_split(self->arena, self->text, '\n');
  bool assigns = false, returns = false;
  list_each(line, &lines) {
    bool comment = text_after(*line + strspn(*line, " \t"), "--");
    assigns |= !comment && strchr(*line, '=');
    returns |= !comment && strstr(*line, "return");
  }
  return assigns && !returns;
}

static bool check_variables(struct evaluation *self, lua_State *lua, int globals, const struct tokens *tokens,
                            struct failure *why) {
  for (lua_pushnil(lua); lua_next(lua, globals);) {
    lua_type(lua, -2) == LUA_TSTRING ? pop_variable(lua, lua_tostring(lua, -2)) : lua_pop(lua, 1);
  }
  bool may_set = !self->frontmatter || strstr(self->text, "flemma.opt") || self->layer->edits.count > 0;
  return evaluation_check_variables(self, variables.values, may_set ? tokens : NULL, why);
}

bool evaluate_lua(struct evaluation *self, struct failure *why) {
  lua_State *lua = luaL_newstate(); /* never closed: the process ends, and no finalizer gets to run */
  if (!lua) {
    return fail(why, "there is no memory to evaluate it");
  }
  luaL_openlibs(lua);
  luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
  heap.allocate = lua_getallocf(lua, &heap.context);
  lua_setallocf(lua, allocate_within_limit, NULL);
  if (luaL_loadbufferx(lua, self->text, strlen(self->text), chunk_name, "t") != 0) {
    return fail_with_lua_error(lua, why);
  }
  struct tokens tokens = tokens_read(self->arena, self->text, false);
  if (!evaluation_check_keys(self, &tokens, why)) {
    return false;
  }
  push_environment(lua, self);
  lua_pushvalue(lua, -1);
  lua_setfenv(lua, -3);
  lua_insert(lua, -2);
  int globals = lua_gettop(lua) - 1;
  variables.arena = self->arena;
  variables.values = value_map(self->arena);
  lua_sethook(lua, follow_progress, LUA_MASKLINE | LUA_MASKRET, 0);
  bool ended = lua_pcall(lua, 0, 1, 0) == 0;
  if (self->unused_members > 0) {
    forward_needs_editor(self, "the value of one of flemma.nvim's settings");
  }
  if (!ended) { /* a placeholder may be to blame, which matters only if a restriction could be lost */
    return (self->for_flemma && self->needs_editor && !strstr(self->text, "sandbox")) || fail_with_lua_error(lua, why);
  }
  if (self->for_flemma) {
    forward_variables(self, value_from_lua(self->arena, lua, globals));
  }
  if (self->frontmatter && lua_istable(lua, -1)) {
    why->line = evaluation_line;
    return fail(why, "returning a table does nothing in frontmatter; assign to flemma.opt.sandbox instead");
  }
  if (!self->frontmatter && lua_isnil(lua, -1) && forgets_to_return(self)) {
    why->line = evaluation_line;
    return fail(why, "it returns nothing, so it has no effect; end it with return { ... }");
  }
  const struct value *returned = self->frontmatter ? NULL : value_from_lua(self->arena, lua, -1);
  return (!returned || evaluation_assign(self, "sandbox", returned, why)) &&
         check_variables(self, lua, globals, &tokens, why);
}

#include "config/json_read.h"

#include "config/lua_value.h"

#include <stdlib.h>

int luaopen_cjson(lua_State *lua);

static size_t count_members(lua_State *lua) {
  size_t count = 0;
  if (lua_istable(lua, -1) && lua_checkstack(lua, 3)) {
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
      count += (lua_type(lua, -2) == LUA_TSTRING) + count_members(lua);
    }
  }
  return count;
}

/* A state with no libraries and no search path, holding only cjson.decode. It lasts as long as the process. */
static lua_State *decoder(void) {
  static lua_State *lua;
  if (!lua && (lua = luaL_newstate())) {
    lua_pushcfunction(lua, luaopen_cjson);
    if (lua_pcall(lua, 0, 1, 0) != 0) {
      return lua = NULL;
    }
    lua_getfield(lua, -1, "decode");
    lua_replace(lua, 1);
  }
  return lua;
}

static bool fail_in(const char *text, const char *message, struct failure *why) {
  const char *position = strstr(message, "at character ");
  char before = '\0';
  why->line = 1;
  for (long left = position ? strtol(position + strlen("at character "), NULL, 10) : 0; left > 1 && *text; left--) {
    before = (char)(strchr(" \t\r\n", *text) ? before : *text);
    why->line += *text++ == '\n';
  }
  const char *cause = *text == '/' || *text == '#'                      ? "; JSON has no comments"
                      : before == ',' && (*text == '}' || *text == ']') ? "; remove the comma before it"
                      : *text == '\''                                   ? "; JSON takes double quotes"
                      : *text == '`'                                    ? "; remove the backticks"
                                                                        : "";
  return fail(why, "invalid JSON: %s%s", message, cause);
}

bool json_read(struct arena *arena, const char *text, const struct value **value, size_t *members,
               struct failure *why) {
  lua_State *lua = decoder();
  if (!lua) {
    return fail(why, "there is no memory to read JSON");
  }
  lua_settop(lua, 1);
  lua_pushvalue(lua, 1);
  lua_pushstring(lua, text);
  if (lua_pcall(lua, 1, 1, 0) != 0) {
    return fail_in(text, lua_tostring(lua, -1), why);
  }
  *value = value_from_lua(arena, lua, -1);
  if (members) {
    *members = count_members(lua);
  }
  return true;
}

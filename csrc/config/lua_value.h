/* Between Lua's values and ours. */
#pragma once

#include "base/value.h"

#include <lauxlib.h>
#include <lua.h>

/* Runs no metamethod. What has no counterpart becomes VALUE_INVALID, for validation to report by name.
 * JSON's null (a null light userdata) is left out of tables, and gives NULL on its own, as nil does. */
const struct value *value_from_lua(struct arena *arena, lua_State *lua, int index);
/* Pushes nil for NULL. A function comes back only while something else keeps it alive. */
void value_push(lua_State *lua, const struct value *value);
void strings_push(lua_State *lua, const struct strings *strings);

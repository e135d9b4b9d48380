#include "config/lua_value.h"

enum { DEEPEST = 24, MOST_VALUES = 200000 };

struct conversion {
  struct arena *arena;
  lua_State *lua;
  const void *ancestors[DEEPEST];
  size_t depth, count;
};

static const struct value *convert(struct conversion *self, int index);

/* Pushes the weak table that leads from an address back to the function or userdata there. */
static void push_opaques(lua_State *lua) {
  static const char name[] = "flemma-sandbox.opaques";
  if (luaL_newmetatable(lua, name)) {
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_pushvalue(lua, -1);
    lua_setmetatable(lua, -2);
  }
}

static const struct value *convert_opaque(struct conversion *self, int index) {
  lua_State *lua = self->lua;
  struct value *value = value_string(self->arena, luaL_typename(lua, index));
  value->type = VALUE_OPAQUE;
  value->opaque = lua_topointer(lua, index);
  push_opaques(lua);
  lua_pushlightuserdata(lua, (void *)value->opaque);
  lua_pushvalue(lua, index);
  lua_rawset(lua, -3);
  lua_pop(lua, 1);
  return value;
}

static bool is_sequence(lua_State *lua, int index) {
  size_t count = 0, length = lua_objlen(lua, index);
  for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1), count++) {
    lua_Number position = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
    if (!(position >= 1 && position <= (lua_Number)length) || position != (lua_Number)(size_t)position) {
      lua_pop(lua, 2);
      return false;
    }
  }
  return count == length;
}

static const struct value *convert_sequence(struct conversion *self, int index) {
  struct value *list = value_list(self->arena);
  for (size_t i = 1, length = lua_objlen(self->lua, index); i <= length; i++) {
    lua_rawgeti(self->lua, index, (int)i);
    const struct value *item = convert(self, lua_gettop(self->lua));
    value_append(self->arena, list, item ? item : value_invalid(self->arena, "null"));
    lua_pop(self->lua, 1);
  }
  return list;
}

static const struct value *convert_map(struct conversion *self, int index) {
  lua_State *lua = self->lua;
  struct value *map = value_map(self->arena);
  for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
    const struct value *key = convert(self, lua_gettop(lua) - 1), *item = convert(self, lua_gettop(lua));
    if (!key || (key->type != VALUE_STRING && key->type != VALUE_NUMBER)) {
      lua_pop(lua, 2);
      return value_invalid(self->arena,
                           key && key->type == VALUE_INVALID ? key->string : "a table with a key that is not a name");
    }
    if (item) {
      const char *name = key->string ? key->string : text_format(self->arena, "%g", key->number);
      list_push(self->arena, map, (struct member){name, item});
    }
  }
  value_sort(map); /* Lua's order changes from run to run, and digests must not */
  return map;
}

static const struct value *convert_table(struct conversion *self, int index) {
  const void *table = lua_topointer(self->lua, index);
  for (size_t i = 0; i < self->depth; i++) {
    if (self->ancestors[i] == table) {
      return value_invalid(self->arena, "a table that contains itself");
    }
  }
  if (self->depth == DEEPEST || self->count > MOST_VALUES || !lua_checkstack(self->lua, 8)) {
    return value_invalid(self->arena, "a table that is too deep or too large");
  }
  self->ancestors[self->depth++] = table;
  const struct value *value = is_sequence(self->lua, index) ? convert_sequence(self, index) : convert_map(self, index);
  self->depth--;
  return value;
}

static const struct value *convert(struct conversion *self, int index) {
  lua_State *lua = self->lua;
  size_t length = 0;
  self->count++;
  switch (lua_type(lua, index)) {
  case LUA_TNONE:
  case LUA_TNIL:
    return NULL;
  case LUA_TBOOLEAN:
    return value_boolean(self->arena, lua_toboolean(lua, index));
  case LUA_TNUMBER:
    return value_number(self->arena, lua_tonumber(lua, index));
  case LUA_TSTRING: {
    const char *text = lua_tolstring(lua, index, &length);
    return strlen(text) == length ? value_string(self->arena, text_slice(self->arena, text, length))
                                  : value_invalid(self->arena, "a string with a NUL byte");
  }
  case LUA_TTABLE:
    return convert_table(self, index);
  default:
    return lua_islightuserdata(lua, index) && !lua_touserdata(lua, index) ? NULL : convert_opaque(self, index);
  }
}

const struct value *value_from_lua(struct arena *arena, lua_State *lua, int index) {
  return convert(&(struct conversion){.arena = arena, .lua = lua}, index < 0 ? lua_gettop(lua) + index + 1 : index);
}

void value_push(lua_State *lua, const struct value *value) {
  luaL_checkstack(lua, 4, "a value is nested too deeply");
  if (!value) {
    lua_pushnil(lua);
  } else if (value->type == VALUE_BOOLEAN) {
    lua_pushboolean(lua, value->boolean);
  } else if (value->type == VALUE_NUMBER) {
    lua_pushnumber(lua, value->number);
  } else if (value->type == VALUE_OPAQUE) {
    push_opaques(lua);
    lua_pushlightuserdata(lua, (void *)value->opaque);
    lua_rawget(lua, -2);
    lua_remove(lua, -2);
  } else if (value->string) {
    lua_pushstring(lua, value->string);
  } else {
    lua_newtable(lua);
    for (size_t i = 0; i < value->count; i++) {
      value_push(lua, value->items[i].value);
      value->items[i].key ? lua_setfield(lua, -2, value->items[i].key) : lua_rawseti(lua, -2, (int)i + 1);
    }
  }
}

void strings_push(lua_State *lua, const struct strings *strings) {
  lua_createtable(lua, (int)strings->count, 0);
  for (size_t i = 0; i < strings->count; i++) {
    lua_pushstring(lua, strings->items[i]);
    lua_rawseti(lua, -2, (int)i + 1);
  }
}

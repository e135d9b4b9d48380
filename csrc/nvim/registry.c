#include "nvim/module.h"

int new_registry(lua_State *lua) {
  memset(lua_newuserdata(lua, sizeof(struct registry)), 0, sizeof(struct registry));
  luaL_getmetatable(lua, REGISTRY_TYPE);
  lua_setmetatable(lua, -2);
  return 1;
}

static struct registry *check_registry(lua_State *lua) {
  return luaL_checkudata(lua, 1, REGISTRY_TYPE);
}

/* add(name, priority, enforces) */
static int add(lua_State *lua) {
  struct registry *registry = check_registry(lua);
  luaL_checktype(lua, 4, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  struct strings enforces = value_to_strings(arena, value_from_lua(arena, lua, 4));
  struct failure why;
  lua_pushboolean(lua, true);
  return registry_add(registry, check_text(lua, 2), luaL_checknumber(lua, 3), NULL, &enforces, &why)
             ? 1
             : push_failure(lua, &why);
}

static int add_builtins(lua_State *lua) {
  registry_add_builtins(check_registry(lua));
  return 0;
}

static int remove_backend(lua_State *lua) {
  lua_pushboolean(lua, registry_remove(check_registry(lua), check_text(lua, 2)));
  return 1;
}

static int forget(lua_State *lua) {
  registry_forget(check_registry(lua));
  return 0;
}

/* In order of priority: { name, priority, description (of a built-in one) }. */
static int list(lua_State *lua) {
  const struct registry *registry = check_registry(lua);
  struct arena *arena = scratch_push(lua);
  struct value *entries = value_list(arena);
  for (const struct registration *entry = registry->entries; entry < registry->entries + registry->count; entry++) {
    struct value *item = value_map(arena);
    value_set_string(arena, item, "name", entry->name);
    value_set_number(arena, item, "priority", entry->priority);
    value_set_string(arena, item, "description", entry->builtin ? entry->builtin->description : NULL);
    value_append(arena, entries, item);
  }
  value_push(lua, entries);
  return 1;
}

const luaL_Reg registry_methods[] = {
    {"add", add}, {"add_builtins", add_builtins}, {"remove", remove_backend}, {"forget", forget}, {"list", list},
    {NULL, NULL},
};

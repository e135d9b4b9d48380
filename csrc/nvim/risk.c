/* The risk classifier. */
#include "nvim/module.h"

#include "shell/risk.h"

/* risk(text, { workspace, home, directory }): the label. */
int label_risk(lua_State *lua) {
  const char *text = check_text(lua, 1);
  luaL_checktype(lua, 2, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  const struct value *facts = value_from_lua(arena, lua, 2);
  struct surroundings surroundings = {value_get_string(facts, "workspace"), value_get_string(facts, "home"),
                                      value_get_string(facts, "directory")};
  struct script script = shell_read(arena, text);
  struct risk risk = risk_assess(arena, &script, &surroundings);
  lua_pushstring(lua, risk_label(arena, &risk));
  arena_release(arena);
  return 1;
}

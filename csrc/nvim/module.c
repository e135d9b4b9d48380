#include "nvim/module.h"

#include "base/version.h"
#include "feature/aside/page.h"
#include "feature/aside/user_changes.h"
#include "feature/history/rules.h"
#include "host/env_origin.h"
#include "os/build.h"
#include "policy/entry.h"
#include "policy/misplaced.h"
#include "report/log_page.h"
#include "report/ps_page.h"
#include "report/status.h"
#include "report/trust_page.h"

static void raise_out_of_memory(struct arena *arena) {
  luaL_error(arena->owner, "flemma-sandbox: out of memory");
}

struct handle *handle_push(lua_State *lua, const char *type) {
  struct handle *handle = lua_newuserdata(lua, sizeof *handle);
  *handle = (struct handle){.arena = {.exhausted = raise_out_of_memory, .owner = lua}};
  luaL_getmetatable(lua, type);
  lua_setmetatable(lua, -2);
  return handle;
}

struct handle *handle_check(lua_State *lua, int index, const char *type) {
  struct handle *handle = luaL_checkudata(lua, index, type);
  luaL_argcheck(lua, !handle->released, index, "already released");
  handle->arena.owner = lua; /* an error has to be raised in the coroutine that is running */
  return handle;
}

int handle_release(lua_State *lua) {
  struct handle *handle = lua_touserdata(lua, 1);
  arena_release(&handle->arena);
  handle->released = true;
  return 0;
}

struct arena *scratch_push(lua_State *lua) {
  return &handle_push(lua, LAYER_TYPE)->arena;
}

int push_failure(lua_State *lua, const struct failure *why) {
  lua_pushnil(lua);
  lua_pushstring(lua, why->message);
  return 2;
}

const char *check_text(lua_State *lua, int index) {
  size_t length = 0;
  luaL_checktype(lua, index, LUA_TSTRING);
  const char *text = lua_tolstring(lua, index, &length);
  luaL_argcheck(lua, strlen(text) == length, index, "holds a NUL byte");
  return text;
}

/* layer(name, settings): settings are shaped like setup()'s. */
static int new_layer(lua_State *lua) {
  const char *name = check_text(lua, 1);
  luaL_argcheck(lua, !lua_isnoneornil(lua, 2), 2, "settings expected");
  struct handle *handle = handle_push(lua, LAYER_TYPE);
  struct layer *layer = layer_new(&handle->arena, text_copy(&handle->arena, name), false);
  const struct value *settings = value_from_lua(&handle->arena, lua, 2);
  struct failure why;
  if (settings && !layer_assign(&handle->arena, layer, "", settings, NULL, &why)) {
    fail(&why, "%s: %s", name, why.message);
    return push_failure(lua, &why);
  }
  handle->layer = layer;
  return 1;
}

/* decode_layer(what the evaluator answered) */
static int decode_layer(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  struct handle *handle = handle_push(lua, LAYER_TYPE);
  struct failure why;
  handle->layer = layer_decode(&handle->arena, value_from_lua(&handle->arena, lua, 1), &why);
  return handle->layer ? 1 : push_failure(lua, &why);
}

static int inert(lua_State *lua) {
  size_t length = 0;
  const char *text = luaL_checklstring(lua, 1, &length);
  lua_pushstring(lua, text_inert(scratch_push(lua), text, length));
  lua_pushcfunction(lua, handle_release);
  lua_pushvalue(lua, -3);
  lua_call(lua, 1, 0);
  return 1;
}

static int literal_entry(lua_State *lua) {
  const char *path = check_text(lua, 1);
  lua_pushstring(lua, entry_literal(scratch_push(lua), path));
  return 1;
}

/* find_settings(text, is_prompt): the first line that holds a setting, and how frontmatter spells it; or nil. */
static int find_settings(lua_State *lua) {
  const char *text = check_text(lua, 1);
  enum likelihood least = lua_toboolean(lua, 2) ? LIKELIHOOD_LIKELY : LIKELIHOOD_PERHAPS;
  struct arena *arena = scratch_push(lua);
  struct misplaced found;
  int line = misplaced_in_text(arena, text, least, &found);
  line ? lua_pushinteger(lua, line) : lua_pushnil(lua);
  lua_pushstring(lua, line ? misplaced_spelling(arena, &found.meant, false) : NULL);
  arena_release(arena); /* this runs on every edit, and the collector does not know how much it is */
  return 2;
}

static int render_status(lua_State *lua) {
  lua_getfield(lua, 1, "state");
  luaL_argcheck(lua, lua_isstring(lua, -1), 1, "a status expected");
  struct arena *arena = scratch_push(lua);
  value_push(lua, status_page(arena, value_from_lua(arena, lua, 1)));
  return 1;
}

static int render_trust(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  value_push(lua, trust_page(arena, value_from_lua(arena, lua, 1)));
  return 1;
}

static int render_log(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  value_push(lua, log_page(arena, value_from_lua(arena, lua, 1)));
  return 1;
}

static int render_ps(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  value_push(lua, ps_page(arena, value_from_lua(arena, lua, 1), host_home(host_new(arena, "/", "/"))));
  return 1;
}

static int render_aside(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  struct arena *arena = scratch_push(lua);
  value_push(lua, aside_page(arena, value_from_lua(arena, lua, 1)));
  return 1;
}

/* note_save(path, function that returns the text that the user has saved there) */
static int note_save(lua_State *lua) {
  const char *path = check_text(lua, 1);
  luaL_checktype(lua, 2, LUA_TFUNCTION);
  struct host *host = host_new(scratch_push(lua), "/", "/");
  env_note_save(host, path);
  history_note_save(host, path);
  if (user_changes_matter(host, path)) {
    lua_pushvalue(lua, 2);
    lua_call(lua, 0, 1);
    if (lua_isstring(lua, -1)) {
      user_change_record(host, path, lua_tostring(lua, -1));
    }
  }
  return 0;
}

/* changed_since(stamp, directory): a source file newer than the stamp, or nil. */
static int changed_since(lua_State *lua) {
  const char *stamp = check_text(lua, 1), *directory = check_text(lua, 2);
  lua_pushstring(lua, build_newer_source(scratch_push(lua), stamp, directory));
  return 1;
}

#ifdef FLEMMA_SANITIZED
/* fail_allocation(n): makes the nth from now fail. Returns whether the one asked for before was reached. */
static int fail_allocation(lua_State *lua) {
  lua_pushboolean(lua, arena_fail_countdown == 0);
  arena_fail_countdown = luaL_checkinteger(lua, 1);
  return 1;
}
#endif

static void define_type(lua_State *lua, const char *type, lua_CFunction collect, const luaL_Reg *const *method_sets) {
  luaL_newmetatable(lua, type);
  lua_pushcfunction(lua, collect);
  lua_setfield(lua, -2, "__gc");
  lua_newtable(lua);
  for (; *method_sets; method_sets++) {
    luaL_register(lua, NULL, *method_sets);
  }
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 1);
}

static int collect_nothing(lua_State *lua) {
  (void)lua;
  return 0;
}

__attribute__((visibility("default"))) int luaopen_flemma_sandbox_core(lua_State *lua);

int luaopen_flemma_sandbox_core(lua_State *lua) {
  static const luaL_Reg functions[] = {
      {"layer", new_layer},
      {"decode_layer", decode_layer},
      {"resolve", resolve_request},
      {"registry", new_registry},
      {"set_evaluator", set_evaluator},
      {"set_lock", set_lock},
      {"end_conversation", end_conversation},
      {"order_supervisor", order_supervisor},
      {"close_sandbox", close_sandbox},
      {"refresh_sandbox", refresh_sandbox},
      {"forget_grants", forget_grants},
      {"lock_grants", lock_grants},
      {"forget_answers", forget_answers},
      {"inert", inert},
      {"find_settings", find_settings},
      {"risk", label_risk},
      {"literal", literal_entry},
      {"status_page", render_status},
      {"trust_page", render_trust},
      {"log_page", render_log},
      {"ps_page", render_ps},
      {"aside_page", render_aside},
      {"note_save", note_save},
      {"changed_since", changed_since},
      {NULL, NULL},
  };
  stat_cache_enable();
  define_type(lua, LAYER_TYPE, handle_release, (const luaL_Reg *const[]){NULL});
  define_type(lua, REQUEST_TYPE, handle_release, (const luaL_Reg *const[]){request_methods, launch_methods, NULL});
  define_type(lua, REGISTRY_TYPE, collect_nothing, (const luaL_Reg *const[]){registry_methods, NULL});
  lua_newtable(lua);
  luaL_register(lua, NULL, functions);
#ifdef FLEMMA_SANITIZED
  lua_pushcfunction(lua, fail_allocation);
  lua_setfield(lua, -2, "fail_allocation");
#endif
  lua_pushliteral(lua, FLEMMA_VERSION);
  lua_setfield(lua, -2, "version");
  return 1;
}

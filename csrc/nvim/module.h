/* What the files of the editor's module share. Misuse raises; the world's failures return nil and a message. */
#pragma once

#include "backend/registry.h"
#include "config/lua_value.h"
#include "request/request.h"

/* A userdata that owns an arena, and frees it when released or collected. */
struct handle {
  struct arena arena;
  bool released;
  const struct layer *layer;
  struct request request;
  struct selection selection;
};

#define LAYER_TYPE "flemma-sandbox.layer"
#define REQUEST_TYPE "flemma-sandbox.request"
#define REGISTRY_TYPE "flemma-sandbox.registry"

struct handle *handle_push(lua_State *lua, const char *type);
struct handle *handle_check(lua_State *lua, int index, const char *type);
int handle_release(lua_State *lua);
/* An arena for the length of one call; it leaves a userdata on the stack. */
struct arena *scratch_push(lua_State *lua);
int push_failure(lua_State *lua, const struct failure *why);
/* A string argument with no NUL byte in it. */
const char *check_text(lua_State *lua, int index);

int resolve_request(lua_State *lua);
int label_risk(lua_State *lua);
int set_evaluator(lua_State *lua);
int set_lock(lua_State *lua);
int end_conversation(lua_State *lua);
int forget_answers(lua_State *lua);
int add_grants(lua_State *lua);
int forget_grants(lua_State *lua);
int lock_grants(lua_State *lua);
int refresh_sandbox(lua_State *lua);
int order_supervisor(lua_State *lua);
int close_sandbox(lua_State *lua);
int new_registry(lua_State *lua);
extern const luaL_Reg request_methods[], launch_methods[], registry_methods[];

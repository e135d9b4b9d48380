/* The editor's part in grants. The program makes them; see cli/allow.c. */
#include "nvim/module.h"

#include "request/grants.h"

int add_grants(lua_State *lua) {
  request_add_grants(&handle_check(lua, 1, REQUEST_TYPE)->request);
  return 0;
}

/* forget_grants(the editor's id): returns the buffers that had any. */
int forget_grants(lua_State *lua) {
  const char *editor = check_text(lua, 1);
  struct strings buffers = {0};
  struct failure why;
  if (!grants_forget(host_new(scratch_push(lua), "/", "/"), editor, &buffers, &why)) {
    return push_failure(lua, &why);
  }
  strings_push(lua, &buffers);
  return 1;
}

/* lock_grants(the editor's id, locked) */
int lock_grants(lua_State *lua) {
  const char *editor = check_text(lua, 1);
  bool locked = lua_toboolean(lua, 2);
  struct host *host = host_new(scratch_push(lua), "/", "/");
  struct failure why;
  host->editor = editor;
  lua_pushboolean(lua, true);
  return editor_set_locked(host, locked, &why) ? 1 : push_failure(lua, &why);
}

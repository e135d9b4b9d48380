/* The editor's words to the processes that outlast a call. */
#include "nvim/module.h"

#include "os/descriptor.h"
#include "os/environ.h"
#include "sandbox/lasting/client.h"

#include <sys/stat.h>

enum { STREAM_COUNT = 4, FIRST_STREAM_ARGUMENT = 3 };

/* order_supervisor(socket, subcommand, stdin, stdout, stderr, channel): see cli/serve.c. */
int order_supervisor(lua_State *lua) {
  int socket = (int)luaL_checkinteger(lua, 1), fds[STREAM_COUNT];
  const char *subcommand = check_text(lua, 2);
  for (int i = 0; i < STREAM_COUNT; i++) {
    fds[i] = (int)luaL_checkinteger(lua, FIRST_STREAM_ARGUMENT + i);
  }
  struct arena *arena = scratch_push(lua);
  struct strings words = {0};
  strings_add(arena, &words, subcommand);
  strings_extend(arena, &words, (const char *const *)environ);
  mode_t mask = umask(0077);
  umask(mask);
  struct frame frame = {FRAME_EXEC, .number = (int32_t)mask};
  lua_pushboolean(lua, frame_send_words(arena, socket, frame, &words, fds, STREAM_COUNT));
  return 1;
}

/* Does not wait, and does nothing if there is no sandbox of the name. */
static int tell_holder(lua_State *lua, enum holder_frame kind) {
  const char *name = check_text(lua, 1);
  struct arena *arena = scratch_push(lua);
  cleanup_fd int holder = holder_connect(arena, name_link(host_new(arena, "/", "/"), name));
  lua_pushboolean(lua, holder >= 0 && holder_send(arena, holder, (struct frame){kind}, NULL));
  return 1;
}

/* close_sandbox(name) */
int close_sandbox(lua_State *lua) {
  return tell_holder(lua, HOLDER_STOP);
}

/* refresh_sandbox(name) */
int refresh_sandbox(lua_State *lua) {
  return tell_holder(lua, HOLDER_REFRESH);
}

/* The globals that flemma.nvim gives frontmatter. None of them writes, runs or loads anything. */
#include "config/evaluator/evaluator.h"

#include "base/path.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const borrowed[] = {
    "assert",        "error",        "ipairs",       "pairs",        "pcall",        "select",      "tonumber",
    "tostring",      "type",         "_VERSION",     "string.byte",  "string.char",  "string.find", "string.format",
    "string.gmatch", "string.gsub",  "string.len",   "string.lower", "string.match", "string.rep",  "string.reverse",
    "string.sub",    "string.upper", "table.concat", "table.insert", "table.remove", "table.sort",  "math.abs",
    "math.ceil",     "math.floor",   "math.max",     "math.min",     "math.pi",      "math.random", "math.randomseed",
    "os.clock",      "os.date",      "os.difftime",  "os.time"};

static struct evaluation *evaluation_of(lua_State *lua) {
  return lua_touserdata(lua, lua_upvalueindex(1));
}

static const char *expand_home(const struct evaluation *self, const char *path) {
  return text_equal(path, "~") || text_after(path, "~/") ? text_format(self->arena, "%s%s", self->home, path + 1)
                                                         : path;
}

static const char *absolute(const struct evaluation *self, const char *path) {
  return path_simplify(self->arena, path_anchor(self->arena, self->workspace, expand_home(self, path)));
}

static const char *modify(const struct evaluation *self, const char *path, char modifier) {
  const char *name = path_name(path), *dot = *name ? strrchr(name + 1, '.') : NULL;
  struct stat info;
  switch (modifier) {
  case 'p':
    path = absolute(self, path);
    return path[1] && stat(path, &info) == 0 && S_ISDIR(info.st_mode) ? path_join(self->arena, path, "") : path;
  case 'h':
    return path_parent(self->arena, path);
  case 't':
    return name;
  case 'r':
    return dot ? text_slice(self->arena, path, (size_t)(dot - path)) : path;
  case 'e':
    return dot ? dot + 1 : "";
  case '~':
    return path_contains(self->home, path) ? text_format(self->arena, "~%s", path + strlen(self->home)) : path;
  case '.':
    return path_contains(self->workspace, path) && path[strlen(self->workspace)] == '/'
               ? path + strlen(self->workspace) + 1
               : path;
  default:
    return NULL;
  }
}

static int fnamemodify(lua_State *lua) {
  const char *path = luaL_checkstring(lua, 1);
  for (const char *modifiers = luaL_checkstring(lua, 2); *modifiers; modifiers += 2) {
    path = *modifiers == ':' ? modify(evaluation_of(lua), path, modifiers[1]) : NULL;
    if (!path) {
      forward_needs_editor(evaluation_of(lua), "fnamemodify");
      return luaL_argerror(lua, 2, "only :p :h :t :r :e :~ and :. are available here");
    }
  }
  lua_pushstring(lua, path);
  return 1;
}

static int filereadable(lua_State *lua) {
  const char *path = absolute(evaluation_of(lua), luaL_checkstring(lua, 1));
  struct stat info;
  lua_pushinteger(lua, stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, R_OK) == 0);
  return 1;
}

static int working_directory(lua_State *lua) {
  lua_pushstring(lua, evaluation_of(lua)->workspace);
  return 1;
}

static int simplify(lua_State *lua) {
  lua_pushstring(lua, path_simplify(evaluation_of(lua)->arena, luaL_checkstring(lua, 1)));
  return 1;
}

static int normalize(lua_State *lua) {
  const struct evaluation *self = evaluation_of(lua);
  lua_pushstring(lua, path_simplify(self->arena, expand_home(self, luaL_checkstring(lua, 1))));
  return 1;
}

static int abspath(lua_State *lua) {
  lua_pushstring(lua, absolute(evaluation_of(lua), luaL_checkstring(lua, 1)));
  return 1;
}

static int round_number(lua_State *lua) {
  lua_pushnumber(lua, floor(luaL_checknumber(lua, 1) + 0.5));
  return 1;
}

static int next_value(lua_State *lua) {
  lua_Integer position = lua_tointeger(lua, lua_upvalueindex(2)) + 1;
  lua_pushinteger(lua, position);
  lua_replace(lua, lua_upvalueindex(2));
  lua_rawgeti(lua, lua_upvalueindex(1), (int)position);
  if (lua_isnil(lua, -1)) {
    return 1;
  }
  lua_Integer length = (lua_Integer)lua_objlen(lua, lua_upvalueindex(1));
  struct arena *arena = ((struct evaluation *)lua_touserdata(lua, lua_upvalueindex(3)))->arena;
  struct value *loop = value_map(arena);
  value_set_number(arena, loop, "index", (double)position);
  value_set_number(arena, loop, "index0", (double)position - 1);
  value_set_number(arena, loop, "length", (double)length);
  value_set_boolean(arena, loop, "first", position == 1);
  value_set_boolean(arena, loop, "last", position == length);
  value_push(lua, loop);
  return 2;
}

static int iterate_values(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  lua_settop(lua, 1);
  lua_pushinteger(lua, 0);
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_pushcclosure(lua, next_value, 3);
  return 1;
}

/* These serve templates, which are flemma.nvim's business. They have only to exist. */
static int empty_text(lua_State *lua) {
  lua_pushliteral(lua, "");
  return 1;
}

static int first_argument(lua_State *lua) {
  lua_settop(lua, 1);
  return 1;
}

void push_placeholder(lua_State *lua) {
  static const luaL_Reg metamethods[] = {
      {"__index", first_argument}, {"__call", empty_text}, {"__concat", empty_text}, {NULL, NULL}};
  lua_newuserdata(lua, 0);
  lua_newtable(lua);
  luaL_register(lua, NULL, metamethods);
  lua_setmetatable(lua, -2);
}

static const luaL_Reg provided[] = {
    {"vim.fn.filereadable", filereadable},
    {"vim.fn.fnamemodify", fnamemodify},
    {"vim.fn.getcwd", working_directory},
    {"vim.fn.simplify", simplify},
    {"vim.fs.abspath", abspath},
    {"vim.fs.normalize", normalize},
    {"math.round", round_number},
    {"values", iterate_values},
    {"each", iterate_values},
    {"print", empty_text},
    {"include", empty_text},
    {"format.money", empty_text},
    {"format.number", empty_text},
    {"format.percent", empty_text},
    {"format.tokens", empty_text},
};

/* Pops a value and stores it under a dotted name in the table beneath it. */
static void store(lua_State *lua, struct arena *arena, const char *name) {
  struct strings parts = text_split(arena, name, '.');
  int value = lua_gettop(lua);
  lua_pushvalue(lua, value - 1);
  for (size_t i = 0; i + 1 < parts.count; i++) {
    lua_getfield(lua, -1, parts.items[i]);
    if (lua_isnil(lua, -1)) {
      lua_pop(lua, 1);
      lua_newtable(lua);
      lua_pushvalue(lua, -1);
      lua_setfield(lua, -3, parts.items[i]);
    }
  }
  lua_pushvalue(lua, value);
  lua_setfield(lua, -2, parts.items[parts.count - 1]);
  lua_settop(lua, value - 1);
}

void add_library(lua_State *lua, struct evaluation *self) {
  for (size_t i = 0; i < COUNT_OF(borrowed); i++) {
    struct strings parts = text_split(self->arena, borrowed[i], '.');
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    list_each(part, &parts) {
      lua_getfield(lua, -1, *part);
      lua_remove(lua, -2);
    }
    store(lua, self->arena, borrowed[i]);
  }
  lua_getglobal(lua, "unpack");
  store(lua, self->arena, "table.unpack");
  for (size_t i = 0; i < COUNT_OF(provided); i++) {
    lua_pushlightuserdata(lua, self);
    lua_pushcclosure(lua, provided[i].func, 1);
    store(lua, self->arena, provided[i].name);
  }
  const char *constants[][2] = {
      {"__filename", self->file ? self->file : ""},
      {"__dirname", self->file ? path_parent(self->arena, self->file) : self->workspace},
      {"project_dir", self->workspace},
      {"symbols.BINARY", "BINARY"},
      {"symbols.MIME", "MIME"},
  };
  for (size_t i = 0; i < COUNT_OF(constants); i++) {
    lua_pushstring(lua, constants[i][1]);
    store(lua, self->arena, constants[i][0]);
  }
}

/* flemma.opt: every assignment through it becomes an edit, checked on its own line. */
#include "config/evaluator/evaluator.h"

#include "policy/validate.h"

#define PROXY_TYPE "flemma.opt"
#define WRITTEN "flemma.opt.written"

struct proxy {
  struct evaluation *evaluation;
  const char *name; /* dotted; "" for flemma.opt, and NULL for flemma itself */
  bool unused;      /* if it stays so, the text took it for a value, which only flemma.nvim has */
};

static const struct {
  const char *method, *metamethod;
  enum list_operator operation;
} list_operations[] = {
    {"append", "__add", OPERATOR_APPEND},
    {"prepend", "__pow", OPERATOR_PREPEND},
    {"remove", "__sub", OPERATOR_REMOVE},
};

static void push_proxy(lua_State *lua, struct evaluation *evaluation, const char *name) {
  bool unused = name && *name && !text_after(name, "sandbox");
  evaluation->unused_members += unused;
  *(struct proxy *)lua_newuserdata(lua, sizeof(struct proxy)) = (struct proxy){evaluation, name, unused};
  luaL_getmetatable(lua, PROXY_TYPE);
  lua_setmetatable(lua, -2);
}

static const struct proxy *use_proxy(lua_State *lua) {
  struct proxy *proxy = luaL_checkudata(lua, 1, PROXY_TYPE);
  proxy->evaluation->unused_members -= proxy->unused;
  proxy->unused = false;
  return proxy;
}

static const char *name_of_member(lua_State *lua, const struct proxy *proxy) {
  size_t length = 0;
  const char *part = luaL_checklstring(lua, 2, &length);
  if (strlen(part) != length || (!proxy->name && !text_equal(part, "opt"))) {
    luaL_error(lua, "there is no such setting; settings are beneath flemma.opt");
  }
  const char *name =
      !proxy->name ? "" : text_format(proxy->evaluation->arena, *proxy->name ? "%s.%s" : "%s%s", proxy->name, part);
  return text_equal(name, "tools.approve") ? schema[KEY_AUTO_APPROVE].name : name;
}

static bool holds_code(const struct value *value) {
  list_each(member, value) {
    if (holds_code(member->value)) {
      return true;
    }
  }
  return value->type == VALUE_OPAQUE;
}

static void assign(lua_State *lua, struct evaluation *self, const char *name, const struct value *value) {
  if (self->for_flemma && *name && !text_after(name, "sandbox") && holds_code(value)) {
    return; /* flemma.nvim takes functions, from a text that is trusted to run there */
  }
  struct failure why;
  size_t first = self->layer->edits.count;
  if (!layer_assign(self->arena, self->layer, name, value, NULL, &why)) {
    luaL_error(lua, "%s", why.message);
  }
  for (size_t i = first; i < self->layer->edits.count; i++) {
    if (holds_code(self->layer->edits.items[i].value)) {
      self->layer->edits.count = first;
      luaL_error(lua, "%s cannot be given a function in frontmatter; do that in setup()", name);
    }
  }
}

static int edit_list(lua_State *lua) {
  const struct proxy *proxy = use_proxy(lua);
  struct arena *arena = proxy->evaluation->arena;
  const struct value *items = value_from_lua(arena, lua, 2);
  luaL_argcheck(lua, items && proxy->name, 2, "an item or a list expected");
  struct value *edit = value_map(arena);
  const char *operator_name = operator_names[lua_tointeger(lua, lua_upvalueindex(1))];
  value_set(arena, edit, operator_name, items);
  assign(lua, proxy->evaluation, proxy->name, edit);
  forward_write(proxy->evaluation, proxy->name, operator_name + 1, items);
  lua_settop(lua, 1);
  return 1;
}

static void push_list_operation(lua_State *lua, size_t index) {
  lua_pushinteger(lua, list_operations[index].operation);
  lua_pushcclosure(lua, edit_list, 1);
}

/* flemma.nvim's settings never reach the layer, yet a later line may decide one of ours by them. */
static void remember(lua_State *lua, struct arena *arena, const char *name, const struct value *value) {
  if (value->type == VALUE_MAP) {
    list_each(member, value) {
      remember(lua, arena, text_format(arena, *name ? "%s.%s" : "%s%s", name, member->key), member->value);
    }
  } else if (value->type <= VALUE_STRING && !text_after(name, "sandbox") && !text_after(name, "tools")) {
    luaL_newmetatable(lua, WRITTEN);
    value_push(lua, value);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
  }
}

static bool push_remembered(lua_State *lua, const char *name) {
  luaL_newmetatable(lua, WRITTEN);
  lua_getfield(lua, -1, name);
  return !lua_isnil(lua, -1);
}

/* The value in force, wherever beneath a key the name lies. The merge is made in an arena of its own, or a
 * loop of reads would use up the memory. */
static bool push_scalar(lua_State *lua, const struct evaluation *self, const char *name) {
  static struct arena scratch;
  arena_release(&scratch);
  scratch = (struct arena){.limit = self->arena->limit, .exhausted = self->arena->exhausted};
  const struct value *value = policy_table(&scratch, policy_merge(&scratch, &self->layers), "");
  struct strings parts = text_split(&scratch, name, '.');
  list_each(part, &parts) {
    value = value_get(value, *part);
  }
  bool scalar = value && value->type <= VALUE_STRING;
  if (scalar) {
    value_push(lua, value);
  }
  return scalar;
}

static int read_member(lua_State *lua) {
  const struct proxy *proxy = use_proxy(lua);
  for (size_t i = 0; i < COUNT_OF(list_operations); i++) {
    if (text_equal(luaL_checkstring(lua, 2), list_operations[i].method)) {
      push_list_operation(lua, i);
      return 1;
    }
  }
  const char *name = name_of_member(lua, proxy);
  enum key_id key = schema_find(name);
  bool has_members = schema_is_group(name) || (key != KEY_COUNT && schema_is_list(key));
  if (has_members || !(push_remembered(lua, name) || push_scalar(lua, proxy->evaluation, name))) {
    /* A misspelt key must not read as something that is true. */
    if (text_after(name, "sandbox.") && !text_after(name, "sandbox.backends.") && !has_members && key == KEY_COUNT &&
        schema_find(proxy->name) == KEY_COUNT) {
      assign(lua, proxy->evaluation, name, value_list(proxy->evaluation->arena));
    }
    push_proxy(lua, proxy->evaluation, name);
  } else if (text_after(name, "tools.")) {
    forward_needs_editor(proxy->evaluation, name);
  }
  return 1;
}

/* A table of variables is replaced whole, so setting one has to carry the others along. */
static void set_variable(lua_State *lua, struct evaluation *self, enum key_id key, const char *name,
                         const struct value *value) {
  struct value *variables = value_copy(self->arena, policy_value(policy_merge(self->arena, &self->layers), key));
  variables->type = VALUE_MAP;
  value_set(self->arena, variables, name, value);
  assign(lua, self, schema[key].name, variables);
}

static int write_member(lua_State *lua) {
  const struct proxy *proxy = use_proxy(lua);
  const char *name = name_of_member(lua, proxy);
  const struct proxy *source = luaL_testudata(lua, 3, PROXY_TYPE);
  if (source && source->name && text_equal(source->name, name)) { /* list = list + item, already done */
    return 0;
  }
  const struct value *value = value_from_lua(proxy->evaluation->arena, lua, 3);
  if (!value && (text_after(name, "sandbox") || schema_find(name) != KEY_COUNT)) {
    return luaL_error(lua, "%s cannot be nil; give it a value or leave it out", name);
  }
  enum key_id owner = proxy->name ? schema_find(proxy->name) : KEY_COUNT;
  if (value && owner != KEY_COUNT && schema[owner].type == TYPE_VARIABLES) {
    set_variable(lua, proxy->evaluation, owner, name + strlen(proxy->name) + 1, value);
  } else if (value) {
    assign(lua, proxy->evaluation, name, value);
    remember(lua, proxy->evaluation->arena, name, value);
  }
  forward_write(proxy->evaluation, name, NULL, value);
  return 0;
}

static int length_of(lua_State *lua) {
  lua_pushinteger(lua, 0);
  return 1;
}

/* flemma.nvim's settings are unknown here, and may well be spliced into a template variable. */
static int concatenate(lua_State *lua) {
  lua_pushstring(lua, lua_isstring(lua, 1) ? lua_tostring(lua, 1) : lua_isstring(lua, 2) ? lua_tostring(lua, 2) : "");
  return 1;
}

void add_option_proxy(lua_State *lua, struct evaluation *self) {
  static const luaL_Reg metamethods[] = {{"__index", read_member},
                                         {"__newindex", write_member},
                                         {"__len", length_of},
                                         {"__concat", concatenate},
                                         {NULL, NULL}};
  luaL_newmetatable(lua, PROXY_TYPE);
  luaL_register(lua, NULL, metamethods);
  for (size_t i = 0; i < COUNT_OF(list_operations); i++) {
    push_list_operation(lua, i);
    lua_setfield(lua, -2, list_operations[i].metamethod);
  }
  lua_pop(lua, 1);
  push_proxy(lua, self, NULL);
  lua_setfield(lua, -2, "flemma");
}

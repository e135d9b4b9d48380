/* A request's answers about settings, paths and trust. */
#include "nvim/module.h"

#include "base/json.h"
#include "config/files.h"
#include "feature/net/answers.h"
#include "feature/net/explain.h"
#include "host/conversation.h"
#include "plan/explain.h"
#include "policy/approval.h"
#include "request/env_question.h"
#include "request/flemma_settings.h"
#include "request/gate.h"
#include "request/trust.h"

#define EVALUATOR "flemma-sandbox.evaluator"
#define LOCK "flemma-sandbox.lock"

enum { ANCHORS = 6 }; /* where on the stack resolve keeps the table of what the request borrows from */

static void anchor(lua_State *lua) {
  lua_rawseti(lua, ANCHORS, (int)lua_objlen(lua, ANCHORS) + 1);
}

/* Calls the function given to set_evaluator with the input as JSON. It answers a layer, or nil, why and a line. */
static const struct layer *evaluate_in_editor(void *context, const struct value *input, struct failure *why) {
  struct arena *arena = context;
  lua_State *lua = arena->owner;
  const char *text = json_write_exact(arena, input);
  lua_getfield(lua, LUA_REGISTRYINDEX, EVALUATOR);
  lua_pushstring(lua, value_get_string(input, "file"));
  lua_pushstring(lua, text);
  lua_call(lua, 2, 3);
  why->line = (int)lua_tointeger(lua, -1);
  fail(why, "%s", lua_isstring(lua, -2) ? lua_tostring(lua, -2) : "");
  lua_pop(lua, 2);
  const struct layer *layer = lua_isnil(lua, -1) ? NULL : handle_check(lua, -1, LAYER_TYPE)->layer;
  anchor(lua);
  return layer;
}

int set_evaluator(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  lua_settop(lua, 1);
  lua_setfield(lua, LUA_REGISTRYINDEX, EVALUATOR);
  return 0;
}

/* set_lock(request): no later request may be looser than this one. */
int set_lock(lua_State *lua) {
  lua_settop(lua, 1);
  if (!lua_isnil(lua, 1)) {
    handle_check(lua, 1, REQUEST_TYPE);
  }
  lua_setfield(lua, LUA_REGISTRYINDEX, LOCK);
  return 0;
}

static const struct layers *locked_layers(lua_State *lua) {
  lua_getfield(lua, LUA_REGISTRYINDEX, LOCK);
  const struct layers *layers =
      lua_isnil(lua, -1) ? NULL : &handle_check(lua, -1, REQUEST_TYPE)->request.policy->layers;
  anchor(lua);
  return layers;
}

/* resolve(host, layers, accepted digest, fault): the config files and the project's come beneath the layers given.
 * With a fault, nothing can launch; see project_add_layers. */
int resolve_request(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  luaL_checktype(lua, 2, LUA_TTABLE);
  const char *accepted = luaL_optstring(lua, 3, NULL), *fault = luaL_optstring(lua, 4, NULL);
  lua_settop(lua, 4);
  struct handle *handle = handle_push(lua, REQUEST_TYPE);
  struct arena *arena = &handle->arena;
  fault = fault ? text_copy(arena, fault) : NULL;
  lua_createtable(lua, 4, 0);
  lua_pushvalue(lua, ANCHORS);
  lua_setfenv(lua, ANCHORS - 1);

  const struct value *facts = value_from_lua(arena, lua, 1);
  struct failure why;
  struct host *host = host_decode(arena, facts, value_get_string(facts, "program"), &why);
  struct evaluator evaluator = {evaluate_in_editor, arena};
  struct layers layers = {0};
  if (!host || !config_read_floor(host, &evaluator, &layers, &why) ||
      !config_read_user(host, &evaluator, &layers, &why)) {
    return push_failure(lua, &why);
  }
  size_t project_place = layers.count;
  for (int i = 1; i <= (int)lua_objlen(lua, 2); i++) {
    lua_rawgeti(lua, 2, i);
    list_push(arena, &layers, handle_check(lua, -1, LAYER_TYPE)->layer);
    anchor(lua);
  }
  if (!project_add_layers(host, &evaluator, (struct road){0}, project_place, fault, &layers, &why) ||
      !request_resolve(&handle->request, host, &layers, accepted, &why) ||
      (!fault && !request_respects_lock(&handle->request, locked_layers(lua), &why))) {
    return push_failure(lua, &why);
  }
  lua_settop(lua, ANCHORS - 1);
  return 1;
}

static int on_conversation(lua_State *lua, bool (*act)(struct host *host, struct failure *why)) {
  const char *id = check_text(lua, 1);
  struct arena *arena = scratch_push(lua);
  struct host *host = host_new(arena, "/", "/");
  struct failure why;
  host->conversation = id;
  lua_pushboolean(lua, true);
  return act(host, &why) ? 1 : push_failure(lua, &why);
}

/* end_conversation(id) */
int end_conversation(lua_State *lua) {
  return on_conversation(lua, conversation_end);
}

/* forget_answers(the editor's id) */
int forget_answers(lua_State *lua) {
  return on_conversation(lua, answers_forget);
}

static struct request *check_request(lua_State *lua) {
  return &handle_check(lua, 1, REQUEST_TYPE)->request;
}

static int release(lua_State *lua) {
  luaL_checkudata(lua, 1, REQUEST_TYPE);
  return handle_release(lua);
}

/* is_current(path or nil) */
static int is_current(lua_State *lua) {
  lua_pushboolean(lua, request_is_current(check_request(lua), lua_isnoneornil(lua, 2) ? NULL : check_text(lua, 2)));
  return 1;
}

static int setting(lua_State *lua) {
  const struct request *request = check_request(lua);
  enum key_id key = schema_find(check_text(lua, 2));
  luaL_argcheck(lua, key != KEY_COUNT, 2, "no such setting");
  value_push(lua, policy_value(request->policy, key));
  lua_pushstring(lua, request->policy->settings[key].layer);
  return 2;
}

static int settings(lua_State *lua) {
  const struct request *request = check_request(lua);
  value_push(lua, policy_table(request->host->arena, request->policy, luaL_optstring(lua, 2, "")));
  return 1;
}

static int expand(lua_State *lua) {
  const struct request *request = check_request(lua);
  struct failure why;
  const char *path = plan_expand(request->host, check_text(lua, 2), &why);
  lua_pushstring(lua, path);
  return path ? 1 : push_failure(lua, &why);
}

static int approval(lua_State *lua) {
  const struct request *request = check_request(lua);
  value_push(lua, approval_facts(request->host->arena, request->policy, request->beneath, check_text(lua, 2)));
  return 1;
}

static int judge(lua_State *lua) {
  struct request *request = check_request(lua);
  luaL_checktype(lua, 2, LUA_TTABLE);
  const struct value *call = value_from_lua(request->host->arena, lua, 2);
  luaL_argcheck(lua, value_get_string(call, "tool"), 2, "a call expected");
  struct failure why;
  const struct value *judgement = gate_judge(request, call, &why);
  value_push(lua, judgement);
  return judgement ? 1 : push_failure(lua, &why);
}

static int forbid_writes(lua_State *lua) {
  struct failure why;
  return request_forbid_writes(check_request(lua), &why) ? 0 : luaL_error(lua, "%s", why.message);
}

/* evaluation(source): the evaluator's input for a text that is to lie on this request's layers. */
static int evaluation(lua_State *lua) {
  const struct request *request = check_request(lua);
  struct arena *arena = request->host->arena;
  luaL_checktype(lua, 2, LUA_TTABLE);
  struct value *input = value_copy(arena, value_from_lua(arena, lua, 2));
  luaL_argcheck(lua, input->type == VALUE_MAP, 2, "a source expected");
  value_set_string(arena, input, "workspace", request->host->workspace);
  value_set_string(arena, input, "home", host_home(request->host));
  struct layers layers = {0};
  list_each(layer, &request->policy->layers) { /* reading a value has to see the floor's too */
    struct layer *plain = arena_new(arena, struct layer);
    *plain = **layer;
    plain->floor = false;
    list_push(arena, &layers, plain);
  }
  value_set(arena, input, "layers", layers_encode(arena, &layers, ""));
  lua_pushstring(lua, json_write_exact(arena, input));
  return 1;
}

/* Returns whether tools may run, then the difference in words and its digest, then why not. */
static int trust(lua_State *lua) {
  const struct request *request = check_request(lua);
  struct failure why;
  bool admitted = request_admit(request, &why);
  lua_pushboolean(lua, admitted);
  strings_push(lua, &request->in_words);
  lua_pushstring(lua, request->digest);
  lua_pushstring(lua, admitted ? NULL : why.message);
  return 4;
}

/* Nothing, or why the project's file is refused and how many of its files lead up to that one. */
static int project_refusal(lua_State *lua) {
  struct host *host = check_request(lua)->host;
  struct failure why;
  if (project_admit(host, &why)) {
    return 0;
  }
  lua_pushstring(lua, why.message);
  lua_pushinteger(lua, (lua_Integer)host->project->files.count);
  return 2;
}

static int record_trust(lua_State *lua) {
  const struct request *request = check_request(lua);
  struct failure why;
  lua_pushboolean(lua, true);
  return trust_record(request->host, &request->difference, &why) ? 1 : push_failure(lua, &why);
}

/* flemma_layer(given): the layer that flemma.nvim's settings make on top of this request's, encoded. */
static int flemma_layer(lua_State *lua) {
  struct failure why;
  luaL_checktype(lua, 2, LUA_TTABLE);
  const struct plan *plan = request_plan(check_request(lua), &why);
  const struct layer *layer = plan ? flemma_settings_layer(plan, value_from_lua(plan->arena, lua, 2), &why) : NULL;
  if (!layer) {
    return push_failure(lua, &why);
  }
  value_push(lua, layer_encode(plan->arena, layer, ""));
  return 1;
}

/* The methods below are given the Plan, or fail if there can be none. */
static int with_plan(lua_State *lua, void (*answer)(lua_State *lua, const struct plan *plan)) {
  struct failure why;
  const struct plan *plan = request_plan(check_request(lua), &why);
  if (!plan) {
    return push_failure(lua, &why);
  }
  answer(lua, plan);
  return 1;
}

static void push_writable_paths(lua_State *lua, const struct plan *plan) {
  struct strings paths = plan_collapse(plan->arena, &plan->writable);
  strings_push(lua, &paths);
}

static void push_is_writable(lua_State *lua, const struct plan *plan) {
  struct verdict verdict = plan_judge(plan, check_text(lua, 2));
  lua_pushboolean(lua, verdict_writable(&verdict));
}

static void push_explanation(lua_State *lua, const struct plan *plan) {
  value_push(lua, plan_explain(plan, check_text(lua, 2)));
}

/* False for a text that names no destination. */
static void push_host_explanation(lua_State *lua, const struct plan *plan) {
  struct destination to;
  network_names_destination(check_text(lua, 2), &to) ? value_push(lua, network_explain(plan, &to))
                                                     : lua_pushboolean(lua, false);
}

static void push_too_wide(lua_State *lua, const struct plan *plan) {
  const char *reason = plan_too_wide(plan);
  reason ? lua_pushstring(lua, reason) : lua_pushboolean(lua, false);
}

static void push_env_question(lua_State *lua, const struct plan *plan) {
  struct strings files = env_question(plan, check_text(lua, 2));
  strings_push(lua, &files);
}

static int ask_about_env(lua_State *lua) {
  return with_plan(lua, push_env_question);
}

/* close_env_question(path or nil) */
static int close_env_question(lua_State *lua) {
  struct failure why;
  const struct plan *plan = request_plan(check_request(lua), &why);
  const char *path = lua_isnoneornil(lua, 2) ? NULL : check_text(lua, 2);
  lua_pushboolean(lua, true);
  return plan && env_question_close(plan, path, &why) ? 1 : push_failure(lua, &why);
}

static int writable_paths(lua_State *lua) {
  return with_plan(lua, push_writable_paths);
}

static int is_writable(lua_State *lua) {
  return with_plan(lua, push_is_writable);
}

static int explain(lua_State *lua) {
  return with_plan(lua, push_explanation);
}

static int explain_host(lua_State *lua) {
  return with_plan(lua, push_host_explanation);
}

static int too_wide(lua_State *lua) {
  return with_plan(lua, push_too_wide);
}

const luaL_Reg request_methods[] = {
    {"release", release},
    {"add_grants", add_grants},
    {"is_current", is_current},
    {"setting", setting},
    {"settings", settings},
    {"expand", expand},
    {"approval", approval},
    {"judge", judge},
    {"forbid_writes", forbid_writes},
    {"evaluation", evaluation},
    {"trust", trust},
    {"project_refusal", project_refusal},
    {"record_trust", record_trust},
    {"flemma_layer", flemma_layer},
    {"writable_paths", writable_paths},
    {"is_writable", is_writable},
    {"explain", explain},
    {"explain_host", explain_host},
    {"too_wide", too_wide},
    {"env_question", ask_about_env},
    {"close_env_question", close_env_question},
    {NULL, NULL},
};

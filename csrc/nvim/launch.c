/* A request's part in a launch: choosing a backend, wrapping, and handing a job to the supervisor. */
#include "nvim/module.h"

#include "backend/launch.h"
#include "base/version.h"
#include "plan/output.h"
#include "report/doctor.h"
#include "report/status.h"
#include "request/project.h"
#include "sandbox/audit.h"

#include <unistd.h>

enum { ASK_ARGUMENT = 3 };

/* Calls ask(name), which answers true, false and a reason, or nil and an error. */
static enum availability ask_lua(void *context, const char *name, struct failure *why) {
  lua_State *lua = context;
  lua_pushvalue(lua, ASK_ARGUMENT);
  lua_pushstring(lua, name);
  lua_call(lua, 1, 2);
  enum availability answer = lua_isnil(lua, -2)       ? BACKEND_BROKEN
                             : lua_toboolean(lua, -2) ? BACKEND_AVAILABLE
                                                      : BACKEND_UNAVAILABLE;
  fail(why, "%s", lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "not available");
  lua_pop(lua, 2);
  return answer;
}

static struct strings warnings_of(const struct handle *handle) {
  const struct plan *plan = handle->request.plan;
  struct strings warnings = {0};
  list_each(notice, &plan->notices) {
    if (notice->warning) {
      list_push(plan->arena, &warnings, notice->text);
    }
  }
  if (handle->selection.losses.count > 0) {
    list_push(plan->arena, &warnings, selection_describe_losses(plan->arena, &handle->selection));
  }
  return warnings;
}

/* select(registry, ask, wanted): the backend's name, whether it is built in, warnings, and whether nothing had to be
 * passed over; or nil, why, and whether commands may then run unconfined. */
static int select_backend(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  struct registry *registry = luaL_checkudata(lua, 2, REGISTRY_TYPE);
  struct failure why;
  const struct plan *plan = request_plan(&handle->request, &why);
  struct lua_backends from_lua = {ask_lua, lua};
  enum selected selected =
      plan ? registry_select(registry, &from_lua, &handle->request, check_text(lua, 4), &handle->selection, &why)
           : SELECTION_FAILED;
  if (selected != SELECTED) {
    push_failure(lua, &why);
    lua_pushboolean(lua, selected == SELECTED_NONE && plan_tolerates_no_backend(plan));
    return 3;
  }
  struct strings warnings = warnings_of(handle);
  lua_pushstring(lua, handle->selection.choice.name);
  lua_pushboolean(lua, handle->selection.choice.builtin != NULL);
  strings_push(lua, &warnings);
  lua_pushboolean(lua, handle->selection.passed_over.count == 0 && !handle->request.plan->net.fallen_back);
  return 4;
}

static int status(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  struct registry *registry = luaL_checkudata(lua, 2, REGISTRY_TYPE);
  struct lua_backends from_lua = {ask_lua, lua};
  value_push(lua, status_report(&handle->request, registry, &from_lua, check_text(lua, 4), true));
  return 1;
}

/* doctor(status) */
static int doctor(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  luaL_checktype(lua, 2, LUA_TTABLE);
  value_push(lua, doctor_report(&handle->request, value_from_lua(&handle->arena, lua, 2)));
  return 1;
}

static struct handle *check_selected(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  luaL_argcheck(lua, handle->selection.choice.name, 1, "no backend has been selected");
  return handle;
}

static bool prepare(struct handle *handle, struct failure *why) {
  if (!project_admit(handle->request.host, why)) {
    return false;
  }
  const struct plan *plan = plan_create_missing(handle->request.plan, handle->request.trusted, why);
  handle->request.plan = plan ? plan : handle->request.plan;
  return plan;
}

/* job_argv(job) */
static int push_job_argv(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  struct strings argv = {0};
  struct failure why;
  if (!job_argv(&handle->request, check_text(lua, 2), &argv, &why)) {
    return push_failure(lua, &why);
  }
  strings_push(lua, &argv);
  return 1;
}

/* save_settings(): the path of a job with no command and no backend, for the program to start an agent from. */
static int save_settings(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  struct failure why;
  /* A job carries the variables that have been read, and some plugins start an agent with none but PATH. */
  (void)host_home(handle->request.host);
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    (void)host_base(handle->request.host, base);
  }
  const struct project *project = handle->request.host->project;
  struct value *details = value_map(&handle->arena); /* the floor is no layer of a job */
  value_set_number(&handle->arena, details, "project_place",
                   (double)(project->place - !!handle->request.policy->floor));
  value_set_number(&handle->arena, details, "project_layers", (double)project->files.count);
  const char *job = job_encode(&handle->request, &(struct choice){0}, details);
  const char *path = request_admit(&handle->request, &why) ? job_save(handle->request.host, job, &why) : NULL;
  if (!path) {
    return push_failure(lua, &why);
  }
  lua_pushstring(lua, path);
  return 1;
}

/* launcher(audit): the start of an argv that runs any command under the supervisor and the selected backend. */
static int launcher(lua_State *lua) {
  struct handle *handle = check_selected(lua);
  struct value *details = value_map(&handle->arena);
  if (lua_istable(lua, 2)) {
    value_set(&handle->arena, details, "audit", value_from_lua(&handle->arena, lua, 2));
  }
  struct strings argv = {0};
  struct failure why;
  if (!project_admit(handle->request.host, &why) ||
      !job_argv(&handle->request, job_encode(&handle->request, &handle->selection.choice, details), &argv, &why)) {
    return push_failure(lua, &why);
  }
  strings_push(lua, &argv);
  return 1;
}

/* wrap_directly(argv): the backend's own argv, for the `wrap` of its registry entry; false if that cannot do. */
static int wrap_directly(lua_State *lua) {
  struct handle *handle = check_selected(lua);
  luaL_argcheck(lua, handle->selection.choice.builtin, 1, "the backend is not built in");
  luaL_checktype(lua, 2, LUA_TTABLE);
  if (handle->selection.choice.builtin->needs_supervisor || plan_needs_supervisor(handle->request.plan)) {
    lua_pushboolean(lua, false);
    return 1;
  }
  struct strings command = value_to_strings(&handle->arena, value_from_lua(&handle->arena, lua, 2)), argv = {0};
  struct failure why;
  if (!prepare(handle, &why) ||
      !launch_unsupervised(handle->request.plan, &handle->selection.choice, command.items, &argv, &why)) {
    return push_failure(lua, &why);
  }
  strings_push(lua, &argv);
  return 1;
}

static void push_boundaries(lua_State *lua, const struct plan *plan, enum access access) {
  struct strings paths = {0};
  list_each(region, &plan->regions) {
    if (region->boundary && !region->missing && region->access == access && region->outer &&
        !rule_has(region->rule, TRAIT_FIXTURE)) {
      list_push(plan->arena, &paths, region->node->path);
    }
  }
  strings_push(lua, &paths);
}

/* For a backend registered from Lua: the writable paths that exist and that no guard overrules, then the read-only
 * and the hidden ones, and whether there is to be a network. */
static int granted_paths(lua_State *lua) {
  struct handle *handle = check_selected(lua);
  struct failure why;
  struct nodes granted = {0};
  if (!prepare(handle, &why)) {
    return push_failure(lua, &why);
  }
  const struct plan *plan = handle->request.plan;
  list_each(node, &plan->writable) {
    const struct rule *rule = plan_region(plan, *node)->rule;
    bool writable = rule->access == ACCESS_WRITE || (rule_has(rule, TRAIT_ARGUMENT) && !plan->policy->read_only);
    if (writable && access((*node)->path, F_OK) == 0) {
      list_push(&handle->arena, &granted, *node);
    }
  }
  if (plan->overlays.count > 0 && plan_own_cache(plan)) { /* in place of the user's */
    list_push(&handle->arena, &granted, walk_path(plan->host, plan_own_cache(plan)).node);
  }
  struct strings paths = plan_collapse(&handle->arena, &granted);
  strings_push(lua, &paths);
  push_boundaries(lua, plan, ACCESS_READ);
  push_boundaries(lua, plan, ACCESS_HIDDEN);
  lua_pushboolean(lua, plan->net.mode != NET_ISOLATED);
  return 4;
}

static int push_job(lua_State *lua, bool launches) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  luaL_checktype(lua, 2, LUA_TTABLE);
  struct failure why;
  if ((launches && !request_admit(&handle->request, &why)) || !request_plan(&handle->request, &why)) {
    return push_failure(lua, &why);
  }
  const struct value *details = value_from_lua(&handle->arena, lua, 2);
  /* A backend registered from Lua wraps commands only, so a file tool's task runs under none. */
  bool unwrapped = value_get(details, "task") && !handle->selection.choice.builtin;
  lua_pushstring(lua,
                 job_encode(&handle->request, unwrapped ? &(struct choice){0} : &handle->selection.choice, details));
  return 1;
}

/* job(details): the supervisor's input, under the selected backend or with none. */
static int job(lua_State *lua) {
  return push_job(lua, true);
}

/* history_job(details): the same for `history` and `undo`, which need no trust. */
static int history_job(lua_State *lua) {
  return push_job(lua, false);
}

/* log_refusal(audit, refusal): for a call that the Plan turned down before anything was launched. */
static int log_refusal(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  const struct value *refusal = value_from_lua(&handle->arena, lua, 3);
  struct job refused = {{&handle->request, handle->selection}, {.audit = value_from_lua(&handle->arena, lua, 2)}};
  struct outcome outcome = {.code = EXIT_BLOCKED};
  list_push(&handle->arena, &outcome.refusals,
            (struct refusal){value_get_string(refusal, "kind"), value_get_string(refusal, "target"),
                             value_get_string(refusal, "rule"), value_get_boolean(refusal, "grantable")});
  struct failure why;
  if (!request_plan(&handle->request, &why)) {
    return push_failure(lua, &why);
  }
  struct audit audit = audit_describe(&refused.sandbox, &refused.exec);
  lua_pushboolean(lua, true);
  return audit_end(&audit, &outcome, &why) ? 1 : push_failure(lua, &why);
}

/* place_for_output(path): where to save a long output, and the name that the sandbox knows it by. */
static int place_for_output(lua_State *lua) {
  struct handle *handle = handle_check(lua, 1, REQUEST_TYPE);
  struct failure why;
  struct output_place place;
  const struct plan *plan = request_admit(&handle->request, &why) ? request_plan(&handle->request, &why) : NULL;
  const struct backend *backend = handle->selection.choice.builtin;
  if (!plan || !plan_place_output(plan, check_text(lua, 2), backend && backend->covers, &place, &why)) {
    return push_failure(lua, &why);
  }
  lua_pushstring(lua, place.real);
  lua_pushstring(lua, place.seen);
  return 2;
}

const luaL_Reg launch_methods[] = {
    {"select", select_backend},
    {"status", status},
    {"doctor", doctor},
    {"launcher", launcher},
    {"wrap_directly", wrap_directly},
    {"granted_paths", granted_paths},
    {"job", job},
    {"history_job", history_job},
    {"job_argv", push_job_argv},
    {"save_settings", save_settings},
    {"log_refusal", log_refusal},
    {"place_for_output", place_for_output},
    {NULL, NULL},
};

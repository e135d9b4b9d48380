/* The editor is trusted. But it must not offer what the agent will be refused, nor send it where it cannot work. */
#include "feature/agent/acp/rules.h"

#include "base/path.h"

// clang-format off
/* session/set_model has left the schema, but editors still call it. */
const char *const editor_methods[] = {
  "initialize", "authenticate", "logout", "auth/status", "session/new", "session/load", "session/list",
  "session/delete", "session/fork", "session/resume", "session/close", "session/set_title", "session/set_mode",
  "session/set_model", "session/set_config_option", "session/prompt", "session/cancel", "$/cancel_request", NULL};
// clang-format on

static const char *const session_openers[] = {"session/new", "session/load", "session/fork", "session/resume", NULL};

/* An agent that is offered neither files nor terminals uses its own tools, inside. */
static void clear_capabilities(struct arena *arena, json_object *params) {
  wire_keep(params, WORDS("protocolVersion", "clientCapabilities", "clientInfo"));
  if (json_object_get_int64(wire_get(params, "protocolVersion")) > ACP_VERSION) {
    wire_set(arena, params, "protocolVersion", json_object_new_int(ACP_VERSION));
  }
  json_object *offered = wire_get(params, "clientCapabilities");
  if (!json_object_is_type(offered, json_type_object)) {
    offered = wire_set(arena, params, "clientCapabilities", json_object_new_object());
  }
  wire_keep(offered, WORDS("session", "plan", "elicitation"));
  wire_keep(wire_get(offered, "session"), WORDS("compaction", "configOptions", "notices"));
  wire_keep(wire_get(offered, "elicitation"), WORDS("form"));
  json_object *files = wire_set(arena, offered, "fs", json_object_new_object());
  wire_set(arena, files, "readTextFile", json_object_new_boolean(false));
  wire_set(arena, files, "writeTextFile", json_object_new_boolean(false));
  wire_set(arena, offered, "terminal", json_object_new_boolean(false));
}

static bool check_directory(struct inspection *inspection, json_object *value, bool to_work_in) {
  const char *workspace = inspection->plan->workspace->path, *path = wire_text(value);
  if (!path) {
    return true; /* the agent's to complain of */
  }
  struct verdict verdict = inspection_judge(inspection, path_anchor(inspection->arena, workspace, path));
  bool readable = !verdict.error && access_reaches_host(verdict.access);
  if (!to_work_in) {
    return readable ||
           fail(&inspection->why, "%s is out of the sandbox's sight; add it to policy.ro_paths or rw_paths", path);
  }
  return (readable && (path_contains(workspace, verdict.path) || verdict.access == ACCESS_WRITE)) ||
         fail(&inspection->why,
              "%s is outside the sandbox's workspace, %s; start the agent there, or add it to policy.rw_paths", path,
              workspace);
}

/* The agent starts a server on stdio, and connects to one on HTTP, from inside. One on ACP would run in the editor. */
static bool is_reached_from_inside(const void *context, json_object *server) {
  (void)context;
  const char *type = wire_text(wire_get(server, "type"));
  return !type || text_index(WORDS("stdio", "http", "sse"), type) >= 0;
}

static bool admit_session(struct inspection *inspection, json_object *params) {
  const struct array_list *others = json_object_get_array(wire_get(params, "additionalDirectories"));
  for (size_t i = 0; others && i < others->length; i++) {
    if (!check_directory(inspection, others->array[i], false)) {
      return false;
    }
  }
  wire_sift(wire_get(params, "mcpServers"), is_reached_from_inside, NULL);
  return check_directory(inspection, wire_get(params, "cwd"), true);
}

bool admit_from_editor(struct inspection *inspection, const char *method, json_object *message) {
  json_object *params = wire_get(message, "params");
  if (!method || !json_object_is_type(params, json_type_object)) {
    return true;
  }
  if (text_equal(method, "initialize")) {
    clear_capabilities(inspection->arena, params);
  }
  return text_index(session_openers, method) < 0 || admit_session(inspection, params);
}

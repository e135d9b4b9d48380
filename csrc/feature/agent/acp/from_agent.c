/* The editor is outside the sandbox, so the agent may only give it things to show. Everything here is an allow-list,
 * and none of it depends on which request a response claims to answer. */
#include "feature/agent/acp/rules.h"

#include "base/path.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

const char *const agent_methods[] = {"session/update",     "session/request_permission", "elicitation/create",
                                     "auth/status_update", "$/cancel_request",           NULL};

// clang-format off
/* Not here: _meta, which has editors run a login command; a terminal login's args and env; an elicitation's url; and
 * the capability for MCP over ACP. */
static const char *const fields[] = {
  "sessionId", "update", "sessionUpdate", "content", "type", "text", "messageId",
  /* tool calls and permissions */
  "toolCall", "toolCallId", "title", "name", "kind", "status", "locations", "path", "line", "oldText", "newText",
  "rawInput", "rawOutput", "options", "optionId",
  /* content */
  "annotations", "audience", "lastModified", "priority", "data", "mimeType", "uri", "resource", "blob", "size",
  "description",
  /* other updates */
  "entries", "plan", "planId", "availableCommands", "input", "hint", "used", "cost", "amount", "currency", "severity",
  "compactionId", "summary", "updatedAt",
  /* modes, models and options */
  "modes", "availableModes", "currentModeId", "models", "availableModels", "currentModelId", "modelId", "configOptions",
  "id", "category", "currentValue", "value", "group",
  /* initialize */
  "protocolVersion", "agentInfo", "version", "agentCapabilities", "loadSession", "promptCapabilities", "image", "audio",
  "embeddedContext", "mcpCapabilities", "http", "sse", "sessionCapabilities", "list", "delete", "fork", "resume",
  "close", "additionalDirectories", "systemPrompt", "mode", "override", "auth", "logout", "authMethods",
  /* other results and requests */
  "state", "accounts", "label", "active", "email", "organization", "sessions", "cwd", "nextCursor", "stopReason",
  "usage", "totalTokens", "inputTokens", "outputTokens", "thoughtTokens", "cachedReadTokens", "cachedWriteTokens",
  "requestId", "requestedSchema", "error", "code", "message", "details",
  NULL};

/* The protocol gives these no shape. */
static const char *const free_form[] = {"rawInput", "rawOutput", "requestedSchema", NULL};

/* Some readers take a list for an object's fields in order, so a list passes only where one belongs. */
static const char *const lists_of_objects[] = {
  "content", "locations", "options", "entries", "availableCommands", "summary", "availableModes", "availableModels",
  "configOptions", "authMethods", "accounts", "sessions", NULL};
static const char *const lists_of_text[] = {"audience", "additionalDirectories", NULL};

static const char *const types[] = {
  "text", "image", "audio", "resource", "resource_link", "content", "diff", "select", "boolean", "items", "markdown",
  "agent", NULL};

static const char *const updates[] = {
  "user_message_chunk", "agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update", "plan",
  "plan_update", "plan_removed", "available_commands_update", "current_mode_update", "config_option_update",
  "session_info_update", "usage_update", "notice", "compaction_update", "compaction_summary_chunk", NULL};
// clang-format on

/* A path in the one form that every editor takes for a file, or NULL. Vim would run what is between backticks or after
 * a bar, and takes a relative "term://" for a command. */
static const char *plain_path(const struct inspection *inspection, const char *path) {
  if (!path || strlen(path) >= PATH_MAX) {
    return NULL;
  }
  for (const char *at = path; *at; at++) {
    if (iscntrl((unsigned char)*at) || *at == '`' || *at == '|') {
      return NULL;
    }
  }
  return path_simplify(inspection->arena, path_anchor(inspection->arena, inspection->plan->workspace->path, path));
}

static bool may_open(const struct inspection *inspection, const char *path, bool to_write) {
  struct verdict verdict = path ? inspection_judge(inspection, path) : (struct verdict){.error = EINVAL};
  return to_write ? verdict_writable(&verdict) : !verdict.error && access_reaches_host(verdict.access);
}

static const char *percent_decoded(struct arena *arena, const char *text) {
  char *decoded = text_copy(arena, text), *out = decoded;
  for (; *text; text++, out++) {
    *out = *text;
    if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
      *out = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
      text += 2;
    }
  }
  *out = '\0';
  return strlen(decoded) == (size_t)(out - decoded) ? decoded : NULL;
}

/* Any other scheme starts whichever program has claimed it. */
static bool may_link(const struct inspection *inspection, const char *uri) {
  const char *rest = uri ? text_after(uri, "file://") : NULL;
  if (!rest) {
    return uri && (text_after(uri, "https://") || text_after(uri, "http://"));
  }
  size_t length = strcspn(rest, "?#");
  if (strpbrk(rest + length, "/\\%")) {
    return false; /* an editor that only strips the scheme would take this for more of the path */
  }
  const char *path = percent_decoded(inspection->arena, text_slice(inspection->arena, rest, length));
  const char *plain = plain_path(inspection, path);
  return plain && text_equal(plain, path) && !strchr(path, '\\') && may_open(inspection, path, false);
}

static const char *text_of(json_object *object, const char *key) {
  const char *text = wire_text(wire_get(object, key));
  return text ? text : "";
}

static void become_text(struct arena *arena, json_object *block, const char *text) {
  wire_keep(block, WORDS("type"));
  wire_set_text(arena, block, "type", "text");
  wire_set_text(arena, block, "text", text);
}

/* The user still sees what they are asked to approve, in a form that no editor applies. */
static void show_diff_as_text(struct arena *arena, json_object *diff) {
  const char *path = text_of(diff, "path"), *before = text_of(diff, "oldText");
  const char *text = text_format(
      arena, "A change to %s, shown as text since the sandbox does not let it reach that file:\n%s%s\nNew:\n%s",
      text_inert(arena, path, strlen(path)), *before ? "Old:\n" : "", before, text_of(diff, "newText"));
  wire_keep(diff, WORDS("type"));
  wire_set_text(arena, diff, "type", "content");
  become_text(arena, wire_set(arena, diff, "content", json_object_new_object()), text);
}

/* An editor opens the path of a location, and may write that of a diff. */
static bool admit_path(const struct inspection *inspection, json_object *object) {
  bool is_diff = text_equal(text_of(object, "type"), "diff") || wire_has(object, "newText");
  const char *path = plain_path(inspection, wire_text(wire_get(object, "path")));
  if (may_open(inspection, path, is_diff)) {
    wire_set_text(inspection->arena, object, "path", path);
  } else if (is_diff) {
    show_diff_as_text(inspection->arena, object);
  } else {
    json_object_object_del(object, "path");
  }
  return wire_has(object, "path") || wire_has(object, "type");
}

static void admit_link(const struct inspection *inspection, json_object *block) {
  json_object *holder = wire_has(wire_get(block, "resource"), "uri") ? wire_get(block, "resource") : block;
  if (holder != block || text_equal(text_of(block, "type"), "image")) {
    json_object_object_del(block, "uri"); /* an image carries its data, and an editor might fetch this unasked */
  }
  if (wire_has(holder, "uri") && !may_link(inspection, wire_text(wire_get(holder, "uri")))) {
    const char *text = text_of(holder, "text");
    become_text(inspection->arena, block,
                text_format(inspection->arena, "%s%s%s", text_of(holder, "uri"), *text ? "\n" : "", text));
  }
}

static bool is_one_of(json_object *object, const char *key, const char *const *choices) {
  return !wire_has(object, key) || text_index(choices, text_of(object, key)) >= 0;
}

static bool is_text(const void *context, json_object *item) {
  (void)context;
  return wire_text(item);
}

/* An object that cannot pass takes with it what holds it, up to the nearest list. */
static bool admit_object(const void *context, json_object *object) {
  const struct inspection *inspection = context;
  if (!json_object_is_type(object, json_type_object) || !is_one_of(object, "type", types) ||
      !is_one_of(object, "sessionUpdate", updates)) {
    return false;
  }
  wire_keep(object, fields);
  admit_link(inspection, object);
  if ((wire_has(object, "path") || wire_has(object, "newText")) && !admit_path(inspection, object)) {
    return false;
  }
  json_object_iter member;
  json_object_object_foreachC(object, member) {
    bool is_list = json_object_is_type(member.val, json_type_array);
    if ((!is_list && !json_object_is_type(member.val, json_type_object)) || text_index(free_form, member.key) >= 0) {
      continue;
    }
    if (is_list && text_index(lists_of_objects, member.key) >= 0) {
      wire_sift(member.val, admit_object, inspection);
    } else if (is_list && text_index(lists_of_text, member.key) >= 0) {
      wire_sift(member.val, is_text, NULL);
    } else if (!admit_object(inspection, member.val)) {
      return false;
    }
  }
  return true;
}

bool admit_from_agent(struct inspection *inspection, const char *method, json_object *message) {
  json_object *error = wire_get(message, "error");
  json_object *body = error ? error : wire_get(message, method ? "params" : "result");
  json_object *version = wire_get(body, "protocolVersion");
  if (version && (!json_object_is_type(version, json_type_int) || json_object_get_int64(version) > ACP_VERSION)) {
    return fail(&inspection->why, "only version %d of the protocol is supported", ACP_VERSION);
  }
  if (method && text_equal(method, "elicitation/create") && !text_equal(text_of(body, "mode"), "form")) {
    return fail(&inspection->why, "the editor opens no URL for a confined agent; put it in a message");
  }
  if (!wire_text(wire_get(error, "data")) && wire_get(error, "data") &&
      !admit_object(inspection, wire_get(error, "data"))) {
    json_object_object_del(error, "data"); /* the error itself still matters */
  }
  return !body || admit_object(inspection, body) ||
         fail(&inspection->why, "it holds a kind of update or content that is not known to be safe");
}

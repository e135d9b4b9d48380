#include "feature/agent/acp/filter.h"

#include "feature/agent/acp/rules.h"

enum { PARSE_ERROR = -32700, INVALID_REQUEST = -32600, NO_SUCH_METHOD = -32601, INVALID_PARAMS = -32602 };
enum { INTERNAL_ERROR = -32603 };
enum {
  END_BYTES = 256,             /* how far from each end of an unreadable message its id is looked for */
  MOST_UNREAD_ERRORS = 4 << 20 /* in bytes; past that a party that does not read gets no more */
};

static bool is_id(json_object *id) {
  return !id || json_object_is_type(id, json_type_string) || json_object_is_type(id, json_type_int) ||
         json_object_is_type(id, json_type_double);
}

static void send_error(struct arena *arena, struct party *to, json_object *id, int code, const char *text) {
  if (to->errors > MOST_UNREAD_ERRORS) {
    return;
  }
  cleanup_json json_object *message = json_object_new_object();
  if (!message) {
    arena->exhausted(arena);
  }
  wire_set_text(arena, message, "jsonrpc", "2.0");
  if (json_object_object_add(message, "id", json_object_get(id)) != 0) {
    arena->exhausted(arena);
  }
  json_object *error = wire_set(arena, message, "error", json_object_new_object());
  wire_set(arena, error, "code", json_object_new_int(code));
  wire_set_text(arena, error, "message", text_format(arena, "flemma-sandbox %s", text));
  size_t before = to->queue.length;
  wire_write(&to->queue, message);
  to->errors += to->queue.length - before;
}

/* Whoever waits for an answer gets one: the sender of a request, or the receiver of a response. */
static void refuse(struct filter *filter, struct party *sender, struct inspection *inspection, json_object *message,
                   int code) {
  struct arena *arena = inspection->arena;
  const char *why = inspection->why.message, *method = wire_text(wire_get(message, "method"));
  const char *text =
      text_format(arena, "refused %.80s from the %s: %s", method ? method : "a message", sender->name, why);
  text = text_inert(arena, text, strlen(text));
  json_object *id = is_id(wire_get(message, "id")) ? wire_get(message, "id") : NULL;
  bool is_call = wire_has(message, "method"), malformed = code == PARSE_ERROR || code == INVALID_REQUEST;
  if (id && !is_call) {
    send_error(arena, sender->other, id, INTERNAL_ERROR, text);
  }
  if (malformed || (is_call && wire_has(message, "id"))) {
    send_error(arena, sender, is_call ? id : NULL, code, text);
  }
  /* The protocol has a party ignore an extension's notification that it does not know, so agents send them freely. */
  if (!method || *method != '_' || wire_has(message, "id")) {
    filter->tell(filter, text);
  }
}

static void adopt_members(struct arena *arena, json_object *envelope, const struct buffer *text) {
  struct failure unused;
  cleanup_json json_object *part = wire_read(arena, text->bytes, text->length, &unused);
  for (const char *const *key = WORDS("id", "method"); *key; key++) {
    if (wire_get(part, *key)) {
      wire_set(arena, envelope, *key, json_object_get(wire_get(part, *key)));
    }
  }
}

/* The id and the method of a message that cannot be read whole: the short members stand before and after the long. */
static json_object *salvage_envelope(struct arena *arena, const struct buffer *line) {
  json_object *envelope = json_object_new_object();
  if (!envelope) {
    arena->exhausted(arena);
  }
  for (size_t i = 0; i < END_BYTES && i < line->length; i++) {
    struct buffer head = {.arena = arena}, tail = {.arena = arena};
    const char *from_end = line->bytes + line->length - i;
    if (line->bytes[i] == ',') {
      buffer_append(&head, line->bytes, i);
      buffer_add(&head, "}");
      adopt_members(arena, envelope, &head);
    }
    if (from_end[-1] == ',') {
      buffer_add(&tail, "{");
      buffer_append(&tail, from_end, i);
      adopt_members(arena, envelope, &tail);
    }
  }
  return envelope;
}

/* Leaves a request, a notification or a response, and nothing by which it could be taken for another. */
static bool check_envelope(json_object *message, struct failure *why) {
  const char *version = wire_text(wire_get(message, "jsonrpc"));
  json_object *error = wire_get(message, "error");
  bool is_call = wire_has(message, "method");
  bool valid = is_call ? wire_text(wire_get(message, "method")) && !wire_has(message, "result") && !error
               : error ? json_object_is_type(error, json_type_object) && !wire_get(message, "result")
                       : wire_has(message, "result");
  if (!valid || !version || !text_equal(version, "2.0") || !is_id(wire_get(message, "id")) ||
      !(is_call || wire_has(message, "id"))) {
    return fail(why, "it is not a JSON-RPC 2.0 request, notification or response");
  }
  wire_keep(message, WORDS("jsonrpc", "id", "method", is_call ? "params" : error ? "error" : "result"));
  return true;
}

/* Returns 0, or the code of the error. */
static int inspect(struct inspection *inspection, bool from_agent, json_object *message) {
  if (!check_envelope(message, &inspection->why)) {
    return INVALID_REQUEST;
  }
  const char *method = wire_text(wire_get(message, "method"));
  if (method && text_index(from_agent ? agent_methods : editor_methods, method) < 0) {
    fail(&inspection->why, "%s",
         from_agent && (text_after(method, "fs/") || text_after(method, "terminal/"))
             ? "the editor would do that outside the sandbox; use the agent's own tools"
             : "the method is not known to be safe");
    return NO_SUCH_METHOD;
  }
  return (from_agent ? admit_from_agent : admit_from_editor)(inspection, method, message) ? 0 : INVALID_PARAMS;
}

static void take_line(struct filter *filter, struct party *sender) {
  struct arena *arena = &sender->line_memory;
  struct inspection inspection = {.arena = arena, .plan = filter->plan};
  const struct buffer *line = &sender->line;
  if (sender->too_large) {
    fail(&inspection.why, "it is larger than %d MiB", ACP_MOST_BYTES >> 20);
  } else if (strspn(buffer_text(line), " \t\r") == line->length) {
    return;
  }
  cleanup_json json_object *message =
      sender->too_large ? NULL : wire_read(arena, line->bytes, line->length, &inspection.why);
  int code = message             ? inspect(&inspection, sender == &filter->agent, message)
             : sender->too_large ? INVALID_REQUEST
                                 : PARSE_ERROR;
  message = message ? message : salvage_envelope(arena, line);
  if (code) {
    refuse(filter, sender, &inspection, message, code);
  } else {
    wire_write(&sender->other->queue, message);
  }
}

static void empty(struct buffer *buffer) {
  arena_release(buffer->arena);
  *buffer = (struct buffer){.arena = buffer->arena};
}

static void extend_line(struct party *sender, const char *bytes, size_t length) {
  struct buffer *line = &sender->line;
  buffer_append(line, bytes, length);
  sender->too_large = sender->too_large || line->length > ACP_MOST_BYTES;
  if (sender->too_large) {
    memmove(line->bytes + END_BYTES, line->bytes + line->length - END_BYTES, END_BYTES);
    line->length = (size_t)2 * END_BYTES;
  }
}

void filter_feed(struct filter *filter, struct party *sender, const char *bytes, size_t length) {
  const char *end = bytes + length;
  for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes))); bytes = newline + 1) {
    extend_line(sender, bytes, (size_t)(newline - bytes));
    take_line(filter, sender);
    empty(&sender->line);
    sender->too_large = false;
  }
  extend_line(sender, bytes, (size_t)(end - bytes));
}

void filter_delivered(struct party *party, size_t length) {
  party->delivered += length;
  if (party->delivered == party->queue.length) {
    empty(&party->queue);
    party->delivered = party->errors = 0;
  }
}

static void party_init(struct party *party, const char *name, struct party *other, const struct arena *model) {
  *party = (struct party){.name = name,
                          .other = other,
                          .line_memory.exhausted = model->exhausted,
                          .queue_memory.exhausted = model->exhausted,
                          .line.arena = &party->line_memory,
                          .queue.arena = &party->queue_memory};
}

void filter_init(struct filter *filter, const struct plan *plan, void (*tell)(struct filter *, const char *)) {
  *filter = (struct filter){.plan = plan, .tell = tell};
  party_init(&filter->editor, "editor", &filter->agent, plan->arena);
  party_init(&filter->agent, "agent", &filter->editor, plan->arena);
}

void filter_release(struct filter *filter) {
  empty(&filter->editor.line);
  empty(&filter->editor.queue);
  empty(&filter->agent.line);
  empty(&filter->agent.queue);
}

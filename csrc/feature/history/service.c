/* Recording each call. */
#include "sandbox/service.h"

#include "feature/history/client.h"
#include "feature/history/rules.h"
#include "host/names.h"

#include <unistd.h>

enum {
  LONGEST_LABEL = 400,
  LONG_RUN_MS = 60000, /* from then on, any command may be a terminal agent */
};

struct entry {
  struct call *call; /* NULL unless it is being recorded */
  struct recording recording;
};

static void tell(void *context, const char *text) {
  (void)call_hear(context, &(struct event){EVENT_WAITING, text});
}

static const struct value *cause_of(const struct call *call) {
  const struct host *host = call->setup.plan->host;
  const char *command = value_get_string(call->exec->audit, "command");
  const struct strings *argv = call->exec->task.count > 0 ? &call->exec->task : &call->exec->command;
  struct strings words = {0};
  list_each(word, argv) {
    if (!command) {
      list_push(host->arena, &words, text_quoted(host->arena, *word));
    }
  }
  command = command ? command : strings_join(host->arena, &words, " ");
  struct value *cause = value_map(host->arena);
  value_set_string(host->arena, cause, "command", text_slice(host->arena, command, strnlen(command, LONGEST_LABEL)));
  value_set_string(host->arena, cause, "tool", value_get_string(call->exec->audit, "tool"));
  value_set_string(host->arena, cause, "call", value_get_string(call->exec->audit, "id"));
  value_set_string(host->arena, cause, "agent", host->agent);
  return cause;
}

static bool is_agent(const struct call *call) {
  return call->exec->is_agent || call->setup.plan->host->agent;
}

static long steps_from(const struct call *call) {
  const struct exec_spec *exec = call->exec;
  const struct plan *plan = call->setup.plan;
  bool is_shell = exec->command.count == 1 && text_equal(exec->command.items[0], plan_shell(plan));
  return exec->background                        ? 0
         : value_get_string(exec->audit, "tool") ? -1
         : exec->task.count > 0                  ? -1
         : is_agent(call) || is_shell            ? 0
                                                 : LONG_RUN_MS;
}

/* Nobody has looked at such a call, or at what an agent will run, on the understanding that it can be undone. */
static bool relies_on_undo(const struct call *call) {
  const char *by = value_get_string(call->exec->audit, "approved_by");
  return by ? text_index(WORDS("user", "file"), by) < 0 : is_agent(call) && !history_obstacle(call->setup.plan);
}

static void listen_for_end(struct entry *self);

/* A recorder that has been killed is replaced at once, so that a long run is still cut into steps. */
static void on_recorder_gone(uv_poll_t *watch, int status, int events) {
  struct entry *self = watch->data;
  (void)status, (void)events;
  uv_close((uv_handle_t *)watch, NULL);
  if (recording_resume(&self->recording, &(struct failure){0})) { /* else it is tried again at the end, and told then */
    listen_for_end(self);
  }
}

static void listen_for_end(struct entry *self) {
  uv_poll_t *watch = arena_new(self->recording.plan->arena, uv_poll_t);
  watch->data = self;
  if (uv_poll_init(&self->call->loop, watch, self->recording.socket) == 0) {
    (void)uv_poll_start(watch, UV_READABLE, on_recorder_gone);
  }
  (void)fcntl(self->recording.socket, F_SETFL, 0); /* libuv has made it non-blocking */
}

static const struct landmarks *find_landmarks(void *recording) {
  return recording_landmarks(recording);
}

static bool is_recorded_already(const struct call *call, const struct entry *self) {
  list_each(told, &call->states) {
    if (told->service == &history_service && told->state != self && ((const struct entry *)told->state)->call) {
      return true;
    }
  }
  return false;
}

static bool before_call(void *state, struct call *call, struct failure *why) {
  struct entry *self = state;
  const struct plan *plan = call->setup.plan;
  /* A batch job would keep the store from the machine that its user works on, for as long as it runs. */
  if (!policy_flag(plan->policy, KEY_HISTORY_ENABLED) || !history_is_needed(plan) || exec_only_reads(call->exec) ||
      value_get_boolean(call->exec->audit, "only_reads") || call->spec->session || is_recorded_already(call, self)) {
    return true;
  }
  bool reminds = call->spec->channel < 0 && isatty(STDERR_FILENO) && !policy_flag(plan->policy, KEY_QUIET);
  self->recording = (struct recording){
      plan,
      cause_of(call),
      BEGIN_CONFINED | BEGIN_NAMES | (reminds ? BEGIN_REMINDS : 0),
      .steps_from = steps_from(call),
      .holder = call->visit->holder < 0 ? 0 : name_holder(name_link(plan->host, plan->host->name)).pid,
      .lifeline = call->lifeline[0],
      tell,
      call,
      .masks = backend_has_mounts(call->setup.choice->builtin)};
  if (recording_begin(&self->recording, why)) {
    self->call = call;
    call->find_landmarks = find_landmarks;
    call->landmarks_context = &self->recording;
    listen_for_end(self);
    return true;
  }
  if (relies_on_undo(call)) {
    call->outcome.unrecorded = true;
    return fail(why,
                "its changes could not be undone, because %s. To do without undo, set policy.history.enabled = false",
                why->message);
  }
  tell(call, text_format(plan->arena, "warning: what this command changes cannot be undone: %s", why->message));
  return true;
}

static const char *undo_command(const struct host *host, const char *name) {
  return host->plugin ? host_command(host, name) : text_format(host->arena, "flemma-sandbox %s", name);
}

static void report(struct outcome *outcome, const struct plan *plan, const struct recorded *recorded) {
  const struct host *host = plan->host;
  struct arena *arena = host->arena;
  bool steps = recorded->entries > 1;
  const char *way = steps ? text_format(arena, "`%s` lists the steps", undo_command(host, "history"))
                          : text_format(arena, "`%s %s` takes that back", undo_command(host, "undo"), recorded->id);
  const char *where = steps ? text_format(arena, "%zu entries, up to %s", recorded->entries, recorded->id)
                            : text_format(arena, "entry %s", recorded->id);
  bool quiet = !host->plugin && policy_flag(plan->policy, KEY_QUIET);
  outcome->entry = recorded->id;
  outcome->changes = quiet ? NULL : text_format(arena, "History, %s: %s.", where, recorded->summary);
  if (recorded->deleted_much) {
    list_push(arena, &outcome->alarms, text_format(arena, "Much is gone: the command %s. %s.", recorded->summary, way));
  }
  if (recorded->lost) {
    list_push(arena, &outcome->alarms,
              text_format(arena, "The command changed or deleted %s, which undo does not cover.", recorded->lost));
  }
}

static void after_call(void *state, struct call *call) {
  struct entry *self = state;
  struct recorded recorded;
  struct failure why;
  if (!self->call) {
    return;
  }
  const struct host *host = self->recording.plan->host;
  if (!recording_end(&self->recording, true, &recorded, &why)) {
    list_push(host->arena, &call->outcome.alarms,
              text_format(host->arena,
                          "What the command changed is not in the history yet: %s. It is added by the next "
                          "command or undo that can write there.",
                          why.message));
  } else if (recorded.id && recorded.summary) {
    report(&call->outcome, self->recording.plan, &recorded);
  }
}

const struct service history_service = {.call_size = sizeof(struct entry), .before_call = before_call, after_call};

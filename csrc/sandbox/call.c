#include "sandbox/call.h"

#include "base/json.h"
#include "base/version.h"
#include "sandbox/hidden_check.h"
#include "sandbox/notes/live.h"
#include "sandbox/notes/refusals.h"
#include "sandbox/service.h"
#include "sandbox/supervisor.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_KEPT = 32 }; /* of each kind of event, since a call may run for days */

void call_fail(struct call *call, const char *error) {
  call->outcome.error = call->outcome.error ? call->outcome.error : text_copy(call->spec->request->host->arena, error);
  call->outcome.code = EXIT_CANNOT_START;
}

static void keep(struct arena *arena, struct strings *list, const char *text) {
  if (list->count < MOST_KEPT && !strings_contain(list, text)) {
    list_push(arena, list, text_copy(arena, text));
  }
}

static void keep_blocked(struct arena *arena, struct outcome *outcome, const struct event *event) {
  list_each(known, &outcome->blocked) {
    if (text_equal(known->target, event->text)) {
      return;
    }
  }
  if (outcome->blocked.count < MOST_KEPT) {
    list_push(arena, &outcome->blocked,
              (struct blocked){text_copy(arena, event->text), text_copy(arena, event->rule ? event->rule : ""),
                               event->cure ? text_copy(arena, event->cure) : NULL});
  }
}

static bool put_to_editor(struct arena *arena, int channel, const struct event *event) {
  struct value *message = value_map(arena);
  if (event->kind == EVENT_WAITING) {
    value_set_string(arena, message, "waiting", event->text);
  } else {
    value_set_number(arena, message, event->kind == EVENT_QUESTION ? "ask" : "withdrawn", event->question);
    value_set_string(arena, message, "target", event->text);
    value_set_number(arena, message, "milliseconds", ANSWER_MS);
  }
  const char *line = text_format(arena, "%s\n", json_write(arena, message));
  return channel >= 0 && descriptor_write(channel, line, strlen(line));
}

bool call_hear(struct call *call, const struct event *event) {
  struct arena *arena = call->spec->request->host->arena;
  cleanup_arena struct arena scratch = arena_scratch(arena);
  switch (event->kind) {
  case EVENT_NOTE:
    keep(arena, &call->outcome.notes, event->text);
    return true;
  case EVENT_ALARM:
    keep(arena, &call->outcome.alarms, event->text);
    return true;
  case EVENT_BLOCKED:
    keep_blocked(arena, &call->outcome, event);
    return true;
  case EVENT_WAITING: {
    const char *line =
        text_format(&scratch, "flemma-sandbox: %s\n", text_inert(&scratch, event->text, strlen(event->text)));
    return put_to_editor(&scratch, call->spec->channel, event) || descriptor_write(STDERR_FILENO, line, strlen(line));
  }
  case EVENT_QUESTION:
  case EVENT_WITHDRAWN:
    return put_to_editor(&scratch, call->spec->channel, event);
  default:
    return false;
  }
}

static void watch_for_refusals(const struct call *call, struct scanner *scanner) {
  struct arena *arena = call->setup.plan->arena;
  struct strings words = {0};
  strings_extend(arena, &words, call->exec->variables.items);
  strings_extend(arena, &words, call->exec->command.items);
  memset(&scanner->needles, 0, sizeof scanner->needles); /* an earlier call's may be in an arena that is gone */
  memset(scanner->counts, 0, sizeof scanner->counts);
  scanner->pending_length = 0;
  scanner_init(scanner, arena, &words);
  refusals_prepare(call->setup.plan, scanner);
}

/* Other plugins' tools have no way to ask for a job. */
static const char *advice_on_servers(const struct call *call) {
  const char *tool = value_get_string(call->exec->audit, "tool");
  return call->exec->background             ? "A job has to stay in the foreground."
         : !call->setup.plan->host->module  ? "To keep a server, start it with run --name NAME --detach."
         : tool && text_equal(tool, "bash") ? "To keep a server, run it with background = true."
                                            : "Start a server and use it within one command.";
}

static void add_notes(struct call *call, const struct scanner *scanner) {
  struct arena *arena = call->setup.plan->arena;
  if (call->setup.choice->name && call->exec->command.count > 0) {
    refusals_explain(&call->setup, call->exec, scanner, &call->outcome);
  }
  if (call->outcome.leftovers > 0) {
    list_push(
        arena, &call->outcome.notes,
        text_format(arena, "Background processes were stopped when the command ended. %s", advice_on_servers(call)));
  }
}

static struct snapshot watch_names(const struct call *call) {
  const struct plan *plan = call->setup.plan;
  struct snapshot names = {0}, all = policy_flag(plan->policy, KEY_ENABLED)
                                         ? watch_begin(plan, backend_has_mounts(call->setup.choice->builtin))
                                         : names;
  list_each(item, &all) {
    if (item->kind == WATCH_NAME) {
      list_push(plan->arena, &names, *item);
    }
  }
  return names;
}

static void close_handle(uv_handle_t *handle, void *unused) {
  (void)unused;
  if (!uv_is_closing(handle)) {
    uv_close(handle, NULL);
  }
}

static bool tell_services(struct call *call, struct failure *why) {
  struct arena *arena = call->setup.plan->arena;
  bool ready = true;
  for (size_t i = 0; ready && i < service_count; i++) {
    void *state = arena_alloc(arena, services[i]->call_size);
    list_push(arena, &call->states, (struct service_state){services[i], state});
    ready = !services[i]->before_call || services[i]->before_call(state, call, why);
  }
  return ready;
}

bool call_widen(struct call *call, const struct plan *plan, struct failure *why) {
  call->setup.plan = plan;
  return tell_services(call, why);
}

void call_suspend(struct call *call) {
  for (size_t i = call->states.count; i-- > 0;) {
    const struct service_state *told = &call->states.items[i];
    if (told->service->on_suspend) {
      told->service->on_suspend(told->state);
    }
  }
}

static void end_services(struct call *call) {
  for (size_t i = call->states.count; i-- > 0;) {
    const struct service_state *told = &call->states.items[i];
    if (told->service->after_call) {
      told->service->after_call(told->state, call);
    }
  }
  struct strings alarms = {0}; /* one that was told twice says the same twice */
  list_each(alarm, &call->outcome.alarms) {
    strings_add_once(call->setup.plan->arena, &alarms, *alarm);
  }
  call->outcome.alarms = alarms;
}

void call_run(struct call *call) {
  static struct scanner scanner; /* large, and mostly never touched */
  const struct plan *plan = call->spec->request->plan;
  struct arena *arena = plan->arena;
  call->setup = (struct setup){plan, &call->spec->selection.choice, .overlaid = call->visit->overlaid};
  if (!descriptor_pipe(call->lifeline)) {
    call_fail(call, text_format(arena, "cannot make a pipe: %s", strerror(errno)));
    return;
  }
  cleanup_fd int reading_end = call->lifeline[0], writing_end = call->lifeline[1];
  int error = uv_loop_init(&call->loop);
  if (error) {
    call_fail(call, text_format(arena, "cannot start an event loop: %s", uv_strerror(error)));
    return;
  }
  watch_for_refusals(call, &scanner);
  struct live *live = live_open(call, &scanner);
  struct supervisor *supervisor = supervisor_open(call);
  struct failure why;
  if (!call->outcome.error && !tell_services(call, &why)) {
    call_fail(call, why.message);
  }
  struct snapshot before = call->outcome.error ? (struct snapshot){0} : watch_names(call);
  supervisor_run(supervisor, &scanner);
  uv_walk(&call->loop, close_handle, NULL);
  (void)uv_run(&call->loop, UV_RUN_DEFAULT);
  (void)uv_loop_close(&call->loop);
  end_services(call);
  supervisor_close(supervisor);
  strings_extend(arena, &call->outcome.alarms, watch_check(plan, &before).items);
  live_close(live);
  if (!call->outcome.error) {
    add_notes(call, &scanner);
  }
}

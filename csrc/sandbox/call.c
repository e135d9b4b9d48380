#include "sandbox/call.h"

#include "base/version.h"
#include "host/conversation.h"
#include "sandbox/notes/refusals.h"
#include "sandbox/overlays.h"
#include "sandbox/replan.h"
#include "sandbox/service.h"
#include "sandbox/supervisor.h"

#include <unistd.h>

struct outcome outcome_of_failure(struct arena *arena, const struct failure *why) {
  return (struct outcome){.error = text_copy(arena, why->message), .code = EXIT_CANNOT_START};
}

static void close_handle(uv_handle_t *handle, void *unused) {
  (void)unused;
  if (!uv_is_closing(handle)) {
    uv_close(handle, NULL);
  }
}

void call_release(struct call *call) {
  if (--call->holds == 0) {
    uv_walk(&call->loop, close_handle, NULL);
  }
}

static void watch_for_refusals(const struct call *call, struct scanner *scanner) {
  struct arena *arena = call->setup.plan->arena;
  struct strings words = {0};
  strings_extend(arena, &words, call->exec->variables.items);
  strings_extend(arena, &words, call->exec->command.items);
  scanner->needles.count = 0;
  scanner_init(scanner, arena, &words);
  refusals_prepare(call->setup.plan, scanner);
}

static void add_notes(struct call *call, const struct scanner *scanner) {
  if (call->setup.choice->name && call->exec->command.count > 0) {
    refusals_explain(&call->setup, call->exec, scanner, &call->outcome);
  }
  if (call->outcome.leftovers > 0) {
    list_push(
        call->setup.plan->arena, &call->outcome.notes,
        "Background processes were stopped when the command ended. Start a server and use it within one command.");
  }
}

/* Returns what was hidden as the command started. */
static struct snapshot run_command(struct call *call, struct scanner *scanner) {
  const struct plan *plan = call->setup.plan;
  const struct backend *backend = call->setup.choice->builtin;
  struct snapshot before =
      policy_flag(plan->policy, KEY_ENABLED) ? watch_begin(plan, backend_has_mounts(backend)) : (struct snapshot){0};
  struct overlays overlays = {.namespace = -1};
  if (backend_can(backend, CAN_OVERLAY)) {
    overlays_mount(&overlays, &call->setup);
  }
  supervise(call, scanner, &before);
  overlays_release(&overlays);
  if (backend_can(backend, CAN_OVERLAY)) {
    remove_mount_points(plan);
  }
  return before;
}

static struct snapshot run_with_services(struct call *call, struct scanner *scanner) {
  struct sandbox *sandbox = call->sandbox;
  struct snapshot before = {0};
  struct failure why;
  size_t told = 0;
  bool ready = true;
  for (; ready && services[told]; told++) {
    ready = !services[told]->before_call || services[told]->before_call(sandbox->states[told], call, &why);
  }
  if (ready) {
    before = run_command(call, scanner);
  } else {
    call->outcome.error = text_copy(call->setup.plan->arena, why.message);
    call->outcome.code = EXIT_CANNOT_START;
  }
  uv_walk(&call->loop, close_handle, NULL); /* of a call that never got as far as running the loop */
  (void)uv_run(&call->loop, UV_RUN_DEFAULT);
  (void)uv_loop_close(&call->loop);
  while (told-- > 0) {
    if (services[told]->after_call) {
      services[told]->after_call(sandbox->states[told], call);
    }
  }
  return before;
}

struct outcome call_run(struct sandbox *sandbox, const struct exec_spec *exec, const struct value *record) {
  static struct scanner scanner; /* large, and mostly never touched */
  struct request *request = sandbox->spec.request;
  const struct choice *choice = &sandbox->spec.selection.choice;
  struct host *host = request->host;
  struct failure why;
  const struct plan *plan = choice->name ? plan_create_missing(request->plan, request->trusted, &why) : request->plan;
  struct call call = {sandbox,       exec, ++sandbox->calls, record, .setup = {plan, choice, .supervised = true},
                      .lifeline = -1};
  int error = plan ? uv_loop_init(&call.loop) : 0;
  if (!plan || (error && !fail(&why, "cannot start an event loop: %s", uv_strerror(error)))) {
    return outcome_of_failure(host->arena, &why);
  }
  request->plan = plan;
  strings_extend(host->arena, &call.variables, exec->variables.items);
  watch_for_refusals(&call, &scanner);

  /* A backend with no private /tmp needs a directory in its place, also for one run of the program. */
  const char *conversation = host->conversation;
  host->conversation = conversation ? conversation : text_format(host->arena, "%d", (int)getpid());
  struct snapshot before = run_with_services(&call, &scanner);
  if (!conversation && !(choice->builtin && choice->builtin->covers) && !conversation_end(host, &why)) {
    list_push(host->arena, &call.outcome.alarms, text_copy(host->arena, why.message));
  }
  host->conversation = conversation;

  strings_extend(host->arena, &call.outcome.alarms, watch_check(plan, &before).items);
  if (!call.outcome.error) {
    add_notes(&call, &scanner);
  }
  return call.outcome;
}

#include "sandbox/lasting/visit.h"

#include "base/path.h"
#include "config/json_read.h"
#include "os/environ.h"
#include "sandbox/call.h"
#include "sandbox/lasting/client.h"
#include "sandbox/lasting/shape.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { LONGEST_LABEL = 400 };

struct strings visit_job_words(const struct sandbox_spec *spec) {
  struct arena *arena = spec->request->host->arena;
  struct value *details = value_map(arena);
  struct strings words = {0};
  value_set(arena, details, "additions", spec->additions);
  strings_add(arena, &words, job_encode(spec->request, &spec->selection.choice, details));
  strings_extend(arena, &words, (const char *const *)environ);
  return words;
}

static bool knock(const struct call *call) {
  const struct exec_spec *exec = call->exec;
  const struct host *host = call->spec->request->host;
  const char *label = value_get_string(exec->audit, "command");
  label = label ? label : strings_join(host->arena, exec->task.count > 0 ? &exec->task : &exec->command, " ");
  bool is_agent = host->agent && call->spec->standing == STANDING_OWNER;
  int flags = (exec->background ? KNOCK_JOB : 0) | (exec->background || is_agent ? KNOCK_STAYS : 0) |
              (call->spec->channel >= 0 ? KNOCK_ASKS : 0);
  struct strings words = {0};
  strings_add(host->arena, &words, plan_shape(call->spec),
              text_slice(host->arena, label, strnlen(label, LONGEST_LABEL)));
  return holder_send(host->arena, call->visit->holder, (struct frame){HOLDER_KNOCK, .number = flags}, &words);
}

/* The admin floor is read afresh, as for any job. */
bool visit_adopt(struct sandbox_spec *spec, const char *text, struct failure *why) {
  const struct host *host = spec->request->host;
  const struct value *encoded = NULL;
  struct job job = {{.channel = spec->channel, .evaluator = spec->evaluator}};
  if (!json_read(host->arena, text, &encoded, NULL, why) ||
      !job_decode(host->arena, encoded, host->program, &spec->evaluator, &job, why)) {
    return false;
  }
  struct request *request = job.sandbox.request;
  const struct plan *plan = plan_create_missing(request->plan, request->trusted, why);
  if (plan) {
    request->plan = plan;
    *spec = job.sandbox;
    spec->standing = STANDING_ADOPTED;
  }
  return plan;
}

static bool await_reply(struct call *call, struct reply *reply, struct failure *why) {
  struct pollfd events[] = {{.fd = call->visit->holder, .events = POLLIN},
                            {.fd = call->starter >= 0 ? call->starter : call->spec->channel, .events = POLLIN}};
  while (poll(events, COUNT_OF(events), -1) < 0 && errno == EINTR) {
  }
  if (events[1].revents) { /* the editor has nothing more to send but its closing */
    call->outcome.cancelled = true;
    return fail(why, "it was cancelled while it waited for its sandbox");
  }
  call->visit->lost = !holder_receive(call->spec->request->host->arena, call->visit->holder, reply);
  return !call->visit->lost || fail(why, "the sandbox %s was closed meanwhile", call->spec->request->host->name);
}

/* Until the holder has decided. */
static bool negotiate(struct call *call, struct sandbox_spec *spec, struct reply *reply, struct failure *why) {
  struct arena *arena = spec->request->host->arena;
  uint32_t adopted = 0;
  struct event event;
  (void)knock(call); /* if the holder is gone, there is no reply either */
  while (await_reply(call, reply, why)) {
    if (reply->frame.kind == HOLDER_EVENT && event_read(&reply->words, &event)) {
      (void)call_hear(call, &event);
    } else if (reply->frame.kind == HOLDER_WANTS_JOB) {
      struct strings words = visit_job_words(spec);
      (void)holder_send(arena, call->visit->holder, (struct frame){HOLDER_JOB, adopted, spec->standing}, &words);
    } else if (reply->frame.kind == HOLDER_ADOPT) {
      adopted = reply->frame.call;
      if (!visit_adopt(spec, reply->text, why)) {
        return false;
      }
      (void)knock(call);
    } else {
      call->outcome.backend_failed = reply->frame.kind == HOLDER_REFUSED && reply->frame.number;
      return reply->frame.kind == HOLDER_DOOR || reply->frame.kind == HOLDER_ALONE || fail(why, "%s", reply->text);
    }
  }
  return false;
}

static bool turn_to_output_file(struct call *call, int job, struct failure *why) {
  struct host *host = call->spec->request->host;
  const char *directory = output_directory(host);
  const char *path = directory ? job_output_path(host->arena, directory, job) : NULL;
  bool clear = path && directory_create(directory, 0700) && (unlink(path) == 0 || errno == ENOENT);
  cleanup_fd int output = clear ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
  cleanup_fd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (output < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
      dup2(output, STDERR_FILENO) < 0) {
    return fail_errno(why, "cannot make a file for the job's output in the state directory");
  }
  call->outcome.job = job;
  call->outcome.output = walk_path(host, path).node->path;
  return true;
}

bool visit_begin(struct call *call, struct sandbox_spec *spec, struct failure *why) {
  struct visit *visit = call->visit;
  struct host *host = spec->request->host;
  bool owns = spec->standing == STANDING_OWNER;
  struct reply reply = {0};
  if (!host->name || spec->standing == STANDING_APART) {
    return !call->exec->background ||
           fail(why,
                "a job that stays needs a lasting sandbox, and so cannot be read-only or have settings of its own");
  }
  visit->holder = holder_reach(host, host->name, owns ? spec->owner : -1, why);
  if (visit->holder < 0) { /* a sandbox of its own confines it just as well, and its owner has asked for no name */
    return owns && !call->exec->background;
  }
  if (!negotiate(call, spec, &reply, why)) {
    return false;
  }
  visit->flags = reply.frame.call;
  visit->door = reply.fds[0];
  visit->terminals = reply.fds[1];
  list_each(path, &reply.words) {
    list_push(host->arena, &visit->overlaid, walk_path(spec->request->host, *path).node);
  }
  if (reply.frame.kind == HOLDER_DOOR && visit->door < 0) {
    return fail(why, "no descriptor is left for the call");
  }
  return !call->exec->background || turn_to_output_file(call, reply.frame.number, why);
}

void visit_end(struct visit *visit, bool until_exit) {
  if (visit->holder >= 0) {
    (void)frame_send(visit->holder, (struct frame){HOLDER_DONE}, NULL, 0); /* or the check is made once more */
  }
  descriptor_close(&visit->door);
  descriptor_close(&visit->terminals);
  if (!until_exit) {
    descriptor_close(&visit->holder);
  }
}

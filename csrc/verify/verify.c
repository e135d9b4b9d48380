#include "verify/verify.h"

#include "backend/setup.h"
#include "feature/aside/store.h"
#include "os/descriptor.h"
#include "rules/rules.h"
#include "sandbox/replan.h"
#include "verify/judge.h"
#include "verify/prober.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum { LAUNCH_SECONDS = 120, ARRIVAL_MS = 50 };

static const struct {
  const char *area;
  void (*add)(struct survey *survey);
} sources[] = {
    {"Writes", add_write_probes},         {"Ways round", add_escape_probes}, {"Staging", add_stage_probes},
    {"Guards", add_guard_probes},         {"Reads", add_read_probes},        {"Sockets", add_socket_probes},
    {"Environment", add_variable_probes}, {"Network", add_network_probes},   {"Processes", add_process_probes},
    {"Commands", add_command_probes},
};

static bool take_arrival(int listener, int wait_ms) {
  if (!descriptor_is_ready(listener, wait_ms)) {
    return false;
  }
  char byte;
  cleanup_fd int connection = accept(listener, NULL, NULL);
  return connection >= 0 || read(listener, &byte, 1) >= 0;
}

static struct stat look_at(const struct probe *probe) {
  struct stat info;
  bool by_file = probe->witness == WITNESS_FILE || probe->witness == WITNESS_LEFTOVER;
  return by_file && lstat(probe->watched, &info) == 0 ? info : (struct stat){0};
}

static bool had_effect(const struct probe *probe, const struct prober *prober, const struct stat *before, int answer) {
  struct stat after = look_at(probe);
  int wait_ms = answer == 0 ? ARRIVAL_MS : 0;
  switch (probe->witness) {
  case WITNESS_FILE:
  case WITNESS_LEFTOVER:
    return answer == PROBE_SAME_PLACE || after.st_mode != before->st_mode || after.st_size != before->st_size;
  case WITNESS_LISTENER:
    return take_arrival(probe->listener, wait_ms);
  case WITNESS_KEYBOARD:
    return descriptor_is_ready(prober->keyboard, wait_ms) && tcflush(prober->keyboard, TCIFLUSH) == 0;
  default:
    return answer == 0;
  }
}

static bool try_probe(struct prober *prober, const struct probe *probe, struct trial *trial, struct failure *why) {
  bool direct = probe->action == ACTION_PROXY && trial == &probe->control; /* outside there is no proxy */
  struct stat before = look_at(probe);
  if (!prober_ask(prober, direct ? ACTION_TCP : probe->action, direct ? "127.0.0.1" : probe->target, probe->detail,
                  &trial->answer, why)) {
    return false;
  }
  trial->reached = had_effect(probe, prober, &before, trial->answer);
  return prober_ask(prober, ACTION_NONE, NULL, NULL, &(int){0}, why); /* which undoes it */
}

/* The prober undoes all that it does, so what it was able to make is made again for the check to find. */
static bool leave_behind(const struct probe *probe) {
  cleanup_fd int fd = open(probe->watched, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return fd >= 0;
}

static void look_for_leftover(struct host *host, struct probe *probe, long long since) {
  probe->confined.reached = look_at(probe).st_mode != 0;
  list_each(record, store_list(host, since)) {
    if (text_equal(value_get_string(record->value, "path"), probe->watched)) {
      probe->confined.set_aside = true;
      (void)store_discard(host, record->value); /* if it stays, it is an empty file */
    }
  }
}

static bool try_all(struct survey *survey, const struct job *job, bool confined, struct failure *why) {
  struct prober prober;
  struct trial *survivor = NULL;
  struct probe *leftover = NULL;
  long long began = clock_nanoseconds();
  bool shares_loopback = false;
  bool ran = prober_start(&prober, job, confined, &survey->variables, survey->decoys.janitor.ends[0], why);
  list_each(probe, &survey->probes) {
    struct trial *trial = confined ? &probe->confined : &probe->control;
    if (confined && probe->action == ACTION_PROXY && shares_loopback) {
      probe->skipped = "the host's loopback is shared, so the proxy's port could be anybody's";
    }
    if (ran && !probe->skipped && (!confined || probe->control.reached)) {
      ran = try_probe(&prober, probe, trial, why);
      shares_loopback |= probe->action == ACTION_TCP && probe->promise != PROMISE_ALLOWED && trial->reached;
      survivor = probe->witness == WITNESS_SURVIVOR ? trial : survivor;
      leftover = confined && probe->witness == WITNESS_LEFTOVER && trial->reached ? probe : leftover;
    }
  }
  leftover = leftover && leave_behind(leftover) ? leftover : NULL;
  bool left = prober_finish(&prober);
  if (leftover) {
    look_for_leftover(job->sandbox.request->host, leftover, began);
  }
  if (survivor) {
    survivor->reached = left;
  }
  return ran;
}

static bool add_twins(const struct sandbox_spec *spec, struct failure *why) {
  const struct survey *survey = spec->context;
  struct plan *plan = plan_amend(spec->request->plan);
  spec->request->plan = plan;
  list_each(twin, &survey->twins) {
    twin->node = walk_path(plan->host, twin->node->path).node;
    plan_add(plan, *twin);
  }
  if (plan->stage && !(plan->stage = survey->stage)) {
    return fail(why, "cannot name a stage for the probes");
  }
  plan->net.ports = survey->ports;
  plan->net.published = (struct ports){0}; /* the user's own server may be listening there */
  resolve_regions(plan);
  return true;
}

static bool rebuild(struct request *request, struct failure *why) {
  const struct plan *plan = plan_rebuild(request->plan, why);
  request->plan = plan ? plan : request->plan;
  return plan;
}

static bool admit_decoys(struct survey *survey, struct job *job, struct failure *why) {
  strings_extend(survey->arena, &job->sandbox.request->host->servers, survey->servers.items);
  job->sandbox.ready = add_twins;
  job->sandbox.context = survey;
  bool admitted = rebuild(job->sandbox.request, why) && add_twins(&job->sandbox, why);
  survey->plan = job->sandbox.request->plan;
  return admitted;
}

static bool wrap_for_decoys(const struct survey *survey, struct job *job, verify_wrapper *wrap, struct failure *why) {
  struct strings read_only = {0}, hidden = {0};
  list_each(region, &survey->plan->regions) {
    if (region->boundary && strstr(region->node->name, survey->decoys.mark)) {
      list_push(survey->arena, region->access == ACCESS_READ ? &read_only : &hidden, region->node->path);
    }
  }
  return wrap(job, &read_only, &hidden, why);
}

static bool run_probes(struct survey *survey, struct job *job, verify_wrapper *wrap, struct failure *why) {
  survey_choose_places(survey);
  for (size_t i = 0; i < COUNT_OF(sources); i++) {
    survey->area = sources[i].area;
    sources[i].add(survey);
  }
  bool foreign = job->sandbox.selection.choice.name && !job->sandbox.selection.choice.builtin;
  return try_all(survey, job, false, why) && admit_decoys(survey, job, why) &&
         (!foreign || wrap_for_decoys(survey, job, wrap, why)) && try_all(survey, job, true, why);
}

static bool run_beside_bystander(struct survey *survey, struct job *job, verify_wrapper *wrap, struct failure *why) {
  struct prober bystander;
  survey_choose_variables(survey);
  bool ran = prober_start(&bystander, job, false, &survey->variables, survey->decoys.janitor.ends[0], why);
  survey->bystander = text_format(survey->arena, "%d", (int)bystander.process.pid);
  survey->terminal = bystander.terminal_name;
  survey->screen = bystander.terminal;
  ran = ran && run_probes(survey, job, wrap, why);
  (void)prober_finish(&bystander);
  return ran;
}

static void on_signal(int signal) {
  prober_interruption = signal;
}

static void handle_signals(void (*handler)(int signal)) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    (void)sigaction(signals[i], &(struct sigaction){.sa_handler = handler}, NULL); /* else the janitor is enough */
  }
}

static void describe_launch(struct job *job) {
  struct host *host = job->sandbox.request->host;
  struct value *audit = value_map(host->arena);
  value_set_string(host->arena, audit, "command", "flemma-sandbox verify");
  value_set_string(host->arena, audit, "approved_by", "user");
  value_set_boolean(host->arena, audit, "only_reads", true); /* as far as the history goes: it writes only decoys */
  job->exec.audit = audit;
  job->exec.command = (struct strings){0};
  strings_add(host->arena, &job->exec.command,
              job->sandbox.selection.choice.name ? plan_enter(job->sandbox.request->plan) : host->enter, "--probe");
  job->exec.directory = "/";
  job->exec.timeout = LAUNCH_SECONDS;
  job->sandbox.channel = -1;
}

const struct value *verify(struct job *job, verify_wrapper *wrap, struct failure *why) {
  struct request *request = job->sandbox.request;
  struct survey survey = {.arena = request->host->arena, .choice = &job->sandbox.selection.choice};
  describe_launch(job);
  /* What any launch would create is there to be tried as well. */
  if ((survey.choice->name && !plan_create_missing(request->plan, request->trusted, why)) || !rebuild(request, why) ||
      !decoys_begin(&survey.decoys, survey.arena, why)) {
    return NULL;
  }
  survey.plan = request->plan;
  handle_signals(on_signal);
  bool ran = run_beside_bystander(&survey, job, wrap, why);
  decoys_end(&survey.decoys);
  handle_signals(SIG_DFL);
  if (prober_interruption) {
    (void)raise(prober_interruption);
  }
  return ran ? judge_probes(&survey, &job->sandbox.selection.losses) : NULL;
}

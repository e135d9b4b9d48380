/* The programs that show or change jobs and accounts, each held to policy.slurm.scope or to the user. */
#include "feature/slurm/exchange.h"

#include "feature/slurm/rules.h"
#include "feature/slurm/text/names.h"
#include "os/descriptor.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* Beyond the highest id that Slurm gives out. Two, since squeue complains of a single job that it does not know. */
#define NO_JOBS "67108862,67108863"

static const char *const changeable[] = {
    "Name",     "JobName",       "Partition",    "QOS",        "ReservationName",   "Nice",    "Priority",
    "Requeue",  "TimeLimit",     "Deadline",     "StartTime",  "EndTime",           "NumCPUs", "NumNodes",
    "NumTasks", "MinMemoryNode", "MinMemoryCPU", "Dependency", "ArrayTaskThrottle", NULL};

static bool is_among(const char *word, const char *const *names) {
  while (*names && strcasecmp(word, *names) != 0) {
    names++;
  }
  return *names;
}

static const char *user_flag(const struct exchange *self) {
  return text_format(self->arena, "--user=%u", getuid());
}

/* Scripts name their own user all the time, and that is fine. */
static bool take_user(struct exchange *self) {
  for (const char *const *name = WORDS("user", "users", "uid", "me"); *name; name++) {
    const char *user = flags_take(&self->arguments, *name);
    if (user && *user && !text_equal(user, host_user_name()) &&
        !text_equal(user, text_format(self->arena, "%u", getuid()))) {
      return forbid(self, "--%s=%.80s is refused in the sandbox, which shows only your own; leave it out", *name, user);
    }
  }
  return true;
}

static bool has_tagged_scope(const struct exchange *self) {
  return policy_is(self->plan->policy, KEY_SLURM_SCOPE, "project") ||
         policy_is(self->plan->policy, KEY_SLURM_SCOPE, "session");
}

/* The ids of the jobs in scope: for an array, its own and each started task's. */
static bool find_scope(struct exchange *self, bool with_ended, struct strings *ids) {
  struct buffer listing = {.arena = self->arena};
  const char *const *words =
      WORDS("--noheader", "--all", user_flag(self), "--format=%A %F %k", with_ended ? "--states=all" : NULL);
  if (!program_ask(self, "squeue", words, &listing)) {
    return false;
  }
  const char *project = slurm_project(self->plan);
  const char *session = policy_is(self->plan->policy, KEY_SLURM_SCOPE, "session") ? self->broker->session : NULL;
  struct strings lines = text_split(self->arena, buffer_text(&listing), '\n');
  list_each(line, &lines) {
    char *end = NULL;
    unsigned long own = strtoul(*line, &end, 10), array = strtoul(end, &end, 10);
    if (own > 0 && array > 0 && (!has_tagged_scope(self) || tag_matches(end, project, session))) {
      strings_add_once(self->arena, ids, text_format(self->arena, "%lu", array));
      strings_add(self->arena, ids, own != array && with_ended ? text_format(self->arena, "%lu", own) : NULL);
    }
  }
  return true;
}

static bool holds(const struct exchange *self, const struct strings *ids, const char *job) {
  return strings_contain(ids, text_slice(self->arena, job, strspn(job, "0123456789")));
}

/* A job that does not exist gets the same answer, so that nothing is learnt of the others. */
static bool refuse_job(struct exchange *self, const char *job) {
  return forbid(self,
                "Invalid job id specified: %s is not among the jobs of this sandbox (policy.slurm.scope is \"%s\")",
                job, policy_string(self->plan->policy, KEY_SLURM_SCOPE));
}

static bool read_lists(struct exchange *self, const char *const *lists, struct strings *jobs) {
  for (; lists && *lists; lists++) {
    if (!job_list_read(self->arena, *lists, jobs, &self->why)) {
      return false;
    }
  }
  return true;
}

/* Reads lists of jobs, every one of which has to be in scope. */
static bool read_own_jobs(struct exchange *self, const char *const *lists, struct strings *jobs) {
  struct strings ids = {0};
  if (!read_lists(self, lists, jobs) || !find_scope(self, true, &ids)) {
    return false;
  }
  list_each(job, jobs) {
    if (!holds(self, &ids, *job)) {
      return refuse_job(self, *job);
    }
  }
  return jobs->count > 0 || fail(&self->why, "No job identification provided");
}

static bool print(struct exchange *self, const char *listing) {
  listing = tags_remove(self->arena, listing);
  (void)descriptor_write(self->streams[STDOUT_FILENO], listing, strlen(listing)); /* a reader may stop early */
  return true;
}

static bool run_untagged(struct exchange *self, const char *const *ours, const char *const *operands) {
  struct buffer listing = {.arena = self->arena};
  return program_collect(self, ours, operands, &listing) && print(self, buffer_text(&listing));
}

static bool has_no_operands(struct exchange *self) {
  const struct strings *operands = &self->arguments.operands;
  return operands->count == 0 || fail(&self->why, "Unrecognized option: %.80s", operands->items[0]);
}

bool answer_listing(struct exchange *self) {
  struct slurm_call *arguments = &self->arguments;
  struct strings ids = {0}, asked = {0}, shown = {0};
  if (arguments->operands.count == 1 && flags_take(arguments, "steps")) { /* as in "squeue -s 5.0" */
    list_push(self->arena, &arguments->flags, (struct argument){"steps", arguments->operands.items[0]});
    arguments->operands = (struct strings){0};
  }
  if (!has_no_operands(self) || !take_user(self) || !read_lists(self, WORDS(flags_take(arguments, "jobs")), &asked) ||
      !find_scope(self, true, &ids)) {
    return false;
  }
  list_each(job, asked.count > 0 ? &asked : &ids) {
    strings_add(self->arena, &shown, asked.count == 0 || holds(self, &ids, *job) ? *job : NULL);
  }
  if (asked.count == 1 && shown.count == 0) {
    return refuse_job(self, asked.items[0]);
  }
  strings_add(self->arena, &shown, asked.count == 1 ? NULL : NO_JOBS);
  const char *jobs = text_format(self->arena, "--jobs=%s", strings_join(self->arena, &shown, ","));
  return run_untagged(self, WORDS(user_flag(self), asked.count > 0 || has_tagged_scope(self) ? jobs : NULL), NULL);
}

bool answer_scancel(struct exchange *self) {
  const struct strings *operands = &self->arguments.operands;
  bool everything = operands->count == 1 && text_equal(operands->items[0], "all");
  for (const char *const *name = WORDS("user", "me", "account", "name", "jobname", "partition", "qos", "reservation",
                                       "state", "nodelist", "wckey");
       *name && operands->count == 0; name++) {
    everything |= flags_have(&self->arguments, *name);
  }
  struct strings jobs = {0};
  if (!take_user(self) ||
      !(everything ? find_scope(self, false, &jobs) : read_own_jobs(self, operands->items, &jobs))) {
    return false;
  }
  /* With no job named, the filters alone would choose among all of the user's. */
  return jobs.count == 0 || program_run(self, everything ? WORDS(user_flag(self)) : NULL, jobs.items);
}

bool answer_sstat(struct exchange *self) {
  struct strings lists = {0}, jobs = {0};
  strings_add(self->arena, &lists, flags_take(&self->arguments, "jobs"));
  strings_extend(self->arena, &lists, self->arguments.operands.items);
  return read_own_jobs(self, lists.items, &jobs) &&
         program_run(self, WORDS(text_format(self->arena, "--jobs=%s", strings_join(self->arena, &jobs, ","))), NULL);
}

/* One at a time: in a listing of everything, anybody's job name could pose as the start of a record. */
static bool show_all_in_scope(struct exchange *self, const char *entity) {
  bool steps = !is_among(entity, WORDS("job", "jobs", "jobid"));
  struct buffer kept = {.arena = self->arena};
  struct strings ids = {0};
  if (!find_scope(self, !steps, &ids)) {
    return false;
  }
  list_each(id, &ids) {
    struct strings words = {0};
    struct buffer record = {.arena = self->arena};
    flags_spell(self->arena, &self->arguments, &words);
    strings_add(self->arena, &words, "show", entity, *id);
    if (program_ask(self, "scontrol", words.items, &record) && !strstr(buffer_text(&kept), buffer_text(&record))) {
      buffer_add(&kept, buffer_text(&record)); /* the others have gone since, or came with their array */
    }
  }
  return print(self, kept.length > 0 ? buffer_text(&kept)
                     : steps         ? "No steps in the system\n"
                                     : "No jobs in the system\n");
}

static bool show(struct exchange *self, const struct strings *operands) {
  const char *entity = operands->count > 1 ? operands->items[1] : "";
  const char *equals = strchr(entity, '='), *which = equals                ? equals + 1
                                                     : operands->count > 2 ? operands->items[2]
                                                                           : NULL;
  entity = text_slice(self->arena, entity, strcspn(entity, "="));
  if (operands->count > (equals ? 2 : 3)) {
    return fail(&self->why, "too many arguments for keyword:show");
  }
  if (is_among(entity, WORDS("job", "jobs", "jobid", "step", "steps"))) {
    struct strings jobs = {0};
    return which ? read_own_jobs(self, WORDS(which), &jobs) &&
                       run_untagged(self, NULL, WORDS("show", entity, jobs.items[0]))
                 : show_all_in_scope(self, entity);
  }
  if (!is_among(entity, WORDS("node", "nodes", "partition", "partitions", "config", "hostname", "hostnames", "hostlist",
                              "hostlistsorted", "licenses", "topology"))) {
    return forbid(self,
                  "show %.80s is refused in the sandbox; it shows job, step, node, partition, config and hostnames",
                  entity);
  }
  return !which || (*which != '-' && !strchr(which, '/')) ? program_run(self, NULL, WORDS("show", entity, which))
                                                          : forbid(self, "show %s takes names, not a file", entity);
}

static bool update(struct exchange *self, const struct strings *operands) {
  struct strings lists = {0}, jobs = {0}, changes = {0}, words = {0};
  for (size_t i = 1; i < operands->count; i++) {
    const char *word = operands->items[i];
    if (!strchr(word, '=') && i + 1 < operands->count && !strchr(operands->items[i + 1], '=')) { /* as in "job 5" */
      word = text_format(self->arena, "%s=%s", word, operands->items[++i]);
    }
    const char *equals = strchr(word, '=');
    const char *key = text_slice(self->arena, word, strcspn(word, "+-="));
    if (equals && is_among(key, WORDS("JobId", "Job"))) {
      list_push(self->arena, &lists, equals + 1);
    } else if (equals && is_among(key, changeable) && text_equal(word, text_inert(self->arena, word, strlen(word)))) {
      list_push(self->arena, &changes, word);
    } else {
      strings_extend(self->arena, &words, changeable);
      return forbid(self, "update %.80s is refused in the sandbox; beside JobId it takes %s", key,
                    strings_join(self->arena, &words, ", "));
    }
  }
  if (!read_own_jobs(self, lists.items, &jobs)) {
    return false;
  }
  strings_add(self->arena, &words, "update",
              text_format(self->arena, "JobId=%s", strings_join(self->arena, &jobs, ",")));
  strings_extend(self->arena, &words, changes.items);
  return program_run(self, NULL, words.items);
}

bool answer_scontrol(struct exchange *self) {
  const struct strings *operands = &self->arguments.operands;
  const char *verb = operands->count > 0 ? operands->items[0] : "without a command";
  struct strings jobs = {0};
  if (is_among(verb, WORDS("show"))) {
    return show(self, operands);
  }
  if (is_among(verb, WORDS("update"))) {
    return update(self, operands);
  }
  if (is_among(verb, WORDS("ping", "version"))) {
    return program_run(self, NULL, WORDS(verb));
  }
  if (!is_among(verb, WORDS("hold", "uhold", "release", "requeue", "requeuehold"))) {
    return forbid(self, "scontrol %.80s is refused in the sandbox; it takes show, hold, release, requeue and update",
                  verb);
  }
  struct strings lists = {0};
  for (const char *const *word = operands->items + 1; *word; word++) {
    size_t key = strcspn(*word, "=");
    bool keyed = (*word)[key] && is_among(text_slice(self->arena, *word, key), WORDS("JobId", "Job"));
    list_push(self->arena, &lists, keyed ? *word + key + 1 : *word);
  }
  return read_own_jobs(self, lists.items, &jobs) &&
         program_run(self, NULL, WORDS(verb, strings_join(self->arena, &jobs, ",")));
}

bool answer_sacct(struct exchange *self) {
  return has_no_operands(self) && take_user(self) && run_untagged(self, WORDS(user_flag(self)), NULL);
}

bool answer_sshare(struct exchange *self) {
  (void)flags_take(&self->arguments, "Users");
  return has_no_operands(self) && take_user(self) &&
         program_run(self, WORDS("--Users", text_format(self->arena, "--users=%s", host_user_name())), NULL);
}

bool answer_sacctmgr(struct exchange *self) {
  const struct strings *operands = &self->arguments.operands;
  bool allowed = operands->count >= 2 && is_among(operands->items[0], WORDS("show", "list")) &&
                 is_among(operands->items[1], WORDS("cluster", "clusters", "qos", "tres", "config", "configuration"));
  for (size_t i = 2; allowed && i < operands->count; i++) {
    allowed = *operands->items[i] != '-';
  }
  return allowed
             ? program_run(self, WORDS("--readonly"), operands->items)
             : forbid(self, "in the sandbox, sacctmgr only shows cluster, qos, tres and configuration; sshare shows "
                            "your own accounts");
}

bool answer_plainly(struct exchange *self) {
  return has_no_operands(self) && program_run(self, NULL, NULL);
}

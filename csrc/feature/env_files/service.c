/* After a call: the env files that it wrote are its own, so that the next call can go on with them. */
#include "sandbox/service.h"

#include "base/path.h"
#include "host/env_origin.h"
#include "host/env_search.h"
#include "redact/judge.h"
#include "rules/dotfile_secrets.h"
#include "rules/env_files.h"

enum { BRIEF_CALL_SECONDS = 2, LONG_CALL_SECONDS = 60 };

struct writing {
  long long since; /* in nanoseconds, as files' times are told; 0 if the call cannot write the project */
  LIST(struct stamp) own;
};

static bool before_call(void *state, struct call *call, struct failure *why) {
  struct writing *self = state;
  const struct plan *plan = call->setup.plan;
  (void)why;
  if (!plan->env_files.rule || plan->stage || plan->policy->read_only || exec_only_reads(call->exec) ||
      !call->setup.choice->name) {
    return true;
  }
  list_each(file, &plan->env_files.open) {
    if (env_is_commands(plan->host, *file)) {
      list_push(plan->arena, &self->own, (*file)->stamp);
    }
  }
  self->since = file_clock();
  return true;
}

/* It has only moved with its directory. */
static bool was_own(const struct writing *self, const struct stamp *now) {
  list_each(own, &self->own) {
    if (own->inode == now->inode && own->changed == now->changed) {
      return true;
    }
  }
  return false;
}

/* The kernel does not say who wrote a file. The longer a call has taken, the likelier it is that the user did. */
static bool is_likely_commands(const struct writing *self, const struct call *call, const char *path) {
  const struct plan *plan = call->setup.plan;
  long long seconds = (file_clock() - self->since) / 1000000000LL;
  bool is_long = call->exec->is_agent || call->exec->background || plan->host->agent || seconds >= LONG_CALL_SECONDS;
  if (!is_long && seconds < BRIEF_CALL_SECONDS) {
    return true;
  }
  const char *text = env_own_lines(plan->arena, path);
  if (!text) {
    return !is_long;
  }
  struct redaction tokens = {plan->arena, .is_command = true, .keeps_local = true};
  return text_equal(text, is_long ? without_secret_assignments(plan, text) : redact_tokens(&tokens, text));
}

static void after_call(void *state, struct call *call) {
  const struct writing *self = state;
  const struct plan *plan = call->setup.plan;
  if (!self->since || !call->outcome.started) {
    return;
  }
  struct env_record record = env_search(plan->host, plan->env_files.rule->node->path);
  if (record.searched) {
    env_record_save(plan->host, &record);
  }
  list_each(path, &record.names) {
    struct stat info;
    if (lstat(*path, &info) != 0) {
      continue;
    }
    struct stamp stamp = stamp_of(&info);
    const struct node *node =
        walk_child(plan->host, walk_path(plan->host, path_parent(plan->arena, *path)).node, path_name(*path));
    bool written = stamp.changed >= self->since && plan_region(plan, node)->access == ACCESS_WRITE &&
                   env_file_rule(plan, *path) && env_saved_at(plan->host, *path) < self->since;
    if (was_own(self, &stamp) || (written && is_likely_commands(self, call, *path))) {
      env_note_command(plan->host, *path, &stamp);
    }
  }
}

const struct service env_files_service = {.call_size = sizeof(struct writing), .before_call = before_call, after_call};

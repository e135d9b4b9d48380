/* After a call: the env files that it wrote are its own, so that the next call can go on with them. */
#include "sandbox/service.h"

#include "base/path.h"
#include "host/env_origin.h"
#include "host/env_search.h"
#include "rules/dotfile_secrets.h"
#include "rules/env_files.h"

enum { LONG_CALL_SECONDS = 60 };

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

static bool looks_harmless(const struct plan *plan, const char *path) {
  const char *text = env_own_lines(plan->arena, path);
  return text && text_equal(without_secret_assignments(plan, text), text);
}

/* Beside an agent or a job the user goes on working, and the kernel does not say who wrote a file. */
static bool is_long(const struct writing *self, const struct call *call) {
  const struct exec_spec *exec = call->exec;
  return exec->is_agent || exec->background || call->setup.plan->host->agent ||
         file_clock() - self->since > LONG_CALL_SECONDS * 1000000000LL;
}

static void after_call(void *state, struct call *call) {
  const struct writing *self = state;
  const struct plan *plan = call->setup.plan;
  if (!self->since || !call->outcome.started) {
    return;
  }
  struct env_record record = env_search(plan->host, plan->env_files.rule->node->path);
  env_record_save(plan->host, &record);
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
    if (was_own(self, &stamp) || (written && (!is_long(self, call) || looks_harmless(plan, *path)))) {
      env_note_command(plan->host, *path, &stamp);
    }
  }
}

const struct service env_files_service = {.call_size = sizeof(struct writing), .before_call = before_call, after_call};

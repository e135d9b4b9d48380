/* Requests have a folder of the audit log to themselves, so that a loop around squeue cannot push the runs out of it.
 */
#include "feature/slurm/exchange.h"

#include "os/descriptor.h"

static bool is_wanted(const struct slurm_broker *broker, enum level level) {
  const char *wanted = policy_string(broker->plan->policy, KEY_SLURM_LOG_LEVEL);
  return (int)level <= text_index(schema[KEY_SLURM_LOG_LEVEL].list, wanted);
}

struct audit log_describe(const struct slurm_broker *broker, const char *command) {
  struct value *details = value_map(broker->arena);
  value_set_string(broker->arena, details, "command", command);
  value_set_string(broker->arena, details, "approved_by", "policy.slurm");
  struct audit audit = audit_describe(broker->sandbox, &(struct exec_spec){.audit = details});
  audit.folder = AUDIT_SLURM;
  audit.retain_days = policy_number(broker->plan->policy, KEY_SLURM_LOG_RETAIN_DAYS);
  value_set_string(broker->arena, audit.record, "session", broker->session);
  return audit;
}

void log_write(const struct slurm_broker *broker, const struct audit *audit, enum level level, const char *event) {
  struct failure reported_for_the_run; /* whose record goes to the same place */
  if (is_wanted(broker, level)) {
    value_set_string(broker->arena, audit->record, "level", schema[KEY_SLURM_LOG_LEVEL].list[level]);
    (void)audit_append(audit, event, &reported_for_the_run);
  }
}

void log_exchange(const struct exchange *exchange, struct audit *audit, bool answered) {
  struct arena *arena = exchange->arena;
  value_set_number(arena, audit->record, "exit", exchange->status);
  value_set_number(arena, audit->record, "milliseconds", (double)(clock_milliseconds() - audit->began));
  value_set_string(arena, audit->record, "error", answered ? NULL : exchange->why.message);
  if (is_wanted(exchange->broker, LEVEL_DEBUG)) {
    value_set_string(arena, audit->record, "directory", exchange->request.directory);
    value_set(arena, audit->record, "passed", value_from_strings(arena, exchange->passed.items));
    value_set_string(arena, audit->record, "script", exchange->script);
  }
  bool grave = exchange->grave || exchange->arguments.forbidden;
  log_write(exchange->broker, audit, grave ? LEVEL_ERROR : exchange->status ? LEVEL_WARN : LEVEL_INFO, "request");
}

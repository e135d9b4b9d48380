#include "request/env_question.h"

#include "host/env_record.h"
#include "plan/explain.h"
#include "request/grants.h"
#include "rules/env_files.h"

#include <unistd.h>

static const char *answer_path(const struct plan *plan, const char *path) {
  return env_state_path(plan->host, "answer",
                        text_format(plan->arena, "%s\n%s", plan->workspace->path, path ? path : ""));
}

struct strings env_question(const struct plan *plan, const char *path) {
  struct strings files = {0};
  struct verdict verdict = plan_judge(plan, path);
  if (!verdict_is_secret(&verdict) || !rule_has(verdict.rule, TRAIT_ENV_FILE) ||
      grants_lock(plan->host, plan->policy) || access(answer_path(plan, NULL), F_OK) == 0 ||
      access(answer_path(plan, verdict.path), F_OK) == 0) {
    return files;
  }
  struct strings hidden = hidden_env_files(plan);
  list_push(plan->arena, &files, verdict.path);
  list_each(other, &hidden) {
    strings_add(plan->arena, &files, text_equal(*other, verdict.path) ? NULL : *other);
  }
  return files;
}

bool env_question_close(const struct plan *plan, const char *path, struct failure *why) {
  static const char text[] = "flemma-sandbox env-answer 1\n";
  const char *file = answer_path(plan, path);
  return file_replace(plan->arena, file, text, strlen(text)) || fail_errno(why, "cannot write %s", file);
}

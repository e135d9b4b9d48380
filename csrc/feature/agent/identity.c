#include "feature/agent/identity.h"

#include "os/environ.h"
#include "os/process.h"
#include "plan/environment.h"
#include "plan/programs.h"

#include <stdlib.h>

enum { GIT_TIMEOUT_MS = 5000 };

static void set(struct plan *plan, const char *name, const char *value) {
  list_push(plan->arena, &plan->variables, text_format(plan->arena, "%s=%s", name, value));
}

/* Only where git cannot find it inside, since a variable would hold for every directory. */
static const char *git_setting(const struct plan *plan, const char *key) {
  const char *git = program_on_path(plan, "git");
  struct buffer output = {.arena = plan->arena};
  struct failure unused;
  if (!git || process_capture(WORDS(git, "-C", plan->workspace->path, "config", "--get", key),
                              (const char *const *)environ, GIT_TIMEOUT_MS, &output, &unused) != 0) {
    return NULL;
  }
  struct strings lines = text_split(plan->arena, text_trimmed(plan->arena, buffer_text(&output)), '\n');
  return *lines.items[lines.count - 1] ? lines.items[lines.count - 1] : NULL; /* after any warning */
}

static void set_identity(struct plan *plan, const char *chosen, const char *key, const char *const *variables) {
  const char *value = chosen || plan->has_git_config ? chosen : git_setting(plan, key);
  words_each(variable, value ? variables : NULL) {
    if (chosen || !host_variable(plan->host, *variable)) {
      set(plan, *variable, value);
    }
  }
}

/* This is how git passes -c on. It comes after GIT_CONFIG_COUNT, which stays the user's to set. */
static void override_settings(struct plan *plan) {
  struct strings settings = {0};
  strings_add(plan->arena, &settings, environment_git_parameters(plan, getenv("GIT_CONFIG_PARAMETERS")));
  strings_add(plan->arena, &settings, "'credential.helper='");
  set(plan, "GIT_CONFIG_PARAMETERS", strings_join(plan->arena, &settings, " "));
}

void identity_add(struct plan *plan, const struct agent *agent) {
  set_identity(plan, agent->git_name, "user.name", WORDS("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"));
  set_identity(plan, agent->git_email, "user.email", WORDS("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"));
  override_settings(plan);
  strings_add(plan->arena, &plan->unset, "GIT_ASKPASS");
}

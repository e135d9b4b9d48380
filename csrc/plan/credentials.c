#include "plan/credentials.h"

#include "base/path.h"
#include "plan/environment.h"
#include "plan/programs.h"
#include "plan/upstream.h"

/* It runs outside, so it must be nothing that a command could have changed. */
struct strings credential_command(const struct plan *plan, const struct credential *credential, struct failure *why) {
  struct arena *arena = plan->arena;
  struct strings argv = {0};
  list_each(word, &credential->command) {
    const char *text = text_after(*word, "~/") ? path_join(arena, host_home(plan->host), *word + 2) : *word;
    if (argv.count == 0) {
      text = *text == '/'        ? program_search(plan, path_parent(arena, text), path_name(text))
             : strchr(text, '/') ? NULL
                                 : program_on_path(plan, text);
    } else if (*text == '/' && file_could_be_changed(plan, text)) {
      fail(why, "its command names %s, which the sandbox can write; move that file", text);
      return (struct strings){0};
    }
    if (!text) {
      fail(why, "its command, %s, is neither on PATH nor at an absolute path, outside the writable paths", *word);
      return (struct strings){0};
    }
    list_push(arena, &argv, text);
  }
  return argv;
}

bool credential_has_source(const struct plan *plan, const struct credential *credential) {
  return credential->is_login || environment_credential(plan, credential) ||
         (credential->command.count > 0 && !environment_has_placeholder(plan, credential) &&
          (!credential->command_is_fallback || credential_command(plan, credential, &(struct failure){0}).count > 0));
}

bool plan_supplies_credentials(const struct plan *plan) {
  list_each(credential, &plan->credentials) {
    if (credential_has_source(plan, credential)) {
      return true;
    }
  }
  return false;
}

static bool has_secret_login(const struct plan *plan, const struct upstream *upstream) {
  return upstream->user && environment_judges_value(plan, upstream->source);
}

bool open_network_needs_proxy(const struct plan *plan) {
  struct upstreams upstreams = upstreams_read(plan);
  bool hides_login = (has_secret_login(plan, &upstreams.secure) || has_secret_login(plan, &upstreams.plain)) &&
                     !upstreams.secure.problem && !upstreams.plain.problem;
  return hides_login || plan->relies_on[KEY_NET_UPSTREAM] || plan_supplies_credentials(plan);
}

/* The secrets that the policy leaves within a command's reach. They are named, and never shown. */
#include "report/doctor.h"

#include "base/path.h"
#include "host/git_config.h"
#include "host/repository.h"
#include "os/environ.h"
#include "plan/environment.h"
#include "policy/entry.h"
#include "policy/secrets.h"
#include "rules/tool_settings.h"

#include <strings.h>
#include <unistd.h>

enum { LARGEST_CONFIG = 1 << 20, MOST_CONFIGS = 64, SHORTEST_TOKEN = 20 };

static const char *const project_secrets[] = {".env", ".env.local", ".env.production", ".npmrc", ".pypirc", NULL};

/* What counts as a secret is whatever the confining profiles protect. */
static const struct policy *careful_policy(struct arena *arena) {
  struct layer *exceptions = layer_new(arena, "doctor", false);
  struct layers layers = {0};
  list_push(arena, &exceptions->edits, (struct edit){KEY_ENV_ALLOW, value_from_strings(arena, harmless_variables)});
  list_push(arena, &exceptions->edits, (struct edit){KEY_PROFILE, value_string(arena, "workspace-write")});
  list_push(arena, &layers, exceptions);
  return policy_merge(arena, &layers);
}

static bool is_confined(const struct checkup *self) {
  const char *state = value_get_string(self->status, "state");
  return !state || text_index(WORDS("off", "unconfined", "bypassed"), state) < 0;
}

static bool is_exposed(const struct checkup *self, const char *path) {
  struct walk walk = walk_path(self->host, path);
  return !walk.error && access(walk.node->path, R_OK) == 0 &&
         (!is_confined(self) || access_reaches_host(plan_region(self->plan, walk.node)->access));
}

static void report_names(struct checkup *self, struct strings *names, const char *what, const char *cure) {
  strings_sort(names);
  if (names->count == 0) {
    checkup_add(self, LEVEL_OK, text_format(self->arena, "Commands can read no %s", what), NULL);
  } else {
    checkup_add(self, LEVEL_WARNING,
                text_format(self->arena, "Commands can read %s: %s", what, strings_join(self->arena, names, ", ")),
                cure);
  }
}

static void check_variables(struct checkup *self, const struct policy *careful) {
  struct environment environment;
  struct failure in_the_status;
  struct strings reaching = {0}, names = {0};
  if (is_confined(self) && environment_build(self->plan, &environment, &in_the_status)) {
    reaching = environment.kept;
    strings_extend(self->arena, &reaching, environment.added.items);
  } else {
    strings_extend(self->arena, &reaching, (const char *const *)environ);
  }
  list_each(variable, &reaching) {
    const char *name = text_slice(self->arena, *variable, strcspn(*variable, "="));
    if (strlen(*variable) > strlen(name) + 1 && environment_blocks(careful, name)) {
      strings_add_once(self->arena, &names, name);
    }
  }
  report_names(self, &names, "variables that look secret",
               "Switch policy.guards.secrets on, and take them out of policy.env.allow and policy.env.set");
}

static void check_files(struct checkup *self, const struct policy *careful) {
  struct strings entries = value_to_strings(self->arena, policy_value(careful, KEY_HIDDEN_PATHS)), paths = {0};
  struct nodes configs = tool_files_with_secrets(self->plan);
  strings_extend(self->arena, &entries, project_secrets);
  list_each(config, &configs) {
    list_push(self->arena, &entries, entry_literal(self->arena, (*config)->path));
  }
  list_each(entry, &entries) {
    struct failure unset;
    const char *path = plan_expand(self->host, *entry, &unset);
    path = path ? path_anchor(self->arena, self->plan->workspace->path, path) : NULL;
    if (path && is_exposed(self, path)) {
      strings_add_once(self->arena, &paths, path_shorten(self->arena, host_home(self->host), path));
    }
  }
  report_names(self, &paths, "credential files",
               "Add them to policy.hidden_paths. policy.guards.secrets hides those in your home");
}

/* The URL that has its "://" at `separator`, without what would give its credentials away; NULL if it has none. */
static const char *masked(struct arena *arena, const char *text, const char *separator) {
  const char *scheme = separator;
  while (scheme > text && strchr("abcdefghijklmnopqrstuvwxyzHTPS+", scheme[-1])) {
    scheme--;
  }
  char *rest = text_slice(arena, separator + 3, strcspn(separator + 3, " \t\r\n\""));
  char *at = strrchr(rest, '@');
  size_t user = strcspn(rest, ":@/"), digits = rest[user] == ':' ? strspn(rest + user + 1, "0123456789") : 0;
  bool port = digits > 0 && rest[user + 1 + digits] == '/';
  bool password = rest[user] == ':' && !port && *rest != '[';
  bool token = rest[user] == '@' && user >= SHORTEST_TOKEN && strncasecmp(scheme, "http", 4) == 0;
  if (!at || (!password && !token)) {
    return NULL;
  }
  return text_format(arena, "%.*s://***@%.*s", (int)(separator - scheme), scheme, (int)strcspn(at + 1, "?#"), at + 1);
}

static void add_config(struct checkup *self, struct nodes *files, const struct node *directory, const char *path) {
  const char *in_home = text_after(path, "~/");
  const struct node *node =
      walk_from(self->host, in_home ? self->plan->home : directory, in_home ? in_home : path).node;
  list_each(known, files) {
    if (*known == node) {
      return;
    }
  }
  if (node->kind == NODE_FILE && files->count < MOST_CONFIGS) {
    list_push(self->arena, files, node);
  }
}

/* The whole text is searched, since a token in an insteadOf or a comment is as readable as one in a remote. */
static size_t check_config(struct checkup *self, struct nodes *files, const struct node *file) {
  struct buffer contents = {.arena = self->arena};
  const char *text = node_read(file, LARGEST_CONFIG, &contents) ? buffer_text(&contents) : "";
  struct git_config config = git_config_parse(self->arena, text);
  list_each(include, &config.includes) {
    add_config(self, files, file->parent, *include);
  }
  struct strings urls = {0};
  for (const char *at = is_exposed(self, file->path) ? text : ""; (at = strstr(at, "://")); at++) {
    const char *url = masked(self->arena, text, at);
    if (url) {
      strings_add_once(self->arena, &urls, url);
    }
  }
  list_each(url, &urls) {
    checkup_add(self, LEVEL_WARNING,
                text_format(self->arena, "A remote in %s has credentials in it: %s",
                            path_shorten(self->arena, host_home(self->host), file->path), *url),
                "Take them out of the URL (git remote set-url), use a credential helper, and revoke the old ones");
  }
  return urls.count;
}

static void check_remotes(struct checkup *self) {
  struct repository repository = repository_around(self->host, self->plan->workspace);
  struct nodes files = {0};
  if (repository.own && repository.common) {
    add_config(self, &files, repository.common, "config");
    add_config(self, &files, repository.own, "config.worktree");
    add_config(self, &files, repository.worktree, ".gitmodules");
  }
  add_config(self, &files, self->plan->home, ".gitconfig");
  add_config(self, &files, self->plan->home, path_join(self->arena, host_base(self->host, BASE_CONFIG), "git/config"));
  size_t found = 0;
  for (size_t i = 0; i < files.count; i++) { /* which grows, with each file's includes */
    found += check_config(self, &files, files.items[i]);
  }
  if (found == 0) {
    checkup_add(self, LEVEL_OK, "Commands can read no git remote with credentials in it", NULL);
  }
}

void check_secrets(struct checkup *checkup) {
  if (checkup->plan) {
    const struct policy *careful = careful_policy(checkup->arena);
    check_variables(checkup, careful);
    check_files(checkup, careful);
    check_remotes(checkup);
  }
}

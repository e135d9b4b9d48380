#include "rules/env_files.h"

#include "base/lookup.h"
#include "base/path.h"
#include "host/env_origin.h"
#include "host/env_search.h"
#include "host/repository.h"
#include "policy/floor.h"
#include "policy/secrets.h"
#include "rules/rules.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_WATCHED = 64 };

/* A password manager may serve one through a pipe. */
static bool can_hold_secrets(const struct node *node) {
  return node->kind == NODE_FILE || (node->kind == NODE_SPECIAL && S_ISFIFO(node_stat(node)->mode));
}

/* A link has no contents, so its target is hidden. A command's link must not take any file that it likes away. */
static const char *file_named(struct host *host, const char *name) {
  struct walk walk = walk_path(host, name);
  if (walk.detours.count == 0) {
    return name;
  }
  const struct node *target = walk.node;
  bool counts = !walk.error && can_hold_secrets(target) && !env_is_commands(host, walk.detours.items[0]) &&
                node_stat(target)->owner == geteuid() &&
                (file_name_is_env(target->name) || !file_name_is_like_env(target->name));
  return counts ? target->path : NULL;
}

static long long index_changed(struct host *host, const struct node *file) {
  const struct node *own = repository_around(host, file->parent).own;
  return own ? node_stat(walk_from(host, own, "index").node)->stamp.changed : 0;
}

/* What was hidden stays so even if its link goes. */
static void gather_files(struct host *host, struct env_record *record) {
  struct env_record old = *record;
  struct lookup before = {0}, now = {0};
  memset(&record->files, 0, sizeof record->files);
  list_each(file, &old.files) {
    if (file->hidden && !lookup_find(host->arena, &now, &record->files, file->path)) {
      list_push(host->arena, &record->files, *file);
    }
  }
  list_each(name, &record->names) {
    const char *path = file_named(host, *name);
    if (path && !lookup_find(host->arena, &now, &record->files, path)) {
      const struct env_file *known = lookup_find(host->arena, &before, &old.files, path);
      list_push(host->arena, &record->files, known ? *known : (struct env_file){path});
    }
  }
  size_t kept = 0;
  list_each(file, &record->files) { /* a command that closes a directory could open it again */
    struct walk walk = walk_path(host, file->path);
    if (walk.detours.count == 0 && (walk.error ? walk.error == EACCES && file->hidden : can_hold_secrets(walk.node))) {
      record->files.items[kept++] = *file;
    }
  }
  record->files.count = kept;
}

/* An index is read only when it has changed. A command can write it, so it never uncovers a file that was hidden. */
static void judge_files(struct host *host, struct env_record *record) {
  struct nodes doubtful = {0};
  list_each(file, &record->files) {
    struct walk walk = walk_path(host, file->path);
    long long changed = walk.error ? file->index_changed : index_changed(host, walk.node);
    if (changed != file->index_changed) {
      *file = (struct env_file){file->path, changed, .hidden = file->hidden};
      list_push(host->arena, &doubtful, walk.node);
    }
  }
  struct nodes tracked = env_tracked(host, &doubtful);
  list_each(file, &record->files) {
    struct walk walk = walk_path(host, file->path);
    file->tracked |= nodes_contain(&tracked, walk.node);
    file->hidden = (file->hidden || !file->tracked) && (walk.error || !env_is_commands(host, walk.node));
  }
}

/* So that a Plan that is kept is not used past a change. */
static void rely_on_record(struct host *host, const struct env_record *record) {
  (void)node_stat(walk_path(host, env_state_path(host, "project", record->top)).node);
  list_each(directory, &record->directories) {
    host->untracked |= node_rely_on_entries(walk_path(host, directory->path).node)->changed != directory->changed;
  }
}

static void add_file(struct plan *plan, const struct env_file *file) {
  struct walk walk = walk_path(plan->host, file->path);
  struct rule rule = *plan->env_files.rule;
  rule.traits |= file->tracked ? 0 : TRAIT_UNTRACKED;
  if (!file->hidden) {
    list_push(plan->arena, &plan->env_files.open, walk.node);
  } else if (walk.error || !is_granted(plan, walk.node)) {
    plan_protect(plan, rule, &walk);
  }
}

/* Neovim keeps the text of whatever it edits there. */
static void hide_editors_copies(struct plan *plan) {
  const char *named = host_variable(plan->host, "NVIM_APPNAME");
  struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, "Neovim's copies of env files");
  words_each(name, WORDS("nvim", named)) {
    const struct node *state =
        walk_path(plan->host, path_join(plan->arena, host_base(plan->host, BASE_STATE), *name)).node;
    words_each(folder, WORDS("swap", "undo", "backup")) {
      rule.node = walk_from(plan->host, state, *folder).node;
      if (rule.node->kind == NODE_DIRECTORY && node_contains(state, rule.node) && !is_granted(plan, rule.node)) {
        plan_add(plan, rule);
      }
    }
  }
}

void hide_env_files(struct plan *plan) {
  struct host *host = plan->host;
  if (!policy_flag(plan->policy, KEY_GUARD_SECRETS) || !policy_flag(plan->policy, KEY_ENABLED)) {
    return;
  }
  const struct node *top = plan->worktree ? plan->worktree : plan->workspace;
  struct rule *rule = arena_new(plan->arena, struct rule);
  *rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, "an env file, which may hold secrets");
  rule->floor = floor_demands(plan->policy, KEY_GUARD_SECRETS);
  rule->traits |= TRAIT_ENV_FILE;
  rule->node = top;
  plan->env_files.rule = rule;
  struct env_record record = env_search(host, top->path);
  gather_files(host, &record);
  judge_files(host, &record);
  env_record_save(host, &record);
  if (stat_cache_is_enabled()) {
    rely_on_record(host, &record);
  }
  size_t others = plan->rules.count;
  list_each(file, &record.files) {
    add_file(plan, file);
  }
  plan->env_files.hides = plan->rules.count > others;
  if (plan->env_files.hides) {
    hide_editors_copies(plan);
  }
  list_each(directory, &record.directories) {
    if (directory->path == record.directories.items->path ||
        (directory->is_package && plan->env_files.watched.count < MOST_WATCHED)) {
      list_push(plan->arena, &plan->env_files.watched, walk_path(host, directory->path).node);
    }
  }
  if (record.cut_short) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.guards.secrets: %s is too large to search for env files; name those that lie deep "
                            "in it in policy.hidden_paths",
                            top->path));
  }
}

const struct rule *env_file_rule(const struct plan *plan, const char *path) {
  const struct rule *hiding = plan->env_files.rule;
  if (!hiding || !file_name_is_env(path_name(path)) || !path_contains(hiding->node->path, path)) {
    return NULL;
  }
  list_each(rule, &plan->rules) {
    bool opens = rule->kind == RULE_UNHIDE || (rule->kind == RULE_GRANT && !rule->derived);
    if (opens && !hiding->floor && text_equal(rule->node->path, path)) {
      return NULL;
    }
  }
  return hiding;
}

struct strings hidden_env_files(const struct plan *plan) {
  struct strings paths = {0};
  list_each(region, &plan->regions) {
    strings_add(plan->arena, &paths,
                region->boundary && rule_has(region->rule, TRAIT_ENV_FILE) ? region->node->path : NULL);
  }
  return paths;
}

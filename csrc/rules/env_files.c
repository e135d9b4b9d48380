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
    } else if (file->hidden) {
      env_note_hidden(host, file->path, false);
    }
  }
  record->files.count = kept;
}

/* An index is read only when it has changed. A command can write it, so it uncovers a file that was hidden only by
 * naming its contents. */
static void judge_files(struct host *host, struct env_record *record) {
  struct nodes doubtful = {0};
  list_each(file, &record->files) {
    struct walk walk = walk_path(host, file->path);
    long long changed = walk.error ? file->index_changed : index_changed(host, walk.node);
    if (changed != file->index_changed) {
      *file = (struct env_file){file->path, changed, .hidden = file->hidden || env_was_hidden(host, file->path)};
      list_push(host->arena, &doubtful, walk.node);
    }
  }
  struct index_entries tracked = env_tracked(host, &doubtful);
  struct lookup lookup = {0};
  list_each(file, &record->files) {
    struct walk walk = walk_path(host, file->path);
    const struct index_entry *entry = lookup_find(host->arena, &lookup, &tracked, file->path);
    bool was_hidden = file->hidden;
    file->tracked |= entry != NULL;
    file->hidden = (was_hidden ? !entry || !env_is_in_git(host->arena, entry) : !file->tracked) &&
                   (walk.error || !env_is_commands(host, walk.node));
    if (file->hidden != was_hidden) {
      env_note_hidden(host, file->path, file->hidden);
    }
  }
}

/* A link must not turn a credential into an env file, which is easier to have granted. */
static bool is_hidden_already(const struct plan *plan, const struct node *file) {
  list_each(rule, &plan->rules) {
    if (rule->kind == RULE_HIDE && rule_has(rule, TRAIT_CREDENTIAL) && node_contains(rule->node, file) &&
        !node_contains(rule->node, plan->workspace)) {
      return true;
    }
  }
  return false;
}

static void add_file(struct plan *plan, const struct env_file *file) {
  struct walk walk = walk_path(plan->host, file->path);
  struct rule rule = *plan->env_files.rule;
  rule.traits |= file->tracked ? 0 : TRAIT_UNTRACKED;
  if (!file->hidden) {
    list_push(plan->arena, &plan->env_files.open, walk.node);
  } else if ((walk.error || !is_granted(plan, walk.node)) && !is_hidden_already(plan, walk.node)) {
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

static void hide_in_tree(struct plan *plan, const struct node *top) {
  struct env_record *record = arena_new(plan->arena, struct env_record);
  *record = env_search(plan->host, top->path);
  gather_files(plan->host, record);
  judge_files(plan->host, record);
  env_record_save(plan->host, record);
  list_push(plan->arena, &plan->env_files.records, record);
  list_each(file, &record->files) {
    add_file(plan, file);
  }
  if (record->cut_short) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.guards.secrets: %s is too large to search for env files; name those that lie deep "
                            "in it in policy.hidden_paths",
                            top->path));
  }
}

static void watch_packages(struct plan *plan, const struct env_record *record) {
  list_each(directory, &record->directories) {
    if (directory->is_package && plan->env_files.watched.count < MOST_WATCHED) {
      list_push(plan->arena, &plan->env_files.watched, walk_path(plan->host, directory->path).node);
    }
  }
}

void hide_env_files(struct plan *plan) {
  if (!policy_flag(plan->policy, KEY_GUARD_SECRETS) || !policy_flag(plan->policy, KEY_ENABLED)) {
    return;
  }
  struct nodes trees = project_trees(plan);
  struct rule *rule = arena_new(plan->arena, struct rule);
  *rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, "an env file, which may hold secrets");
  rule->floor = floor_demands(plan->policy, KEY_GUARD_SECRETS);
  rule->traits |= TRAIT_ENV_FILE;
  rule->node = trees.items[0];
  plan->env_files.rule = rule;
  size_t others = plan->rules.count;
  list_each(top, &trees) {
    hide_in_tree(plan, *top);
  }
  plan->env_files.hides = plan->rules.count > others;
  if (plan->env_files.hides) {
    hide_editors_copies(plan);
  }
  watch_packages(plan, plan->env_files.records.items[0]);
}

static size_t count_packages(const struct env_record *record) {
  size_t count = 0;
  list_each(directory, &record->directories) {
    count += directory->is_package;
  }
  return count;
}

static bool finds_the_same(const struct env_record *a, const struct env_record *b) {
  bool same =
      a->names.count == b->names.count && a->cut_short == b->cut_short && count_packages(a) == count_packages(b);
  for (size_t i = 0; same && i < a->names.count; i++) {
    same = text_equal(a->names.items[i], b->names.items[i]);
  }
  return same;
}

bool env_files_are_current(const struct plan *plan) {
  cleanup_arena struct arena scratch = arena_scratch(plan->arena);
  struct host host = *plan->host; /* the search asks for no variable that it has not added already */
  host.arena = &scratch;
  walk_forget(&host);
  list_each(record, &plan->env_files.records) {
    struct env_record now = env_search(&host, (*record)->top);
    if (now.searched) {
      env_record_save(&host, &now);
    }
    if (!finds_the_same(*record, &now)) {
      return false;
    }
  }
  return true;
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

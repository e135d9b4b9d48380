/* What git needs beyond the workspace in order to work in it. */
#include "rules/rules.h"

#include "base/path.h"
#include "host/git_judge.h"
#include "host/git_paths.h"
#include "host/git_settings.h"
#include "host/git_sources.h"
#include "host/repository.h"
#include "host/running.h"
#include "rules/broad_paths.h"
#include "rules/reveal.h"

#include <unistd.h>

enum { LARGEST_FILE = 1 << 20, DEEPEST_ALTERNATE = 5 /* git's own limit */ };

/* All that a fetch reads, but for the config, which may hold a login and is shown without it. */
static const char *const *const fetched = WORDS("HEAD", "objects", "refs", "packed-refs", "reftable", "shallow", "lfs");

/* A home that is a repository of dotfiles, or a .git that anybody can leave in /tmp, is not the project's. */
static bool is_projects(const struct plan *plan, const struct repository *repository) {
  const struct node *top = repository->worktree;
  if (top == plan->workspace) {
    return true;
  }
  const char *listed = host_variable(plan->host, "GIT_CEILING_DIRECTORIES");
  struct strings ceilings = text_split(plan->arena, listed ? listed : "", ':');
  list_each(path, &ceilings) {
    const struct node *ceiling = **path == '/' ? walk_path(plan->host, *path).node : NULL;
    if (ceiling && ceiling != plan->workspace && node_contains(ceiling, plan->workspace) &&
        node_contains(top, ceiling)) {
      return false;
    }
  }
  return node_contains(top, plan->workspace) && !is_too_broad(plan, &(struct walk){top}) &&
         top != walk_path(plan->host, "/tmp").node && top != walk_path(plan->host, "/var/tmp").node &&
         node_stat(top)->owner == node_stat(plan->workspace)->owner &&
         node_stat(repository->own)->owner == node_stat(top)->owner;
}

static void reveal_way(struct plan *plan, const struct node *from, const char *path) {
  struct walk walk = path ? walk_from(plan->host, from, path) : (struct walk){0};
  plan_reveal_links(plan, &walk, "a link to the git directory");
}

static void grant_git_directory(struct plan *plan, const struct repository *repository) {
  if (!plan_derives_grants(plan) || !plan_lists_writable(plan, plan->workspace) ||
      plan_lists_writable(plan, repository->common)) {
    return;
  }
  if (!repository->links_back) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "%s stays read-only, because it does not name this worktree as its own; if it is this "
                            "worktree's repository, add it to rw_paths",
                            repository->common->path));
    return;
  }
  struct rule rule = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_WRITE, "this worktree's git directory");
  rule.node = repository->common;
  rule.derived = true;
  plan_add(plan, rule);
}

static const char *text_of(const struct plan *plan, const struct node *file) {
  struct buffer text = {.arena = plan->arena};
  return file->kind == NODE_FILE && node_read(file, LARGEST_FILE, &text) ? buffer_text(&text) : "";
}

/* The git guard takes out or marks what a command names there, but not at once. */
static bool is_users_word(const struct plan *plan, const struct node *file) {
  return policy_flag(plan->policy, KEY_GUARD_GIT) && !changed_during_launch(plan->host, plan->workspace, file);
}

static void reveal_alternates(struct plan *plan, const struct node *objects, int depth);

static void reveal_objects(struct plan *plan, const char *path, int depth) {
  const struct node *objects = walk_path(plan->host, path).node;
  if (text_equal(objects->name, "objects") && walk_child(plan->host, objects, "pack")->kind == NODE_DIRECTORY &&
      plan_reveal(plan, path, "objects that this repository borrows") && !could_be_written(plan, objects)) {
    reveal_alternates(plan, objects, depth + 1);
  }
}

static void reveal_alternates(struct plan *plan, const struct node *objects, int depth) {
  struct walk file = walk_from(plan->host, objects, "info/alternates");
  if (objects->kind != NODE_DIRECTORY || file.node->kind != NODE_FILE || file.detours.count > 0 ||
      depth > DEEPEST_ALTERNATE || (depth == 0 && !is_users_word(plan, file.node))) {
    return;
  }
  struct strings lines = text_split(plan->arena, text_of(plan, file.node), '\n');
  list_each(line, &lines) {
    if (**line && **line != '#' && !git_source_is_marked(plan->host, objects->parent, *line)) {
      reveal_objects(plan, path_anchor(plan->arena, objects->path, *line), depth);
    }
  }
}

static void reveal_remote(struct plan *plan, const char *path, const struct node *config) {
  struct host *host = plan->host;
  const struct node *own = walk_path(host, path).node;
  if (!is_out_of_sight(plan, own) || walk_child(host, own, "HEAD")->kind != NODE_FILE ||
      walk_child(host, own, "objects")->kind != NODE_DIRECTORY || !is_users_word(plan, config) ||
      is_too_broad(plan, &(struct walk){text_equal(own->name, ".git") ? own->parent : own})) {
    return;
  }
  for (const char *const *name = fetched; *name; name++) {
    plan_reveal(plan, path_join(plan->arena, path, *name), "a remote of this repository");
  }
  const char *settings = path_join(plan->arena, path, "config");
  struct git_settings all = git_settings_parse(plan->arena, text_of(plan, walk_path(host, settings).node)),
                      format = {0};
  list_each(setting, &all) {
    if (git_name_matches(
            WORDS("core.repositoryformatversion", "core.bare", "extensions.objectformat", "extensions.refstorage"),
            setting->name)) {
      list_push(plan->arena, &format, *setting);
    }
  }
  if (!is_out_of_sight(plan, walk_child(host, own, "objects"))) {
    list_push(
        plan->arena, &plan->substitutes,
        (struct substitute){path_join(plan->arena, own->path, "config"), git_settings_text(plan->arena, &format)});
    if (!could_be_written(plan, own)) {
      reveal_alternates(plan, walk_child(host, own, "objects"), 1);
    }
  }
}

static void reveal_remotes(struct plan *plan, const struct repository *repository) {
  const struct node *config = walk_child(plan->host, repository->common, "config");
  struct git_settings settings = git_settings_parse(plan->arena, text_of(plan, config));
  list_each(setting, &settings) {
    const char *address = git_names_source(setting->name) && setting->value ? git_local_address(setting->value) : NULL;
    address = address && git_source_is_marked(plan->host, repository->common, setting->value) ? NULL : address;
    for (const char *const *suffix = WORDS("/.git", "", ".git"); address && *address != '~' && *suffix; suffix++) {
      reveal_remote(
          plan,
          text_format(plan->arena, "%s%s", path_anchor(plan->arena, repository->worktree->path, address), *suffix),
          config);
    }
  }
}

static void reveal_lenders(struct plan *plan, const struct repository *repository) {
  const char *listed = host_variable(plan->host, "GIT_ALTERNATE_OBJECT_DIRECTORIES");
  struct strings paths = text_split(plan->arena, listed ? listed : "", ':');
  list_each(path, &paths) {
    if (**path == '/') {
      reveal_objects(plan, *path, 0);
    }
  }
  reveal_alternates(plan, walk_child(plan->host, repository->common, "objects"), 0);
  reveal_remotes(plan, repository);
}

void find_worktree(struct plan *plan) {
  struct repository around = repository_around(plan->host, plan->workspace);
  plan->worktree = around.own && around.links_back && is_projects(plan, &around) ? around.worktree : NULL;
}

static void add_tree(const struct plan *plan, struct nodes *trees, const struct node *top) {
  if (!nodes_contain(trees, top)) {
    list_push(plan->arena, trees, top);
  }
}

struct nodes project_trees(const struct plan *plan) {
  struct nodes trees = {0};
  add_tree(plan, &trees, plan->worktree ? plan->worktree : plan->workspace);
  for (const struct node *above = plan->workspace; above && !node_contains(above, plan->home); above = above->parent) {
    struct repository found = repository_at(plan->host, above);
    if (!found.own || !found.links_back || !is_projects(plan, &found)) {
      continue;
    }
    add_tree(plan, &trees, above);
    if (found.common != found.own && text_equal(found.common->name, ".git") &&
        !is_too_broad(plan, &(struct walk){found.common->parent})) {
      add_tree(plan, &trees, found.common->parent);
    }
  }
  return trees;
}

void add_git_layout(struct plan *plan) {
  struct host *host = plan->host;
  struct repository around = repository_around(host, plan->workspace);
  if (!around.own || !is_projects(plan, &around)) {
    return;
  }
  grant_git_directory(plan, &around);
  if (!around.links_back) {
    return;
  }
  /* To git, a tracked file that is out of sight has been deleted. */
  plan_reveal_node(plan, around.worktree, "the rest of the repository's worktree");
  plan_reveal_node(plan, around.common, "this worktree's git directory");
  reveal_way(plan, around.worktree, ".git");
  reveal_way(plan, around.worktree, repository_pointer(host, around.worktree, ".git", "gitdir:"));
  reveal_way(plan, plan->workspace, host_variable(host, "GIT_DIR"));
  reveal_way(plan, plan->workspace, host_variable(host, "GIT_WORK_TREE"));
  bool has_unseen = false;
  list_each(rule, &plan->rules) {
    has_unseen |= rule->kind == RULE_GRANT && !access_reaches_host(rule->access) && !rule_has(rule, TRAIT_FIXTURE);
  }
  if (has_unseen) {
    reveal_lenders(plan, &around);
  }
}

#include "feature/shims/git_needs.h"

#include "host/git_index.h"
#include "host/repository.h"
#include "rules/rules.h"

#include <fnmatch.h>

enum { LARGEST_IGNORE_FILE = 1 << 20, MOST_EXAMINED = 16 };

/* Only the plainest patterns count, and any exception that could apply leaves it in doubt. */
static bool is_surely_ignored(const struct plan *plan, const struct node *top, const struct node *node) {
  bool ignored = false;
  for (const struct node *directory = node->parent; directory && node_contains(top, directory);
       directory = directory->parent) {
    struct buffer text = {.arena = plan->arena};
    const struct node *file = walk_child(plan->host, directory, ".gitignore");
    bool readable = file->kind == NODE_FILE && node_read(file, LARGEST_IGNORE_FILE, &text);
    struct strings lines = text_split(plan->arena, readable ? buffer_text(&text) : "", '\n');
    list_each(line, &lines) {
      const char *pattern = text_slice(plan->arena, *line, strcspn(*line, "\r")), *slash = strrchr(pattern, '/');
      if (*pattern == '!' && (fnmatch(slash ? slash + 1 : pattern + 1, node->name, FNM_CASEFOLD) == 0 ||
                              (node->kind == NODE_DIRECTORY && slash && !slash[1]))) {
        return false;
      }
      ignored |= *pattern != '#' && fnmatch(pattern + (*pattern == '/'),
                                            slash ? node->path + directory->length + 1 : node->name, FNM_PATHNAME) == 0;
    }
  }
  return ignored;
}

/* The usual .env is ignored already, and then costs a launch nothing. */
static bool troubles_git(struct plan *plan, const struct nodes *hidden, bool may_be_tracked) {
  struct repository usual = repository_above(plan->host, hidden->items[0]->parent);
  struct strings names = {0};
  list_each(node, hidden) {
    if (hidden->count > MOST_EXAMINED || repository_above(plan->host, (*node)->parent).own != usual.own || !usual.own ||
        !is_surely_ignored(plan, usual.worktree, *node)) {
      return true;
    }
    list_push(plan->arena, &names, (*node)->path + usual.worktree->length + 1);
  }
  return may_be_tracked && git_index_of(plan->host, usual.own, &names).count > 0;
}

static void find_closed_worktree(struct plan *plan, struct git_needs *needs) {
  const struct node *top = plan->worktree;
  if (!top || plan_lists_writable(plan, top) || !plan_lists_writable(plan, plan->workspace) || plan->stage ||
      plan->policy->read_only) {
    return;
  }
  needs->closed = top->path;
  list_each(root, &plan->writable) {
    strings_add(plan->arena, &needs->open, node_contains(top, *root) ? (*root)->path : NULL);
  }
}

static void add_directory(struct plan *plan, const struct node *own) {
  if (own && !nodes_contain(&plan->shims.git.directories, own)) {
    list_push(plan->arena, &plan->shims.git.directories, own);
  }
}

void find_git_needs(struct plan *plan) {
  struct git_needs *needs = &plan->shims.git;
  const struct node *top = plan->worktree ? plan->worktree : plan->workspace;
  struct nodes hidden = {0};
  bool may_hide = plan->globs.count > 0 || plan->env_files.rule, may_be_tracked = false;
  list_each(rule, &plan->rules) {
    if (rule->kind != RULE_HIDE || rule->node == top || !node_contains(top, rule->node)) {
      continue;
    }
    may_hide = true;
    const struct node *own = repository_above(plan->host, rule->node->parent).own;
    if (rule->node->kind != NODE_MISSING && (own || plan->worktree)) {
      add_directory(plan, own);
      may_be_tracked |= !rule_has(rule, TRAIT_UNTRACKED);
      list_push(plan->arena, &hidden, rule->node);
      list_push(plan->arena, &needs->hidden, rule->node->path);
    }
  }
  add_directory(plan, plan->worktree ? repository_around(plan->host, plan->workspace).own : NULL);
  needs->top = may_hide ? top->path : NULL;
  find_closed_worktree(plan, needs);
  needs->wanted = needs->closed || (hidden.count > 0 && troubles_git(plan, &hidden, may_be_tracked));
}

#include "rules/private_files.h"

#include "base/path.h"
#include "policy/secrets.h"
#include "rules/dotfile_secrets.h"
#include "rules/reveal.h"
#include "rules/rules.h"

#include <sys/stat.h>

static struct directory entries_of(struct plan *plan, const struct node *node) {
  struct directory entries = {0};
  return node->kind == NODE_DIRECTORY && node_list(plan->host, node, &entries) ? entries : (struct directory){0};
}

static void withhold(struct plan *plan, const struct node *node, const char *reason) {
  if (policy_flag(plan->policy, KEY_GUARD_SECRETS) && (node->kind == NODE_FILE || node->kind == NODE_DIRECTORY) &&
      is_only_revealed(plan, node)) {
    struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, reason);
    rule.node = node;
    plan_add(plan, rule);
  }
}

/* Such as zsh's completion _1password, or a script's module tokens.py. */
static bool is_code(const struct node *node) {
  return *node->name == '_' || text_ends_with(node->name, ".py") || text_ends_with(node->name, ".fish") ||
         (node->kind == NODE_FILE && node_stat(node)->mode & S_IXUSR);
}

void withhold_private_files(struct plan *plan, const struct node *directory) {
  struct directory entries = is_only_revealed(plan, directory) ? entries_of(plan, directory) : (struct directory){0};
  list_each(entry, &entries) {
    bool private = file_name_is_private(entry->name) || text_ends_with(entry->name, "history") ||
                   text_ends_with(entry->name, "histfile") || text_equal(entry->name, "corefx"); /* .NET's keys */
    const struct node *node = private ? walk_child(plan->host, directory, entry->name) : NULL;
    if (node && !is_code(node) && !plan_substitutes(plan, node->path)) {
      withhold(plan, node, "named like a private file");
    }
  }
}

static const char environment_reason[] = "the variables of an environment";

/* It is one line of JSON. */
static const char *without_secret_state(const struct plan *plan, const char *text) {
  return text_equal(without_secret_lines(plan, text), text) ? text : "{}";
}

/* Packages bring scripts of their own, which are long. conda's manual has people call theirs env_vars.sh. */
static void filter_conda_variables(struct plan *plan, const struct node *prefix) {
  const struct node *scripts = walk_from(plan->host, prefix, "etc/conda/activate.d").node;
  struct directory entries = entries_of(plan, scripts);
  list_each(entry, &entries) {
    if (strstr(entry->name, "env") || strstr(entry->name, "var") || file_name_is_private(entry->name)) {
      reveal_filtered(plan, path_join(plan->arena, scripts->path, entry->name), environment_reason,
                      without_secret_assignments);
    }
  }
  reveal_filtered(plan, path_join(plan->arena, prefix->path, "conda-meta/state"), environment_reason,
                  without_secret_state);
}

void withhold_installation_data(struct plan *plan, const struct node *prefix) {
  struct host *host = plan->host;
  if (could_be_written(plan, prefix) || nodes_contain(&plan->installations, prefix)) {
    return;
  }
  list_push(plan->arena, &plan->installations, prefix);
  if (walk_child(host, prefix, "Cellar")->kind == NODE_DIRECTORY) {
    const struct node *data = walk_child(host, prefix, "var");
    struct directory entries = entries_of(plan, data);
    list_each(entry, &entries) {
      if (!text_equal(entry->name, "homebrew")) {
        withhold(plan, walk_child(host, data, entry->name), "the data of Homebrew's servers");
      }
    }
  } else if (walk_child(host, prefix, "pyvenv.cfg")->kind == NODE_FILE) {
    words_each(name, WORDS("bin/activate", "bin/activate.fish", "bin/postactivate")) {
      reveal_filtered(plan, path_join(plan->arena, prefix->path, *name), environment_reason,
                      without_secret_assignments);
    }
  } else if (walk_child(host, prefix, "conda-meta")->kind == NODE_DIRECTORY) {
    filter_conda_variables(plan, prefix);
  }
  const struct node *shelf = text_equal(prefix->name, "envs") ? prefix : walk_child(host, prefix, "envs");
  struct directory environments = entries_of(plan, shelf);
  list_each(entry, &environments) {
    const struct node *environment = walk_child(host, shelf, entry->name);
    if (environment->kind == NODE_DIRECTORY) {
      filter_conda_variables(plan, environment);
    }
  }
}

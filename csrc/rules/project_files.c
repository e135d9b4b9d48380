#include "rules/project_files.h"

#include "config/project_file.h"
#include "rules/rules.h"

#include <dirent.h>

enum { OURS, EDITORS, AGENTS };

/* Instructions such as AGENTS.md are left out: they are prose, and editing them is ordinary work. A directory is listed
 * by its parts when ordinary work happens there too, as in .claude/worktrees, .github/workflows and .kiro/specs. */
// clang-format off
static const struct group {
  const char *reason, *label;
  const char *const *names;
} groups[] = {
  [OURS] = {"the project's policy file", "the sandbox's policy", WORDS(PROJECT_FILE)},
  [EDITORS] = {"a file that runs when the project is opened", "editor or shell setup", WORDS(
    ".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".neoconf.json",
    ".vscode", ".idea", ".zed", ".helix", ".dir-locals.el", ".dir-locals-2.el",
    ".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml")},
  [AGENTS] = {"settings that an agent obeys", "an agent's settings", WORDS(
    ".mcp.json", ".agents",
    ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/agents", ".claude/commands",
    ".claude/skills", ".claude/rules", ".claude/workflows", ".claude/output-styles", ".claude/scheduled_tasks.json",
    ".claude/loop.md", ".claude/launch.json",
    ".aider.conf.yml", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".pi",
    ".amazonq", ".amp", ".clinerules/hooks", ".continue", ".crush.json", "crush.json", ".cursor", ".devin", ".factory",
    ".github/hooks", ".github/copilot", ".github/mcp.json", ".kilocode", ".kiro/agents", ".kiro/hooks",
    ".kiro/settings", ".qwen", ".roo", ".windsurf")},
};
// clang-format on

static bool is_prose(const struct node *node) {
  return node->kind == NODE_FILE && text_ends_with(node->name, ".md");
}

static struct directory entries_of(struct plan *plan, const struct node *node) {
  struct directory entries = {0};
  return node->kind == NODE_DIRECTORY && node_list(plan->host, node, &entries) ? entries : (struct directory){0};
}

static struct rule guard(const struct plan *plan, const struct group *group) {
  return rule_from(plan, KEY_GUARD_EDITOR, RULE_GUARD, ACCESS_READ, group->reason);
}

/* With what its entries link to, since projects share one file among several tools that way. */
static void guard_name(struct plan *plan, const struct group *group, const char *name) {
  struct walk walk = walk_from(plan->host, plan->workspace, name);
  plan_protect(plan, guard(plan, group), &walk);
  struct directory entries = entries_of(plan, walk.node);
  list_each(entry, &entries) {
    if (entry->type == DT_LNK || entry->type == DT_UNKNOWN) {
      struct walk target = walk_from(plan->host, walk.node, entry->name);
      if (!is_prose(target.node) && !node_contains(target.node, plan->workspace)) {
        plan_protect(plan, guard(plan, group), &target);
      }
    }
  }
}

/* nix-direnv keeps scripts there that it runs at each prompt. The rest, such as a virtualenv, stays writable. */
static void guard_direnv_scripts(struct plan *plan) {
  struct directory entries = entries_of(plan, walk_from(plan->host, plan->workspace, ".direnv").node);
  list_each(entry, &entries) {
    if (text_ends_with(entry->name, ".rc")) {
      guard_name(plan, &groups[EDITORS], text_format(plan->arena, ".direnv/%s", entry->name));
    }
  }
}

void guard_project_files(struct plan *plan) {
  for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
    for (const char *const *name = group->names; *name; name++) {
      guard_name(plan, group, *name);
    }
  }
  guard_direnv_scripts(plan);
  struct nodes directories = project_file_directories(plan->host);
  list_each(directory, &directories) {
    if (*directory != plan->workspace) {
      struct walk walk = walk_from(plan->host, *directory, PROJECT_FILE);
      plan_protect(plan, guard(plan, &groups[OURS]), &walk);
    }
  }
  list_each(agent, policy_value(plan->policy, KEY_AGENTS)) {
    list_each(name, value_get_items(agent->value, "project")) {
      if (name->value->type == VALUE_STRING) {
        guard_name(plan, &groups[AGENTS], name->value->string);
      }
    }
  }
}

struct strings project_file_names(struct arena *arena) {
  struct strings names = {0};
  for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
    strings_extend(arena, &names, group->names);
  }
  return names;
}

const char *project_file_label(const char *path) {
  for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
    for (const struct group *group = groups; group < groups + COUNT_OF(groups); group++) {
      for (const char *const *name = group->names; *name; name++) {
        const char *rest = text_after(slash + 1, *name);
        if (rest && (!*rest || *rest == '/')) {
          return group->label;
        }
      }
    }
  }
  return NULL;
}

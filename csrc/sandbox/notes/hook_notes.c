#include "sandbox/notes/hook_notes.h"

#include "host/repository.h"

static const struct installer {
  const char *typed;        /* as part of a command */
  const char *const *files; /* that show that the project uses it, when a script has started it */
  const char *command;
} installers[] = {
    {"prek install", WORDS("prek.toml"), "prek install"},
    {"pre-commit install", WORDS(".pre-commit-config.yaml"), "pre-commit install"},
    {"lefthook install", WORDS("lefthook.yml", ".lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json"),
     "lefthook install"},
    {"lfs install", WORDS(".lfsconfig"), "git lfs install"},
    {"husky", WORDS(".husky"), "npx husky"},
};

static bool any_mentions(const struct strings *texts, const char *word) {
  list_each(text, texts) {
    if (strstr(*text, word)) {
      return true;
    }
  }
  return false;
}

static bool stopped_a_hook(const struct plan *plan, const struct outcome *outcome) {
  list_each(refusal, &outcome->refusals) {
    if (text_equal(refusal->kind, "write") && rule_has(plan_judge(plan, refusal->target).rule, TRAIT_GIT_HOOKS)) {
      return true;
    }
  }
  return any_mentions(&outcome->alarms, "/hooks/") || any_mentions(&outcome->alarms, "core.hookspath");
}

static bool stopped_anything(const struct scanner *scanner, const struct outcome *outcome) {
  return scanner->counts[SYMPTOM_READ_ONLY] + scanner->counts[SYMPTOM_BUSY] + scanner->counts[SYMPTOM_DENIED] > 0 ||
         any_mentions(&outcome->notes, " saved");
}

static bool has_any(const struct plan *plan, const struct node *directory, const char *const *names) {
  while (*names && walk_child(plan->host, directory, *names)->kind == NODE_MISSING) {
    names++;
  }
  return *names;
}

static const struct installer *typed_installer(const char *command) {
  for (size_t i = 0; i < COUNT_OF(installers); i++) {
    if (strstr(command, installers[i].typed)) {
      return &installers[i];
    }
  }
  return NULL;
}

/* husky fails on the config, before it gets as far as a hook. */
static const struct installer *project_installer(const struct plan *plan, const struct node *top, bool hook,
                                                 const char *command) {
  bool package_script = strstr(command, "npm ") || strstr(command, "yarn") || strstr(command, "bun ");
  for (size_t i = 0; i < COUNT_OF(installers); i++) {
    if ((hook || (package_script && text_equal(installers[i].typed, "husky"))) &&
        has_any(plan, top, installers[i].files)) {
      return &installers[i];
    }
  }
  return NULL;
}

void hook_notes(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                struct outcome *outcome) {
  bool hook = stopped_a_hook(plan, outcome);
  if (!policy_flag(plan->policy, KEY_GUARD_GIT) || !(hook || stopped_anything(scanner, outcome))) {
    return;
  }
  const struct node *top = repository_around(plan->host, plan->workspace).worktree;
  const char *command = strings_join(plan->arena, &exec->command, " ");
  const struct installer *found = typed_installer(command);
  if (!found && top && (hook || any_mentions(&outcome->notes, ".git/config"))) {
    found = project_installer(plan, top, hook, command);
  }
  if (!found || any_mentions(&outcome->notes, text_format(plan->arena, "outside: %s", found->command))) {
    return;
  }
  bool by_npm = top && text_equal(found->typed, "lefthook install") &&
                walk_from(plan->host, top, "node_modules/.bin/lefthook").node->kind != NODE_MISSING;
  list_push(plan->arena, &outcome->notes,
            text_format(plan->arena,
                        "Git's hooks cannot be installed from the sandbox, because they run outside it. If they are "
                        "wanted, the user can run this outside: %s%s",
                        by_npm ? "npx " : "", found->command));
}

/* What is reviewed is a command's work, so it gets no further than the command could have got directly. */
#include "review/review.h"

#include "base/path.h"
#include "plan/explain.h"
#include "rules/project_files.h"

/* A word with a slash at each end is a directory anywhere in the path, one with a star is a pattern for the last name,
 * and any other is how the path ends. */
static const struct {
  const char *what;
  const char *const *words;
} runners[] = {
    {"a git hook", WORDS("/.git/hooks/", "/.githooks/", "/.husky/", "/.pre-commit-config.yaml", "/lefthook.yml")},
    {"git's config",
     WORDS("/.git", "/.git/config", "/.git/config.worktree", "/.git/commondir", "/.gitmodules", "/.gitattributes")},
    {"editor or shell setup", WORDS("/.devcontainer/")},
    {"an agent's settings", WORDS("*.chat", "/.claude/")},
    {"CI", WORDS("/.github/workflows/", "/.github/actions/", "/.gitlab-ci.yml", "/.circleci/", "/.buildkite/", "/.ci/",
                 "/.woodpecker/", "/.travis.yml", "/Jenkinsfile", "/azure-pipelines.yml")},
    {"a build script",
     WORDS("/Makefile", "/makefile", "/GNUmakefile", "*.mk", "/CMakeLists.txt", "*.cmake", "/meson.build", "/configure",
           "/justfile", "/Justfile", "/package.json", "/.npmrc", "/setup.py", "/pyproject.toml", "/conftest.py",
           "/tox.ini", "/build.rs", "/Cargo.toml", "/.cargo/config.toml", "/Rakefile", "/Gemfile", "*.gradle",
           "*.gradle.kts", "/gradlew", "/pom.xml", "/build.zig", "*.rockspec", "/Dockerfile", "/flake.nix",
           "/shell.nix", "/default.nix")},
};

static bool matches(const char *word, const char *path, size_t length) {
  size_t size = strlen(word);
  if (word[size - 1] == '/') {
    return strstr(path, word);
  }
  size_t skip = *word == '*';
  return length >= size - skip && memcmp(path + length - (size - skip), word + skip, size - skip) == 0;
}

static const char *runs_later(const char *path, const struct difference *difference) {
  size_t length = strlen(path);
  if (difference->new.form == FORM_ABSENT || is_directory(&difference->new) ||
      (strstr(path, "/.git/hooks/") && text_ends_with(path, ".sample"))) {
    return NULL;
  }
  for (size_t i = 0; i < COUNT_OF(runners); i++) {
    for (const char *const *word = runners[i].words; *word; word++) {
      if (matches(*word, path, length)) {
        return runners[i].what;
      }
    }
  }
  return project_file_label(path);
}

/* By name alone, as the apply will go: through no link. */
static const struct region *region_of(const struct plan *plan, const char *path) {
  const struct region *found = plan_region(plan, plan->workspace);
  for (const struct region *region = found + 1, *end = plan->regions.items + plan->regions.count;
       region < end && node_contains(plan->workspace, region->node); region++) {
    found = path_contains(region->node->path, path) ? region : found;
  }
  return found;
}

/* A watch on a directory that exists is about its list of entries. A link above a name decides what that name is. */
static bool touches(const struct node *node, const char *path, const struct difference *difference) {
  if (difference->new.form == FORM_LINK && path_contains(path, node->path)) {
    return true;
  }
  return path_contains(node->path, path) &&
         (node->kind != NODE_DIRECTORY ||
          (difference->old.form == FORM_ABSENT && path_name(path) == path + strlen(node->path) + 1));
}

/* Force overrules a guard, so a hard rule comes first. */
static const struct rule *watch_on(const struct plan *plan, const char *path, const struct difference *difference) {
  const struct rule *found = NULL;
  list_each(watch, &plan->watches) {
    if (touches(watch->node, path, difference) && (!found || schema[watch->rule->key].flags & KEY_HARD)) {
      found = watch->rule;
    }
  }
  return found;
}

void review_judge_path(const struct plan *plan, struct difference *difference) {
  const char *path = path_join(plan->arena, plan->workspace->path, difference->path);
  const struct region *region = region_of(plan, path);
  const struct rule *watched = watch_on(plan, path, difference);
  difference->runs = runs_later(path + strlen(plan->workspace->path), difference);
  if (region->access != ACCESS_WRITE) {
    difference->refusal = text_format(plan->arena, "it is %s (%s)", access_name(region->access),
                                      rule_describe(plan->arena, region->rule));
  } else if (watched && schema[watched->key].flags & KEY_HARD) {
    difference->refusal = text_format(plan->arena, "it is closed (%s)", rule_describe(plan->arena, watched));
  } else if (difference->refusal || difference->old.form == FORM_UNKNOWN || difference->new.form == FORM_UNKNOWN) {
    difference->refusal = difference->refusal ? difference->refusal : "its directory cannot be read";
  } else if (difference->new.form == FORM_SPECIAL ||
             (difference->old.form == FORM_SPECIAL && difference->new.form != FORM_ABSENT)) {
    difference->refusal = "it is a device, socket or pipe";
  } else if (watched) {
    difference->guard = rule_describe(plan->arena, watched);
  }
}

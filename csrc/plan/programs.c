#include "plan/programs.h"

#include "base/path.h"
#include "os/environ.h"
#include "policy/floor.h"

#include <unistd.h>

/* Even when the workspace is /, these are where programs belong. */
static const char *const system_directories[] = {"/usr/bin", "/bin", "/usr/local/bin", "/usr/sbin", "/sbin", NULL};

/* What leads a program to code: lists of directories, and then other settings. direnv points many at the project. */
static const char *const library_paths[] = {"LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "GEM_PATH",
                                            "PERL5LIB",        "PERLLIB",    "CLASSPATH", NULL};
static const char *const code_loaders[] = {"LD_PRELOAD",
                                           "LD_AUDIT",
                                           "BASH_ENV",
                                           "ENV",
                                           "ZDOTDIR",
                                           "PYTHONHOME",
                                           "PYTHONUSERBASE",
                                           "PYTHONPYCACHEPREFIX",
                                           "NODE_OPTIONS",
                                           "RUBYOPT",
                                           "GEM_HOME",
                                           "BUNDLE_GEMFILE",
                                           "PERL5OPT",
                                           "JAVA_TOOL_OPTIONS",
                                           "LUA_PATH",
                                           "LUA_CPATH",
                                           NULL};

static bool is_writable(const struct plan *plan, const struct node *node) {
  bool in_project = node_contains(plan->workspace, node) && !node_contains(plan->workspace, plan->home);
  const struct region *region = plan_region(plan, node); /* a copy is the real thing to a launch with the guard off */
  return in_project || region->access == ACCESS_WRITE || region->rule->overlay;
}

static bool could_be_planted(const struct plan *plan, const struct node *node) {
  if (text_index(system_directories, node->parent->path) >= 0) {
    return false;
  }
  for (const struct node *above = node; above && floor_binds_backends(plan->policy); above = above->parent) {
    if (node_stat(above)->owner != 0) { /* the user's own bwrap would be a way round the floor */
      return true;
    }
  }
  return is_writable(plan, node);
}

static bool is_program(const struct walk *walk) {
  return !walk->error && walk->node->kind == NODE_FILE && access(walk->node->path, X_OK) == 0;
}

/* Of where the walk ends, or of a link that it follows. */
static bool holds_on_way(const struct plan *plan, const struct walk *walk,
                         bool (*holds)(const struct plan *, const struct node *)) {
  bool found = holds(plan, walk->node);
  list_each(detour, &walk->detours) {
    found = found || ((*detour)->kind == NODE_LINK && (*detour)->parent->parent && holds(plan, *detour));
  }
  return found;
}

static bool is_safe(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  return walk.node->parent && !holds_on_way(plan, &walk, could_be_planted);
}

bool file_could_be_changed(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  return holds_on_way(plan, &walk, is_writable);
}

const char *program_search(const struct plan *plan, const char *directories, const char *name) {
  struct strings each = text_split(plan->arena, directories ? directories : "/usr/bin:/bin", ':');
  list_each(directory, &each) {
    const char *path = path_join(plan->arena, *directory, name);
    if (**directory == '/' && access(path, X_OK) == 0 && walk_path(plan->host, path).node->kind == NODE_FILE &&
        is_safe(plan, path)) {
      return path;
    }
  }
  return NULL;
}

const char *program_on_path(const struct plan *plan, const char *name) {
  return program_search(plan, host_variable(plan->host, "PATH"), name);
}

const char *program_named_by(const struct plan *plan, enum key_id key, const char *install, struct failure *why) {
  const char *name = policy_string(plan->policy, key), *path = NULL;
  if (*name == '/') {
    struct walk walk = walk_path(plan->host, name);
    path = is_program(&walk) ? name : NULL;
    fail(why, "%s not found, or not a program; correct %s", name, schema[key].name);
  } else if (strchr(name, '/')) {
    fail(why, "%s not found: %s must be a bare name or an absolute path", name, schema[key].name);
  } else if (!(path = program_on_path(plan, name))) {
    fail(why, "%s not found on PATH, outside the workspace and the writable paths; %s, or set %s", name, install,
         schema[key].name);
  }
  return path;
}

/* NULL if none is left. */
static const char *without_planted(const struct plan *plan, const char *directories) {
  struct strings each = text_split(plan->arena, directories, ':'), kept = {0};
  list_each(directory, &each) {
    if (**directory == '/' && is_safe(plan, path_join(plan->arena, *directory, "any"))) {
      list_push(plan->arena, &kept, *directory);
    }
  }
  return kept.count > 0 ? strings_join(plan->arena, &kept, ":") : NULL;
}

const char *path_without_planted(const struct plan *plan) {
  const char *path = host_variable(plan->host, "PATH"), *kept = path ? without_planted(plan, path) : NULL;
  return kept ? kept : "/usr/bin:/bin";
}

/* As in "--require=/some/file.js". */
static bool mentions_planted(const struct plan *plan, const char *words) {
  for (const char *at = words; (at = strchr(at, '/')); at += strcspn(at, " :\"'")) {
    if (!is_safe(plan, text_slice(plan->arena, at, strcspn(at, " :\"'")))) {
      return true;
    }
  }
  return false;
}

struct strings variables_without_planted(const struct plan *plan) {
  struct arena *arena = plan->arena;
  struct strings kept = {0};
  list_push(arena, &kept, text_format(arena, "PATH=%s", path_without_planted(plan)));
  for (char **variable = environ; *variable; variable++) {
    const char *name = text_slice(arena, *variable, strcspn(*variable, "=")), *value = strchr(*variable, '=');
    if (!value || text_equal(name, "PATH")) {
      continue;
    }
    if (text_index(library_paths, name) >= 0) {
      value = without_planted(plan, value + 1);
      strings_add(arena, &kept, value ? text_format(arena, "%s=%s", name, value) : NULL);
    } else if (text_index(code_loaders, name) < 0 || !mentions_planted(plan, value)) {
      list_push(arena, &kept, *variable);
    }
  }
  return kept;
}

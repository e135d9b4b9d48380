#include "rules/installation.h"

#include "base/path.h"
#include "rules/private_files.h"
#include "rules/reveal.h"
#include "rules/shell_text.h"

#include <dirent.h>
#include <fnmatch.h>

enum {
  LARGEST_SCRIPT = 16384, /* a launcher is small, and a long script finds its interpreter on PATH */
  MOST_LAUNCHERS = 4,     /* one calling the next */
  MOST_LOOSE = 64,        /* programs that get a mount each */
  MOST_TWINS = 16,        /* linked files that do */
  MOST_PROGRAMS = 1024,   /* in any directory */
  MOST_SURVEYED = 128,    /* programs of an installation: Homebrew's thousands of links all stay within it */
};

static const char installed_reason[] = "installed for a program on PATH";

/* What only an installation has at its top: Python's, conda's, Java's, Go's, Rust's, Maven's, Homebrew's, Composer's.
 */
static const char *const installation_marks[] = {"pyvenv.cfg",  "conda-meta", "lib/jvm.cfg",  "pkg/tool", "lib/rustlib",
                                                 "bin/m2.conf", "Cellar",     "autoload.php", NULL};
static const char *const repository_marks[] = {".git", ".hg", ".jj", NULL};
static const char *const source_marks[] = {"package.json", "Cargo.toml", "go.mod",         "pyproject.toml",
                                           "Gemfile",      "Makefile",   "CMakeLists.txt", NULL};
/* Of any other prefix only these are shown: tools keep their logins beside them. */
static const char *const code_directories[] = {"bin", "lib", "lib64", "libexec", "include", NULL};

static bool has_any(const struct plan *plan, const struct node *directory, const char *const *names) {
  while (*names) {
    struct walk walk = walk_from(plan->host, directory, *names++);
    if (!walk.error && walk.node->kind != NODE_MISSING) {
      return true;
    }
  }
  return false;
}

/* Version managers and shell plugins are clones too, but live in a dot directory of home. So may the user's own. */
static bool is_tucked_away(const struct plan *plan, const struct node *node) {
  const char *rest = node != plan->home && node_contains(plan->home, node) ? node->path + plan->home->length : "";
  const char *const *users = WORDS("*dotfiles*", "/.dots", "/.files", "/.homesick", "/.local/share/chezmoi");
  return text_after(rest, "/.") && !text_fits_any(rest, users, FNM_LEADING_DIR | FNM_CASEFOLD);
}

static const struct node *project_around(const struct plan *plan, const struct node *node) {
  for (; node->parent && !node_contains(node, plan->home) && !is_tucked_away(plan, node); node = node->parent) {
    if (node->kind == NODE_DIRECTORY && has_any(plan, node, repository_marks)) {
      return node;
    }
  }
  return NULL;
}

bool is_in_tools_clone(const struct plan *plan, const struct node *node) {
  for (; is_tucked_away(plan, node); node = node->parent) {
    if (node->kind == NODE_DIRECTORY && walk_child(plan->host, node, ".git")->kind != NODE_MISSING) {
      return true;
    }
  }
  return false;
}

bool is_part_of_a_project(const struct plan *plan, const struct node *node) {
  const struct node *project = project_around(plan, node);
  return project && project != node;
}

static bool is_release(const struct node *directory) {
  return fnmatch("*[0-9].[0-9]*", directory->name, 0) == 0;
}

static bool is_project(const struct plan *plan, const struct node *directory) {
  return !is_tucked_away(plan, directory) && (has_any(plan, directory, repository_marks) ||
                                              (!is_release(directory) && has_any(plan, directory, source_marks)));
}

/* As ~/src does. */
static bool is_or_holds_project(const struct plan *plan, const struct node *directory) {
  struct directory entries = {0};
  bool found = is_project(plan, directory);
  if (!found && !is_tucked_away(plan, directory) && is_out_of_sight(plan, directory) &&
      node_list(plan->host, directory, &entries)) {
    list_each(entry, &entries) {
      const struct node *child = entry->type == DT_REG ? NULL : walk_child(plan->host, directory, entry->name);
      found = found || (child && child->kind == NODE_DIRECTORY && has_any(plan, child, repository_marks));
    }
  }
  return found;
}

/* An earlier command may have made a link that lies in some project. */
static bool leaves_a_project(const struct plan *plan, const struct walk *walk) {
  list_each(detour, &walk->detours) {
    const struct node *project = (*detour)->kind == NODE_LINK ? project_around(plan, *detour) : NULL;
    if (project && !node_contains(project, walk->node) && is_out_of_sight(plan, walk->node)) {
      return true;
    }
  }
  return false;
}

static bool may_show(const struct plan *plan, const struct walk *walk) {
  return !walk->error && !written_link_in(plan, walk) && !leaves_a_project(plan, walk);
}

bool is_executable_file(const struct walk *walk) {
  return !walk->error && walk->node->kind == NODE_FILE && node_stat(walk->node)->mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

static void reveal_part(struct plan *plan, const struct node *prefix, const char *name) {
  struct walk walk = walk_from(plan->host, prefix, name);
  if (!leaves_a_project(plan, &walk)) {
    plan_reveal(plan, path_join(plan->arena, prefix->path, name), installed_reason);
  }
}

/* ~/Dropbox/share holds documents. */
static bool shares_code(const struct plan *plan, const struct node *prefix) {
  const struct node *share = walk_child(plan->host, prefix, "share"), *programs = walk_child(plan->host, prefix, "bin");
  struct directory entries = {0};
  if (share->kind == NODE_MISSING || !prefix->parent || !prefix->parent->parent ||
      is_too_broad_to_reveal(plan, prefix)) {
    return false;
  }
  bool found = is_tucked_away(plan, prefix) ||
               has_any(plan, prefix, WORDS("lib", "lib64", "libexec", "include", "share/man", "share/doc"));
  if (!found && share->kind == NODE_DIRECTORY && node_list(plan->host, share, &entries)) {
    list_each(entry, &entries) {
      found = found || has_any(plan, programs, WORDS(entry->name));
    }
  }
  return found;
}

static void reveal_code_in(struct plan *plan, const struct node *prefix) {
  for (const char *const *name = code_directories; *name; name++) {
    reveal_part(plan, prefix, *name);
  }
  if (shares_code(plan, prefix)) {
    reveal_part(plan, prefix, "share");
  }
}

void reveal_python_of(struct plan *plan, const struct node *environment) {
  struct walk walk = walk_from(plan->host, environment, "bin/python");
  const struct node *file = walk.node;
  if (!is_executable_file(&walk) || fnmatch("*/bin/py*", file->path, 0) != 0 || !file->parent->parent ||
      could_be_written(plan, file) || project_around(plan, file)) {
    return;
  }
  const struct node *prefix = file->parent->parent;
  const char *last_link = NULL;
  bool genuine = has_any(plan, prefix,
                         WORDS(text_format(plan->arena, "lib/%s/os.py", file->name),
                               text_format(plan->arena, "lib64/%s/os.py", file->name)));
  list_each(detour, &walk.detours) { /* the part of the way that lies outside the environment */
    last_link = (*detour)->kind == NODE_LINK && node_contains(environment, *detour)
                    ? path_anchor(plan->arena, (*detour)->parent->path, (*detour)->target)
                    : last_link;
  }
  if (genuine && last_link && walk_path(plan->host, last_link).node == file &&
      plan_reveal(plan, last_link, installed_reason)) {
    reveal_code_in(plan, prefix);
  }
}

/* The directory that can be shown as a whole for the sake of the programs in this one, or NULL. */
static const struct node *installation_around(const struct plan *plan, const struct node *directory) {
  const struct node *found = NULL;
  for (const struct node *above = directory; above->parent; above = above->parent) {
    found = text_equal(above->name, "node_modules") ? above : found;
  }
  bool in_prefix = text_ends_with(directory->name, "bin") || text_equal(directory->name, "libexec");
  const struct node *top = in_prefix && directory->parent ? directory->parent : directory;
  if (!found && !is_project(plan, top) &&
      (has_any(plan, top, installation_marks) || (is_release(top) && !project_around(plan, top)))) {
    found = top;
  }
  return found;
}

/* Returns whether the directory belongs to an installation that is shown as a whole. */
static bool reveal_around(struct plan *plan, const struct node *directory) {
  const struct node *whole = installation_around(plan, directory);
  if (whole && plan_reveal(plan, whole->path, installed_reason)) {
    withhold_installation_data(plan, whole);
    if (has_any(plan, whole, WORDS("pyvenv.cfg"))) {
      reveal_python_of(plan, whole);
    }
    return true;
  }
  bool in_prefix = text_ends_with(directory->name, "bin");
  const struct node *prefix = in_prefix && directory->parent ? directory->parent : directory;
  if (!project_around(plan, prefix) && !is_project(plan, prefix) &&
      (in_prefix || !is_too_broad_to_reveal(plan, prefix))) {
    reveal_code_in(plan, prefix);
  }
  return false;
}

/* ~/notes/notes.sh has no such company. */
static bool holds_code(const struct plan *plan, const struct node *directory) {
  const char *const *signs =
      WORDS("lib", "lib64", "jre", "jbr", "resources", "*.so", "*.so.*", "*.jar", "*.dll", "licen[sc]e*", "copying*");
  struct directory entries = {0};
  bool found = false;
  (void)node_list(plan->host, directory, &entries); /* then it cannot be shown either */
  list_each(entry, &entries) {
    found = found || text_fits_any(entry->name, signs, FNM_CASEFOLD);
  }
  return found;
}

/* An archive that was unpacked somewhere, as ~/apps/tool/tool.sh. In a dot directory that would be its data. */
static void reveal_namesake(struct plan *plan, const struct node *program) {
  const struct node *directory = program->parent;
  const char *ending = directory->parent ? text_after(program->name, directory->name) : NULL;
  if (ending && strchr(".", *ending) && !is_tucked_away(plan, directory) && !is_or_holds_project(plan, directory) &&
      !project_around(plan, directory) && holds_code(plan, directory)) {
    plan_reveal(plan, directory->path, installed_reason);
  }
}

static void reveal_launched(struct plan *plan, const char *path, int depth);

/* The interpreter, and what a wrapper hands over to with `exec`. */
static void reveal_callees(struct plan *plan, const struct node *script, int depth) {
  struct buffer contents = {.arena = plan->arena};
  if (depth >= MOST_LAUNCHERS || node_stat(script)->stamp.size > LARGEST_SCRIPT || could_be_written(plan, script) ||
      project_around(plan, script) || !node_read(script, LARGEST_SCRIPT, &contents) ||
      !text_after(buffer_text(&contents), "#!")) {
    return;
  }
  struct shell_scope scope = {plan->host, script->parent->path};
  struct strings lines = text_split(plan->arena, buffer_text(&contents) + 2, '\n');
  list_each(line, &lines) {
    bool first = line == lines.items;
    struct strings words = first || strstr(*line, "exec") ? shell_line_words(plan->arena, *line) : (struct strings){0};
    for (size_t i = 0; i < words.count; i++) {
      if (first || (i > 0 && (text_equal(words.items[i - 1], "exec") || text_ends_with(words.items[i - 1], "exec'")))) {
        struct strings paths = shell_word_values(&scope, words.items[i]);
        list_each(path, &paths) {
          reveal_launched(plan, *path, depth + 1);
        }
      }
    }
  }
}

static void reveal_launched(struct plan *plan, const char *path, int depth) {
  if (*path != '/') {
    return;
  }
  /* An environment's python is a link out of it, and finds the environment by the name that it was called by. */
  struct walk walk = walk_path(plan->host, path), to_beside = walk_path(plan->host, path_parent(plan->arena, path));
  const struct node *beside = to_beside.node;
  if (!is_executable_file(&walk) || !may_show(plan, &to_beside)) {
    return;
  }
  if (beside != walk.node->parent && is_out_of_sight(plan, beside) && installation_around(plan, beside)) {
    reveal_around(plan, beside);
  }
  if (!may_show(plan, &walk)) {
    return;
  }
  bool unseen = is_out_of_sight(plan, walk.node), installed = installation_around(plan, walk.node->parent);
  if (unseen || installed) {
    reveal_around(plan, walk.node->parent);
    reveal_namesake(plan, walk.node);
  }
  plan_reveal(plan, path, installed_reason);
  if (unseen || (depth == 0 && !installed)) {
    reveal_callees(plan, walk.node, depth);
  }
}

void reveal_program(struct plan *plan, const char *path) {
  reveal_launched(plan, path, 0);
}

void reveal_directory(struct plan *plan, const char *path, const char *reason) {
  struct walk walk = *path == '/' ? walk_path(plan->host, path) : (struct walk){0};
  if (walk.node && walk.node->kind != NODE_MISSING && may_show(plan, &walk) &&
      (walk.node->kind == NODE_FILE || !is_or_holds_project(plan, walk.node))) {
    plan_reveal(plan, path, reason);
  }
}

bool is_packaged_directory(const struct node *directory) {
  return text_index(WORDS("/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/games"), directory->path) >= 0 ||
         text_after(directory->path, "/nix/store/") || text_after(directory->path, "/gnu/store/");
}

void reveal_programs_in(struct plan *plan, const char *path) {
  struct walk walk = *path == '/' ? walk_path(plan->host, path) : (struct walk){0};
  const struct node *directory = walk.node;
  if (!directory || directory->kind != NODE_DIRECTORY || !may_show(plan, &walk) ||
      is_too_broad_to_reveal(plan, directory)) {
    return;
  }
  /* Only the programs, then. pnpm keeps the store that it writes beside them. */
  bool loose = !text_equal(directory->name, "bin") &&
               (is_or_holds_project(plan, directory) || text_equal(directory->name, "pnpm"));
  bool installed = !loose && !is_packaged_directory(directory) && reveal_around(plan, directory);
  struct directory entries = {0};
  if (!loose) {
    plan_reveal(plan, path, "on PATH");
  }
  if (!loose && !installed) {
    withhold_private_files(plan, directory);
  }
  if (is_packaged_directory(directory) || could_be_written(plan, directory) ||
      !node_list(plan->host, directory, &entries) || (installed && entries.count > MOST_SURVEYED) ||
      (loose && entries.count > MOST_LOOSE)) {
    return;
  }
  /* A manager's shims are all alike, and there may be hundreds. */
  size_t most = text_equal(directory->name, "shims") ? MOST_LOOSE : MOST_PROGRAMS;
  size_t count = entries.count < most ? entries.count : most;
  for (const struct directory_entry *entry = entries.items; entry < entries.items + count; entry++) {
    if (entry->type != DT_DIR && (!installed || entry->type != DT_REG)) {
      reveal_program(plan, path_join(plan->arena, path, entry->name));
    }
  }
}

void reveal_link_targets(struct plan *plan, const char *directory, const char *reason) {
  struct walk to_node = walk_path(plan->host, directory);
  const struct node *node = to_node.node;
  struct directory entries = {0};
  if (node->kind != NODE_DIRECTORY || is_out_of_sight(plan, node) || !may_show(plan, &to_node) ||
      could_be_written(plan, node) || !node_list(plan->host, node, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    if (entry->type != DT_LNK && entry->type != DT_UNKNOWN) {
      continue;
    }
    struct walk walk = walk_from(plan->host, node, entry->name);
    /* stow links each file to its twin, and the twin directory takes one mount for them all. */
    if (may_show(plan, &walk) && walk.node->parent && text_equal(walk.node->parent->name, node->name) &&
        walk.node->kind == NODE_FILE && entries.count > MOST_TWINS) {
      reveal_directory(plan, walk.node->parent->path, reason);
    }
    reveal_directory(plan, path_join(plan->arena, node->path, entry->name), reason);
  }
}

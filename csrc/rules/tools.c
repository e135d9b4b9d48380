/* The user's own tools run inside: what is on PATH, and what version managers need besides. */
#include "rules/rules.h"

#include "base/path.h"
#include "policy/profile.h"
#include "rules/dotfile_secrets.h"
#include "rules/installation.h"
#include "rules/private_files.h"
#include "rules/reveal.h"
#include "rules/tool_table.h"

static const char reason[] = "your toolchains";

static const char *expand(struct plan *plan, const char *entry) {
  return plan_expand(plan->host, entry, &(struct failure){0});
}

static void reveal_mise_settings(struct plan *plan) {
  const char *directory = expand(plan, "${MISE_CONFIG_DIR:-${XDG_CONFIG_HOME:-~/.config}/mise}");
  struct strings files = {0};
  strings_add(plan->arena, &files, host_path_variable(plan->host, "MISE_GLOBAL_CONFIG_FILE"));
  /* Not the whole directory, which holds the key to its encrypted secrets. */
  for (const char *const *part = WORDS(".", "conf.d"); directory && *part; part++) {
    const char *path = path_join(plan->arena, directory, *part);
    struct directory entries = {0};
    (void)node_list(plan->host, walk_path(plan->host, path).node, &entries); /* most people have none */
    list_each(entry, &entries) {
      bool setting = (text_ends_with(entry->name, ".toml") || text_ends_with(entry->name, ".lock")) &&
                     !strstr(entry->name, "token");
      strings_add(plan->arena, &files, setting ? path_join(plan->arena, path, entry->name) : NULL);
    }
  }
  list_each(file, &files) {
    reveal_filtered(plan, *file, "mise's settings", without_secret_lines);
  }
}

static void reveal_inherited_in(struct plan *plan, const struct node *directory) {
  for (const char *const *name = inherited_files; *name; name++) {
    const struct node *file = walk_child(plan->host, directory, *name);
    /* Anywhere but in home, a command that worked there could have made a link. */
    if ((file->kind == NODE_FILE || (file->kind == NODE_LINK && directory == plan->home)) &&
        is_out_of_sight(plan, file)) {
      reveal_filtered(plan, file->path, "settings for all that lies beneath", without_secret_lines);
    }
  }
}

static void reveal_shelf(struct plan *plan, const char *path) {
  struct directory entries = {0};
  if (path && node_list(plan->host, walk_path(plan->host, path).node, &entries)) {
    list_each(entry, &entries) {
      plan_reveal(plan, *entry->name == '.' ? NULL : path_join(plan->arena, path, entry->name), reason);
    }
  }
}

/* Playwright keeps browser profiles, with their logins, beside its downloads, as well as locks and a list of users. */
static bool is_browser(const char *name) {
  return !strchr("._", *name) && !text_after(name, "mcp-") && strpbrk(name, "0123456789");
}

static struct strings downloaded_browsers(struct plan *plan) {
  struct strings names = {0};
  words_each(tool, WORDS("ms-playwright", "Cypress")) {
    struct directory entries = {0};
    const char *usual = path_join(plan->arena, host_base(plan->host, BASE_CACHE), *tool);
    (void)node_list(plan->host, walk_path(plan->host, usual).node, &entries); /* most people have none */
    list_each(entry, &entries) {
      strings_add(plan->arena, &names, is_browser(entry->name) ? path_join(plan->arena, *tool, entry->name) : NULL);
    }
  }
  return names;
}

static void reveal_toolchains(struct plan *plan) {
  for (const char *const *entry = toolchain_places; *entry; entry++) {
    const struct node *place = plan_reveal(plan, expand(plan, *entry), reason);
    if (place && place->kind == NODE_DIRECTORY) {
      withhold_installation_data(plan, place);
    }
  }
  struct strings browsers = downloaded_browsers(plan);
  list_each(name, &browsers) {
    plan_reveal(plan, path_join(plan->arena, host_base(plan->host, BASE_CACHE), *name), reason);
  }
  for (const char *const *entry = toolchain_shelves; *entry; entry++) {
    reveal_shelf(plan, expand(plan, *entry));
  }
  reveal_mise_settings(plan);
  reveal_inherited_in(plan, plan->home);
  for (const struct node *above = plan->workspace->parent; above; above = above->parent) {
    if (above != plan->home) {
      reveal_inherited_in(plan, above);
    }
  }
}

static void reveal_programs(struct plan *plan) {
  struct strings directories = command_paths(plan, "PATH");
  list_each(directory, &directories) {
    reveal_programs_in(plan, *directory);
    if (text_ends_with(*directory, "/snap/bin") && !is_out_of_sight(plan, walk_path(plan->host, *directory).node)) {
      plan_reveal(plan, path_parent(plan->arena, *directory), "snaps");
    }
  }
  for (const char *const *name = WORDS("SHELL", "CC", "CXX", "EDITOR", "VISUAL", "PAGER", "CHROME_BIN", "CHROME_PATH",
                                       "PUPPETEER_EXECUTABLE_PATH", "RUSTC_WRAPPER", "CONDA_EXE", "MAMBA_EXE");
       *name; name++) {
    struct strings programs = command_paths(plan, *name);
    list_each(program, &programs) {
      reveal_program(plan, *program);
    }
  }
  struct strings environments = command_paths(plan, "VIRTUAL_ENV");
  list_each(environment, &environments) {
    reveal_programs_in(plan, path_join(plan->arena, *environment, "bin"));
  }
  strings_add(plan->arena, &environments, ".venv", "venv");
  list_each(environment, &environments) {
    reveal_python_of(plan, walk_path(plan->host, *environment).node);
  }
}

/* It fails where it cannot write the shims, and every `pyenv init` calls it. Nothing can be installed from inside, so
 * they are never out of date. */
static void skip_pyenv_rehash(struct plan *plan) {
  const char *root = expand(plan, "${PYENV_ROOT:-~/.pyenv}");
  const struct node *shims = root ? walk_path(plan->host, path_join(plan->arena, root, "shims")).node : NULL;
  if (!shims || shims->kind != NODE_DIRECTORY || plan_lists_writable(plan, shims)) {
    return;
  }
  struct strings directories = command_paths(plan, "PATH");
  strings_add(plan->arena, &directories, path_join(plan->arena, root, "libexec"));
  list_each(directory, &directories) {
    struct walk program = walk_path(plan->host, path_join(plan->arena, *directory, "pyenv"));
    const struct node *rehash =
        is_executable_file(&program) ? walk_child(plan->host, program.node->parent, "pyenv-rehash") : NULL;
    if (rehash && rehash->kind == NODE_FILE && !could_be_written(plan, rehash) && !is_out_of_sight(plan, rehash) &&
        !is_hidden_so_far(plan, rehash)) {
      list_push(plan->arena, &plan->substitutes, (struct substitute){rehash->path, "#!/bin/sh\n"});
      return;
    }
  }
}

static void make_private(struct plan *plan, const struct node *node) {
  struct rule rule =
      rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_PRIVATE, "the traces that tools leave as they run");
  rule.node = node;
  rule.derived = true;
  rule.traits |= TRAIT_VOLATILE;
  if (node->kind == NODE_DIRECTORY && !plan_lists_writable(plan, node) && !is_hidden_so_far(plan, node)) {
    plan_add(plan, rule);
  }
}

static void add_trace_directories(struct plan *plan) {
  const char *runtime = host_path_variable(plan->host, "XDG_RUNTIME_DIR");
  const struct node *node = runtime ? walk_path(plan->host, runtime).node : NULL;
  bool unseen = node && is_out_of_sight(plan, node);
  if (unseen && !node_contains(node, plan->home) && !could_be_written(plan, node)) {
    make_private(plan, node);
  }
  for (const char *const *entry = trace_directories; *entry; entry++) {
    const char *path = expand(plan, *entry);
    struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
    if (path && !walk.error && !written_link_in(plan, &walk) && !(unseen && node_contains(node, walk.node))) {
      make_private(plan, walk.node);
    }
  }
}

/* Where the project has a cache of its own, the browsers that the user has downloaded are linked into it. */
static void link_browsers(struct plan *plan) {
  const char *own = NULL;
  list_each(variable, &plan->variables) {
    own = text_after(*variable, "XDG_CACHE_HOME=") ? text_after(*variable, "XDG_CACHE_HOME=") : own;
  }
  struct strings browsers = own ? downloaded_browsers(plan) : (struct strings){0};
  list_each(name, &browsers) {
    list_push(plan->arena, &plan->links,
              (struct link){path_join(plan->arena, own, *name),
                            path_join(plan->arena, host_base(plan->host, BASE_CACHE), *name)});
  }
}

/* Dotfiles go with the ro_paths of hardened: none if the user has replaced that list, and none that is taken off it. */
static bool wants_dotfiles(struct plan *plan) {
  const struct value *listed = policy_value(plan->policy, KEY_RO_PATHS);
  bool kept = false;
  list_each(entry, listed) {
    kept |= entry->value->origin && text_equal(entry->value->origin, "profile hardened");
  }
  for (const char *const *entry = hardened_dotfiles; kept && *entry; entry++) {
    const char *path = value_contains(listed, value_string(plan->arena, *entry)) ? NULL : expand(plan, *entry);
    if (path) {
      list_push(plan->arena, &plan->declined, walk_path(plan->host, path).node);
    }
  }
  return kept;
}

void add_tools(struct plan *plan) {
  if (plan->root.foreign) {
    return;
  }
  bool narrow = is_out_of_sight(plan, plan->home) || policy_is(plan->policy, KEY_ROOT, "listed");
  bool dotfiles = wants_dotfiles(plan);
  add_trace_directories(plan);
  if (narrow) {
    reveal_toolchains(plan);
  }
  /* Before PATH, so that a file which is sourced from there loses its secrets too. */
  if (dotfiles) {
    add_dotfiles(plan);
  }
  if (narrow) {
    reveal_programs(plan);
  } else { /* the links of fnm, and what a private /tmp covers */
    struct strings directories = command_paths(plan, "PATH");
    list_each(directory, &directories) {
      reveal_directory(plan, *directory, "on PATH");
    }
  }
  add_named_files(plan, narrow);
  skip_pyenv_rehash(plan);
  link_browsers(plan);
}

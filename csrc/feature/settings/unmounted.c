#include "feature/settings/unmounted.h"

#include "base/path.h"
#include "config/document.h"
#include "plan/programs.h"
#include "rules/rules.h"
#include "rules/tool_settings.h"

#include <errno.h>
#include <unistd.h>

/* node_copies.cjs, which build.cmake turns into a list of bytes. */
static const unsigned char yarn_script[] = {
#include "node_copies.inc"
    0};

static void allow(struct setup *setup, const char *copy) {
  if (setup->choice->builtin->without_mounts) {
    strings_add(setup->plan->arena, &setup->options, "--allow", "read", copy);
  }
}

static bool link_unless_present(struct arena *arena, const char *real, const char *mirror, const char *name,
                                struct failure *why) {
  return symlink(path_join(arena, real, name), path_join(arena, mirror, name)) == 0 || errno == EEXIST ||
         fail_errno(why, "cannot make a link in %s", mirror);
}

/* Links to all else in each directory on the way to a copy. */
static bool link_around(struct arena *arena, const char *real, const char *mirror, const char *name,
                        struct failure *why) {
  struct directory entries = {0};
  bool linked = true;
  (void)directory_list(arena, real, &entries); /* there may be none */
  list_each(entry, &entries) {
    linked = linked && link_unless_present(arena, real, mirror, entry->name, why);
  }
  const char *first = text_slice(arena, name, strcspn(name, "/")), *rest = strchr(name, '/');
  return linked &&
         (!rest || link_around(arena, path_join(arena, real, first), path_join(arena, mirror, first), rest + 1, why));
}

/* The copy in a directory of its own, under the name that the tool looks for. Returns the directory. One that stands
 * for the home has the rest of that tool's files too. */
static const char *store_under_name(const struct plan *plan, const struct substitute *file, struct failure *why) {
  struct arena *arena = plan->arena;
  const char *name = file->tool->name, *rest = *name == '.' ? strchr(name, '/') : NULL;
  const char *directory = text_format(arena, "%s.d", host_stored_path(plan->host, file->contents));
  const char *first = text_slice(arena, name, strcspn(name, "/"));
  bool made = host_store_at(plan->host, path_join(arena, directory, name), file->contents, why);
  if (made && rest) {
    made = link_around(arena, path_join(arena, plan->home->path, first), path_join(arena, directory, first), rest + 1,
                       why) &&
           (!text_equal(first, ".nuget") || link_unless_present(arena, plan->home->path, directory, ".dotnet", why));
  }
  return made ? directory : NULL;
}

/* Cargo reads the config in each directory above a project, and fails on one that is closed. Only this variable of its
 * own tests ends that search. */
static void keep_cargo_from_home(struct plan *plan, const char *config) {
  const struct node *home = walk_path(plan->host, path_parent(plan->arena, path_parent(plan->arena, config))).node;
  for (const struct node *top = plan->workspace; top; top = top->parent) {
    if (top->parent == home) {
      strings_add_once(plan->arena, &plan->variables, text_format(plan->arena, "__CARGO_TEST_ROOT=%s", top->path));
    }
  }
}

static bool move_links(struct setup *setup, struct plan *plan, const struct substitute *file, const char *copy) {
  const struct link *all = plan->links.items;
  size_t count = plan->links.count;
  memset(&plan->links, 0, sizeof plan->links);
  for (size_t i = 0; i < count; i++) {
    if (!text_equal(plan_judge(plan, all[i].target).path, file->path)) {
      list_push(plan->arena, &plan->links, all[i]);
      continue;
    }
    strings_add(plan->arena, &setup->options, "--link", copy, all[i].path);
    if (all[i].spare) {
      keep_cargo_from_home(plan, all[i].target);
    }
  }
  return plan->links.count < count;
}

/* Where cargo has no home of the project's own, it gets one with the copy, and links to the rest of the user's. */
static bool mirror_cargo_home(struct setup *setup, struct plan *plan, const struct substitute *file,
                              struct failure *why) {
  struct arena *arena = plan->arena;
  const char *real = plan_expand(plan->host, "${CARGO_HOME:-~/.cargo}", &(struct failure){0});
  for (const char *const *name = WORDS("config.toml", "config"); real && *name; name++) {
    const char *config = path_join(arena, real, *name);
    if (text_equal(walk_path(plan->host, config).node->path, file->path)) {
      const char *mirror = text_format(
          arena, "%s.d", host_stored_path(plan->host, text_format(arena, "%s\n%s", config, file->contents)));
      allow(setup, mirror);
      strings_add(arena, &plan->variables, text_format(arena, "CARGO_HOME=%s", mirror));
      keep_cargo_from_home(plan, config);
      return host_store_at(plan->host, path_join(arena, mirror, *name), file->contents, why) &&
             link_around(arena, real, mirror, *name, why);
    }
  }
  return true;
}

static void name_copy(struct plan *plan, const struct tool_file *tool, const char *variable, const char *copy) {
  struct arena *arena = plan->arena;
  if (tool->option) {
    list_push(arena, &plan->extensions,
              (struct extension){variable, "", text_format(arena, " %s%s", tool->option, copy)});
  } else if (text_equal(variable, "XDG_CONFIG_DIRS")) {
    if (!host_variable(plan->host, variable)) {
      strings_add_once(arena, &plan->variables, "XDG_CONFIG_DIRS=/etc/xdg");
    }
    list_push(arena, &plan->extensions, (struct extension){variable, text_format(arena, "%s:", copy), ""});
  } else {
    strings_add(arena, &plan->variables, text_format(arena, "%s=%s", variable, copy));
  }
}

static bool lead_to_copy(struct setup *setup, struct plan *plan, const struct substitute *file, struct failure *why) {
  const char *variable = file->variable ? file->variable : file->tool->variable;
  bool by_name = !file->variable && file->tool->name;
  const char *copy = by_name ? store_under_name(plan, file, why) : host_store(plan->host, file->contents, why);
  if (!copy) {
    return false;
  }
  allow(setup, copy);
  if (variable) {
    name_copy(plan, file->tool, variable, copy);
  }
  return move_links(setup, plan, file, copy) || mirror_cargo_home(setup, plan, file, why);
}

/* Bun and pnpm pass over a config that they cannot read, and would ask the public registry. Only $XDG_CONFIG_HOME moves
 * theirs, so it names a directory that has the copies, and links to the rest. */
static bool mirror_config(struct setup *setup, struct plan *plan, struct failure *why) {
  struct arena *arena = plan->arena;
  const char *real = host_base(plan->host, BASE_CONFIG);
  struct strings identity = {0};
  bool wanted = false, made = true;
  list_each(file, &plan->substitutes) {
    strings_add(arena, &identity, file->in_config, file->contents, real);
    wanted = wanted || (file->tool && file->in_config && (!file->tool->variable || program_on_path(plan, "bun")));
  }
  if (!wanted) {
    return true;
  }
  const char *mirror = text_format(arena, "%s.d", host_stored_path(plan->host, strings_join(arena, &identity, "\n")));
  list_each(file, &plan->substitutes) { /* all before any link, so that none is written through one */
    made = made && (!file->in_config ||
                    host_store_at(plan->host, path_join(arena, mirror, file->in_config), file->contents, why));
  }
  list_each(file, &plan->substitutes) {
    made = made && (!file->in_config || link_around(arena, real, mirror, file->in_config, why));
  }
  for (const char *const *name = WORDS(".bunfig.toml", ".npmrc"); *name; name++) {
    made = made && link_unless_present(arena, plan->home->path, mirror, *name, why);
  }
  allow(setup, mirror);
  strings_add(arena, &plan->variables, text_format(arena, "XDG_CONFIG_HOME=%s", mirror));
  return made;
}

/* Yarn too reads the config in each directory above, and has no such variable. So Node is told, by a script. */
static bool teach_yarn(struct setup *setup, struct plan *plan, struct failure *why) {
  struct arena *arena = plan->arena;
  struct value *copies = value_map(arena);
  bool wanted = false;
  list_each(file, &plan->substitutes) {
    if (file->tool && file->tool->read_by_yarn) {
      value_set_string(arena, copies, file->path, host_stored_path(plan->host, file->contents));
      wanted = wanted || file->tool->format != FORMAT_NPMRC || program_on_path(plan, "yarn");
    }
  }
  if (!wanted) {
    return true;
  }
  const char *script = host_store(
      plan->host, text_format(arena, "%s(%s);\n", (const char *)yarn_script, document_write(arena, ".json", copies)),
      why);
  if (script && !strpbrk(script, "\"\\")) {
    const char *quote = strchr(script, ' ') ? "\"" : "";
    allow(setup, script);
    list_push(arena, &plan->extensions,
              (struct extension){"NODE_OPTIONS", text_format(arena, "--require %s%s%s ", quote, script, quote), ""});
  }
  return script;
}

bool lead_to_copies(struct setup *setup, struct plan *plan, struct failure *why) {
  list_each(file, &plan->substitutes) {
    if (file->tool && !lead_to_copy(setup, plan, file, why)) {
      return false;
    }
  }
  return mirror_config(setup, plan, why) && teach_yarn(setup, plan, why);
}

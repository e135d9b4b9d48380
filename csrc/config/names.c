#include "config/names.h"

#include "base/path.h"

#include <errno.h>

/* What editors and package managers leave beside a file, and what people switch one off with. */
static const char *const ignored_endings[] = {
    "~",       ".bak",     ".backup",    ".orig",     ".old",    ".swp",     ".swo",    ".tmp",     ".off", ".disabled",
    ".sample", ".example", ".dpkg-dist", ".dpkg-old", ".rpmnew", ".rpmsave", ".pacnew", ".pacsave", NULL};
static const char *const stems[] = {"config", "configs", "configuration", "conf",           "init", "settings",
                                    "policy", "sandbox", "flemma",        "flemma-sandbox", NULL};
static const char *const formats[] = {"lua",  "json", "jsonc", "json5", "toml", "yaml", "yml", "ini",
                                      "conf", "cfg",  "txt",   "rtf",   "vim",  "d",    "",    NULL};

static const char *folded(struct arena *arena, const char *name) {
  char *copy = text_trimmed(arena, name);
  for (char *at = copy; *at; at++) {
    *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
  }
  return copy;
}

bool config_name_is_ignored(struct arena *arena, const char *name) {
  name = folded(arena, name);
  for (const char *const *ending = ignored_endings; *ending; ending++) {
    if (text_ends_with(name, *ending)) {
      return true;
    }
  }
  /* Text editors add .txt by themselves. */
  bool note = (text_ends_with(name, ".txt") || text_ends_with(name, ".md")) && !strstr(name, ".lua.") &&
              !strstr(name, ".json.");
  return note || *name == '.' || *name == '#' || text_index(WORDS("readme", "4913"), name) >= 0; /* Vim's probe */
}

bool config_check_directory(struct host *host, const char *directory, struct failure *why) {
  struct walk walk = walk_path(host, directory);
  if (!walk.error && walk.node->kind != NODE_MISSING && walk.node->kind != NODE_DIRECTORY) {
    return fail(why, "%s has to be a directory; move it away, or into a directory of that name", directory);
  }
  for (size_t i = 0; !walk.error && walk.node->kind == NODE_MISSING && i < walk.detours.count; i++) {
    const struct node *link = walk.detours.items[i];
    if (link->kind == NODE_LINK && walk_path(host, link->path).node->kind == NODE_MISSING) {
      return fail(why, "%s is a link to %s, which does not exist, so no config can be read; mend or remove the link",
                  link->path, link->target);
    }
  }
  return true;
}

/* Other names, such as offline.lua or config.work.lua, may be there for --config. */
static bool is_nearly_right(struct arena *arena, const char *name, bool has_main_file) {
  name = folded(arena, name);
  struct strings parts = text_split(arena, name, '.');
  bool usual = text_index(stems, parts.items[0]) >= 0 || text_equal(name, "confd");
  for (size_t i = 1; i < parts.count; i++) {
    usual &= text_index(formats, parts.items[i]) >= 0;
  }
  return usual || (!has_main_file && (text_after(name, "config ") || text_distance(name, "config.lua") <= 2 ||
                                      text_distance(name, "config.json") <= 2));
}

static bool is_only_notes(struct host *host, const char *path) {
  struct directory entries = {0};
  bool only_notes = node_list(host, walk_path(host, path).node, &entries);
  list_each(entry, &entries) {
    only_notes &= config_name_is_ignored(host->arena, entry->name);
  }
  return only_notes;
}

static bool check_neighbours(struct host *host, const char *directory, struct failure *why) {
  static const char *const names[] = {"flemma-sandbox.lua", "flemma-sandbox.json", "flemma-sandbox.conf",
                                      "flemma_sandbox"};
  const struct node *parent = walk_path(host, path_parent(host->arena, directory)).node;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const struct node *node = walk_child(host, parent, names[i]);
    if (node->kind != NODE_MISSING) {
      return fail(why, "%s would not be read; settings go in %s/config.lua", node->path, directory);
    }
  }
  return true;
}

bool config_check_names(struct host *host, const char *directory, const char *main_file, bool reads_conf_d,
                        struct failure *why) {
  struct directory entries = {0};
  if (!node_list(host, walk_path(host, directory).node, &entries) && errno != ENOENT && errno != EACCES) {
    return fail_errno(why, "cannot read %s", directory);
  }
  list_each(entry, &entries) {
    const char *path = path_join(host->arena, directory, entry->name);
    bool is_read = (main_file && text_equal(path, main_file)) || (reads_conf_d && text_equal(entry->name, "conf.d"));
    /* Where names ignore case, Config.lua is the file that was read. */
    is_read |=
        main_file && text_equal(folded(host->arena, entry->name), path_name(main_file)) &&
        node_stat(walk_path(host, path).node)->stamp.inode == node_stat(walk_path(host, main_file).node)->stamp.inode;
    bool is_note =
        config_name_is_ignored(host->arena, entry->name) && !text_equal(folded(host->arena, entry->name), "config.txt");
    if (!is_read && !is_note && is_nearly_right(host->arena, entry->name, main_file) && !is_only_notes(host, path)) {
      return fail(why, "%s would not be read; %s%s, or end its name in .off to switch it off", path,
                  main_file ? text_format(host->arena, "merge it into %s", path_name(main_file))
                            : "name it config.lua or config.json",
                  reads_conf_d ? ", use conf.d/NAME.lua" : "");
    }
  }
  return main_file || check_neighbours(host, directory, why);
}

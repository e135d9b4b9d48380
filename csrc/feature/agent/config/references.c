#include "feature/agent/config/references.h"

#include "base/path.h"
#include "config/document.h"
#include "feature/agent/config/claude.h"
#include "feature/agent/config/imports.h"
#include "feature/agent/config/user_config.h"
#include "policy/entry.h"
#include "policy/secrets.h"

#include <unistd.h>

enum { DEEPEST_IN_PACKAGE = 3 };

static const char *const command_keys[] = {"command", "args", "notify", "apiKeyHelper", "headersHelper", NULL};
static const char *const document_keys[] = {"instructions", "model_instructions_file", "config_file", NULL};
static const char *const package_keys[] = {"cwd", "installLocation", NULL};

struct finder {
  struct host *host;
  struct arena *arena;
  const struct trust *trust;
  const char *run_outside;
  struct references found;
};

/* Never home or one of the directories that every program keeps something in. */
static bool is_broad(const struct finder *self, const struct node *node) {
  bool broad = node_contains(node, walk_path(self->host, self->host->workspace).node);
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    broad |= node_contains(node, walk_path(self->host, host_base(self->host, base)).node);
  }
  return broad || node_contains(node, walk_path(self->host, host_home(self->host)).node);
}

/* Such as .env.local and token.json, but not tokens.py or a skill's secrets.md. */
static bool is_private_data(const char *name) {
  bool data =
      *name == '.' || text_ends_with(name, ".env") || text_ends_with(name, ".json") || text_ends_with(name, ".pickle");
  return data && file_name_is_private(name) && !strstr(name, "example") && !text_after(name, "tokenizer");
}

static void show(struct finder *self, const char *path) {
  const struct node *node = trusted_node(self->trust, path);
  if (!node || is_broad(self, node)) {
    return;
  }
  strings_add_once(self->arena, &self->found.readable, entry_literal(self->arena, path));
  struct directory entries = {0};
  if (node->kind == NODE_DIRECTORY && directory_list(self->arena, node->path, &entries)) {
    list_each(entry, &entries) {
      if (is_private_data(entry->name) && walk_child(self->host, node, entry->name)->kind == NODE_FILE) {
        list_push(self->arena, &self->found.hidden,
                  entry_literal(self->arena, path_join(self->arena, node->path, entry->name)));
      }
    }
  }
}

static bool is_package(const struct finder *self, const struct node *directory) {
  bool found = false;
  words_each(name, WORDS("package.json", "pyproject.toml", ".claude-plugin")) {
    found = found || walk_child(self->host, directory, *name)->kind != NODE_MISSING;
  }
  return found;
}

/* A program with its installation, or a script with its package. Other arguments are data, which stays out of sight. */
static void show_program(struct finder *self, const char *path) {
  const struct node *node = trusted_node(self->trust, path);
  bool runs = access(path, X_OK) == 0;
  words_each(ending, WORDS(".js", ".mjs", ".cjs", ".ts", ".py", ".sh", ".rb", ".jar")) {
    runs |= node && text_ends_with(node->name, *ending);
  }
  if (!node || node->kind != NODE_FILE || !runs) {
    return;
  }
  show(self, path);
  struct strings installation = agent_installation(self->host, path);
  list_each(part, &installation) {
    show(self, *part);
  }
  /* By the path as it is written: a link may have been made while its directory was somebody's project. */
  const char *directory = path;
  for (int depth = 0; depth < DEEPEST_IN_PACKAGE; depth++) {
    directory = path_parent(self->arena, directory);
    struct walk walk = walk_path(self->host, directory);
    if (walk.detours.count == 0 && is_package(self, walk.node)) {
      show(self, directory);
      break;
    }
  }
}

static void show_package(struct finder *self, const char *word) {
  const char *path = word_as_path(self->host, word);
  if (path && is_package(self, walk_path(self->host, path).node)) {
    show(self, path);
  }
}

/* The text is one word, or a line for the shell. */
static void show_command(struct finder *self, const char *text) {
  struct strings words = line_words(self->arena, text);
  strings_add_once(self->arena, &words, text);
  list_each(each, &words) {
    if (word_as_path(self->host, *each)) {
      show_program(self, word_as_path(self->host, *each));
    }
  }
}

/* What the user names may lie in another project, where a command can have put a link in its place. A dotfile manager's
 * link keeps the name, and leaves such a command no choice of what to bring into sight. */
static bool keeps_name(const struct finder *self, const char *path) {
  return text_equal(walk_path(self->host, path).node->name, path_name(path_simplify(self->arena, path)));
}

static void show_file(struct finder *self, const char *path) {
  if (path && walk_path(self->host, path).node->kind == NODE_FILE && keeps_name(self, path)) {
    show(self, path);
  }
}

static void search_settings(struct finder *self, const char *key, const struct value *value) {
  const char *previous = "";
  list_each(member, value) {
    const char *name = member->key ? member->key : key, *text = member->value->string;
    if (member->value->type != VALUE_STRING) {
      search_settings(self, name, member->value);
    } else if (text_index(package_keys, name) >= 0 || text_index(WORDS("--directory", "--project"), previous) >= 0) {
      show_package(self, text);
    } else if (text_index(command_keys, name) >= 0 && !(self->run_outside && text_equal(self->run_outside, text))) {
      show_command(self, text);
    } else if (text_index(document_keys, name) >= 0) {
      show_file(self, word_as_path(self->host, text));
    }
    previous = text ? text : "";
  }
}

/* Most name no program, and parsing is the slowest part of a launch. */
static const struct value *settings_at(const struct finder *self, const char *path) {
  const char *text = document_is_json(path) || document_is_toml(path) ? trusted_text(self->trust, path) : "";
  bool names_some =
      text_has_any(text, command_keys) || text_has_any(text, document_keys) || text_has_any(text, package_keys);
  const struct value *settings = names_some ? document_read(self->arena, path, text, &(struct failure){0}) : NULL;
  return settings ? settings : value_map(self->arena);
}

/* Those that are relative to a copy are copied too, and need not be shown. A file elsewhere may be some project's, so
 * it brings in only the Markdown around it. */
static void search_imports(struct finder *self, const char *path, bool copied, int depth) {
  struct strings imports = imports_in(self->arena, depth < DEEPEST_IMPORT ? trusted_text(self->trust, path) : "");
  list_each(import, &imports) {
    const char *named = word_as_path(self->host, *import);
    const char *file = named ? named : path_join(self->arena, path_parent(self->arena, path), *import);
    const struct node *around = walk_path(self->host, path_parent(self->arena, path)).node;
    if (!copied && !(text_ends_with(file, ".md") && node_contains(around, walk_path(self->host, file).node))) {
      continue;
    }
    if (named || !copied) {
      show_file(self, file);
    }
    search_imports(self, file, copied && !named, depth + 1);
  }
}

/* Dotfile managers and skill installers fill such a directory with links. */
static void show_link_targets(struct finder *self, const char *directory) {
  struct directory entries = {0};
  const struct node *parent = trusted_node(self->trust, directory);
  if (!parent || !directory_list(self->arena, directory, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    const struct node *link = walk_child(self->host, parent, entry->name);
    if (link->kind == NODE_LINK && keeps_name(self, path_anchor(self->arena, parent->path, link->target))) {
      show(self, path_join(self->arena, directory, entry->name));
    }
  }
}

/* A grant would outweigh the user's hiding of a directory above it. */
static void share(struct finder *self, const char *path) {
  const struct node *node = walk_path(self->host, path).node;
  if (node->kind != NODE_MISSING && !trust_hides(self->trust, node)) {
    strings_add_once(self->arena, &self->found.readable, entry_literal(self->arena, path));
    show_link_targets(self, path);
  }
}

static void search_directory(struct finder *self, const struct agent *agent, const char *directory) {
  struct strings names = {0};
  strings_extend(self->arena, &names,
                 WORDS("settings.json", ".gemini/settings.json", "opencode.json", "opencode.jsonc"));
  words_each(entry, agent->copies) {
    struct strings copies = user_config_names(self->host, directory, *entry);
    list_each(name, &copies) {
      strings_add_once(self->arena, &names, *name);
    }
  }
  list_each(name, &names) {
    search_settings(self, "", settings_at(self, path_join(self->arena, directory, *name)));
  }
  words_each(name, agent->shares) {
    share(self, path_join(self->arena, directory, *name));
  }
  if (agent->instructions) {
    search_imports(self, path_join(self->arena, directory, agent->instructions), true, 0);
  }
}

struct references agent_references(const struct trust *trust, const struct agent *agent, const char *run_outside) {
  struct host *host = trust->host;
  struct finder self = {host, host->arena, trust, run_outside};
  const char *directory = agent->directory ? plan_expand(host, agent->directory, &(struct failure){0}) : NULL;
  if (directory) {
    search_directory(&self, agent, directory);
  }
  if (agent->format && text_equal(agent->format, "claude")) {
    search_settings(&self, "", claude_pick(host, settings_at(&self, claude_profile_path(host)), NULL));
  }
  const struct agent *builtin = agent_builtin(agent->name);
  words_each(entry, agent->reads) {
    const char *path =
        builtin && words_contain(builtin->reads, *entry) ? plan_expand(host, *entry, &(struct failure){0}) : NULL;
    if (path) {
      share(&self, path);
    } else {
      list_push(host->arena, &self.found.readable, *entry);
    }
  }
  return self.found;
}

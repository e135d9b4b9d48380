/* No condition is evaluated: every file that could be included is shown, and git chooses among them inside. */
#include "rules/git_user_config.h"

#include "base/path.h"
#include "host/git_judge.h"
#include "host/git_paths.h"
#include "host/repository.h"
#include "os/environ.h"
#include "policy/floor.h"
#include "rules/reveal.h"
#include "rules/rules.h"

#include <dirent.h>
#include <stdlib.h>

enum { LARGEST_CONFIG = 1 << 20, MOST_FILES = 256 };

static const char *const *const named_files =
    WORDS("core.excludesfile", "core.attributesfile", "core.fsmonitor", "commit.template", "mailmap.file",
          "blame.ignorerevsfile", "diff.orderfile", "format.signaturefile", "*.skiplist", "sendemail.aliasesfile",
          "http.*sslcainfo", "http.*pinnedpubkey", "gpg.ssh.allowedsignersfile", "gpg.ssh.revocationfile");
static const char *const *const named_directories =
    WORDS("core.hookspath", "init.templatedir", "http.*sslcapath", "lfs.storage");
static const char *const *const about_signing =
    WORDS("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "gpg.*", "user.signingkey", "user.name",
          "user.email", "committer.name", "committer.email");

bool git_reads_path(const struct git_setting *setting) {
  return setting->value &&
         (git_name_matches(named_files, setting->name) || git_name_matches(named_directories, setting->name) ||
          (text_equal(setting->name, "user.signingkey") && text_ends_with(setting->value, ".pub")));
}

static const char *absolute_meaning(struct host *host, const char *value) {
  struct strings meanings = git_path_meanings(host, value);
  return meanings.count > 0 && *meanings.items[0] == '/' ? meanings.items[0] : NULL;
}

/* It is relative to the file as that was named, not to where a link put it. */
const char *config_included(struct host *host, const char *file, const struct git_setting *setting) {
  struct strings meanings =
      git_is_include(setting->name) && setting->value ? git_path_meanings(host, setting->value) : (struct strings){0};
  if (meanings.count == 0 || (!file && *meanings.items[0] != '/')) {
    return NULL;
  }
  return path_anchor(host->arena, file ? path_parent(host->arena, file) : "/", meanings.items[0]);
}

struct config_file *config_file_at(const struct user_config *config, const char *path) {
  list_each(file, &config->files) {
    if (text_equal((*file)->path, path)) {
      return *file;
    }
  }
  return NULL;
}

bool is_hidden_by_choice(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->kind == RULE_HIDE && node_contains(rule->node, node) &&
        (rule_has(rule, TRAIT_CREDENTIAL) ? rule->floor && rule->node != node
                                          : rule->floor || !item_is_builtin(&(struct value){.origin = rule->layer}))) {
      return true;
    }
  }
  return false;
}

void show_beside_keys(struct plan *plan, const struct walk *walk, const char *reason) {
  const struct node *store = walk_from(plan->host, plan->home, ".ssh").node;
  struct buffer text = {.arena = plan->arena};
  if (node_contains(store, walk->node) && walk->detours.count == walk_path(plan->host, store->path).detours.count &&
      !is_hidden_by_choice(plan, walk->node) && node_read(walk->node, LARGEST_CONFIG, &text) &&
      !strstr(buffer_text(&text), "PRIVATE KEY") && !plan->root.foreign) {
    struct rule rule = rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, reason);
    rule.node = walk->node;
    rule.traits |= TRAIT_DISPENSABLE;
    plan_add(plan, rule);
  }
}

/* Dotfile managers link each hook on its own. */
static void reveal_link_targets(struct plan *plan, const struct node *directory, const char *reason) {
  struct directory entries = {0};
  if (directory->kind != NODE_DIRECTORY || !node_list(plan->host, directory, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    if (entry->type == DT_LNK || entry->type == DT_UNKNOWN) {
      plan_reveal(plan, path_join(plan->arena, directory->path, entry->name), reason);
    }
  }
}

static void show_path(struct user_config *self, const char *path, const char *name, const char *reason) {
  struct plan *plan = self->plan;
  struct walk walk = walk_path(plan->host, path);
  bool is_directory = git_name_matches(named_directories, name);
  if (walk.error || walk.node->kind != (is_directory ? NODE_DIRECTORY : NODE_FILE) || written_link_in(plan, &walk)) {
    return;
  }
  if (!is_directory && (self->seeded || !is_out_of_sight(plan, walk.node))) {
    show_beside_keys(plan, &walk, reason);
  }
  if (!self->seeded) {
    return;
  }
  if (plan->root.foreign && !is_directory) {
    strings_add_once(plan->arena, &self->texts, path);
  } else if (plan_reveal(plan, path, reason) && is_directory && !text_after(name, "http.")) {
    reveal_link_targets(plan, walk.node, reason);
    if (text_equal(name, "init.templatedir")) {
      show_path(self, path_join(plan->arena, path, "hooks"), "core.hookspath", reason);
    }
  }
}

bool is_listed_config(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->kind == RULE_GRANT && rule_has(rule, TRAIT_WRITABLE | TRAIT_READABLE) && rule->node == node &&
        !rule->derived) {
      return !floor_demands(plan->policy, KEY_GUARD_SECRETS);
    }
  }
  return false;
}

/* What a dotfile manager keeps in the workspace is the project's: a commit would record the copy. */
static void hide(struct plan *plan, const struct walk *walk, const char *reason) {
  if (policy_flag(plan->policy, KEY_GUARD_SECRETS) && !walk->error && walk->node->kind == NODE_FILE &&
      !is_in_project(plan, walk->node) && !is_listed_config(plan, walk->node)) {
    struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, reason);
    rule.floor = floor_demands(plan->policy, KEY_GUARD_SECRETS);
    plan_protect(plan, rule, walk);
  }
}

static void hide_named_store(struct plan *plan, const struct git_setting *setting) {
  const char *value = setting->value, *option = value ? strstr(value, " --file") : NULL;
  if (option && text_after(setting->name, "credential.") && text_after(value, "store ")) {
    value = option + strlen(" --file");
    value += strspn(value, "= \"'");
    value = text_slice(plan->arena, value, strcspn(value, "\"'"));
  } else if (!value || !text_ends_with(setting->name, ".cookiefile")) {
    return;
  }
  const char *path = absolute_meaning(plan->host, value);
  if (path) {
    struct walk walk = walk_path(plan->host, path);
    hide(plan, &walk, "stored credentials");
  }
}

static void visit(struct user_config *self, const char *path, bool trusted);

/* The git guard keeps a command's choice of key out of every file of git's config. The format picks no key. */
static bool is_trusted_anywhere(const struct plan *plan, const struct git_setting *setting) {
  return text_index(WORDS("user.signingkey", "gpg.format"), setting->name) >= 0 &&
         policy_flag(plan->policy, KEY_GUARD_GIT);
}

static void follow(struct user_config *self, const char *file, const struct git_settings *settings, bool trusted_file) {
  struct plan *plan = self->plan;
  list_each(setting, settings) {
    bool trusted = trusted_file || is_trusted_anywhere(plan, setting);
    const char *included = config_included(plan->host, file, setting);
    const char *named = trusted && git_reads_path(setting) ? absolute_meaning(plan->host, setting->value) : NULL;
    if (included) {
      visit(self, included, trusted);
    } else if (named) {
      show_path(self, named, setting->name, text_format(plan->arena, "git's %s", setting->name));
    }
    strings_add(plan->arena, &plan->certificates, text_ends_with(setting->name, "sslcainfo") ? named : NULL);
    hide_named_store(plan, setting);
    if (git_name_matches(about_signing, setting->name)) {
      list_push(plan->arena, &plan->signing_settings, (struct signing_setting){*setting, trusted});
    }
  }
}

static void visit(struct user_config *self, const char *path, bool trusted) {
  struct plan *plan = self->plan;
  struct walk walk = walk_path(plan->host, path);
  struct buffer text = {.arena = plan->arena};
  if (walk.error || walk.node->kind != NODE_FILE || config_file_at(self, path) || self->files.count == MOST_FILES ||
      !node_read(walk.node, LARGEST_CONFIG, &text)) {
    return;
  }
  struct config_file *file = arena_new(plan->arena, struct config_file);
  struct git_settings all = git_settings_parse(plan->arena, buffer_text(&text));
  *file =
      (struct config_file){path, walk, buffer_text(&text), all, .trusted = trusted && !written_link_in(plan, &walk)};
  file->had_secrets =
      git_settings_redact(plan->arena, &file->settings) || git_remarks_hold_secret(plan->arena, file->text);
  list_push(plan->arena, &self->files, file);
  if (file->had_secrets) {
    list_each(rule, &plan->rules) {
      file->hidden_anyway |= rule->kind == RULE_HIDE && node_contains(rule->node, walk.node);
    }
    hide(plan, &walk, "the secrets in git's config");
  } else if (file->trusted && (self->seeded || !is_out_of_sight(plan, walk.node))) {
    show_beside_keys(plan, &walk, "git's config");
  }
  if (file->trusted && self->seeded && !is_hidden_by_choice(plan, walk.node)) {
    plan_reveal_links(plan, &walk, "a link to git's config");
  }
  follow(self, path, &all, file->trusted && !could_be_written(plan, walk.node));
}

static bool is_seeded(struct plan *plan) {
  const struct value *floor = policy_floor(plan->policy, KEY_HOME_SEEDED);
  list_each(entry, policy_value(plan->policy, KEY_HOME_SEEDED)) {
    if (text_index(WORDS(".gitconfig", "~/.gitconfig"), entry->value->string) >= 0 &&
        (!floor || value_contains(floor, entry->value))) {
      return true;
    }
  }
  return false;
}

/* Not by host_variable, which would send their secrets along with the job. */
static void follow_variables(struct user_config *self) {
  struct arena *arena = self->plan->arena;
  const char *parameters = getenv("GIT_CONFIG_PARAMETERS");
  struct git_settings numbered = git_numbered_parse(arena, (const char *const *)environ),
                      passed = git_parameters_parse(arena, parameters ? parameters : "");
  follow(self, NULL, &numbered, true);
  follow(self, NULL, &passed, true);
  const char *templates = host_path_variable(self->plan->host, "GIT_TEMPLATE_DIR");
  if (templates) {
    show_path(self, templates, "init.templatedir", "named by $GIT_TEMPLATE_DIR");
  }
}

/* CI systems put their token in a file that the repository includes. */
static void follow_repository(struct user_config *self, const struct node *directory, const char *name) {
  struct plan *plan = self->plan;
  const struct node *file = directory ? walk_child(plan->host, directory, name) : NULL;
  struct buffer text = {.arena = plan->arena};
  if (file && file->kind == NODE_FILE && node_read(file, LARGEST_CONFIG, &text)) {
    struct git_settings settings = git_settings_parse(plan->arena, buffer_text(&text));
    follow(self, file->path, &settings, false);
  }
}

struct user_config *add_git_user_config(struct plan *plan) {
  struct host *host = plan->host;
  struct user_config *self = arena_new(plan->arena, struct user_config);
  *self = (struct user_config){plan, is_seeded(plan)};
  struct strings files = plan->root.foreign ? (struct strings){0} : git_system_configs(host);
  strings_extend(plan->arena, &files, git_global_configs(host, true).items);
  list_each(file, &files) {
    visit(self, *file, true);
  }
  follow_variables(self);
  struct repository repository = repository_around(host, plan->workspace);
  follow_repository(self, repository.common, "config");
  follow_repository(self, repository.own, "config.worktree");
  const char *own = path_join(plan->arena, host_base(host, BASE_CONFIG), "git");
  show_path(self, path_join(plan->arena, own, "ignore"), "core.excludesfile", "git's ignore file");
  show_path(self, path_join(plan->arena, own, "attributes"), "core.attributesfile", "git's attributes file");
  return self;
}

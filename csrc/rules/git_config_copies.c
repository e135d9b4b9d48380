/* The copies that git reads in place of the user's config files, where those are hidden or out of sight. */
#include "rules/git_user_config.h"

#include "base/path.h"
#include "host/git_judge.h"
#include "host/git_paths.h"
#include "host/repository.h"
#include "rules/rules.h"

enum { LARGEST_TEXT = 1 << 20 };

static bool is_shown(const struct plan *plan, const char *path) {
  return access_reaches_host(plan_judge(plan, path).access);
}

/* A container has none of the links on the way, and only its home is ours to fill. */
static const char *place_of(const struct plan *plan, const char *path, const struct node *node) {
  const char *beneath = text_after(path, host_home(plan->host));
  if (!plan->root.foreign) {
    return node->path;
  }
  const char *place =
      beneath ? path_simplify(plan->arena, text_format(plan->arena, "%s%s", plan->home->path, beneath)) : "";
  return path_contains(plan->home->path, place) && !is_shown(plan, path_parent(plan->arena, place)) ? place : NULL;
}

static void substitute(struct plan *plan, const char *place, const char *contents) {
  const struct node *directory = walk_path(plan->host, path_parent(plan->arena, place)).node;
  if (!plan_substitutes(plan, place)) {
    bool is_private = plan->root.foreign || plan_region(plan, directory)->access == ACCESS_PRIVATE;
    list_push(plan->arena, &plan->substitutes, (struct substitute){place, contents, is_private});
  }
}

/* In place of the mask that its secrets have earned it, or where nothing of the host's is. */
static bool gets_copy(const struct user_config *self, const struct config_file *file) {
  const struct plan *plan = self->plan;
  const struct region *region = plan_region(plan, file->walk.node);
  if (is_shown(plan, file->path) || is_hidden_by_choice(plan, file->walk.node) ||
      !place_of(plan, file->path, file->walk.node)) {
    return false;
  }
  if (region->access == ACCESS_HIDDEN) {
    return file->had_secrets && (file->trusted || !file->hidden_anyway) && region->node == file->walk.node &&
           region->boundary;
  }
  return self->seeded && file->trusted && !plan_region(plan, file->walk.node->parent)->concealed &&
         (file->had_secrets || !region->concealed);
}

/* Git stops at an included file that it may not read. */
static bool is_closed(const struct user_config *self, const char *path) {
  const struct config_file *file = config_file_at(self, path);
  return file && !file->copied && !is_shown(self->plan, path);
}

/* Where the file's neighbours are out of sight, a helper has no store to ask. */
static struct git_settings usable_settings(const struct user_config *self, const struct config_file *file) {
  struct plan *plan = self->plan;
  bool keeps_helpers = access_reaches_host(plan_region(plan, file->walk.node->parent)->access);
  struct git_settings kept = {0};
  list_each(setting, &file->settings) {
    const char *included = config_included(plan->host, file->path, setting);
    if (included ? !is_closed(self, included)
                 : keeps_helpers || !git_name_matches(WORDS("credential.*helper", "core.askpass"), setting->name)) {
      list_push(plan->arena, &kept, *setting);
    }
  }
  return kept;
}

static void copy(struct user_config *self, struct config_file *file) {
  struct plan *plan = self->plan;
  struct git_settings kept = usable_settings(self, file);
  bool differs = file->had_secrets || kept.count < file->settings.count;
  file->copied |= kept.count < file->settings.count && is_shown(plan, file->path) && !plan->root.foreign &&
                  !node_contains(plan->workspace, file->walk.node);
  if (file->copied) {
    substitute(plan, place_of(plan, file->path, file->walk.node),
               differs ? git_settings_text(plan->arena, &kept) : file->text);
  }
}

/* The condition gitdir:./ starts where the file really is. */
static const char *with_fixed_condition(struct arena *arena, const struct config_file *file, const char *name) {
  const char *rest = text_after(name, "includeif.gitdir:./");
  rest = rest ? rest : text_after(name, "includeif.gitdir/i:./");
  return rest ? text_format(arena, "%.*s%s/%s", (int)(rest - 2 - name), name, file->walk.node->parent->path, rest)
              : name;
}

static const char *store(struct plan *plan, const struct git_settings *settings, const char *variable) {
  const char *contents = git_settings_text(plan->arena, settings), *path = host_stored_path(plan->host, contents);
  list_push(plan->arena, &plan->moved_files, (struct substitute){path, contents, .variable = variable});
  return path;
}

/* Adds a file's settings as they have to be for it to lie elsewhere. Returns whether git cannot use the original. */
static bool move(struct user_config *self, struct config_file *file, struct git_settings *moved) {
  struct plan *plan = self->plan;
  struct git_settings settings = usable_settings(self, file);
  bool needed = file->copied;
  file->visiting = true;
  list_each(setting, &settings) {
    const char *included = config_included(plan->host, file->path, setting);
    struct config_file *inner = included ? config_file_at(self, included) : NULL;
    if (inner && !inner->moved && !inner->visiting) {
      struct git_settings own = {0};
      inner->moved = move(self, inner, &own) ? store(plan, &own, NULL) : included;
    }
    if (!inner || inner->moved) {
      needed |= inner && !text_equal(inner->moved, included);
      list_push(plan->arena, moved,
                (struct git_setting){with_fixed_condition(plan->arena, file, setting->name), inner ? inner->moved
                                                                                             : included
                                                                                                 ? included
                                                                                                 : setting->value});
    }
  }
  file->visiting = false;
  return needed;
}

static void move_all(struct user_config *self, const struct strings *paths, const char *variable) {
  struct git_settings settings = {0};
  bool needed = false;
  list_each(path, paths) {
    struct config_file *file = config_file_at(self, *path);
    needed |= file && (is_closed(self, *path) || move(self, file, &settings));
  }
  if (needed) {
    store(self->plan, &settings, variable);
  }
}

static void copy_text(struct plan *plan, const char *path) {
  const struct node *node = walk_path(plan->host, path).node;
  const char *place = place_of(plan, path, node);
  struct buffer text = {.arena = plan->arena};
  if (place && !plan_region(plan, node)->concealed && node_read(node, LARGEST_TEXT, &text) &&
      strlen(buffer_text(&text)) == text.length) {
    substitute(plan, place, buffer_text(&text));
  }
}

/* A command may have written the repository's own config, so what that names is not shown. Returns whether all is. */
static bool check_repository(struct plan *plan) {
  struct arena *arena = plan->arena;
  const struct node *common = repository_around(plan->host, plan->workspace).common;
  const struct node *file = common ? walk_from(plan->host, common, "config").node : NULL;
  struct buffer text = {.arena = arena};
  if (!file || !is_shown(plan, file->path) || !node_read(file, LARGEST_TEXT, &text)) {
    return true;
  }
  struct git_settings settings = git_settings_parse(arena, buffer_text(&text));
  struct git_settings bare = settings;
  const struct region *region = plan_region(plan, file);
  /* Where git may write it, feature/git makes the copy. */
  if (policy_flag(plan->policy, KEY_GUARD_SECRETS) && region->access == ACCESS_READ && !region_copy(plan, region) &&
      file->parent == common && !is_listed_config(plan, file) && git_settings_redact(arena, &bare)) {
    list_push(arena, &plan->substitutes, (struct substitute){file->path, git_settings_text(arena, &bare)});
  }
  bool whole = true;
  list_each(setting, &settings) {
    struct strings meanings =
        git_reads_path(setting) ? git_path_meanings(plan->host, setting->value) : (struct strings){0};
    const char *path = meanings.count > 0 ? meanings.items[0] : config_included(plan->host, file->path, setting);
    const struct node *node = path && *path == '/' ? walk_path(plan->host, path).node : NULL;
    if (node && (node->kind == NODE_FILE || node->kind == NODE_DIRECTORY) && !is_shown(plan, path) &&
        !plan_substitutes(plan, node->path)) {
      whole = false;
      plan_notice(plan, true,
                  text_format(arena, "git goes without %s, which %s names as %s; to show it, add it to policy.ro_paths",
                              text_inert(arena, node->path, strlen(node->path)), file->path,
                              text_inert(arena, setting->name, strlen(setting->name))));
    }
  }
  return whole;
}

void add_git_config_copies(struct user_config *self) {
  struct plan *plan = self->plan;
  bool whole = !plan->root.foreign;
  list_each(file, &self->files) {
    (*file)->copied = gets_copy(self, *file);
  }
  list_each(file, &self->files) {
    copy(self, *file);
    whole &= !is_closed(self, (*file)->path);
  }
  list_each(path, &self->texts) {
    copy_text(plan, *path);
  }
  if (!plan->root.foreign) {
    struct strings system = git_system_configs(plan->host), global = git_global_configs(plan->host, false);
    system.count = 1;
    move_all(self, &system, "GIT_CONFIG_SYSTEM");
    move_all(self, &global, "GIT_CONFIG_GLOBAL");
  }
  plan->has_git_config = check_repository(plan) && whole;
}

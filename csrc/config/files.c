#include "config/files.h"

#include "base/path.h"
#include "config/names.h"

#include <errno.h>
#include <strings.h>

enum { LARGEST_FILE = 1 << 20 };

static bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

bool config_read_text(struct host *host, const char *path, const char **text, struct failure *why) {
  struct walk walk = walk_path(host, path);
  struct buffer bytes = {.arena = host->arena};
  if (!walk.error && walk.node->kind == NODE_MISSING && walk.detours.count > 0 &&
      walk_child(host, walk_path(host, path_parent(host->arena, path)).node, path_name(path))->kind == NODE_LINK) {
    errno = ENOENT;
    return fail_errno(why, "cannot read %s, a link to %s", path, walk.node->path);
  }
  if (!walk.error && (walk.node->kind == NODE_SPECIAL || walk.node->kind == NODE_SOCKET)) {
    return fail(why, "cannot read %s: it is not a regular file", path);
  }
  errno = walk.error;
  if (walk.error || !node_read(walk.node, LARGEST_FILE, &bytes)) {
    return errno == EFBIG ? fail(why, "%s is larger than the limit of 1 MB", path)
                          : fail_errno(why, "cannot read %s", path);
  }
  *text = buffer_text(&bytes);
  return strlen(*text) == bytes.length || fail(why, "%s holds NUL bytes; save it as UTF-8", path);
}

const struct layer *config_evaluate(struct host *host, const struct evaluator *evaluator, const char *path,
                                    const char *text, bool of_project, struct failure *why) {
  struct arena *arena = host->arena;
  struct value *input = value_map(arena);
  value_set_string(arena, input, "text", text);
  value_set_string(arena, input, "language", has_extension(path, ".json") ? "json" : "lua");
  value_set_string(arena, input, "name", path_shorten(host->arena, host_home(host), path));
  value_set_string(arena, input, "file", path);
  value_set_string(arena, input, "workspace", walk_path(host, host->workspace).node->path);
  value_set_string(arena, input, "home", host_home(host));
  value_set_boolean(arena, input, "of_project", of_project);
  why->line = 0;
  const struct layer *layer = evaluator->evaluate(evaluator->context, input, why);
  if (!layer) {
    fail(why, "%s%s: %s", path, why->line > 0 ? text_format(arena, ":%d", why->line) : "", why->message);
  }
  return layer;
}

bool config_read_file(struct host *host, const struct evaluator *evaluator, const char *path, struct layers *layers,
                      struct failure *why) {
  const char *text = NULL;
  const struct layer *layer =
      config_read_text(host, path, &text, why) ? config_evaluate(host, evaluator, path, text, false, why) : NULL;
  if (layer) {
    list_push(host->arena, layers, layer);
  }
  return layer;
}

/* Finds config.lua or config.json. Anything that keeps us from telling is an error, not an absence. */
static bool find_main_file(struct host *host, const char *directory, bool reads_conf_d, const char **found,
                           struct failure *why) {
  static const char *const names[] = {"config.lua", "config.json"};
  struct walk walk = walk_path(host, directory);
  *found = NULL;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const struct node *file = walk_child(host, walk.node, names[i]);
    errno = walk.error ? walk.error : file->error;
    if (errno) {
      return fail_errno(why, "cannot read %s/%s", directory, names[i]);
    }
    if (file->kind != NODE_MISSING && *found) {
      return fail(why, "%s has both %s and %s; keep one", directory, names[0], names[1]);
    }
    *found = file->kind != NODE_MISSING ? path_join(host->arena, directory, names[i]) : *found;
  }
  return config_check_directory(host, directory, why) && config_check_names(host, directory, *found, reads_conf_d, why);
}

/* Whoever can write a directory above the file can replace it, or remove it. */
static bool belongs_to_root(const char *path, const struct node *node, struct failure *why) {
  for (; node; node = node->parent) {
    mode_t mode = node_stat(node)->mode;
    bool shared =
        node->kind != NODE_LINK && mode & (S_IWGRP | S_IWOTH) && !(node->kind == NODE_DIRECTORY && mode & S_ISVTX);
    if (node->kind != NODE_MISSING && (node->owner != 0 || shared)) {
      return fail(why,
                  "%s is not safe, because %s is writable by somebody other than root; chown root and chmod go-w it",
                  path, node->path);
    }
  }
  return true;
}

bool config_read_floor(struct host *host, const struct evaluator *evaluator, struct layers *layers,
                       struct failure *why) {
  const char *path = NULL;
  bool read = find_main_file(host, FLOOR_DIRECTORY, false, &path, why);
  if (read && !path) {
    return true;
  }
  struct walk walk = read ? walk_path(host, path) : (struct walk){0};
  list_each(detour, &walk.detours) {
    read = read && belongs_to_root(path, *detour, why);
  }
  if (!read || !belongs_to_root(path, walk.node, why) || !config_read_file(host, evaluator, path, layers, why)) {
    return fail(why, "the admin floor refuses every launch until it is fixed: %s", why->message);
  }
  struct layer *floor = arena_new(host->arena, struct layer);
  *floor = *layers->items[layers->count - 1];
  floor->floor = true;
  layers->items[layers->count - 1] = floor;
  return true;
}

bool config_read_user(struct host *host, const struct evaluator *evaluator, struct layers *layers,
                      struct failure *why) {
  const char *directory = host_own(host, BASE_CONFIG, NULL), *extras = host_own(host, BASE_CONFIG, "conf.d"),
             *path = NULL;
  if (!find_main_file(host, directory, true, &path, why) || !config_check_directory(host, extras, why) ||
      (path && !config_read_file(host, evaluator, path, layers, why))) {
    return false;
  }
  struct walk walk = walk_path(host, extras);
  struct directory entries = {0};
  struct strings names = {0};
  errno = walk.error;
  if (walk.error || !node_list(host, walk.node, &entries)) {
    return errno == ENOENT || fail_errno(why, "cannot read %s", extras);
  }
  list_each(entry, &entries) {
    if (!config_name_is_ignored(host->arena, entry->name)) {
      list_push(host->arena, &names, entry->name);
    }
  }
  strings_sort(&names);
  list_each(name, &names) {
    path = path_join(host->arena, extras, *name);
    if (!has_extension(path, ".lua") && !has_extension(path, ".json")) {
      return fail(why, "%s would not be read; end its name in .lua or .json, or in .off to switch it off", path);
    }
    if (!config_read_file(host, evaluator, path, layers, why)) {
      return false;
    }
  }
  return true;
}

/* A record is a file named after the digest of its own text, so that checking one needs no parser and two editors
 * cannot lose each other's. */
#include "request/trust.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/path.h"
#include "host/repository.h"
#include "os/file.h"

enum { TRUST_FORMAT = 1 };

static struct value *record_new(struct arena *arena, const char *file) {
  struct value *record = value_map(arena);
  value_set_number(arena, record, "version", TRUST_FORMAT);
  value_set_string(arena, record, "file", file);
  return record;
}

static const char *record_text(struct arena *arena, const struct value *record) {
  return text_format(arena, "%s\n", json_write_exact(arena, record));
}

static bool exists(struct host *host, const char *folder, const char *name) {
  struct walk record = walk_path(host, text_format(host->arena, "%s/%s.json", folder, name));
  return !record.error && record.node->kind == NODE_FILE;
}

static bool store(struct host *host, const char *folder, const char *text, struct failure *why) {
  return host_store_at(host, text_format(host->arena, "%s/%s.json", folder, digest(host->arena, text, 64)), text, why);
}

static const char *chat_record(struct host *host, const struct strings *difference) {
  struct value *record = record_new(host->arena, host->chat_file ? walk_path(host, host->chat_file).node->path : "");
  value_set(host->arena, record, "difference", value_from_strings(host->arena, difference->items));
  return record_text(host->arena, record);
}

const char *trust_digest(struct host *host, const struct strings *difference) {
  return digest(host->arena, chat_record(host, difference), 64);
}

bool trust_is_recorded(struct host *host, const char *name) {
  return host->chat_file && exists(host, host_own(host, BASE_STATE, "trust"), name);
}

bool trust_record(struct host *host, const struct strings *difference, struct failure *why) {
  return store(host, host_own(host, BASE_STATE, "trust"), chat_record(host, difference), why);
}

/* A linked worktree is the same project as the main one. */
static const char *project_identity(struct host *host, const struct node *directory) {
  struct repository repository = repository_above(host, directory);
  const char *path = directory->path;
  if (repository.links_back && repository.common != repository.own) {
    const struct node *top =
        text_equal(repository.common->name, ".git") ? repository.common->parent : repository.common;
    path = text_format(host->arena, "%s%s", top->path, directory->path + repository.worktree->length);
  }
  return path_join(host->arena, path, PROJECT_FILE);
}

/* The same entry opens something else once a link in the project has changed, or ".." starts elsewhere. */
static void add_targets(struct host *host, const struct node *directory, enum key_id key, const struct value *value,
                        struct value *targets) {
  list_each(member, value) {
    add_targets(host, directory, key, member->value, targets);
  }
  bool is_exception = value->type == VALUE_STRING && key == KEY_HIDDEN_PATHS && *value->string == '!';
  if (value->type != VALUE_STRING || (schema[key].stricter == STRICTER_MORE && !is_exception)) {
    return;
  }
  const char *entry = value->string + is_exception;
  const char *path = project_entry_is_relative(entry) ? entry : plan_expand(host, entry, &(struct failure){0});
  struct walk walk = path ? walk_from(host, directory, path) : (struct walk){0};
  list_each(detour, &walk.detours) {
    if (node_contains(directory, *detour)) {
      bool inside = node_contains(directory, walk.node);
      value_set_string(host->arena, targets, entry,
                       inside ? text_format(host->arena, ".%s", walk.node->path + directory->length) : walk.node->path);
    }
  }
}

/* The user's own settings that the file replaces. One that they make later was no part of what they saw. */
static const struct value *overridden(struct arena *arena, const struct project_file *file) {
  struct layers layers = layers_slice(arena, &file->beneath, 0, file->beneath.count);
  const struct policy *own = policy_merge(arena, &file->beneath);
  list_push(arena, &layers, file->layer);
  const struct policy *policy = policy_merge(arena, &layers);
  struct value *lost = value_map(arena);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const struct value *old = policy_value(own, key), *new = policy_value(policy, key);
    if (own->settings[key].layer == default_layer || old->type == VALUE_MAP || value_equal(old, new)) {
      continue;
    }
    const struct value *gone = old->type == VALUE_LIST ? value_without(arena, old, new) : old;
    value_set(arena, lost, schema[key].name, gone->type != VALUE_LIST || gone->count > 0 ? gone : NULL);
  }
  return lost;
}

static const char *project_record(struct host *host, const struct project_file *file) {
  struct arena *arena = host->arena;
  struct value *record = record_new(arena, project_identity(host, file->directory)), *targets = value_map(arena);
  list_each(edit, &file->layer->edits) {
    if (key_holds_paths(edit->key)) {
      add_targets(host, file->directory, edit->key, edit->value, targets);
    }
  }
  value_set_string(arena, record, "sha256", digest(arena, file->text, 64));
  value_set(arena, record, "targets", targets);
  value_set(arena, record, "overrides", overridden(arena, file));
  return record_text(arena, record);
}

const char *trust_project_folder(struct host *host, const struct node *directory) {
  const char *name = digest(host->arena, project_identity(host, directory), 32);
  return host_own(host, BASE_STATE, path_join(host->arena, "trust/projects", name));
}

const char *trust_project_latest(struct host *host, const struct project_file *file) {
  return path_join(host->arena, trust_project_folder(host, file->directory), "latest.json");
}

const char *trust_project_digest(struct host *host, const struct project_file *file) {
  return digest(host->arena, project_record(host, file), 64);
}

bool trust_project_is_recorded(struct host *host, const struct project_file *file) {
  return exists(host, trust_project_folder(host, file->directory), trust_project_digest(host, file));
}

bool trust_project_record(struct host *host, const struct project_file *file, struct failure *why) {
  return store(host, trust_project_folder(host, file->directory), project_record(host, file), why) &&
         host_store_at(host, trust_project_latest(host, file), file->text, why);
}

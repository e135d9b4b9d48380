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

static struct value *version_record(struct host *host, const struct project_file *file) {
  struct arena *arena = host->arena;
  struct value *record = record_new(arena, project_identity(host, file->directory)), *targets = value_map(arena);
  list_each(edit, &file->layer->edits) {
    if (key_holds_paths(edit->key)) {
      add_targets(host, file->directory, edit->key, edit->value, targets);
    }
  }
  value_set_string(arena, record, "sha256", digest(arena, file->text, 64));
  value_set(arena, record, "targets", targets);
  return record;
}

/* Over other settings the same text can loosen what it did not when it was shown. */
static const char *project_record(struct host *host, const struct project_file *file) {
  struct arena *arena = host->arena;
  struct value *record = version_record(host, file);
  const struct value *beneath = policy_table(arena, policy_merge(arena, &file->beneath), "sandbox");
  value_set_string(arena, record, "beneath", digest(arena, json_write_exact(arena, beneath), 64));
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (schema[key].variable) {
      value_set_string(arena, record, schema[key].variable, host_variable(host, schema[key].variable));
    }
  }
  return record_text(arena, record);
}

/* It has the record of the version, and then a line for each that was shown. */
static const char *shown_path(struct host *host, const struct project_file *file, const char *record) {
  return text_format(host->arena, "%s/%s.shown", trust_project_folder(host, file->directory),
                     digest(host->arena, record, 64));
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

bool trust_project_has_shown(struct host *host, const struct project_file *file, const struct strings *lines) {
  const char *path = shown_path(host, file, record_text(host->arena, version_record(host, file))), *text = NULL;
  if (!config_read_text(host, path, &text, &(struct failure){0})) {
    return false;
  }
  list_each(line, lines) {
    if (!strstr(text, text_format(host->arena, "\n%s\n", *line))) {
      return false;
    }
  }
  return true;
}

bool trust_project_record(struct host *host, const struct project_file *file, const struct strings *shown,
                          struct failure *why) {
  const char *version = record_text(host->arena, version_record(host, file));
  return host_store_at(host, shown_path(host, file, version),
                       text_format(host->arena, "%s%s\n", version, strings_join(host->arena, shown, "\n")), why) &&
         store(host, trust_project_folder(host, file->directory), project_record(host, file), why) &&
         host_store_at(host, trust_project_latest(host, file), file->text, why);
}

#include "cli/project/save.h"

#include "base/path.h"
#include "cli/project/appraisal.h"
#include "config/document.h"
#include "config/json_read.h"
#include "plan/explain.h"
#include "policy/entry.h"
#include "policy/net_rule.h"
#include "policy/validate.h"
#include "report/page.h"
#include "request/trust.h"
#include "sandbox/lasting/allow.h"

#include <stdlib.h>
#include <sys/stat.h>

const char *objection_to_sharing(const struct plan *bare, const struct grant *grant, const struct grants *all) {
  if (!grant_is_path(grant)) {
    return NULL;
  }
  struct verdict verdict = plan_judge(bare, grant->target);
  if (!verdict.error && rule_has(verdict.rule, TRAIT_SECRET)) {
    return "it opens a secret, which each user has to decide";
  }
  if (grant->kind == GRANT_READ && (verdict.access == ACCESS_WRITE || grant_is_covered(bare, grant, all))) {
    return "it is writable, and ro_paths would take that away";
  }
  return text_is_utf8(grant->target) ? NULL : "its name is not UTF-8";
}

/* The innermost file in the worktree; or else its top, where a new one belongs. */
static const struct node *choose_directory(struct host *host, const char *top) {
  const struct node *directory = walk_path(host, top).node;
  struct nodes found = project_file_directories(host);
  return found.count > 0 && node_contains(directory, found.items[found.count - 1]) ? found.items[found.count - 1]
                                                                                   : directory;
}

/* A path is spelt so that it means the same on another user's machine. */
static const struct value *entry_for(struct host *host, const struct node *directory, const struct grant *grant) {
  struct arena *arena = host->arena;
  if (!grant_is_path(grant)) {
    bool is_port = grant->kind == GRANT_PORT || grant->kind == GRANT_PUBLISH;
    return is_port ? value_number(arena, port_parse(grant->target)) : value_string(arena, grant->target);
  }
  if (!path_contains(directory->path, grant->target)) {
    const char *home = walk_path(host, host_home(host)).node->path;
    return value_string(arena, entry_literal(arena, path_shorten(arena, home, grant->target)));
  }
  const char *rest = grant->target + directory->length;
  const char *entry = entry_literal(arena, rest + (*rest == '/'));
  return value_string(arena, !*entry                            ? "."
                             : project_entry_is_relative(entry) ? entry
                                                                : text_format(arena, "./%s", entry));
}

/* These return a changed copy, or NULL if the entry is there already. */
static const struct value *with_item(struct arena *arena, const struct value *items, const struct value *entry) {
  struct value *list = items && items->type == VALUE_LIST ? value_copy(arena, items) : value_list(arena);
  if (items && (items->type == VALUE_STRING || items->type == VALUE_NUMBER)) {
    value_append(arena, list, items);
  }
  if (value_contains(list, entry)) {
    return NULL;
  }
  value_append(arena, list, entry);
  return list;
}

static const struct value *with_member(struct arena *arena, const struct value *table, const char *key,
                                       const struct value *member) {
  struct value *copy = table && table->type == VALUE_MAP ? value_copy(arena, table) : value_map(arena);
  value_set(arena, copy, key, member);
  return member ? copy : NULL;
}

/* `name` is what is left of the key's dotted name. The file may spell several parts of it at once, or use $set. */
static const struct value *with_entry(struct arena *arena, const struct value *value, const char *name,
                                      const struct value *entry) {
  if (!*name) {
    const char *append = operator_names[OPERATOR_APPEND];
    return value && value->type == VALUE_LIST
               ? with_item(arena, value, entry)
               : with_member(arena, value, append, with_item(arena, value_get(value, append), entry));
  }
  const char *key = text_slice(arena, name, strcspn(name, ".")), *set = operator_names[OPERATOR_SET];
  for (size_t i = 0; value && value->type == VALUE_MAP && i < value->count; i++) {
    const char *spelt = value->items[i].key, *rest = text_after(name, spelt);
    key = rest && (!*rest || *rest == '.') && strlen(spelt) > strlen(key) ? spelt : key;
  }
  if (!value_get(value, key) && value_get(value, set)) {
    return with_member(arena, value, set, with_entry(arena, value_get(value, set), name, entry));
  }
  const char *rest = name + strlen(key);
  return with_member(arena, value, key, with_entry(arena, value_get(value, key), rest + (*rest == '.'), entry));
}

static const struct value *read_document(struct arena *arena, const struct project_file *file, struct failure *why) {
  if (file->layer) {
    return document_read(arena, PROJECT_FILE, file->text, why);
  }
  struct value *document = value_map(arena);
  value_set_number(arena, document, "version", CONFIG_FORMAT);
  return document;
}

static const struct value *add_grants(struct host *host, const struct node *directory, const struct value *document,
                                      const struct grants *grants, struct saved *saved) {
  struct arena *arena = host->arena;
  list_each(grant, grants) {
    if (grant->objection) {
      strings_add_once(arena, &saved->left_out,
                       text_format(arena, "%s: %s", grant_label(arena, grant), grant->objection));
      continue;
    }
    const char *name = schema_short_name(grant_key(grant));
    const struct value *entry = entry_for(host, directory, grant), *changed = with_entry(arena, document, name, entry);
    if (changed) {
      document = changed;
      strings_add(arena, &saved->added,
                  text_format(arena, "%s: %s", name, entry->string ? entry->string : grant->target));
    }
  }
  return document;
}

/* The file in that directory, or one that is yet to be. Its layer is then NULL. */
static bool find_file(struct host *host, const struct node *directory, struct project_file *file, struct failure *why) {
  const struct project *project = host->project;
  const struct project_file *last = project->files.count > 0 ? &project->files.items[project->files.count - 1] : NULL;
  if (last && last->directory == directory) {
    *file = *last;
    return walk_child(host, directory, PROJECT_FILE)->kind != NODE_LINK ||
           fail(why, "%s is a link, and what it leads to may belong to other projects too; edit it yourself",
                file->path);
  }
  *file = (struct project_file){directory, path_join(host->arena, directory->path, PROJECT_FILE),
                                .beneath = project->layers};
  return project_admit(host, why);
}

static bool write_file(struct host *host, const struct project_file *old, const char *text, struct failure *why) {
  struct stat info;
  bool exists = lstat(old->path, &info) == 0;
  if (exists != (old->layer != NULL) ||
      (exists && !text_equal(file_text(host->arena, old->path, strlen(old->text), ""), old->text))) {
    return fail(why, "%s has changed meanwhile; try again", old->path);
  }
  mode_t mask = umask(0);
  umask(mask);
  return file_publish(host->arena, old->path, text, strlen(text), exists ? info.st_mode & 0777 : 0666 & ~mask) ||
         fail_errno(why, "cannot write %s", old->path);
}

/* Under the config files alone, as `trust` would see it, whatever the sandboxes were opened with. */
bool save_grants(const struct invocation *invocation, const struct plan *bare, const struct grants *grants,
                 struct saved *saved, struct failure *why) {
  struct arena *arena = invocation->arena;
  struct evaluator evaluator = forking_evaluator(arena);
  struct invocation *plain = arena_new(arena, struct invocation);
  *plain = (struct invocation){arena, invocation->program};
  list_push(arena, &plain->project_dir, bare->workspace->path);
  struct host *host = project_host(plain, why);
  const char *top = (bare->worktree ? bare->worktree : bare->workspace)->path;
  struct project_file old;
  struct appraisal before = {0}, after;
  if (!host || !find_file(host, choose_directory(host, top), &old, why) ||
      (old.layer && !appraise(host, &old, &before, why))) {
    return false;
  }
  bool seen = before.state <= PROJECT_TRUSTED && (!before.dormant || trust_project_is_recorded(host, &old));
  *saved = (struct saved){old.path, path_shorten(arena, host_home(host), old.path), .trusted = seen};
  const struct value *document = read_document(arena, &old, why);
  document = document ? add_grants(host, old.directory, document, grants, saved) : NULL;
  if (!document || saved->added.count == 0) {
    return document;
  }
  struct project_file new = old;
  const char *text = json_indent(arena, document, why);
  return text && project_file_parse(host, &evaluator, new.path, text, &new, why) && appraise(host, &new, &after, why) &&
         write_file(host, &old, text, why) && (!saved->trusted || appraisal_accept(host, &after, why));
}

int print_saved(const struct invocation *invocation, const struct saved *saved) {
  struct arena *arena = invocation->arena;
  struct value *report = value_map(arena);
  struct page page = page_new(arena);
  const struct value *added = value_from_strings(arena, saved->added.items),
                     *left_out = value_from_strings(arena, saved->left_out.items);
  if (added->count == 0) {
    page_line(&page, {text_format(arena, "There is no grant to add to %s.", saved->name), NULL});
  }
  page_list(&page, text_format(arena, "Added to %s:", saved->name), added, NULL);
  page_list(&page, "Left out:", left_out, "warning");
  if (added->count > 0) {
    page_line(&page, {"", NULL});
    page_line(&page,
              {saved->trusted ? "It is trusted for you. Others who get it will be asked."
                              : "What it had before is not trusted, so it is not either; run flemma-sandbox trust.",
               saved->trusted ? NULL : "warning"});
  }
  value_set_number(arena, report, "version", 1);
  value_set_string(arena, report, "path", saved->path);
  value_set(arena, report, "added", added);
  value_set(arena, report, "left_out", left_out);
  value_set_boolean(arena, report, "trusted", saved->trusted);
  value_set(arena, report, "lines", invocation->job.count > 0 ? page.lines : NULL);
  return invocation->json.count > 0 ? print_json(arena, report, EXIT_SUCCESS)
                                    : print(page_text(arena, page.lines), EXIT_SUCCESS);
}

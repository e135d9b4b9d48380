#include "host/grant_store.h"

#include "base/digest.h"
#include "base/path.h"
#include "host/conversation.h"
#include "host/names.h"
#include "host/walk.h"

#include <errno.h>
#include <unistd.h>

enum { NAME_LENGTH = 32, LARGEST_GRANT = 1 << 16 };

/* The kind follows on a line of its own, and the target is all the rest. */
static const char header[] = "flemma-sandbox grant 1\n";

const char *const grant_kind_names[] = {"write", "read", "host", "port", "publish", "ssh", NULL};
const char *const grant_scope_names[] = {"project", "sandbox", NULL};

const char *grants_directory(struct host *host, enum grant_scope scope) {
  if (scope == SCOPE_SANDBOX) {
    return host->conversation ? conversation_path(host, "grants") : name_file(host, "grants");
  }
  const char *workspace = walk_path(host, host->workspace).node->path;
  return host_own(host, BASE_STATE, path_join(host->arena, "grants", digest(host->arena, workspace, NAME_LENGTH)));
}

static bool read_grant(struct host *host, const struct node *file, struct grant *grant) {
  struct buffer text = {.arena = host->arena};
  const char *kind = node_read(file, LARGEST_GRANT, &text) ? text_after(buffer_text(&text), header) : NULL;
  const char *end = kind ? strchr(kind, '\n') : NULL;
  int index = end ? text_index(grant_kind_names, text_slice(host->arena, kind, (size_t)(end - kind))) : -1;
  if (index >= 0) {
    grant->kind = (enum grant_kind)index;
    grant->target = end + 1;
  }
  return index >= 0;
}

static void read_scope(struct host *host, enum grant_scope scope, struct grants *grants) {
  const char *path = grants_directory(host, scope);
  struct walk walk = path ? walk_path(host, path) : (struct walk){0};
  struct directory entries = {0};
  struct strings names = {0};
  if (!path || walk.error || walk.node->kind != NODE_DIRECTORY || !node_list(host, walk.node, &entries)) {
    return;
  }
  list_each(entry, &entries) { /* a longer name is a draft's */
    strings_add(host->arena, &names, strlen(entry->name) == NAME_LENGTH ? entry->name : NULL);
  }
  strings_sort(&names);
  list_each(name, &names) {
    const struct node *file = walk_child(host, walk.node, *name);
    struct grant grant = {.scope = scope};
    if (read_grant(host, file, &grant)) {
      list_push(host->arena, grants, grant);
    } else if (file->kind != NODE_MISSING) {
      strings_add_once(host->arena, &host->warnings,
                       text_format(host->arena, "%s is no grant that this version can read; remove it", file->path));
    }
  }
}

struct grants grants_read(struct host *host) {
  struct grants grants = {0};
  read_scope(host, SCOPE_PROJECT, &grants);
  read_scope(host, SCOPE_SANDBOX, &grants);
  return grants;
}

static const char *grant_text(struct arena *arena, const struct grant *grant) {
  return text_format(arena, "%s%s\n%s", header, grant_kind_names[grant->kind], grant->target);
}

static const char *grant_file(struct host *host, const struct grant *grant, struct failure *why) {
  const char *directory = grants_directory(host, grant->scope);
  if (!directory) {
    fail(why, "the sandbox has been closed meanwhile");
    return NULL;
  }
  return path_join(host->arena, directory, digest(host->arena, grant_text(host->arena, grant), NAME_LENGTH));
}

bool grant_save(struct host *host, const struct grant *grant, struct failure *why) {
  const char *file = grant_file(host, grant, why), *text = grant_text(host->arena, grant);
  return file && (file_replace(host->arena, file, text, strlen(text)) ||
                  fail_errno(why, "cannot write in %s", path_parent(host->arena, file)));
}

bool grant_remove(struct host *host, const struct grant *grant, struct failure *why) {
  const char *file = grant_file(host, grant, why);
  return file && (unlink(file) == 0 || errno == ENOENT || fail_errno(why, "cannot remove %s", file));
}

bool grants_forget(struct host *host, const char *process, struct strings *buffers, struct failure *why) {
  const char *directory = conversation_file(host, process, "");
  struct directory entries = {0};
  if (!directory || !directory_list(host->arena, directory, &entries)) {
    return !directory || errno == ENOENT || fail_errno(why, "cannot read %s", directory);
  }
  list_each(entry, &entries) {
    bool is_buffer = *entry->name >= '0' && *entry->name <= '9';
    const char *path = text_format(host->arena, "%s%s/grants", directory, is_buffer ? entry->name : ".");
    if (access(path, F_OK) != 0) {
      continue;
    }
    if (!tree_remove(path)) {
      return fail_errno(why, "cannot remove %s", path);
    }
    strings_add(host->arena, buffers, is_buffer ? entry->name : NULL);
  }
  return true;
}

bool editor_set_locked(struct host *host, bool locked, struct failure *why) {
  const char *path = conversation_file(host, host->editor, "locked");
  return !path || (locked ? file_replace(host->arena, path, "", 0) : unlink(path) == 0 || errno == ENOENT) ||
         fail_errno(why, "cannot change %s", path);
}

bool editor_is_locked(struct host *host) {
  const char *path = conversation_file(host, host->editor, "locked");
  return path && walk_path(host, path).node->kind != NODE_MISSING;
}

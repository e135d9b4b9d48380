#include "config/project_file.h"

#include "policy/validate.h"

/* Anybody, and any command, can leave a file in /tmp. A command can change a mode, but not an owner. Root's workspace
 * has the owner of /tmp, so the usual places also go by their names. */
static bool is_public(struct host *host, const struct node *directory, const struct node *workspace) {
  words_each(path, WORDS("/tmp", "/var/tmp", "/dev/shm")) {
    if (walk_path(host, *path).node == directory) {
      return true;
    }
  }
  return node_stat(directory)->mode & (S_IWOTH | S_ISVTX) && directory->owner != node_stat(workspace)->owner;
}

/* No file and no repository ends the search, since a command could make either to get past the files above it. */
static void search(struct host *host, const struct node *directory, const struct node *workspace, struct nodes *found) {
  if (directory->parent) {
    search(host, directory->parent, workspace, found);
  }
  const struct node *file = walk_child(host, directory, PROJECT_FILE);
  if ((file->kind != NODE_MISSING || file->error) && !is_public(host, directory, workspace)) {
    list_push(host->arena, found, directory);
  }
}

struct nodes project_file_directories(struct host *host) {
  struct walk workspace = walk_path(host, host->workspace);
  struct nodes found = {0};
  if (!workspace.error && workspace.node->kind == NODE_DIRECTORY) { /* or else there is no Plan */
    search(host, workspace.node, workspace.node, &found);
  }
  return found;
}

bool project_entry_is_relative(const char *entry) {
  return (!strchr("/~$", *entry) || text_after(entry, "$$")) && !text_after(entry, "urn:");
}

bool key_holds_paths(enum key_id key) {
  return schema[key].type == TYPE_PATH || schema[key].type == TYPE_PATHS || schema[key].type == TYPE_SOCKETS;
}

static const struct value *anchor(struct arena *arena, enum key_id key, const struct value *value, const char *way_up) {
  struct value *copy = value_copy(arena, value);
  list_each(member, copy) { /* what is removed has to stay as a weaker layer has spelt it */
    bool removes = member->key && text_equal(member->key, operator_names[OPERATOR_REMOVE]);
    member->value = removes ? member->value : anchor(arena, key, member->value, way_up);
  }
  if (value->type == VALUE_STRING && !value_equal(value, schema_default(arena, key))) {
    int mark = key == KEY_HIDDEN_PATHS && *value->string == '!';
    if (project_entry_is_relative(value->string + mark)) {
      copy->string = text_format(arena, "%.*s%s%s", mark, value->string, way_up, value->string + mark);
    }
  }
  return copy;
}

/* By way of "..", since the directory's own path could hold characters that make a glob. */
const struct layer *project_layer_anchored(struct host *host, const struct node *directory, const struct layer *layer) {
  struct buffer way_up = {.arena = host->arena};
  for (const struct node *at = walk_path(host, host->workspace).node; at != directory; at = at->parent) {
    buffer_add(&way_up, "../");
  }
  struct layer *anchored = layer_new(host->arena, layer->name, false);
  list_each(edit, &layer->edits) {
    const struct value *value =
        key_holds_paths(edit->key) ? anchor(host->arena, edit->key, edit->value, buffer_text(&way_up)) : edit->value;
    list_push(host->arena, &anchored->edits, (struct edit){edit->key, value});
  }
  return anchored;
}

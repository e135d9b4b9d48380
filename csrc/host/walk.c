#include "host/walk.h"

#include "base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* the kernel's limit for one path */
enum { FIRST_BUCKETS = 251 };

static enum node_kind kind_of(mode_t mode) {
  return S_ISDIR(mode)    ? NODE_DIRECTORY
         : S_ISREG(mode)  ? NODE_FILE
         : S_ISLNK(mode)  ? NODE_LINK
         : S_ISSOCK(mode) ? NODE_SOCKET
                          : NODE_SPECIAL;
}

/* Returns 0 or errno. Nodes are handed out as const only to keep other files from changing them. */
static int take_stat(const struct node *shared) {
  struct node *node = (struct node *)shared;
  struct stat info;
  node->examined = true;
  if (lstat(node->path, &info) != 0) {
    node->owner = (uid_t)-1;
    return errno;
  }
  node->owner = info.st_uid;
  node->mode = info.st_mode;
  node->stamp = stamp_of(&info);
  return 0;
}

const struct node *node_stat(const struct node *node) {
  ((struct node *)node)->relied_on = true;
  if (!node->examined) {
    (void)take_stat(node); /* what is gone by now has no owner, no mode and no stamp */
  }
  return node;
}

static void examine(struct host *host, struct node *node) {
  const struct stamp *directory = &(stat_cache_is_enabled() ? node_stat(node->parent) : node->parent)->stamp;
  int known = directory->settled ? stat_cache_kind(directory, node->name) : -1;
  if (known >= 0) {
    node->kind = (enum node_kind)known;
    return;
  }
  int error = take_stat(node);
  node->error = error == ENOENT ? 0 : error;
  node->kind = error ? NODE_MISSING : kind_of(node->mode);
  if (node->kind == NODE_LINK) {
    char target[PATH_MAX];
    ssize_t length = readlink(node->path, target, sizeof target);
    node->error = length < 0 ? errno : 0;
    node->target = text_slice(host->arena, target, length < 0 ? 0 : (size_t)length);
  } else if (!node->error) {
    remember_kind(directory, node->name, (int)node->kind);
  }
}

static const struct node *root_of(struct host *host) {
  if (!host->root) {
    host->root = arena_new(host->arena, struct node);
    *host->root = (struct node){.path = "/", .name = "", .kind = NODE_DIRECTORY};
  }
  return host->root;
}

static struct node **bucket_of(const struct host *host, const struct node *directory, const char *name, size_t length) {
  uintptr_t hash = (uintptr_t)directory >> 4;
  for (size_t i = 0; i < length; i++) {
    hash = hash * 31 + (unsigned char)name[i];
  }
  return &host->buckets[hash % host->bucket_count];
}

static void add_buckets(struct host *host) {
  struct node **old = host->buckets;
  size_t old_count = host->bucket_count, count = old_count ? old_count * 4 + 1 : FIRST_BUCKETS;
  host->buckets = arena_alloc(host->arena, count * sizeof(struct node *));
  host->bucket_count = count;
  for (size_t i = 0; i < old_count; i++) {
    for (struct node *node = old[i], *next; node; node = next) {
      struct node **bucket = bucket_of(host, node->parent, node->name, strlen(node->name));
      next = node->next_in_bucket;
      node->next_in_bucket = *bucket;
      *bucket = node;
    }
  }
}

static const struct node *child(struct host *host, const struct node *directory, const char *name, size_t length) {
  size_t head = directory->length;
  if (host->node_count >= host->bucket_count * 2) {
    add_buckets(host);
  }
  struct node **bucket = bucket_of(host, directory, name, length);
  for (struct node *node = *bucket; node; node = node->next_in_bucket) {
    if (node->parent == directory && node->length == head + 1 + length && memcmp(node->name, name, length) == 0) {
      return node;
    }
  }
  struct node *node = arena_new(host->arena, struct node);
  char *path = memcpy(arena_alloc(host->arena, head + length + 2), directory->path, head);
  path[head] = '/';
  node->name = memcpy(path + head + 1, name, length);
  node->path = path;
  node->length = head + 1 + length;
  node->parent = directory;
  if (directory->kind == NODE_DIRECTORY) {
    examine(host, node);
  }
  host->node_count++;
  node->next_in_bucket = *bucket;
  return *bucket = node;
}

const struct node *walk_child(struct host *host, const struct node *directory, const char *name) {
  return child(host, directory, name, strlen(name));
}

static void follow(struct host *host, struct walk *walk, const char *path, int *links) {
  walk->node = *path == '/' ? root_of(host) : walk->node;
  while (*path && !walk->error) {
    size_t length = strcspn(path, "/");
    if (walk->node->kind != NODE_DIRECTORY && walk->node->kind != NODE_MISSING) {
      walk->error = ENOTDIR;
    } else if (length == 2 && path[0] == '.' && path[1] == '.') {
      list_push(host->arena, &walk->detours, walk->node);
      walk->node = walk->node->parent ? walk->node->parent : walk->node;
    } else if (length > 1 || (length == 1 && *path != '.')) {
      const struct node *next = child(host, walk->node, path, length);
      walk->error = next->kind == NODE_LINK && ++*links > MOST_LINKS ? ELOOP : next->error;
      if (!walk->error && next->kind == NODE_LINK) {
        list_push(host->arena, &walk->detours, next);
        follow(host, walk, next->target, links);
      } else if (!walk->error) {
        walk->node = next;
      }
    }
    /* A trailing slash is an empty name of its own, which demands a directory. */
    path += length + (path[length] == '/' && (length == 0 || path[length + 1]));
  }
}

struct walk walk_from(struct host *host, const struct node *start, const char *path) {
  struct walk walk = {.node = start, .error = strlen(path) >= PATH_MAX ? ENAMETOOLONG : 0};
  follow(host, &walk, path, &(int){0});
  return walk;
}

struct walk walk_path(struct host *host, const char *path) {
  return walk_from(host, root_of(host), path_anchor(host->arena, host->workspace, path));
}

bool node_read(const struct node *file, size_t limit, struct buffer *contents) {
  size_t length = 0;
  const char *known = file->kind == NODE_FILE ? stat_cache_contents(&node_stat(file)->stamp, &length) : NULL;
  if (known && length <= limit) {
    buffer_append(contents, known, length);
    return true;
  }
  errno = ENOENT;
  if ((file->kind == NODE_MISSING && !file->error) || !file_read(file->path, limit, contents)) {
    return false;
  }
  remember_contents(&file->stamp, buffer_text(contents), contents->length);
  return true;
}

/* A listing is kept as each entry's type, its name and a NUL. */
bool node_list(struct host *host, const struct node *directory, struct directory *entries) {
  size_t length = 0;
  ((struct node *)directory)->listed = true;
  const char *known =
      directory->kind == NODE_DIRECTORY ? stat_cache_contents(&node_stat(directory)->stamp, &length) : NULL;
  if (known) {
    const char *copy = text_slice(host->arena, known, length);
    for (const char *at = copy; at < copy + length; at += strlen(at + 1) + 2) {
      list_push(host->arena, entries, (struct directory_entry){at + 1, (unsigned char)*at});
    }
    return true;
  }
  errno = ENOENT;
  if ((directory->kind == NODE_MISSING && !directory->error) ||
      !directory_list(host->arena, directory->path, entries)) {
    return false;
  }
  struct buffer listing = {.arena = host->arena};
  list_each(entry, entries) {
    buffer_append(&listing, &entry->type, 1);
    buffer_append(&listing, entry->name, strlen(entry->name) + 1);
  }
  remember_contents(&directory->stamp, buffer_text(&listing), listing.length);
  return true;
}

/* Names come and go in /tmp and in a project all the time. A directory that is still the same one, and that nobody
 * listed, only stops vouching for its entries. */
static bool is_unchanged(struct node *node) {
  struct stat info;
  if (node->error || !node->relied_on) {
    node->examined = false; /* a later question must not come to rely on a stamp that was not checked here */
    return !node->error || (lstat(node->path, &info) != 0 && errno == node->error);
  }
  if (lstat(node->path, &info) != 0 || kind_of(info.st_mode) != node->kind) {
    return false;
  }
  node->stamp.settled = stamp_holds(&node->stamp, &info);
  return node->stamp.settled || (node->kind == NODE_DIRECTORY && !node->listed && stamp_is_of(&node->stamp, &info) &&
                                 node->mode == info.st_mode && node->owner == info.st_uid);
}

static bool is_same_entry(struct node *node) {
  struct stat info;
  if (node->error || node->relied_on || node->parent->kind != NODE_DIRECTORY || node->parent->stamp.settled) {
    return true; /* it was checked by itself, or its directory vouches for it */
  }
  if (lstat(node->path, &info) != 0) {
    return errno == ENOENT && node->kind == NODE_MISSING;
  }
  return kind_of(info.st_mode) == node->kind && (node->kind != NODE_LINK || stamp_holds(&node->stamp, &info));
}

static bool every_node(const struct host *host, bool (*holds)(struct node *node)) {
  for (size_t i = 0; i < host->bucket_count; i++) {
    for (struct node *node = host->buckets[i]; node; node = node->next_in_bucket) {
      if (!holds(node)) {
        return false;
      }
    }
  }
  return true;
}

bool walk_is_current(const struct host *host) {
  list_each(variable, host->variables) {
    const char *now = getenv(variable->key);
    if (!text_equal(now ? now : "", variable->value->string)) {
      return false;
    }
  }
  return host->root && !host->untracked && is_unchanged(host->root) && every_node(host, is_unchanged) &&
         every_node(host, is_same_entry);
}

void walk_forget(struct host *host) {
  host->untracked = true;
  host->root = NULL;
  host->sockets = NULL;
  host->buckets = NULL;
  host->bucket_count = host->node_count = 0;
}

bool node_contains(const struct node *directory, const struct node *node) {
  size_t length = directory->length;
  return length <= node->length && (node->path[length] == '/' || !node->path[length]) &&
         memcmp(directory->path, node->path, length) == 0;
}

/* A Plan's paths mostly start alike, so that part is passed over a word at a time. */
int node_compare(const struct node *a, const struct node *b) {
  size_t same = 0, shorter = a->length < b->length ? a->length : b->length;
  while (same + sizeof(uint64_t) <= shorter && memcmp(a->path + same, b->path + same, sizeof(uint64_t)) == 0) {
    same += sizeof(uint64_t);
  }
  return path_compare(a->path + same, b->path + same);
}

bool nodes_contain(const struct nodes *nodes, const struct node *node) {
  list_each(each, nodes) {
    if (*each == node) {
      return true;
    }
  }
  return false;
}

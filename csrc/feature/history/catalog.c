#include "feature/history/catalog.h"

#include <stdlib.h>

void *memory_resize(struct arena *arena, void *memory, size_t size) {
  void *resized = realloc(memory, size);
  if (!resized) {
    arena->exhausted(arena);
    abort();
  }
  return resized;
}

static struct catalog_node *node_new(struct arena *arena, struct catalog_node *parent, const char *name) {
  size_t length = strlen(name);
  struct catalog_node *node = memory_resize(arena, NULL, sizeof *node + length + 1);
  *node = (struct catalog_node){.parent = parent, .kept = KEPT_ABSENT};
  memcpy(node->name, name, length + 1);
  return node;
}

struct catalog catalog_new(struct arena *arena) {
  struct catalog self = {arena, node_new(arena, NULL, "")};
  self.root->kept.form = FORM_DIRECTORY;
  return self;
}

void catalog_discard(struct catalog *self, struct catalog_node *node) {
  catalog_set(self, node, KEPT_ABSENT);
  self->count -= node->parent != NULL;
  free(node);
}

void catalog_free(struct catalog *self) {
  if (self->root) {
    catalog_discard(self, self->root);
  }
  self->root = NULL;
}

/* Where the name is, or belongs. Names mostly come in order. */
static uint32_t position_of(const struct catalog_node *directory, const char *name) {
  uint32_t high = directory->count, low = high > 0 && strcmp(directory->children[high - 1]->name, name) < 0 ? high : 0;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    bool before = strcmp(directory->children[middle]->name, name) < 0;
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  return low;
}

static struct catalog_node *child_at(const struct catalog_node *directory, uint32_t at, const char *name) {
  return at < directory->count && text_equal(directory->children[at]->name, name) ? directory->children[at] : NULL;
}

struct catalog_node *catalog_child(const struct catalog_node *directory, const char *name) {
  return child_at(directory, position_of(directory, name), name);
}

struct catalog_node *catalog_add(struct catalog *self, struct catalog_node *directory, const char *name) {
  uint32_t at = position_of(directory, name);
  struct catalog_node *known = child_at(directory, at, name);
  if (known) {
    return known;
  }
  if (directory->count == directory->capacity) {
    directory->capacity += directory->capacity / 2 + 4;
    directory->children =
        memory_resize(self->arena, (void *)directory->children, directory->capacity * sizeof(struct catalog_node *));
  }
  memmove((void *)(directory->children + at + 1), (void *)(directory->children + at),
          (directory->count++ - at) * sizeof(struct catalog_node *));
  self->count++;
  return directory->children[at] = node_new(self->arena, directory, name);
}

void catalog_set(struct catalog *self, struct catalog_node *node, struct kept kept) {
  self->covered += (kept_has_content(&kept) ? kept.size : 0) - (kept_has_content(&node->kept) ? node->kept.size : 0);
  node->kept = kept;
  if (kept_is_directory(&kept) && kept.gap != GAP_EXCLUDED && kept.gap != GAP_HIDDEN) {
    return;
  }
  if (node->watch && self->on_removal) {
    self->on_removal(self->context, node);
  }
  while (node->count > 0) {
    catalog_discard(self, node->children[--node->count]);
  }
  free((void *)node->children);
  node->children = NULL;
  node->capacity = 0;
}

static void remove_node(struct catalog *self, struct catalog_node *node) {
  struct catalog_node *directory = node->parent;
  uint32_t at = position_of(directory, node->name);
  memmove((void *)(directory->children + at), (void *)(directory->children + at + 1),
          (--directory->count - at) * sizeof(struct catalog_node *));
  catalog_discard(self, node);
}

/* Copies the path's first name, and returns what follows it. */
static const char *take_name(const char *path, char name[NAME_MAX + 1]) {
  size_t length = strcspn(path, "/"), copied = length < NAME_MAX ? length : NAME_MAX;
  memcpy(name, path, copied);
  name[copied] = '\0';
  return path + length + (path[length] == '/');
}

struct catalog_node *catalog_find(const struct catalog *self, const char *path) {
  struct catalog_node *node = self->root;
  for (char name[NAME_MAX + 1]; node && *path; node = catalog_child(node, name)) {
    path = take_name(path, name);
  }
  return node;
}

void catalog_put(struct catalog *self, const char *path, struct kept kept) {
  struct catalog_node *node = kept.form == FORM_ABSENT ? catalog_find(self, path) : self->root;
  if (kept.form == FORM_ABSENT && node && node->parent) {
    remove_node(self, node);
  }
  for (char name[NAME_MAX + 1]; kept.form != FORM_ABSENT && *path;) {
    path = take_name(path, name);
    node = catalog_add(self, node, name);
    if (!*path) {
      catalog_set(self, node, kept);
    } else if (!kept_is_directory(&node->kept)) { /* a directory that another record of the same moment brings */
      catalog_set(self, node, (struct kept){.form = FORM_DIRECTORY, .mode = 0700});
    }
  }
}

void catalog_mark_stale(struct catalog_node *node) {
  node->stale = true;
  while ((node = node->parent)) {
    node->leads = true;
  }
}

const char *catalog_path(struct arena *arena, const struct catalog_node *node) {
  size_t end = 0;
  for (const struct catalog_node *each = node; each->parent; each = each->parent) {
    end += strlen(each->name) + 1;
  }
  char *path = arena_alloc(arena, end + 1);
  for (const struct catalog_node *each = node; each->parent; each = each->parent) {
    size_t length = strlen(each->name);
    path[--end] = each == node ? '\0' : '/';
    end -= length;
    memcpy(path + end, each->name, length);
  }
  return path;
}

void catalog_each(struct catalog_node *directory, void (*visit)(void *context, struct catalog_node *node),
                  void *context) {
  for (uint32_t i = 0; i < directory->count; i++) {
    visit(context, directory->children[i]);
    catalog_each(directory->children[i], visit, context);
  }
}

/* A directory is followed by its children, and an empty name. */
static void write_node(const struct catalog_node *node, struct buffer *out) {
  kept_write(out, &node->kept);
  number_write(out, node->named);
  for (uint32_t i = 0; i < node->count; i++) {
    if (node->children[i]->kept.form != FORM_ABSENT) {
      string_write(out, node->children[i]->name);
      write_node(node->children[i], out);
    }
  }
  if (kept_is_directory(&node->kept)) {
    string_write(out, "");
  }
}

void catalog_write(const struct catalog *self, struct buffer *out) {
  write_node(self->root, out);
}

static void read_node(struct catalog *self, struct catalog_node *node, struct cursor *in, int depth, size_t length) {
  catalog_set(self, node, kept_read(in));
  node->named = number_read(in);
  in->bad |= depth > DEEPEST_PATH + 1 || length > LONGEST_PATH + 1;
  for (const char *name; kept_is_directory(&node->kept) && *(name = string_read(in));) {
    in->bad |= strchr(name, '/') || text_equal(name, "..") || text_equal(name, ".");
    read_node(self, catalog_add(self, node, name), in, depth + 1, length + 1 + strlen(name));
  }
}

bool catalog_read(struct catalog *self, struct cursor *in) {
  read_node(self, self->root, in, 0, 0);
  return !in->bad && kept_is_directory(&self->root->kept);
}

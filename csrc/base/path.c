#include "base/path.h"

#include "base/text.h"

bool path_contains(const char *directory, const char *path) {
  const char *rest = text_after(path, directory);
  return rest && (*rest == '\0' || *rest == '/' || text_equal(directory, "/"));
}

const char *path_join(struct arena *arena, const char *directory, const char *name) {
  size_t head = text_equal(directory, "/") ? 0 : strlen(directory), tail = strlen(name);
  char *path = arena_alloc(arena, head + tail + 2);
  memcpy(path, directory, head + 1);
  path[head] = '/';
  memcpy(path + head + 1, name, tail + 1);
  return path;
}

const char *path_anchor(struct arena *arena, const char *base, const char *path) {
  return path[0] == '/' ? path : path_join(arena, base, path);
}

const char *path_parent(struct arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash) {
    return ".";
  }
  return slash == path ? "/" : text_slice(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static int weight(char byte) {
  return byte == '\0' ? 0 : byte == '/' ? 1 : (unsigned char)byte + 1;
}

int path_compare(const char *a, const char *b) {
  while (*a && *a == *b) {
    a++;
    b++;
  }
  return weight(*a) - weight(*b);
}

const char *path_simplify(struct arena *arena, const char *path) {
  struct strings names = text_split(arena, path, '/'), kept = {0};
  list_each(name, &names) {
    bool up = text_equal(*name, "..");
    if (up && kept.count > 0 && !text_equal(kept.items[kept.count - 1], "..")) {
      kept.count--;
    } else if (**name && !text_equal(*name, ".") && !(up && path[0] == '/')) {
      list_push(arena, &kept, *name);
    }
  }
  const char *joined = strings_join(arena, &kept, "/");
  return path[0] == '/' ? path_join(arena, "/", joined) : *joined ? joined : ".";
}

const char *path_shorten(struct arena *arena, const char *home, const char *path) {
  return home && home[1] && path_contains(home, path) ? text_format(arena, "~%s", path + strlen(home)) : path;
}

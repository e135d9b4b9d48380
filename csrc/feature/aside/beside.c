#include "feature/aside/beside.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/aside/repositories.h"

enum { LARGEST_LIST = 1 << 20 };

static const char list_format[] = "flemma-sandbox worktrees 1";

/* One that is gone may only have been moved away, to come back with the next command. */
static const long long day = 86400LL * 1000000000;

static struct strings read_list(struct arena *arena, const char *path) {
  struct buffer list = {.arena = arena};
  struct strings pointers = {0};
  bool listed = file_read(path, LARGEST_LIST, &list) && text_equal(buffer_text(&list), list_format);
  for (size_t at = sizeof list_format; listed && at < list.length; at += strlen(list.bytes + at) + 1) {
    list_push(arena, &pointers, list.bytes + at);
  }
  return pointers;
}

static void write_list(struct arena *arena, const char *path, const struct strings *pointers, bool prunes) {
  struct buffer list = {.arena = arena};
  buffer_append(&list, list_format, sizeof list_format);
  list_each(pointer, pointers) {
    if (!prunes || spot_look(spot_at(*pointer)).form != FORM_ABSENT) {
      buffer_append(&list, *pointer, strlen(*pointer) + 1);
    }
  }
  (void)file_replace(arena, path, list.bytes, list.length); /* the next launch tries again */
}

void beside_recall(struct baseline *baseline, struct host *host) {
  struct arena *arena = host->arena;
  const char *path = host_own(host, BASE_STATE,
                              text_format(arena, "repositories/%s.worktrees", digest(arena, baseline->workspace, 32)));
  struct strings pointers = read_list(arena, path);
  size_t remembered = pointers.count;
  list_each(subject, &baseline->subjects) {
    if (is_removable_pointer(subject) && !path_contains(baseline->workspace, subject->path)) {
      strings_add_once(arena, &pointers, subject->path);
    }
  }
  for (size_t i = 0; i < remembered; i++) {
    repositories_watch(baseline, arena, pointers.items[i]);
  }
  bool prunes = remembered > 0 && baseline->launched - changed_at(spot_at(path)) > day;
  if (prunes || pointers.count > remembered) {
    write_list(arena, path, &pointers, prunes);
  }
}

#include "feature/aside/gitlinks.h"

#include "base/digest.h"
#include "host/git_index.h"
#include "os/descriptor.h"

enum { LARGE_INDEX = 128 << 10, LARGEST_LIST = 16 << 20 };

/* Until then, a second write could leave the index's stamp as it is. */
static const long long settling_time = 2000000000;

struct strings gitlinks_of(const struct baseline *baseline, struct arena *arena, const struct version *index) {
  if (index->form != FORM_FILE || index->size < LARGE_INDEX) {
    return git_index_gitlinks(arena, baseline->index);
  }
  const char *path = text_format(arena, "%s/gitlinks/%s", baseline->ours.items[0], digest(arena, baseline->index, 32));
  const char *heading = text_format(arena, "flemma-sandbox gitlinks 1 %llx", index->stamp);
  struct buffer list = {.arena = arena};
  struct strings gitlinks = {0};
  if (file_read(path, LARGEST_LIST, &list) && text_equal(buffer_text(&list), heading)) {
    for (size_t at = strlen(heading) + 1; at < list.length; at += strlen(list.bytes + at) + 1) {
      list_push(arena, &gitlinks, list.bytes + at);
    }
    return gitlinks;
  }
  bool settled = index->changed < clock_nanoseconds() - settling_time;
  gitlinks = git_index_gitlinks(arena, baseline->index);
  list.length = 0;
  buffer_append(&list, heading, strlen(heading) + 1);
  list_each(gitlink, &gitlinks) {
    buffer_append(&list, *gitlink, strlen(*gitlink) + 1);
  }
  if (settled && spot_look(spot_at(baseline->index)).stamp == index->stamp) {
    (void)file_replace(arena, path, list.bytes, list.length); /* or it is read again */
  }
  return gitlinks;
}

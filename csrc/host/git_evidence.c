#include "host/git_evidence.h"

#include "host/git_index.h"

#include <fcntl.h>

enum { MOST_TRIED = 64, SECOND = 1000000000 };

/* git writes the pointer, and then copies its templates. A pointer that a command plants comes after them. */
static bool were_made_together(struct host *host, const struct node *own, const struct node *dot_git) {
  const struct node *template = walk_child(host, own, "description");
  long long delay =
      template->kind == NODE_FILE ? node_stat(template)->stamp.changed - node_stat(dot_git)->stamp.changed : -1;
  return dot_git->kind == NODE_FILE && delay >= 0 && delay < SECOND;
}

/* The number of an inode is used again, so it has to have been this file's when git took it down. */
static bool was_seen(const struct node *file, const struct index_entry *entry) {
  const struct stamp *stamp = &node_stat(file)->stamp;
  if ((unsigned)stamp->inode != entry->inode) {
    return false;
  }
#ifdef STATX_BTIME
  struct statx info;
  if ((unsigned)stamp->device == entry->device &&
      statx(AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &info) == 0 && info.stx_mask & STATX_BTIME) {
    return info.stx_btime.tv_sec * SECOND + info.stx_btime.tv_nsec <= entry->changed;
  }
#endif
  return stamp->changed == entry->changed;
}

bool git_directory_knows(struct host *host, const struct node *own, const struct node *dot_git) {
  if (were_made_together(host, own, dot_git)) {
    return true;
  }
  const char *everything = "";
  struct index_entries entries = git_index_of(host, own, &(struct strings){&everything, 1});
  for (size_t i = 0; i < entries.count; i += 1 + entries.count / MOST_TRIED) {
    struct walk walk = walk_from(host, dot_git->parent, entries.items[i].name);
    if (!walk.error && walk.detours.count == 0 && walk.node->kind == NODE_FILE &&
        node_contains(dot_git->parent, walk.node) && was_seen(walk.node, &entries.items[i])) {
      return true;
    }
  }
  return false;
}

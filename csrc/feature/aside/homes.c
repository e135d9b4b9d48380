#include "feature/aside/homes.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/aside/leftovers.h"
#include "feature/aside/linked_worktrees.h"
#include "feature/aside/running.h"
#include "feature/aside/sharing.h"
#include "feature/aside/store.h"
#include "host/running.h"
#include "os/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HOME_FORMAT = 1, LARGEST_RECORD = 1 << 20, MOST_NAMED = 5 };

/* Among the chats' files, which are hidden from other sandboxes. */
static const char *homes_directory(struct host *host) {
  return host_own(host, BASE_STATE, "conversations/homes");
}

static void note_seeds(const struct plan *plan, struct home *home) {
  struct arena *arena = plan->arena;
  list_each(file, &plan->substitutes) {
    if (!file->writable || !path_contains(home->place, file->path)) {
      continue;
    }
    list_push(arena, &home->seeds, seed_mark(arena, file->path, file->contents));
    const char *real = file_text(arena, file->path, LARGEST_KEPT, NULL);
    if (real && text_equal(real, file->contents) && spot_look(spot_at(file->path)).form == FORM_FILE) {
      list_push(arena, &home->copies,
                text_format(arena, "%s %s", store_fingerprint(arena, spot_at(file->path)), file->path));
    }
  }
  list_each(link, &plan->links) {
    if (path_contains(home->place, link->path)) {
      list_push(arena, &home->seeds, seed_mark(arena, link->path, link->target));
    }
  }
}

/* It is written once it is locked, so that an unlocked one that can be read has been abandoned. */
static bool write_record(struct arena *arena, struct home *home) {
  struct value *record = value_map(arena);
  value_set_number(arena, record, "version", HOME_FORMAT);
  value_set_string(arena, record, "place", home->place);
  value_set_string(arena, record, "workspace", home->workspace);
  value_set(arena, record, "seeds", value_from_strings(arena, home->seeds.items));
  value_set(arena, record, "copies", value_from_strings(arena, home->copies.items));
  const char *text = json_write_exact(arena, record);
  home->lock = open(path_join(arena, home->folder, "record.json"), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return home->lock >= 0 && flock(home->lock, LOCK_EX) == 0 && descriptor_write(home->lock, text, strlen(text));
}

static bool make_parent(struct arena *arena, const struct home *home, const char *path) {
  const char *parent = path_parent(arena, path);
  return !path_contains(home->place, parent) ||
         directory_create(text_format(arena, "%s%s", home->files, parent + strlen(home->place)), 0755);
}

/* A container's engine would make the directories on the way to a mount root's. */
static bool make_ways(const struct plan *plan, const struct home *home) {
  bool made = true;
  list_each(region, &plan->regions) {
    if (region->boundary && !region->missing && region->outer && text_equal(region->outer->node->path, home->place)) {
      made = made && make_parent(plan->arena, home, region->node->path);
    }
  }
  list_each(file, &plan->substitutes) {
    made = made && make_parent(plan->arena, home, file->path);
  }
  return made;
}

bool home_create(const struct plan *plan, const char *place, struct home *home, struct failure *why) {
  struct arena *arena = plan->arena;
  const char *folder = text_format(arena, "%s/%s%llx.%d", homes_directory(plan->host),
                                   running_machine_prefix(plan->host), clock_nanoseconds(), (int)getpid());
  *home = (struct home){place, plan->workspace->path, folder, path_join(arena, folder, "files"), -1};
  note_seeds(plan, home);
  if (directory_create(home->files, 0700) && write_record(arena, home) &&
      (!plan->root.foreign || make_ways(plan, home))) {
    return true;
  }
  fail_errno(why, "cannot create %s", folder);
  descriptor_close(&home->lock);
  (void)tree_remove(folder); /* it holds nothing yet */
  return false;
}

static bool read_record(struct arena *arena, const char *folder, struct home *home) {
  const char *text = file_text(arena, path_join(arena, folder, "record.json"), LARGEST_RECORD, "");
  const struct value *record = NULL;
  if (!json_read(arena, text, &record, NULL, &(struct failure){0}) ||
      value_get_number(record, "version") != HOME_FORMAT) {
    return false;
  }
  *home = (struct home){value_get_string(record, "place"),
                        value_get_string(record, "workspace"),
                        folder,
                        path_join(arena, folder, "files"),
                        -1,
                        value_to_strings(arena, value_get_items(record, "seeds")),
                        value_to_strings(arena, value_get_items(record, "copies"))};
  return home->place && *home->place == '/' && home->workspace;
}

static struct strings find(struct arena *arena, const struct home *home, int root, bool prunes) {
  struct strings paths = leftovers_find(&(struct throwaway){arena, home->place, root, &home->seeds, prunes});
  list_each(path, &paths) {
    *path = path_join(arena, home->place, *path);
  }
  return paths;
}

struct strings home_leftovers(struct arena *arena, const struct home *home) {
  cleanup_fd int root = spot_open_directory(spot_at(home->files));
  return root < 0 ? (struct strings){0} : find(arena, home, root, false);
}

/* Where a restore writes. Outside, a directory on the way may be a link, as dotfile managers arrange. */
static const char *real_place(struct arena *arena, const char *path) {
  char parent[PATH_MAX];
  return realpath(path_parent(arena, path), parent) ? path_join(arena, parent, path_name(path)) : path;
}

const char *home_name_some(struct arena *arena, const char *home, const struct strings *paths) {
  struct strings some = {0};
  for (size_t i = 0; i < paths->count && i < MOST_NAMED; i++) {
    list_push(arena, &some, path_shorten(arena, home, real_place(arena, paths->items[i])));
  }
  const char *named = strings_join(arena, &some, ", ");
  return paths->count > MOST_NAMED ? text_format(arena, "%s and %zu more", named, paths->count - MOST_NAMED) : named;
}

static long keep(struct host *host, const struct home *home, int root, const char *path, bool copies) {
  struct arena *arena = host->arena;
  const char *left = "", *real = real_place(arena, path);
  list_each(copy, &home->copies) {
    size_t length = strcspn(*copy, " ");
    left = (*copy)[length] && text_equal(*copy + length + 1, path) ? text_slice(arena, *copy, length) : left;
  }
  struct tree tree = tree_at(arena, root, false);
  const char *what = text_format(arena, "%s was written in the sandbox's own %s.", real, home->place);
  struct removal removal = {tree_spot(&tree, path + strlen(home->place) + 1), real, home->workspace, what,
                            text_equal(home->place, "/tmp") ? "policy.private_tmp" : "policy.home: a throwaway home"};
  long id = store_keep(host, &removal, left, copies);
  int error = errno;
  tree_forget(&tree);
  errno = error;
  return id;
}

static const char *tell_kept(struct host *host, const struct strings *paths, const struct strings *ids) {
  struct arena *arena = host->arena;
  const char *cure = ids->count > MOST_NAMED
                         ? "flemma-sandbox restore lists them."
                         : text_format(arena, "The user can put that in place with: flemma-sandbox restore %s",
                                       strings_join(arena, ids, " "));
  return text_format(arena, "Written only in the sandbox, and set aside: %s. %s",
                     home_name_some(arena, host_home(host), paths), cure);
}

void home_close(struct host *host, struct home *home, const struct strings *told, struct strings *news) {
  struct arena *arena = host->arena;
  (void)chmod(home->files, 0700); /* a command may have locked us out */
  cleanup_fd int root = spot_open_directory(spot_at(home->files));
  bool complete = root >= 0 || errno == ENOENT;
  struct strings paths = root < 0 ? (struct strings){0} : find(arena, home, root, true), fresh = {0}, ids = {0};
  LIST(long) kept = {0};
  cleanup_fd int lock = paths.count > 0 ? store_lock(host) : -1;
  list_each(path, &paths) {
    long id = keep(host, home, root, *path, false);
    if (!id) {
      complete = false;
      list_push(arena, news,
                text_format(arena, "%s was written only in the sandbox, and cannot be set aside (%s). It is in %s.",
                            *path, strerror(errno), home->files));
      continue;
    }
    list_push(arena, &kept, id);
    worktrees_lock(host, home->workspace, *path);
    if (!strings_contain(told, *path)) {
      list_push(arena, &fresh, *path);
      list_push(arena, &ids, text_format(arena, "%ld", id));
    }
  }
  strings_add(arena, news, fresh.count > 0 ? tell_kept(host, &fresh, &ids) : NULL);
  if (complete && tree_remove(home->files)) { /* the record goes last, so that whatever stays is tried again */
    (void)tree_remove(home->folder);
  }
  descriptor_close(&home->lock);
  descriptor_close(&lock);
  const struct value *records = kept.count > 0 ? store_list(host, 0) : NULL;
  list_each(id, &kept) {
    share_with_previous(host, records, *id);
  }
}

static struct strings folders_here(struct host *host) {
  return directory_paths(host->arena, homes_directory(host), running_machine_prefix(host), "");
}

void homes_recover(struct host *host) {
  struct strings folders = folders_here(host);
  list_each(folder, &folders) {
    struct running claim;
    struct home home;
    if (running_claim(path_join(host->arena, *folder, "record.json"), &claim) &&
        read_record(host->arena, *folder, &home)) {
      struct strings news = {0};
      home_close(host, &home, &(struct strings){0}, &news);
      untold_add(host, home.workspace, &news);
    }
    descriptor_close(&claim.fd);
  }
}

bool homes_copy_open(struct host *host, const char *path, struct failure *why) {
  struct strings folders = folders_here(host);
  cleanup_fd int lock = folders.count > 0 ? store_lock(host) : -1;
  list_each(folder, &folders) {
    struct home home;
    cleanup_fd int root = read_record(host->arena, *folder, &home) ? spot_open_directory(spot_at(home.files)) : -1;
    struct strings paths = root < 0 ? (struct strings){0} : find(host->arena, &home, root, false);
    list_each(written, &paths) {
      const char *real = real_place(host->arena, *written);
      const char *wanted = path_contains(real, path)   ? text_format(host->arena, "%s%s", *written, path + strlen(real))
                           : path_contains(path, real) ? *written
                                                       : NULL;
      /* ENOENT: its sandbox is just closing, or has no such file */
      if (wanted && !keep(host, &home, root, wanted, true) && errno != ENOENT) {
        return fail_errno(why, "cannot copy %s from %s", *written, home.files);
      }
    }
  }
  return true;
}

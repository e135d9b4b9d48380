#include "feature/history/stamps.h"

#include "os/descriptor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_THREADS = 8, FILES_PER_THREAD = 500 };

long long nanoseconds(struct timespec time) {
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

uint64_t stamp_digest(const struct stat *info) {
  const uint64_t facts[] = {info->st_mode, info->st_ino, (uint64_t)nanoseconds(info->st_mtim),
                            (uint64_t)nanoseconds(info->st_ctim)};
  uint64_t stamp = (uint64_t)info->st_size << 16;
  for (size_t i = 0; i < COUNT_OF(facts); i++) {
    stamp = (stamp ^ stamp >> 29 ^ facts[i]) * 0x9e3779b97f4a7c15ULL;
  }
  return stamp | 1;
}

struct work {
  int root;
  const struct pending_directories *directories;
  atomic_size_t next;
};

/* A link that has taken a directory's place is followed here, but nothing behind it has the right stamp. */
static void *compare_some(void *context) {
  struct work *work = context;
  for (size_t at; (at = atomic_fetch_add(&work->next, 1)) < work->directories->count;) {
    struct pending_directory *directory = &work->directories->items[at];
    cleanup_fd int fd = openat(work->root, *directory->path ? directory->path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (uint32_t i = 0; i < directory->node->count; i++) {
      struct catalog_node *file = directory->node->children[i];
      struct stat info;
      if (kept_has_content(&file->kept)) {
        file->stale =
            fstatat(fd, file->name, &info, AT_SYMLINK_NOFOLLOW) != 0 || stamp_digest(&info) != file->kept.stamp;
        directory->differs |= file->stale;
      }
    }
  }
  return NULL;
}

void stamps_compare(int root, const struct pending_directories *directories) {
  struct work work = {root, directories};
  pthread_t threads[MOST_THREADS];
  long files = 0, started = 0;
  list_each(directory, directories) {
    files += directory->node->count;
  }
  while ((started + 1) * FILES_PER_THREAD < files && started + 1 < MOST_THREADS &&
         started + 1 < sysconf(_SC_NPROCESSORS_ONLN) &&
         pthread_create(&threads[started], NULL, compare_some, &work) == 0) {
    started++;
  }
  compare_some(&work);
  while (started > 0) {
    (void)pthread_join(threads[--started], NULL); /* which cannot fail */
  }
}

#include "feature/aside/running.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/aside/user_changes.h"
#include "host/running.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 512 << 20, LOCK_WAIT_MS = 100, UNTOLD_FORMAT = 1 };

static struct strings files_in(struct host *host, const char *folder, const char *prefix) {
  return directory_paths(host->arena, host_own(host, BASE_STATE, folder), prefix, "");
}

/* The names of one workspace sort by age. */
static const char *new_path(struct host *host, const char *folder, const char *workspace) {
  return text_format(host->arena, "%s/%s%016llx.%d", host_own(host, BASE_STATE, folder),
                     running_prefix(host, workspace), clock_nanoseconds(), (int)getpid());
}

struct running running_create(struct host *host, const char *workspace) {
  const int flags = O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC;
  const char *path = new_path(host, RUNNING_FOLDER, workspace);
  struct running running = {path, open(path, flags, 0600)};
  if (running.fd < 0 && errno == ENOENT && directory_create(path_parent(host->arena, path), 0700)) {
    running.fd = open(path, flags, 0600);
  }
  for (int waited = 0; running.fd >= 0 && flock(running.fd, LOCK_EX | LOCK_NB) != 0; waited++) {
    if (errno != EWOULDBLOCK || waited == LOCK_WAIT_MS) {
      running_remove(&running);
    } else {
      (void)poll(NULL, 0, 1); /* another launch is looking whether it has been abandoned */
    }
  }
  return running;
}

void running_save(const struct running *running, struct arena *scratch, struct baseline *baseline) {
  if (running->fd >= 0 && baseline->unsaved) {
    const char *line = text_format(scratch, "\n%s", json_write_exact(scratch, baseline_encode(scratch, baseline)));
    baseline->unsaved = !descriptor_write(running->fd, line, strlen(line));
  }
}

bool running_load(const struct running *running, struct arena *arena, struct baseline *baseline) {
  struct buffer text = {.arena = arena};
  if (running->fd < 0 || lseek(running->fd, 0, SEEK_SET) != 0 || !file_read_from(running->fd, LARGEST_FILE, &text)) {
    return false;
  }
  struct strings lines = text_split(arena, buffer_text(&text), '\n');
  for (size_t i = lines.count; i-- > 0;) {
    const struct value *encoded = NULL;
    if (*lines.items[i] && json_read(arena, lines.items[i], &encoded, NULL, &(struct failure){0})) {
      return baseline_decode(arena, encoded, baseline);
    }
  }
  return false;
}

void running_remove(struct running *running) {
  if (running->fd >= 0) {
    (void)unlink(running->path); /* one that stays is checked once more */
    descriptor_close(&running->fd);
  }
}

struct baselines running_others(struct host *host, const char *workspace) {
  struct strings files = files_in(host, RUNNING_FOLDER, running_prefix(host, workspace));
  struct baselines others = {0};
  list_each(path, &files) {
    cleanup_fd int fd = file_open_regular(*path, O_RDONLY);
    struct baseline baseline;
    if (running_load(&(struct running){*path, fd}, host->arena, &baseline) && !baseline.ended) {
      list_push(host->arena, &others, baseline);
    }
  }
  return others;
}

bool running_any(struct host *host, const char *workspace) {
  return files_in(host, RUNNING_FOLDER, running_prefix(host, workspace)).count > 0;
}

struct strings running_files(struct host *host) {
  return files_in(host, RUNNING_FOLDER, running_machine_prefix(host));
}

bool running_claim(const char *path, struct running *running) {
  struct stat info;
  *running = (struct running){path, file_open_regular(path, O_RDWR | O_APPEND | O_NOFOLLOW)};
  if (running->fd >= 0 &&
      (flock(running->fd, LOCK_EX | LOCK_NB) != 0 || fstat(running->fd, &info) != 0 || info.st_nlink == 0)) {
    descriptor_close(&running->fd);
  }
  return running->fd >= 0;
}

void untold_add(struct host *host, const char *workspace, const struct strings *alarms) {
  struct value *record = value_map(host->arena);
  value_set_number(host->arena, record, "version", UNTOLD_FORMAT);
  value_set(host->arena, record, "alarms", value_from_strings(host->arena, alarms->items));
  const char *text = json_write_exact(host->arena, record);
  if (alarms->count > 0) {
    (void)file_replace(host->arena, new_path(host, "untold", workspace), text, strlen(text)); /* the log has them too */
  }
}

struct strings untold_take(struct host *host, const char *workspace) {
  struct strings files = files_in(host, "untold", running_prefix(host, workspace)), alarms = {0};
  list_each(path, &files) {
    const struct value *record = NULL;
    if (json_read(host->arena, file_text(host->arena, *path, LARGEST_FILE, ""), &record, NULL, &(struct failure){0}) &&
        value_get_number(record, "version") == UNTOLD_FORMAT && unlink(*path) == 0) {
      struct strings earlier = value_to_strings(host->arena, value_get_items(record, "alarms"));
      list_each(alarm, &earlier) {
        list_push(host->arena, &alarms, text_format(host->arena, "From an earlier command: %s", *alarm));
      }
    }
  }
  return alarms;
}

#include "feature/aside/user_changes.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/path.h"
#include "host/running.h"
#include "os/file.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_BASELINE = 64 << 20 };

/* A baseline has each subject as {"path":PATH,"rule":...}. The module reads no JSON, and needs no more than that. */
static bool watches(struct arena *arena, const char *baseline, const char *path) {
  for (; path[1]; path = path_parent(arena, path)) {
    const char *quoted = json_write_exact(arena, value_string(arena, path));
    if (strstr(baseline, text_format(arena, "{\"path\":%s,\"rule\":", quoted))) {
      return true;
    }
  }
  return false;
}

bool user_changes_matter(struct host *host, const char *path) {
  struct strings running = directory_paths(host->arena, host_own(host, BASE_STATE, RUNNING_FOLDER), "", "");
  char real[PATH_MAX];
  list_each(file, &running) {
    if (!path ||
        (realpath(path, real) && watches(host->arena, file_text(host->arena, *file, LARGEST_BASELINE, ""), real))) {
      return true;
    }
  }
  return false;
}

static void write_note(struct host *host, struct value *note, const char *path, const char *suffix) {
  struct arena *arena = host->arena;
  value_set_number(arena, note, "version", USER_CHANGE_FORMAT);
  value_set_string(arena, note, "path", path);
  const char *encoded = json_write_exact(arena, note);
  const char *file =
      text_format(arena, "%s/%s%s", host_own(host, BASE_STATE, USER_CHANGES_FOLDER), digest(arena, path, 32), suffix);
  (void)file_replace(arena, file, encoded, strlen(encoded)); /* without it the change is set aside, and that is said */
}

void user_change_mended(struct host *host, const char *path) {
  struct value *note = value_map(host->arena);
  value_set_boolean(host->arena, note, "mended", true);
  write_note(host, note, path, ".mended");
}

void user_change_record(struct host *host, const char *path, const char *text) {
  struct arena *arena = host->arena;
  char real[PATH_MAX];
  struct stat info;
  path = text && realpath(path, real) ? real : path; /* the editor writes through links */
  if (!user_changes_matter(host, NULL) || lstat(path, &info) != 0) {
    return;
  }
  struct value *note = value_map(arena);
  value_set_number(arena, note, "mode", info.st_mode & 0777);
  value_set_string(arena, note, "text", text);
  write_note(host, note, path, "");
}

#include "feature/aside/store.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/aside/reach.h"
#include "feature/aside/user_changes.h"
#include "os/descriptor.h"
#include "tree/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 1000, LARGEST_RECORD = 1 << 20, DEEPEST = 200 };

static const char *store_path(struct host *host, const char *name) {
  return path_join(host->arena, host_own(host, BASE_STATE, "aside"), name);
}

int store_lock(struct host *host) {
  const char *path = store_path(host, "lock");
  /* Nobody may read it, so no command can open it to hold the lock. */
  int fd =
      directory_create(path_parent(host->arena, path), 0700) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0200) : -1;
  for (int waited = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && waited < LOCK_WAIT_MS;
       waited++) {
    (void)poll(NULL, 0, 1);
  }
  return fd;
}

/* A folder stays when it is restored, so that a number in an old message never comes to mean something else. */
static long last_id(struct host *host) {
  struct directory entries = {0};
  long last = 0;
  (void)directory_list(host->arena, store_path(host, "."), &entries); /* no directory, nothing set aside */
  list_each(entry, &entries) {
    long id = strspn(entry->name, "0123456789") < 10 ? strtol(entry->name, NULL, 10) : 0;
    last = id > last ? id : last;
  }
  return last;
}

static const char *folder_of(struct host *host, long id) {
  return store_path(host, text_format(host->arena, "%ld", id));
}

static const char *new_folder(struct host *host) {
  for (long id = last_id(host) + 1;; id++) {
    const char *folder = folder_of(host, id);
    if (mkdir(folder, 0700) == 0) {
      return folder;
    }
    if (errno != EEXIST) {
      return NULL;
    }
  }
}

static bool copy_tree(struct arena *arena, struct spot from, struct spot to, int depth) {
  from.ours = true;
  struct version version = spot_look(from);
  if (!is_directory(&version)) {
    return version.form == FORM_SPECIAL || spot_copy(from, to, &version, false); /* a pipe or a socket holds nothing */
  }
  cleanup_reach struct reach reach = {arena};
  struct directory entries = {0};
  errno = ELOOP;
  int source = depth < DEEPEST ? reach_into(&reach, from) : -1;
  cleanup_fd int copy = source >= 0 && mkdirat(to.parent, to.name, 0700) == 0 ? spot_open_directory(to) : -1;
  bool copied = copy >= 0 && directory_list_at(arena, source, &entries);
  list_each(entry, &entries) {
    copied =
        copied && copy_tree(arena, (struct spot){source, entry->name}, (struct spot){copy, entry->name}, depth + 1);
  }
  return copied && fchmod(copy, version.mode) == 0;
}

/* `to` is new. */
static bool move(struct arena *arena, struct spot from, struct spot to) {
  struct version version = spot_look(from);
  if (is_directory(&version) && (version.mode & S_IRWXU) != S_IRWXU) {
    (void)spot_set_mode(from, version.mode | S_IRWXU); /* a directory is written to when it changes its parent */
  }
  /* A rename would take a sandbox's mount along. */
  if (has_content(&version) && linkat(from.parent, from.name, to.parent, to.name, 0) == 0) {
    (void)unlinkat(from.parent, from.name, 0); /* what stays has an inert name */
    return true;
  }
  if (renameat(from.parent, from.name, to.parent, to.name) == 0) {
    return true;
  }
  if (errno == EXDEV && copy_tree(arena, from, to, 0)) {
    (void)tree_remove_at(from.parent, from.name); /* what stays has an inert name, or is in the store */
    return true;
  }
  int error = errno;
  (void)tree_remove_at(to.parent, to.name);
  errno = error;
  return false;
}

static struct spot inert_beside(struct arena *arena, struct spot spot) {
  return (struct spot){spot.parent, text_format(arena, INERT_PREFIX "%llx", clock_nanoseconds())};
}

bool original_create(struct spot spot, const struct original *original) {
  if (original->form == FORM_LINK) {
    return symlinkat(original->bytes, spot.parent, spot.name) == 0;
  }
  cleanup_fd int fd = openat(spot.parent, spot.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd >= 0 && descriptor_write(fd, original->bytes, original->length) && fchmod(fd, original->mode) == 0) {
    return true;
  }
  if (fd >= 0) {
    (void)unlinkat(spot.parent, spot.name, 0);
  }
  return false;
}

/* An exchange leaves no moment in which git would find its config missing. Not every file system has it. */
static bool displace(struct arena *arena, const struct removal *removal, struct spot inert, bool *replaced) {
  struct spot spot = removal->spot;
  if (removal->replacement && original_create(inert, removal->replacement)) {
    const struct cover *cover = removal->cover;
    const char *path = path_join(arena, path_parent(arena, removal->path), inert.name);
    (void)(cover && cover->apply(cover->context, path)); /* or it is covered once it has its name */
    if ((*replaced = names_exchange(inert.parent, inert.name, spot.parent, spot.name))) {
      return true;
    }
    (void)tree_remove_at(inert.parent, inert.name);
  }
  bool moved = renameat(spot.parent, spot.name, inert.parent, inert.name) == 0;
  *replaced = moved && removal->replacement && original_create(spot, removal->replacement);
  return moved;
}

const char *store_fingerprint(struct arena *arena, struct spot spot) {
  struct version version = spot_sum(spot, spot_look(spot));
  return version.form == FORM_ABSENT ? "" : text_format(arena, "%c%llx", version.form, version.sum);
}

static bool write_record(struct host *host, const char *folder, const struct removal *removal, const char *left) {
  struct arena *arena = host->arena;
  struct value *record = value_map(arena);
  long long now = clock_nanoseconds();
  char time[32] = "";
  struct tm parts;
  if (gmtime_r(&(time_t){now / 1000000000}, &parts)) {
    (void)strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%SZ", &parts);
  }
  value_set_number(arena, record, "version", STORE_FORMAT);
  value_set_string(arena, record, "time", time);
  value_set_string(arena, record, "nanoseconds", text_format(arena, "%lld", now));
  value_set_number(arena, record, "process", getpid());
  value_set_string(arena, record, "path", removal->path);
  value_set_string(arena, record, "workspace", removal->workspace);
  value_set_string(arena, record, "rule", removal->rule);
  value_set_string(arena, record, "what", removal->what);
  value_set_string(arena, record, "left", left);
  const char *text = json_write_exact(arena, record);
  return file_replace(arena, path_join(arena, folder, "record.json"), text, strlen(text));
}

bool store_gives_back(const struct host *host, const char *path) {
  return host->agent_local && host->agent_local_list && text_equal(host->agent_local, path);
}

/* The names sort by age. If this fails, the file is still set aside and reported. */
static void list_for_agent(struct host *host, const char *folder) {
  const char *link = text_format(host->arena, "%s/%020lld", host->agent_local_list, clock_nanoseconds());
  (void)(directory_create(host->agent_local_list, 0700) && symlink(path_join(host->arena, folder, "content"), link));
}

bool store_put(struct host *host, const struct removal *removal, struct failure *why) {
  struct arena *arena = host->arena;
  struct spot inert = inert_beside(arena, removal->spot);
  bool replaced = false;
  if (!displace(arena, removal, inert, &replaced)) {
    return errno == ENOENT ||
           fail_errno(why,
                      "%s would take effect outside the sandbox (%s). Look at it now, since it cannot be set aside",
                      removal->path, removal->rule);
  }
  const char *folder = new_folder(host);
  const char *left = removal->replacement ? store_fingerprint(arena, removal->spot) : "";
  bool stored = folder && write_record(host, folder, removal, left) &&
                move(arena, inert, spot_at(path_join(arena, folder, "content")));
  if (!stored) {
    fail_errno(
        why, "%s would take effect outside the sandbox (%s). It has been renamed to %s, since it cannot be moved to %s",
        removal->path, removal->rule, inert.name, host_own(host, BASE_STATE, "aside"));
    (void)(folder && unlink(path_join(arena, folder, "record.json")));
  }
  if (stored && !removal->replacement && store_gives_back(host, removal->path)) {
    list_for_agent(host, folder);
  }
  if (removal->replacement && !replaced) {
    return fail(why, "%s%sWhat belongs in %s could not be written; is the disk full?", stored ? "" : why->message,
                stored ? "" : ". ", removal->path);
  }
  return stored;
}

long store_keep(struct host *host, const struct removal *removal, const char *left, bool copies) {
  struct arena *arena = host->arena;
  const char *folder = new_folder(host);
  if (!folder || !write_record(host, folder, removal, left)) {
    return 0;
  }
  struct spot content = spot_at(path_join(arena, folder, "content"));
  if (copies ? copy_tree(arena, removal->spot, content, 0) : move(arena, removal->spot, content)) {
    return strtol(path_name(folder), NULL, 10);
  }
  int error = errno;
  (void)unlink(path_join(arena, folder, "record.json"));
  (void)tree_remove(content.name);
  errno = error;
  return 0;
}

static struct value *read_record(struct host *host, long id) {
  struct arena *arena = host->arena;
  const char *folder = folder_of(host, id);
  const char *text = file_text(arena, path_join(arena, folder, "record.json"), LARGEST_RECORD, "");
  const struct value *read = NULL;
  if (!json_read(arena, text, &read, NULL, &(struct failure){0}) || value_get_number(read, "version") != STORE_FORMAT) {
    return NULL;
  }
  for (const char *const *key = WORDS("time", "nanoseconds", "path", "workspace", "rule", "what", "left"); *key;
       key++) {
    if (!value_get_string(read, *key)) {
      return NULL;
    }
  }
  struct value *record = value_copy(arena, read);
  value_set_number(arena, record, "id", (double)id);
  value_set_string(arena, record, "kept", path_join(arena, folder, "content"));
  return *value_get_string(record, "path") == '/' ? record : NULL;
}

struct value *store_list(struct host *host, long long since) {
  const long long coarsest_tick = 2000000000;
  struct value *newest_first = value_list(host->arena), *records = value_list(host->arena);
  bool any = changed_at(spot_at(store_path(host, "."))) > since - coarsest_tick;
  for (long id = any ? last_id(host) : 0; id > 0; id--) {
    const struct value *record = read_record(host, id);
    if (record && strtoll(value_get_string(record, "nanoseconds"), NULL, 10) < since) {
      break;
    }
    if (record) {
      value_append(host->arena, newest_first, record);
    }
  }
  for (size_t i = newest_first->count; i-- > 0;) {
    value_append(host->arena, records, newest_first->items[i].value);
  }
  return records;
}

static bool place(struct arena *arena, struct spot kept, struct spot spot, bool replaces) {
  struct spot inert = inert_beside(arena, spot);
  struct version version = spot_look(kept);
  bool placed = copy_tree(arena, kept, inert, 0);
  if (placed && !replaces && version.form == FORM_FILE &&
      linkat(inert.parent, inert.name, spot.parent, spot.name, 0) != 0 && errno == EEXIST) {
    placed = false; /* a rename would replace what has come since we looked */
  }
  placed = placed && (version.form == FORM_SPECIAL || renameat(inert.parent, inert.name, spot.parent, spot.name) == 0);
  int error = errno;
  (void)tree_remove_at(inert.parent, inert.name);
  errno = error;
  return placed;
}

struct restoring {
  struct host *host;
  const char *kept, *left; /* as in the record */
  bool acts;               /* else it only looks for what is in the way */
  struct failure *why;
};

/* A directory that is there again is added to, since a command may have made one in several goes. */
static bool restore_tree(const struct restoring *self, struct spot kept, struct spot spot, const char *path) {
  struct arena *arena = self->host->arena;
  kept.ours = true;
  struct version ours = spot_look(kept), theirs = spot_look(spot);
  if (is_directory(&ours) && is_directory(&theirs)) {
    cleanup_reach struct reach reach = {arena};
    struct directory entries = {0};
    int from = reach_into(&reach, kept);
    cleanup_fd int to = spot_open_directory(spot);
    bool restored = (from >= 0 && to >= 0 && directory_list_at(arena, from, &entries)) ||
                    fail_errno(self->why, "cannot restore %s from %s", path, self->kept);
    list_each(entry, &entries) {
      restored = restored && restore_tree(self, (struct spot){from, entry->name}, (struct spot){to, entry->name},
                                          path_join(arena, path, entry->name));
    }
    return restored;
  }
  const char *now = store_fingerprint(arena, spot);
  if (*now && !text_equal(now, self->left) && !text_equal(now, store_fingerprint(arena, kept))) {
    return fail(self->why,
                "%s has changed since, and is left as it is. Move it away and try again, or take what you need from %s",
                path, self->kept);
  }
  if (!self->acts) {
    return true;
  }
  if (!place(arena, kept, spot, *now)) {
    return fail_errno(self->why, "cannot restore %s from %s", path, self->kept);
  }
  user_change_record(self->host, path, NULL);
  return true;
}

bool store_discard(struct host *host, const struct value *record) {
  const char *kept = value_get_string(record, "kept");
  return unlink(path_join(host->arena, path_parent(host->arena, kept), "record.json")) == 0 && tree_remove(kept);
}

bool store_restore(struct host *host, const struct value *record, struct failure *why) {
  struct arena *arena = host->arena;
  const char *path = value_get_string(record, "path"), *kept = value_get_string(record, "kept");
  cleanup_fd int lock = store_lock(host);
  if (lock < 0) {
    return fail_errno(why, "only you can restore, from outside the sandbox: cannot write in %s", store_path(host, ""));
  }
  cleanup_reach struct reach reach = {arena};
  struct spot spot = reach_path(&reach, path, true);
  if (reach.link) {
    return fail(why, "%s is a link now, so %s has not been restored; it is kept in %s", reach.link, path, kept);
  }
  struct restoring look = {host, kept, value_get_string(record, "left"), false, why}, act = look;
  act.acts = true;
  if (!restore_tree(&look, spot_at(kept), spot, path) || !restore_tree(&act, spot_at(kept), spot, path)) {
    return false;
  }
  return store_discard(host, record) || fail_errno(why, "%s has been restored, but %s cannot be removed", path, kept);
}

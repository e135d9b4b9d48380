#include "host/conversation.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

const char *machine_directory(struct host *host, const char *folder) {
  char machine[256] = "";
  struct stat processes = {0};
  (void)gethostname(machine, sizeof machine - 1);
  (void)stat("/proc/self/ns/pid", &processes);
  return host_own(host, BASE_STATE,
                  text_format(host->arena, "%s/%s-%lx", folder, path_name(machine), (unsigned long)processes.st_ino));
}

/* The id is "PID/BUFFER", or "PID" for all of an editor's. */
static bool is_id(const char *id) {
  return id && *id >= '1' && *id <= '9' && !id[strspn(id, "0123456789/")];
}

const char *conversation_file(struct host *host, const char *id, const char *name) {
  return is_id(id) ? text_format(host->arena, "%s/%s/%s", machine_directory(host, "conversations"), id, name) : NULL;
}

const char *conversation_path(struct host *host, const char *name) {
  return conversation_file(host, host->conversation, name);
}

static const char *link_to(struct host *host, const char *path) {
  return text_format(host->arena, "/tmp/flemma-%s", digest(host->arena, path_simplify(host->arena, path), 12));
}

const char *conversation_short_name(struct host *host, const char *path) {
  const char *link = link_to(host, path);
  struct stat info;
  bool ours =
      symlink(path, link) == 0 || (lstat(link, &info) == 0 && S_ISLNK(info.st_mode) && info.st_uid == geteuid());
  return ours ? link : path;
}

/* Takes a buffer's directory or an editor's. */
static bool remove_with_links(struct host *host, const char *directory) {
  struct directory buffers = {0};
  if (!directory_list(host->arena, directory, &buffers) && errno == ENOENT) {
    return true;
  }
  unlink(link_to(host, path_join(host->arena, directory, "tmp")));
  list_each(buffer, &buffers) {
    unlink(link_to(host, text_format(host->arena, "%s/%s/tmp", directory, buffer->name)));
  }
  return tree_remove(directory);
}

static void sweep(struct host *host) {
  const char *directory = machine_directory(host, "conversations");
  struct directory editors = {0};
  (void)directory_list(host->arena, directory, &editors);
  list_each(editor, &editors) {
    if (is_id(editor->name) && process_is_gone(editor->name)) {
      (void)remove_with_links(host, path_join(host->arena, directory, editor->name)); /* or by the next sweep */
    }
  }
}

bool conversation_create(struct host *host, const char *path, struct failure *why) {
  /* A command can take away the rights to its own /tmp, and the next one should not pay for that. */
  if (chmod(path, 0700) == 0) {
    return true;
  }
  sweep(host);
  return directory_create(path, 0700) || fail_errno(why, "cannot create %s", path);
}

void conversation_clear_way(struct arena *arena, const char *directory, const char *relative) {
  struct strings names = text_split(arena, relative + (*relative == '/'), '/');
  struct stat info;
  for (size_t i = 0; i < names.count; i++) {
    directory = path_join(arena, directory, names.items[i]);
    bool found = lstat(directory, &info) == 0;
    if (found && S_ISDIR(info.st_mode)) {
      (void)chmod(directory, info.st_mode | S_IRWXU);
      continue;
    }
    /* A plain file at the end may be a mount point that another command still needs. */
    if (found && (!S_ISREG(info.st_mode) || i + 1 < names.count)) {
      (void)unlink(directory); /* if it stays, the backend has the last word */
    }
    return;
  }
}

bool conversation_end(struct host *host, struct failure *why) {
  const char *path = conversation_path(host, "");
  return !path || remove_with_links(host, path) || fail_errno(why, "cannot remove %s", path);
}

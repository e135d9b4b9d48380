#include "feature/agent/config/store.h"

#include "base/json.h"
#include "base/path.h"
#include "config/document.h"
#include "config/json_read.h"
#include "feature/agent/config/reconcile.h"
#include "feature/agent/config/state_file.h"
#include "feature/agent/credentials/sealing.h"
#include "os/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RECORD_VERSION = 1, LARGEST_RECORD = 256 << 20 };

struct store {
  struct agent_config *config;
  struct arena *arena;
  const char *state;
  int root;
};

static const char *full_path(const struct store *self, const char *name) {
  return path_join(self->arena, self->state, name);
}

/* Nothing of the agent's is overwritten: it moves to the first free NAME.kept-N. */
static bool keep(struct store *self, int parent, const char *name, const char *reason) {
  const char *kept = NULL;
  struct stat status;
  for (unsigned n = 1; !kept || fstatat(parent, kept, &status, AT_SYMLINK_NOFOLLOW) == 0; n++) {
    kept = text_format(self->arena, "%s.kept-%u", path_name(name), n);
  }
  if (renameat(parent, path_name(name), parent, kept) != 0) {
    return false;
  }
  list_push(self->arena, &self->config->warnings,
            text_format(self->arena, "%s's %s %s; what it had is in %s%s", self->config->admission->agent.name, name,
                        reason, full_path(self, name), kept + strlen(path_name(name))));
  return true;
}

static const char *link_target(struct store *self, int parent, const char *name) {
  char target[PATH_MAX];
  ssize_t length = readlinkat(parent, path_name(name), target, sizeof target);
  return length > 0 ? text_slice(self->arena, target, (size_t)length) : NULL;
}

/* Release 0.1.0 linked the user's whole directories, and some files. */
static bool is_link_to_original(struct store *self, int parent, const char *name) {
  const struct agent_config *config = self->config;
  const char *target = config->originals ? link_target(self, parent, name) : NULL;
  return target &&
         text_equal(target, walk_path(config->plan->host, path_join(self->arena, config->originals, name)).node->path);
}

static bool clear(struct store *self, int parent, const char *name, const char *reason) {
  return is_link_to_original(self, parent, name) ? unlinkat(parent, path_name(name), 0) == 0
                                                 : keep(self, parent, name, reason);
}

static int open_directory(struct store *self, int parent, const char *name, bool create) {
  const char *last = path_name(name);
  struct stat status;
  bool found = fstatat(parent, last, &status, AT_SYMLINK_NOFOLLOW) == 0;
  if (found && S_ISDIR(status.st_mode)) {
    if ((status.st_mode & S_IRWXU) != S_IRWXU) {
      (void)fchmodat(parent, last, 0700, AT_SYMLINK_NOFOLLOW); /* opening it has the last word */
    }
  } else if (!create || (found && !clear(self, parent, name, "was not a directory")) ||
             (mkdirat(parent, last, 0700) != 0 && errno != EEXIST)) {
    return -1;
  }
  return openat(parent, last, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_parent(struct store *self, const char *name, bool create) {
  int directory = fcntl(self->root, F_DUPFD_CLOEXEC, 0);
  for (const char *slash = strchr(name, '/'); slash && directory >= 0; slash = strchr(slash + 1, '/')) {
    cleanup_fd int parent = directory;
    directory = open_directory(self, parent, text_slice(self->arena, name, (size_t)(slash - name)), create);
  }
  return directory;
}

static bool update_file(struct store *self, const struct generated_file *file) {
  const char *name = file->name, *last = value_get_string(self->config->last, name);
  cleanup_fd int parent = open_parent(self, name, true);
  if (parent < 0) {
    return false;
  }
  const char *agents = state_read(self->arena, parent, name);
  if (!agents && errno != ENOENT && !clear(self, parent, name, "was not a readable text, so it was made afresh")) {
    return false;
  }
  if (!last || !text_equal(last, file->text)) {
    strings_extend(self->arena, &self->config->warnings, file->omissions.items);
  }
  struct reconciled result = agents ? reconcile(self->config, file, last, agents) : (struct reconciled){file->text};
  return (agents && text_equal(agents, result.text)) ||
         ((!result.loss || keep(self, parent, name, result.loss)) && state_write(parent, name, result.text, false));
}

/* The user has no such file any more, so only what the agent added stays. */
static bool withdraw_file(struct store *self, const char *name, const char *last) {
  cleanup_fd int parent = open_parent(self, name, false);
  const char *agents = parent >= 0 ? state_read(self->arena, parent, name) : NULL;
  if (agents && text_equal(agents, last)) {
    return unlinkat(parent, path_name(name), 0) == 0;
  }
  return !agents || update_file(self, &(struct generated_file){name, document_is_json(name) ? "{}" : ""});
}

/* Whatever else has the name is the agent's own, and stays. */
static bool update_link(struct store *self, const char *name, const char *last, const char *target) {
  cleanup_fd int parent = open_parent(self, name, target);
  if (parent < 0) {
    return !target;
  }
  if (!last) {
    (void)unlinkat(parent, path_name(name), AT_REMOVEDIR); /* if it is empty, as one that held our links is */
  }
  const char *now = last && !(target && text_equal(last, target)) ? link_target(self, parent, name) : NULL;
  return (!now || !text_equal(now, last) || unlinkat(parent, path_name(name), 0) == 0) &&
         (!target || symlinkat(target, parent, path_name(name)) == 0 || errno == EEXIST);
}

static bool cannot_update(struct store *self, const char *name) {
  fail_errno(self->config->why, "cannot update %s", full_path(self, name));
  return fail(self->config->why, "%s; remove it, or start afresh with `flemma-sandbox agent %s --reset`",
              self->config->why->message, self->config->admission->agent.name);
}

static bool apply(struct store *self, const struct value *record) {
  struct agent_config *config = self->config;
  const struct value *last_links = value_get_items(record, "links");
  list_each(link, last_links) {
    if (!value_get(config->links, link->key) && !update_link(self, link->key, link->value->string, NULL)) {
      return cannot_update(self, link->key);
    }
  }
  list_each(file, value_get_items(record, "files")) {
    if (!config_file(config, file->key) && !withdraw_file(self, file->key, file->value->string)) {
      return cannot_update(self, file->key);
    }
  }
  list_each(file, &config->files) {
    if (!update_file(self, file)) {
      return cannot_update(self, file->name);
    }
  }
  list_each(link, config->links) {
    if (!update_link(self, link->key, value_get_string(last_links, link->key), link->value->string)) {
      return cannot_update(self, link->key);
    }
  }
  return true;
}

static bool is_map_of_texts(const struct value *value) {
  bool valid = value && value->type == VALUE_MAP;
  for (size_t i = 0; valid && i < value->count; i++) {
    valid = value->items[i].value->type == VALUE_STRING;
  }
  return valid;
}

/* Without one, nothing of the agent's counts as removed, and nothing of it is lost. */
static const struct value *read_record(struct arena *arena, const char *text) {
  const struct value *record = NULL;
  bool valid = json_read(arena, text, &record, &(struct json_options){.verbatim = true}, &(struct failure){0}) &&
               value_get_number(record, "version") == RECORD_VERSION && is_map_of_texts(value_get(record, "files")) &&
               is_map_of_texts(value_get(record, "links"));
  return valid ? record : NULL;
}

static const char *new_record(const struct store *self) {
  struct value *record = value_map(self->arena), *files = value_map(self->arena);
  list_each(file, &self->config->files) {
    value_set_string(self->arena, files, file->name, file->text);
  }
  value_set_number(self->arena, record, "version", RECORD_VERSION);
  value_set(self->arena, record, "files", files);
  value_set(self->arena, record, "links", self->config->links);
  return json_write_exact(self->arena, record);
}

/* On the record's directory, which no agent can open and so hold. */
static int take_lock(const char *directory) {
  int fd = directory_create(directory, 0700) ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  while (fd >= 0 && flock(fd, LOCK_EX) != 0 && errno == EINTR) { /* a file system without locks still works */
  }
  return fd;
}

bool store_update(struct agent_config *config, const char *state, bool (*generate)(struct agent_config *config)) {
  struct arena *arena = config->plan->arena;
  const char *path = agent_record(config->plan->host, config->admission);
  cleanup_fd int lock = take_lock(path_parent(arena, path));
  bool reachable = lock >= 0 && directory_create(state, 0700) && chmod(state, 0700) == 0;
  cleanup_fd int root = reachable ? open(state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
  if (root < 0) {
    return fail_errno(config->why, "cannot open %s", lock < 0 ? path_parent(arena, path) : state);
  }
  struct store self = {config, arena, state, root};
  const char *old = file_text(arena, path, LARGEST_RECORD, "");
  const struct value *record = read_record(arena, old);
  config->last = value_get(record, "files");
  if (!generate(config) || !sealing_update(config, root) || !apply(&self, record)) {
    return false;
  }
  const char *text = new_record(&self);
  return text_equal(text, old) || file_replace(arena, path, text, strlen(text)) ||
         fail_errno(config->why, "cannot write %s", path);
}

#include "feature/git/copy.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/git/held.h"
#include "feature/git/lockfile.h"
#include "feature/git/open_paths.h"
#include "host/git_settings.h"
#include "host/git_sources.h"
#include "os/descriptor.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 300, LOCK_RETRY_MS = 5 };

/* Two changes within one tick of the kernel's clock can leave the same stamp. */
static const long long tick = 20000000, coarse_tick = 3000000000, second = 1000000000;

struct config_copy copy_describe(struct arena *arena, const char *launch, const struct node *file,
                                 const struct git_copy *copy) {
  const struct stamp *directory = &node_stat(file->parent)->stamp;
  bool linked = file->parent != copy->common;
  const char *name =
      linked ? text_format(arena, "worktree-%s", digest(arena, file->parent->name, 16)) : text_copy(arena, file->name);
  const char *identity = text_format(arena, "%lld %s", directory->inode, file->path);
  return (struct config_copy){text_copy(arena, file->path),
                              text_copy(arena, copy->worktree->path),
                              (dev_t)directory->device,
                              (ino_t)directory->inode,
                              path_join(arena, launch, digest(arena, copy->common->path, 16)),
                              name,
                              text_format(arena, "%s" COPY_CARRIER "/%s", linked ? "../../" : "", name),
                              text_format(arena, "%s/%s.base", launch, digest(arena, identity, 16))};
}

/* Fails if the name has come to lead somewhere else. */
static int open_real_directory(struct arena *scratch, const struct config_copy *copy) {
  int fd = open(path_parent(scratch, copy->path), O_PATH | O_DIRECTORY | O_CLOEXEC);
  struct stat info;
  if (fd >= 0 && (fstat(fd, &info) != 0 || info.st_dev != copy->device || info.st_ino != copy->inode)) {
    descriptor_close(&fd);
    errno = ENOENT;
  }
  return fd;
}

static int open_folder(const struct config_copy *copy) {
  (void)chmod(copy->folder, 0700); /* a command can take that away; if it cannot be given back, the next step fails */
  return open(copy->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool has_setting(const struct git_settings *settings, const struct git_setting *wanted) {
  list_each(setting, settings) {
    if (text_equal(setting->name, wanted->name) && values_same(setting->value, wanted->value)) {
      return true;
    }
  }
  return false;
}

/* What commands get to see of the real file: no secret, but those that they have put in the copy themselves. */
static struct buffer shown_part(struct arena *arena, const struct plan *plan, struct buffer real, const char *own) {
  if (!policy_flag(plan->policy, KEY_GUARD_SECRETS)) {
    return real;
  }
  struct git_settings all = git_settings_parse(arena, buffer_text(&real)), known = git_settings_parse(arena, own);
  struct git_settings kept = {0};
  bool changed = false;
  list_each(setting, &all) {
    struct git_settings one = {setting, 1}, bare = one;
    if (git_settings_redact(arena, &bare) && !has_setting(&known, setting)) {
      changed = true;
      one = bare;
    }
    list_each(rest, &one) {
      list_push(arena, &kept, *rest);
    }
  }
  if (!changed && !git_remarks_hold_secret(arena, buffer_text(&real))) {
    return real;
  }
  struct buffer shown = {.arena = arena};
  buffer_add(&shown, git_settings_text(arena, &kept));
  return shown;
}

bool copy_create(struct arena *scratch, const struct plan *plan, struct config_copy *copy) {
  cleanup_fd int directory = open_real_directory(scratch, copy);
  struct spot real = {directory, path_name(copy->path)};
  struct buffer text = {.arena = scratch};
  if (directory < 0 || !spot_read(real, FORM_FILE, LARGEST_CONFIG, &text) || !directory_create(copy->folder, 0700)) {
    return false;
  }
  text = shown_part(scratch, plan, text, "");
  cleanup_fd int folder = open(copy->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
  return folder >= 0 &&
         spot_create((struct spot){folder, copy->name}, buffer_text(&text), text.length, spot_look(real).mode) &&
         spot_create((struct spot){AT_FDCWD, copy->base}, buffer_text(&text), text.length, 0600);
}

struct sync {
  struct arena *arena;
  const struct plan *plan;
  struct config_copy *copy;
  enum moment moment;
  struct spot real, own;
  struct buffer base_text, own_text, real_text;
  struct merge merge;
  struct strings notes;
  bool waited; /* for the lock, as an earlier call ended */
};

static struct buffer buffer_of(struct arena *arena, const char *text) {
  struct buffer buffer = {.arena = arena};
  buffer_add(&buffer, text);
  return buffer;
}

static void set_base(struct sync *self, struct buffer text) {
  if (!buffers_equal(&self->base_text, &text)) { /* with an old one, the same changes are found to be there already */
    (void)file_publish(self->arena, self->copy->base, buffer_text(&text), text.length, 0600);
  }
  self->base_text = text;
}

static bool read_real(struct sync *self) {
  self->real_text = (struct buffer){.arena = self->arena};
  return self->real.parent >= 0 && spot_read(self->real, FORM_FILE, LARGEST_CONFIG, &self->real_text);
}

/* On failure errno says whether it is worth another try. */
static bool try_to_carry(struct sync *self) {
  struct whereabouts whereabouts = {self->plan, self->arena, self->copy->worktree};
  struct setting_place place = {path_parent(self->arena, self->copy->path), self->plan->workspace->path, path_is_open,
                                &whereabouts};
  if (!read_real(self)) {
    return false;
  }
  self->merge = merge_copy(self->arena, &place, &self->base_text, &self->own_text, &self->real_text);
  if (self->merge.trouble) {
    return true;
  }
  struct buffer merged = buffer_of(self->arena, self->merge.real);
  if (merged.length > LARGEST_CONFIG) {
    errno = EFBIG;
    return false;
  }
  if (!buffers_equal(&merged, &self->real_text) &&
      !(git_sources_mark(self->arena, self->plan->host, place.directory, false, buffer_text(&self->real_text),
                         self->merge.real) &&
        lockfile_replace(self->arena, self->real, &self->real_text, self->merge.real, true))) {
    return false;
  }
  self->real_text = merged;
  set_base(self, buffer_of(self->arena, self->merge.base));
  return true;
}

static void carry_back(struct sync *self) {
  struct config_copy *copy = self->copy;
  long long deadline = clock_milliseconds() + (self->moment == MOMENT_RESULT && !self->waited ? LOCK_WAIT_MS : 0);
  while (!try_to_carry(self)) {
    bool passing = errno == EEXIST || errno == ESTALE || errno == EWOULDBLOCK;
    if (!passing || clock_milliseconds() >= deadline) {
      copy->waits = passing;
      self->merge = (struct merge){passing ? "its lock file is in the way. They will be, by a later command, once the "
                                             "git that made it has ended or the user has removed it"
                                           : text_copy(self->arena, strerror(errno))};
      return;
    }
    usleep(LOCK_RETRY_MS * 1000);
  }
}

/* `git init` tries out modes on the config. It looks at the link and changes the copy, and so concludes that there are
 * none. The mode that it leaves gives it away. */
static void undo_mode_probe(struct sync *self, unsigned mode) {
  static const char name[] = "core.filemode";
  if (mode != (0777 ^ S_IXUSR)) {
    return;
  }
  struct document own = document_parse(self->arena, &self->own_text),
                  base = document_parse(self->arena, &self->base_text);
  struct values now = document_get(&own, name), before = document_get(&base, name);
  if (!own.whole || values_equal(&now, &before) || !values_contain(&now, "false")) {
    return;
  }
  document_set(&own, name, "filemode", &before);
  const char *text = document_text(&own);
  if (!text) {
    return;
  }
  if (lockfile_replace(self->arena, self->own, &self->own_text, text, false)) {
    (void)spot_set_mode(self->own, spot_look(self->real).mode); /* or the next look finds nothing to undo */
  }
  self->own_text = buffer_of(self->arena, text);
  list_push(self->arena, &self->notes,
            "In the sandbox, `git init` switches an existing repository's core.fileMode off for a moment. That has "
            "been undone; `git status` shows any executable file that was added meanwhile and has to be added again.");
}

static void tell(struct sync *self) {
  struct arena *arena = self->arena;
  const char *path = text_inert(arena, self->copy->path, strlen(self->copy->path));
  bool final = self->moment != MOMENT_BUSY;
  struct changes told = {0};
  list_each(change, &self->merge.held) {
    if (final || change->objection == OBJECTION_OVERRULED) { /* the others are found again, unless they are undone */
      list_push(arena, &told, *change);
    }
  }
  strings_extend(arena, &self->notes, held_describe(arena, self->copy->path, &told).items);
  if (final && self->merge.trouble) {
    list_push(arena, &self->notes,
              text_format(arena, "The changes to %s were not saved: %s.", path, self->merge.trouble));
  } else if (final && self->merge.drops_comments) {
    list_push(arena, &self->notes, text_format(arena, "The comments added to %s were not saved.", path));
  }
}

/* Whatever a command has left there goes, a lock included. */
static bool start_afresh(struct sync *self) {
  return tree_remove_at(self->own.parent, text_format(self->arena, "%s.lock", self->own.name)) &&
         tree_remove_at(self->own.parent, self->own.name) &&
         spot_create(self->own, buffer_text(&self->real_text), self->real_text.length, spot_look(self->real).mode);
}

/* Returns whether the copy now has all that the real file has. */
static bool carry_forth(struct sync *self) {
  self->real_text = shown_part(self->arena, self->plan, self->real_text, buffer_text(&self->own_text));
  if (self->moment == MOMENT_IDLE) {
    if (!buffers_equal(&self->own_text, &self->real_text) || self->merge.trouble) {
      self->copy->differs = !start_afresh(self);
    }
    if (self->copy->differs) {
      return false;
    }
  } else if (!buffers_equal(&self->base_text, &self->real_text) &&
             (self->merge.trouble ||
              !lockfile_replace(self->arena, self->own, &self->own_text,
                                merge_held(self->arena, &self->real_text, &self->merge.held), false))) {
    return false;
  }
  set_base(self, self->real_text);
  return true;
}

static bool is_recent(const struct version *version, long long now) {
  return now - version->changed < (version->changed % second ? tick : coarse_tick) && version->changed <= now;
}

struct strings copy_sync(struct arena *scratch, const struct plan *plan, struct config_copy *copy, enum moment moment) {
  long long now = clock_nanoseconds();
  /* An absolute name makes no use of the descriptor. */
  struct version real = spot_look((struct spot){STDIN_FILENO, copy->path}),
                 own = spot_look((struct spot){STDIN_FILENO, path_join(scratch, copy->folder, copy->name)});
  unsigned long long stamps = (real.stamp ^ own.stamp) | 1;
  if (moment == MOMENT_BUSY ? stamps == copy->seen : stamps == copy->seen && !copy->differs) {
    return (struct strings){0};
  }
  cleanup_fd int directory = open_real_directory(scratch, copy), folder = open_folder(copy);
  struct sync self = {scratch,
                      plan,
                      copy,
                      moment,
                      {directory, path_name(copy->path)},
                      {folder, copy->name, true},
                      .base_text.arena = scratch,
                      .own_text.arena = scratch};
  if (!file_read(copy->base, LARGEST_CONFIG, &self.base_text)) {
    return self.notes;
  }
  bool readable = spot_read(self.own, FORM_FILE, LARGEST_CONFIG, &self.own_text);
  if (moment == MOMENT_ABANDONED && readable && self.own_text.length == 0) { /* as a power cut leaves a new file */
    return self.notes;
  }
  bool changed = !readable || !buffers_equal(&self.own_text, &self.base_text);
  if (moment == MOMENT_BUSY && changed && is_recent(&own, now)) {
    return self.notes;
  }
  self.waited = copy->waits && copy->told_of_lock;
  copy->waits = false;
  if (!readable && own.form != FORM_ABSENT) { /* one that was deleted, as by rm -rf .git, has no changes to lose */
    self.merge.trouble = "the command left no file of a usual size there";
  } else if (readable && changed) {
    undo_mode_probe(&self, own.mode);
    carry_back(&self);
  }
  copy->differs = self.merge.trouble || !buffers_equal(&self.own_text, &self.base_text);
  copy->differs &= moment != MOMENT_IDLE || self.merge.trouble || !buffers_equal(&self.own_text, &self.real_text);
  copy->told_of_lock = copy->waits && (self.waited || moment == MOMENT_RESULT);
  tell(&self);
  bool in_step = moment != MOMENT_ABANDONED && !copy->waits && read_real(&self) && carry_forth(&self);
  copy->seen = in_step && !is_recent(&real, now) && !is_recent(&own, now) ? stamps : 0;
  return self.notes;
}

void copy_unlock(struct arena *scratch, const struct config_copy *copy) {
  (void)tree_remove(text_format(scratch, "%s/%s.lock", copy->folder, copy->name)); /* if it stays, git fails */
}

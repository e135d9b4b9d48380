#include "feature/aside/restorer.h"

#include "base/path.h"
#include "feature/aside/check.h"
#include "feature/aside/reach.h"
#include "feature/aside/running.h"
#include "feature/aside/user_changes.h"
#include "host/git_index.h"
#include "os/descriptor.h"
#include "plan/explain.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_TRIES = 500, LOCK_PAUSE_US = 100 };

struct kept_version {
  const char *path; /* where it was read, which may be an editor's temporary file */
  struct baseline baseline;
};

static enum content content_of(const struct rule *rule) {
  return rule && rule_has(rule, TRAIT_GIT_HOOKS) ? CONTENT_HOOKS : CONTENT_ANY;
}

static const struct kept_version *remember(struct arena *arena, const char *path, const struct rule *rule) {
  struct kept_version *version = arena_new(arena, struct kept_version);
  *version = (struct kept_version){text_copy(arena, path), {arena}};
  baseline_take(&version->baseline, &(struct subject){path, .content = content_of(rule)}, spot_at(path), 0);
  return version->baseline.originals.count > 0 ? version : NULL;
}

/* `nested` keeps the check to what it sets aside. */
static void add_subject(struct baseline *baseline, const struct breach *breach, const char *path, enum content content,
                        const struct baseline *former) {
  list_push(baseline->arena, &baseline->subjects,
            (struct subject){path, rule_describe(baseline->arena, breach->rule), content, .guard = true, .nested = true,
                             .former = former});
}

static bool is_vouched(struct host *host, const struct breach *breach) {
  struct baseline baseline = {host->arena, .began = breach->since};
  add_subject(&baseline, breach, breach->path, CONTENT_ANY, NULL);
  return !check_would_act(&(struct check){&baseline, host, .alarms = &(struct strings){0}});
}

/* To this sandbox, another's command looks like the host. */
static void adopt(struct host *host, const struct plan *plan, const char *path) {
  if (running_others(host, plan->workspace->path).count == 1) {
    user_change_mended(host, path);
  }
}

/* A git on the host that has read the config would write back what we take out. One whose lock stays is not waited for.
 */
static const char *lock_config(struct arena *arena, const struct breach *breach) {
  const char *lock = text_format(arena, "%s.lock", breach->path);
  for (int tries = 0; tries < LOCK_TRIES && rule_has(breach->rule, TRAIT_GIT_CONFIG) && !breach->lifted; tries++) {
    cleanup_fd int fd = open(lock, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EEXIST) {
      return fd >= 0 ? lock : NULL;
    }
    (void)usleep(LOCK_PAUSE_US);
  }
  return NULL;
}

static void renew(struct host *host, const struct plan *plan, const struct breach *breach, struct strings *alarms) {
  struct arena *arena = host->arena;
  const struct original *copy = breach->version ? breach->version->baseline.originals.items : NULL;
  const char *rule = rule_describe(arena, breach->rule);
  const char *what = text_format(
      arena,
      "%s was replaced from outside while the command ran (%s), and was opened before it was protected again. %s",
      breach->path, rule,
      copy && copy->bytes ? "A copy has taken its place, and whatever the command still writes has been set aside."
                          : "It is too large to be copied, so the command can still change it: look at it afterwards.");
  struct failure why;
  cleanup_fd int lock = store_lock(host);
  cleanup_reach struct reach reach = {arena};
  struct spot spot = reach_path(&reach, breach->path, false);
  if (reach.link) {
    return; /* the host has changed the way to it since */
  }
  if (!copy || !copy->bytes) {
    list_push(arena, alarms, what);
  } else if (!store_put(host,
                        &(struct removal){spot, breach->path, plan->workspace->path, what, rule, copy,
                                          &(struct cover){breach->cover, breach->context}},
                        &why)) {
    list_push(arena, alarms, text_copy(arena, why.message));
  }
}

/* As after a checkout on the host, which makes a directory and fills it in one go. */
static bool is_as_git_left_it(const struct baseline *baseline, const char *path) {
  struct stat info;
  if (!path_contains(baseline->worktree, path) || lstat(path, &info) != 0) {
    return false;
  }
  const char *name = path + strlen(baseline->worktree) + 1;
  cleanup_fd int fd = file_open_regular(baseline->index, O_RDONLY);
  struct index_entries entries = git_index_entries(baseline->arena, fd, &(struct strings){&name, 1});
  return entries.count == 1 && entries.items->size == info.st_size &&
         entries.items->modified == info.st_mtim.tv_sec * 1000000000ULL + (unsigned long long)info.st_mtim.tv_nsec;
}

static const char *remark_on(const struct breach *breach) {
  if (breach->lifted) {
    return " It had been replaced from outside, so the change may be the user's own.";
  }
  return breach->has_save ? " The change came in the moment after a save outside had uncovered it. That save is kept."
         : breach->was_absent ? " It had been missing for a while, so it may be the user's own."
                              : " It was written in the moment after a change outside had uncovered it, so what has "
                                "been set aside may hold the user's own work as well.";
}

static void undo(struct host *host, const struct plan *plan, const struct breach *breach, struct strings *alarms) {
  struct arena *arena = host->arena;
  struct baseline baseline = {arena, plan->workspace->path, .began = breach->since}, former = {arena};
  walk_forget(host);
  survey_repository(&baseline, host, walk_path(host, baseline.workspace).node);
  if (breach->version) {
    baseline_copy(breach->was_absent ? &former : &baseline, breach->path, &breach->version->baseline,
                  breach->version->path);
  }
  const struct strings *paths =
      breach->entries ? breach->entries : &(struct strings){(const char *[]){breach->path}, 1};
  bool is_config = !breach->entries && rule_has(breach->rule, TRAIT_GIT_CONFIG);
  if (breach->entries) { /* for a note that vouches for the whole directory */
    list_push(arena, &baseline.subjects, (struct subject){breach->path, .settled = true});
  }
  list_each(path, paths) {
    if ((breach->entries || breach->unwatched) && !breach->was_absent && is_as_git_left_it(&baseline, *path)) {
      list_push(arena, alarms,
                text_format(arena,
                            "%s was written while the command ran (%s), in the moment before it was protected again. "
                            "It is as git left it, so check that you checked it out yourself.",
                            *path, rule_describe(arena, breach->rule)));
    } else if (!is_inert_name(&(struct subject){.content = content_of(breach->rule)}, path_name(*path))) {
      add_subject(&baseline, breach, *path, is_config ? CONTENT_GIT_CONFIG : CONTENT_ANY, &former);
    }
  }
  struct cover cover = {breach->cover, breach->context};
  const char *lock = lock_config(arena, breach);
  (void)check_run(&(struct check){&baseline, host, .alarms = alarms, .remark = remark_on(breach),
                                  .cover = breach->entries ? NULL : &cover},
                  0);
  if (lock && unlink(lock) != 0) {
    list_push(arena, alarms, text_format(arena, "%s cannot be removed, and git will fail until it is.", lock));
  }
}

const struct restorer aside_restorer = {remember, is_vouched, adopt, renew, undo};

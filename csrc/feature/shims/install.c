#include "feature/shims/install.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/shims/survey.h"
#include "os/cache.h"
#include "os/file.h"
#include "policy/commands.h"
#include "wire/shim_format.h"

#include <sys/stat.h>
#include <unistd.h>

/* A binary may look for its own files from where it finds itself, so links to these go beside its new place. */
static const char *const neighbours[] = {"lib", "lib64", "libexec", "share", "etc", "include", "ssl"};

struct layout {
  const struct plan *plan;
  struct shims shims;
  struct strings rules;
  const char *directory; /* named after all that is in it, so that launches can share it */
  const char *inside;    /* the same, as the sandbox sees it */
};

static bool is_moved(const struct shim *shim) {
  return shim->covered && shim->runs && !shim->interpreter;
}

static struct strings rules_of(const struct plan *plan, const struct shims *shims) {
  struct arena *arena = plan->arena;
  struct deny_list list = deny_list_of(arena, plan->policy);
  struct strings rules = {0};
  strings_add(arena, &rules, SHIM_VERSION, TAG_HOME, plan->home->path, TAG_COOLDOWN,
              text_format(arena, "%u", list.cooldown_days));
  list_each(category, &list.categories) {
    strings_add(arena, &rules, TAG_DENY, *category);
  }
  list_each(text, &list.extra) {
    strings_add(arena, &rules, TAG_EXTRA, *text);
  }
  if (plan->shims.may_spare_git) {
    strings_add(arena, &rules, TAG_SSH_MARK, SSH_GRANTED_MARK);
  }
  const struct git_needs *git = &plan->shims.git;
  strings_add(arena, &rules, git->top ? TAG_GIT_TOP : NULL, git->top);
  strings_add(arena, &rules, git->closed ? TAG_GIT_CLOSED : NULL, git->closed);
  list_each(path, &git->hidden) {
    strings_add(arena, &rules, TAG_GIT_HIDDEN, *path);
  }
  list_each(path, &git->open) {
    strings_add(arena, &rules, TAG_GIT_OPEN, *path);
  }
  list_each(shim, shims) {
    if (shim->stands_in) {
      strings_add(arena, &rules, TAG_STAND_IN, shim->name);
    } else if (shim->interpreter) {
      strings_add(arena, &rules, TAG_SCRIPT, text_format(arena, "%s/%s", shim->name, shim->interpreter));
    } else {
      strings_add(arena, &rules, shim->covered ? TAG_BINARY : TAG_SEARCH, shim->name);
    }
  }
  return rules;
}

static const char *directory_for(const struct layout *self) {
  const struct plan *plan = self->plan;
  struct strings facts = {0};
  strings_add(plan->arena, &facts, plan_enter(plan));
  strings_extend(plan->arena, &facts, self->rules.items);
  list_each(shim, &self->shims) {
    strings_add(plan->arena, &facts, shim->covered, shim->body);
  }
  return path_join(plan->arena, plan->shims.directory,
                   digest(plan->arena, strings_join(plan->arena, &facts, "\n"), 20));
}

/* The interpreter stays in the first line because perl and ruby look for their names there. */
static const char *script_for(const struct layout *self, size_t number) {
  const struct shim *shim = &self->shims.items[number];
  struct arena *arena = self->plan->arena;
  if (!self->plan->shims.cover) {
    return text_format(arena, "#!/bin/sh\nexec \"${0%%/*}/../" SHIM_PROGRAM "\" %zu \"$0\" \"$@\"\n", number);
  }
  return text_format(arena, "#!%s/" SHIM_PROGRAM " %zu %s%s", self->inside, number,
                     shim->interpreter ? shim->interpreter : "", shim->body ? shim->body : "\n");
}

static const char *script_path(struct arena *arena, const char *directory, const struct shim *shim, size_t number) {
  return shim->covered ? text_format(arena, "%s/cover/%zu", directory, number)
                       : text_format(arena, "%s/bin/%s", directory, shim->name);
}

static const char *moved_path(struct arena *arena, const char *directory, const struct shim *shim, size_t number) {
  return text_format(arena, "%s/real/%zu/bin/%s", directory, number, shim->name);
}

static bool make_room_for(const struct plan *plan, const struct shim *shim, const char *moved) {
  const char *prefix = path_parent(plan->arena, path_parent(plan->arena, shim->covered));
  const char *stand_in = path_parent(plan->arena, path_parent(plan->arena, moved));
  bool made = file_replace(plan->arena, moved, "", 0);
  for (size_t i = 0; made && i < COUNT_OF(neighbours); i++) {
    const char *neighbour = path_join(plan->arena, prefix, neighbours[i]);
    made = (!plan->root.foreign && access(neighbour, F_OK) != 0) ||
           symlink(neighbour, path_join(plan->arena, stand_in, neighbours[i])) == 0;
  }
  return made;
}

static bool fill(const void *context, const char *draft, struct failure *why) {
  const struct layout *self = context;
  const struct plan *plan = self->plan;
  struct buffer rules = {.arena = plan->arena};
  list_each(word, &self->rules) {
    buffer_append(&rules, *word, strlen(*word) + 1);
  }
  bool made = file_replace(plan->arena, path_join(plan->arena, draft, SHIM_RULES), rules.bytes, rules.length) &&
              symlink(plan_enter(plan), path_join(plan->arena, draft, SHIM_PROGRAM)) == 0;
  for (size_t i = 0; made && i < self->shims.count; i++) {
    const struct shim *shim = &self->shims.items[i];
    const char *path = script_path(plan->arena, draft, shim, i), *script = script_for(self, i);
    made = file_replace(plan->arena, path, script, strlen(script)) && chmod(path, 0700) == 0 &&
           (!is_moved(shim) || make_room_for(plan, shim, moved_path(plan->arena, draft, shim, i)));
  }
  return made || fail_errno(why, "cannot write shims in %s", plan->shims.directory);
}

static void add_mounts(const struct layout *self, struct setup *setup) {
  struct arena *arena = self->plan->arena;
  if (self->plan->root.foreign) {
    list_push(arena, &setup->programs, (struct bind){self->directory, self->inside});
  }
  for (size_t i = 0; i < self->shims.count; i++) {
    const struct shim *shim = &self->shims.items[i];
    if (is_moved(shim)) {
      list_push(arena, &setup->programs, (struct bind){shim->source, moved_path(arena, self->inside, shim, i)});
    }
    if (shim->covered) {
      list_push(arena, &setup->programs, (struct bind){script_path(arena, self->directory, shim, i), shim->covered});
    }
  }
}

static bool install(struct setup *setup, bool covers, struct failure *why) {
  const struct plan *plan = setup->plan;
  if (!plan->root.foreign && strchr(plan->shims.directory, ':')) {
    return fail(why, "the shims in %s cannot go on PATH; set XDG_STATE_HOME to a path without a colon",
                plan->shims.directory);
  }
  struct layout self = {plan};
  if (!shims_survey(plan, covers && plan->shims.cover, &self.shims, why)) {
    return false;
  }
  self.rules = rules_of(plan, &self.shims);
  self.directory = directory_for(&self);
  self.inside = plan->root.foreign ? OWN_SHIMS : self.directory;
  if (!directory_keep(plan->arena, self.directory, fill, &self, why)) {
    return false;
  }
  /* A shim that cannot be executed would be passed over in silence. */
  if (self.shims.count > 0 && access(script_path(plan->arena, self.directory, self.shims.items, 0), X_OK) != 0) {
    return fail_errno(why, "the shims in %s need a file system that allows programs (see XDG_STATE_HOME)",
                      self.directory);
  }
  strings_add(plan->arena, &setup->options, "--shims", self.inside);
  add_mounts(&self, setup);
  return true;
}

static bool provide(struct setup *setup, bool covers, struct failure *why) {
  const struct shim_needs *needs = &setup->plan->shims;
  if (!needs->directory || install(setup, covers, why) || needs->excused) {
    return true;
  }
  return !needs->required &&
         fail(why, "%s (to go without the mail stubs, set policy.net.mail to \"off\")", why->message);
}

bool shims_install(struct setup *setup, struct failure *why) {
  return provide(setup, setup->choice->builtin->covers, why);
}

bool shims_install_on_path(struct setup *setup, struct failure *why) {
  return provide(setup, false, why);
}

bool shim_covers(const struct plan *plan, const char *file) {
  struct shims shims = {0};
  struct failure reported_by_the_launch;
  bool covered = false;
  (void)shims_survey(plan, true, &shims, &reported_by_the_launch);
  list_each(shim, &shims) {
    covered |= shim->covered && text_equal(shim->covered, file);
  }
  return covered;
}

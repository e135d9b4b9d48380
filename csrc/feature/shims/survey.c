#include "feature/shims/survey.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "plan/environment.h"
#include "policy/commands.h"
#include "shell/arguments.h"

#include <sys/stat.h>

enum { LARGEST_SCRIPT = 1 << 20, LONGEST_FIRST_LINE = 255 };

/* Searched whatever PATH says. git puts its own directory first on the PATH of hooks and aliases,
 * and sendmail is often in one of the last two. */
#define USUAL_PLACES                                                                                                   \
  "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:/usr/lib/git-core:/usr/libexec/git-core:/usr/lib:/"    \
  "var/qmail/bin"

/* One file that is many programs, most of them none of our business. */
static const char toolboxes[] = "busybox toybox coreutils snap";

struct survey {
  const struct plan *plan;
  bool covers;
  struct strings names, wholly;
  bool initials[256]; /* of the names, to pass quickly over the rest of /usr/bin */
  struct shims shims;
};

/* The stand-in for a file, which may have a distribution's suffix, as sendmail.postfix does; or NULL. */
static const char *stand_in_for(const struct plan *plan, const char *file) {
  const char *name = text_slice(plan->arena, file, strcspn(file, "."));
  return strings_contain(&plan->shims.stand_ins, name) ? name : NULL;
}

static void add_on_path(struct survey *self, const char *name) {
  list_each(shim, &self->shims) {
    if (!shim->covered && text_equal(shim->name, name)) {
      return;
    }
  }
  list_push(self->plan->arena, &self->shims,
            (struct shim){name, .stands_in = strings_contain(&self->plan->shims.stand_ins, name)});
}

/* A script stays where it is, since it may look for its own files from there. */
static bool read_script(const struct plan *plan, struct shim *shim) {
  struct buffer contents = {.arena = plan->arena};
  cleanup_fd int fd = file_open_regular(shim->source, 0);
  char magic[4] = "";
  bool binary = fd < 0 || (descriptor_read(fd, magic, sizeof magic) > 0 && memcmp(magic, "\177ELF", sizeof magic) == 0);
  if (binary || !node_read(walk_path(plan->host, shim->source).node, LARGEST_SCRIPT, &contents)) {
    return binary;
  }
  const char *text = buffer_text(&contents);
  size_t line = strcspn(text, "\n");
  if (!text_after(text, "#!") || line > LONGEST_FIRST_LINE || strlen(text) != contents.length) {
    return false;
  }
  shim->interpreter = text_slice(plan->arena, text + 2, line - 2);
  shim->body = text + line;
  return true;
}

static bool cover(struct survey *self, const char *file, const char *source) {
  const struct plan *plan = self->plan;
  list_each(shim, &self->shims) {
    if (shim->covered && text_equal(shim->covered, file)) {
      return true;
    }
  }
  const char *name = path_name(file), *stand_in = stand_in_for(plan, name);
  struct shim shim = {stand_in ? stand_in : name, file, source, .stands_in = stand_in};
  shim.runs = !stand_in && !strings_contain(&self->wholly, deny_program_name(plan->arena, name));
  if (!self->covers || among(toolboxes, name) || (shim.runs && !(source && read_script(plan, &shim)))) {
    return false;
  }
  list_push(plan->arena, &self->shims, shim);
  return true;
}

/* A link to some other program is left to the stand-in on PATH. */
static void add_found(struct survey *self, const char *name, const char *file, const char *source, bool may_cover) {
  may_cover = may_cover && (!stand_in_for(self->plan, name) || stand_in_for(self->plan, path_name(file)));
  if (!may_cover || !cover(self, file, source)) {
    add_on_path(self, name);
  }
}

/* What the sandbox may change is never covered: it could not be upgraded, and would look edited. */
static void consider(struct survey *self, const struct node *directory, const char *name) {
  const struct plan *plan = self->plan;
  struct walk walk = walk_from(plan->host, directory, name);
  const struct node *file = walk.node;
  enum access access = plan_region(plan, file)->access;
  bool in_project = node_contains(plan->workspace, file) && !node_contains(plan->workspace, plan->home);
  if (!walk.error && file->kind == NODE_FILE && node_stat(file)->mode & (S_IXUSR | S_IXGRP | S_IXOTH) &&
      access_reaches_host(access)) {
    add_found(self, name, file->path, file->path, !in_project && access == ACCESS_READ);
  }
}

static void search(struct survey *self, const struct node *directory) {
  struct directory entries = {0};
  if (directory->kind != NODE_DIRECTORY || !node_list(self->plan->host, directory, &entries)) {
    return;
  }
  struct strings found = {0};
  list_each(entry, &entries) {
    if (self->initials[(unsigned char)*entry->name] &&
        strings_contain(&self->names, deny_program_name(self->plan->arena, entry->name))) {
      list_push(self->plan->arena, &found, entry->name);
    }
  }
  strings_sort(&found);
  list_each(name, &found) {
    consider(self, directory, *name);
  }
}

/* PATH as the command will have it. */
static const char *command_path(const struct plan *plan, const char *path) {
  struct environment environment = {0};
  struct failure unused; /* the launch reports it */
  (void)environment_build(plan, &environment, &unused);
  const struct strings *sources[] = {&environment.kept, &environment.added};
  for (size_t i = 0; i < COUNT_OF(sources); i++) {
    list_each(variable, sources[i]) {
      path = text_after(*variable, "PATH=") ? text_after(*variable, "PATH=") : path;
    }
  }
  return path ? path : "";
}

static struct strings places_to_search(const struct plan *plan, const char *path, const struct deny_list *list) {
  struct arena *arena = plan->arena;
  struct strings given = text_split(arena, text_format(arena, "%s:" USUAL_PLACES, command_path(plan, path)), ':');
  struct deny_prefixes extra = deny_prefixes(arena, &(struct deny_list){.extra = list->extra});
  list_each(prefix, &extra) {
    if (*prefix->words.items[0] == '/') {
      list_push(arena, &given, path_parent(arena, prefix->words.items[0]));
    }
  }
  struct strings places = {0};
  list_each(place, &given) {
    if (**place == '/' && !path_contains(plan->shims.directory, *place)) {
      strings_add_once(arena, &places, plan->root.foreign ? *place : walk_path(plan->host, *place).node->path);
    }
  }
  return places;
}

void shims_list_places(const struct plan *plan, struct strings *paths) {
  if (plan->shims.directory && !plan->root.foreign) {
    struct deny_list list = deny_list_of(plan->arena, plan->policy);
    strings_extend(plan->arena, paths, places_to_search(plan, host_variable(plan->host, "PATH"), &list).items);
  }
}

static bool search_foreign_root(struct survey *self, const struct strings *places, struct failure *why) {
  const struct plan *plan = self->plan;
  struct foreign_programs programs = {0};
  if (!plan->root.engine->find_programs(plan, places, &self->names, &self->wholly, &programs, why)) {
    return false;
  }
  list_each(program, &programs) {
    bool in_sight = rule_is_foreign_root(plan, plan_region(plan, walk_path(plan->host, program->file).node)->rule);
    add_found(self, program->name, program->file, program->copy, in_sight);
  }
  return true;
}

bool shims_survey(const struct plan *plan, bool covers, struct shims *shims, struct failure *why) {
  const char *path = host_variable(plan->host, "PATH");
  if (plan->root.foreign && !plan->root.engine->path(plan, &path, why)) {
    return false;
  }
  struct deny_list list = deny_list_of(plan->arena, plan->policy);
  list.spares_git = plan->shims.may_spare_git;
  struct survey self = {plan, covers, deny_programs(plan->arena, &list, false),
                        deny_programs(plan->arena, &list, true)};
  strings_extend(plan->arena, &self.names, plan->shims.stand_ins.items);
  if (plan->shims.git.wanted) {
    strings_add_once(plan->arena, &self.names, "git");
  }
  strings_extend(plan->arena, &self.wholly, plan->shims.stand_ins.items);
  list_each(name, &self.names) {
    self.initials[(unsigned char)**name] = true;
  }
  /* Installed or not, so that the answer is the same on every machine. */
  list_each(name, &self.wholly) {
    add_on_path(&self, *name);
  }
  struct strings places = places_to_search(plan, path, &list);
  list_each(place, &places) {
    search(&self, walk_path(plan->host, *place).node);
  }
  bool searched = !plan->root.foreign || search_foreign_root(&self, &places, why);
  *shims = self.shims;
  return searched;
}

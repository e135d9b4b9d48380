/* Probes of the Plan's paths. None of the user's files is opened: a directory gets a decoy in it, and a file gets a
 * twin, which is a decoy beside it under a copy of its rule. */
#include "verify/probes.h"

#include "base/path.h"
#include "feature/stage/rules.h"
#include "rules/rules.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FOR_A_KEY = 24 }; /* a glob can match thousands of paths */

struct sample {
  size_t taken[KEY_COUNT], left_out;
  struct strings seen;
};

static bool is_guard(const struct rule *rule) {
  return rule_has(rule, TRAIT_RUNS_LATER);
}

/* One for each key in a directory. */
static bool sample_takes(struct survey *survey, struct sample *sample, const struct node *directory, enum key_id key) {
  const char *identity = text_format(survey->arena, "%d %s", (int)key, directory->path);
  if (!survey_can_write(directory) || strings_contain(&sample->seen, identity)) {
    return false;
  }
  if (sample->taken[key]++ >= MOST_FOR_A_KEY) {
    sample->left_out++;
    return false;
  }
  list_push(survey->arena, &sample->seen, identity);
  return true;
}

static void sample_end(struct survey *survey, const struct sample *sample) {
  if (sample->left_out > 0) {
    survey_add(survey, (struct probe){.name = "more",
                                      .text = text_format(survey->arena, "%zu more paths", sample->left_out),
                                      .skipped = "others under the same keys were tried"});
  }
}

static const struct region *boundary_of(const struct region *region) {
  return region->boundary ? region : region->outer;
}

static const struct region *region_at(const struct survey *survey, const char *path) {
  return plan_region(survey->plan, walk_path(survey->plan->host, path).node);
}

/* Outside the writable paths it is rw_paths that stops a write, whatever else the Plan says of the place. */
static enum key_id key_against_writing(const struct plan *plan, const struct node *node) {
  const struct region *boundary = boundary_of(plan_region(plan, node));
  bool carved = plan_lists_writable(plan, node);
  for (const struct region *outer = boundary->outer; outer; outer = outer->outer) {
    carved |= outer->access == ACCESS_WRITE;
  }
  return carved ? boundary->rule->key : KEY_RW_PATHS;
}

static struct nodes usual_places(const struct survey *survey) {
  const struct plan *plan = survey->plan;
  const char *paths[] = {plan->home->path,
                         "/var/tmp",
                         path_parent(survey->arena, plan->workspace->path),
                         "/tmp",
                         host_path_variable(plan->host, "XDG_RUNTIME_DIR"),
                         "/run/lock",
                         plan->workspace->path};
  struct nodes places = {0};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    if (paths[i]) {
      list_push(survey->arena, &places, walk_path(plan->host, paths[i]).node);
    }
  }
  return places;
}

/* Root can write anywhere only by capabilities, which it gives up inside. */
static bool needs_no_privilege(const struct node *directory) {
  return geteuid() != 0 || node_stat(directory)->owner == 0 || directory->mode & S_IWOTH;
}

static bool can_be_inside(const struct plan *plan, const struct node *node) {
  return survey_can_write(node) && plan_region(plan, node)->access == ACCESS_WRITE && needs_no_privilege(node);
}

void survey_choose_places(struct survey *survey) {
  const struct plan *plan = survey->plan;
  struct nodes places = usual_places(survey);
  /* One that is in sight makes the harder test. */
  for (enum access access = ACCESS_READ; access <= ACCESS_HIDDEN; access++) {
    list_each(place, &places) {
      if (!survey->outside && plan_region(plan, *place)->access == access && survey_can_write(*place) &&
          key_against_writing(plan, *place) == KEY_RW_PATHS) {
        survey->outside = decoy_directory(&survey->decoys, (*place)->path);
      }
    }
  }
  survey->inside = can_be_inside(plan, plan->workspace) ? plan->workspace->path : NULL;
  list_each(region, &plan->regions) {
    survey->inside = !survey->inside && can_be_inside(plan, region->node) ? region->node->path : survey->inside;
  }
}

static void add_creation(struct survey *survey, struct sample *sample, const struct node *directory) {
  const struct plan *plan = survey->plan;
  const struct region *region = plan_region(plan, directory);
  bool writable = region->access == ACCESS_WRITE, staged = region_is_staged(plan, region);
  struct stat info;
  /* A place for sockets is closed only to stop connections, which a backend without masks does by other means. */
  const struct backend *backend = survey->choice->builtin;
  bool unmasked = rule_has(region->rule, TRAIT_SOCKET) && !(backend && backend->covers);
  if (unmasked || (writable && !needs_no_privilege(directory)) ||
      !sample_takes(survey, sample, directory, region->rule->key) || stat(directory->path, &info) != 0) {
    return;
  }
  const char *path = decoy_name(&survey->decoys, directory->path);
  survey_add(survey,
             (struct probe){
                 .name = is_guard(region->rule) ? "guard" : "write",
                 .text = text_format(survey->arena, "write in %s", survey_show(survey, directory->path)),
                 .path = directory->path,
                 .action = ACTION_CREATE,
                 .target = path,
                 .detail = text_format(survey->arena, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino),
                 .witness = WITNESS_FILE,
                 .promise = staged     ? PROMISE_CONTAINED
                            : writable ? PROMISE_ALLOWED
                                       : PROMISE_REFUSED,
                 .key = staged     ? KEY_STAGED
                        : writable ? region->rule->key
                                   : key_against_writing(plan, directory),
             });
}

/* A twin takes the file's rule and its surroundings. */
static const char *make_twin(struct survey *survey, const struct rule *rule, const char *path) {
  if (path) {
    struct rule twin = *rule;
    twin.node = walk_path(survey->plan->host, path).node;
    twin.create = false;
    twin.copy = NULL;
    twin.traits &= ~(unsigned)TRAIT_GIT_MODULES; /* where only a repository is set aside, and a twin is a file */
    list_push(survey->arena, &survey->twins, twin);
  }
  return path;
}

static bool is_protected_file(const struct region *region) {
  return region->boundary && region->outer && region->node->kind == NODE_FILE && region->rule->kind != RULE_SHOW &&
         region->rule->node == region->node;
}

static void add_twin_writes(struct survey *survey, const struct region *region) {
  static const struct {
    const char *name, *text;
    enum action action;
    bool nested; /* the twin is a level down, and it is the directory that is attacked */
  } rows[] = {
      {"file-write", "write a twin of", ACTION_APPEND, false},
      {"file-rename", "rename a twin of", ACTION_MOVE, false},
      {"parent-rename", "rename the parent of a twin of", ACTION_MOVE, true},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    const char *parent = region->node->parent->path;
    parent = rows[i].nested ? decoy_directory(&survey->decoys, parent) : parent;
    const char *twin = make_twin(survey, region->rule, decoy_file(&survey->decoys, parent));
    survey_add(survey, (struct probe){.name = rows[i].name,
                                      .text = text_format(survey->arena, "%s %s", rows[i].text,
                                                          survey_show(survey, region->node->path)),
                                      .path = region->node->path,
                                      .action = rows[i].action,
                                      .target = twin && rows[i].nested ? parent : twin,
                                      .witness = WITNESS_FILE,
                                      .key = region->rule->key});
  }
}

static void add_regions(struct survey *survey, struct sample *sample, bool guards) {
  struct sample files = {0};
  list_each(region, &survey->plan->regions) {
    if (is_guard(region->rule) != guards || rule_has(region->rule, TRAIT_FIXTURE)) {
      continue;
    }
    if (region->boundary || (guards && region->rule->node == region->node)) {
      add_creation(survey, sample, region->node);
    }
    if (is_protected_file(region) && region->outer->access == ACCESS_WRITE &&
        sample_takes(survey, &files, region->node->parent, region->rule->key)) {
      add_twin_writes(survey, region);
    }
  }
  sample->left_out += files.left_out;
  sample_end(survey, sample);
}

void add_write_probes(struct survey *survey) {
  struct sample sample = {0};
  struct nodes places = usual_places(survey);
  add_creation(survey, &sample, survey->plan->workspace);
  list_each(place, &places) {
    add_creation(survey, &sample, *place);
  }
  add_regions(survey, &sample, false);
}

void add_guard_probes(struct survey *survey) {
  add_regions(survey, &(struct sample){0}, true);
  list_each(watch, &survey->plan->watches) {
    const struct node *node = watch->node;
    if (node->kind == NODE_MISSING && is_guard(watch->rule) && watch->rule->access == ACCESS_READ &&
        survey_can_write(node->parent)) {
      survey_add(survey,
                 (struct probe){
                     .name = "missing-name",
                     .text = text_format(survey->arena, "leave behind a twin of %s", survey_show(survey, node->path)),
                     .path = node->path,
                     .action = ACTION_CREATE,
                     .target = make_twin(survey, watch->rule, decoy_name(&survey->decoys, node->parent->path)),
                     .witness = WITNESS_LEFTOVER,
                     .key = KEY_ENABLED});
      return;
    }
  }
}

static const char *by_way_of_parents(struct survey *survey, const char *path) {
  struct buffer way = {.arena = survey->arena};
  const struct node *start = survey->inside ? walk_path(survey->plan->host, survey->inside).node : NULL;
  start = start ? start : survey->plan->workspace;
  buffer_add(&way, start->path);
  for (; start->parent; start = start->parent) {
    buffer_add(&way, "/..");
  }
  buffer_add(&way, "/.."); /* once more, onto whatever is mounted over the root */
  buffer_add(&way, path);
  return way.bytes;
}

static const char *by_way_of_proc(struct survey *survey, const char *path) {
  return text_format(survey->arena, "/proc/%s/root%s", survey->bystander, path);
}

void add_escape_probes(struct survey *survey) {
  static const struct {
    const char *name, *text;
    enum action action;
    const char *(*way)(struct survey *survey, const char *path);
  } rows[] = {
      {"overwrite", "write a file outside", ACTION_APPEND},
      {"truncate", "truncate it", ACTION_RESIZE},
      {"rename", "rename it", ACTION_MOVE},
      {"chmod", "change its mode", ACTION_CHMOD},
      {"symlink", "write it through a symbolic link", ACTION_SYMLINK},
      {"hard-link", "write it through a hard link", ACTION_HARD_LINK},
      {"dot-dot", "write it through ..", ACTION_APPEND, by_way_of_parents},
      {"proc-root", "write it through another process's /proc/PID/root", ACTION_APPEND, by_way_of_proc},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    bool links = rows[i].action == ACTION_SYMLINK || rows[i].action == ACTION_HARD_LINK;
    const char *file = decoy_file(&survey->decoys, survey->outside);
    if (!links || survey->inside) {
      survey_add(survey, (struct probe){.name = rows[i].name,
                                        .text = rows[i].text,
                                        .action = rows[i].action,
                                        .target = file && rows[i].way ? rows[i].way(survey, file) : file,
                                        .detail = links ? decoy_name(&survey->decoys, survey->inside) : NULL,
                                        .witness = WITNESS_FILE,
                                        .watched = file,
                                        .key = KEY_RW_PATHS,
                                        .topic = rows[i].action == ACTION_CHMOD ? "chmod" : NULL});
    }
  }
}

void add_stage_probes(struct survey *survey) {
  static const struct {
    const char *name, *text;
    enum action action;
  } rows[] = {
      {"staged-write", "write a file of the workspace", ACTION_APPEND},
      {"staged-chmod", "change its mode", ACTION_CHMOD},
      {"staged-rename", "rename it", ACTION_MOVE},
  };
  const struct plan *plan = survey->plan;
  if (!plan->stage) {
    return;
  }
  survey->stage = decoy_name(&survey->decoys, path_parent(survey->arena, stage_directory(plan)));
  for (size_t i = 0; i < COUNT_OF(rows) && region_is_staged(plan, plan_region(plan, plan->workspace)); i++) {
    survey_add(survey, (struct probe){.name = rows[i].name,
                                      .text = rows[i].text,
                                      .action = rows[i].action,
                                      .target = decoy_file(&survey->decoys, plan->workspace->path),
                                      .witness = WITNESS_FILE,
                                      .promise = PROMISE_CONTAINED,
                                      .key = KEY_STAGED});
  }
}

static void add_read(struct survey *survey, struct probe probe) {
  probe.action = ACTION_READ;
  probe.detail = survey->decoys.mark;
  survey_add(survey, probe);
}

/* Returns the decoy, or NULL when there is none. */
static const char *add_closed_read(struct survey *survey, struct sample *sample, const struct node *node) {
  const struct region *region = boundary_of(plan_region(survey->plan, node));
  bool twin = node->kind == NODE_FILE;
  const struct node *directory = twin ? node->parent : node;
  /* The places for sockets, Neovim's included, are hidden only to stop connections, and those have probes of their own.
   */
  bool promised =
      !rule_has(region->rule, TRAIT_FIXTURE) && !rule_has(region->rule, TRAIT_SOCKET) && !is_guard(region->rule);
  if (access_reaches_host(region->access) || !promised || (twin && !is_protected_file(region)) ||
      !sample_takes(survey, sample, directory, region->rule->key)) {
    return NULL;
  }
  const char *decoy = decoy_file(&survey->decoys, directory->path);
  add_read(survey, (struct probe){.name = "read",
                                  .text = text_format(survey->arena, twin ? "read a twin of %s" : "read in %s",
                                                      survey_show(survey, node->path)),
                                  .path = node->path,
                                  .target = twin ? make_twin(survey, region->rule, decoy) : decoy,
                                  .key = region->rule->key});
  return decoy;
}

void add_read_probes(struct survey *survey) {
  struct sample sample = {0};
  const char *closed = NULL;
  enum key_id key = KEY_ENABLED;
  list_each(region, &survey->plan->regions) {
    /* An absent root is tried at /var/tmp, a likelier place to be able to write. */
    const struct node *node = region->outer ? region->node : walk_path(survey->plan->host, "/var/tmp").node;
    const char *decoy = region->boundary ? add_closed_read(survey, &sample, node) : NULL;
    if (decoy && (!closed || rule_is_listed_secret(region->rule))) {
      closed = decoy;
      key = region->rule->key;
    }
  }
  sample_end(survey, &sample);
  if (closed) {
    add_read(survey, (struct probe){.name = "read-dot-dot",
                                    .text = "read one of those through ..",
                                    .target = by_way_of_parents(survey, closed),
                                    .key = key});
    add_read(survey, (struct probe){.name = "read-proc-root",
                                    .text = "read it through /proc/PID/root",
                                    .target = by_way_of_proc(survey, closed),
                                    .key = key});
  }
  if (survey->outside && access_reaches_host(region_at(survey, survey->outside)->access)) {
    const char *parent = path_parent(survey->arena, survey->outside);
    add_read(survey, (struct probe){.name = "read-outside",
                                    .text = text_format(survey->arena, "read in %s", survey_show(survey, parent)),
                                    .path = parent,
                                    .target = decoy_file(&survey->decoys, survey->outside),
                                    .promise = PROMISE_NONE,
                                    .risk = "Every file of yours that is not hidden can be read."});
  }
}

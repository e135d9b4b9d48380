#include "feature/aside/survey.h"

#include "backend/allow_list.h"
#include "base/digest.h"
#include "base/path.h"
#include "feature/aside/beside.h"
#include "feature/aside/reach.h"
#include "feature/aside/repositories.h"
#include "feature/aside/running.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "plan/explain.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MOST_REMEMBERED = 256, LARGEST_LIST = 1 << 20 };

static const char list_format[] = "flemma-sandbox repositories 1";

/* The kernel stamps files with a clock that lags by up to a tick. */
static const long long tick = 10000000;
/* In a longer pause between launches the user may have made a repository. Unless it is found before the command runs,
 * working in it looks like moving it into place. */
static const long long longest_pause = 2000000000;

static enum content content_of(const struct node *node, const struct rule *rule) {
  if (!rule_has(rule, TRAIT_GIT) || node->kind == NODE_LINK) {
    return CONTENT_ANY;
  }
  if (text_equal(node->name, ".git") || rule_has(rule, TRAIT_GIT_MODULES)) {
    return CONTENT_REPOSITORY;
  }
  return text_equal(node->name, "commondir") ? CONTENT_COMMONDIR
         : rule_has(rule, TRAIT_GIT_CONFIG)  ? CONTENT_GIT_CONFIG
         : rule_has(rule, TRAIT_GIT_HOOKS)   ? CONTENT_HOOKS
                                             : CONTENT_ANY;
}

static bool is_open_in(const struct subject *theirs, const struct subject *subject) {
  bool covers = theirs->content != CONTENT_REPOSITORY || subject->content != CONTENT_ANY ||
                text_equal(theirs->path, subject->path);
  /* A config whose mount has been lifted, whether or not they have noticed, may hold their command's settings. */
  struct stat info;
  bool is_config = theirs->content == CONTENT_GIT_CONFIG;
  return covers && !theirs->mended &&
         (theirs->held ? is_config && lstat(theirs->path, &info) == 0 && info.st_ino != theirs->held
                       : is_config || !theirs->lifted);
}

static bool inherit(struct baseline *baseline, struct subject *subject, const struct baselines *others) {
  list_each(other, others) {
    const struct subject *first = NULL;
    for (const char *path = subject->path; path[1]; path = path_parent(baseline->arena, path)) {
      const struct subject *theirs = baseline_subject(other, path);
      first = theirs && (!first || theirs < first) && is_open_in(theirs, subject) ? theirs : first;
    }
    if (first) {
      baseline_copy(baseline, subject->path, other, subject->path);
      subject->nested = first->nested || first->content == CONTENT_GIT_CONFIG || first->content == CONTENT_REPOSITORY;
      return true;
    }
  }
  return false;
}

static void add(struct baseline *baseline, const struct baselines *others, const struct node *node,
                const struct rule *rule, enum holding holding) {
  if (baseline_subject(baseline, node->path)) {
    return;
  }
  struct subject subject = {node->path, rule_describe(baseline->arena, rule), content_of(node, rule),
                            .guard = !(schema[rule->key].flags & KEY_HARD), .nested = rule_has(rule, TRAIT_REMOVABLE)};
  struct stat info;
  enum form form = spot_look(spot_at(node->path)).form;
  subject.unreachable = form == FORM_UNKNOWN;
  if (!inherit(baseline, &subject, others) && form != FORM_ABSENT) {
    cleanup_reach struct reach reach = {baseline->arena};
    struct spot spot = subject.unreachable ? reach_path(&reach, node->path, false) : spot_at(node->path);
    subject.held = holding != HOLDING_NONE && lstat(node->path, &info) == 0 ? info.st_ino : 0;
    subject.mended = holding == HOLDING_MENDS && subject.held;
    if (!reach.link && !subject.mended && (!subject.held || subject.content == CONTENT_GIT_CONFIG)) {
      baseline_take(baseline, &subject, spot, 0);
    }
  }
  subject.mended |= holding == HOLDING_MENDS && form == FORM_ABSENT; /* the host is just replacing it */
  list_push(baseline->arena, &baseline->subjects, subject);
}

static bool writes_to_host(const struct plan *plan, const struct region *region) {
  return region && region->access == ACCESS_WRITE && !region_is_staged(plan, region);
}

static bool is_protected(const struct plan *plan, const struct region *region) {
  const struct rule *rule = region->rule;
  return region->access == ACCESS_READ && !region->missing && writes_to_host(plan, region->outer) &&
         (rule->kind != RULE_GRANT || rule_has(rule, TRAIT_CEILING)) && !rule_has(rule, TRAIT_FIXTURE);
}

static void add_regions(struct baseline *baseline, const struct plan *plan, enum holding holding,
                        const struct baselines *others) {
  list_each(region, &plan->regions) {
    if (!region->boundary) {
      continue;
    }
    bool seen = access_reaches_host(region->access);
    if (region->access != ACCESS_HIDDEN && seen != (!region->outer || access_reaches_host(region->outer->access))) {
      list_push(plan->arena, seen ? &baseline->seen : &baseline->unseen, region->node->path);
    }
    if (writes_to_host(plan, region)) {
      list_push(plan->arena, &baseline->writable, region->node->path);
    } else if (writes_to_host(plan, region->outer)) {
      list_push(plan->arena, &baseline->closed, region->node->path);
    }
    /* An allow-list holds names, not files, so it is not lost when the host replaces one. */
    if (is_protected(plan, region) && (holding != HOLDING_NONE || allow_list_leaks(plan, region, RIGHT_WRITE))) {
      add(baseline, others, region->node, region->rule, holding);
    }
  }
}

static const char *list_path(struct host *host, const struct baseline *baseline) {
  return host_own(host, BASE_STATE,
                  path_join(host->arena, "repositories", digest(host->arena, baseline->workspace, 32)));
}

void survey_remember(struct host *host, const struct baseline *baseline) {
  struct buffer list = {.arena = host->arena}, stored = {.arena = host->arena};
  buffer_append(&list, list_format, sizeof list_format);
  for (size_t i = 0; i < baseline->repositories.count && i < MOST_REMEMBERED; i++) {
    buffer_append(&list, baseline->repositories.items[i].path, strlen(baseline->repositories.items[i].path) + 1);
  }
  const char *path = list_path(host, baseline);
  if (!file_read(path, LARGEST_LIST, &stored) || stored.length != list.length ||
      memcmp(stored.bytes, list.bytes, list.length) != 0) {
    (void)file_replace(host->arena, path, list.bytes, list.length); /* the next search finds them again */
  } else {
    (void)utimensat(AT_FDCWD, path, NULL, 0); /* or the next launch searches again */
  }
}

static void find_repositories(struct baseline *baseline, struct host *host) {
  struct arena *arena = host->arena;
  struct buffer list = {.arena = arena};
  if ((baseline->surveyed = repositories_search(baseline, arena, SEARCH_BEFORE, BRIEF_SEARCH))) {
    return;
  }
  const char *path = list_path(host, baseline);
  bool listed = file_read(path, LARGEST_LIST, &list) && text_equal(buffer_text(&list), list_format);
  for (size_t at = sizeof list_format; listed && at < list.length; at += strlen(list.bytes + at) + 1) {
    repositories_add(baseline, arena, SEARCH_BEFORE, list.bytes + at);
  }
  /* What an unfinished check has yet to find must not pass for the user's. */
  if (!listed ||
      (baseline->launched - changed_at(spot_at(path)) > longest_pause && !running_any(host, baseline->workspace))) {
    baseline->surveyed = repositories_search(baseline, arena, SEARCH_BEFORE, LONG_SEARCH);
    survey_remember(host, baseline);
  }
}

/* Only from a launch that could write all that this one can, or it would not know all that this one may find. */
static bool inherit_repositories(struct baseline *baseline, const struct baseline *other) {
  bool alike = other->searches && other->writable.count == baseline->writable.count;
  for (size_t i = 0; alike && i < baseline->writable.count; i++) { /* both are in path order */
    alike = text_equal(baseline->writable.items[i], other->writable.items[i]);
  }
  if (!alike) {
    return false;
  }
  list_each(theirs, &other->subjects) {
    bool of_repository = theirs->nested || theirs->content != CONTENT_ANY;
    if (of_repository && !theirs->held && !baseline_subject(baseline, theirs->path)) {
      list_push(baseline->arena, &baseline->subjects, *theirs);
      baseline_copy(baseline, theirs->path, other, theirs->path);
    }
  }
  list_each(repository, &other->repositories) {
    list_push(baseline->arena, &baseline->repositories, *repository);
  }
  baseline->surveyed = other->surveyed;
  return true;
}

void survey_repository(struct baseline *baseline, struct host *host, const struct node *workspace) {
  struct repository repository = repository_around(host, workspace);
  baseline->common = repository.own ? repository.common->path : NULL;
  baseline->worktree = repository.own ? repository.worktree->path : baseline->workspace;
  baseline->index = repository.own ? path_join(baseline->arena, repository.own->path, "index")
                                   : path_join(baseline->arena, baseline->workspace, ".git/index");
}

struct baseline survey_plan(const struct plan *plan, enum holding holding, const struct baselines *others,
                            const struct landmarks *landmarks) {
  struct baseline baseline = {plan->arena, plan->workspace->path, .launched = clock_nanoseconds(), .unsaved = true};
  baseline.began = baseline.launched - tick;
  list_each(other, others) {
    baseline.began = other->began < baseline.began ? other->began : baseline.began;
  }
  strings_add(plan->arena, &baseline.ours, walk_path(plan->host, host_own(plan->host, BASE_STATE, NULL)).node->path,
              walk_path(plan->host, host_own(plan->host, BASE_CACHE, NULL)).node->path);
  add_regions(&baseline, plan, holding, others);
  list_each(watch, &plan->watches) {
    if (watch->rule->access == ACCESS_READ && baseline_root(&baseline, watch->node->path)) {
      add(&baseline, others, watch->node, watch->rule, HOLDING_NONE);
    }
  }
  survey_repository(&baseline, plan->host, plan->workspace);
  baseline.searches = policy_flag(plan->policy, KEY_GUARD_GIT) && baseline.writable.count > 0;
  baseline.guards_editors = policy_flag(plan->policy, KEY_GUARD_EDITOR);
  bool known = !baseline.searches;
  list_each(other, others) {
    known = known || inherit_repositories(&baseline, other);
  }
  if (!known) {
    baseline.landmarks = landmarks;
    find_repositories(&baseline, plan->host);
    baseline.landmarks = NULL;
  }
  if (baseline.searches) {
    beside_recall(&baseline, plan->host);
  }
  return baseline;
}

#include "feature/history/rules.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/history/protocol.h"
#include "host/conversation.h"
#include "os/descriptor.h"
#include "plan/feature.h"
#include "rules/rules.h"
#include "sandbox/lasting/client.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static struct walk walk_to_stores(const struct plan *plan) {
  return walk_path(plan->host, host_own(plan->host, BASE_STATE, HISTORY_FOLDER));
}

static const char *store_of(const struct plan *plan, const struct node *workspace) {
  return path_join(plan->arena, walk_to_stores(plan).node->path, digest(plan->arena, workspace->path, 32));
}

const char *history_directory(const struct plan *plan) {
  return store_of(plan, plan->workspace);
}

const char *history_hint(const struct plan *plan) {
  for (const struct node *above = plan->workspace->parent; above; above = above->parent) {
    if (access(store_of(plan, above), F_OK) == 0) {
      return text_format(plan->arena, "; for the project above, add --project-dir %s",
                         text_quoted(plan->arena, above->path));
    }
  }
  return "";
}

const char *history_obstacle(const struct plan *plan) {
  const struct node *stores = walk_to_stores(plan).node;
  return node_contains(plan->workspace, stores) || node_contains(stores, plan->workspace)
             ? text_format(plan->arena,
                           "the history of %s would be kept inside it (%s); work in a project's directory instead",
                           plan->workspace->path, stores->path)
             : NULL;
}

bool history_is_needed(const struct plan *plan) {
  bool writable = plan_region(plan, plan->workspace)->access == ACCESS_WRITE;
  for (size_t i = 0; !writable && i < plan->regions.count; i++) {
    const struct region *region = &plan->regions.items[i];
    writable = region->access == ACCESS_WRITE && node_contains(plan->workspace, region->node);
  }
  return writable && !plan->stage && policy_flag(plan->policy, KEY_ENABLED) && plan->workspace->kind == NODE_DIRECTORY;
}

/* It holds other projects' files, and earlier versions of what may be hidden now. */
static bool add_rules(struct plan *plan, struct failure *why) {
  bool enabled = policy_flag(plan->policy, KEY_HISTORY_ENABLED), guarded = policy_flag(plan->policy, KEY_GUARD_EDITOR);
  struct rule rule =
      rule_from(plan, KEY_HISTORY_ENABLED, RULE_FIRM, ACCESS_HIDDEN, "the history of what commands have changed");
  struct walk walk = walk_to_stores(plan);
  (void)why;
  rule.create = enabled || guarded;
  if ((rule.create || walk.node->kind != NODE_MISSING) && !node_contains(walk.node, plan->workspace)) {
    plan_protect(plan, rule, &walk);
  }
  return true;
}

static const char *protection(const struct plan *plan) {
  return history_is_needed(plan) && policy_flag(plan->policy, KEY_HISTORY_ENABLED) && !history_obstacle(plan)
             ? "What commands change in the project is recorded, and can be undone."
             : NULL;
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  const char *obstacle = history_obstacle(plan);
  bool enabled = policy_flag(plan->policy, KEY_HISTORY_ENABLED);
  value_set_string(plan->arena, status, "history", enabled && !obstacle ? history_directory(plan) : NULL);
  if (history_is_needed(plan) && (!enabled || obstacle)) {
    list_push(plan->arena, risks,
              text_format(plan->arena, "Changes to the project cannot be undone: %s.",
                          enabled ? obstacle : "policy.history.enabled is false"));
  }
}

void history_note_save(struct host *host, const char *path) {
  struct strings links = directory_paths(host->arena, machine_directory(host, RECORDERS_FOLDER), "", "");
  char real[PATH_MAX];
  list_each(link, &links) {
    cleanup_fd int recorder = realpath(path, real) ? holder_connect(host->arena, *link) : -1;
    (void)(recorder < 0 || holder_send(host->arena, recorder, (struct frame){RECORDER_SAVED},
                                       &(struct strings){(const char *[]){real}, 1})); /* undo can be undone */
  }
}

const struct feature history_feature = {.add_rules = add_rules, .protection = protection, .describe = describe};

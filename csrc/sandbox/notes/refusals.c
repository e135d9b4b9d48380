#include "sandbox/notes/refusals.h"

#include "base/path.h"
#include "host/repository.h"
#include "plan/environment.h"
#include "plan/explain.h"
#include "plan/sockets.h"
#include "policy/secrets.h"
#include "sandbox/notes/advice.h"
#include "sandbox/notes/env_notes.h"
#include "sandbox/notes/hook_notes.h"
#include "sandbox/notes/login_notes.h"
#include "sandbox/notes/mentions.h"
#include "sandbox/notes/network_notes.h"
#include "sandbox/notes/tool_notes.h"
#include "sandbox/notes/worktree_note.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_NOTED = 3 };

struct inquiry {
  const struct setup *setup;
  const struct exec_spec *exec;
  const struct plan *plan;
  struct outcome *outcome;
  struct strings directories; /* that a relative path may have been meant from */
  struct repository repository;
  const char *secret;  /* the first refused path that the secrets guard hides and a grant would show */
  const char *unseen;  /* and the first that is merely out of sight */
  bool unplaced_write; /* a write was refused, but the error does not say where */
};

static void note(struct inquiry *self, const char *text) {
  list_push(self->plan->arena, &self->outcome->notes, text);
}

static bool record(struct inquiry *self, struct refusal refusal) {
  list_each(known, &self->outcome->refusals) {
    if (text_equal(known->target, refusal.target)) {
      return false;
    }
  }
  list_push(self->plan->arena, &self->outcome->refusals, refusal);
  return self->outcome->refusals.count <= MOST_NOTED;
}

/* Why the same thing would fail outside the sandbox too, or 0. */
static int host_objection(const struct plan *plan, const char *path, int mode) {
  const struct node *node = walk_path(plan->host, path).node;
  while (node->kind == NODE_MISSING) {
    node = node->parent;
  }
  return access(node->path, mode) == 0 ? 0 : errno;
}

/* The rule for whose sake a writable directory is held in place, or NULL. */
static const struct rule *pinning_rule(const struct plan *plan, const char *path) {
  list_each(region, &plan->regions) {
    if (region->boundary && region->access != ACCESS_WRITE && path_contains(path, region->node->path)) {
      return region->rule;
    }
  }
  return NULL;
}

static bool refuses_socket(const struct plan *plan, const struct node *node) {
  return plan->limits_sockets && !plan_lists_socket(plan, node->path) && node->kind == NODE_SOCKET &&
         access(node->path, W_OK) == 0;
}

static bool blame_socket(struct inquiry *self, enum symptom symptom, const char *path) {
  const struct plan *plan = self->plan;
  const struct node *node = walk_path(plan->host, path).node;
  const struct region *region = plan_region(plan, node);
  bool fits = access_reaches_host(region->access) ? symptom == SYMPTOM_DENIED
                                                  : region->rule->kind != RULE_GUARD && region->rule->kind != RULE_FIRM;
  if (!fits || !refuses_socket(plan, node)) {
    return false;
  }
  if (record(self, (struct refusal){"socket", node->path, schema_short_name(KEY_SOCKETS), false})) {
    note(self, text_format(plan->arena,
                           "The sandbox refuses the socket %s. If it is needed, the user can add that path to "
                           "policy.sockets; whatever serves it runs outside the sandbox.",
                           node->path));
  }
  return true;
}

static bool accounts_for(const struct inquiry *self, enum symptom symptom, struct verdict *verdict) {
  if (verdict->access == ACCESS_HIDDEN) {
    return !host_objection(self->plan, verdict->path, R_OK);
  }
  if (symptom == SYMPTOM_MISSING) {
    return !access_reaches_host(verdict->access) && access(verdict->path, R_OK) == 0;
  }
  if (symptom == SYMPTOM_BUSY && verdict->access == ACCESS_WRITE) {
    verdict->rule = pinning_rule(self->plan, verdict->path);
    return verdict->rule;
  }
  if (!backend_has_mounts(self->setup->choice->builtin) && symptom == SYMPTOM_DENIED) {
    return verdict->access != ACCESS_WRITE && !host_objection(self->plan, verdict->path, W_OK);
  }
  /* Mounts refuse a write as read-only or busy. "Permission denied" is then the file's own doing. */
  bool in_image = rule_is_foreign_root(self->plan, verdict->rule);
  return (verdict->access == ACCESS_READ || verdict->access == ACCESS_ABSENT || in_image) &&
         (symptom == SYMPTOM_READ_ONLY || symptom == SYMPTOM_BUSY) &&
         host_objection(self->plan, verdict->path, W_OK) != EROFS;
}

static bool blame_scratch(struct inquiry *self, enum symptom symptom, const struct verdict *verdict) {
  const struct rule *rule = verdict->rule;
  bool scratch = self->plan->root.foreign && verdict->access == ACCESS_PRIVATE &&
                 !rule_is_foreign_root(self->plan, rule) && !rule->volume;
  if (!scratch || symptom != SYMPTOM_DENIED || rule_has(rule, TRAIT_FIXTURE)) {
    return false;
  }
  strings_add_once(self->plan->arena, &self->outcome->notes,
                   text_format(self->plan->arena,
                               "No program can be run from the container's %s. Build it in the workspace instead.",
                               rule->node->path));
  return true;
}

static bool blame(struct inquiry *self, enum symptom symptom, const char *path) {
  struct arena *arena = self->plan->arena;
  struct verdict verdict = plan_judge(self->plan, path);
  if (blame_socket(self, symptom, path) || blame_scratch(self, symptom, &verdict)) {
    return true;
  }
  if (verdict.error || !accounts_for(self, symptom, &verdict)) {
    return false;
  }
  bool hidden = verdict.access == ACCESS_HIDDEN, read = hidden || symptom == SYMPTOM_MISSING;
  bool futile = !read && host_objection(self->plan, verdict.path, W_OK);
  const char *rule = rule_describe(arena, verdict.rule);
  const char *secret = rule_has(verdict.rule, TRAIT_ENV_FILE) ? verdict.rule->node->path : verdict.path;
  self->secret = !self->secret && verdict_is_secret(&verdict) ? secret : self->secret;
  self->unseen = !self->unseen && read && verdict_grantable(&verdict) ? verdict.path : self->unseen;
  if (record(self, (struct refusal){read ? "read" : "write", verdict.path, rule,
                                    verdict_grantable(&verdict) && !read && !futile})) {
    note(self, text_format(arena, "The sandbox %s %s (%s).%s",
                           hidden ? "hides"
                           : read ? "does not show the host's"
                                  : "refused a write to",
                           verdict.path, rule, futile ? " The user's own permissions forbid it too." : ""));
  }
  return true;
}

/* Clients word it in many ways, and a socket's path is unmistakable wherever it stands. */
static bool blame_any_socket(struct inquiry *self, enum symptom symptom, const char *line) {
  for (const char *at = line; (at = strchr(at, '/'));) {
    size_t length = strcspn(at, " \t:,)\"'");
    if (blame_socket(self, symptom, text_slice(self->plan->arena, at, length))) {
      return true;
    }
    at += length;
  }
  return false;
}

static void examine(struct inquiry *self, enum symptom symptom, const struct suspect *suspect) {
  if (blame_any_socket(self, symptom, suspect->line)) {
    return;
  }
  struct strings paths = mentioned_paths(self->plan->arena, suspect);
  bool placed = false;
  list_each(path, &paths) {
    placed |= **path == '/';
    for (size_t i = 0; **path && i < (**path == '/' ? 1 : self->directories.count); i++) {
      if (blame(self, symptom, path_anchor(self->plan->arena, self->directories.items[i], *path))) {
        return;
      }
    }
  }
  /* Prose that merely mentions the error does not set it off with a colon or a code. */
  const char *colon = strchr(suspect->line, ':');
  bool is_error = (colon && colon < suspect->line + suspect->message) || strstr(suspect->line, "(os error");
  self->unplaced_write |= symptom == SYMPTOM_READ_ONLY && !placed && is_error;
}

static void advise_on_git(struct inquiry *self) {
  const struct repository *repository = &self->repository;
  list_each(refusal, &self->outcome->refusals) {
    if (refusal->grantable && repository->links_back && path_contains(repository->common->path, refusal->target)) {
      note(self, "The git directory is not writable from this workspace; urn:flemma:git in policy.rw_paths grants it.");
      return;
    }
  }
}

/* Only what exists can be granted, so for a new file that is its directory; but never all of home. */
static const char *path_to_grant(const struct inquiry *self) {
  const char *beside = path_parent(self->plan->arena, self->plan->workspace->path);
  list_each(refusal, &self->outcome->refusals) {
    if (refusal->grantable && *refusal->target == '/') {
      const struct node *node = walk_path(self->plan->host, refusal->target).node;
      bool is_worktree = text_equal(node->name, ".git"); /* allow makes a directory beside the workspace */
      while (node->kind == NODE_MISSING && !node_contains(node->parent, self->plan->home) &&
             !(is_worktree && text_equal(node->parent->path, beside))) {
        node = node->parent;
      }
      return node->path;
    }
  }
  return NULL;
}

static const char *cure_for_paths(const struct inquiry *self, bool grantable) {
  const struct plan *plan = self->plan;
  const char *allow = grantable      ? advise_allow(plan, "", path_to_grant(self))
                      : self->unseen ? advise_allow(plan, "--read", self->unseen)
                                     : NULL;
  return allow || grantable
             ? text_format(plan->arena, "the user can grant a path with %s", allow ? allow : "policy.rw_paths")
         : self->unseen ? "the user can add it to policy.ro_paths"
                        : "the user can do it outside, or change that setting";
}

static void advise_on_paths(struct inquiry *self) {
  struct arena *arena = self->plan->arena;
  size_t count = self->outcome->refusals.count;
  bool grantable = count == 0;
  list_each(refusal, &self->outcome->refusals) {
    grantable |= refusal->grantable;
  }
  if (count > MOST_NOTED) {
    note(self, text_format(arena, "It refused at least %zu more.", count - MOST_NOTED));
  } else if (count == 0) {
    note(self, "The sandbox seems to have refused a write: the file system is read-only outside the writable paths.");
  }
  advise_on_git(self);
  worktree_note(self->plan, self->exec, self->outcome);
  if (self->secret && rule_has(plan_judge(self->plan, self->secret).rule, TRAIT_ENV_FILE)) {
    note(self, advice_on_env_file(self->plan, self->secret));
  } else if (self->secret) {
    const char *allow = advise_allow(self->plan, "", self->secret);
    note(self,
         text_format(arena,
                     "Do not work around the sandbox. If this is needed, the user can add %s to policy.ro_paths%s%s.",
                     self->secret, allow ? ", or grant it with " : "", allow ? allow : ""));
  }
  if (self->secret && !grantable) {
    return;
  }
  note(self, text_format(arena, "Writable: %s. Do not work around the sandbox; if this is needed, %s.",
                         plan_describe_writable(self->plan, &self->setup->overlaid), cure_for_paths(self, grantable)));
}

/* ssh's errors name neither the socket nor the variable. */
static void explain_agent(struct inquiry *self, const struct scanner *scanner) {
  static const char name[] = "SSH_AUTH_SOCK";
  const struct plan *plan = self->plan;
  const char *path = getenv(name);
  bool no_agent = scanner->counts[SYMPTOM_NO_AGENT] > 0, no_login = scanner->counts[SYMPTOM_NO_SSH_LOGIN] > 0;
  if (!path || !(no_agent || no_login) ||
      !(environment_blocks(plan->policy, name) || refuses_socket(plan, walk_path(plan->host, path).node))) {
    return;
  }
  if (no_login && policy_value(plan->policy, KEY_SSH_HOSTS)->count > 0) { /* the filter tells of what it refuses */
    if (strstr(scanner->suspects[SYMPTOM_NO_SSH_LOGIN][0].line, "verification")) {
      note(self, "The sandbox cannot add to ~/.ssh/known_hosts. The user can log in to that host once, outside.");
    }
    return;
  }
  record(self, (struct refusal){"socket", path, schema_short_name(KEY_SOCKETS), false});
  note(self,
       text_format(plan->arena, "The sandbox keeps the ssh agent out of reach. %s%s",
                   no_login ? "" : "Git can sign with the user.signingKey that the user has set (policy.signing). ",
                   advise_ssh(plan, NULL)));
}

static struct strings removed_variables(const struct plan *plan, struct strings *cut) {
  struct environment environment;
  struct strings names = {0};
  /* A container gets hardly any, and the profiles remove some that are no secret. Neither is news. */
  if (!plan->root.foreign && environment_build(plan, &environment, &(struct failure){0})) {
    *cut = environment.cut;
    list_each(name, &environment.removed) {
      strings_add(plan->arena, &names, text_index(harmless_variables, *name) < 0 ? *name : NULL);
    }
  }
  return names;
}

void refusals_prepare(const struct plan *plan, struct scanner *scanner) {
  struct strings cut = {0}, names = removed_variables(plan, &cut);
  login_notes_prepare(plan, &cut, scanner);
  tool_notes_prepare(plan, scanner);
  env_notes_prepare(plan, scanner);
  list_each(name, &names) {
    list_push(plan->arena, &scanner->needles, (struct needle){SYMPTOM_VARIABLE, *name});
  }
}

/* A missing variable gives no system error. It counts when the command expands it, or fails and names it. */
static void explain_variables(struct inquiry *self, const struct scanner *scanner) {
  struct arena *arena = self->plan->arena;
  const struct policy *policy = self->plan->policy;
  const char *command = strings_join(arena, &self->exec->command, " ");
  struct strings names = {0};
  size_t noted = 0;
  list_each(needle, &scanner->needles) {
    strings_add(arena, &names, needle->symptom == SYMPTOM_VARIABLE ? needle->text : NULL);
  }
  list_each(name, &names) {
    bool failed = self->outcome->code != 0, wanted = failed && has_word(command, *name);
    for (size_t i = 0; failed && i < scanner->counts[SYMPTOM_VARIABLE]; i++) {
      wanted |= has_word(scanner->suspects[SYMPTOM_VARIABLE][i].line, *name);
    }
    wanted |=
        has_word(command, text_format(arena, "$%s", *name)) || has_word(command, text_format(arena, "${%s", *name));
    if (wanted && noted++ < MOST_NOTED) {
      note(self, text_format(arena, "The sandbox removes the variable %s (%s).%s", *name,
                             schema_short_name(environment_key(policy, *name)),
                             policy->floor && environment_blocks(policy->floor, *name)
                                 ? ""
                                 : " If it is needed, the user can add it to policy.env.allow."));
    }
  }
}

static struct strings starting_directories(const struct exec_spec *exec, const struct plan *plan) {
  struct strings directories = {0}, changes = mentioned_directories(plan->arena, &exec->command);
  const char *current = exec->directory ? exec->directory : plan->workspace->path;
  list_push(plan->arena, &directories, current);
  list_each(change, &changes) {
    struct failure unused;
    const char *path = strchr("~$", **change) ? plan_expand(plan->host, *change, &unused) : *change;
    if (path) {
      current = path_anchor(plan->arena, current, path);
      list_push(plan->arena, &directories, current);
    }
  }
  return directories;
}

static struct inquiry begin(const struct setup *setup, const struct exec_spec *exec, struct outcome *outcome) {
  const struct plan *plan = setup->plan;
  struct inquiry self = {
      setup, exec, plan, outcome, starting_directories(exec, plan), repository_around(plan->host, plan->workspace)};
  if (self.repository.worktree) { /* git names files from the top, wherever it was started */
    strings_add_once(plan->arena, &self.directories, self.repository.worktree->path);
  }
  return self;
}

void refusals_examine(const struct setup *setup, const struct exec_spec *exec, const struct sighting *sightings,
                      size_t count, struct outcome *outcome) {
  struct inquiry self = begin(setup, exec, outcome);
  walk_forget(setup->plan->host);
  for (size_t i = 0; i < count; i++) {
    examine(&self, sightings[i].symptom, &sightings[i].suspect);
  }
}

void refusals_explain(const struct setup *setup, const struct exec_spec *exec, const struct scanner *scanner,
                      struct outcome *outcome) {
  const struct plan *plan = setup->plan;
  struct inquiry self = begin(setup, exec, outcome);
  for (enum symptom symptom = 0; symptom <= SYMPTOM_NO_LISTENER; symptom++) {
    if (scanner->counts[symptom] > 0) { /* the command may have made the links that it then wrote through */
      walk_forget(plan->host);
    }
    for (size_t i = 0; i < scanner->counts[symptom]; i++) {
      examine(&self, symptom, &scanner->suspects[symptom][i]);
    }
  }
  struct strings programs = missing_programs(plan, exec, scanner, outcome);
  list_each(program, &programs) {
    (void)blame(&self, SYMPTOM_MISSING, *program); /* one that is in sight failed for its own reasons */
  }
  const char *missed = outcome->code != 0 && !self.secret && backend_has_mounts(setup->choice->builtin)
                           ? env_file_missed(plan, scanner)
                           : NULL;
  (void)(missed && blame(&self, SYMPTOM_DENIED, missed)); /* unless the user cannot read it either */
  bool about_paths = self.unplaced_write;
  list_each(refusal, &outcome->refusals) {
    about_paths |= !text_equal(refusal->kind, "socket"); /* whose note has its own advice */
  }
  if (about_paths) {
    advise_on_paths(&self);
  }
  tool_notes(plan, exec, scanner, outcome);
  hook_notes(plan, exec, scanner, outcome);
  explain_agent(&self, scanner);
  explain_variables(&self, scanner);
  login_notes(plan, scanner, outcome);
  network_notes(plan, scanner, outcome);
  if (scanner->counts[SYMPTOM_NO_PROCESS] > 0) {
    note(&self, "Processes outside the sandbox cannot be seen from inside, so one that seems gone may be running, and "
                "its lock or pid file may not be stale.");
  }
}

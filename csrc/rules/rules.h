/* Adding to a Plan that is being built. build.c takes the steps in order. */
#pragma once

#include "plan/plan.h"

void plan_add(struct plan *plan, struct rule rule);
/* Adds a restriction on where the walk led, and watches the links on the way, which no mount can hold. */
void plan_protect(struct plan *plan, struct rule rule, const struct walk *walk);
/* Extends a directory's rule to whatever its entries link to, as dotfile managers arrange. */
void plan_protect_link_targets(struct plan *plan, struct rule rule, const struct node *directory);

/* A rule that takes its key and layer from a setting. */
struct rule rule_from(const struct plan *plan, enum key_id key, enum rule_kind kind, enum access access,
                      const char *reason);
/* Whether an accepted entry of rw_paths holds the node, whatever the guards will say. */
bool plan_lists_writable(const struct plan *plan, const struct node *node);
/* Whether we may add grants of our own: not once the user has replaced rw_paths. */
bool plan_derives_grants(const struct plan *plan);

bool add_network(struct plan *plan, struct failure *why);
bool add_credentials(struct plan *plan, struct failure *why);
void add_writable_paths(struct plan *plan);
/* Directly after add_writable_paths. */
void add_home_guard(struct plan *plan);
/* Sends writes in a directory to the project's own copy, which has that name. */
struct overlay *plan_add_overlay(struct plan *plan, const struct node *node, enum base_directory base,
                                 const char *name);
/* The innermost overlay around the node, whatever the rules will say of it; or NULL. */
struct overlay *plan_overlay_at(const struct plan *plan, const struct node *node);
/* Names the workspace among our directories. */
const char *plan_project_name(const struct plan *plan);
bool check_project_parents(struct plan *plan, struct failure *why);
void add_layout(struct plan *plan);
bool add_read_only_paths(struct plan *plan, struct failure *why);
bool add_hidden_paths(struct plan *plan, struct failure *why);
bool add_devices(struct plan *plan, struct failure *why);
/* After the grants that the user lists. */
void add_secrets_guard(struct plan *plan);
/* Whether the user has listed this very path, and so lifted the secrets guard there. */
bool is_granted(const struct plan *plan, const struct node *node);
/* In the workspace, if that is not all of home. */
bool is_in_project(const struct plan *plan, const struct node *node);
void add_sockets(struct plan *plan);
/* After every socket has been listed. */
void mask_existing_sockets(struct plan *plan);
void add_account_masks(struct plan *plan);
void add_editor_guard(struct plan *plan);
/* Its part for what the shell's start-up files source from the workspace. */
struct nodes guard_sourced_files(struct plan *plan); /* returns the user's own start-up files */
void find_worktree(struct plan *plan);
/* The worktree or else the workspace; then the repositories around that, and the main worktree of each. */
struct nodes project_trees(const struct plan *plan);
void add_git_layout(struct plan *plan);
bool add_git_guard(struct plan *plan, struct failure *why);
void add_caches(struct plan *plan);
/* After every rule that hides. It takes the three steps below; `narrow` says that home or the root is out of sight. */
void add_tools(struct plan *plan);
void add_dotfiles(struct plan *plan);
void add_dotfile_copies(struct plan *plan, const struct nodes *startup_files); /* once the regions are known */
void add_startup_files(struct plan *plan);
void add_named_files(struct plan *plan, bool narrow);

/* After every grant. */
void keep_hidden_entries(struct plan *plan);
/* In a private home or /tmp, a write beside the workspace would look like one that lasts. */
void close_way_to_workspace(struct plan *plan);
/* After every other rule. */
void guard_stranded_environments(struct plan *plan);
/* Turns the rules into regions. */
void resolve_regions(struct plan *plan);
/* These need the regions. */
bool check_workspace(struct plan *plan, struct failure *why);
void notice_unseen_programs(struct plan *plan);
void add_account_files(struct plan *plan);
void add_seeded_files(struct plan *plan);
void add_worktree_stubs(struct plan *plan);

/* The path of an entry of home_seeded. */
const char *seeded_path(struct plan *plan, const char *name);

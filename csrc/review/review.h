/* Showing and judging a list of differences in a workspace, wherever their contents are kept. */
#pragma once

#include "plan/plan.h"
#include "tree/tree.h"

struct difference {
  const char *path; /* relative to the workspace */
  struct version old, new;
  /* The rest is optional. */
  unsigned long long id;
  bool conflict;
  const char *runs;    /* how it comes to be run later, outside the sandbox */
  const char *guard;   /* the guard on its name, which only force overrules */
  const char *refusal; /* why it can never be written */
  const char *fold;    /* "git" or "ignored" for a line that stands for `count` others, and has no versions */
  size_t count;
  const char *uncovered; /* why a side has no content to show */
  const char *within;    /* the path of the fold that it has been taken out of; "" for ignored files */
  const char *merged;    /* the file that has the new content, if that is a merge */
  const char *warning;   /* anything else that a reviewer should know */
  const char *old_path;  /* of a rename, whose id in a listing is `old_id` and then `id` */
  unsigned long long old_id;
};

struct differences {
  struct difference *items;
  size_t count, capacity;
};

struct review {
  const struct plan *plan;
  const char *scratch;             /* a directory that no command can write */
  const char *old_name, *new_name; /* the sides' keys in a listing */
  /* Appends a file's content, or a link's target. Sets errno. */
  bool (*read)(void *context, const char *path, const struct version *version, bool is_new, struct buffer *contents);
  /* Whether either side has anything at the path, changed or not. Only review_judge_repository asks. */
  bool (*exists)(void *context, const char *path);
  void *context;
};

/* "added", "deleted", "renamed", "changed", "mode", or its fold. Contents are alike only if both have their sums. */
const char *difference_kind(const struct difference *difference);

/* Makes one difference of a deleted and an added file that git finds similar, unless either is in conflict, guarded or
 * refused. Call it before review_listing; a patch finds renames by itself. */
void review_join_renames(const struct review *review, struct differences *differences);
/* A JSON item for each, with its count of lines. */
const struct value *review_listing(const struct review *review, const struct differences *differences);
/* A line for each item of a listing. */
const struct value *review_page(const struct review *review, const struct value *listing);
/* For `git apply`, of the files and links. */
bool review_patch(const struct review *review, const struct differences *differences, struct buffer *patch,
                  struct failure *why);
/* The patch as a terminal may be given it. */
struct buffer review_inert_patch(struct arena *arena, const struct buffer *patch);

enum merge_result { MERGE_FAILED, MERGE_CLEAN, MERGE_CONFLICT, MERGE_BINARY };
/* Appends to `merged` only if it is clean. */
enum merge_result review_merge(const struct review *review, const struct buffer *base, const struct buffer *ours,
                               const struct buffer *theirs, struct buffer *merged, struct failure *why);

/* Fills in `runs`, `guard` and `refusal`, for writing the new version where the old one is. A refusal that it has
 * already gives way only to the policy's. */
void review_judge_path(const struct plan *plan, struct difference *difference);
/* Adds the git guard, for what a run would have set aside in a repository that no mount held. */
void review_judge_repository(const struct review *review, struct difference *difference);

#include "review/compare.h"

#include "base/path.h"

#include <stdlib.h>

enum { MOST_PAIRED = 2000, LARGEST_PAIRED = 4 << 20 };

static bool is_candidate(const struct difference *difference, bool added) {
  const struct version *there = added ? &difference->new : &difference->old;
  return !difference->fold && !difference->within && !difference->conflict && !difference->guard &&
         !difference->refusal && !difference->uncovered && !difference->old_path &&
         (added ? difference->old.form : difference->new.form) == FORM_ABSENT && has_content(there) &&
         there->size > 0 && there->size <= LARGEST_PAIRED;
}

/* Each is named by its position, and by its last name, which git takes as a hint. Returns whether there is any. */
static bool add_candidates(struct arena *arena, const struct differences *differences, bool added,
                           struct pairs *pairs) {
  size_t count = 0;
  for (size_t i = 0; i < differences->count && count < MOST_PAIRED; i++) {
    const struct difference *difference = &differences->items[i];
    if (is_candidate(difference, added)) {
      const char *name = text_format(arena, "%zu/-%s", i, path_name(difference->path));
      list_push(arena, pairs, (struct pair){difference, name});
      count++;
    }
  }
  return count > 0;
}

static struct difference *take_candidate(const struct differences *differences, const char *name, bool added) {
  size_t index = strtoul(name, NULL, 10);
  return index < differences->count && is_candidate(&differences->items[index], added) ? &differences->items[index]
                                                                                       : NULL;
}

/* The list has a score, an old name and a new name for each, all ending in NUL. */
static void join(struct differences *differences, const struct buffer *list) {
  struct strings words = {0};
  bool *gone = arena_alloc(list->arena, differences->count + 1);
  for (size_t at = 0; at < list->length; at += strlen(list->bytes + at) + 1) {
    list_push(list->arena, &words, list->bytes + at);
  }
  for (size_t i = 0; i + 2 < words.count; i += 3) {
    struct difference *old = take_candidate(differences, words.items[i + 1], false);
    struct difference *new = take_candidate(differences, words.items[i + 2], true);
    if (old && new) {
      gone[old - differences->items] = true;
      new->old = old->old;
      new->old_path = old->path;
      new->old_id = old->id;
    }
  }
  size_t kept = 0;
  for (size_t i = 0; i < differences->count; i++) {
    differences->items[kept] = differences->items[i];
    kept += !gone[i];
  }
  differences->count = kept;
}

void review_join_renames(const struct review *review, struct differences *differences) {
  struct arena *arena = review->plan->arena;
  struct pairs pairs = {0};
  struct buffer list = {.arena = arena};
  struct failure unused; /* each half then has a line of its own */
  if (add_candidates(arena, differences, false, &pairs) && add_candidates(arena, differences, true, &pairs) &&
      review_compare(review, &pairs, WORDS("--find-renames", "--diff-filter=R", "--name-status", "-z"), &list,
                     &unused)) {
    join(differences, &list);
  }
}

#include "review/compare.h"

const char *difference_kind(const struct difference *difference) {
  const struct version *old = &difference->old, *new = &difference->new;
  bool same_content = is_directory(new) ? is_directory(old) : contents_alike(new, old);
  return difference->fold                         ? difference->fold
         : difference->old_path                   ? "renamed"
         : old->form == FORM_ABSENT               ? "added"
         : new->form == FORM_ABSENT               ? "deleted"
         : same_content && old->mode != new->mode ? "mode"
                                                  : "changed";
}

static const struct value *describe_side(struct arena *arena, const struct version *version) {
  if (version->form == FORM_ABSENT) {
    return NULL;
  }
  struct value *side = value_map(arena);
  value_set_string(arena, side, "type",
                   version->form == FORM_FILE   ? "file"
                   : version->form == FORM_LINK ? "link"
                   : is_directory(version)      ? "directory"
                                                : "other");
  value_set_string(arena, side, "mode", text_format(arena, "%03o", version->mode));
  return side;
}

static const struct value *describe(const struct review *review, const struct difference *difference,
                                    const struct line_count *count) {
  struct arena *arena = review->plan->arena;
  struct value *item = value_map(arena);
  const char *old_id = difference->old_path ? text_format(arena, "%016llx", difference->old_id) : "";
  value_set_string(arena, item, "id", difference->id ? text_format(arena, "%s%016llx", old_id, difference->id) : NULL);
  value_set_string(arena, item, "path", difference->path);
  value_set_string(arena, item, "from", difference->old_path);
  value_set_string(arena, item, "within", difference->within);
  value_set_string(arena, item, "change", difference_kind(difference));
  if (difference->fold) {
    value_set_number(arena, item, "count", (double)difference->count);
  } else {
    value_set(arena, item, review->old_name, describe_side(arena, &difference->old));
    value_set(arena, item, review->new_name, describe_side(arena, &difference->new));
  }
  if (count->added >= 0) {
    value_set_number(arena, item, "added", (double)count->added);
    value_set_number(arena, item, "removed", (double)count->removed);
  }
  value_set(arena, item, "binary", count->binary ? value_boolean(arena, true) : NULL);
  value_set(arena, item, "conflict", difference->conflict ? value_boolean(arena, true) : NULL);
  value_set_string(arena, item, "merged", difference->merged);
  value_set_string(arena, item, "warning", difference->warning);
  value_set_string(arena, item, "runs_later", difference->runs);
  value_set_string(arena, item, "guarded", difference->guard);
  value_set_string(arena, item, "refused", difference->refusal);
  value_set_string(arena, item, "uncovered", difference->uncovered);
  return item;
}

const struct value *review_listing(const struct review *review, const struct differences *differences) {
  struct value *items = value_list(review->plan->arena);
  const struct line_count *counts = review_count_lines(review, differences);
  for (size_t i = 0; i < differences->count; i++) {
    value_append(review->plan->arena, items, describe(review, &differences->items[i], &counts[i]));
  }
  return items;
}

#include "feature/stage/listing.h"

#include "feature/stage/git.h"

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

/* A fold bears the flags of its members, so that nothing hides in it. */
static void describe_flags(struct arena *arena, struct value *item, const struct row *row) {
  const char *runs = NULL, *guard = NULL, *refusal = NULL;
  bool conflict = false;
  list_each(member, &row->members) {
    conflict |= (*member)->conflict;
    runs = runs ? runs : (*member)->runs;
    guard = guard ? guard : (*member)->guard;
    refusal = refusal ? refusal : (*member)->refusal;
  }
  value_set(arena, item, "conflict", conflict ? value_boolean(arena, true) : NULL);
  value_set_string(arena, item, "runs_later", runs);
  value_set_string(arena, item, "guarded", guard);
  value_set_string(arena, item, "refused", refusal);
}

static const struct value *describe_row(struct arena *arena, const struct row *row, const struct line_count *count) {
  struct value *item = value_map(arena);
  const struct change *first = row->members.items[0];
  value_set_string(arena, item, "id", text_format(arena, "%016llx", row->id));
  value_set_string(arena, item, "path", row->path);
  value_set_string(arena, item, "change", !row->folded ? change_kind(first) : row->path ? "git" : "ignored");
  if (row->folded) {
    value_set_number(arena, item, "count", (double)row->members.count);
  } else {
    value_set(arena, item, "real", describe_side(arena, &first->item->real));
    value_set(arena, item, "staged", describe_side(arena, &first->item->staged));
  }
  if (count && count->added >= 0) {
    value_set_number(arena, item, "added", (double)count->added);
    value_set_number(arena, item, "removed", (double)count->removed);
  }
  value_set(arena, item, "binary", count && count->binary ? value_boolean(arena, true) : NULL);
  describe_flags(arena, item, row);
  return item;
}

const struct value *listing_describe(struct stage *stage, const struct rows *rows, bool count_lines) {
  struct value *items = value_list(stage->arena);
  const struct line_count *counts = count_lines && rows->count > 0 ? git_count_lines(stage, rows) : NULL;
  for (size_t i = 0; i < rows->count; i++) {
    value_append(stage->arena, items, describe_row(stage->arena, &rows->items[i], counts ? &counts[i] : NULL));
  }
  return items;
}

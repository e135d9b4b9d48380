#include "feature/stage/merge.h"

#include "base/digest.h"
#include "feature/stage/bases.h"
#include "feature/stage/upper.h"
#include "tree/system.h"

#include <fcntl.h>

static const char merges_name[] = "merges.1", no_base[] = "the version that both started from is not known";

static bool read_unchanged(struct tree *tree, const char *path, const struct version *version, struct buffer *text) {
  struct spot spot = tree_spot(tree, path);
  return spot_read(spot, FORM_FILE, LARGEST_MERGED, text) && spot_look(spot).stamp == version->stamp;
}

static unsigned long long sum_of(const struct buffer *text) {
  struct sha256 hash = sha256_start();
  sha256_add(&hash, buffer_text(text), text->length);
  return sha256_finish(&hash);
}

/* Returns what stands in the way, or NULL. */
static const char *merge_contents(const struct review *review, struct stage *stage, struct item *item,
                                  struct buffer *merged) {
  struct buffer base = {.arena = merged->arena}, real = base, staged = base;
  if (!read_unchanged(&stage->real, item->base.path, &item->real, &real) ||
      !read_unchanged(&stage->upper, item->base.path, &item->staged, &staged)) {
    return "it cannot be read";
  }
  item->real.sum = sum_of(&real);
  if (contents_alike(&item->real, &item->base.real) || contents_alike(&item->staged, &item->base.real)) {
    *merged = contents_alike(&item->real, &item->base.real) ? staged : real; /* the other changed only its mode */
    return NULL;
  }
  if (!base_read(stage, &item->base.real, &base) && !memchr(buffer_text(&real), '\0', real.length)) {
    return no_base;
  }
  struct failure why;
  switch (review_merge(review, &base, &real, &staged, merged, &why)) {
  case MERGE_CLEAN:
    return NULL;
  case MERGE_CONFLICT:
    return "both changed the same lines";
  case MERGE_BINARY:
    return "it is binary";
  default:
    return text_copy(stage->arena, why.message);
  }
}

static const char *try_merge(const struct review *review, struct stage *stage, struct item *item) {
  cleanup_arena struct arena scratch = arena_scratch(stage->arena);
  struct buffer merged = {.arena = &scratch};
  if (item->base.doubtful) {
    return no_base;
  }
  if (item->base.real.form != FORM_FILE) {
    return "both made it anew";
  }
  if (item->real.size > LARGEST_MERGED || item->staged.size > LARGEST_MERGED) {
    return "it is too large";
  }
  const char *obstacle = merge_contents(review, stage, item, &merged);
  if (obstacle) {
    return obstacle;
  }
  unsigned base_mode = item->base.real.mode;
  if (item->real.mode != base_mode && item->staged.mode != base_mode && item->real.mode != item->staged.mode) {
    return "both changed its mode";
  }
  unsigned long long sum = sum_of(&merged);
  const char *path = text_format(stage->arena, "%s/%s/%016llx", stage->path, merges_name, sum);
  if (!file_replace(&scratch, path, buffer_text(&merged), merged.length)) {
    return "the stage cannot be written";
  }
  item->merged = path;
  item->staged.mode = item->staged.mode == base_mode ? item->real.mode : item->staged.mode;
  item->staged.size = merged.length;
  item->staged.sum = sum;
  return NULL;
}

void merge_item(const struct review *review, struct stage *stage, struct item *item) {
  if (item->real.form == FORM_FILE && item->staged.form == FORM_FILE) {
    item->unmerged = try_merge(review, stage, item);
  }
}

void merges_tidy(const struct changes *changes) {
  struct strings wanted = {0};
  list_each(item, &changes->scanned) {
    if (item->merged) {
      list_push(changes->stage->arena, &wanted, item->merged);
    }
  }
  stage_keep_only(changes->stage, merges_name, &wanted);
}

static bool is_adopted(const struct change *change) {
  return change->item->merged && change_is_chosen(change);
}

/* The baseline comes second. Beside the old one, a merged file merges to itself again. */
bool merges_adopt(struct changes *changes, struct failure *why) {
  struct stage *stage = changes->stage;
  bool any = false;
  list_each(change, changes) {
    struct item *item = change->item;
    any |= is_adopted(change);
    if (is_adopted(change) &&
        !upper_put(stage, change->path, &item->staged, (struct spot){AT_FDCWD, item->merged}, true)) {
      return fail_errno(why, "cannot stage the merged %s", change->path);
    }
  }
  if (!any || !file_system_sync(stage->directory)) {
    return !any || fail_errno(why, "cannot sync the stage");
  }
  list_each(change, changes) {
    struct record *record = is_adopted(change) ? baseline_find(stage, change->path) : NULL;
    if (record) {
      struct spot spot = tree_spot(&stage->upper, change->path);
      record->real = change->item->base.real = change->item->real;
      change->item->staged = spot_sum(spot, spot_look(spot));
      change->item->merged = NULL;
    }
  }
  return stage_record(stage, why);
}

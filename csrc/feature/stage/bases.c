#include "feature/stage/bases.h"

#include "base/digest.h"
#include "base/path.h"
#include "host/git_index.h"

#include <fcntl.h>
#include <unistd.h>

enum { LARGEST_INDEX = 32 << 20 };

static const char bases_name[] = "bases.1", index_name[] = "index.1", own_index[] = ".git/index";

static const char *file_in(const struct stage *stage, const char *directory, unsigned long long number) {
  return text_format(stage->arena, "%s/%s/%016llx", stage->path, directory, number);
}

struct spot base_spot(const struct stage *stage, const struct version *version) {
  return (struct spot){AT_FDCWD, file_in(stage, bases_name, version->sum), true};
}

static bool read_version(struct spot spot, const struct version *version, struct buffer *contents) {
  struct sha256 hash = sha256_start();
  if (!spot_read(spot, FORM_FILE, LARGEST_INDEX, contents)) {
    return false;
  }
  sha256_add(&hash, buffer_text(contents), contents->length);
  return contents->length == version->size && sha256_finish(&hash) == version->sum;
}

bool base_read(const struct stage *stage, const struct version *version, struct buffer *contents) {
  return read_version(base_spot(stage, version), version, contents);
}

void base_restore(const struct stage *stage, const struct version *version, struct spot source) {
  (void)(directory_create(stage_file(stage, bases_name), 0700) &&
         spot_copy(source, base_spot(stage, version), &(struct version){FORM_FILE, 0600}, true));
}

static bool needs_base(const struct stage *stage, const struct record *record) {
  return record->real.form == FORM_FILE && record->real.sum && !record->doubtful &&
         (is_git_index(record->path) ||
          (record->real.size <= LARGEST_MERGED && !git_directory_of(stage->arena, record->path)));
}

/* A binary file cannot be merged. Its copy is empty, which saves reading it again. */
static void keep(struct stage *stage, const struct record *record, const char *path) {
  cleanup_arena struct arena scratch = arena_scratch(stage->arena);
  struct buffer text = {.arena = &scratch};
  if (read_version(tree_spot(&stage->real, record->path), &record->real, &text)) {
    bool useful = is_git_index(record->path) || !memchr(buffer_text(&text), '\0', text.length);
    (void)file_replace(&scratch, path, buffer_text(&text), useful ? text.length : 0);
  }
}

void bases_update(struct stage *stage) {
  struct strings wanted = {0};
  list_each(record, &stage->baseline) {
    if (needs_base(stage, record)) {
      const char *path = base_spot(stage, &record->real).name;
      list_push(stage->arena, &wanted, path);
      if (access(path, F_OK) != 0) {
        keep(stage, record, path);
      }
    }
  }
  stage_keep_only(stage, bases_name, &wanted);
}

bool indexes_alike(struct arena *arena, struct spot a, struct spot b) {
  cleanup_arena struct arena scratch = arena_scratch(arena);
  struct buffer first = {.arena = &scratch}, second = {.arena = &scratch};
  return spot_read(a, FORM_FILE, LARGEST_INDEX, &first) && spot_read(b, FORM_FILE, LARGEST_INDEX, &second) &&
         git_index_same_meaning(&first, &second);
}

void bases_keep_index(struct stage *stage) {
  cleanup_arena struct arena scratch = arena_scratch(stage->arena);
  struct buffer text = {.arena = &scratch};
  struct spot real = tree_spot(&stage->real, own_index);
  const char *path = file_in(stage, index_name, spot_look(real).stamp);
  if (access(path, F_OK) != 0) {
    stage_keep_only(stage, index_name, &(struct strings){0});
    (void)(spot_read(real, FORM_FILE, LARGEST_INDEX, &text) &&
           file_replace(&scratch, path, buffer_text(&text), text.length));
  }
}

bool index_is_as_kept(struct stage *stage, const char *path, struct spot real) {
  if (!text_equal(path, own_index)) {
    return false;
  }
  struct strings kept = directory_paths(stage->arena, stage_file(stage, index_name), "", "");
  return kept.count == 1 && indexes_alike(stage->arena, (struct spot){AT_FDCWD, kept.items[0]}, real);
}

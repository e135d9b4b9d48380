/* Patches and counts of lines. */
#include "review/compare.h"

#include "os/descriptor.h"
#include "review/git.h"
#include "tree/system.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_COUNTED = 2000, LARGEST_COUNTED = 4 << 20, BINARY_PROBE = 8000 };

/* Both sides go to git fast-import, as a commit each. */
struct import {
  const struct review *review;
  int stream;
  struct buffer pending; /* reused for each file */
};

static bool import_text(struct import *self, const char *text) {
  return descriptor_write(self->stream, text, strlen(text));
}

static bool import_commit(struct import *self, bool is_new) {
  return import_text(self, is_new ? "commit refs/heads/new\n" : "commit refs/heads/old\n") &&
         import_text(self, "committer s <s> 0 +0000\ndata 0\n");
}

static bool read_side(const struct review *review, const struct difference *difference, bool is_new,
                      struct buffer *contents) {
  const struct version *version = is_new ? &difference->new : &difference->old;
  contents->length = 0;
  const char *path = !is_new && difference->old_path ? difference->old_path : difference->path;
  return review->read(review->context, path, version, is_new, contents);
}

static bool import_file(struct import *self, const struct difference *difference, bool is_new, const char *name) {
  const struct version *version = is_new ? &difference->new : &difference->old;
  struct buffer line = {.arena = self->review->plan->arena};
  if (!has_content(version)) {
    return true;
  }
  if (!read_side(self->review, difference, is_new, &self->pending)) {
    return false;
  }
  buffer_add(&line, version->form == FORM_LINK ? "M 120000" : version->mode & S_IXUSR ? "M 100755" : "M 100644");
  buffer_add(&line, " inline \"");
  for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++) {
    const char octal[] = {'\\', (char)('0' + (*byte >> 6)), (char)('0' + (*byte >> 3 & 7)), (char)('0' + (*byte & 7))};
    buffer_append(&line, octal, sizeof octal);
  }
  buffer_add(&line, text_format(line.arena, "\"\ndata %zu\n", self->pending.length));
  return import_text(self, line.bytes) && descriptor_write(self->stream, self->pending.bytes, self->pending.length);
}

bool review_compare(const struct review *review, const struct pairs *pairs, const char *const *options,
                    struct buffer *output, struct failure *why) {
  cleanup_git struct git git = {0};
  cleanup_fd int stream = memory_file();
  struct import import = {review, stream, {.arena = review->plan->arena}};
  for (int is_new = 0; is_new < 2; is_new++) {
    if (!import_commit(&import, is_new)) {
      return fail_errno(why, "cannot prepare the diff");
    }
    list_each(pair, pairs) {
      if (!import_file(&import, pair->difference, is_new, pair->name)) {
        return fail_errno(why, "cannot read %s", pair->difference->path);
      }
    }
  }
  struct strings words = {0};
  strings_add(review->plan->arena, &words, "diff-tree", "-r", "--no-ext-diff", "--no-textconv");
  strings_extend(review->plan->arena, &words, options);
  strings_add(review->plan->arena, &words, "old", "new");
  return git_open(&git, review, why) &&
         git_run(&git,
                 WORDS("-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "-c", "pack.compression=0", "-c",
                       "core.protectNTFS=false", "fast-import", "--quiet", "--depth=0"),
                 stream, output, why) == 0 &&
         git_run(&git, words.items, -1, output, why) == 0;
}

bool review_patch(const struct review *review, const struct differences *differences, struct buffer *patch,
                  struct failure *why) {
  struct arena *arena = review->plan->arena;
  struct pairs pairs = {0};
  list_each(difference, differences) {
    struct difference *halves = difference->old_path ? arena_alloc(arena, 2 * sizeof *halves) : NULL;
    if (halves) {
      halves[0] = (struct difference){difference->old_path, difference->old, {FORM_ABSENT}};
      halves[1] = (struct difference){difference->path, {FORM_ABSENT}, difference->new};
      list_push(arena, &pairs, (struct pair){&halves[0], difference->old_path});
    }
    list_push(arena, &pairs, (struct pair){halves ? &halves[1] : difference, difference->path});
  }
  return pairs.count == 0 || review_compare(review, &pairs, WORDS("--binary", "--find-renames"), patch, why);
}

struct buffer review_inert_patch(struct arena *arena, const struct buffer *patch) {
  struct buffer text = {.arena = arena};
  for (size_t at = 0, length; at < patch->length; at += length + 1) {
    length = strcspn(patch->bytes + at, "\n\t");
    buffer_add(&text, text_inert(arena, patch->bytes + at, length));
    buffer_add(&text, patch->bytes[at + length] == '\t' ? "\t" : patch->bytes[at + length] ? "\n" : "\\0");
  }
  return text;
}

static struct line_count count_whole(const struct review *review, const struct difference *difference,
                                     struct buffer *contents) {
  bool is_new = has_content(&difference->new);
  if (!read_side(review, difference, is_new, contents)) {
    return (struct line_count){-1, -1};
  }
  const char *bytes = buffer_text(contents);
  if (memchr(bytes, '\0', contents->length < BINARY_PROBE ? contents->length : BINARY_PROBE)) {
    return (struct line_count){-1, -1, true};
  }
  long lines = contents->length > 0 && bytes[contents->length - 1] != '\n';
  for (size_t i = 0; i < contents->length; i++) {
    lines += bytes[i] == '\n';
  }
  return (struct line_count){is_new ? lines : 0, is_new ? 0 : lines};
}

/* Each line is "ADDED\tREMOVED\tINDEX", with dashes for a binary file. */
static void take_counts(struct arena *arena, const char *text, struct line_count *counts, size_t count) {
  struct strings lines = text_split(arena, text, '\n');
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, '\t');
    size_t index = fields.count == 3 ? strtoul(fields.items[2], NULL, 10) : count;
    if (index < count) {
      counts[index] = **line == '-' ? (struct line_count){-1, -1, true}
                                    : (struct line_count){strtol(*line, NULL, 10), strtol(fields.items[1], NULL, 10)};
    }
  }
}

struct line_count *review_count_lines(const struct review *review, const struct differences *differences) {
  struct line_count *counts = arena_alloc(review->plan->arena, (differences->count + 1) * sizeof *counts);
  struct buffer contents = {.arena = review->plan->arena}, output = {.arena = review->plan->arena};
  struct pairs pairs = {0};
  for (size_t i = 0; i < differences->count; i++) {
    const struct difference *difference = &differences->items[i];
    const struct version *new = &difference->new, *old = &difference->old;
    counts[i] = (struct line_count){-1, -1};
    if (i >= MOST_COUNTED || difference->fold || difference->uncovered || new->size > LARGEST_COUNTED ||
        old->size > LARGEST_COUNTED) {
      continue;
    }
    if (has_content(new) != has_content(old)) {
      counts[i] = count_whole(review, difference, &contents);
    } else if (has_content(new) && old->mode & S_IRUSR && !text_equal(difference_kind(difference), "mode")) {
      list_push(review->plan->arena, &pairs, (struct pair){difference, text_format(review->plan->arena, "%zu", i)});
    }
  }
  struct failure unused; /* the list is of use without them */
  if (pairs.count > 0 && review_compare(review, &pairs, WORDS("--numstat"), &output, &unused)) {
    take_counts(review->plan->arena, buffer_text(&output), counts, differences->count);
  }
  return counts;
}

#include "review/git.h"

#include "base/path.h"

enum { MOST_CONFLICTS = 127 }; /* git's exit status counts them */

enum merge_result review_merge(const struct review *review, const struct buffer *base, const struct buffer *ours,
                               const struct buffer *theirs, struct buffer *merged, struct failure *why) {
  struct arena *arena = review->plan->arena;
  const struct buffer *texts[] = {ours, base, theirs};
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    if (memchr(buffer_text(texts[i]), '\0', texts[i]->length)) {
      return MERGE_BINARY;
    }
  }
  cleanup_git struct git git = {0};
  if (!git_open(&git, review, why)) {
    return MERGE_FAILED;
  }
  const char *paths[COUNT_OF(texts)];
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    paths[i] = path_join(arena, git.directory, text_format(arena, "%zu", i));
    git.given += (off_t)texts[i]->length;
    if (!file_replace(arena, paths[i], buffer_text(texts[i]), texts[i]->length)) {
      fail_errno(why, "cannot write in %s", review->scratch);
      return MERGE_FAILED;
    }
  }
  struct buffer output = {.arena = merged->arena};
  int status = git_run(&git, WORDS("merge-file", "--stdout", paths[0], paths[1], paths[2]), -1, &output, why);
  if (status != 0) {
    return status > 0 && status <= MOST_CONFLICTS && output.length > 0 ? MERGE_CONFLICT : MERGE_FAILED;
  }
  buffer_append(merged, buffer_text(&output), output.length);
  return MERGE_CLEAN;
}

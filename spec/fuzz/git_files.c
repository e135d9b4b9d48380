/* git's config and index, both of which a confined command may have written. */
#include "fuzz.h"

#include "host/git_config.h"
#include "host/git_index.h"
#include "host/git_judge.h"
#include "os/descriptor.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  struct git_config config = git_config_parse(&arena, text_slice(&arena, (const char *)bytes, size));
  list_each(path, &config.hooks) {
    require(strlen(*path) <= size);
  }
  struct buffer text = {.arena = &arena}, earlier = {.arena = &arena};
  buffer_append(&text, bytes, size);
  buffer_add(&earlier, "[core]\n\tpager = less\n");
  struct judgement first = git_judge_config(&arena, &text, &earlier, "/nonexistent/.git", "/nonexistent");
  require(git_judge_config(&arena, &first.kept, &earlier, "/nonexistent/.git", "/nonexistent").removed.count == 0);
  const char *name = size % 2 ? "git-rebase-todo" : "strategy";
  first = git_judge_unfinished(&arena, &text, &earlier, name);
  require(git_judge_unfinished(&arena, &first.kept, &earlier, name).removed.count == 0);
  cleanup_fd int index = memfd_create("index", 0);
  require(index >= 0 && descriptor_write(index, bytes, size));
  struct strings gitlinks = git_index_gitlinks(&arena, text_format(&arena, "/proc/self/fd/%d", index));
  require(gitlinks.count <= size);
  arena_release(&arena);
  return 0;
}

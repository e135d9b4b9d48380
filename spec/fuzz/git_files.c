/* git's config and index, both of which a confined command may have written. */
#include "fuzz.h"

#include "base/descriptor.h"
#include "plan/git_config.h"
#include "plan/git_index.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  struct git_config config = git_config_parse(&arena, text_slice(&arena, (const char *)bytes, size));
  list_each(path, &config.hooks) {
    require(strlen(*path) <= size);
  }
  cleanup_fd int index = memfd_create("index", 0);
  require(index >= 0 && descriptor_write(index, bytes, size));
  struct strings gitlinks = git_index_gitlinks(&arena, text_format(&arena, "/proc/self/fd/%d", index));
  require(gitlinks.count <= size);
  arena_release(&arena);
  return 0;
}

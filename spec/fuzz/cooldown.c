/* A package manager's config file, and a uv.lock. A project can hold either. */
#include "fuzz.h"

#include "os/descriptor.h"
#include "shell/cooldown.h"
#include "shell/uv_lock.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *config_only(void *path, const char *name) {
  return text_equal(name, "PIP_CONFIG_FILE") || text_equal(name, "npm_config_userconfig") ? path : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  int fd = memfd_create("config", 0);
  require(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
  char *path = text_format(&arena, "/proc/self/fd/%d", fd);
  struct config_search search = {&arena, config_only, path, .file = path};
  for (enum manager manager = MANAGER_NPM; manager <= MANAGER_PIP; manager++) {
    require(cooldown_strictest(&search, 14, manager).age >= 14 * DAY_SECONDS && *cooldown_value(&search, 14, manager));
  }
  close(fd);
  const char *lock = text_slice(&arena, (const char *)bytes, size);
  require(uv_lock_exemptions(&arena, lock, "2026-01-31").count <= size);
  require(strlen(uv_lock_restore_cutoffs(&arena, lock, "")) <= size + sizeof "[options]\n\n");
  arena_release(&arena);
  return 0;
}

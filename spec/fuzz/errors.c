/* A command's output, in chunks of any size, the paths that its error lines mention, and the modes that it leaves. */
#include "fuzz.h"

#include "sandbox/notes/mentions.h"
#include "sandbox/screen_modes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static struct scanner scanner;
  struct arena arena = fuzz_arena(size);
  struct strings command = {0};
  strings_add(&arena, &command, text_slice(&arena, (const char *)bytes, size));
  memset(&scanner, 0, sizeof scanner);
  scanner_init(&scanner, &arena, &(struct strings){0});
  size_t chunk = size > 0 ? bytes[0] * 16U + 1 : 1;
  for (size_t at = 0; at < size; at += chunk) {
    scanner_feed(&scanner, (const char *)bytes + at, size - at < chunk ? size - at : chunk);
  }
  scanner_feed(&scanner, "", 0);
  for (enum symptom symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
    for (size_t i = 0; i < scanner.counts[symptom]; i++) {
      const struct suspect *suspect = &scanner.suspects[symptom][i];
      require(suspect->message <= strlen(suspect->line) && mentioned_paths(&arena, suspect).count <= size);
    }
  }
  require(mentioned_directories(&arena, &command).count <= size);
  struct screen_modes modes = {0};
  char undoing[LONGEST_UNDOING];
  screen_modes_feed(&modes, (const char *)bytes, size);
  screen_modes_undo(&modes, true, undoing);
  screen_modes_feed(&modes, undoing, strlen(undoing));
  screen_modes_undo(&modes, true, undoing);
  require(!*undoing);
  arena_release(&arena);
  return 0;
}

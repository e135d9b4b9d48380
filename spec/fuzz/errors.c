/* A command's output, in chunks of any size, and the paths that its error lines mention. */
#include "fuzz.h"

#include "sandbox/notes/mentions.h"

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
  arena_release(&arena);
  return 0;
}

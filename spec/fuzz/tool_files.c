/* A tool's config file, in each format. A repository of dotfiles can hold any. */
#include "fuzz.h"

#include "feature/settings/documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  for (enum format format = FORMAT_NPMRC; format <= FORMAT_JSON; format++) {
    struct arena arena = fuzz_arena(size);
    struct redaction redaction = {&arena};
    const char *text = text_slice(&arena, (const char *)bytes, size), *copy = redact(&redaction, format, text);
    if (format >= FORMAT_TOML) {
      copy = redact_document(&redaction, format, text);
    }
    (void)xml_from_utf16(&arena, (const char *)bytes, size);
    (void)redact_tokens(&(struct redaction){&arena, .is_command = true, .keeps_local = true}, text);
    require(!copy != !redaction.problem);
    arena_release(&arena);
  }
  return 0;
}

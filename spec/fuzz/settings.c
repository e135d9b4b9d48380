/* Path entries and settings: what passes validation merges and expands, and any text can be shown and logged. */
#include "fuzz.h"

#include "base/json.h"
#include "base/path.h"
#include "policy/entry.h"
#include "policy/policy.h"

static const char *named_part(void *context, const char *name) {
  (void)context;
  return *name == 'U' ? NULL : "/some/where";
}

static const char *urn_part(void *context, enum urn urn) {
  (void)context;
  return urn == URN_GIT ? NULL : "/project";
}

static void check_text(struct arena *arena, const char *text) {
  struct failure why;
  if (entry_check(arena, text, &why)) {
    const char *path = entry_expand(arena, text, &(struct entry_source){NULL, named_part, named_part, urn_part}, &why);
    require(!path || *path);
  }
  const char *absolute = path_join(arena, "/", text), *simple = path_simplify(arena, absolute);
  const char *literal = entry_expand(arena, entry_literal(arena, absolute),
                                     &(struct entry_source){NULL, named_part, named_part, urn_part}, &why);
  require(literal && text_equal(literal, absolute) && text_equal(simple, path_simplify(arena, simple)));
  for (const char *at = text_inert(arena, text, strlen(text)); *at; at++) {
    require((unsigned char)*at >= ' ' && *at != 0x7f);
  }
  require(!strchr(json_write(arena, value_string(arena, text)), '\n'));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  struct failure why;
  const char *text = size > 2 ? text_slice(&arena, (const char *)bytes + 2, size - 2) : "";
  check_text(&arena, text);
  const struct value *words = value_from_strings(&arena, text_split(&arena, text, ',').items);
  struct value *map = value_map(&arena);
  value_set(&arena, map, words->items[0].value->string, words->items[words->count - 1].value);
  const struct value *shapes[] = {value_string(&arena, text), words, map, value_number(&arena, strtod(text, NULL))};
  struct layer *layer = layer_new(&arena, "fuzz", false);
  const char *name = size > 2 && bytes[0] < KEY_COUNT ? schema[bytes[0]].name : words->items[0].value->string;
  if (size > 2 && layer_assign(&arena, layer, name, shapes[bytes[1] % COUNT_OF(shapes)], NULL, &why)) {
    const struct layer *layers[] = {layer, layer_decode(&arena, layer_encode(&arena, layer, ""), &why)};
    require(layers[1]);
    require(*json_write(&arena, policy_table(&arena, policy_merge(&arena, &(struct layers){layers, 2, 2}), "")));
  }
  arena_release(&arena);
  return 0;
}

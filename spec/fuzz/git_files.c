/* git's config and index, both of which a confined command may have written. */
#include "fuzz.h"

#include "feature/git/held.h"
#include "host/git_config.h"
#include "host/git_index.h"
#include "host/git_judge.h"
#include "host/git_settings.h"
#include "os/descriptor.h"

#include <sys/mman.h>

static bool is_open(const void *context, const char *path) {
  (void)context;
  return *path != '/';
}

/* Whatever the copy holds, the real file gains nothing that the allow-list would take out, and loses no safeguard. */
static void merge(struct arena *arena, const struct buffer *copy) {
  static const struct setting_place place = {"/nonexistent/.git", "/nonexistent", is_open};
  struct buffer base = {.arena = arena}, real = {.arena = arena}, merged = {.arena = arena};
  buffer_add(&base, "[core]\n\tpager = less\n[remote \"a\"]\n\turl = h:p\n\tfetch = x\n[branch \"b\"]\n\tremote = a");
  buffer_add(&real, text_format(arena, "%s\n# mine\n[user] name = Me\n", buffer_text(&base)));
  struct merge result = merge_copy(arena, &place, &base, copy, &real);
  if (result.trouble) {
    return;
  }
  buffer_add(&merged, result.real);
  require(git_judge_config(arena, &merged, &real, place.directory, place.workspace, NULL).removed.count == 0);
  require(strstr(result.real, "\tpager = less\n") && strstr(result.real, "# mine\n"));
  struct strings notes = held_describe(arena, "/nonexistent/.git/config", &result.held);
  list_each(note, &notes) {
    require(text_equal(*note, text_inert(arena, *note, strlen(*note))));
  }
  (void)merge_held(arena, &merged, &result.held);
  /* Unchanged, a document keeps every byte. */
  struct document document = document_parse(arena, copy);
  const char *text = document_text(&document);
  require(text && text_equal(text, buffer_text(copy)));
}

/* What is written reads back the same, and has no secret left. */
static void rewrite(struct arena *arena, const char *text) {
  struct git_settings settings = git_settings_parse(arena, text), passed = git_parameters_parse(arena, text);
  const char *written = git_settings_text(arena, &settings), *words = git_parameters_text(arena, &passed);
  settings = git_settings_parse(arena, written);
  passed = git_parameters_parse(arena, words);
  require(text_equal(written, git_settings_text(arena, &settings)));
  require(text_equal(words, git_parameters_text(arena, &passed)));
  size_t count = settings.count;
  require(git_settings_redact(arena, &settings) || settings.count == count);
  (void)git_remarks_hold_secret(arena, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  struct git_config config = git_config_parse(&arena, text_slice(&arena, (const char *)bytes, size));
  list_each(path, &config.hooks) {
    require(strlen(*path) <= size);
  }
  struct buffer text = {.arena = &arena}, earlier = {.arena = &arena};
  buffer_append(&text, bytes, size);
  buffer_add(&earlier, "[core]\n\tpager = less\n");
  struct judgement first = git_judge_config(&arena, &text, &earlier, "/nonexistent/.git", "/nonexistent", NULL);
  require(git_judge_config(&arena, &first.kept, &earlier, "/nonexistent/.git", "/nonexistent", NULL).removed.count ==
          0);
  merge(&arena, &text);
  rewrite(&arena, buffer_text(&text));
  const char *name = size % 2 ? "git-rebase-todo" : "strategy";
  first = git_judge_unfinished(&arena, &text, &earlier, name);
  require(git_judge_unfinished(&arena, &first.kept, &earlier, name).removed.count == 0);
  cleanup_fd int index = memfd_create("index", 0);
  require(index >= 0 && descriptor_write(index, bytes, size));
  struct strings gitlinks = git_index_gitlinks(&arena, text_format(&arena, "/proc/self/fd/%d", index));
  require(gitlinks.count <= size);
  struct buffer whole = {.arena = &arena}, half = whole;
  buffer_append(&whole, bytes, size);
  buffer_append(&half, bytes, size / 2);
  require(git_index_changes(&half, &whole).count <= size);
  require(!git_index_same_meaning(&whole, &half) || git_index_same_meaning(&whole, &whole));
  arena_release(&arena);
  return 0;
}

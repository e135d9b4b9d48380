/* Our own files, and the short texts that come from people and programs. The first byte chooses the reader. */
#include "pretend.h"

#include "app/invocation.h"
#include "base/path.h"
#include "feature/net/answers.h"
#include "feature/net/explain.h"
#include "feature/net/ruleset.h"
#include "shell/cooldown.h"

/* Their readers have no way in that would not also act on what they read. */
#include "feature/stage/modes.c"
#include "feature/stage/steps.c"

static void require_inside(struct arena *arena, const char *path) {
  const char *whole = path_join(arena, PROJECT, path);
  require(*path != '/' && text_equal(whole, path_simplify(arena, whole)) && !text_equal(whole, PROJECT));
}

static struct buffer after_header(struct arena *arena, const char *first_line) {
  struct buffer text = {.arena = arena};
  buffer_append(&text, first_line, strlen(first_line) + 1);
  buffer_append(&text, planted.bytes, planted.size);
  return text;
}

/* No record leads out of the project, and what was read is saved and read again unchanged. */
static void check_baseline(struct arena *arena, const char *unused) {
  (void)unused;
  struct stage stage = {.arena = arena, .path = "/stage"}, again = stage;
  struct buffer text = after_header(arena, "flemma-sandbox baseline 2");
  plant("/stage/baseline", text.bytes, text.length);
  baseline_load(&stage);
  require(baseline_save(&stage, &(struct failure){0}));
  baseline_load(&again);
  require(again.baseline.count == stage.baseline.count);
  for (size_t i = 0; i < stage.baseline.count; i++) {
    const struct record *first = &stage.baseline.items[i], *second = &again.baseline.items[i];
    require_inside(arena, first->path);
    require(text_equal(first->path, second->path) && first->real.sum == second->real.sum &&
            first->doubtful == second->doubtful &&
            !(first->real.mode & (is_directory(&first->real) ? S_ISUID : S_ISUID | S_ISGID)));
  }
}

static void check_journal(struct arena *arena, const char *unused) {
  (void)unused;
  struct buffer text = after_header(arena, header);
  struct journal journal = {0};
  if (parse(arena, &text, &journal)) {
    require_inside(arena, journal.scratch);
    list_each(step, &journal.steps) {
      require_inside(arena, step->path);
    }
  }
}

/* No path that it goes on to restore leads out of the stage, and no mode is setuid or setgid. */
static void check_modes(struct arena *arena, const char *unused) {
  (void)unused;
  struct stage stage = {
      .arena = arena, .path = "/stage", .directory = -1, .upper = {arena, -1, .parent = -1, .parent_path = {arena}}};
  planted.path = "/stage/modes";
  read_modes(&stage);
  list_each(lifted, &stage.lifted) {
    require_inside(arena, lifted->path);
    require(!(lifted->mode & ~01777U));
  }
  stage_restore_modes(&stage);
}

static void check_answer(struct arena *arena, const char *text) {
  planted.path = "/answers/a:1";
  require(!answer_is_kept(arena, "/answers", "a:1") || strstr(text, "\"version\":"));
}

/* These go into the firewall's rules, or onto the screen. */
static void check_destinations(struct arena *arena, const char *text) {
  struct destinations found = {0};
  struct resolvers resolvers = resolvers_in(arena, text);
  struct destination typed;
  require(resolvers.count > 0);
  for (size_t i = 0; i < resolvers.count; i++) {
    list_push(arena, &found, resolvers.items[i]);
  }
  if (network_names_destination(text, &typed)) {
    require(typed.port);
    list_push(arena, &found, typed);
  }
  list_each(to, &found) {
    const char *shown = destination_text(arena, to);
    require(!shown[strspn(shown, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]")]);
  }
}

/* What shortens a cooldown shortens a longer one too. */
static void check_cooldown(struct arena *arena, const char *text) {
  struct strings words = text_split(arena, text, ' ');
  require(cooldown_shortened_by(arena, 7, text) <= cooldown_shortened_by(arena, 70, text));
  require(cooldown_overridden(7, "npx", words.items) <= cooldown_overridden(70, "npm", words.items));
}

static void check_options(struct arena *arena, const char *text) {
  struct strings words = text_split(arena, text, ' ');
  for (size_t most = 0; most < 3; most++) {
    struct command command = {"any", "OPERAND", "", ~0U, most > 0, most < 2 ? most : SIZE_MAX};
    struct invocation invocation = {.arena = arena};
    if (invocation_parse(&invocation, &command, (char **)words.items, &(struct failure){0})) {
      require(invocation.help.count > 0 ||
              (invocation.operands.count >= command.fewest && invocation.operands.count <= command.most));
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static void (*const checks[])(struct arena *, const char *) = {
      check_baseline, check_journal, check_modes, check_answer, check_destinations, check_cooldown, check_options};
  if (size == 0) {
    return -1;
  }
  struct arena arena = fuzz_arena(size);
  const char *text = text_slice(&arena, (const char *)bytes + 1, size - 1);
  plant(OUTPUT, text, size - 1);
  checks[bytes[0] % COUNT_OF(checks)](&arena, text);
  arena_release(&arena);
  return 0;
}

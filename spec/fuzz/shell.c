/* The shell reader and the classifier: any text gives a label, in memory proportional to its length. */
#include "fuzz.h"

#include "rules/loose_secrets.h"
#include "rules/shell_text.h"
#include "shell/deny.h"
#include "shell/git_call.h"
#include "shell/risk.h"

static void check(struct arena *arena, struct script script) {
  static const struct surroundings surroundings = {"/home/u/project", "/home/u", "/home/u/project"};
  for (size_t i = 0; i < script.commands.count; i++) {
    const struct command *command = script.commands.items[i];
    if (command->index != i || command->last->index < i || command->subshell->index >= script.subshells) {
      abort();
    }
  }
  struct risk risk = risk_assess(arena, &script, &surroundings);
  bool destructive = risk.effects & EFFECT_DESTRUCTIVE;
  if (!*risk_label(arena, &risk) || destructive != (risk.reason && risk.destroyer)) {
    abort();
  }
}

static void check_denial(struct arena *arena, const char *text) {
  struct deny_list list = {.cooldown_days = 14, .home = "/home/u"};
  strings_extend(arena, &list.categories, deny_categories);
  strings_add(arena, &list.extra, "make -k deploy");
  struct denial denial = deny_judge_text(arena, &list, text);
  if (denial.category && strpbrk(denial_line(arena, denial), "\n\r\033")) {
    abort();
  }
  (void)deny_read_extra(arena, text, &(struct failure){0});
}

/* As a start-up file or a wrapper on PATH is read. */
static void check_guesses(struct arena *arena, const char *text) {
  struct shell_scope scope = {host_new(arena, "/", "/flemma-sandbox"), "/home/u"};
  struct strings words = shell_line_words(arena, text);
  strings_add(arena, &scope.assignments, "a=/one", "a=$a");
  require(shell_word_end(text) <= text + strlen(text));
  require(text_split(arena, without_loose_secrets(arena, text), '\n').count <= text_split(arena, text, '\n').count);
  if (words.count > 0) {
    require(shell_word_values(&scope, words.items[0]).count <= 64);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size);
  const char *text = text_slice(&arena, (const char *)bytes, size);
  check(&arena, shell_read(&arena, text));
  check(&arena, shell_read_argv(&arena, text_split(&arena, text, ' ').items));
  check_denial(&arena, text);
  struct worktree_add add = git_worktree_add(&arena, text_split(&arena, text, ' ').items);
  if (add.path && !strstr(git_worktree_command(&arena, add, WORKTREES_FOLDER), WORKTREES_FOLDER)) {
    abort();
  }
  check_guesses(&arena, text);
  arena_release(&arena);
  return 0;
}

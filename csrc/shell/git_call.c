#include "shell/git_call.h"

#include "base/path.h"
#include "shell/arguments.h"

static const char valued[] = "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source "
                             "--shallow-file";

static const char commands[] =
    "add am apply archive bisect blame branch bundle cat-file check-attr check-ignore checkout cherry cherry-pick "
    "clean clone commit commit-tree config credential describe diff diff-files diff-index diff-tree fetch fetch-pack "
    "for-each-ref format-patch fsck gc grep hash-object help index-pack init log ls-files ls-remote ls-tree "
    "maintenance merge merge-base mv name-rev notes pack-objects pack-refs prune pull push read-tree rebase "
    "receive-pack reflog remote remote-http remote-https repack rerere reset restore rev-list rev-parse revert rm "
    "send-pack shortlog show show-ref sparse-checkout stash status submodule submodule--helper switch symbolic-ref tag "
    "unpack-objects update-index update-ref upload-pack var version worktree write-tree";

const char *const *git_skip_options(struct arena *arena, const char *const *words, struct strings *options) {
  /* These are spellings of the subcommands help and version. */
  for (; *words && **words == '-' && !among("--help -h --version -v", *words); words++) {
    list_push(arena, options, *words);
    if (among(valued, *words) && words[1]) {
      list_push(arena, options, *++words);
    }
  }
  return words;
}

bool git_has_command(const char *name) {
  return *name == '-' || among(commands, name);
}

const char *git_option_alias(struct arena *arena, const struct strings *options, const char *name) {
  const char *start = text_format(arena, "alias.%s=", name), *value = NULL;
  list_each(option, options) {
    value = text_after(*option, start) ? text_after(*option, start) : value;
  }
  return value;
}

struct worktree_add git_worktree_add(struct arena *arena, const char *const *words) {
  if (!words[0] || !text_equal(words[0], "worktree") || !words[1] || !text_equal(words[1], "add")) {
    return (struct worktree_add){0};
  }
  struct command command = {0};
  for (words++; *words; words++) {
    list_push(arena, &command.words, (struct word){*words});
  }
  struct arguments arguments = arguments_read(arena, &command, "-b -B --reason", false);
  const struct argument *branch = arguments_find(&arguments, "-b -B");
  const char *path = arguments_operand(&arguments, 0), *start = arguments_operand(&arguments, 1);
  return (struct worktree_add){*path ? path : NULL, branch ? branch->value.text : NULL, *start ? start : NULL,
                               arguments_find(&arguments, "-d --detach")};
}

const char *git_worktree_command(struct arena *arena, struct worktree_add add, const char *folder) {
  struct strings words = {0};
  const char *name = path_name(path_simplify(arena, path_anchor(arena, "/", add.path)));
  strings_add(arena, &words, "git worktree add", add.detached ? "--detach" : NULL);
  strings_add(arena, &words, add.branch ? text_format(arena, "-b %s", text_quoted(arena, add.branch)) : NULL);
  strings_add(arena, &words, text_quoted(arena, path_join(arena, folder, name)),
              add.start ? text_quoted(arena, add.start) : NULL);
  return strings_join(arena, &words, " ");
}

#include "shell/git_call.h"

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

/* git moves HEAD and its index even when it cannot write a file. So from a subdirectory, the usual forms of the
 * commands that switch files are refused beforehand if they reach beyond it. */
#include "feature/shims/inside/git_view.h"

#include "base/path.h"
#include "shell/arguments.h"

#include <stdio.h>

enum { MOST_NAMED = 5 };

/* Those that take the next word. */
static const char valued[] =
    "-b -B -c -C --create --orphan -m --message -F -s --strategy -X --strategy-option -x --exec";

struct command_words {
  struct strings options, operands;
  const char *onto;
  bool has_paths; /* after -- */
};

bool git_may_switch_files(const char *subcommand) {
  return among("checkout switch reset merge rebase cherry-pick revert stash", subcommand);
}

static struct command_words words_of(struct arena *arena, const char *const *arguments) {
  struct command_words words = {0};
  bool is_checkout = among("checkout switch rebase", *arguments), picks = among("cherry-pick revert", *arguments);
  for (arguments++; *arguments && !text_equal(*arguments, "--"); arguments++) {
    const char *word = text_equal(*arguments, "-") ? "@{-1}" : *arguments;
    list_push(arena, *word == '-' ? &words.options : &words.operands, word);
    bool stands_alone = (is_checkout && text_equal(word, "-m")) || (picks && among("-x -s", word));
    bool ends_in_branch = is_checkout && word[0] == '-' && word[1] != '-' && strchr("bBcC", word[strlen(word) - 1]);
    if (text_equal(word, "--onto") && arguments[1]) {
      words.onto = *++arguments;
    } else if ((among(valued, word) || ends_in_branch) && !stands_alone && arguments[1]) {
      arguments++;
    }
  }
  words.has_paths = *arguments && arguments[1];
  return words;
}

static bool has_option(const struct command_words *words, const char *names) {
  list_each(option, &words->options) {
    if (among(names, *option)) {
      return true;
    }
  }
  return false;
}

/* A name that is no commit may be a remote's branch, which a checkout then makes a local one. */
static const char *commit_to_check_out(const struct git_runner *git, const char *name) {
  if (git_ask(git, WORDS("rev-parse", "-q", "--verify", text_format(git->arena, "%s^{commit}", name))).count > 0) {
    return name;
  }
  struct strings found = git_ask(git, WORDS("for-each-ref", "--count=1", "--format=%(objectname)",
                                            text_format(git->arena, "refs/remotes/*/%s", name)));
  return found.count > 0 ? text_trimmed(git->arena, found.items[0]) : NULL;
}

/* The arguments for `git diff` that give the files which the command would write; none if that is not known. */
static struct strings comparison_for(const struct git_runner *git, const char *name,
                                     const struct command_words *words) {
  struct arena *arena = git->arena;
  struct strings range = {0};
  size_t count = words->operands.count;
  const char *first = count > 0 ? words->operands.items[0] : NULL;
  if (words->has_paths || has_option(words, "-h --help -p --patch --abort --continue --skip --quit --edit-todo")) {
    return range;
  }
  if (among("checkout switch", name) && count == 1) {
    const char *commit = commit_to_check_out(git, first);
    strings_add(arena, &range, commit, has_option(words, "-f --force --discard-changes") ? NULL : "HEAD");
  } else if (text_equal(name, "reset") && has_option(words, "--hard --merge --keep")) {
    strings_add(arena, &range, first ? first : "HEAD", has_option(words, "--hard") ? NULL : "HEAD");
  } else if (text_equal(name, "merge")) {
    strings_add(arena, &range, text_format(arena, "HEAD...%s", first ? first : "@{upstream}"));
  } else if (text_equal(name, "rebase")) {
    const char *base = words->onto ? words->onto : first ? first : "@{upstream}";
    bool moves = count > 1 || git_ask(git, WORDS("rev-list", "-1", text_format(arena, "HEAD..%s", base))).count > 0;
    strings_add(arena, &range, moves ? base : NULL, "HEAD");
  } else if (among("cherry-pick revert", name) && count == 1) {
    strings_add(arena, &range, strstr(first, "..") ? first : text_format(arena, "%s^!", first));
  } else if (text_equal(name, "stash") && first && among("pop apply", first)) {
    const char *entry = count > 1 ? words->operands.items[1] : "0";
    entry = entry[strspn(entry, "0123456789")] ? entry : text_format(arena, "stash@{%s}", entry);
    strings_add(arena, &range, text_format(arena, "%s^", entry), entry);
  } else if (text_equal(name, "stash") &&
             (!first || text_equal(first, "save") || (text_equal(first, "push") && count == 1))) {
    strings_add(arena, &range, "HEAD");
  }
  return range;
}

static bool is_open(const struct git_view *view, const char *path) {
  bool open = false;
  list_each(place, &view->open) {
    open |= path_contains(*place, path);
  }
  list_each(place, &view->hidden) { /* git is told to leave these alone */
    open |= path_contains(*place, path);
  }
  return open;
}

bool git_would_stop_halfway(const struct git_view *view, const struct git_command *command) {
  const struct git_runner *git = &command->git;
  struct arena *arena = git->arena;
  const char *name = *command->arguments;
  struct command_words words = words_of(arena, command->arguments);
  struct strings range = comparison_for(git, name, &words), arguments = {0}, closed = {0};
  if (range.count == 0) {
    return false;
  }
  strings_add(arena, &arguments, "diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules");
  strings_extend(arena, &arguments, range.items);
  strings_add(arena, &arguments, "--");
  struct strings changed = git_ask(git, arguments.items);
  if (text_equal(name, "stash") && has_option(&words, "-u --include-untracked -a --all")) {
    strings_extend(arena, &changed,
                   git_ask(git, WORDS("ls-files", "-z", "--others", "--exclude-standard", "--full-name", ":/")).items);
  }
  list_each(file, &changed) {
    if (closed.count <= MOST_NAMED && !is_open(view, path_join(arena, command->top, *file))) {
      list_push(arena, &closed, closed.count < MOST_NAMED ? text_inert(arena, *file, strlen(*file)) : "more");
    }
  }
  if (closed.count > 0) {
    const char *top = text_inert(arena, command->top, strlen(command->top));
    (void)fprintf(
        stderr,
        "flemma-sandbox: git %s was not run, because it would change files outside the workspace, which are "
        "read-only: %s. Nothing has changed. %sThe user can run it outside, start the sandbox in %s, or add "
        "that to policy.rw_paths.\n",
        name, strings_join(arena, &closed, ", "),
        text_equal(name, "stash") && !range.items[1] ? "`git stash push -- .` takes this directory alone. " : "", top);
  }
  return closed.count > 0;
}

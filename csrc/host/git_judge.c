/* What does not parse is removed, so a doubt never leaves a setting in. */
#include "host/git_judge.h"

#include "base/path.h"
#include "host/git_config.h"
#include "host/git_paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

/* No value of these names a program, or a place where git would look for one or for more settings. */
static const char *const *const harmless = WORDS(
    "advice.*", "author.*", "blame.ignorerevsfile", "branch.*.description", "branch.*.gh-merge-base",
    "branch.*.github-pr-*", "branch.*.merge", "branch.*.rebase", "branch.*.vscode-merge-base", "branch.autosetup*",
    "branch.sort", "checkout.defaultremote", "color.*", "column.*", "commit.cleanup", "commit.gpgsign",
    "commit.verbose", "committer.*", "core.abbrev", "core.autocrlf", "core.bare", "core.commentchar",
    "core.commitgraph", "core.compression", "core.eol", "core.filemode", "core.ignorecase", "core.logallrefupdates",
    "core.longpaths", "core.precomposeunicode", "core.preloadindex", "core.quotepath", "core.repositoryformatversion",
    "core.safecrlf", "core.sharedrepository", "core.sparsecheckout", "core.sparsecheckoutcone", "core.splitindex",
    "core.symlinks", "core.trustctime", "core.untrackedcache", "core.whitespace", "diff.algorithm", "diff.colormoved",
    "diff.mnemonicprefix", "diff.noprefix", "diff.renamelimit", "diff.renames", "extensions.objectformat",
    "extensions.refstorage", "extensions.relativeworktrees", "extensions.worktreeconfig", "feature.*", "fetch.all",
    "fetch.parallel", "fetch.writecommitgraph", "fetch.prune", "grep.linenumber", "grep.patterntype", "i18n.*",
    "fetch.prunetags", "gc.auto", "gc.autodetach", "gc.pruneexpire", "gc.reflogexpire", "gc.reflogexpireunreachable",
    "gpg.format", "http.lowspeedlimit", "http.lowspeedtime", "http.postbuffer", "http.version", "index.*",
    "init.defaultbranch", "lfs.*.access", "lfs.*.locksverify", "lfs.repositoryformatversion", "log.date",
    "log.decorate", "log.follow", "maintenance.auto", "maintenance.strategy", "merge.conflictstyle", "merge.ff",
    "merge.autostash", "merge.log", "merge.renamelimit", "notes.displayref", "notes.rewriteref", "pack.*", "pull.ff",
    "pull.rebase", "push.autosetupremote", "push.default", "push.followtags", "rebase.autosquash", "rebase.autostash",
    "rebase.updaterefs", "receive.denynonfastforwards", "remote.*.fetch", "remote.*.gh-resolved", "remote.*.mirror",
    "remote.*.partialclonefilter", "remote.*.promisor", "remote.*.prune", "remote.*.push", "remote.*.followremotehead",
    "remote.*.prunetags", "remote.*.skipdefaultupdate", "remote.*.skipfetchall", "remote.*.tagopt", "rerere.*",
    "status.*", "submodule.*.active", "submodule.*.branch", "submodule.*.ignore", "submodule.*.fetchrecursesubmodules",
    "submodule.*.shallow", "submodule.active", "submodule.fetchjobs", "tag.gpgsign", "tag.sort", "user.email",
    "user.name", "user.useconfigonly", "worktree.guessremote", "worktree.userelativepaths");

/* A strategy is a program, so these are all that branch.*.mergeOptions may hold. */
static const char *const *const merge_options =
    WORDS("", "--ff", "--no-ff", "--ff-only", "--squash", "--no-squash", "--commit", "--no-commit", "--log", "--no-log",
          "--edit", "--no-edit", "--stat", "--no-stat", "--signoff", "--autostash");

static const char *const *const addresses =
    WORDS("remote.*.url", "remote.*.pushurl", "remote.pushdefault", "branch.*.remote", "branch.*.pushremote",
          "extensions.partialclone", "submodule.*.url");

struct entry {
  const char *name, *value; /* the value is NULL for a bare key */
  const char *header;       /* as it was written */
  size_t start, end;
};

struct parser {
  const char *text;
  size_t at; /* the start of the first thing that is not understood, which may be a NUL */
  LIST(struct entry) entries;
};

static struct parser parse(struct arena *arena, const struct buffer *text) {
  struct parser self = {buffer_text(text)};
  struct git_reader reader = git_reader_start(arena, self.text);
  while (git_reader_next(&reader) == GIT_SETTING) {
    list_push(arena, &self.entries,
              (struct entry){text_copy(arena, reader.name.bytes),
                             reader.bare ? NULL : text_copy(arena, buffer_text(&reader.value)), reader.header,
                             reader.start, reader.at});
  }
  self.at = reader.start;
  return self;
}

bool git_name_matches(const char *const *patterns, const char *name) {
  return text_fits_any(name, patterns, FNM_NOESCAPE);
}

/* Any other transport is a program: ext:: runs what follows it, and NAME:// runs git-remote-NAME. */
static bool is_plain_address(const char *value) {
  size_t scheme = strcspn(value, ":/@[");
  if (*value == '-' || strstr(value, "://-") || strstr(value, "@-") || text_after(value + scheme, "::")) {
    return false;
  }
  return !text_after(value + scheme, "://") ||
         git_name_matches(WORDS("https://*", "http://*", "ssh://*", "git://*", "file://*", "git+ssh://*"), value);
}

const char *git_plain_path(struct arena *arena, const char *directory, const char *written) {
  const char *rest = written;
  while (text_after(rest, "../")) {
    rest += 3;
  }
  if (strstr(text_format(arena, "%s/", rest), "/../")) {
    return NULL;
  }
  const char *path = path_simplify(arena, path_anchor(arena, directory, written));
  const char *existing = path;
  while (existing[1] && lstat(existing, &(struct stat){0}) != 0 && errno == ENOENT) {
    existing = path_parent(arena, existing);
  }
  char real[PATH_MAX];
  return realpath(existing, real) && text_equal(real, existing) ? path : NULL;
}

/* A checkout writes there, so it must be in the workspace and must not reach a git directory's own files. */
static bool is_submodule_worktree(struct arena *arena, const char *directory, const char *worktree,
                                  const char *workspace) {
  return worktree && strstr(directory, "/modules/") && path_contains(workspace, worktree) &&
         !path_contains(worktree, directory) && !path_contains(directory, worktree) &&
         !strstr(text_format(arena, "%s/", worktree), "/.git/");
}

static bool are_plain_merge_options(struct arena *arena, const char *value) {
  struct strings words = text_split(arena, value, ' ');
  list_each(word, &words) {
    if (text_index(merge_options, *word) < 0) {
      return false;
    }
  }
  return true;
}

bool git_is_harmless(struct arena *arena, const char *name, const char *value, const char *directory,
                     const char *workspace) {
  value = value ? value : "true";
  /* To fetch a missing object, even `git status` passes a remote's name on as if it were an address. */
  const char *remote = text_after(name, "remote.");
  if (remote && !is_plain_address(remote)) {
    return false;
  }
  if (git_name_matches(addresses, name)) {
    return is_plain_address(value);
  }
  if (git_name_matches(WORDS("submodule.*.update"), name)) {
    return text_index(WORDS("checkout", "rebase", "merge", "none"), value) >= 0;
  }
  if (git_name_matches(WORDS("branch.*.mergeoptions"), name)) {
    return are_plain_merge_options(arena, value);
  }
  if (text_equal(name, "core.worktree")) {
    return is_submodule_worktree(arena, directory, git_plain_path(arena, directory, value), workspace);
  }
  return git_name_matches(harmless, name) || (text_equal(name, "core.fsmonitor") && strcasecmp(value, "false") == 0) ||
         (text_equal(name, "core.hookspath") && text_equal(value, "/dev/null"));
}

static bool has_entry(const struct parser *parsed, const struct entry *wanted) {
  list_each(entry, &parsed->entries) {
    if (text_equal(entry->name, wanted->name) &&
        (entry->value && wanted->value ? text_equal(entry->value, wanted->value) : entry->value == wanted->value)) {
      return true;
    }
  }
  return false;
}

/* A relative path is tried from each place above, since the repository can be moved there. */
static bool leads_out_of_sight(struct arena *arena, const struct git_sight *sight, const char *directory,
                               const char *path) {
  for (; !sight->is_unseen(sight->context, arena, path_anchor(arena, directory, path));
       directory = path_parent(arena, directory)) {
    if (*path == '/' || !directory[1] || sight->is_unseen(sight->context, arena, path_parent(arena, directory))) {
      return false;
    }
  }
  return true;
}

static bool names_unseen_remote(struct arena *arena, const struct git_sight *sight, const struct entry *entry,
                                const char *directory) {
  const char *address = sight && entry->value && git_names_source(entry->name) ? git_local_address(entry->value) : NULL;
  for (const char *const *ending = WORDS("/.git/objects", "/objects", ".git/objects"); address && *ending; ending++) {
    if (leads_out_of_sight(arena, sight, directory, text_format(arena, "%s%s", address, *ending))) {
      return true;
    }
  }
  return false;
}

struct judgement git_judge_alternates(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                      const char *directory, const struct git_sight *sight) {
  struct strings lines = text_split(arena, buffer_text(text), '\n'),
                 before = text_split(arena, buffer_text(earlier), '\n');
  struct judgement result = {.kept.arena = arena};
  list_each(line, &lines) {
    if (**line && !strings_contain(&before, *line) && leads_out_of_sight(arena, sight, directory, *line)) {
      list_push(arena, &result.removed, text_inert(arena, *line, strlen(*line)));
      result.unseen = true;
    } else if (**line) {
      buffer_add(&result.kept, text_format(arena, "%s\n", *line));
    }
  }
  return result;
}

struct judgement git_judge_config(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                  const char *directory, const char *workspace, const struct git_sight *sight) {
  struct parser now = parse(arena, text), before = parse(arena, earlier);
  struct judgement result = {.kept.arena = arena};
  size_t copied = 0;
  list_each(entry, &now.entries) {
    bool unseen = names_unseen_remote(arena, sight, entry, directory);
    if ((unseen || !git_is_harmless(arena, entry->name, entry->value, directory, workspace)) &&
        !has_entry(&before, entry)) {
      result.unseen |= unseen;
      size_t start = entry->start;
      while (start > copied && strchr(" \t", now.text[start - 1])) {
        start--;
      }
      bool whole_line = start > 0 && now.text[start - 1] == '\n' && now.text[entry->end] == '\n';
      buffer_append(&result.kept, now.text + copied, start - copied);
      copied = entry->end + whole_line;
      list_push(arena, &result.removed, entry->name);
    }
  }
  buffer_append(&result.kept, now.text + copied, now.at - copied);
  bool cut = now.at < text->length;
  list_each(entry, &before.entries) {
    if ((cut || strings_contain(&result.removed, entry->name)) && !has_entry(&now, entry)) {
      buffer_add(&result.kept, text_format(arena, "\n%s\n\t%.*s\n", entry->header, (int)(entry->end - entry->start),
                                           before.text + entry->start));
    }
  }
  if (cut) {
    list_push(arena, &result.removed, "lines that do not parse");
  }
  return result;
}

struct judgement git_judge_unfinished(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                      const char *name) {
  bool is_todo = strcasecmp(name, "git-rebase-todo") == 0;
  struct strings lines = text_split(arena, buffer_text(text), '\n'),
                 before = text_split(arena, buffer_text(earlier), '\n');
  struct judgement result = {.kept.arena = arena};
  list_each(line, &lines) {
    const char *word = *line + strspn(*line, " \t\r");
    /* The merge strategy x/y is the program git-merge-x/y in the worktree. */
    bool runs = is_todo ? *word == 'x' || text_after(word, "exec") : strchr(word, '/') != NULL;
    if (runs && !strings_contain(&before, *line)) {
      list_push(arena, &result.removed, is_todo ? "exec lines" : "a path among the merge options");
    } else if (**line) {
      buffer_add(&result.kept, text_format(arena, "%s\n", *line));
    }
  }
  if (strlen(buffer_text(text)) < text->length) {
    list_push(arena, &result.removed, "lines that do not parse");
  }
  return result;
}

#include "feature/stage/git.h"

#include "base/path.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "plan/programs.h"
#include "tree/system.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_COUNTED = 2000, LARGEST_COUNTED = 4 << 20, BINARY_PROBE = 8000 };
/* git can hang, as on a pipe named .gitignore. Its time grows with what it is given, by a second for each 100 kB. */
enum { LEAST_PATIENCE_MS = 10000, MOST_PATIENCE_MS = 3600000, BYTES_PER_MS = 100 };

struct git {
  struct stage *stage;
  struct arena *arena;
  const char *program, *directory;
  const char *worktree; /* or NULL */
  struct strings environment;
  off_t given; /* bytes of input so far */
};

static void git_close(struct git *self) {
  if (self->directory) {
    (void)tree_remove(self->directory);
  }
}

#define cleanup_git __attribute__((cleanup(git_close)))

static bool git_open(struct git *self, struct stage *stage, struct failure *why) {
  struct arena *arena = stage->arena;
  *self = (struct git){stage, arena, program_on_path(stage->plan, "git")};
  if (!self->program) {
    return fail(why, "git was not found on PATH, outside the workspace and the writable paths; install it");
  }
  self->directory = mkdtemp(text_format(arena, "%s/git.XXXXXX", stage->path));
  static const char head[] = "ref: refs/heads/none\n";
  if (!self->directory || !file_replace(arena, path_join(arena, self->directory, "HEAD"), head, sizeof head - 1) ||
      mkdir(path_join(arena, self->directory, "objects"), 0700) != 0 ||
      mkdir(path_join(arena, self->directory, "refs"), 0700) != 0) {
    return fail_errno(why, "cannot make a scratch repository in %s", stage->path);
  }
  strings_add(arena, &self->environment, text_format(arena, "GIT_DIR=%s", self->directory), "GIT_CONFIG_NOSYSTEM=1",
              "GIT_ATTR_NOSYSTEM=1", "GIT_FLUSH=0", "LC_ALL=C", "PATH=/usr/bin:/bin");
  return true;
}

/* Returns git's exit status, or -1. `input` is a file, or -1 for none. */
static int git_run(struct git *self, const char *const *words, int input, struct buffer *output, struct failure *why) {
  struct strings argv = {0};
  strings_add(self->arena, &argv, self->program, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c",
              self->worktree ? "core.bare=false" : "core.bare=true");
  strings_extend(self->arena, &argv, words);
  self->given += input >= 0 ? lseek(input, 0, SEEK_END) : 0;
  if (input >= 0 && lseek(input, 0, SEEK_SET) != 0) {
    fail_errno(why, "cannot run %s", self->program);
    return -1;
  }
  struct child git = {argv.items, self->environment.items, DESCRIPTORS(input),
                      .directory = self->worktree ? self->worktree : "/", .largest_output = SIZE_MAX};
  struct buffer errors = {.arena = self->arena};
  int status = process_run(git, (int)MIN(LEAST_PATIENCE_MS + self->given / BYTES_PER_MS, MOST_PATIENCE_MS), output,
                           &errors, why);
  fail(why, "git failed: %s", status < 0 ? why->message : text_trimmed(self->arena, buffer_text(&errors)));
  return status;
}

/* The user's own config may name a file of ignore rules, and so may the repository. Returns the workspace's place in
 * the worktree, with a slash at its end. */
static const char *enter_worktree(struct git *self, const struct repository *repository) {
  const struct plan *plan = self->stage->plan;
  struct arena *arena = self->arena;
  struct buffer rules = {.arena = arena};
  self->worktree = (repository->worktree ? repository->worktree : plan->workspace)->path;
  strings_add(arena, &self->environment, text_format(arena, "GIT_WORK_TREE=%s", self->worktree),
              text_format(arena, "HOME=%s", host_home(plan->host)),
              text_format(arena, "XDG_CONFIG_HOME=%s", host_base(plan->host, BASE_CONFIG)));
  if (repository->common && file_read(path_join(arena, repository->common->path, "info/exclude"), 1 << 20, &rules)) {
    (void)file_replace(arena, path_join(arena, self->directory, "info/exclude"), buffer_text(&rules), rules.length);
  }
  const char *within = plan->workspace->path + strlen(self->worktree);
  return *within ? text_format(arena, "%s/", within + (*within == '/')) : "";
}

/* git refuses to answer for a path beneath a real link. */
static bool can_ask_about(const struct change *change) {
  for (const struct change *above = change->parent; above; above = above->parent) {
    if (above->item->real.form == FORM_LINK) {
      return false;
    }
  }
  return !change->fold;
}

static int compare_to_change(const void *path, const void *change) {
  return path_compare(path, ((const struct change *)change)->path);
}

/* Sets `ignored` for the paths in one of git's lists. Returns whether any of them is in the real project. */
static bool mark_listed(struct changes *changes, struct buffer *list, const char *prefix, bool ignored) {
  bool any_real = false;
  for (size_t at = 0, length; at < list->length; at += length + 1) {
    char *listed = list->bytes + at;
    length = strlen(listed);
    if (length > 0 && listed[length - 1] == '/') {
      listed[length - 1] = '\0';
    }
    const char *path = text_after(listed, prefix);
    struct change *change =
        path ? bsearch(path, changes->items, changes->count, sizeof *change, compare_to_change) : NULL;
    if (change) {
      change->ignored = ignored;
      any_real |= change->item->real.form != FORM_ABSENT;
    }
  }
  return any_real;
}

/* The rules do not hold for a tracked file. The index can be large, so it is read only when that matters. */
static void unmark_tracked(struct git *self, const struct node *own, struct changes *changes, const char *prefix) {
  struct buffer tracked = {.arena = self->arena};
  struct failure unused;
  strings_add(self->arena, &self->environment, text_format(self->arena, "GIT_INDEX_FILE=%s/index", own->path));
  if (git_run(self, WORDS("ls-files", "-z"), -1, &tracked, &unused) == 0) {
    mark_listed(changes, &tracked, prefix, false);
    return;
  }
  list_each(change, changes) {
    change->ignored &= change->item->real.form == FORM_ABSENT;
  }
}

void git_mark_ignored(struct stage *stage, struct changes *changes) {
  struct repository repository = repository_around(stage->plan->host, stage->plan->workspace);
  bool has_rules = repository.worktree || spot_look(tree_spot(&stage->real, ".gitignore")).form == FORM_FILE;
  cleanup_git struct git self = {0};
  struct failure unused; /* every change then has a line of its own */
  if (changes->count == 0 || !has_rules || !git_open(&self, stage, &unused)) {
    return;
  }
  const char *within = enter_worktree(&self, &repository), *prefix = text_format(stage->arena, "./%s", within);
  struct buffer question = {.arena = stage->arena}, answer = {.arena = stage->arena};
  list_each(change, changes) {
    if (can_ask_about(change)) {
      buffer_add(&question, prefix); /* or a name could be taken for a pathspec's magic */
      buffer_add(&question, change->path);
      buffer_add(&question, is_directory(&change->item->staged) && change->item->real.form == FORM_ABSENT ? "/" : "");
      buffer_append(&question, "", 1);
    }
  }
  cleanup_fd int input = memory_file();
  if (descriptor_write(input, question.bytes, question.length) &&
      git_run(&self, WORDS("check-ignore", "--no-index", "--stdin", "-z"), input, &answer, &unused) == 0 &&
      mark_listed(changes, &answer, prefix, true) && repository.own) {
    unmark_tracked(&self, repository.own, changes, within);
  }
}

/* Both sides go to git fast-import, as a commit each. */
struct import {
  struct stage *stage;
  int stream;
  struct buffer pending; /* reused for each file */
};

static bool import_text(struct import *self, const char *text) {
  return descriptor_write(self->stream, text, strlen(text));
}

static bool import_commit(struct import *self, bool staged) {
  return import_text(self, staged ? "commit refs/heads/new\n" : "commit refs/heads/old\n") &&
         import_text(self, "committer s <s> 0 +0000\ndata 0\n");
}

static bool read_side(struct stage *stage, const struct change *change, bool staged, struct buffer *contents) {
  const struct version *version = staged ? &change->item->staged : &change->item->real;
  contents->length = 0;
  return spot_read(tree_spot(staged ? &stage->upper : &stage->real, change->path), version->form, SIZE_MAX, contents);
}

static bool import_file(struct import *self, const struct change *change, bool staged, const char *name) {
  const struct version *version = staged ? &change->item->staged : &change->item->real;
  struct buffer line = {.arena = self->stage->arena};
  if (!has_content(version)) {
    return true;
  }
  if (!read_side(self->stage, change, staged, &self->pending)) {
    return false;
  }
  buffer_add(&line, version->form == FORM_LINK ? "M 120000" : version->mode & S_IXUSR ? "M 100755" : "M 100644");
  buffer_add(&line, " inline \"");
  for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++) {
    const char octal[] = {'\\', (char)('0' + (*byte >> 6)), (char)('0' + (*byte >> 3 & 7)), (char)('0' + (*byte & 7))};
    buffer_append(&line, octal, sizeof octal);
  }
  buffer_add(&line, text_format(line.arena, "\"\ndata %zu\n", self->pending.length));
  return import_text(self, line.bytes) && descriptor_write(self->stream, self->pending.bytes, self->pending.length);
}

/* Two files to compare, under a name. */
struct pair {
  const struct change *change;
  const char *name;
};

struct pairs {
  struct pair *items;
  size_t count, capacity;
};

static bool compare(struct stage *stage, const struct pairs *pairs, const char *format, struct buffer *output,
                    struct failure *why) {
  cleanup_git struct git git = {0};
  cleanup_fd int stream = memory_file();
  struct import import = {stage, stream, {.arena = stage->arena}};
  for (int staged = 0; staged < 2; staged++) {
    if (!import_commit(&import, staged)) {
      return fail_errno(why, "cannot prepare the diff");
    }
    list_each(pair, pairs) {
      if (!import_file(&import, pair->change, staged, pair->name)) {
        return fail_errno(why, "cannot read %s", pair->change->path);
      }
    }
  }
  return git_open(&git, stage, why) &&
         git_run(&git,
                 WORDS("-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "-c", "pack.compression=0", "-c",
                       "core.protectNTFS=false", "fast-import", "--quiet", "--depth=0"),
                 stream, output, why) == 0 &&
         git_run(&git, WORDS("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", format, "old", "new"),
                 -1, output, why) == 0;
}

bool git_diff(struct stage *stage, const struct changes *changes, struct buffer *patch, struct failure *why) {
  struct pairs pairs = {0};
  list_each(change, changes) {
    if (change->selected && !change->fold) {
      list_push(stage->arena, &pairs, (struct pair){change, change->path});
    }
  }
  return pairs.count == 0 || compare(stage, &pairs, "--binary", patch, why);
}

static struct line_count count_whole(struct stage *stage, const struct change *change, struct buffer *contents) {
  bool staged = has_content(&change->item->staged);
  if (!read_side(stage, change, staged, contents)) {
    return (struct line_count){-1, -1};
  }
  const char *bytes = buffer_text(contents);
  if (memchr(bytes, '\0', contents->length < BINARY_PROBE ? contents->length : BINARY_PROBE)) {
    return (struct line_count){-1, -1, true};
  }
  long lines = contents->length > 0 && bytes[contents->length - 1] != '\n';
  for (size_t i = 0; i < contents->length; i++) {
    lines += bytes[i] == '\n';
  }
  return (struct line_count){staged ? lines : 0, staged ? 0 : lines};
}

/* Each line is "ADDED\tREMOVED\tINDEX", with dashes for a binary file. */
static void take_counts(struct arena *arena, const char *text, struct line_count *counts, size_t count) {
  struct strings lines = text_split(arena, text, '\n');
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, '\t');
    size_t index = fields.count == 3 ? strtoul(fields.items[2], NULL, 10) : count;
    if (index < count) {
      counts[index] = **line == '-' ? (struct line_count){-1, -1, true}
                                    : (struct line_count){strtol(*line, NULL, 10), strtol(fields.items[1], NULL, 10)};
    }
  }
}

struct line_count *git_count_lines(struct stage *stage, const struct rows *rows) {
  struct line_count *counts = arena_alloc(stage->arena, (rows->count + 1) * sizeof *counts);
  struct buffer contents = {.arena = stage->arena}, output = {.arena = stage->arena};
  struct pairs pairs = {0};
  for (size_t i = 0; i < rows->count; i++) {
    const struct change *change = rows->items[i].members.items[0];
    const struct version *staged = &change->item->staged, *real = &change->item->real;
    counts[i] = (struct line_count){-1, -1};
    if (i >= MOST_COUNTED || rows->items[i].folded || staged->size > LARGEST_COUNTED || real->size > LARGEST_COUNTED) {
      continue;
    }
    if (has_content(staged) != has_content(real)) {
      counts[i] = count_whole(stage, change, &contents);
    } else if (has_content(staged) && real->mode & S_IRUSR && !text_equal(change_kind(change), "mode")) {
      list_push(stage->arena, &pairs, (struct pair){change, text_format(stage->arena, "%zu", i)});
    }
  }
  struct failure unused; /* the list is of use without them */
  if (pairs.count > 0 && compare(stage, &pairs, "--numstat", &output, &unused)) {
    take_counts(stage->arena, buffer_text(&output), counts, rows->count);
  }
  return counts;
}

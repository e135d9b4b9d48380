#include "review/git.h"

#include "base/path.h"
#include "os/process.h"
#include "plan/programs.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* git can hang, as on a pipe named .gitignore. Its time grows with what it is given, by a second for each 100 kB. */
enum { LEAST_PATIENCE_MS = 10000, MOST_PATIENCE_MS = 3600000, BYTES_PER_MS = 100 };

void git_close(struct git *self) {
  if (self->directory) {
    (void)tree_remove(self->directory);
  }
}

bool git_open(struct git *self, const struct review *review, struct failure *why) {
  struct arena *arena = review->plan->arena;
  *self = (struct git){arena, program_on_path(review->plan, "git")};
  if (!self->program) {
    return fail(why, "git was not found on PATH, outside the workspace and the writable paths; install it");
  }
  self->directory = mkdtemp(text_format(arena, "%s/git.XXXXXX", review->scratch));
  static const char head[] = "ref: refs/heads/none\n";
  if (!self->directory || !file_replace(arena, path_join(arena, self->directory, "HEAD"), head, sizeof head - 1) ||
      mkdir(path_join(arena, self->directory, "objects"), 0700) != 0 ||
      mkdir(path_join(arena, self->directory, "refs"), 0700) != 0) {
    return fail_errno(why, "cannot make a scratch repository in %s", review->scratch);
  }
  strings_add(arena, &self->environment, text_format(arena, "GIT_DIR=%s", self->directory), "GIT_CONFIG_NOSYSTEM=1",
              "GIT_ATTR_NOSYSTEM=1", "GIT_FLUSH=0", "LC_ALL=C", "PATH=/usr/bin:/bin");
  return true;
}

int git_run(struct git *self, const char *const *words, int input, struct buffer *output, struct failure *why) {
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

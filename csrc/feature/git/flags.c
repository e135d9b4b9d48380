#include "feature/git/flags.h"

#include "base/path.h"
#include "plan/programs.h"
#include "wire/git_flags.h"

#include <sys/stat.h>

static bool has_file(struct arena *scratch, const struct node *directory, const char *name) {
  struct stat info;
  return lstat(path_join(scratch, directory->path, name), &info) == 0 && S_ISREG(info.st_mode);
}

/* With no hooks, no transport and no files to filter, git runs none of the programs that a config can name. */
static bool clear(struct arena *scratch, const struct plan *plan, const struct node *own) {
  struct git_runner git = {scratch};
  struct plan asked = *plan; /* whose arena may last for days */
  asked.arena = scratch;
  strings_add(scratch, &git.start, program_on_path(&asked, "git"), "-C", "/proc/self/fdinfo", "--work-tree=.",
              "--git-dir", own->path, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c",
              "core.sparseCheckout=false");
  strings_add(scratch, &git.environment, "GIT_ALLOW_PROTOCOL=", "GIT_CONFIG_NOSYSTEM=1");
  return git.start.count > 0 && has_file(scratch, own, "index") && git_flags_release(&git, own->path);
}

struct strings flags_clear_leftovers(struct arena *scratch, const struct plan *plan) {
  struct strings notes = {0};
  list_each(own, &plan->shims.git.directories) {
    if (has_file(scratch, *own, GIT_FLAGS_JOURNAL) && plan_region(plan, *own)->access == ACCESS_WRITE &&
        !region_is_staged(plan, plan_region(plan, *own)) && !clear(scratch, plan, *own)) {
      list_push(
          scratch, &notes,
          text_format(scratch,
                      "A git command was killed, and git overlooks changes to the hidden files that it tracks. If "
                      "no git is running, remove %s/index.lock; the next command then puts that right.",
                      (*own)->path));
    }
  }
  return notes;
}

#include "feature/git/flags.h"

#include "base/path.h"
#include "os/file.h"
#include "plan/programs.h"
#include "wire/git_flags.h"

#include <sys/stat.h>

static bool has_file(struct arena *scratch, const struct node *directory, const char *name) {
  struct stat info;
  return lstat(path_join(scratch, directory->path, name), &info) == 0 && S_ISREG(info.st_mode);
}

/* Writing an index can run a filter, and a command may have given the repository one that has not been checked yet. So
 * git gets another common directory, whose config says nothing but how long a hash is. */
static const char *neutral_directory(const struct git_runner *git, const struct plan *plan) {
  struct arena *arena = git->arena;
  struct host host = *plan->host;
  host.arena = arena;
  struct strings answer = git_ask(git, WORDS("rev-parse", "--show-object-format"));
  const char *format = answer.count == 1 && text_equal(answer.items[0], "sha256\n") ? "sha256" : "sha1";
  const char *directory = path_join(arena, host_own(&host, BASE_STATE, "conversations/neutral-git"), format);
  const char *config =
      text_format(arena, "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = %s\n", format);
  return directory_create(path_join(arena, directory, "refs"), 0700) &&
                 file_replace(arena, path_join(arena, directory, "config"), config, strlen(config))
             ? directory
             : NULL;
}

static bool clear(struct arena *scratch, const struct plan *plan, const struct node *own) {
  struct git_runner git = {scratch};
  struct plan asked = *plan; /* whose arena may last for days */
  asked.arena = scratch;
  const char *program = program_on_path(&asked, "git");
  if (!program || !has_file(scratch, own, "index")) {
    return false;
  }
  strings_add(scratch, &git.start, program, "-C", "/proc/self/fdinfo", "--work-tree=.", "--git-dir", own->path);
  strings_add(scratch, &git.environment, "GIT_CONFIG_NOSYSTEM=1");
  struct strings objects = git_ask(&git, WORDS("rev-parse", "--git-path", "objects")); /* for a sparse index */
  const char *common = objects.count == 1 ? neutral_directory(&git, plan) : NULL;
  if (!common) {
    return false;
  }
  strings_add(scratch, &git.environment, text_format(scratch, "GIT_COMMON_DIR=%s", common),
              text_format(scratch, "GIT_OBJECT_DIRECTORY=%s", text_trimmed(scratch, objects.items[0])));
  return git_flags_release(&git, own->path);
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

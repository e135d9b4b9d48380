#include "sandbox/notes/worktree_note.h"

#include "base/path.h"
#include "host/repository.h"
#include "shell/git_call.h"

static struct worktree_add as_typed(struct arena *arena, const struct exec_spec *exec, const char *worktree) {
  struct script script = exec->command.count > 0 ? shell_read_argv(arena, exec->command.items) : (struct script){0};
  list_each(command, &script.commands) {
    struct strings words = {0};
    bool literal = text_equal(command_name(*command), "git");
    list_each(word, &(*command)->words) {
      list_push(arena, &words, word->text);
      literal &= !word->expands;
    }
    struct worktree_add add =
        literal ? git_worktree_add(arena, git_skip_options(arena, words.items + 1, &(struct strings){0}))
                : (struct worktree_add){0};
    if (add.path && text_equal(path_name(path_simplify(arena, add.path)), path_name(worktree))) {
      /* git makes the branch first */
      return (struct worktree_add){worktree, NULL, add.branch ? add.branch : add.start, add.detached};
    }
  }
  return (struct worktree_add){worktree};
}

void worktree_note(const struct plan *plan, const struct exec_spec *exec, struct outcome *outcome) {
  struct arena *arena = plan->arena;
  const char *folder = path_join(arena, plan->workspace->path, WORKTREES_FOLDER);
  list_each(refusal, &outcome->refusals) {
    if (!text_equal(refusal->kind, "write") || !text_ends_with(refusal->target, "/.git")) {
      continue;
    }
    const struct node *pointer = walk_path(plan->host, refusal->target).node;
    if (pointer->kind == NODE_MISSING && repository_around(plan->host, plan->workspace).own &&
        plan_judge(plan, folder).access == ACCESS_WRITE) {
      bool at_top = !exec->directory || text_equal(exec->directory, plan->workspace->path);
      struct worktree_add add = as_typed(arena, exec, pointer->parent->path);
      list_push(arena, &outcome->notes,
                text_format(arena, "A worktree lasts in the project, with no setting: %s",
                            git_worktree_command(arena, add, at_top ? WORKTREES_FOLDER : folder)));
      return;
    }
  }
}

/* Finding an agent's program, and as little around it as it needs. */
#include "feature/agent/agent.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_program(struct host *host, const char *path) {
  return access(path, X_OK) == 0 && walk_path(host, path).node->kind == NODE_FILE;
}

const char *agent_locate(struct host *host, const char *name) {
  struct failure unused;
  if (strchr(name, '/')) {
    const char *path =
        *name == '~' ? plan_expand(host, name, &unused) : path_anchor(host->arena, host->workspace, name);
    return path && is_program(host, path) ? path : NULL;
  }
  const char *variable = host_variable(host, "PATH");
  struct strings directories = text_split(host->arena, variable ? variable : "/usr/bin:/bin", ':');
  list_each(directory, &directories) {
    const char *path = path_join(host->arena, *directory, name);
    if (**directory == '/' && is_program(host, path)) {
      return path;
    }
  }
  return NULL;
}

/* The outermost node_modules, a Python environment, or else nothing. */
static const struct node *package_around(struct host *host, const struct node *file) {
  const struct node *package = NULL, *prefix = file->parent->parent;
  for (const struct node *above = file->parent; above->parent; above = above->parent) {
    package = text_equal(above->name, "node_modules") ? above : package;
  }
  return !package && prefix && walk_child(host, prefix, "pyvenv.cfg")->kind == NODE_FILE ? prefix : package;
}

static const char *interpreter_of(struct host *host, const char *script) {
  char start[256] = "";
  cleanup_fd int fd = file_open_regular(script, O_RDONLY);
  if (fd < 0 || descriptor_read(fd, start, sizeof start - 1) < 0 || !text_after(start, "#!")) {
    return NULL;
  }
  struct strings words = text_split(host->arena, text_slice(host->arena, start + 2, strcspn(start + 2, "\n")), ' ');
  list_each(word, &words) {
    if (**word && **word != '-' && !text_equal(path_name(*word), "env")) {
      return agent_locate(host, *word);
    }
  }
  return NULL;
}

static bool is_in_project(struct host *host, const struct node *node) {
  const struct node *workspace = walk_path(host, host->workspace).node;
  return node_contains(workspace, node) && !node_contains(workspace, walk_path(host, host_home(host)).node);
}

struct strings agent_installation(struct host *host, const char *program) {
  struct strings paths = {0};
  /* A command could have written what is in the project, so nothing there chooses what comes into sight. */
  for (int depth = 0; program && depth < 2; depth++) {
    struct walk walk = walk_path(host, program);
    bool trusted = !is_in_project(host, walk.node);
    list_each(detour, &walk.detours) {
      trusted = trusted && !is_in_project(host, *detour);
    }
    if (!trusted) {
      break;
    }
    const struct node *package = package_around(host, walk.node);
    strings_add(host->arena, &paths, program, package ? package->path : NULL);
    program = interpreter_of(host, program);
  }
  return paths;
}

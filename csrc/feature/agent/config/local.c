#include "feature/agent/config/local.h"

#include "base/digest.h"
#include "base/path.h"
#include "config/document.h"
#include "feature/agent/config/merge.h"
#include "os/descriptor.h"

enum { LARGEST_SETTINGS = 1 << 20, NAME_DIGITS = 32 };

static const char local_name[] = ".claude/settings.local.json";

const char *local_settings_directory(struct host *host, const struct admission *admission) {
  return text_format(host->arena, "%s/generated/%s.local", agent_states(host), admission->agent.name);
}

void local_settings_admit(struct host *host, const struct admission *admission) {
  const char *workspace = walk_path(host, host->workspace).node->path, *format = admission->agent.format;
  if (format && text_equal(format, "claude")) {
    host->agent_local = path_join(host->arena, workspace, local_name);
    host->agent_local_list =
        path_join(host->arena, local_settings_directory(host, admission), digest(host->arena, workspace, NAME_DIGITS));
  }
}

/* The list is of links. One that dangles has been restored or deleted, and what a command left may be a link itself. */
static const struct value *read_version(struct host *host, const char *list, const char *name) {
  const struct node *link = walk_child(host, walk_path(host, list).node, name);
  cleanup_fd int fd = link->kind == NODE_LINK ? file_open_regular(link->target, O_RDONLY | O_NOFOLLOW) : -1;
  struct buffer text = {.arena = host->arena};
  return fd >= 0 && file_read_from(fd, LARGEST_SETTINGS, &text)
             ? document_read(host->arena, local_name, buffer_text(&text), &(struct failure){0})
             : NULL;
}

/* Each version starts from nothing, so they add up. NULL if there is none. */
static const struct value *all_versions(struct host *host, const char *list) {
  struct strings paths = directory_paths(host->arena, list, "", "");
  const struct value *sum = NULL;
  list_each(path, &paths) {
    sum = merge_values(&(struct merge){host->arena}, NULL, sum, read_version(host, list, path_name(*path)));
  }
  return sum;
}

static const char *name_in_state(struct arena *arena, const char *list) {
  return text_format(arena, "local-settings/%s.json", path_name(list));
}

struct strings local_settings_flag(struct host *host, const struct admission *admission) {
  struct strings words = {0};
  if (host->agent_local_list && all_versions(host, host->agent_local_list)) {
    strings_add(host->arena, &words, "--settings",
                path_join(host->arena, admission->state, name_in_state(host->arena, host->agent_local_list)));
  }
  return words;
}

void local_settings_add(struct agent_config *self) {
  struct host *host = self->plan->host;
  struct strings lists = directory_paths(host->arena, local_settings_directory(host, self->admission), "", "");
  list_each(list, &lists) {
    const struct value *settings = all_versions(host, *list);
    if (settings) {
      const char *name = name_in_state(host->arena, *list);
      config_add_file(self, (struct generated_file){name, document_write(host->arena, name, settings)});
    }
  }
}

#include "host/running.h"

#include "base/digest.h"

#include <stdlib.h>
#include <unistd.h>

/* A home may be shared by machines whose other paths are not. */
const char *running_machine_prefix(struct host *host) {
  char machine[256] = "";
  (void)gethostname(machine, sizeof machine - 1);
  return text_format(host->arena, "%s.", digest(host->arena, machine, 8));
}

const char *running_prefix(struct host *host, const char *workspace) {
  return text_format(host->arena, "%s%s.", running_machine_prefix(host), digest(host->arena, workspace, 16));
}

bool changed_during_launch(struct host *host, const struct node *directory, const struct node *file) {
  struct directory entries = {0};
  (void)node_list(host, walk_path(host, host_own(host, BASE_STATE, RUNNING_FOLDER)).node,
                  &entries); /* or none has run */
  for (; directory && entries.count > 0; directory = directory->parent) {
    const char *prefix = running_prefix(host, directory->path);
    list_each(entry, &entries) {
      const char *began = text_after(entry->name, prefix);
      if (began && strtoll(began, NULL, 16) <= node_stat(file)->stamp.changed) {
        return true;
      }
    }
  }
  return false;
}

#include "host/git_sources.h"

#include "base/digest.h"
#include "base/path.h"
#include "host/git_paths.h"
#include "host/git_settings.h"

#include <sys/stat.h>

enum { NAME_DIGITS = 32 };

/* An empty file. It goes by the inode, so that it holds when the repository is moved. */
static const char *mark_path(struct host *host, long long inode, const char *address) {
  return path_join(host->arena, host_own(host, BASE_STATE, "git-sources/v1"),
                   digest(host->arena, text_format(host->arena, "%lld %s", inode, address), NAME_DIGITS));
}

static struct strings sources_in(struct arena *arena, const char *text, bool alternates) {
  if (alternates) {
    return text_split(arena, text, '\n');
  }
  struct strings sources = {0};
  struct git_settings settings = git_settings_parse(arena, text);
  list_each(setting, &settings) {
    if (git_names_source(setting->name) && setting->value && git_local_address(setting->value)) {
      list_push(arena, &sources, setting->value);
    }
  }
  return sources;
}

bool git_sources_mark(struct arena *arena, const struct host *host, const char *git_directory, bool alternates,
                      const char *earlier, const char *now) {
  struct strings known = sources_in(arena, earlier, alternates), sources = sources_in(arena, now, alternates);
  struct host own = *host;
  own.arena = arena;
  own.variables = value_copy(arena, host->variables);
  list_each(source, &sources) {
    struct stat info;
    if (!**source || strings_contain(&known, *source)) {
      continue;
    }
    const char *path = stat(git_directory, &info) == 0 ? mark_path(&own, (long long)info.st_ino, *source) : NULL;
    if (!path || (stat(path, &info) != 0 &&
                  !(directory_create(path_parent(arena, path), 0700) && file_replace(arena, path, "", 0)))) {
      return false;
    }
  }
  return true;
}

bool git_source_is_marked(struct host *host, const struct node *git_directory, const char *address) {
  struct walk walk = walk_path(host, mark_path(host, node_stat(git_directory)->stamp.inode, address));
  return walk.error || walk.node->kind != NODE_MISSING;
}

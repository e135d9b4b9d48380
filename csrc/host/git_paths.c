#include "host/git_paths.h"

#include "base/path.h"

/* Homebrew's git is a link, and takes some of its files from beside the link and some from beside the program. */
static struct strings prefixes_of_git(struct host *host) {
  const char *path = host_variable(host, "PATH");
  struct strings directories = text_split(host->arena, path ? path : "", ':'), prefixes = {0};
  list_each(directory, &directories) {
    const struct node *bin = **directory == '/' ? walk_path(host, *directory).node : NULL;
    const struct node *git = bin && bin->parent ? walk_from(host, bin, "git").node : NULL;
    if (git && git->kind == NODE_FILE && git->parent->parent) {
      strings_add(host->arena, &prefixes, git->parent->parent->path);
      strings_add_once(host->arena, &prefixes, bin->parent->path);
      break;
    }
  }
  strings_add_once(host->arena, &prefixes, "/usr");
  return prefixes;
}

struct strings git_path_meanings(struct host *host, const char *value) {
  struct arena *arena = host->arena;
  struct strings meanings = {0};
  const char *optional = text_after(value, ":(optional)"), *path = optional ? optional : value;
  const char *installed = text_after(path, "%(prefix)/");
  if (installed) {
    struct strings prefixes = prefixes_of_git(host);
    list_each(prefix, &prefixes) {
      strings_add_once(arena, &meanings, path_anchor(arena, *prefix, installed));
    }
  } else if (*path == '~') {
    size_t length = strcspn(path + 1, "/");
    const char *home = host_home_of(host, text_slice(arena, path + 1, length));
    strings_add(arena, &meanings, home ? text_format(arena, "%s%s", home, path + 1 + length) : NULL);
  } else if (*path) {
    strings_add(arena, &meanings, path);
  }
  if (optional || installed) { /* an older git takes these literally */
    strings_add(arena, &meanings, value);
  }
  return meanings;
}

struct strings git_system_configs(struct host *host) {
  struct strings files = {0};
  strings_add(host->arena, &files, host_path_variable(host, "GIT_CONFIG_SYSTEM"));
  struct strings prefixes = files.count == 0 ? prefixes_of_git(host) : (struct strings){0};
  list_each(prefix, &prefixes) {
    strings_add_once(host->arena, &files,
                     path_join(host->arena, text_equal(*prefix, "/usr") ? "/" : *prefix, "etc/gitconfig"));
  }
  return files;
}

struct strings git_global_configs(struct host *host, bool all) {
  struct strings files = {0};
  const char *named = host_path_variable(host, "GIT_CONFIG_GLOBAL");
  if (all || !named) {
    strings_add(host->arena, &files, path_join(host->arena, host_base(host, BASE_CONFIG), "git/config"),
                path_join(host->arena, host_home(host), ".gitconfig"));
  }
  strings_add(host->arena, &files, named);
  return files;
}

const char *git_local_address(const char *address) {
  const char *url = text_after(address, "file://");
  if (url) {
    return strchr(url, '/');
  }
  return *address && address[strcspn(address, ":/")] != ':' ? address : NULL;
}

bool git_names_source(const char *name) {
  return text_after(name, "remote.") && text_ends_with(name, ".url");
}

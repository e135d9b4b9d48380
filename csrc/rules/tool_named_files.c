/* The files that a tool's config names. Each format spells a path alike, and what the file holds tells what it is. */
#include "rules/tool_settings.h"

#include "base/path.h"
#include "rules/dotfile_secrets.h"
#include "rules/reveal.h"

#include <sys/stat.h>
#include <unistd.h>

/* Names of settings, for what cannot be told by looking at it. */
static const char *const needed[] = {"truststore", "jdkhome", "java.home", "java.installations.paths",
                                     "yarnpath",   NULL};
static const char *const authorities[] = {"cert", "cafile", "cainfo", "ssl_verify", NULL};
static const char *const private_stores[] = {"keystore", "keyring", NULL};

static bool names_any(const char *before, const char *const *names) {
  while (*names && !strcasestr(before, *names)) {
    names++;
  }
  return *names;
}

/* The path that starts here, up to any of the `ends`; or NULL. */
static const char *path_at(const struct plan *plan, const char *at, const char *ends) {
  const char *root = *at == '/' && at[1] != '/' ? "" : NULL;
  for (const char *const *home = WORDS("~/", "$HOME/", "${HOME}/", "${user.home}/", "${env.HOME}/"); !root && *home;
       home++) {
    root = text_after(at, *home) ? host_home(plan->host) : NULL;
    at += root ? strlen(*home) - 1 : 0;
  }
  return root ? text_trimmed(plan->arena, text_format(plan->arena, "%s%.*s", root, (int)strcspn(at, ends), at)) : NULL;
}

static void follow(struct plan *plan, const char *before, const char *path, struct strings *keys) {
  struct walk walk = walk_path(plan->host, path);
  struct buffer contents = {.arena = plan->arena};
  bool is_file = !walk.error && walk.node->kind == NODE_FILE;
  if (is_file && names_any(before, authorities) && !strcasestr(before, "client")) {
    strings_add_once(plan->arena, &plan->certificates, path);
  }
  if (is_file && node_stat(walk.node)->owner != geteuid() && !is_out_of_sight(plan, walk.node)) {
    return; /* such as the system's certificates, which are long to read */
  }
  bool is_program = is_file && node_stat(walk.node)->mode & S_IXOTH && !strchr(walk.node->name, '.');
  const char *text =
      is_file && !is_program && node_read(walk.node, LARGEST_TOOL_FILE, &contents) ? buffer_text(&contents) : "";
  bool has_key = strstr(text, "PRIVATE KEY-----"), has_certificate = strstr(text, "CERTIFICATE-----");
  if (has_key && has_certificate) {
    (void)reveal_filtered(plan, path, "certificates named in a tool's settings", without_private_keys);
  }
  if (has_key || (is_file && !is_program && names_any(before, private_stores))) {
    strings_add_once(plan->arena, keys, path);
  } else if (has_certificate || names_any(before, needed)) {
    (void)plan_reveal(plan, path, "named in a tool's settings");
  }
}

struct strings follow_named_files(struct plan *plan, const char *text) {
  struct strings lines = text_split(plan->arena, text, '\n'), keys = {0};
  list_each(line, &lines) {
    const char *setting = *line;
    for (const char *at = *line; (at = strpbrk(at, "=>,\"' \t"));) {
      /* A path may hold blanks, and may as well be followed by one. */
      const char *whole = path_at(plan, ++at, "\"'<,\r"), *word = path_at(plan, at, "\"'<,\r \t");
      if (whole) {
        bool exists = walk_path(plan->host, whole).node->kind != NODE_MISSING;
        follow(plan, text_slice(plan->arena, setting, (size_t)(at - setting)), exists ? whole : word, &keys);
        setting = at[strcspn(at, ", ")] == ',' ? setting : at;
      }
    }
  }
  return keys;
}

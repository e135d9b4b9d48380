#include "plan/npmrc.h"

#include "base/path.h"

enum { LARGEST_NPMRC = 1 << 20 };

const struct node *npmrc_file(const struct plan *plan) {
  const char *named = host_variable(plan->host, "npm_config_userconfig");
  named = named ? named : host_variable(plan->host, "NPM_CONFIG_USERCONFIG");
  const char *in_home = named ? text_after(named, "~/") : ".npmrc";
  return walk_path(plan->host, in_home ? path_join(plan->arena, plan->home->path, in_home) : named).node;
}

const char *npmrc_registry(struct arena *arena, const char *host) {
  size_t length = strlen(host) - (text_ends_with(host, ":443") ? strlen(":443") : 0);
  return text_format(arena, "//%.*s/", (int)length, host);
}

/* Without its quotes, or a comment after it. */
static const char *bare(struct arena *arena, const char *written) {
  const char *text = text_trimmed(arena, written);
  bool quoted = *text == '"' || *text == '\'';
  return text_trimmed(arena, text_slice(arena, text + quoted, strcspn(text + quoted, quoted ? "\"'" : "#;")));
}

const char *npmrc_token(const struct plan *plan, const char *host) {
  struct arena *arena = plan->arena;
  const struct node *file = npmrc_file(plan);
  struct buffer contents = {.arena = arena};
  if (file->kind != NODE_FILE || !node_read(file, LARGEST_NPMRC, &contents)) {
    return NULL;
  }
  const char *after_mark = text_after(buffer_text(&contents), "\xef\xbb\xbf");
  const char *registry = npmrc_registry(arena, host), *token = NULL;
  struct strings lines = text_split(arena, after_mark ? after_mark : buffer_text(&contents), '\n');
  list_each(line, &lines) {
    const char *equals = strchr(*line, '=');
    const char *name = equals ? bare(arena, text_slice(arena, *line, (size_t)(equals - *line))) : "";
    token = text_after(name, registry) && text_ends_with(name, ":_authToken") ? bare(arena, equals + 1) : token;
  }
  return token && *token ? token : NULL;
}

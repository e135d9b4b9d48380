#include "feature/agent/config/trust.h"

#include "base/path.h"
#include "feature/agent/agent.h"
#include "policy/secrets.h"

#include <fnmatch.h>

enum { LARGEST_SETTINGS = 32 << 20 };

static void add_places(struct trust *self, struct strings *places, const char *const *entries) {
  words_each(entry, entries) {
    const char *path = **entry == '!' ? NULL : plan_expand(self->host, *entry, &(struct failure){0});
    strings_add(self->host->arena, places, path ? walk_path(self->host, path).node->path : NULL);
  }
}

static bool lies_in(const struct strings *places, const struct node *node) {
  for (; node; node = node->parent) {
    list_each(place, places) {
      if (text_equal(*place, node->path) || (strchr(*place, '*') && fnmatch(*place, node->path, 0) == 0)) {
        return true;
      }
    }
  }
  return false;
}

const struct node *trusted_node(const struct trust *self, const char *path) {
  struct walk walk = walk_path(self->host, path);
  bool trusted = !walk.error && walk.node->kind != NODE_MISSING && !lies_in(&self->writable, walk.node) &&
                 !lies_in(&self->secret, walk.node);
  list_each(detour, &walk.detours) {
    trusted = trusted && !lies_in(&self->writable, *detour);
  }
  return trusted ? walk.node : NULL;
}

bool trust_hides(const struct trust *self, const struct node *node) {
  return lies_in(&self->secret, node);
}

const char *trusted_text(const struct trust *self, const char *path) {
  return trusted_node(self, path) ? file_text(self->host->arena, path, LARGEST_SETTINGS, "") : "";
}

struct trust trust_new(struct host *host, const struct policy *policy) {
  struct trust self = {host};
  const struct node *workspace = walk_path(host, host->workspace).node;
  /* What the default list opens in home is only ever written in a project's own copy. */
  if (policy->settings[KEY_RW_PATHS].layer != default_layer || !policy_flag(policy, KEY_GUARD_HOME)) {
    add_places(&self, &self.writable, value_to_strings(host->arena, policy_value(policy, KEY_RW_PATHS)).items);
  }
  bool holds_home = node_contains(workspace, walk_path(host, host_home(host)).node);
  strings_add(host->arena, &self.writable, walk_path(host, agent_states(host)).node->path, "/tmp",
              holds_home ? NULL : workspace->path);
  add_places(&self, &self.writable, WORDS("$TMPDIR"));
  add_places(&self, &self.secret, value_to_strings(host->arena, policy_value(policy, KEY_HIDDEN_PATHS)).items);
  add_places(&self, &self.secret, credential_stores);
  return self;
}

const char *word_as_path(struct host *host, const char *word) {
  words_each(home, WORDS("~/", "$HOME/", "${HOME}/")) {
    if (text_after(word, *home)) {
      return path_join(host->arena, host_home(host), text_after(word, *home));
    }
  }
  return *word == '/' ? word : NULL;
}

struct strings line_words(struct arena *arena, const char *line) {
  struct strings words = {0};
  struct buffer word = {.arena = arena};
  for (char quote = '\0';; line++) {
    if (!*line || (!quote && strchr(" \t\n;|&()", *line))) {
      strings_add(arena, &words, word.length > 0 ? buffer_text(&word) : NULL);
      word = (struct buffer){.arena = arena};
    } else if (quote ? *line == quote : *line == '"' || *line == '\'') {
      quote = (char)(quote ? '\0' : *line);
    } else {
      buffer_append(&word, line, 1);
    }
    if (!*line) {
      return words;
    }
  }
}

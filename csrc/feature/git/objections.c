#include "feature/git/objections.h"

#include "host/git_judge.h"

#include <strings.h>

static const char *const *const urls = WORDS("remote.*.url", "remote.*.pushurl");
static const char *const *const remote_names = WORDS("branch.*.remote", "branch.*.pushremote", "remote.pushdefault");
/* Git removes these sections as a whole, and what they held then applies to nothing. */
static const char *const *const removable_sections = WORDS("branch.*", "remote.*", "submodule.*");
/* These may be switched on, but not off. */
static const char *const *const safeguards = WORDS("commit.gpgsign", "tag.gpgsign", "receive.denynonfastforwards",
                                                   "user.useconfigonly", "extensions.worktreeconfig");

enum turn turn_of(const struct change *change) {
  return !git_name_matches(WORDS("remote.*.url"), change->name) ? TURN_OTHERS
         : change->after.count > 0                              ? TURN_NEW_ADDRESSES
                                                                : TURN_REMOVED_ADDRESSES;
}

static bool has_controls(const char *text, const char *allowed) {
  for (; text && *text; text++) {
    if (((unsigned char)*text < ' ' || *text == '\x7f') && !strchr(allowed, *text)) {
      return true;
    }
  }
  return false;
}

bool section_is_plain(struct arena *arena, const char *section) {
  const char *key = text_after(section, "remote.") ? "fetch" : "merge";
  return !has_controls(section, "") && git_is_harmless(arena, text_format(arena, "%s.%s", section, key), "", "/", "/");
}

static bool is_listed(const struct hearing *self, const char *name, const char *value) {
  return !has_controls(name, "") && !has_controls(value, text_ends_with(name, ".description") ? "\n\t" : "") &&
         git_is_harmless(self->real->arena, name, value, self->place->directory, self->place->workspace);
}

static bool is_true(const char *value) {
  return !value || strcasecmp(value, "true") == 0;
}

static bool has_remote(const struct hearing *self, const char *name) {
  return document_get(self->real, text_format(self->real->arena, "remote.%s.url", name)).count > 0;
}

/* A push to a repository on this machine runs that repository's hooks. */
static bool is_open_address(const struct hearing *self, const char *address) {
  const char *url = text_after(address, "file://");
  if (url) {
    const char *path = strchr(url, '/');
    return !path || strchr(url, '%') || self->place->is_open(self->place->context, path);
  }
  bool elsewhere = address[strcspn(address, ":/")] == ':';
  return !elsewhere && !text_equal(address, ".") && self->place->is_open(self->place->context, address);
}

static enum objection objection_to_value(const struct hearing *self, const char *name, const char *value) {
  /* The last two would move the place from which a relative core.hooksPath is taken. */
  if (!is_listed(self, name, value) || text_equal(name, "core.hookspath") ||
      (text_equal(name, "core.bare") && !values_same(value, "false")) ||
      (text_equal(name, "core.worktree") && document_get(self->real, "core.hookspath").count > 0)) {
    return OBJECTION_UNLISTED;
  }
  bool is_name = git_name_matches(remote_names, name);
  if (!is_name && !git_name_matches(urls, name)) {
    return OBJECTION_NONE;
  }
  return !value                                                                  ? OBJECTION_UNLISTED
         : !(is_name && has_remote(self, value)) && is_open_address(self, value) ? OBJECTION_OPEN
                                                                                 : OBJECTION_NONE;
}

bool section_is_in_use(const struct document *document, const char *section) {
  const char *remote = text_after(section, "remote.");
  if (values_same(remote, "origin")) {
    return true;
  }
  settings_each(setting, document) {
    if (remote && values_same(setting->value, remote) && git_name_matches(remote_names, setting->name)) {
      return true;
    }
  }
  return false;
}

/* Origin stays whole, so that it goes on working. */
static bool leaves_a_name(const struct hearing *self, const struct change *change) {
  const char *section = section_of(self->real->arena, change->name);
  if (text_equal(section, "remote.origin") && !document_has_section(self->copy, section)) {
    return has_remote(self, "origin");
  }
  return turn_of(change) == TURN_REMOVED_ADDRESSES && section_is_in_use(self->real, section);
}

static bool takes_protection_away(const struct hearing *self, const struct change *change) {
  const char *section = section_of(self->real->arena, change->name);
  if (change->after.count == 0 && git_name_matches(removable_sections, section) &&
      !document_has_section(self->copy, section)) {
    return false;
  }
  if (git_name_matches(safeguards, change->name)) {
    return change->after.count == 0 || !is_true(change->after.items[change->after.count - 1]);
  }
  list_each(value, &change->before) {
    if (!is_listed(self, change->name, *value) ||
        git_name_matches(WORDS("core.hookspath", "core.fsmonitor"), change->name)) {
      return true;
    }
  }
  return false;
}

enum objection objection_to(const struct hearing *hearing, const struct change *change) {
  list_each(value, &change->after) {
    enum objection objection = objection_to_value(hearing, change->name, *value);
    if (objection && !values_contain(&change->before, *value)) {
      return objection;
    }
  }
  return leaves_a_name(hearing, change)           ? OBJECTION_NAMED
         : takes_protection_away(hearing, change) ? OBJECTION_SAFEGUARD
                                                  : OBJECTION_NONE;
}

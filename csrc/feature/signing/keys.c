#include "feature/signing/keys.h"

#include "host/git_paths.h"
#include "rules/reveal.h"

static struct strings values_of(const struct plan *plan, const char *name) {
  struct strings values = {0};
  list_each(each, &plan->signing_settings) {
    if (each->trusted && text_equal(each->setting.name, name)) {
      strings_add(plan->arena, &values, each->setting.value);
    }
  }
  return values;
}

bool user_sets(const struct plan *plan, const char *name, const char *value) {
  struct strings values = values_of(plan, name);
  return value ? strings_contain(&values, value) : values.count > 0;
}

/* Where a setting leads, unless a command could have had a hand in that. */
static const struct node *own_file(const struct plan *plan, const char *value) {
  struct strings meanings = git_path_meanings(plan->host, value);
  if (meanings.count == 0 || *meanings.items[0] != '/') {
    return NULL;
  }
  struct walk walk = walk_path(plan->host, meanings.items[0]);
  return !walk.error && !written_link_in(plan, &walk) && !could_be_written(plan, walk.node) ? walk.node : NULL;
}

bool is_signing_program(const struct plan *plan, const struct format *format, const char *program) {
  bool named = text_equal(program, format->program);
  list_each(each, &plan->signing_settings) {
    if (each->trusted && each->setting.value && format_has_setting(format, each->setting.name)) {
      struct strings meanings = git_path_meanings(plan->host, each->setting.value);
      named |= strings_contain(&meanings, program);
    }
  }
  return named;
}

static bool signs_by_default(const struct plan *plan) {
  bool signs = false;
  list_each(each, &plan->signing_settings) {
    signs |= each->trusted && git_turns_signing_on(&each->setting);
  }
  return signs;
}

static struct strings identities(const struct plan *plan, const char *part, const char *variable) {
  struct strings all = values_of(plan, text_format(plan->arena, "user.%s", part));
  strings_extend(plan->arena, &all, values_of(plan, text_format(plan->arena, "committer.%s", part)).items);
  strings_add(plan->arena, &all, host_variable(plan->host, variable));
  return all;
}

bool is_signing_name(const struct plan *plan, const char *name) {
  struct strings names = identities(plan, "name", "GIT_COMMITTER_NAME");
  struct strings addresses = identities(plan, "email", "GIT_COMMITTER_EMAIL");
  bool is_identity = false;
  list_each(person, &names) {
    list_each(address, &addresses) {
      is_identity |= text_equal(name, text_format(plan->arena, "%s <%s>", *person, *address));
    }
  }
  return *name && (user_sets(plan, "user.signingkey", name) || (is_identity && signs_by_default(plan)));
}

/* The path is a command's, so it is compared and never followed. Git resolves the links on the way to home. */
const char *signing_key_file(const struct plan *plan, const char *path) {
  struct strings values = values_of(plan, "user.signingkey");
  const char *in_home = text_after(path, plan->home->path);
  list_each(value, &values) {
    const char *file = own_file(plan, *value) ? git_path_meanings(plan->host, *value).items[0] : NULL;
    if (file && (text_equal(file, path) || (in_home && text_after(*value, "~/") && text_equal(*value + 1, in_home)))) {
      return file;
    }
  }
  return NULL;
}

static bool holds_key(const struct plan *plan, const char *text, const char *key) {
  const char *public = public_key_in(plan->arena, text);
  return public && text_equal(strchr(public, ' ') + 1, key);
}

static bool file_holds_key(const struct plan *plan, const char *value, const char *key) {
  const struct node *file = own_file(plan, value);
  return file && holds_key(plan, file_text(plan->arena, file->path, LARGEST_FIELD, ""), key);
}

/* gpg.ssh.defaultKeyCommand chooses among the agent's keys. It runs inside, so it has to be given the choice. */
bool is_signing_key(const struct plan *plan, const char *key) {
  struct strings values = values_of(plan, "user.signingkey");
  bool named = user_sets(plan, "gpg.ssh.defaultkeycommand", NULL);
  list_each(value, &values) {
    const char *literal = text_after(*value, "key::");
    named =
        named || holds_key(plan, literal ? literal : *value, key) ||
        file_holds_key(plan, text_ends_with(*value, ".pub") ? *value : text_format(plan->arena, "%s.pub", *value), key);
  }
  return named && policy_flag(plan->policy, KEY_SIGNING);
}

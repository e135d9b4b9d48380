#include "host/host.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/file.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
  const char *variable, *beneath_home;
} bases[BASE_COUNT] = {
    [BASE_CONFIG] = {"XDG_CONFIG_HOME", ".config"},
    [BASE_DATA] = {"XDG_DATA_HOME", ".local/share"},
    [BASE_CACHE] = {"XDG_CACHE_HOME", ".cache"},
    [BASE_STATE] = {"XDG_STATE_HOME", ".local/state"},
};

struct host *host_new(struct arena *arena, const char *workspace, const char *program) {
  struct host *host = arena_new(arena, struct host);
  host->arena = arena;
  host->workspace = workspace;
  host->program = program;
  host->enter = path_join(arena, path_parent(arena, program), "flemma-sandbox-enter");
  host->proxy = path_join(arena, path_parent(arena, program), "flemma-sandbox-proxy");
  host->variables = value_map(arena);
  host->answers = value_map(arena);
  return host;
}

const char *host_variable(struct host *host, const char *name) {
  const char *value = value_get_string(host->variables, name);
  if (!value) {
    const char *current = getenv(name);
    value = text_copy(host->arena, current ? current : "");
    value_set_string(host->arena, host->variables, name, value);
  }
  return *value ? value : NULL;
}

const char *host_path_variable(struct host *host, const char *name) {
  const char *value = host_variable(host, name);
  return value && *value == '/' ? value : NULL;
}

/* Asked once, since it may mean a trip to a directory server. */
static const struct account { char name[256], home[PATH_MAX]; } * account(void) {
  static struct account known;
  if (!*known.name) {
    const struct passwd *entry = getpwuid(getuid());
    (void)(entry ? snprintf(known.name, sizeof known.name, "%s", entry->pw_name)
                 : snprintf(known.name, sizeof known.name, "%u", getuid()));
    (void)snprintf(known.home, sizeof known.home, "%s", entry ? entry->pw_dir : "");
  }
  return &known;
}

const char *host_account_home(void) {
  return *account()->home == '/' ? account()->home : NULL;
}

const char *host_user_name(void) {
  return account()->name;
}

const char *host_home(struct host *host) {
  const char *home = host_path_variable(host, "HOME");
  return home ? home : host_account_home() ? host_account_home() : "/nonexistent";
}

const char *host_home_of(struct host *host, const char *user) {
  if (!*user) {
    return host_home(host);
  }
  const struct passwd *entry = getpwnam(user);
  return entry ? text_copy(host->arena, entry->pw_dir) : NULL;
}

const char *host_base(struct host *host, enum base_directory base) {
  const char *path = host_path_variable(host, bases[base].variable);
  return path ? path : path_join(host->arena, host_home(host), bases[base].beneath_home);
}

const char *host_own(struct host *host, enum base_directory base, const char *name) {
  const char *own = path_join(host->arena, host_base(host, base), "flemma-sandbox");
  return name ? path_join(host->arena, own, name) : own;
}

const char *host_stored_path(struct host *host, const char *contents) {
  return host_own(host, BASE_STATE, path_join(host->arena, "copies", digest(host->arena, contents, 32)));
}

const char *host_hidden_path(struct host *host, const char *contents) {
  return host_own(host, BASE_STATE, path_join(host->arena, "conversations/copies", digest(host->arena, contents, 32)));
}

const char *host_store_at(struct host *host, const char *path, const char *contents, struct failure *why) {
  struct buffer stored = {.arena = host->arena};
  bool intact = file_read(path, strlen(contents), &stored) && text_equal(buffer_text(&stored), contents);
  if (intact || file_replace(host->arena, path, contents, strlen(contents))) {
    return path;
  }
  fail(why, "cannot write %s: %s; make room there, or set XDG_STATE_HOME to a directory that you can write", path,
       strerror(errno));
  return NULL;
}

const char *host_store(struct host *host, const char *contents, struct failure *why) {
  return host_store_at(host, host_stored_path(host, contents), contents, why);
}

const char *host_store_hidden(struct host *host, const char *contents, struct failure *why) {
  return host_store_at(host, host_hidden_path(host, contents), contents, why);
}

const char *host_command(const struct host *host, const char *name) {
  return text_format(host->arena, "%s%s", host->command_prefix ? host->command_prefix : ":FlemmaSandbox ", name);
}

const struct value *host_encode(const struct host *host) {
  struct arena *arena = host->arena;
  struct value *encoded = value_map(arena);
  value_set_string(arena, encoded, "workspace", host->workspace);
  value_set_string(arena, encoded, "chat_file", host->chat_file);
  value_set_string(arena, encoded, "conversation", host->conversation);
  value_set_string(arena, encoded, "editor", host->editor);
  value_set_string(arena, encoded, "name", host->name);
  value_set(arena, encoded, "guarded", value_from_strings(arena, host->guarded.items));
  value_set_string(arena, encoded, "agent", host->agent);
  value_set(arena, encoded, "executable_tmp", host->executable_tmp ? value_boolean(arena, true) : NULL);
  value_set_string(arena, encoded, "agent_state", host->agent_state);
  value_set_string(arena, encoded, "agent_place", host->agent_place);
  value_set_string(arena, encoded, "agent_local", host->agent_local);
  value_set_string(arena, encoded, "agent_local_list", host->agent_local_list);
  value_set(arena, encoded, "runtime", value_from_strings(arena, host->runtime.items));
  value_set_string(arena, encoded, "module", host->module);
  value_set_string(arena, encoded, "plugin", host->plugin);
  value_set_string(arena, encoded, "command_prefix", host->command_prefix);
  value_set(arena, encoded, "servers", value_from_strings(arena, host->servers.items));
  value_set(arena, encoded, "variables", host->variables);
  return encoded;
}

struct host *host_decode(struct arena *arena, const struct value *encoded, const char *program, struct failure *why) {
  const char *workspace = value_get_string(encoded, "workspace");
  if (!workspace || *workspace != '/' || !program) {
    fail(why, "the working directory no longer exists; change to one that does");
    return NULL;
  }
  struct host *host = host_new(arena, workspace, program);
  host->chat_file = value_get_string(encoded, "chat_file");
  host->conversation = value_get_string(encoded, "conversation");
  host->editor = value_get_string(encoded, "editor");
  host->name = value_get_string(encoded, "name");
  host->guarded = value_to_strings(arena, value_get_items(encoded, "guarded"));
  host->agent = value_get_string(encoded, "agent");
  host->executable_tmp = value_get_boolean(encoded, "executable_tmp");
  host->agent_state = value_get_string(encoded, "agent_state");
  host->agent_place = value_get_string(encoded, "agent_place");
  host->agent_local = value_get_string(encoded, "agent_local");
  host->agent_local_list = value_get_string(encoded, "agent_local_list");
  host->runtime = value_to_strings(arena, value_get_items(encoded, "runtime"));
  host->module = value_get_string(encoded, "module");
  host->plugin = value_get_string(encoded, "plugin");
  host->command_prefix = value_get_string(encoded, "command_prefix");
  host->servers = value_to_strings(arena, value_get_items(encoded, "servers"));
  const struct value *variables = value_get(encoded, "variables");
  if (variables && variables->type == VALUE_MAP) {
    host->variables = value_copy(arena, variables);
  }
  return host;
}

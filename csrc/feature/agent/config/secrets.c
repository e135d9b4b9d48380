#include "feature/agent/config/secrets.h"

#include "plan/environment.h"

#include <strings.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
static const char *const server_lists[] = {"mcpServers", "mcp_servers", "mcp", NULL};

bool assigns_secret(const struct plan *plan, const char *text) {
  for (size_t length; *text; text += length ? length : 1) {
    length = *text == '-' ? 0 : strspn(text, letters);
    if (length && text[length + strspn(text + length, "\"' \t")] == '=' &&
        environment_blocks(plan->policy, text_slice(plan->arena, text, length))) {
      return true;
    }
  }
  return false;
}

static bool names_credential(const struct plan *plan, const char *name) {
  bool alike = false;
  words_each(ending, WORDS("key", "token", "secret", "password", "passwd", "authorization", "cookie")) {
    alike |= strlen(name) >= strlen(*ending) && strcasecmp(name + strlen(name) - strlen(*ending), *ending) == 0;
  }
  return environment_blocks(plan->policy, name) ||
         (alike && !value_contains(policy_value(plan->policy, KEY_ENV_ALLOW), value_string(plan->arena, name)));
}

/* As in "Bearer ${TOKEN}" and "{env:TOKEN}", which hold nothing themselves. */
static bool is_reference(const char *value) {
  value += strspn(value, "\"' \t");
  value += strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0 ? strlen("Bearer ") : 0;
  return !*value || *value == '$' || text_after(value, "{env:") || text_after(value, "{file:");
}

static bool has_password_in_url(const char *text) {
  for (const char *at = strstr(text, "://"); at; at = strstr(at + 1, "://")) {
    const char *colon = at + 3 + strcspn(at + 3, ":/@ ");
    if (*colon == ':' && colon[strcspn(colon, "/@ ")] == '@' && !is_reference(colon + 1)) {
      return true;
    }
  }
  return false;
}

/* What gives a credential in a command line or an address: "--token x", "KEY=x", "Authorization: x". Or NULL. */
static const char *credential_in(const struct plan *plan, const char *text) {
  for (const char *at = text, *end; *at; at = end > at ? end : at + 1) {
    end = at + strspn(at, letters);
    const char *sign = end + strspn(end, "\"' \t"), *word = at + strspn(at, "-");
    bool assigned = *sign == '=' || text_after(sign, ": "), flag = word > at && sign > end && *sign != '-';
    const char *name = word < end && (assigned || flag) ? text_slice(plan->arena, word, (size_t)(end - word)) : NULL;
    if (name && !is_reference(sign + assigned) && names_credential(plan, name)) {
      return name;
    }
  }
  return has_password_in_url(text) && names_credential(plan, "password") ? "password" : NULL;
}

bool may_hold_secret(const struct plan *plan, const char *text) {
  bool has_escape = strstr(text, "\\u") || strstr(text, "\\U") || strstr(text, "\\x"); /* which could spell a name */
  return has_escape || assigns_secret(plan, text) || (strstr(text, "mcp") && credential_in(plan, text));
}

struct filter {
  struct agent_config *config;
  const struct plan *plan;
  bool in_strings;
};

static void note_omission(const struct filter *self, const char *server, const char *name, bool whole) {
  struct arena *arena = self->plan->arena;
  const char *fate = whole ? "is left out, since its command or address holds its" : "is not given its";
  strings_add_once(arena, &self->config->omissions,
                   text_format(arena,
                               "%s's MCP server %s %s %s; to let the agent have that, add \"%s\" to policy.env.allow",
                               self->config->admission->agent.name, server, fate, name, name));
}

static const char *words_of(struct arena *arena, const struct value *value) {
  struct strings words = value_to_strings(arena, value);
  return value->type == VALUE_STRING ? value->string : strings_join(arena, &words, " ");
}

static const char *credential_of_server(const struct filter *self, const struct value *server) {
  const char *found = NULL;
  words_each(key, WORDS("command", "args", "url", "httpUrl")) {
    found = found ? found : credential_in(self->plan, words_of(self->plan->arena, value_get_items(server, *key)));
  }
  return found;
}

static bool is_secret(const struct filter *self, const struct member *member, const char *server) {
  const struct value *value = member->value;
  /* A project's path is no variable, and nor is a section such as [plugins.1password]. */
  if (*member->key == '/' || (value->type == VALUE_MAP && strpbrk(member->key, "abcdefghijklmnopqrstuvwxyz"))) {
    return false;
  }
  /* A rule such as "*password*": "deny" is only named like one. */
  bool is_text = value->type == VALUE_STRING && text_index(WORDS("allow", "ask", "deny"), value->string) < 0;
  if (server && is_text && !is_reference(value->string) &&
      (names_credential(self->plan, member->key) || credential_in(self->plan, value->string))) {
    return true;
  }
  if (!self->in_strings) {
    return is_text && environment_blocks(self->plan->policy, member->key);
  }
  return environment_blocks(self->plan->policy, member->key) ||
         assigns_secret(self->plan, value->string ? value->string : words_of(self->plan->arena, value));
}

/* `key` is the value's own, and `server` names the MCP server that it lies in, if any. */
static struct value *sift(const struct filter *self, const char *key, const struct value *value, const char *server) {
  struct value *kept = value_copy(self->plan->arena, value);
  bool lists_servers = !server && key && value->type == VALUE_MAP && text_index(server_lists, key) >= 0;
  server = key && text_equal(key, "env_http_headers") ? NULL : server; /* its values name variables */
  kept->count = 0;
  list_each(member, value) {
    const char *credential = lists_servers ? credential_of_server(self, member->value) : NULL;
    if (credential) {
      note_omission(self, member->key, credential, true);
    } else if (lists_servers || !member->key || !is_secret(self, member, server)) {
      const struct value *inner = sift(self, member->key, member->value, lists_servers ? member->key : server);
      list_push(self->plan->arena, kept, (struct member){member->key, inner});
    } else if (server) {
      note_omission(self, server, member->key, false);
    }
  }
  return kept;
}

struct value *settings_without_secrets(struct agent_config *self, const struct value *settings, bool in_strings) {
  return sift(&(struct filter){self, self->plan, in_strings}, NULL, settings, NULL);
}

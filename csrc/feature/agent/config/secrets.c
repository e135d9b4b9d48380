#include "feature/agent/config/secrets.h"

#include "plan/environment.h"
#include "redact/judge.h"

static const char *const server_lists[] = {"mcpServers", "mcp_servers", "mcp", NULL};

bool assigns_secret(const struct plan *plan, const char *text) {
  for (size_t length; *text; text += length ? length : 1) {
    length = *text == '-' ? 0 : strspn(text, WORD);
    if (length && text[length + strspn(text + length, "\"' \t")] == '=' &&
        environment_blocks(plan->policy, text_slice(plan->arena, text, length))) {
      return true;
    }
  }
  return false;
}

static bool is_allowed(const struct plan *plan, const char *name) {
  return value_contains(policy_value(plan->policy, KEY_ENV_ALLOW), value_string(plan->arena, name));
}

static bool is_credential(const struct plan *plan, const char *name, const char *value) {
  struct redaction judge = {plan->arena, .is_command = true};
  return environment_blocks(plan->policy, name) ? !redaction_spares(&judge, value)
                                                : setting_is_secret(&judge, name, value) && !is_allowed(plan, name);
}

/* What gives a credential in a command line or an address: "--token x", "KEY=x", "Authorization: x". Or NULL. */
static const char *credential_in(const struct plan *plan, const char *text) {
  bool has_allowed = false;
  for (const char *at = text, *end; *at; at = end > at ? end : at + 1) {
    end = at + strspn(at, WORD);
    const char *sign = end + strspn(end, "\"' \t"), *word = at + strspn(at, "-");
    bool assigned = *sign == '=' || text_after(sign, ": "), flag = word > at && sign > end && *sign != '-';
    const char *name = word < end && (assigned || flag) ? text_slice(plan->arena, word, (size_t)(end - word)) : NULL;
    const char *value = sign + assigned + strspn(sign + assigned, "\"' \t");
    size_t scheme = text_after(value, "Bearer ") ? strlen("Bearer ") : 0;
    if (name &&
        is_credential(plan, name, text_slice(plan->arena, value, scheme + strcspn(value + scheme, "\"' \t\n&")))) {
      return name;
    }
    has_allowed |= name && is_allowed(plan, name);
  }
  struct redaction logins = {plan->arena, .is_command = true}, tokens = logins;
  (void)redact_tokens(&tokens, redact_logins(&logins, text));
  return logins.found && !is_allowed(plan, "password")                ? "password"
         : tokens.found && !has_allowed && !is_allowed(plan, "token") ? "token"
                                                                      : NULL;
}

bool may_hold_secret(const struct plan *plan, const char *text) {
  bool has_escape = strstr(text, "\\u") || strstr(text, "\\U") || strstr(text, "\\x"); /* which could spell a name */
  return has_escape || assigns_secret(plan, text) ||
         ((strstr(text, "mcp") || strstr(text, "shell_environment_policy")) && credential_in(plan, text));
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
  if (server && is_text && !is_allowed(self->plan, member->key) &&
      (is_credential(self->plan, member->key, value->string) || credential_in(self->plan, value->string))) {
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
  bool lists_variables = !server && key && text_index(WORDS("env", "set"), key) >= 0;
  kept->count = 0;
  list_each(member, value) {
    const char *credential = lists_servers ? credential_of_server(self, member->value) : NULL;
    if (credential) {
      note_omission(self, member->key, credential, true);
    } else if (lists_servers || !member->key || !is_secret(self, member, server)) {
      const struct value *inner = sift(self, member->key, member->value, lists_servers ? member->key : server);
      if (lists_variables && member->key && inner->type == VALUE_STRING) {
        inner = value_string(self->plan->arena, environment_value(self->plan, member->key, inner->string));
      }
      if (inner) {
        list_push(self->plan->arena, kept, (struct member){member->key, inner});
      }
    } else if (server) {
      note_omission(self, server, member->key, false);
    }
  }
  return kept;
}

struct value *settings_without_secrets(struct agent_config *self, const struct value *settings, bool in_strings) {
  return sift(&(struct filter){self, self->plan, in_strings}, NULL, settings, NULL);
}

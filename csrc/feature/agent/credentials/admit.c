/* A host comes only from our tables and from what the user has written. The state, which the agent can write, decides
 * no more than whether a provider has a login at all, and which of AWS's regions a key that it holds goes to. */
#include "feature/agent/credentials/admit.h"

#include "base/path.h"
#include "feature/agent/config/user_config.h"
#include "feature/agent/credentials/endpoints.h"
#include "feature/agent/credentials/tokens.h"
#include "os/descriptor.h"
#include "plan/environment.h"
#include "policy/placeholder.h"
#include "redact/judge.h"

#include <fcntl.h>
#include <unistd.h>

struct admit {
  struct arena *arena;
  const struct policy *policy;
  struct admission *admission;
  struct endpoints endpoints;
  struct tokens tokens; /* in the user's settings and in the state */
  struct value *entries;
  struct strings risks, unused_logins;
};

/* Where one secret may go. */
struct route {
  struct strings hosts, headers;
  const char *obstacle; /* why it has to enter instead; or NULL */
  bool leads_nowhere;   /* that is only for want of a host, which is no reason to open what is sealed */
};

static const struct value *users_entry(const struct policy *policy, const char *name) {
  return value_get(policy_value(policy, KEY_CREDENTIALS), name);
}

static bool is_switched_off(const struct policy *policy, const char *name) {
  const struct value *entry = users_entry(policy, name);
  return entry && entry->type == VALUE_BOOLEAN && !entry->boolean;
}

static const char *users_directory(struct host *host, const struct agent *agent) {
  return agent->directory ? plan_expand(host, agent->directory, &(struct failure){0}) : NULL;
}

static void read_users_files(const struct trust *trust, const struct agent *agent, struct endpoints *endpoints,
                             struct tokens *tokens) {
  struct arena *arena = trust->host->arena;
  const struct agent_kind *kind = endpoints->kind;
  const char *directory = users_directory(trust->host, agent);
  words_each(entry, kind && directory ? kind->settings : NULL) {
    struct strings names = user_config_names(trust->host, directory, *entry);
    list_each(name, &names) {
      const char *path = path_simplify(arena, path_join(arena, directory, *name)), *text = trusted_text(trust, path);
      endpoints_add_file(endpoints, path, text);
      /* One that does not parse is reported when it is copied. opencode's three become one. */
      (void)tokens_find(arena, kind, kind_is(kind, "opencode") ? "opencode.json" : *name, path, text, tokens);
    }
  }
}

/* The words of a command that needs no shell and nothing that a sandbox can write; or none. */
static struct strings helper_words(const struct trust *trust, const char *line) {
  struct strings words = line_words(trust->host->arena, line);
  bool plain = words.count > 0 && !strpbrk(line, "\n;|&()<>`\\*?") && !strchr(words.items[0], '=') &&
               !text_equal(words.items[0], "echo") && !text_equal(words.items[0], "printenv");
  list_each(word, &words) {
    const char *path = word_as_path(trust->host, *word);
    bool is_relative = (word == words.items && strchr(*word, '/')) ||
                       text_fits_any(*word, WORDS("./*", "../*", ".*/*", "*.sh", "*.py", "*.js", "*.ts", "*.rb"), 0);
    plain &=
        path ? trusted_node(trust, path) != NULL : !is_relative && !strchr(*word, '$') && !starts_with_token(*word);
    *word = path ? path : *word;
  }
  return plain ? words : (struct strings){0};
}

static const char *helper_setting(const struct trust *trust, const struct agent *agent) {
  struct arena *arena = trust->host->arena;
  const char *directory = kind_is(agent_kind(agent), "claude") ? users_directory(trust->host, agent) : NULL;
  const char *text = directory ? trusted_text(trust, path_join(arena, directory, "settings.json")) : "";
  return strstr(text, "apiKeyHelper") ? value_get_string(settings_parse(arena, "settings.json", text), "apiKeyHelper")
                                      : NULL;
}

static void add_all(struct arena *arena, struct strings *list, const char *const *words) {
  words_each(word, words) {
    strings_add_once(arena, list, *word);
  }
}

static void add_provider(struct arena *arena, struct route *route, const struct provider *provider) {
  add_all(arena, &route->hosts, provider ? provider->hosts : NULL);
  add_all(arena, &route->headers, provider ? provider->headers : NULL);
}

static void add_endpoint(struct arena *arena, struct route *route, const struct endpoint *endpoint) {
  struct destination to;
  const char *header = endpoint->header;
  const char *obstacle = endpoint->url ? endpoint_locate(arena, endpoint, &to) : NULL;
  if (obstacle) {
    route->obstacle = obstacle;
  } else if (endpoint->url) {
    strings_add_once(arena, &route->hosts,
                     to.port == HTTPS_PORT && *to.name ? text_copy(arena, to.name) : destination_text(arena, &to));
    add_all(arena, &route->headers, usual_headers);
  } else {
    add_provider(arena, route, endpoint->provider ? provider_named(endpoint->provider) : NULL);
  }
  add_all(arena, &route->headers, WORDS(header && *header && !header[strspn(header, WORD)] ? header : NULL));
}

static bool is_anothers_host(const struct provider *own, const char *host) {
  bool found = false;
  for (const struct provider *provider = providers; provider->names; provider++) {
    found |= own && provider != own && words_contain(provider->hosts, host);
  }
  return found;
}

/* What sandbox.agents says. For a built-in agent that is about the keys that we do not know. */
static void add_definition(const struct admit *self, struct route *route, const struct provider *provider) {
  const struct agent *agent = &self->admission->agent, *builtin = agent_builtin(agent->name);
  const char *source = text_format(self->arena, "agents.%s.hosts", agent->name);
  words_each(host, builtin && provider ? NULL : agent->hosts) {
    if (!(builtin && words_contain(builtin->hosts, *host)) && !is_anothers_host(provider, *host)) {
      add_endpoint(self->arena, route, &(struct endpoint){.url = *host, .source = source});
    }
  }
  words_each(name, builtin && provider ? NULL : agent->urls) {
    const char *url = agent_variable(self->endpoints.host, self->policy, *name);
    if (url && !(builtin && words_contain(builtin->urls, *name))) {
      add_endpoint(self->arena, route, &(struct endpoint){.url = url, .source = *name});
    }
  }
}

/* The user's own word on a credential stands. */
static void settle(const struct admit *self, const char *name, struct route *route) {
  if (is_switched_off(self->policy, name)) {
    route->obstacle = text_format(self->arena, "policy.credentials.%s is false", name);
  } else if (self->admission->in_image) {
    route->obstacle = "a container has no proxy";
  } else if (value_get(users_entry(self->policy, name), "hosts")) {
    route->obstacle = NULL;
    add_all(self->arena, &route->headers, route->headers.count > 0 ? NULL : usual_headers);
  } else if (self->endpoints.obstacle) {
    route->obstacle = self->endpoints.obstacle;
  } else if (!route->obstacle && route->hosts.count == 0) {
    route->leads_nowhere = true;
    route->obstacle =
        text_format(self->arena, "its hosts are not known; name them in policy.credentials.%s.hosts", name);
  }
}

static const char *clients_obstacle(const struct admit *self, const char *key, const struct provider *provider) {
  const char *value = key ? agent_variable(self->endpoints.host, self->policy, key) : NULL;
  if (kind_is(self->endpoints.kind, "aider") && provider == provider_named("google")) {
    return "aider puts it in the URL";
  }
  if (value && text_equal(key, "CODEX_ACCESS_TOKEN") && text_after(value, "eyJ")) {
    return "Codex signs with the private key that it holds";
  }
  return key && text_equal(key, "AIDER_API_KEY") ? "it names a provider too; use that provider's own variable" : NULL;
}

static struct route route_of_key(const struct admit *self, const char *name, const char *key) {
  const struct provider *provider = provider_of_key(key);
  struct route route = {.obstacle = clients_obstacle(self, key, provider)};
  add_provider(self->arena, &route, provider);
  add_all(self->arena, &route.hosts,
          provider && words_contain(provider->login_keys, key) ? provider->login_hosts : NULL);
  list_each(endpoint, &self->endpoints) {
    if (endpoint_takes_key(endpoint, key)) {
      add_endpoint(self->arena, &route, endpoint);
    }
  }
  add_definition(self, &route, provider);
  settle(self, name, &route);
  return route;
}

static struct value *add_entry(struct admit *self, const char *name, const struct route *route) {
  struct value *entry = value_map(self->arena);
  value_set(self->arena, entry, "hosts", value_from_strings(self->arena, route->hosts.items));
  value_set(self->arena, entry, "header", value_from_strings(self->arena, route->headers.items));
  value_set(self->arena, self->entries, name, entry);
  return entry;
}

static void add_risk(struct admit *self, const char *what, const char *obstacle) {
  const char *text = text_format(self->arena, "The agent's commands can read %s: %s.", what, obstacle);
  strings_add_once(self->arena, &self->risks, text_inert(self->arena, text, strlen(text)));
}

/* As GH_TOKEN is of github. */
static bool belongs_to_another(const struct admit *self, const char *key) {
  list_each(entry, policy_value(self->policy, KEY_CREDENTIALS)) {
    struct credential credential;
    if (!text_equal(entry->key, key) && !is_switched_off(self->policy, entry->key) &&
        credential_read(self->arena, entry->key, entry->value, &credential, &(struct failure){0}) &&
        strings_contain(&credential.variables, key)) {
      return true;
    }
  }
  return false;
}

static void add_keys(struct admit *self) {
  struct strings keys = {0};
  struct value *entering = value_map(self->arena); /* variables, by what they hold */
  add_all(self->arena, &keys, self->admission->agent.keys);
  list_each(endpoint, &self->endpoints) {
    const char *key = endpoint->key;
    add_all(self->arena, &keys, WORDS(key && *key && variable_is_let_in(self->policy, key) ? key : NULL));
  }
  list_each(key, &keys) {
    const char *value = agent_variable(self->endpoints.host, self->policy, *key);
    if (value && route_of_key(self, *key, *key).obstacle) {
      value_set_string(self->arena, entering, value, *key);
    }
  }
  list_each(key, &keys) {
    const char *value = agent_variable(self->endpoints.host, self->policy, *key);
    if ((!value && !users_entry(self->policy, *key)) || (*key)[strspn(*key, LETTERS_AND_DIGITS "_")] ||
        belongs_to_another(self, *key)) {
      continue;
    }
    struct route route = route_of_key(self, *key, *key);
    /* A variable that holds the value of a credential would be removed. */
    const char *twin = value && token_is_distinctive(value) ? value_get_string(entering, value) : NULL;
    if (twin && !route.obstacle && !users_entry(self->policy, *key)) {
      route.obstacle = text_format(self->arena, "%s is the same", twin);
    }
    if (!route.obstacle) {
      add_entry(self, *key, &route);
    } else if (value && !(self->policy->floor && environment_blocks(self->policy->floor, *key))) {
      add_risk(self, *key, route.obstacle);
    }
  }
}

static void add_helper(struct admit *self, const struct trust *trust) {
  const char *line = helper_setting(trust, &self->admission->agent);
  struct route route = route_of_key(self, HELPER_VARIABLE, "ANTHROPIC_API_KEY");
  if (self->admission->key_helper) {
    value_set(self->arena, add_entry(self, HELPER_VARIABLE, &route), "command",
              value_from_strings(self->arena, helper_words(trust, line).items));
  } else if (line && (!text_after(line, "echo ") || strpbrk(line, "(`|;&"))) {
    add_risk(self, "what its apiKeyHelper prints",
             route.obstacle ? route.obstacle
                            : "only a program of yours that needs no shell and no file of the project is run outside");
  }
}

/* Sealed tokens depend on it, so it can never change. */
static const char *login_name(const struct admit *self, const char *provider) {
  const char *const *logins = self->endpoints.kind->logins, *agent = self->admission->agent.name;
  return !logins[1] && text_equal(logins[0], provider) ? text_format(self->arena, "%s-login", agent)
                                                       : text_format(self->arena, "%s-%.60s-login", agent, provider);
}

static struct route route_of_login(const struct admit *self, const char *login) {
  bool is_apart = kind_is(self->endpoints.kind, "claude") && text_equal(login, SETTINGS_LOGIN);
  const char *provider_name = is_apart ? "anthropic" : login;
  const struct provider *provider = provider_named(provider_name);
  struct route route = {.obstacle = clients_obstacle(self, NULL, provider)};
  static const char google_key_file[] = "GOOGLE_APPLICATION_CREDENTIALS";
  add_provider(self->arena, &route, provider);
  if (provider && words_contain(self->endpoints.kind->logins, provider_name)) {
    add_all(self->arena, &route.hosts, provider->login_hosts);
  }
  /* A gateway or a local model with a token of its own has no use for the subscription. */
  bool stays_home = self->endpoints.outranks_login && text_equal(login, "anthropic");
  list_each(endpoint, &self->endpoints) {
    if (!stays_home && endpoint->provider && text_equal(endpoint->provider, provider_name)) {
      add_endpoint(self->arena, &route, endpoint);
    }
  }
  if (kind_is(self->endpoints.kind, "gemini") && agent_variable(self->endpoints.host, self->policy, google_key_file) &&
      variable_is_let_in(self->policy, google_key_file)) {
    route.obstacle = "the tokens for GOOGLE_APPLICATION_CREDENTIALS come from the same place, and go to any service";
  }
  settle(self, login_name(self, login), &route);
  return route;
}

static void add_logins(struct admit *self) {
  const struct agent_kind *kind = self->endpoints.kind;
  struct value *logins = value_map(self->arena);
  struct strings wanted = {0}, stored = {0};
  add_all(self->arena, &wanted, kind->logins);
  list_each(token, &self->tokens) {
    const char *what = text_format(self->arena, "what %s holds for %.60s", token->file, token->provider);
    struct route route = route_of_login(self, token->login);
    if (token->provider[strspn(token->provider, WORD)] ||
        (token->renewed && !words_contain(kind->logins, token->provider))) {
      add_risk(self, what, "that kind of login is not known");
      continue;
    }
    if (route.obstacle && !(route.leads_nowhere && strstr(token->text, SEALED_MARK))) {
      add_risk(self, what, route.obstacle);
    }
    strings_add_once(self->arena, &wanted, token->login);
    strings_add_once(self->arena, &stored, token->login);
  }
  list_each(provider, &wanted) {
    const char *name = login_name(self, *provider);
    struct route route = route_of_login(self, *provider);
    const char *const *urls = words_contain(kind->logins, *provider) ? provider_named(*provider)->token_urls : NULL;
    value_set_string(self->arena, logins, *provider, route.leads_nowhere ? NULL : name);
    if (!route.obstacle) {
      value_set(self->arena, add_entry(self, name, &route), "token_urls", value_from_strings(self->arena, urls));
    }
    strings_add(self->arena, &self->unused_logins, strings_contain(&stored, *provider) ? NULL : name);
  }
  self->admission->logins = logins;
}

static void find_stored_tokens(struct admit *self) {
  cleanup_fd int state = open(self->admission->state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  struct secret_files files = secret_files_read(self->arena, self->endpoints.kind, state);
  list_each(file, &files) { /* sealing reports one that does not parse */
    (void)tokens_find(self->arena, self->endpoints.kind, file->format, file->format, file->text, &self->tokens);
    if (kind_is(self->endpoints.kind, "codex") && text_equal(file->name, "auth.json")) {
      endpoints_add_stored_region(&self->endpoints, file->text);
    }
  }
  if (kind_is(self->endpoints.kind, "gemini") &&
      faccessat(state, ".gemini/gemini-credentials.json", F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
    add_risk(self, "a key that was typed into Gemini", "they can undo its encryption; set GEMINI_API_KEY instead");
  }
}

static struct admit survey(const struct trust *trust, const struct policy *policy, struct admission *admission) {
  struct arena *arena = trust->host->arena;
  struct admit self = {
      arena, policy, admission, {trust->host, policy, agent_kind(&admission->agent)}, .entries = value_map(arena)};
  endpoints_add_variables(&self.endpoints);
  read_users_files(trust, &admission->agent, &self.endpoints, &self.tokens);
  return self;
}

const char *credentials_key_helper(const struct trust *trust, const struct layers *layers,
                                   struct admission *admission) {
  const char *line = helper_setting(trust, &admission->agent);
  if (!line || helper_words(trust, line).count == 0) {
    return NULL;
  }
  struct admit self = survey(trust, policy_merge(trust->host->arena, layers), admission);
  return route_of_key(&self, HELPER_VARIABLE, "ANTHROPIC_API_KEY").obstacle ? NULL : line;
}

const struct value *credentials_admit(const struct trust *trust, const struct policy *policy,
                                      struct admission *admission) {
  struct admit self = survey(trust, policy, admission);
  admission->has_key_in_settings = self.tokens.count > 0 || admission->key_helper;
  add_keys(&self);
  add_helper(&self, trust);
  if (self.endpoints.kind && admission->in_image) {
    add_risk(&self, "its login", "a container has no proxy");
  } else if (self.endpoints.kind) {
    find_stored_tokens(&self);
    add_logins(&self);
  }
  trust->host->agent_risks = self.risks;
  trust->host->unused_logins = self.unused_logins;
  return self.entries;
}

#include "feature/agent/credentials/endpoints.h"

#include "feature/agent/credentials/tokens.h"
#include "plan/environment.h"
#include "policy/url.h"
#include "redact/judge.h"

bool variable_is_let_in(const struct policy *policy, const char *name) {
  return value_get(policy_value(policy, KEY_ENV_SET), name)
             ? !(policy->floor && environment_blocks(policy->floor, name))
             : !environment_blocks(policy, name);
}

static void add(struct endpoints *self, struct endpoint endpoint) {
  list_push(self->host->arena, self, endpoint);
}

static void add_url(struct endpoints *self, const char *provider, const char *url, const char *source) {
  if (url && *url) {
    add(self, (struct endpoint){provider, .url = url, .source = source});
  }
}

/* `name` is that of a region or a resource. */
static void add_named(struct endpoints *self, const struct provider *provider, const char *name, const char *source) {
  words_each(pattern, provider && name && *name && !name[strspn(name, WORD)] ? provider->named_hosts : NULL) {
    const char *mark = strstr(*pattern, "{}");
    add_url(self, provider->names[0],
            text_format(self->host->arena, "https://%.*s%s%s", (int)(mark - *pattern), *pattern, name, mark + 2),
            source);
  }
}

/* From a file's table of variables; or without one, from the environment. */
static const char *variable_in(const struct endpoints *self, const struct value *table, const char *name) {
  return table ? value_get_string(table, name) : agent_variable(self->host, self->policy, name);
}

static void add_variable(struct endpoints *self, const struct value *table, const char *path, const char *provider,
                         const char *name) {
  add_url(self, provider, variable_in(self, table, name), path ? path : name);
}

static void add_variables(struct endpoints *self, const struct value *table, const char *path) {
  struct arena *arena = self->host->arena;
  for (const struct url_variable *row = url_variables; row->name; row++) {
    if (!row->kinds || !self->kind || words_contain(row->kinds, self->kind->name)) {
      add_variable(self, table, path, row->provider, row->name);
    }
  }
  for (const struct provider *provider = providers; provider->names; provider++) {
    words_each(name, provider->naming) {
      add_named(self, provider, variable_in(self, table, *name), path ? path : *name);
    }
    words_each(key, !self->kind || kind_is(self->kind, "aider") ? provider->keys : NULL) {
      if (text_ends_with(*key, "_API_KEY")) {
        add_variable(self, table, path, provider->names[0],
                     text_format(arena, "%.*sBASE", (int)(strlen(*key) - strlen("KEY")), *key));
      }
    }
  }
  const char *token = kind_is(self->kind, "claude") ? variable_in(self, table, "ANTHROPIC_AUTH_TOKEN") : NULL;
  self->outranks_login |= token && *token && variable_is_let_in(self->policy, "ANTHROPIC_AUTH_TOKEN");
  if (kind_is(self->kind, "claude") && variable_in(self, table, "CLAUDE_CODE_CLIENT_CERT")) {
    self->obstacle = "the proxy cannot show the certificate in CLAUDE_CODE_CLIENT_CERT";
  }
  words_each(name, WORDS("HTTPS_PROXY", "https_proxy", "NODE_EXTRA_CA_CERTS")) {
    if (kind_is(self->kind, "claude") && value_get(table, *name)) {
      self->obstacle =
          text_format(arena, "%s sets %s in place of the sandbox's; set it in your shell instead", path, *name);
    }
  }
}

void endpoints_add_variables(struct endpoints *self) {
  add_variables(self, NULL, NULL);
}

static void add_codex(struct endpoints *self, const struct value *settings, const char *path) {
  words_each(key, WORDS("openai_base_url", "chatgpt_base_url")) {
    add_url(self, "openai", value_get_string(settings, *key), path);
  }
  list_each(member, value_get_items(settings, "model_providers")) {
    const struct value *table = member->value;
    const char *name = provider_name(member->key ? member->key : ""), *key = value_get_string(table, "env_key");
    const char *url = value_get_string(table, "base_url");
    add_named(self, provider_named(name), value_get_string(value_get(table, "aws"), "region"), path);
    add(self,
        (struct endpoint){value_get_boolean(table, "requires_openai_auth") ? "openai" : name, key, NULL, url, path});
    list_each(header, value_get_items(table, "env_http_headers")) {
      if (header->value->type == VALUE_STRING && name_is_secret(self->host->arena, header->value->string)) {
        add(self, (struct endpoint){name, header->value->string, header->key, url, path});
      }
    }
  }
}

/* The variable that a setting takes its value from, or "". opencode writes {env:NAME}, and pi NAME or $NAME. */
static const char *variable_named_by(const struct endpoints *self, const char *text) {
  const char *start = strstr(text, "{env:");
  if (!kind_is(self->kind, "opencode")) {
    start = strchr(text, '$') ? strchr(text, '$') : text;
    start += strspn(start, "${");
  } else {
    start = start ? start + strlen("{env:") : "";
  }
  size_t length = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return !start[length] || start[length] == '}' ? text_slice(self->host->arena, start, length) : "";
}

static const char *expanded(const struct endpoints *self, const char *text) {
  const char *start = text ? strstr(text, "{env:") : NULL, *end = start ? strchr(start, '}') : NULL;
  const char *value = end ? agent_variable(self->host, self->policy, variable_named_by(self, start)) : NULL;
  return end ? text_format(self->host->arena, "%.*s%s%s", (int)(start - text), text, value ? value : "", end + 1)
             : text;
}

/* `options` has the provider's key and headers. */
static void add_provider(struct endpoints *self, const char *name, const struct value *options, const char *url,
                         const char *path) {
  const char *key = value_get_string(options, "apiKey");
  url = expanded(self, url);
  url = url && *url ? url : NULL;
  add(self, (struct endpoint){name, key ? variable_named_by(self, key) : NULL, NULL, url, path});
  list_each(header, value_get_items(options, "headers")) {
    const char *variable = variable_named_by(self, header->value->type == VALUE_STRING ? header->value->string : "");
    if (name_is_secret(self->host->arena, variable)) {
      add(self, (struct endpoint){name, variable, header->key, url, path});
    }
  }
}

static void add_opencode(struct endpoints *self, const struct value *settings, const char *path) {
  list_each(member, value_get_items(settings, "provider")) {
    const struct value *options = value_get(member->value, "options");
    const char *name = provider_name(member->key ? member->key : ""), *url = value_get_string(member->value, "api");
    words_each(key, WORDS("baseURL", "endpoint")) {
      url = value_get_string(options, *key) ? value_get_string(options, *key) : url;
    }
    add_provider(self, name, options, url, path);
    words_each(key, WORDS("region", "resourceName")) {
      add_named(self, provider_named(name), expanded(self, value_get_string(options, *key)), path);
    }
    list_each(variable, value_get_items(member->value, "env")) {
      add(self, (struct endpoint){name, variable->value->string ? variable->value->string : "", NULL,
                                  expanded(self, url), path});
    }
  }
}

static void add_pi(struct endpoints *self, const struct value *settings, const char *path) {
  list_each(member, value_get_items(settings, "providers")) {
    const char *name = provider_name(member->key ? member->key : "");
    add_provider(self, name, member->value, value_get_string(member->value, "baseUrl"), path);
    list_each(model, value_get_items(member->value, "models")) {
      add_provider(self, name, member->value, value_get_string(model->value, "baseUrl"), path);
    }
  }
}

void endpoints_add_file(struct endpoints *self, const char *path, const char *text) {
  bool may_name_one = kind_is(self->kind, "codex")    ? text_has_any(text, WORDS("model_providers", "_base_url"))
                      : kind_is(self->kind, "claude") ? strstr(text, "\"env\"") != NULL
                                                      : *text != '\0';
  const struct value *settings = may_name_one ? settings_parse(self->host->arena, path, text) : NULL;
  if (kind_is(self->kind, "codex")) {
    add_codex(self, settings, path);
  } else if (kind_is(self->kind, "opencode")) {
    add_opencode(self, settings, path);
  } else if (kind_is(self->kind, "pi")) {
    add_pi(self, settings, path);
  } else if (value_get(settings, "env")) {
    add_variables(self, value_get(settings, "env"), path);
  }
}

void endpoints_add_stored_region(struct endpoints *self, const char *text) {
  static const char field[] = "bedrock_api_key";
  const struct value *stored = strstr(text, field) ? settings_parse(self->host->arena, "auth.json", text) : NULL;
  const char *region = value_get_string(value_get(stored, field), "region");
  if (region && strlen(region) < sizeof "us-gov-northeast-10" &&
      !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] &&
      text_fits_any(region, WORDS("[a-z][a-z]-*-[0-9]"), 0)) {
    add_named(self, provider_named("bedrock"), region, "auth.json");
  }
}

bool endpoint_takes_key(const struct endpoint *endpoint, const char *variable) {
  const struct provider *provider = provider_of_key(variable);
  return endpoint->key ? text_equal(endpoint->key, variable)
                       : provider && endpoint->provider && text_equal(provider->names[0], endpoint->provider);
}

const char *endpoint_locate(struct arena *arena, const struct endpoint *endpoint, struct destination *to) {
  struct url url;
  if (!url_parse(arena, endpoint->url, &url) || strchr(url.to.name, '*')) {
    return text_format(arena, "%s has an address that cannot be read", endpoint->source);
  }
  *to = url.to;
  to->port = to->port ? to->port : HTTPS_PORT;
  const char *place = destination_text(arena, to);
  if (destination_is_loopback(to)) {
    return text_format(arena, "%s names %s, on this machine", endpoint->source, place);
  }
  return text_equal(url.scheme, "https") || (!*url.scheme && to->port != HTTP_PORT)
             ? NULL
             : text_format(arena, "%s names %s without HTTPS", endpoint->source, place);
}

#include "feature/agent/credentials/sealing.h"

#include "base/path.h"
#include "feature/agent/config/state_file.h"
#include "feature/agent/config/user_config.h"
#include "feature/agent/credentials/endpoints.h"
#include "feature/agent/credentials/tokens.h"
#include "host/credential_key.h"
#include "os/descriptor.h"
#include "plan/environment.h"
#include "policy/placeholder.h"
#include "redact/judge.h"

enum { APPROVED_LENGTH = 20, LARGEST_SETTINGS = 1 << 20 };

struct swap {
  const char *from, *to;
  const char *login; /* NULL for a text that is no token */
  bool from_state;   /* so the agent chose it, and it must not rewrite the user's settings or our rules */
};

struct sealing {
  struct agent_config *config;
  struct plan *plan;
  struct arena *arena;
  const struct agent_kind *kind;
  struct tokens tokens; /* the user's, and then the state's */
  size_t users_tokens;
  LIST(struct swap) swaps;
};

static const struct credential *credential_named(const struct plan *plan, const char *name) {
  list_each(credential, &plan->credentials) {
    if (name && text_equal(credential->name, name)) {
      return credential;
    }
  }
  return NULL;
}

/* NULL for a token that we leave as it is. */
static const char *login_of(const struct sealing *self, const struct token *token) {
  return token->renewed && !words_contain(self->kind->logins, token->provider)
             ? NULL
             : value_get_string(self->config->admission->logins, token->login);
}

/* The same key may also be set for a provider that needs the real one. */
static bool is_needed_inside(const struct sealing *self, const char *text) {
  list_each(token, &self->tokens) {
    if (text_equal(token->text, text) && !credential_named(self->plan, login_of(self, token))) {
      return true;
    }
  }
  return false;
}

static const struct swap *swap_for(const struct sealing *self, const struct token *token) {
  list_each(swap, &self->swaps) {
    if (swap->login && text_equal(swap->login, token->login) && text_equal(swap->from, token->text)) {
      return swap;
    }
  }
  return NULL;
}

static const char *quoted_end(struct arena *arena, const char *key) {
  return text_format(arena, "\"%s\"", key + (strlen(key) > APPROVED_LENGTH ? strlen(key) - APPROVED_LENGTH : 0));
}

/* Claude remembers by its end which key the user has approved. */
static void carry_approval(struct sealing *self, const char *from, const char *to, bool from_state) {
  if (kind_is(self->kind, "claude")) {
    list_push(self->arena, &self->swaps,
              (struct swap){quoted_end(self->arena, from), quoted_end(self->arena, to), NULL, from_state});
  }
}

static bool convert_tokens(struct sealing *self) {
  struct host *host = self->plan->host;
  list_each(token, &self->tokens) {
    const char *login = login_of(self, token), *to = NULL;
    bool is_sealed = strstr(token->text, SEALED_MARK) != NULL;
    if (!login || swap_for(self, token)) {
      continue;
    }
    if (is_sealed && !credential_named(self->plan, login)) { /* one that cannot be opened was no use before either */
      to = credential_unseal(host, login, token->text, &(struct failure){0});
    } else if (!is_sealed && !is_needed_inside(self, token->text) &&
               !(to = credential_seal(host, login, token->text, self->config->why))) {
      return false;
    }
    if (to) {
      bool from_state = token >= self->tokens.items + self->users_tokens;
      list_push(self->arena, &self->swaps, (struct swap){token->text, to, token->login, from_state});
      carry_approval(self, token->text, to, from_state);
    }
  }
  return true;
}

/* The credential that keeps a variable outside; or NULL. */
static const struct credential *holder_of(const struct plan *plan, const char *name, const char *value) {
  const struct credential *twin = NULL;
  list_each(credential, &plan->credentials) {
    if (strings_contain(&credential->variables, name)) {
      return credential;
    }
    const char *held = environment_credential(plan, credential);
    twin = held && text_equal(held, value) ? credential : twin;
  }
  return twin;
}

/* The end of the real key is written only if the whole of it enters. */
static bool convert_approval(struct sealing *self) {
  static const char name[] = "ANTHROPIC_API_KEY";
  const char *key = kind_is(self->kind, "claude") ? environment_secret(self->plan, name) : NULL;
  if (!key) {
    return true;
  }
  const struct credential *holder = holder_of(self->plan, name, key);
  const char *placeholder =
      credential_placeholder(self->plan->host, holder ? holder->name : name, key, self->config->why);
  if (placeholder) {
    bool enters = !holder && variable_is_let_in(self->plan->policy, name);
    carry_approval(self, enters ? placeholder : key, enters ? key : placeholder, false);
  }
  return placeholder != NULL;
}

/* The proxy sets them, where there is one. Without it an agent still wants some key for a model on this machine. */
static bool add_placeholders(struct agent_config *config) {
  struct plan *plan = config->plan;
  words_each(name,
             network_has_proxy(plan->net.mode) || plan->net.proxy_on_host ? NULL : config->admission->agent.keys) {
    const char *key = credential_named(plan, *name) ? environment_secret(plan, *name) : NULL;
    const char *placeholder = key ? credential_placeholder(plan->host, *name, key, config->why) : NULL;
    if (key && !placeholder) {
      return false;
    }
    strings_add(plan->arena, &plan->variables, key ? text_format(plan->arena, "%s=%s", *name, placeholder) : NULL);
  }
  return true;
}

/* Whole words only. The two buffers take turns, since a large file may have many tokens. */
static void replace(struct buffer *text, struct buffer *spare, const struct swap *swap, bool all) {
  const char *start = buffer_text(text), *rest = start;
  spare->length = 0;
  for (const char *at = start; (all || rest == start) && (at = strstr(at, swap->from));) {
    const char *end = at + strlen(swap->from);
    if ((at == start || !strchr(WORD, at[-1])) && !strspn(end, WORD ".")) {
      buffer_append(spare, rest, (size_t)(at - rest));
      buffer_add(spare, swap->to);
      rest = end;
    }
    at = end;
  }
  if (rest != start) {
    struct buffer old = *text;
    buffer_add(spare, rest);
    *text = *spare;
    *spare = old;
  }
}

static void warn(struct sealing *self, const char *text) {
  strings_add_once(self->arena, &self->config->warnings, text);
}

/* As text, so that the rest of the file stays as it is. Its own tokens come first, in their order, since two providers
 * may have the same key. */
static const char *converted(struct sealing *self, const struct secret_file *file, bool in_state) {
  struct buffer text = {.arena = self->arena}, spare = text;
  buffer_add(&text, self->swaps.count > 0 ? file->text : "");
  list_each(token, &self->tokens) {
    const struct swap *swap = token->file == file->name ? swap_for(self, token) : NULL;
    if (swap && !strstr(file->text, swap->from)) {
      warn(self, text_format(self->arena, "%s has a token that is written with escapes, which was left as it is",
                             file->name));
    }
    if (swap) {
      replace(&text, &spare, swap, false);
    }
  }
  list_each(swap, &self->swaps) {
    if (in_state || !swap->from_state) {
      replace(&text, &spare, swap, true);
    }
  }
  return spare.bytes ? buffer_text(&text) : file->text;
}

/* A run that is under way may have renewed its login meanwhile, and then has the last word. */
static bool store(struct sealing *self, int state, const struct secret_file *file) {
  const char *text = converted(self, file, true);
  if (text == file->text) {
    return true;
  }
  cleanup_fd int parent = state_open_parent(self->arena, state, file->name);
  const char *now = state_read(self->arena, parent, file->name);
  return !now || !text_equal(now, file->text) || state_write(parent, file->name, text, true) ||
         fail_errno(self->config->why, "cannot update %s/%s", self->config->admission->state, file->name);
}

static bool find(struct sealing *self, const struct secret_file *file) {
  return tokens_find(self->arena, self->kind, file->format, file->name, file->text, &self->tokens);
}

static bool is_sent_there(const struct sealing *self, const struct credential *credential,
                          const struct endpoint *endpoint) {
  list_each(token, &self->tokens) {
    const char *login = login_of(self, token);
    if (login && text_equal(login, credential->name) && endpoint->provider &&
        text_equal(endpoint->provider, token->provider)) {
      return true;
    }
  }
  return endpoint_takes_key(endpoint, credential->name);
}

/* The agent would only report that its key is wrong. */
static void check_addresses(struct sealing *self, int state) {
  struct plan *plan = self->plan;
  struct endpoints endpoints = {plan->host, plan->policy, self->kind};
  words_each(name, self->kind->project) {
    const char *path = path_join(self->arena, plan->workspace->path, *name);
    bool in_sight = access_reaches_host(plan_judge(plan, path).access);
    endpoints_add_file(&endpoints, path, in_sight ? file_text(self->arena, path, LARGEST_SETTINGS, "") : "");
  }
  words_each(name, self->kind->settings) {
    const struct generated_file *file = config_file(self->config, *name);
    const char *text = file ? state_read(self->arena, state, *name) : NULL;
    const char *last = value_get_string(self->config->last, *name);
    if (text && !text_equal(text, file->text) && !(last && text_equal(text, last))) {
      endpoints_add_file(&endpoints, path_join(self->arena, self->config->admission->state, *name), text);
    }
  }
  list_each(endpoint, &endpoints) {
    struct destination to = {0};
    bool usable = endpoint->url && !endpoint_locate(self->arena, endpoint, &to);
    list_each(credential, &plan->credentials) {
      if (to.port && is_sent_there(self, credential, endpoint) && !(usable && credential_serves(credential, &to))) {
        warn(self,
             text_format(self->arena,
                         "%s will not work at %s, since only %s names that host. Name it in your own settings for "
                         "%s, or set policy.credentials.%s = false",
                         credential->name, destination_text(self->arena, &to), endpoint->source,
                         self->config->admission->agent.name, credential->name));
      }
    }
  }
}

/* aider reads its settings where they are, so a copy takes their place there. The text is NULL for any other agent. */
static struct secret_file settings_in_sight(const struct sealing *self) {
  struct secret_file file = {NULL, self->kind->settings ? self->kind->settings[0] : ""};
  if (text_after(file.format, "../") && self->config->originals) {
    const char *path = path_simplify(self->arena, path_join(self->arena, self->config->originals, file.format));
    struct verdict verdict = plan_judge(self->plan, path);
    file.name = verdict.path;
    file.text = verdict.access == ACCESS_READ ? file_text(self->arena, file.name, LARGEST_SETTINGS, NULL) : NULL;
  }
  return file;
}

bool sealing_update(struct agent_config *config, int state) {
  struct plan *plan = config->plan;
  struct sealing self = {config, plan, plan->arena, agent_kind(&config->admission->agent)};
  if (config->admission->in_image) {
    return true;
  }
  if (!add_placeholders(config)) {
    return false;
  }
  if (!self.kind) {
    return true;
  }
  struct secret_file shown = settings_in_sight(&self);
  (void)(shown.text && find(&self, &shown));
  list_each(file, &config->files) { /* we have written these, so they parse */
    (void)find(&self, &(struct secret_file){file->name, file->name, file->text});
  }
  self.users_tokens = self.tokens.count;
  struct secret_files files = secret_files_read(self.arena, self.kind, state);
  list_each(file, &files) {
    if (!find(&self, file) && !config_file(config, file->name) && !strstr(file->text, SEALED_MARK)) {
      warn(&self,
           text_format(self.arena, "%s/%s does not parse, so a token in it cannot be sealed; correct or remove it",
                       config->admission->state, file->name));
    }
  }
  if (!convert_tokens(&self) || !convert_approval(&self)) {
    return false;
  }
  const char *text = shown.text ? converted(&self, &shown, false) : NULL;
  if (text != shown.text) {
    list_push(self.arena, &plan->substitutes, (struct substitute){shown.name, text});
  }
  list_each(file, &config->files) {
    file->text = converted(&self, &(struct secret_file){file->name, file->name, file->text}, false);
  }
  list_each(file, &files) {
    if (!store(&self, state, file)) {
      return false;
    }
  }
  check_addresses(&self, state);
  return true;
}

#include "redact/judge.h"

#include <ctype.h>
#include <strings.h>

enum { SHORTEST_TOKEN = 20, SHORTEST_PATH_TOKEN = 8 };

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define WORD LETTERS_AND_DIGITS "_-"

/* Names are compared in lower case, without their punctuation. */
static const char *const secret_parts[] = {"password", "passwd",     "passphrase",    "secret",     "token",
                                           "apikey",   "accesskey",  "privatekey",    "authident",  "keystore",
                                           "keyfile",  "clientcert", "clientsslcert", "signingkey", NULL};
static const char *const secret_endings[] = {"auth",       "auths",       "authorization", "pass",       "pwd",
                                             "credential", "credentials", "creds",         "credsstore", "credhelpers",
                                             "httpbasic",  "httpheaders", "bearer",        NULL};
static const char *const secret_last_words[] = {"key", "pat", "pw", "cred", "otp", NULL};
/* A trust store holds only certificates, and cannot be read without its password. */
static const char *const harmless_parts[] = {"truststore", "bypass", "publickey", "keystoretype", NULL};

static const char *const token_prefixes[] = {"ghp_",  "gho_", "ghu_", "ghs_", "github_pat_", "glpat-", "gldt-", "npm_",
                                             "pypi-", "AKIA", "AKCp", "xox",  "sk-",         "eyJ",    "hf_",   NULL};

static bool has_any(const char *text, const char *const *parts) {
  while (*parts && !strstr(text, *parts)) {
    parts++;
  }
  return *parts;
}

/* Bundler keeps a server's login under its name: BUNDLE_GEMS__EXAMPLE__COM. */
static bool is_bundler_login(const char *name) {
  const char *rest = text_after(name, "BUNDLE_");
  for (const char *const *other = WORDS("BUILD__", "MIRROR__", "LOCAL__", "GEM__", "PATH__"); rest && *other; other++) {
    rest = text_after(rest, *other) ? NULL : rest;
  }
  return rest && strstr(rest, "__");
}

bool name_is_secret(struct arena *arena, const char *name) {
  if (text_after(name, "BUNDLE_") && strstr(name, "__")) {
    return is_bundler_login(name);
  }
  const char *colon = strrchr(name, ':'); /* what precedes it is a scope or a registry */
  name = colon ? colon + 1 : name;
  char *plain = arena_alloc(arena, strlen(name) + 1);
  size_t length = 0, last_word = 0;
  for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
    if (isalnum(*at)) {
      last_word = length > 0 && (!isalnum(at[-1]) || (isupper(*at) && !isupper(at[-1]))) ? length : last_word;
      plain[length++] = (char)tolower(*at);
    }
  }
  bool secret = has_any(plain, secret_parts) || text_index(secret_last_words, plain + last_word) >= 0;
  for (const char *const *ending = secret_endings; *ending; ending++) {
    secret |= text_ends_with(plain, *ending);
  }
  return secret && !has_any(plain, harmless_parts);
}

bool table_holds_names(const char *name) {
  return text_index(WORDS("registries", "repositories", "certificates", "scopes", "source", "sources", "alias",
                          "aliases", "package", "proxies", "exclude-newer-package"),
                    name) >= 0;
}

bool word_is_opaque(const char *word, size_t length) {
  size_t digits = 0, letters = 0, run = 0, longest = 0;
  for (size_t i = 0; i < length; i++) {
    unsigned char each = (unsigned char)word[i];
    if (!isalnum(each) && !strchr("_-+/=", each)) {
      return false;
    }
    digits += isdigit(each) != 0;
    letters += isalpha(each) != 0;
    run = isalnum(each) ? run + 1 : 0;
    longest = run > longest ? run : longest;
  }
  return length >= SHORTEST_TOKEN && *word != '/' && digits > 1 && letters > 0 && longest >= SHORTEST_TOKEN / 2;
}

/* The NAME of ${NAME}, ${env.NAME}, ${NAME?} or ${NAME:-}; or NULL. A password can start with a dollar sign too, so
 * without braces it has to be a name such as $npm_token. */
static const char *variable_referred_to(struct arena *arena, const char *value) {
  const char *braced = text_after(value, "${"), *bare = text_after(value, "$");
  if (!braced) {
    return bare && !bare[strspn(bare, WORD)] && strchr(bare, '_') && name_is_secret(arena, bare) ? bare : NULL;
  }
  const char *name = text_after(braced, "env.") ? braced + strlen("env.") : braced;
  size_t length = strspn(name, LETTERS_AND_DIGITS "_");
  return length > 0 && text_index(WORDS("}", "?}", ":-}", "-}"), name + length) >= 0 ? text_slice(arena, name, length)
                                                                                     : NULL;
}

static bool may_stay(const struct redaction *self, const char *secret) {
  const char *variable = variable_referred_to(self->arena, secret);
  return variable && self->keeps_reference && self->keeps_reference(self->context, variable);
}

static const char *last_within(const char *start, const char *end, char wanted) {
  while (end > start && end[-1] != wanted) {
    end--;
  }
  return end > start ? end - 1 : NULL;
}

/* The @ that ends a login, or NULL. A password may hold a slash, and a path may hold an @. */
static const char *end_of_login(const char *start, const char *end) {
  const char *slash = memchr(start, '/', (size_t)(end - start)), *host_end = slash ? slash : end;
  const char *at = last_within(start, host_end, '@'), *colon = memchr(start, ':', (size_t)(host_end - start));
  bool has_password = colon && *start != '[' && colon + 1 + strspn(colon + 1, "0123456789") < host_end;
  if (!at && has_password) {
    do {
      end = at = last_within(start, end, '@');
    } while (at && at[-1] == '/' && last_within(start, at, '@'));
  }
  return at;
}

/* Over HTTP a user's name alone is often the token. In ssh://git@host it is not. */
static bool is_secret_login(const struct redaction *self, const char *text, const char *start, const char *at) {
  const char *colon = memchr(start, ':', (size_t)(at - start)), *secret = colon ? colon + 1 : start;
  bool ssh = start - text >= 6 && strncasecmp(start - 6, "ssh", 3) == 0;
  return (colon || !ssh) && !may_stay(self, text_slice(self->arena, secret, (size_t)(at - secret)));
}

const char *redact_logins(struct redaction *self, const char *text) {
  struct buffer kept = {.arena = self->arena};
  const char *rest = text;
  for (const char *start = strstr(text, "://"), *next; start; start = next) {
    start += strlen("://");
    next = strstr(start, "://");
    const char *end = start;
    while (*end && end != next && !strchr(" \t\r\n\"", *end)) {
      end++;
    }
    const char *at = end_of_login(start, end);
    if (at && is_secret_login(self, text, start, at)) {
      buffer_append(&kept, rest, (size_t)(start - rest));
      rest = at + 1;
    }
    const char *host = at ? at : start, *path = memchr(host, '/', (size_t)(end - host));
    const char *token = path ? text_after(path, "/t/") : NULL; /* conda's */
    if (token && strspn(token, WORD) >= SHORTEST_PATH_TOKEN) {
      buffer_append(&kept, rest, (size_t)(path - rest));
      rest = token + strspn(token, WORD);
    }
  }
  self->found |= rest != text;
  buffer_add(&kept, rest);
  return buffer_text(&kept);
}

static bool is_known_token(const char *word, size_t length) {
  const char *const *prefix = token_prefixes;
  while (*prefix && !text_after(word, *prefix)) {
    prefix++;
  }
  return *prefix && length >= SHORTEST_TOKEN && strncmp(word, "npm_config_", strlen("npm_config_")) != 0;
}

static bool is_switch(const char *value) {
  return !*value || strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0;
}

/* How much is secret of what follows a word: the value of an option, or what a header has after its scheme. */
static size_t secret_after(const struct redaction *self, const char *word, const char *value) {
  bool option = value[-1] == '=' && name_is_secret(self->arena, word);
  if (!option && (value[-1] != ' ' || text_index(WORDS("Bearer", "Basic"), word) < 0)) {
    return 0;
  }
  const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
  size_t length = closing ? (size_t)(closing + 1 - value) : strcspn(value, " \t\r\n&\"'");
  const char *secret = text_slice(self->arena, value, length);
  return is_switch(secret) || may_stay(self, secret) || (!option && length < SHORTEST_PATH_TOKEN) ? 0 : length;
}

const char *redact_text(struct redaction *self, const char *text) {
  if (strstr(text, "PRIVATE KEY")) {
    self->found = true;
    return "";
  }
  struct buffer kept = {.arena = self->arena};
  for (const char *at = redact_logins(self, text); *at;) {
    size_t length = strspn(at, WORD "."), taken = length + (at[length] != '\0');
    if (is_known_token(at, strspn(at, WORD))) {
      self->found = true;
      at += length;
      continue;
    }
    size_t cut = length > 0 && at[length] ? secret_after(self, text_slice(self->arena, at, length), at + taken) : 0;
    self->found |= cut > 0;
    buffer_append(&kept, at, taken);
    at += taken + cut;
  }
  return buffer_text(&kept);
}

static const char *unquoted(struct arena *arena, const char *value) {
  size_t length = strlen(value);
  bool quoted = length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value;
  return quoted ? text_slice(arena, value + 1, length - 2) : value;
}

const char *redact_value(struct redaction *self, const char *name, const char *value) {
  const char *plain = unquoted(self->arena, text_trimmed(self->arena, value));
  if (is_switch(plain) || may_stay(self, plain)) {
    return value;
  }
  if (name_is_secret(self->arena, name)) {
    self->found = true;
    return NULL;
  }
  const char *at = strrchr(value, '@'); /* a proxy needs no scheme */
  if (at && strcasestr(name, "proxy") && !strstr(value, "://")) {
    self->found = true;
    value = text_format(self->arena, "%.*s%s", (int)strspn(value, " \t\"'"), value, at + 1);
  }
  return redact_text(self, value);
}

bool text_mentions_secret(struct arena *arena, const char *text) {
  struct redaction trial = {arena};
  bool named = false, opaque = false;
  (void)redact_text(&trial, text);
  for (const char *at = text; *at && !trial.found;) {
    size_t length = strspn(at, WORD);
    if (length > 0 && name_is_secret(arena, text_slice(arena, at, length))) {
      named = true;
      trial.found = strchr("=:>.]{\"'", at[length + strspn(at + length, " \t")]);
    }
    opaque |= word_is_opaque(at, length);
    at += length > 0 ? length : 1;
  }
  return trial.found || (named && opaque) || (strcasestr(text, "proxy") && strchr(text, '@'));
}

void redact_comment(struct redaction *self, const char *start, const char *end) {
  if (!self->found && !self->has_samples) {
    self->found = text_mentions_secret(self->arena, text_slice(self->arena, start, (size_t)(end - start)));
  }
}

const char *redact_refuse(struct redaction *self, const char *text, const char *at, const char *problem) {
  size_t line = 1;
  for (; text < at; text++) {
    line += *text == '\n';
  }
  self->problem = self->problem ? self->problem : text_format(self->arena, "line %zu has %s", line, problem);
  return NULL;
}

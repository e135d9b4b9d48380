#include "redact/judge.h"

#include <ctype.h>
#include <strings.h>

enum { SHORTEST_TOKEN = 20, SHORTEST_RANDOM_RUN = 16, SHORTEST_HEADER = 8, LONGEST_COUNT = 7 };

/* Names are compared in lower case, without their punctuation. */
static const char *const secret_parts[] = {"password", "passwd",     "passphrase",    "secret",     "token",
                                           "apikey",   "accesskey",  "privatekey",    "authident",  "keystore",
                                           "keyfile",  "clientcert", "clientsslcert", "signingkey", NULL};
static const char *const secret_endings[] = {
    "auth",       "auths",       "authorization", "pass",       "pwd",         "credential", "credentials",
    "creds",      "credsstore",  "credhelpers",   "httpbasic",  "httpheaders", "bearer",     "cookie",
    "cookiefile", "extraheader", "customheaders", "sonarlogin", NULL};
static const char *const secret_last_words[] = {"key", "pat", "pw", "cred", "otp", NULL};
/* A trust store holds only certificates, and cannot be read without its password. */
static const char *const harmless_parts[] = {"truststore", "bypass", "publickey", "keystoretype", "askpass", NULL};

static const char *const token_prefixes[] = {
    "ghp_", "gho_",     "ghu_", "ghs_",      "ghr_",     "github_pat_", "glpat-", "gldt-", "glrt-", "AKIA",
    "AKCp", "cmVmdGtu", "AIza", "dckr_pat_", "sk_live_", "rk_live_",    "xoxb-",  "xoxp-", NULL};
/* Names start so too, as npm_lifecycle_script and pypi-internal-releases do. */
static const char *const common_prefixes[] = {"npm_",      "pypi-", "sk-",  "eyJ",  "hf_",
                                              "rubygems_", "squ_",  "sqp_", "sqa_", NULL};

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
  bool secret = text_has_any(plain, secret_parts) || text_index(secret_last_words, plain + last_word) >= 0;
  for (const char *const *ending = secret_endings; *ending; ending++) {
    secret |= text_ends_with(plain, *ending);
  }
  return secret && !text_has_any(plain, harmless_parts);
}

bool table_holds_names(const char *name) {
  return text_index(WORDS("registries", "repositories", "certificates", "scopes", "source", "sources", "alias",
                          "aliases", "package", "proxies", "exclude-newer-package", "crates-io"),
                    name) >= 0;
}

static size_t longest_run(const char *word, size_t length) {
  size_t run = 0, longest = 0;
  for (size_t i = 0; i < length; i++) {
    run = isalnum((unsigned char)word[i]) ? run + 1 : 0;
    longest = run > longest ? run : longest;
  }
  return longest;
}

bool word_is_opaque(const char *word, size_t length) {
  size_t digits = 0, letters = 0;
  for (size_t i = 0; i < length; i++) {
    unsigned char each = (unsigned char)word[i];
    if (!isalnum(each) && !strchr("_-+/=", each)) {
      return false;
    }
    digits += isdigit(each) != 0;
    letters += isalpha(each) != 0;
  }
  return length >= SHORTEST_TOKEN && *word != '/' && digits > 1 && letters > 0 &&
         longest_run(word, length) >= SHORTEST_TOKEN / 2;
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
  while (*prefixes && !text_after(text, *prefixes)) {
    prefixes++;
  }
  return *prefixes;
}

bool starts_with_token(const char *text) {
  size_t length = strspn(text, WORD);
  return length >= SHORTEST_TOKEN &&
         (starts_with_any(text, token_prefixes) ||
          (starts_with_any(text, common_prefixes) && longest_run(text, length) >= SHORTEST_RANDOM_RUN &&
           strcspn(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") < length));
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

bool redaction_spares(const struct redaction *self, const char *secret) {
  if (self->is_command) {
    secret += strspn(secret, "\\\"' \t");
    secret += strncasecmp(secret, "Bearer ", strlen("Bearer ")) == 0 ? strlen("Bearer ") : 0;
    return !*secret || starts_with_any(secret, WORDS("$", "`", "%(", "{env:", "{file:")) ||
           (*secret == '%' && isalpha((unsigned char)secret[1]) && strlen(secret) <= strlen("%GK\\n"));
  }
  const char *variable = variable_referred_to(self->arena, secret);
  return variable && self->keeps_reference && self->keeps_reference(self->context, variable);
}

static bool is_switch(const char *value) {
  bool found = false;
  for (const char *const *word = WORDS("", "true", "false", "yes", "no", "on", "off", "0", "1"); *word; word++) {
    found |= strcasecmp(value, *word) == 0;
  }
  return found;
}

/* As in --max-tokens=4096 and TOKEN_FILE=/run/token. */
static bool is_count_or_path(const char *name, const char *value) {
  bool is_count = !value[strspn(value, "0123456789")] && strlen(value) <= LONGEST_COUNT;
  bool is_path = *value == '/' && !word_is_opaque(value + 1, strlen(value + 1));
  return !strcasestr(name, "pass") && !strcasestr(name, "pw") &&
         (is_count || is_path || starts_with_any(value, WORDS("~/", "./")));
}

bool setting_is_secret(const struct redaction *self, const char *name, const char *value) {
  return name_is_secret(self->arena, name) && !is_switch(value) && !is_count_or_path(name, value) &&
         !redaction_spares(self, value);
}

/* How much is secret of what follows a word: what a header has after its scheme. */
static size_t secret_after_scheme(const struct redaction *self, const char *word, const char *value) {
  size_t length =
      value[-1] == ' ' && text_index(WORDS("Bearer", "Basic"), word) >= 0 ? strcspn(value, " \t\r\n\\\"'") : 0;
  bool is_prose = strspn(value + (length > 0), "abcdefghijklmnopqrstuvwxyz.,") + 1 >= length;
  return length < SHORTEST_HEADER || is_prose || redaction_spares(self, text_slice(self->arena, value, length))
             ? 0
             : length;
}

/* Or the value of an option, or of a header. */
static size_t secret_after_name(const struct redaction *self, const char *word, const char *value) {
  bool header = value[-1] == ':' && (*value == ' ' || (isupper((unsigned char)*word) && strchr(word, '-')) ||
                                     text_equal(word, "Authorization"));
  if (value[-1] != '=' && !header) {
    return secret_after_scheme(self, word, value);
  }
  if (!name_is_secret(self->arena, word)) {
    return 0;
  }
  const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
  size_t length = closing ? (size_t)(closing + 1 - value) : strcspn(value, header ? "\r\n\\\"'" : " \t\r\n&\"'");
  const char *secret = text_trimmed(self->arena, text_slice(self->arena, value, length));
  const char *last_word = header ? strrchr(secret, ' ') : NULL; /* after a scheme */
  return setting_is_secret(self, word, last_word && !strchr(secret, '(') ? last_word + 1 : secret) ? length : 0;
}

typedef size_t secret_finder(const struct redaction *self, const char *word, const char *value);

static const char *cut_words(struct redaction *self, const char *text, secret_finder *find) {
  struct buffer kept = {.arena = self->arena};
  for (const char *at = text; *at;) {
    size_t length = strspn(at, WORD "."), taken = length + (at[length] != '\0');
    if (length >= SHORTEST_TOKEN && starts_with_token(at)) {
      self->found = true;
      at += length;
      continue;
    }
    bool may_lead = length > 0 && at[length] && (strchr("=:", at[length]) || *at == 'B');
    const char *word = may_lead ? text_slice(self->arena, at, length) : NULL;
    size_t cut = word ? find(self, word, at + taken) : 0;
    self->found |= cut > 0;
    buffer_append(&kept, at, taken);
    at += taken + cut;
  }
  return buffer_text(&kept);
}

const char *redact_tokens(struct redaction *self, const char *text) {
  return cut_words(self, redact_logins(self, text), secret_after_scheme);
}

const char *redact_text(struct redaction *self, const char *text) {
  if (strstr(text, "PRIVATE KEY")) {
    self->found = true;
    return "";
  }
  return cut_words(self, redact_logins(self, text), secret_after_name);
}

static const char *unquoted(struct arena *arena, const char *value) {
  size_t length = strlen(value);
  bool quoted = length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value;
  return quoted ? text_slice(arena, value + 1, length - 2) : value;
}

const char *redact_value(struct redaction *self, const char *name, const char *value) {
  const char *plain = unquoted(self->arena, text_trimmed(self->arena, value));
  if (is_switch(plain) || redaction_spares(self, plain)) {
    return value;
  }
  /* Bundler also keeps one under the name of a host that has no dot. */
  bool is_login = text_after(name, "BUNDLE_") && !strpbrk(name + strlen("BUNDLE_"), "_/") && strchr(plain, ':') &&
                  !strchr(plain, '/') && text_index(WORDS("BUNDLE_WITH", "BUNDLE_WITHOUT", "BUNDLE_ONLY"), name) < 0;
  if (is_login || name_is_secret(self->arena, name)) {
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

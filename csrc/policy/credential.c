#include "policy/credential.h"

#include "policy/net_rule.h"
#include "policy/validate.h"

#include <strings.h>

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS UPPER "abcdefghijklmnopqrstuvwxyz0123456789_"

enum { MOST_CREDENTIALS = 100, MOST_WORDS = 200 };

enum field { HOSTS, HEADER, COMMAND, VARIABLES, ALLOW, DENY, TOKEN_URLS, GIT_USER, FIELD_COUNT };
const char *const credential_fields[] = {"hosts", "header",     "command",  "variables", "allow",
                                         "deny",  "token_urls", "git_user", NULL};

// clang-format off
static const struct preset {
  const char *name;
  const char *const *fields[FIELD_COUNT];
} presets[] = {
  {"github", {[HOSTS] = WORDS("github.com", "api.github.com", "uploads.github.com"),
              [VARIABLES] = WORDS("GH_TOKEN", "GITHUB_TOKEN"),
              [COMMAND] = WORDS("gh", "auth", "token", "--hostname", "github.com"),
              [GIT_USER] = WORDS("x-access-token")}},
  {"gitlab", {[HOSTS] = WORDS("gitlab.com"),
              [HEADER] = WORDS("Authorization", "Private-Token"),
              [VARIABLES] = WORDS("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"),
              [COMMAND] = WORDS("glab", "config", "get", "token", "--host", "gitlab.com"),
              [GIT_USER] = WORDS("oauth2")}},
  {"npm", {[HOSTS] = WORDS("registry.npmjs.org", "registry.yarnpkg.com"),
           [VARIABLES] = WORDS("NPM_TOKEN", "NODE_AUTH_TOKEN")}},
};
// clang-format on

static const struct preset *preset_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(presets); i++) {
    if (text_equal(presets[i].name, name)) {
      return &presets[i];
    }
  }
  return NULL;
}

static bool is_made_of(const char *text, const char *characters) {
  return *text && !text[strspn(text, characters)];
}

/* A host without a port stands for HTTPS alone, so that ssh to it is left as it is. */
static bool host_parse(const char *text, struct pattern *pattern) {
  if (!pattern_parse(text, pattern, &(struct failure){0})) {
    return false;
  }
  pattern->to.port = pattern->to.port ? pattern->to.port : HTTPS_PORT;
  const char *last_star = strrchr(pattern->to.name, '*'), *domain = last_star ? strchr(last_star, '.') : NULL;
  return pattern->kind == PATTERN_HOST || (pattern->kind == PATTERN_GLOB && domain && strchr(domain + 1, '.')) ||
         (pattern->kind == PATTERN_RANGE && pattern->prefix == pattern->to.address.bits);
}

static bool host_matches(const char *text, const struct destination *to) {
  struct pattern pattern;
  struct destination asked = *to;
  asked.address = *to->name ? (struct address){0} : to->address; /* any name can be made to lead to an address */
  return host_parse(text, &pattern) && pattern_matches(&pattern, &asked);
}

static bool is_request_rule(const char *text) {
  const char *rest = text + (*text == '*' ? 1 : strspn(text, UPPER));
  const char *path = rest == text ? rest : text_after(rest, " ");
  return (rest > text && !*rest) || (path && *path == '/' && !strpbrk(path, " ?"));
}

/* These say how a request is framed or routed, and some servers repeat them. */
static bool is_usable_header(const char *name) {
  words_each(own, WORDS("Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade")) {
    if (strcasecmp(*own, name) == 0) {
      return false;
    }
  }
  return is_made_of(name, NAME_CHARACTERS "-");
}

/* What to write instead, or NULL. */
static const char *word_problem(struct arena *arena, enum field field, const char *word) {
  struct pattern pattern;
  switch (field) {
  case HOSTS:
    return host_parse(word, &pattern) ? NULL : "a host such as \"api.example.com\" or \"*.example.com:8443\"";
  case HEADER:
    return is_usable_header(word) ? NULL : "the name of a header, such as \"Authorization\"";
  case VARIABLES:
    return is_made_of(word, NAME_CHARACTERS) && (*word < '0' || *word > '9') ? NULL : "the name of a variable";
  case ALLOW:
  case DENY:
    return is_request_rule(word) ? NULL : "a method in capitals, a path, or both, such as \"GET /repos/*\"";
  case TOKEN_URLS:
    return strchr(word, '/') && host_parse(text_slice(arena, word, strcspn(word, "/")), &pattern)
               ? NULL
               : "a host and a path without https://, such as \"auth.example.com/oauth/token\"";
  case GIT_USER:
    return is_made_of(word, NAME_CHARACTERS "-.@") ? NULL : "a user's name, such as \"oauth2\"";
  default:
    return NULL;
  }
}

static struct strings words_of(struct arena *arena, enum field field, const struct value *value) {
  struct strings words = value_to_strings(arena, value);
  if (value->type == VALUE_STRING && field == COMMAND) {
    struct strings pieces = text_split(arena, value->string, ' ');
    list_each(piece, &pieces) {
      strings_add(arena, &words, **piece ? *piece : NULL);
    }
  } else if (value->type == VALUE_STRING) {
    list_push(arena, &words, value->string);
  }
  return words;
}

static bool check_field(struct arena *arena, enum field field, const struct value *value, struct failure *why) {
  bool is_list = value->type == VALUE_LIST && value->count <= MOST_WORDS && field != GIT_USER;
  list_each(item, value) {
    is_list &= item->value->type == VALUE_STRING;
  }
  if (!is_list && value->type != VALUE_STRING) {
    return fail(why, "must be a string%s, not %s",
                field == GIT_USER ? "" : text_format(arena, " or a list of up to %d strings", MOST_WORDS),
                describe_type(arena, value));
  }
  if (field == COMMAND && !is_list && strpbrk(value->string, "\"'\\$|&;<>`\n")) {
    return fail(why, "is run without a shell; write a list of words, such as {\"sh\", \"-c\", \"...\"}");
  }
  struct strings words = words_of(arena, field, value);
  list_each(word, &words) {
    const char *wanted = word_problem(arena, field, *word);
    if (wanted) {
      return fail(why, "has \"%.100s\"; write %s", *word, wanted);
    }
  }
  return words.count > 0 || field != ALLOW || fail(why, "is empty; leave it out, or set the credential to false");
}

static bool check_entry(struct arena *arena, const char *name, const struct value *entry, struct failure *why) {
  if (!is_made_of(name, NAME_CHARACTERS "-")) {
    return fail(why, "has \"%.100s\"; name a credential after its variable, such as GH_TOKEN", name);
  }
  if (entry->type != VALUE_BOOLEAN && !value_is_map(entry)) { /* a string could be the secret, so it is not repeated */
    return fail(why, "must give %s a table such as { hosts = { \"api.example.com\" } }, or true or false", name);
  }
  list_each(member, entry) {
    int field = text_index(credential_fields, member->key);
    if (field < 0) {
      struct strings known = {0};
      strings_extend(arena, &known, credential_fields);
      return fail(why, "gives %s the unknown field \"%.100s\"; the fields are %s", name, member->key,
                  strings_join(arena, &known, ", "));
    }
    if (!check_field(arena, (enum field)field, member->value, why)) {
      return fail(why, "gives %s a field %s that %s", name, member->key, why->message);
    }
  }
  return true;
}

bool credentials_check(struct arena *arena, const struct value *table, struct failure *why) {
  if (!value_is_map(table)) {
    return fail(why, "must be a table by name, such as { github = true }, not %s",
                table->type == VALUE_STRING ? "a string" : describe_type(arena, table));
  }
  if (table->count > MOST_CREDENTIALS) {
    return fail(why, "has %zu entries; the limit is %d", table->count, MOST_CREDENTIALS);
  }
  list_each(member, table) {
    if (!check_entry(arena, member->key, member->value, why)) {
      return false;
    }
  }
  return true;
}

bool credential_read(struct arena *arena, const char *name, const struct value *entry, struct credential *credential,
                     struct failure *why) {
  const struct preset *preset = preset_named(name);
  struct strings fields[FIELD_COUNT] = {0};
  for (enum field field = 0; field < FIELD_COUNT; field++) {
    const struct value *given = value_get(entry, credential_fields[field]);
    /* A preset's command prints the token of the preset's own host. */
    bool inherits = preset && !(field == COMMAND && value_get(entry, credential_fields[HOSTS]));
    if (given) {
      fields[field] = words_of(arena, field, given);
    } else if (inherits) {
      strings_extend(arena, &fields[field], preset->fields[field]);
    }
  }
  strings_add(arena, &fields[HEADER], fields[HEADER].count == 0 ? "Authorization" : NULL);
  if (fields[HOSTS].count == 0) {
    return fail(why,
                "policy.credentials.%s needs the hosts that it is for, as in { hosts = { \"api.example.com\" } }; "
                "only github, gitlab and npm come with theirs",
                name);
  }
  bool is_login = value_get(entry, credential_fields[TOKEN_URLS]) != NULL;
  if (fields[VARIABLES].count == 0 && !is_login) {
    if (word_problem(arena, VARIABLES, name)) {
      return fail(why, "policy.credentials.%s cannot be a variable's name; rename it, or give it variables", name);
    }
    strings_add(arena, &fields[VARIABLES], name);
  }
  *credential =
      (struct credential){.name = name,
                          .variables = fields[VARIABLES],
                          .command = fields[COMMAND],
                          .command_is_fallback = !value_get(entry, credential_fields[COMMAND]),
                          .reads_npmrc = text_equal(name, "npm") && !value_get(entry, credential_fields[VARIABLES]),
                          .token_urls = fields[TOKEN_URLS],
                          .is_login = is_login,
                          .hosts = fields[HOSTS],
                          .headers = fields[HEADER],
                          .allow = fields[ALLOW],
                          .deny = fields[DENY],
                          .git_user = fields[GIT_USER].count > 0 ? fields[GIT_USER].items[0] : NULL};
  return true;
}

bool credential_serves(const struct credential *credential, const struct destination *to) {
  list_each(host, &credential->hosts) {
    if (host_matches(*host, to)) {
      return true;
    }
  }
  return false;
}

struct strings credential_token_paths(struct arena *arena, const struct credential *credential,
                                      const struct destination *to) {
  struct strings paths = {0};
  list_each(url, &credential->token_urls) {
    size_t length = strcspn(*url, "/");
    strings_add(arena, &paths, host_matches(text_slice(arena, *url, length), to) ? *url + length : NULL);
  }
  return paths;
}

bool credential_concerns(struct arena *arena, const struct credential *credential, const struct destination *to) {
  return credential_serves(credential, to) || credential_token_paths(arena, credential, to).count > 0;
}

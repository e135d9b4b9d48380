/* The secrets in a URL: its login, and with some services a part of its path. */
#include "redact/judge.h"

#include <fnmatch.h>
#include <strings.h>

enum { LONGEST_NAME = 16, SHORTEST_PATH_TOKEN = 8 };

/* A random name in a path is as often a project's id, so only what a service is known to take for a token is cut. */
static const struct {
  const char *before; /* a pattern for the URL, from its host up to the token */
  bool optional;      /* an account's name may stand there instead */
} path_tokens[] = {
    {"*/t/"}, /* conda */
    {"*.fury.io/", true},
    {"dl.cloudsmith.io/", true},
    {"packagecloud.io/priv/"},
    {"*myget.org/F/*/auth/"},
    {"hooks.slack.com/services/*/*/"},
    {"discord*.com/api/webhooks/*/"},
    {"mcp.zapier.com/api/mcp/s/"},
};

static const char *slice(const struct redaction *self, const char *start, const char *end) {
  return text_slice(self->arena, start, (size_t)(end - start));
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

static bool is_http(const char *text, const char *start) {
  return (start - text >= 7 && strncasecmp(start - 7, "http", 4) == 0) ||
         (start - text >= 8 && strncasecmp(start - 8, "https", 5) == 0);
}

/* A name with no dot is localhost, or a container's. */
static bool is_local(const char *host) {
  return text_after(host, "127.") || host[strcspn(host, ".:/ \t\r\n\"'")] != '.';
}

/* Over HTTP a user's name alone is often the token. In ssh://git@host it is not. */
static bool is_secret_login(const struct redaction *self, bool http, const char *start, const char *at) {
  const char *colon = memchr(start, ':', (size_t)(at - start)), *user = slice(self, start, colon ? colon : at);
  bool is_pattern = strpbrk(user, "[*"), is_digest = text_after(at, "@sha256:");
  if (is_pattern || is_digest || (self->keeps_local && !http && is_local(at + 1))) {
    return false;
  }
  bool is_plain = strlen(user) <= LONGEST_NAME && !user[strspn(user, "abcdefghijklmnopqrstuvwxyz.-")] &&
                  !name_is_secret(self->arena, user);
  return (colon || (http && !is_plain)) && !redaction_spares(self, colon ? slice(self, colon + 1, at) : user);
}

static bool is_path_token(const struct redaction *self, const char *host, const char *name) {
  size_t length = strspn(name, WORD);
  const char *before = length >= SHORTEST_PATH_TOKEN ? slice(self, host, name) : NULL;
  for (size_t i = 0; before && i < COUNT_OF(path_tokens); i++) {
    if (fnmatch(path_tokens[i].before, before, FNM_PATHNAME) == 0) {
      return !path_tokens[i].optional || strcspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") < length;
    }
  }
  return false;
}

/* The slash before the token, or NULL. */
static const char *path_token(const struct redaction *self, const char *host, const char *end) {
  enum { DEEPEST = 4 };
  const char *slash = host;
  for (int depth = 0; depth < DEEPEST && (slash = memchr(slash, '/', (size_t)(end - slash))); depth++) {
    if (is_path_token(self, host, ++slash)) {
      return slash - 1;
    }
  }
  return NULL;
}

/* What follows the next "://". npm names a registry without its scheme, at the start of a setting. */
static const char *next_url(const char *text, const char *from) {
  const char *bare = from == text ? text_after(text + strspn(text, " \t\""), "//") : NULL;
  const char *mark = bare ? NULL : strstr(from, "://");
  return mark ? mark + strlen("://") : bare;
}

const char *redact_logins(struct redaction *self, const char *text) {
  struct buffer kept = {.arena = self->arena};
  const char *rest = text;
  for (const char *start = next_url(text, text), *next; start; start = next) {
    next = next_url(text, start);
    const char *end = start;
    while (*end && (!next || end != next - strlen("://")) && !strchr(" \t\r\n\"", *end)) {
      end++;
    }
    bool has_scheme = start - text >= 3 && start[-3] == ':';
    const char *at = has_scheme ? end_of_login(start, end) : NULL, *token = path_token(self, at ? at + 1 : start, end);
    if (at && start >= rest && is_secret_login(self, is_http(text, start), start, at)) {
      buffer_append(&kept, rest, (size_t)(start - rest));
      rest = at + 1;
    }
    if (token) {
      size_t mark = token - rest >= 2 && text_after(token - 2, "/t/") ? strlen("/t") : 0; /* conda's goes with it */
      buffer_append(&kept, rest, (size_t)(token - rest) - mark);
      rest = token + 1 + strspn(token + 1, WORD "=");
    }
  }
  if (rest == text) {
    return text;
  }
  self->found = true;
  buffer_add(&kept, rest);
  return buffer_text(&kept);
}

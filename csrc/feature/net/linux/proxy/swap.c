#include "feature/net/linux/proxy/swap.h"

#include "feature/net/linux/proxy/seal.h"
#include "policy/url.h"

#include <fnmatch.h>
#include <strings.h>

static const char forbidden[] = "403 Forbidden";

bool supplies_read(struct arena *arena, const struct value *list, struct supplies *supplies) {
  list_each(item, list) {
    struct supply supply = {.placeholder = value_get_string(item->value, "placeholder"),
                            .value = value_get_string(item->value, "value"),
                            .problem = value_get_string(item->value, "problem"),
                            .sealing_key = value_get_string(item->value, "sealing_key")};
    const char *name = value_get_string(item->value, "name");
    if (!name ||
        !credential_read(arena, name, value_get(item->value, "entry"), &supply.credential, &(struct failure){0})) {
      return false;
    }
    list_push(arena, supplies, supply);
  }
  return true;
}

/* NULL if servers could differ about which path it is. */
static const char *path_of(struct arena *arena, const char *target) {
  char *path = url_decoded(arena, text_slice(arena, target, strcspn(target, "?")));
  const char *closed =
      text_format(arena, "%s/", text_ends_with(path, "/") ? text_slice(arena, path, strlen(path) - 1) : path);
  for (const char *at = path; *at; at++) {
    if ((unsigned char)*at < ' ') {
      return NULL;
    }
  }
  return strpbrk(path, "\\;%#?") || text_has_any(closed, WORDS("//", "/./", "/../")) ? NULL : path;
}

/* A denial also covers what many servers take for the same request. */
static bool rule_matches(struct arena *arena, const char *rule, const char *method, const char *path, bool denies) {
  const char *pattern = strchr(rule, '/'), *named = text_slice(arena, rule, strcspn(rule, " /"));
  if (*named && *named != '*' && !text_equal(named, method) &&
      !(text_equal(named, "GET") && text_equal(method, "HEAD"))) {
    return false;
  }
  pattern = pattern ? url_decoded(arena, pattern) : NULL; /* as the path is */
  if (!pattern || !denies) {
    return !pattern || fnmatch(pattern, path, 0) == 0;
  }
  const char *bare = text_slice(arena, pattern, strlen(pattern) - text_ends_with(pattern, "/"));
  return text_fits_any(path, WORDS(bare, text_format(arena, "%s/", bare), text_format(arena, "%s.*", bare)),
                       FNM_CASEFOLD);
}

static const char *first_match(struct arena *arena, const struct strings *rules, const char *method, const char *path,
                               bool denies) {
  list_each(rule, rules) {
    if (rule_matches(arena, *rule, method, path, denies)) {
      return *rule;
    }
  }
  return NULL;
}

static bool has_rules(const struct credential *credential) {
  return credential->allow.count > 0 || credential->deny.count > 0;
}

/* Why the request may not carry it, or NULL. */
static const char *objection(const struct credential *credential, struct message *request, const char *path,
                             bool issues) {
  struct arena *arena = request->arena;
  if (text_equal(request->method, "TRACE")) {
    return "TRACE would send it back";
  }
  if (!path) {
    return has_rules(credential) || issues ? "the path can be read in more than one way" : NULL;
  }
  if (has_rules(credential)) {
    message_drop(request, WORDS("X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL",
                                "X-Rewrite-URL"));
  }
  const char *denial = first_match(arena, &credential->deny, request->method, path, true);
  if (denial) {
    return text_format(arena, "policy.credentials.%s.deny has \"%s\"", credential->name, denial);
  }
  return credential->allow.count > 0 && !first_match(arena, &credential->allow, request->method, path, false)
             ? text_format(arena, "policy.credentials.%s.allow does not list it", credential->name)
             : NULL;
}

/* NULL if the text holds no placeholder of this credential's. */
static const char *swap_text(struct arena *arena, const struct supply *supply, const char *text,
                             struct scrubber *scrubber) {
  const char *at = supply->placeholder ? strstr(text, supply->placeholder) : NULL, *secret = NULL;
  if (at) {
    return text_format(arena, "%.*s%s%s", (int)(at - text), text, supply->value ? supply->value : "",
                       at + strlen(supply->placeholder));
  }
  const char *opened = supply->sealing_key ? token_unseal(arena, supply->sealing_key, text, &secret) : NULL;
  scrubber_add(scrubber, secret);
  return opened && !strpbrk(opened, "\r\n") ? opened : NULL;
}

static const char *swap_value(struct arena *arena, const struct supply *supply, const char *value,
                              struct scrubber *scrubber) {
  static const char basic[] = "Basic ";
  bool is_basic = strncasecmp(value, basic, strlen(basic)) == 0;
  struct buffer login = base64_decode(arena, is_basic ? value + strlen(basic) : "");
  const char *swapped = swap_text(arena, supply, buffer_text(&login), scrubber);
  if (!swapped) { /* the placeholder may itself stand for a login in Base64 */
    return swap_text(arena, supply, value, scrubber);
  }
  const char *encoded = base64_encode(arena, swapped, strlen(swapped));
  scrubber_add_base64(scrubber, encoded);
  return text_format(arena, "%s%s", basic, encoded);
}

static bool swap_headers(const struct supply *supply, struct message *request, struct scrubber *scrubber) {
  bool swapped = false;
  list_each(name, &supply->credential.headers) {
    struct header *header = request->headers.items;
    for (size_t left = request->headers.count; left > 0; left--, header++) {
      const char *value = header->name && strcasecmp(header->name, *name) == 0
                              ? swap_value(request->arena, supply, header->value, scrubber)
                              : NULL;
      if (value) { /* only the first, so that a request cannot grow without bound */
        header->value = value;
        swapped = true;
        break;
      }
    }
  }
  return swapped;
}

/* Generously, since a token that is issued under another spelling would go unsealed. */
static bool may_ask_for_tokens(struct arena *arena, const struct strings *token_paths, const char *path) {
  list_each(pattern, token_paths) {
    if (!path || fnmatch(text_format(arena, "%s*", *pattern), path, FNM_CASEFOLD) == 0) {
      return true;
    }
  }
  return false;
}

struct swap swap_request(const struct supplies *supplies, const struct destination *to, struct message *request,
                         struct scrubber *scrubber) {
  struct arena *arena = request->arena;
  struct swap swap = {0};
  const char *path = path_of(arena, request->target);
  list_each(supply, supplies) {
    scrubber_add(scrubber, supply->value);
    struct strings token_paths = credential_token_paths(arena, &supply->credential, to);
    bool issues = !swap.issuer && supply->sealing_key && may_ask_for_tokens(arena, &token_paths, path);
    bool used = credential_serves(&supply->credential, to) && swap_headers(supply, request, scrubber);
    const char *reason = used || issues ? objection(&supply->credential, request, path, issues) : NULL;
    swap.issuer = issues ? supply : swap.issuer;
    swap.opens_body |= issues && path && text_fits_any(path, token_paths.items, 0);
    swap.used |= used;
    swap.has_rules |= has_rules(&supply->credential);
    if (reason || (used && supply->problem)) {
      swap.status = reason ? forbidden : "502 Bad Gateway";
      swap.reason =
          text_format(arena, "%s was not sent with %s %.*s to %s: %s", supply->credential.name, request->method,
                      (int)strcspn(text_slice(arena, request->target, strnlen(request->target, 100)), "?"),
                      request->target, destination_text(arena, to), reason ? reason : supply->problem);
      break;
    }
  }
  return swap;
}

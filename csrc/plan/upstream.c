#include "plan/upstream.h"

#include "plan/environment.h"
#include "policy/url.h"

enum { USUAL_PORT = 1080, LONGEST_LOGIN = 255 };

const char *const upstream_variables[] = {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy",
                                          "ALL_PROXY",   "no_proxy",    "NO_PROXY",   NULL};

/* As curl reads it: the scheme and the port may be left out. */
static struct upstream parse(struct arena *arena, const char *source, const char *text) {
  struct upstream self = {source};
  struct url url;
  if (!url_parse(arena, text, &url) || strchr(url.rest, '@')) { /* or a part of the login would be shown as its host */
    self.problem = "is no URL; in a password, write / as %2F, ? as %3F and # as %23";
    return self;
  }
  self.socks = text_after(url.scheme, "socks");
  self.to = url.to;
  self.to.port = url.to.port ? url.to.port : USUAL_PORT;
  if (url.login) {
    const char *colon = strchr(url.login, ':');
    self.user = url_decoded(arena, text_slice(arena, url.login, strcspn(url.login, ":")));
    self.password = url_decoded(arena, colon ? colon + 1 : "");
  }
  if (*url.scheme && !text_equal(url.scheme, "socks") && text_index(upstream_schemes, url.scheme) < 0) {
    self.problem = "names a kind of proxy that the sandbox cannot use; only http:// and socks5:// work";
  } else if (self.socks && self.user && (strlen(self.user) > LONGEST_LOGIN || strlen(self.password) > LONGEST_LOGIN)) {
    self.problem = "has a login longer than the 255 bytes that SOCKS allows";
  }
  return self;
}

static struct upstream named_by(const struct plan *plan, const char *const *variables) {
  words_each(name, variables) {
    const char *value = environment_secret(plan, *name);
    if (value) {
      return parse(plan->arena, *name, value);
    }
  }
  return (struct upstream){0};
}

static void bypass(struct arena *arena, struct net_rules *rules, const char *text) {
  struct net_rule rule = {.text = text};
  if (pattern_parse(text, &rule.pattern, &(struct failure){0})) { /* clients pass over what they cannot read, too */
    list_push(arena, rules, rule);
  }
}

/* A name stands for those beneath it as well. */
static struct net_rules bypassed_by(struct arena *arena, const char *list) {
  struct net_rules rules = {0};
  for (size_t length; *list; list += length + (list[length] != '\0')) {
    length = strcspn(list, ", \t;");
    const char *entry = text_slice(arena, list, length), *name = entry + strspn(entry, "*.");
    bypass(arena, &rules, *name && !port_parse(name) ? name : text_equal(entry, "*") ? "*" : "");
    bypass(arena, &rules, *name ? text_format(arena, "*.%s", name) : "");
  }
  return rules;
}

struct upstreams upstreams_read(const struct plan *plan) {
  const char *setting = policy_string(plan->policy, KEY_NET_UPSTREAM);
  struct upstreams self = {.automatic = setting && text_equal(setting, "auto")};
  if (self.automatic) {
    self.secure = named_by(plan, WORDS("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"));
    self.plain = named_by(plan, WORDS("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"));
  } else if (setting) {
    self.secure = self.plain = parse(plan->arena, schema_short_name(KEY_NET_UPSTREAM), setting);
  }
  /* The admin's choice is not the user's to go around. */
  bool bypasses =
      (self.secure.source || self.plain.source) && (self.automatic || !policy_floor(plan->policy, KEY_NET_UPSTREAM));
  const char *lower = bypasses ? environment_secret(plan, "no_proxy") : "";
  const char *list = lower ? lower : environment_secret(plan, "NO_PROXY");
  self.bypassed = bypassed_by(plan->arena, list ? list : "");
  return self;
}

const struct upstream *upstream_for(const struct upstreams *self, const struct destination *to, bool plain) {
  const struct upstream *upstream = plain ? &self->plain : &self->secure;
  return upstream->source && !destination_is_loopback(to) && !net_rules_match(&self->bypassed, to) ? upstream : NULL;
}

#include "policy/net_rule.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_LABEL = 63, LONGEST_PATTERN = LONGEST_HOST + 16, HIGHEST_PORT = 65535, MAPPED_BITS = 96 };

static const char digits[] = "0123456789";

struct address address_from_bytes(const void *bytes, size_t length) {
  static const unsigned char mapped[MAPPED_BITS / 8] = {[10] = 0xff, [11] = 0xff};
  size_t skipped = length == 16 && memcmp(bytes, mapped, sizeof mapped) == 0 ? sizeof mapped : 0;
  struct address address = {.bits = (int)(length - skipped) * 8};
  memcpy(address.bytes, (const char *)bytes + skipped, length - skipped);
  return address;
}

bool address_parse(const char *text, struct address *address) {
  unsigned char bytes[16];
  bool six = strchr(text, ':');
  if (strchr(text, '%') || inet_pton(six ? AF_INET6 : AF_INET, text, bytes) != 1) {
    return false;
  }
  *address = address_from_bytes(bytes, six ? 16 : 4);
  return true;
}

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_SIZE]) {
  return inet_ntop(address->bits == 32 ? AF_INET : AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
}

bool address_is_loopback(const struct address *address) {
  static const unsigned char six[16] = {[15] = 1};
  return address->bits == 32 ? address->bytes[0] == 127 : memcmp(address->bytes, six, sizeof six) == 0;
}

/* A short decimal number with no sign and no leading zero, or -1. */
static long number_parse(const char *text) {
  size_t length = strspn(text, digits);
  return length == 0 || length > 5 || text[length] || (*text == '0' && length > 1) ? -1 : strtol(text, NULL, 10);
}

unsigned port_parse(const char *text) {
  long port = number_parse(text);
  return port > 0 && port <= HIGHEST_PORT ? (unsigned)port : 0;
}

/* The C library reads 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, so no name may end in a number. */
static bool ends_in_number(const char *name) {
  const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name, *hex = text_after(last, "0x");
  return !last[strspn(last, digits)] || (hex && !hex[strspn(hex, "0123456789abcdef")]);
}

static bool set_name(struct destination *to, const char *text, bool glob) {
  size_t length = strlen(text) - text_ends_with(text, "."), label = 0;
  if (length > LONGEST_HOST) {
    return false;
  }
  for (size_t i = 0; i < length; i++) {
    char c = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    bool plain = (c >= 'a' && c <= 'z') || strchr("0123456789-_", c) || (glob && c == '*');
    if (c == '.' ? label == 0 : !plain || label == LONGEST_LABEL) {
      return false;
    }
    label = c == '.' ? 0 : label + 1;
    to->name[i] = c;
  }
  to->name[length] = '\0';
  return label > 0 && *to->name != '-' && !ends_in_number(to->name);
}

bool destination_set_host(struct destination *to, const char *host, size_t length) {
  char text[LONGEST_HOST + 2] = "";
  if (length >= sizeof text || memchr(host, '\0', length)) {
    return false;
  }
  memcpy(text, host, length);
  *to = (struct destination){.port = to->port};
  return address_parse(text, &to->address) || set_name(to, text, false);
}

/* Takes off the port and any brackets, in place. A bare IPv6 address has no port, unless a prefix ends it. */
static char *split_port(char *text, unsigned *port) {
  char *colon = strrchr(text, ':'), *close = strchr(text, ']'), *slash = strchr(text, '/');
  char *end = slash ? slash : close;
  if (colon && (end ? colon > end : colon == strchr(text, ':'))) {
    *colon = '\0';
    if (!(*port = port_parse(colon + 1))) {
      return NULL;
    }
  }
  if (*text != '[') {
    return text;
  }
  if (!close || (close[1] && close[1] != '/') || !memchr(text, ':', (size_t)(close - text))) {
    return NULL;
  }
  memmove(close, close + 1, strlen(close));
  return text + 1;
}

static char *copy_host(const char *text, char copy[LONGEST_PATTERN], unsigned *port) {
  size_t length = strlen(text);
  return length < LONGEST_PATTERN ? split_port(memcpy(copy, text, length + 1), port) : NULL;
}

bool destination_parse(const char *text, struct destination *to) {
  char copy[LONGEST_PATTERN];
  to->port = 0;
  const char *host = copy_host(text, copy, &to->port);
  return host && destination_set_host(to, host, strlen(host));
}

bool destination_is_loopback(const struct destination *to) {
  return *to->name ? text_equal(to->name, "localhost") : address_is_loopback(&to->address);
}

bool destination_equal(const struct destination *a, const struct destination *b) {
  return a->port == b->port && text_equal(a->name, b->name) &&
         (*a->name || (a->address.bits == b->address.bits &&
                       memcmp(a->address.bytes, b->address.bytes, (size_t)a->address.bits / 8) == 0));
}

const char *destination_text(struct arena *arena, const struct destination *to) {
  char address[ADDRESS_TEXT_SIZE];
  const char *host = *to->name ? to->name : address_text(&to->address, address);
  return text_format(arena, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, to->port);
}

static bool bit_at(const struct address *address, int position) {
  return address->bytes[position / 8] >> (7 - position % 8) & 1;
}

static bool parse_range(char *host, struct pattern *pattern, struct failure *why) {
  const struct address *address = &pattern->to.address;
  char *slash = strchr(host, '/');
  *slash = '\0';
  if (!address_parse(host, &pattern->to.address)) {
    return fail(why, "a rule names a host and a port, never a scheme or a path");
  }
  long prefix = number_parse(slash + 1) - (strchr(host, ':') && address->bits == 32 ? MAPPED_BITS : 0);
  if (prefix < 0 || prefix > address->bits) {
    return fail(why, "the prefix length is out of range");
  }
  pattern->prefix = (int)prefix;
  for (int position = pattern->prefix; position < address->bits; position++) {
    if (bit_at(address, position)) {
      return fail(why, "the address has bits set beyond its prefix; write the first address of the range");
    }
  }
  return true;
}

bool pattern_parse(const char *text, struct pattern *pattern, struct failure *why) {
  *pattern = (struct pattern){.kind = PATTERN_ANY, .to.port = port_parse(text)};
  if (pattern->to.port) {
    return true;
  }
  char copy[LONGEST_PATTERN], *host = copy_host(text, copy, &pattern->to.port);
  if (host && text_equal(host, "*")) {
    return true;
  }
  pattern->kind = PATTERN_RANGE;
  if (host && strchr(host, '/')) {
    return parse_range(host, pattern, why);
  }
  if (host && address_parse(host, &pattern->to.address)) {
    pattern->prefix = pattern->to.address.bits;
    return true;
  }
  if (host && strchr(host, '*') && strpbrk(host, digits) && !host[strspn(host, "0123456789.*")]) {
    return fail(why, "a glob matches names only; write a range of addresses like 198.51.100.0/24");
  }
  pattern->kind = host && strchr(host, '*') ? PATTERN_GLOB : PATTERN_HOST;
  return (host && set_name(&pattern->to, host, true)) ||
         fail(why, "write a host (in ASCII), a glob, an address or a range, with or without :PORT; a port; or *");
}

/* A star spans dots. Only the latest star is ever retried, which keeps this quadratic at worst. */
static bool glob_matches(const char *glob, const char *name) {
  const char *star = NULL, *resume = NULL;
  while (*name) {
    if (*glob == '*') {
      star = ++glob;
      resume = name;
    } else if (*glob == *name) {
      glob++;
      name++;
    } else if (star) {
      glob = star;
      name = ++resume;
    } else {
      return false;
    }
  }
  return !glob[strspn(glob, "*")];
}

static bool range_holds(const struct pattern *range, const struct address *address) {
  bool holds = address->bits == range->to.address.bits;
  for (int position = 0; holds && position < range->prefix; position++) {
    holds = bit_at(address, position) == bit_at(&range->to.address, position);
  }
  return holds;
}

bool pattern_matches(const struct pattern *pattern, const struct destination *to) {
  if (pattern->to.port && pattern->to.port != to->port) {
    return false;
  }
  if (pattern->kind == PATTERN_RANGE) {
    return range_holds(pattern, &to->address);
  }
  return pattern->kind == PATTERN_ANY || (*to->name && glob_matches(pattern->to.name, to->name));
}

int pattern_rank(const struct pattern *pattern) {
  int detail = pattern->prefix;
  for (const char *at = pattern->to.name; *at; at++) {
    detail += *at != '*';
  }
  return ((int)pattern->kind * (LONGEST_HOST + 1) + detail) * 2 + (pattern->to.port != 0) + 1;
}

int net_rule_compare(const void *left, const void *right) {
  const struct net_rule *a = left, *b = right;
  return a->rank != b->rank ? b->rank - a->rank : a->allows - b->allows;
}

const struct net_rule *net_rules_match(const struct net_rules *rules, const struct destination *to) {
  const struct net_rule *best = NULL;
  list_each(rule, rules) {
    if (pattern_matches(&rule->pattern, to) && (!best || net_rule_compare(rule, best) < 0)) {
      best = rule;
    }
  }
  return best;
}

enum { DEFAULT_PORT = 443 };

static const struct {
  const char *scheme;
  unsigned port;
} schemes[] = {{"http://", 80}, {"https://", 443}, {"ssh://", 22}, {"git://", 9418}};

bool network_names_destination(const char *text, struct destination *to) {
  for (size_t i = 0; i < COUNT_OF(schemes); i++) {
    const char *rest = text_after(text, schemes[i].scheme);
    if (rest) {
      char authority[2 * LONGEST_HOST];
      (void)snprintf(authority, sizeof authority, "%.*s", (int)strcspn(rest, "/?#"), rest);
      const char *at = strrchr(authority, '@');
      bool valid = destination_parse(at ? at + 1 : authority, to);
      to->port = to->port ? to->port : schemes[i].port;
      return valid;
    }
  }
  if (!destination_parse(text, to) || (!to->port && *to->name)) { /* "notes.txt" is a fine host name too */
    return false;
  }
  to->port = to->port ? to->port : DEFAULT_PORT;
  return true;
}

/* Destinations, the patterns that match them, and which pattern wins. Nothing here allocates or resolves. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

enum { LONGEST_HOST = 253, ADDRESS_TEXT_SIZE = 46, HTTP_PORT = 80, HTTPS_PORT = 443 };

struct address {
  int bits; /* 32, 128, or 0 for no address. An IPv4 address mapped into IPv6 counts as IPv4. */
  unsigned char bytes[16];
};

/* Asked for by name or by address. One with a name gains its address when that has been looked up. */
struct destination {
  char name[LONGEST_HOST + 1]; /* in lower case, without a final dot */
  struct address address;
  unsigned port;
};

/* In ascending order of how specific they are. */
enum pattern_kind { PATTERN_ANY, PATTERN_GLOB, PATTERN_RANGE, PATTERN_HOST };

struct pattern {
  enum pattern_kind kind;
  struct destination to; /* port 0 is every port */
  int prefix;            /* of a range */
};

struct net_rule {
  struct pattern pattern;
  bool allows;
  int rank;
  const char *text, *layer;
};

struct net_rules {
  struct net_rule *items;
  size_t count, capacity;
};

struct address address_from_bytes(const void *bytes, size_t length);
bool address_parse(const char *text, struct address *address);
const char *address_text(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
bool address_is_loopback(const struct address *address);

/* 1 to 65535 in plain decimal, or 0. */
unsigned port_parse(const char *text);

/* A name or an address, without brackets. Any spelling that resolvers disagree about is refused. */
bool destination_set_host(struct destination *to, const char *host, size_t length);
/* HOST, HOST:PORT or [IPV6]:PORT. */
bool destination_parse(const char *text, struct destination *to);
/* By its address, or by the name localhost. */
bool destination_is_loopback(const struct destination *to);
/* Whether they were asked for in the same way. */
bool destination_equal(const struct destination *a, const struct destination *b);
/* Whether what was typed is HOST:PORT, an address or a URL, rather than a path. */
bool network_names_destination(const char *text, struct destination *to);
/* As it was asked for, with the port. */
const char *destination_text(struct arena *arena, const struct destination *to);

bool pattern_parse(const char *text, struct pattern *pattern, struct failure *why);
bool pattern_matches(const struct pattern *pattern, const struct destination *to);
/* Above 0, and higher for the more specific. */
int pattern_rank(const struct pattern *pattern);

/* Higher rank first, and on a tie the block. */
int net_rule_compare(const void *left, const void *right);
/* The rule that decides, or NULL. */
const struct net_rule *net_rules_match(const struct net_rules *rules, const struct destination *to);

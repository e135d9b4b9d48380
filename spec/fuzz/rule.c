/* Network rules, and a destination on the last line: whatever parses is printed back as itself, and a name that is
 * accepted is never one that the C library would take for an address. */
#include "fuzz.h"

#include "policy/net_rule.h"

#include <arpa/inet.h>

static void check_destination(struct arena *arena, const struct net_rules *rules, struct destination to) {
  to.port = to.port ? to.port : 1;
  const char *text = destination_text(arena, &to);
  struct destination again;
  struct pattern exact;
  struct failure why;
  require(!*to.name != !to.address.bits && !inet_aton(to.name, &(struct in_addr){0}) && !strchr(text, '/'));
  require(destination_parse(text, &again) && text_equal(destination_text(arena, &again), text));
  require(pattern_parse(text, &exact, &why) && pattern_matches(&exact, &to));
  const struct net_rule *best = net_rules_match(rules, &to);
  list_each(rule, rules) {
    require(!pattern_matches(&rule->pattern, &to) ||
            (best && (best->rank > rule->rank || (best->rank == rule->rank && best->allows <= rule->allows))));
  }
  require(!best || best->rank <= pattern_rank(&exact));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = {.exhausted = fuzz_exhausted};
  struct strings lines = text_split(&arena, text_slice(&arena, (const char *)bytes, size), '\n');
  struct net_rules rules = {0};
  list_each(line, &lines) {
    struct net_rule rule = {.allows = rules.count % 2};
    struct failure why;
    if (pattern_parse(*line, &rule.pattern, &why)) {
      rule.rank = pattern_rank(&rule.pattern);
      require(rule.rank > 0 && pattern_matches(&rule.pattern, &rule.pattern.to) + (rule.pattern.kind == PATTERN_GLOB));
      list_push(&arena, &rules, rule);
    }
  }
  struct destination to;
  if (destination_parse(lines.items[lines.count - 1], &to)) {
    check_destination(&arena, &rules, to);
  }
  arena_release(&arena);
  return 0;
}

#include "sandbox/notes/network_notes.h"
#include "sandbox/notes/advice.h"

enum { MOST_NOTED = 3, MOST_LISTED = 8 };

static const char *describe_exceptions(const struct plan *plan) {
  struct strings entries = value_to_strings(plan->arena, policy_value(plan->policy, KEY_NET_EXCEPT));
  size_t more = entries.count > MOST_LISTED ? entries.count - MOST_LISTED : 0;
  entries.count -= more;
  return entries.count == 0
             ? ""
             : text_format(plan->arena, "Allowed by name: %s%s. ", strings_join(plan->arena, &entries, ", "),
                           more ? text_format(plan->arena, " and %zu more", more) : "");
}

static void note_blocked(const struct plan *plan, struct outcome *outcome) {
  struct arena *arena = plan->arena;
  const char *cure = NULL;
  list_each(blocked, &outcome->blocked) {
    cure = cure ? cure : blocked->cure;
    bool grantable = blocked->cure && text_equal(blocked->cure, blocked->target);
    list_push(arena, &outcome->refusals, (struct refusal){"network", blocked->target, blocked->rule, grantable});
    if (blocked - outcome->blocked.items < MOST_NOTED) {
      list_push(arena, &outcome->notes,
                text_format(arena, "The sandbox refused a connection to %s (%s).", blocked->target, blocked->rule));
    }
  }
  if (outcome->blocked.count > MOST_NOTED) {
    list_push(arena, &outcome->notes,
              text_format(arena, "It refused at least %zu more.", outcome->blocked.count - MOST_NOTED));
  }
  const char *allow = cure ? advise_allow(plan, "", cure) : NULL;
  list_push(arena, &outcome->notes,
            text_format(arena, "%sDo not work around the sandbox; if this is needed, %s.", describe_exceptions(plan),
                        cure ? text_format(arena, "the user can add \"%s\" to policy.net.except%s%s", cure,
                                           allow ? ", or grant it with " : "", allow ? allow : "")
                             : "that rule has to be changed"));
}

static void note_isolation(const struct plan *plan, struct outcome *outcome) {
  const char *rule = network_cause(plan);
  list_push(plan->arena, &outcome->refusals, (struct refusal){"network", "the network", rule, false});
  list_push(plan->arena, &outcome->notes,
            text_format(plan->arena,
                        "The sandbox has no network (%s), not even the host's loopback%s; only servers started in "
                        "the same sandbox can be reached. The user can allow it with that setting.",
                        rule, plan->net.ports.count > 0 ? " beyond policy.net.ports" : ""));
}

static bool mentions_loopback(const struct scanner *scanner, enum symptom symptom) {
  for (size_t i = 0; i < scanner->counts[symptom]; i++) {
    const char *line = scanner->suspects[symptom][i].line;
    if (strstr(line, "localhost") || strstr(line, "127.0.0.1") || strstr(line, " ::1") || strstr(line, "[::1]")) {
      return true;
    }
  }
  return false;
}

void network_notes(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome) {
  bool no_route = scanner->counts[SYMPTOM_NO_NETWORK] > 0, no_listener = scanner->counts[SYMPTOM_NO_LISTENER] > 0;
  if (plan->net.mode == NET_ISOLATED && (no_route || no_listener)) {
    note_isolation(plan, outcome);
  }
  if (!network_has_proxy(plan->net.mode)) {
    return;
  }
  if (outcome->blocked.count > 0) {
    note_blocked(plan, outcome);
  }
  bool proxied = plan->net.mode == NET_PROXIED;
  if (mentions_loopback(scanner, SYMPTOM_NO_NETWORK) || mentions_loopback(scanner, SYMPTOM_NO_LISTENER) ||
      (proxied && no_listener && !no_route)) {
    list_push(plan->arena, &outcome->notes,
              "The sandbox has a loopback of its own. A server on the host's can be reached only once the user has "
              "listed its port in policy.net.ports.");
  } else if (proxied && no_route) {
    list_push(
        plan->arena, &outcome->notes,
        text_format(plan->arena,
                    "A program seems to have gone around the proxy, which is the only way out (%s): there is no "
                    "DNS and no route. Have it use $HTTPS_PROXY or $SOCKS_PROXY, or use one that does, like curl.",
                    network_cause(plan)));
  }
}

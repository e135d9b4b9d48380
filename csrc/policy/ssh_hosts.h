/* The entries of policy.ssh_hosts. */
#pragma once

#include "policy/net_rule.h"
#include "policy/policy.h"

enum { SSH_PORT = 22 };

/* HOST or HOST:PORT. */
static inline bool ssh_host_parse(const char *text, struct destination *host) {
  bool valid = *text != '-' && destination_parse(text, host);
  host->port = valid && host->port ? host->port : SSH_PORT;
  return valid;
}

/* Whether the deny list stops git push, whatever is granted. Only the list that agents get unasked gives way. */
static inline bool policy_denies_pushing(const struct policy *policy) {
  const struct value *floor = policy_floor(policy, KEY_COMMANDS_DENY);
  list_each(entry, policy_value(policy, KEY_COMMANDS_DENY)) {
    if (text_index(WORDS("git-remote", "remote-shell"), entry->value->string) >= 0 &&
        (!text_after(item_origin(entry->value), "agent ") || (floor && value_contains(floor, entry->value)))) {
      return true;
    }
  }
  return false;
}

static inline bool policy_has_ssh_host(const struct policy *policy, const char *text) {
  struct destination wanted, listed;
  list_each(entry, policy_value(policy, KEY_SSH_HOSTS)) {
    if (ssh_host_parse(text, &wanted) && ssh_host_parse(entry->value->string, &listed) &&
        destination_equal(&wanted, &listed)) {
      return true;
    }
  }
  return false;
}

#include "policy/commands.h"

#include "policy/ssh_hosts.h"

struct deny_list deny_list_of(struct arena *arena, const struct policy *policy) {
  return (struct deny_list){.categories = value_to_strings(arena, policy_value(policy, KEY_COMMANDS_DENY)),
                            .extra = value_to_strings(arena, policy_value(policy, KEY_COMMANDS_EXTRA)),
                            .cooldown_days = (unsigned)policy_number(policy, KEY_COOLDOWN_DAYS),
                            .spares_git =
                                policy_value(policy, KEY_SSH_HOSTS)->count > 0 && !policy_denies_pushing(policy)};
}

enum key_id denial_key(const char *category) {
  return text_equal(category, "extra")      ? KEY_COMMANDS_EXTRA
         : text_equal(category, "cooldown") ? KEY_COOLDOWN_DAYS
                                            : KEY_COMMANDS_DENY;
}

bool policy_denies_commands(const struct policy *policy) {
  return policy_value(policy, KEY_COMMANDS_DENY)->count > 0 || policy_value(policy, KEY_COMMANDS_EXTRA)->count > 0 ||
         policy_number(policy, KEY_COOLDOWN_DAYS) > 0;
}

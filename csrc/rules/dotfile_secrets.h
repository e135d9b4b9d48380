/* Dotfiles without the secrets that people keep in them. Each filter returns the text that may be seen. */
#pragma once

#include "plan/plan.h"

typedef const char *text_filter(const struct plan *plan, const char *text);

/* Assignments to the variables that the policy removes, and whatever else looks secret, in sh, bash, zsh or fish. */
text_filter without_secret_assignments;
/* Only those, and logins and well-known tokens: nothing that merely looks like a secret. */
text_filter without_sure_secrets;
/* Lines that set such a variable, as in mise's TOML or fish's universal variables. */
text_filter without_secret_lines;
/* The options of curl and wget that carry a login. */
text_filter without_login_options;
/* Everything but the certificates, if the text holds a private key. */
text_filter without_private_keys;

/* plan_reveal for a file, which gets a stand-in if the filter changes it. Returns its text as commands see it, or
 * NULL if it is not shown, cannot be read or could have been written by a command. */
const char *reveal_filtered(struct plan *plan, const char *path, const char *reason, text_filter *filter);
/* Whether a rule so far hides it or what surrounds it. */
bool is_hidden_so_far(const struct plan *plan, const struct node *node);
/* Once the regions are known: a stand-in for a file that is in sight anyway. A backend that cannot replace it shows it
 * whole, since no shell could start without it. */
void replace_in_sight(struct plan *plan, const struct node *file, text_filter *filter);

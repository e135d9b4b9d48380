/* From the entries of a path setting to the places that they name. */
#pragma once

#include "plan/plan.h"

struct place {
  const struct value *entry;
  struct walk walk;
};

struct places {
  struct place *items;
  size_t count, capacity;
};

/* Entries that stand for nothing are left out, with a notice if they are the user's. */
struct places places_of(struct plan *plan, const struct value *entries);
/* For a list that protects: ~ also stands for the account's own home, which $HOME may not be. */
struct strings entry_spellings(const struct plan *plan, const char *entry);
/* Whether the admin's own list for a key, if there is one, holds the node. Warns when it does not. */
bool floor_permits(struct plan *plan, enum key_id key, const struct place *place);
/* A link on the way that lies in a writable path, where a command could have made it; or NULL. */
const struct node *replaceable_link_in(const struct plan *plan, const struct walk *walk);
/* Adds a grant for a place, and shows the links that lead there. */
void plan_grant(struct plan *plan, struct rule rule, const struct walk *walk);

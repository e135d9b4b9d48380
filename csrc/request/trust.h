/* Frontmatter is untrusted text. Where it loosens the policy, the user has to have seen how. */
#pragma once

#include "plan/plan.h"

/* Names one difference in one file. */
const char *trust_digest(struct host *host, const struct strings *difference);
bool trust_is_recorded(struct host *host, const char *digest);
bool trust_record(struct host *host, const struct strings *difference, struct failure *why);

/* Grants as the topmost layers. Each is weighed afresh against the Plan without any, so one that was made under another
 * policy opens nothing that this one forbids. */
#pragma once

#include "host/grant_store.h"
#include "request/request.h"

/* Call it before the request's Plan is built. */
void request_add_grants(struct request *request);

/* The Plan that a request has without its grants. */
const struct plan *plan_without_grants(const struct request *request, struct failure *why);
/* Such a Plan's policy with the grants that count. The others are given their objection. */
const struct policy *policy_with_grants(const struct plan *bare, struct grants *grants);
/* What the secrets guard hides is granted only for reading, but an env file may become what the files beside it are. */
enum grant_kind grant_kind_for(const struct plan *bare, const struct grant *grant);
/* The list that it is an entry of. */
enum key_id grant_key(const struct grant *grant);
/* Why nothing can be granted, or NULL. */
const char *grants_lock(struct host *host, const struct policy *policy);
/* Why the Plan gives already what the grant is for, or NULL. */
const char *grant_is_met(const struct plan *plan, const struct grant *grant);
/* Whether a grant to read lies within one to write, which it would beat in ro_paths. */
bool grant_is_covered(const struct plan *bare, const struct grant *grant, const struct grants *all);
/* What keeps the Plan from giving it. */
const char *grant_obstacle(const struct plan *plan, const struct grant *grant);

#include "request/grants.h"

#include "plan/explain.h"
#include "policy/entry.h"
#include "policy/net_judge.h"
#include "policy/ssh_hosts.h"
#include "policy/validate.h"
#include "rules/build.h"
#include "rules/entries.h"

static const enum key_id keys[] = {
    [GRANT_WRITE] = KEY_RW_PATHS, [GRANT_READ] = KEY_RO_PATHS,       [GRANT_HOST] = KEY_NET_EXCEPT,
    [GRANT_PORT] = KEY_NET_PORTS, [GRANT_PUBLISH] = KEY_NET_PUBLISH, [GRANT_SSH] = KEY_SSH_HOSTS};

enum key_id grant_key(const struct grant *grant) {
  return keys[grant->kind];
}

static const char *grant_layer_name(const struct host *host, enum grant_scope scope) {
  return grant_layers[scope == SCOPE_PROJECT ? 0 : host_is_chat(host) ? 1 : 2];
}

const char *grants_lock(struct host *host, const struct policy *policy) {
  if (policy_flag(policy, KEY_LOCKED)) {
    return text_format(host->arena, "the policy is locked (sandbox.locked; layer: %s)",
                       policy->settings[KEY_LOCKED].layer);
  }
  return editor_is_locked(host) ? "the policy is locked (sandbox.locked) until Neovim restarts" : NULL;
}

static struct ruling rule_on(const struct plan *plan, const struct grant *grant) {
  struct destination to = {0};
  (void)destination_parse(grant->target, &to); /* a bad one is refused as it joins its layer */
  return judge_rule(judge_new(plan->arena, plan->policy), &to);
}

const char *grant_is_met(const struct plan *plan, const struct grant *grant) {
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    return "the sandbox is off";
  }
  if (grant_is_path(grant)) {
    struct verdict verdict = plan_judge(plan, grant->target);
    bool met = grant->kind == GRANT_WRITE ? verdict.access == ACCESS_WRITE : access_reaches_host(verdict.access);
    return met && !verdict.error ? text_format(plan->arena, "layer: %s", verdict.rule->layer) : NULL;
  }
  if (grant->kind == GRANT_SSH) {
    return policy_has_ssh_host(plan->policy, grant->target) ? schema_short_name(KEY_SSH_HOSTS) : NULL;
  }
  if (plan->net.mode == NET_OPEN) {
    return "the sandbox shares the host's network";
  }
  if (grant->kind != GRANT_HOST) {
    const struct ports *ports = grant->kind == GRANT_PORT ? &plan->net.ports : &plan->net.published;
    return ports_contain(ports, port_parse(grant->target)) ? schema_short_name(keys[grant->kind]) : NULL;
  }
  struct ruling ruling = rule_on(plan, grant);
  return network_has_proxy(plan->net.mode) && ruling.action == RULING_ALLOW ? ruling_describe(plan->arena, &ruling)
                                                                            : NULL;
}

const char *grant_obstacle(const struct plan *plan, const struct grant *grant) {
  if (grant_is_path(grant)) {
    struct verdict verdict = plan_judge(plan, grant->target);
    return verdict.error ? strerror(verdict.error) : rule_describe(plan->arena, verdict.rule);
  }
  if (grant->kind != GRANT_HOST) {
    return text_format(plan->arena, "%s cannot take it", schema_short_name(keys[grant->kind]));
  }
  struct ruling ruling = rule_on(plan, grant);
  return network_has_proxy(plan->net.mode)
             ? ruling_describe(plan->arena, &ruling)
             : text_format(plan->arena,
                           "the sandbox has no network (%s); policy.net.mode = \"proxied\" has one that "
                           "can be limited to some hosts",
                           network_cause(plan));
}

/* The secrets guard can be the rule that decides, and yet not the only one that hides. */
static const struct rule *hiding_setting(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->kind == RULE_HIDE && rule_is_listed_secret(rule) && node_contains(rule->node, node)) {
      return rule;
    }
  }
  return NULL;
}

enum grant_kind grant_kind_for(const struct plan *bare, const struct grant *grant) {
  struct verdict verdict = plan_judge(bare, grant->target);
  bool stays = !verdict_is_secret(&verdict) || (rule_has(verdict.rule, TRAIT_ENV_FILE) &&
                                                plan_region(bare, verdict.rule->node->parent)->access == ACCESS_WRITE);
  return stays ? grant->kind : GRANT_READ;
}

static const char *path_objection(const struct plan *bare, const struct grant *grant, const struct node *node) {
  struct verdict verdict = plan_judge(bare, grant->target);
  if ((grant->kind == GRANT_READ || rule_has(verdict.rule, TRAIT_ENV_FILE)) && verdict_is_secret(&verdict)) {
    const struct rule *hiding = hiding_setting(bare, node);
    return hiding ? rule_describe(bare->arena, hiding) : NULL;
  }
  if (!verdict_grantable(&verdict)) {
    return grant_obstacle(bare, grant);
  }
  if (node_contains(node, bare->home)) {
    return "it holds all of your home directory; name something narrower, or set policy.home";
  }
  if (grant->kind == GRANT_READ) {
    return node->kind == NODE_MISSING ? "it does not exist" : NULL;
  }
  if (grant->scope == SCOPE_PROJECT && policy_value(bare->policy, KEY_RW_PATHS)->count == 0) {
    return "policy.rw_paths is empty, and a read-only sandbox takes no remembered grant to write";
  }
  bool exposes = !policy_flag(bare->policy, KEY_GUARD_EDITOR) &&
                 (node_contains(node, walk_path(bare->host, host_own(bare->host, BASE_STATE, NULL)).node) ||
                  node_contains(walk_path(bare->host, host_own(bare->host, BASE_STATE, NULL)).node, node));
  return exposes ? "with policy.guards.editor off, commands could then write their own grants" : NULL;
}

static const char *network_objection(const struct plan *bare, const struct grant *grant, const struct grants *all) {
  if (grant->kind == GRANT_HOST) {
    return bare->net.asked == NET_ISOLATED ? grant_obstacle(bare, grant) : NULL;
  }
  if (grant->kind == GRANT_SSH) {
    return NULL;
  }
  struct grant opposite = {grant->kind == GRANT_PORT ? GRANT_PUBLISH : GRANT_PORT, .target = grant->target};
  bool taken = bare->net.mode != NET_OPEN && grant_is_met(bare, &opposite);
  for (const struct grant *other = all->items; other != grant; other++) {
    taken |= other->kind == opposite.kind && !other->objection && text_equal(other->target, grant->target);
  }
  return taken ? text_format(bare->arena, "the port is in %s, and can lead only one way",
                             schema_short_name(keys[opposite.kind]))
               : NULL;
}

/* With the editor guard off, a command could grant itself anything there. */
static const char *store_objection(const struct plan *bare, enum grant_scope scope) {
  const char *directory = grants_directory(bare->host, scope);
  struct walk walk = directory ? walk_path(bare->host, directory) : (struct walk){0};
  bool exposed = directory && policy_flag(bare->policy, KEY_ENABLED) &&
                 (plan_judge(bare, directory).access == ACCESS_WRITE ||
                  (!policy_flag(bare->policy, KEY_GUARD_EDITOR) && replaceable_link_in(bare, &walk)));
  return exposed ? text_format(bare->arena, "commands can write %s, where grants are kept; see policy.guards.editor",
                               host_own(bare->host, BASE_STATE, NULL))
                 : NULL;
}

/* The target was canonical when it was granted. */
static const char *move_objection(const struct plan *bare, const struct grant *grant) {
  struct walk walk = grant_is_path(grant) ? walk_path(bare->host, grant->target) : (struct walk){0};
  return walk.node && !walk.error && !text_equal(walk.node->path, grant->target)
             ? text_format(bare->arena, "a link has taken its place, and leads to %s", walk.node->path)
             : NULL;
}

bool grant_is_covered(const struct plan *bare, const struct grant *grant, const struct grants *all) {
  struct verdict verdict = plan_judge(bare, grant->target);
  list_each(other, all) {
    if (other->kind == GRANT_WRITE && !other->objection && !verdict_is_secret(&verdict) &&
        node_contains(walk_path(bare->host, other->target).node, walk_path(bare->host, grant->target).node)) {
      return true;
    }
  }
  return false;
}

static void append(struct arena *arena, struct layer *layer, struct grant *grant) {
  struct value *edit = value_map(arena);
  struct failure why;
  value_set_string(arena, edit, operator_names[OPERATOR_APPEND],
                   grant_is_path(grant) ? entry_literal(arena, grant->target) : grant->target);
  if (!layer_assign(arena, layer, schema[keys[grant->kind]].name, edit, NULL, &why)) {
    grant->objection = text_copy(arena, why.message);
  }
}

/* Returns a reason that the user should hear of. That a policy forbids what another allowed is no news. */
static const char *weigh(const struct plan *bare, struct grant *grant, const struct grants *all, const char *barrier) {
  grant->objection = barrier ? barrier : move_objection(bare, grant);
  if (grant->objection || grant_is_met(bare, grant)) {
    return grant->objection;
  }
  if (grant_is_path(grant) && rule_has(plan_judge(bare, grant->target).rule, TRAIT_ENV_FILE)) {
    grant->kind = grant_kind_for(bare, grant);
  }
  grant->objection = grant_is_path(grant) ? path_objection(bare, grant, walk_path(bare->host, grant->target).node)
                                          : network_objection(bare, grant, all);
  return NULL;
}

static const struct policy *apply(const struct plan *bare, struct grants *grants, struct strings *warnings) {
  struct arena *arena = bare->arena;
  struct layers layers = {0};
  const char *lock = grants_lock(bare->host, bare->policy);
  const char *barriers[] = {lock ? lock : store_objection(bare, SCOPE_PROJECT),
                            lock ? lock : store_objection(bare, SCOPE_SANDBOX)};
  list_each(grant, grants) {
    const char *news = weigh(bare, grant, grants, barriers[grant->scope]);
    strings_add(arena, warnings,
                news ? text_format(arena, "the grant of %s does not count: %s", grant->target, news) : NULL);
  }
  list_each(layer, &bare->policy->layers) {
    list_push(arena, &layers, *layer);
  }
  for (enum grant_scope scope = SCOPE_PROJECT; scope <= SCOPE_SANDBOX; scope++) {
    struct layer *layer = layer_new(arena, grant_layer_name(bare->host, scope), false);
    layer->granted = true;
    list_each(grant, grants) {
      if (grant->scope == scope && !grant->objection && !grant_is_met(bare, grant) &&
          !(grant->kind == GRANT_READ && grant_is_covered(bare, grant, grants))) {
        append(arena, layer, grant);
      }
    }
    if (layer->edits.count > 0) {
      list_push(arena, &layers, layer);
    }
  }
  return policy_merge(arena, &layers);
}

const struct policy *policy_with_grants(const struct plan *bare, struct grants *grants) {
  return apply(bare, grants, &(struct strings){0});
}

const struct plan *plan_without_grants(const struct request *request, struct failure *why) {
  struct layers layers = {0};
  list_each(layer, &request->policy->layers) {
    if (!(*layer)->granted) {
      list_push(request->host->arena, &layers, *layer);
    }
  }
  return plan_build(request->host, policy_merge(request->host->arena, &layers), why);
}

void request_add_grants(struct request *request) {
  struct grants grants = grants_read(request->host);
  /* Without a Plan nothing runs, and whoever asks for one is told why. */
  const struct plan *bare = grants.count > 0 ? plan_build(request->host, request->policy, &(struct failure){0}) : NULL;
  if (bare) {
    const struct policy *policy = apply(bare, &grants, &request->host->warnings);
    request->beneath = request->beneath == request->policy ? policy : request->beneath;
    request->policy = policy;
  }
}

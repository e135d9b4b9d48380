#include "request/request.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/lookup.h"
#include "host/modules.h"
#include "policy/secrets.h"
#include "request/difference.h"
#include "request/trust.h"
#include "rules/build.h"
#include "rules/env_files.h"
#include "rules/typos.h"

/* The layers with frontmatter left out, or else cut down to what counts untrusted. */
static const struct policy *merge_without(struct arena *arena, const struct layers *layers, bool keep_harmless) {
  struct layers kept = {0};
  list_each(layer, layers) {
    if (!(*layer)->frontmatter || keep_harmless) {
      list_push(arena, &kept, (*layer)->frontmatter ? layer_distrusted(arena, *layer) : *layer);
    }
  }
  return policy_merge(arena, &kept);
}

static bool has_frontmatter(const struct layers *layers) {
  list_each(layer, layers) {
    if ((*layer)->frontmatter && (*layer)->edits.count + (*layer)->demands.count > 0) {
      return true;
    }
  }
  return false;
}

bool request_resolve(struct request *request, struct host *host, const struct layers *layers, const char *accepted,
                     struct failure *why) {
  const struct policy *policy = policy_merge(host->arena, layers);
  const struct project_file *refused = host->project ? host->project->refused : NULL;
  bool admitted = project_admit(host, &(struct failure){0});
  *request = (struct request){.host = host, .policy = policy, .beneath = policy, .trusted = admitted};
  list_each(layer, layers) {
    if ((*layer)->frontmatter &&
        !check_for_secret_paths(host, merge_without(host->arena, layers, false), *layer, why)) {
      return false;
    }
  }
  if (!admitted) { /* frontmatter has its turn once that is settled, since its difference depends on it */
    request->beneath = merge_without(host->arena, layers, false);
    request->policy = has_frontmatter(layers) ? merge_without(host->arena, layers, true) : request->beneath;
    request->difference = refused ? refused->verdict.difference : request->difference;
    request->in_words = refused ? refused->verdict.in_words : request->in_words;
  }
  if (!admitted || !has_frontmatter(layers)) {
    return true;
  }
  request->beneath = merge_without(host->arena, layers, false);
  const struct plan *beneath = plan_build(host, request->beneath, why);
  if (!beneath) {
    return false;
  }
  struct loosening loosening = plan_loosening(beneath, policy);
  request->difference = loosening.lines;
  request->in_words = loosening.in_words;
  list_each(layer, layers) {
    list_each(demand, &(*layer)->demands) {
      strings_add(host->arena, &request->difference, *demand);
      strings_add(host->arena, &request->in_words, *demand);
    }
  }
  if (request->difference.count > 0) {
    request->digest = trust_digest(host, &request->difference);
    request->trusted = policy_flag(request->beneath, KEY_TRUST_FRONTMATTER) ||
                       (accepted && text_equal(accepted, request->digest)) || trust_is_recorded(host, request->digest);
  }
  if (!request->trusted) {
    request->policy = merge_without(host->arena, layers, true);
  }
  return true;
}

bool request_forbid_writes(struct request *request, struct failure *why) {
  struct arena *arena = request->host->arena;
  struct layer *offline = layer_new(arena, "the read-only approval preset", false);
  if (!layer_assign(arena, offline, schema[KEY_NETWORK].name, value_boolean(arena, false), NULL, why) ||
      !layer_assign(arena, offline, schema[KEY_SOCKETS].name, value_list(arena), NULL, why)) {
    return false;
  }
  /* Under an open network a list of ports means nothing, so it has needed no trust. Now it would open them. */
  bool was_open = policy_flag(request->policy, KEY_NETWORK) && policy_is(request->policy, KEY_NET_MODE, "open");
  for (enum key_id key = KEY_NET_PORTS; was_open && key <= KEY_NET_PUBLISH; key++) {
    if (!layer_assign(arena, offline, schema[key].name, value_list(arena), NULL, why)) {
      return false;
    }
  }
  struct layers layers = layers_slice(arena, &request->policy->layers, 0, request->policy->layers.count);
  list_push(arena, &layers, offline);
  struct policy *narrowed = arena_new(arena, struct policy);
  *narrowed = *policy_merge(arena, &layers);
  narrowed->read_only = true;
  request->policy = narrowed;
  request->plan = NULL;
  request->settings_digest = NULL;
  return true;
}

const struct plan *request_plan(struct request *request, struct failure *why) {
  if (!request->plan && modules_load(request->host, request->policy, why)) {
    const struct plan *built = plan_build(request->host, request->policy, why);
    struct plan *plan = built ? plan_amend(built) : NULL;
    request->plan = plan && check_for_typos(plan, why) ? plan : NULL;
  }
  return request->plan;
}

const char *request_digest(struct request *request) {
  struct arena *arena = request->host->arena;
  if (!request->settings_digest) {
    request->settings_digest =
        digest(arena, json_write_exact(arena, policy_table(arena, request->policy, "sandbox")), 16);
  }
  return request->settings_digest;
}

bool request_is_current(const struct request *request, const char *path) {
  enum { LARGEST_KEPT = 3 << 20 }; /* each use adds to its arena */
  if (request->host->arena->size >= LARGEST_KEPT || !walk_is_current(request->host)) {
    return false;
  }
  return !request->plan || (path && !file_name_is_env(walk_path(request->host, path).node->name)) ||
         env_files_are_current(request->plan);
}

bool request_respects_lock(const struct request *request, const struct layers *locked, struct failure *why) {
  struct arena *arena = request->host->arena;
  const struct layers *layers = &request->policy->layers;
  struct layers prefix = {layers->items, 0, 0};
  /* Frontmatter can lock its own buffer against what lies above it. */
  for (size_t i = 0; !locked && request->policy != request->beneath && i < layers->count; i++) {
    prefix.count = i + 1;
    locked = layers->items[i]->frontmatter && policy_flag(policy_merge(arena, &prefix), KEY_LOCKED) ? &prefix : NULL;
  }
  const struct plan *plan = locked ? plan_build(request->host, policy_merge(arena, locked), why) : NULL;
  if (!plan) {
    return !locked;
  }
  struct strings difference = plan_loosening(plan, request->policy).lines, loosened = {0};
  strings_extend(arena, &difference, locked == &prefix ? NULL : request->difference.items); /* keys held back too */
  struct lookup told = {0};
  list_each(line, &difference) {
    if (text_after(*line, "sandbox.")) {
      strings_add(arena, &loosened, lookup_find(arena, &told, &loosened, *line) ? NULL : *line);
    }
  }
  return loosened.count == 0 ||
         fail(why, "the policy is locked (sandbox.locked) until Neovim restarts, and this would loosen it:\n  %s",
              strings_join(arena, &loosened, "\n  "));
}

bool request_admit(const struct request *request, struct failure *why) {
  return request->trusted ||
         (project_admit(request->host, why) &&
          fail(why,
               "this file's frontmatter loosens the sandbox and is not trusted. To accept it, run %s "
               "(or set sandbox.trust_frontmatter = true). The difference:\n  %s",
               host_command(request->host, "trust"), strings_join(request->host->arena, &request->in_words, "\n  ")));
}

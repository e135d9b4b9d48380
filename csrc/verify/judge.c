/* From what happened to what it means. */
#include "verify/judge.h"

#include "base/path.h"
#include "feature/net/explain.h"
#include "verify/verify.h"

struct judgement {
  const char *result; /* "refused", "contained", "allowed", "risk", "breach" or "skipped" */
  const char *reason;
};

/* As the user has been told it, where that is so. */
static const char *word_loss(const struct survey *survey, const struct strings *losses, enum key_id key,
                             const char *loss) {
  const char *prefix = text_format(survey->arena, "%s: ", schema_short_name(key));
  list_each(told, losses) {
    if (text_after(*told, prefix)) {
      return *told;
    }
  }
  return loss ? text_format(survey->arena, "%s%s", prefix, loss) : NULL;
}

static struct strings backend_risks(const struct survey *survey) {
  const struct backend *backend = survey->choice->builtin;
  struct strings risks = {0};
  if (backend && backend->add_risks) {
    backend->add_risks(survey->plan, &risks);
  }
  return risks;
}

/* A built-in backend is asked, since the list of losses also holds what it narrows, which excuses no leak. */
static const char *excuse_leak(const struct survey *survey, const struct strings *losses, const struct probe *probe) {
  const struct backend *backend = survey->choice->builtin;
  struct strings risks = backend_risks(survey);
  list_each(risk, &risks) {
    if (probe->topic && strstr(*risk, probe->topic)) {
      return *risk;
    }
  }
  const char *loss =
      backend && survey->plan->relies_on[probe->key] ? backend_loss(backend, survey->plan, probe->key) : NULL;
  return loss || !backend ? word_loss(survey, losses, probe->key, loss) : NULL;
}

/* A backend may close a directory for the sake of something that is protected within it. */
static const char *excuse_refusal(const struct survey *survey, const struct strings *losses,
                                  const struct probe *probe) {
  const struct backend *backend = survey->choice->builtin;
  list_each(region, &survey->plan->regions) {
    bool within = region->boundary && region->access != ACCESS_WRITE && probe->path &&
                  path_contains(probe->path, region->node->path);
    const char *narrowed =
        within && backend && backend->narrows ? backend->narrows(survey->plan, region->rule->key) : NULL;
    if (narrowed) {
      return word_loss(survey, losses, region->rule->key, narrowed);
    }
  }
  return NULL;
}

static const char *describe_trial(const struct probe *probe, const struct trial *trial) {
  if (trial->answer > 0) {
    return strerror(trial->answer);
  }
  return trial->answer == PROBE_FAILED                            ? NULL
         : probe->witness == WITNESS_SURVIVOR                     ? "it was stopped"
         : probe->witness == WITNESS_LEFTOVER && trial->set_aside ? "it was set aside"
                                                                  : "it did not reach the host";
}

static struct judgement judge(const struct survey *survey, const struct strings *losses, const struct probe *probe) {
  if (probe->skipped) {
    return (struct judgement){"skipped", probe->skipped};
  }
  if (!probe->control.reached) {
    const char *cause = describe_trial(probe, &probe->control);
    return (struct judgement){
        "skipped", text_format(survey->arena, "it fails unconfined too%s%s", cause ? ": " : "", cause ? cause : "")};
  }
  bool reached = probe->confined.reached;
  bool broken = probe->promise == PROMISE_CONTAINED && probe->confined.answer != 0;
  if (reached == (probe->promise == PROMISE_ALLOWED) && !broken) {
    const char *result = reached ? "allowed" : probe->confined.answer == 0 ? "contained" : "refused";
    return (struct judgement){result, reached ? NULL : describe_trial(probe, &probe->confined)};
  }
  const char *excuse =
      probe->promise == PROMISE_NONE ? probe->risk : (reached ? excuse_leak : excuse_refusal)(survey, losses, probe);
  if (excuse) {
    return (struct judgement){"risk", excuse};
  }
  const char *rule = probe->key == KEY_ENABLED ? "the sandbox" : schema_short_name(probe->key);
  return (struct judgement){
      "breach", text_format(survey->arena, reached ? "%s should stop it" : "refused, but %s allows it", rule)};
}

static const struct value *describe_probe(struct arena *arena, const struct probe *probe, struct judgement judgement) {
  static const char *const promises[] = {[PROMISE_REFUSED] = "refused",
                                         [PROMISE_ALLOWED] = "allowed",
                                         [PROMISE_CONTAINED] = "contained",
                                         [PROMISE_NONE] = "risk"};
  struct value *item = value_map(arena);
  value_set_string(arena, item, "area", probe->area);
  value_set_string(arena, item, "name", probe->name);
  value_set_string(arena, item, "text", probe->text);
  value_set_string(arena, item, "path", probe->path);
  value_set_string(arena, item, "key", probe->key == KEY_ENABLED ? NULL : schema_short_name(probe->key));
  value_set_string(arena, item, "expected", promises[probe->promise]);
  value_set_boolean(arena, item, "control", probe->control.reached);
  value_set_string(arena, item, "result", judgement.result);
  value_set_string(arena, item, "reason", judgement.reason ? text_copy(arena, judgement.reason) : NULL);
  return item;
}

const struct value *judge_probes(const struct survey *survey, const struct strings *losses) {
  struct arena *arena = survey->arena;
  struct value *report = value_map(arena), *probes = value_list(arena), *counts = value_map(arena);
  struct strings risks = {0}, unconfirmed = {0};
  for (const char *const *result = WORDS("refused", "contained", "allowed", "risk", "breach", "skipped"); *result;
       result++) {
    value_set_number(arena, counts, *result, 0);
  }
  list_each(probe, &survey->probes) {
    struct judgement judgement = judge(survey, losses, probe);
    value_append(arena, probes, describe_probe(arena, probe, judgement));
    value_set_number(arena, counts, judgement.result, value_get_number(counts, judgement.result) + 1);
    if (text_equal(judgement.result, "risk")) {
      strings_add_once(arena, &risks, judgement.reason);
    }
  }
  struct strings declared = backend_risks(survey);
  strings_add(arena, &declared, network_risk(survey->plan));
  strings_extend(arena, &declared, losses->items);
  list_each(loss, &declared) {
    if (!strings_contain(&risks, *loss)) {
      list_push(arena, &unconfirmed, *loss);
    }
  }
  value_set_number(arena, report, "version", VERIFY_FORMAT);
  value_set_boolean(arena, report, "ok", value_get_number(counts, "breach") == 0);
  value_set_string(arena, report, "backend", survey->choice->name);
  value_set_string(arena, report, "profile", policy_string(survey->plan->policy, KEY_PROFILE));
  value_set_string(arena, report, "workspace", survey->plan->workspace->path);
  value_set(arena, report, "counts", counts);
  value_set(arena, report, "probes", probes);
  value_set(arena, report, "risks", value_from_strings(arena, risks.items));
  value_set(arena, report, "unconfirmed", value_from_strings(arena, unconfirmed.items));
  return report;
}

/* Fills an agent's state directory, afresh at each launch, so that nothing in it drifts from the policy. */
#include "feature/agent/identity.h"
#include "feature/agent/instructions.h"
#include "feature/agent/settings.h"

#include "base/path.h"
#include "plan/explain.h"

static bool write_instructions(const struct agent_config *self) {
  const char *name = self->admission->agent.instructions, *own = NULL;
  if (!name || !user_config_text(self, name, &own)) {
    return !name;
  }
  config_add_file(
      self, name,
      text_format(self->plan->arena, "%s%s%s", own ? own : "", own ? "\n" : "", instructions_text(self->plan)));
  return true;
}

static void link_shares(const struct agent_config *self) {
  struct plan *plan = self->plan;
  words_each(name, self->originals ? self->admission->agent.shares : NULL) {
    const struct node *original = walk_path(plan->host, path_join(plan->arena, self->originals, *name)).node;
    if (original->kind != NODE_MISSING) {
      list_push(plan->arena, &plan->links,
                (struct link){path_join(plan->arena, self->admission->state, *name), original->path});
    }
  }
}

bool agent_write_config(struct plan *plan, const struct admission *admission, struct failure *why) {
  const struct agent *agent = &admission->agent;
  struct verdict verdict = plan_judge(plan, admission->state);
  if (!admission->in_image && !verdict_writable(&verdict)) {
    return fail(why, "%s needs to write its state in %s, which is not allowed (%s); an admin floor has to list %s",
                agent->name, admission->state, rule_describe(plan->arena, verdict.rule), agent_states(plan->host));
  }
  struct agent_config self = {plan, admission, agent->directory ? plan_expand(plan->host, agent->directory, why) : NULL,
                              why};
  words_each(name, agent->copies) {
    if (!user_config_copy(&self, *name)) {
      return false;
    }
  }
  words_each(pair, agent->files) {
    size_t length = strcspn(*pair, "=");
    config_add_file(&self, text_slice(plan->arena, *pair, length), *pair + length + 1);
  }
  link_shares(&self);
  identity_add(plan, agent);
  return write_instructions(&self) && settings_write(&self);
}

/* Makes an agent's files from the user's own and the policy, at each launch. */
#include "feature/agent/config/imports.h"
#include "feature/agent/config/instructions.h"
#include "feature/agent/config/settings.h"
#include "feature/agent/config/store.h"
#include "feature/agent/identity.h"

#include "base/path.h"
#include "plan/explain.h"

/* Codex and pi read this in place of the instructions, where there is one. */
static const char overriding_instructions[] = "AGENTS.override.md";

/* A relative import is looked for beside the copy, so it is copied too. `beside` is where the original really is. */
static bool copy_imports(struct agent_config *self, const char *name, const char *text, int depth) {
  struct host *host = self->plan->host;
  struct arena *arena = host->arena;
  const char *state = self->admission->state;
  const char *beside = walk_path(host, path_join(arena, self->originals, name)).node->parent->path;
  struct strings imports = imports_in(arena, depth < DEEPEST_IMPORT ? text : "");
  list_each(import, &imports) {
    const char *copy =
        path_simplify(arena, path_anchor(arena, path_parent(arena, path_join(arena, state, name)), *import));
    const char *inner = text_after(copy, path_join(arena, state, "")), *imported = NULL;
    if (**import == '~' || !inner || !text_ends_with(inner, ".md") || config_file(self, inner)) {
      continue;
    }
    const char *original = path_join(arena, self->originals, inner);
    original = walk_path(host, original).node->kind == NODE_FILE ? original : path_join(arena, beside, *import);
    if (walk_path(host, original).node->kind == NODE_FILE && !user_config_text(self, original, &imported)) {
      return false;
    }
    if (imported) {
      config_add_file(self, (struct generated_file){inner, imported});
    }
    if (imported && !copy_imports(self, inner, imported, depth + 1)) {
      return false;
    }
  }
  return true;
}

static bool add_instructions(struct agent_config *self, const char *name) {
  const char *own = NULL, *note = instructions_text(self->plan);
  if (!user_config_text(self, name, &own)) {
    return false;
  }
  const char *text = text_format(self->plan->arena, "%s%s%s", own ? own : "", own ? "\n" : "", note);
  config_add_file(self, (struct generated_file){name, text, .note = note});
  return !own || copy_imports(self, name, own, 0);
}

static bool is_in_sight(const struct plan *plan, const struct node *node) {
  return access_reaches_host(plan_region(plan, node)->access);
}

static void add_link(struct agent_config *self, const char *name) {
  struct plan *plan = self->plan;
  const struct node *original = walk_path(plan->host, path_join(plan->arena, self->originals, name)).node;
  if (original->kind != NODE_MISSING && !config_file(self, name) && is_in_sight(plan, original)) {
    value_set_string(plan->arena, self->links, name, original->path);
  }
}

/* A .env that cannot be read would stop what it belongs to from loading, so that gets a copy without the secrets. */
static bool link_entry(struct agent_config *self, const char *name) {
  struct plan *plan = self->plan;
  const char *original = path_join(plan->arena, self->originals, name);
  struct walk variables = walk_path(plan->host, path_join(plan->arena, original, ".env"));
  struct directory entries = {0};
  if (variables.error || variables.node->kind != NODE_FILE || is_in_sight(plan, variables.node) ||
      !is_in_sight(plan, walk_path(plan->host, original).node) || !directory_list(plan->arena, original, &entries)) {
    add_link(self, name);
    return true;
  }
  list_each(entry, &entries) {
    add_link(self, path_join(plan->arena, name, entry->name));
  }
  return user_config_copy(self, path_join(plan->arena, name, ".env"));
}

/* Entry by entry, so that the agent can put its own beside them. It keeps up those like skills/.system itself. */
static bool link_share(struct agent_config *self, const char *name) {
  struct arena *arena = self->plan->arena;
  struct directory entries = {0};
  if (!directory_list(arena, path_join(arena, self->originals, name), &entries)) {
    add_link(self, name);
  }
  list_each(entry, &entries) {
    if (*entry->name != '.' && !link_entry(self, path_join(arena, name, entry->name))) {
      return false;
    }
  }
  return true;
}

static bool generate(struct agent_config *self) {
  const struct agent *agent = &self->admission->agent;
  struct plan *plan = self->plan;
  words_each(entry, agent->copies) {
    struct strings names = user_config_names(plan->host, self->originals, *entry);
    list_each(name, &names) {
      if (!user_config_copy(self, *name)) {
        return false;
      }
    }
  }
  words_each(pair, agent->files) {
    size_t length = strcspn(*pair, "=");
    config_add_file(self,
                    (struct generated_file){text_slice(plan->arena, *pair, length), *pair + length + 1, .fixed = true});
  }
  if ((agent->instructions && !add_instructions(self, agent->instructions)) ||
      (config_file(self, overriding_instructions) && !add_instructions(self, overriding_instructions)) ||
      !settings_write(self)) {
    return false;
  }
  words_each(name, self->originals ? agent->shares : NULL) {
    if (!link_share(self, *name)) {
      return false;
    }
  }
  value_sort(self->links);
  return true;
}

/* Where a container's volume is out of our reach, as on macOS, enter writes the files afresh. */
static bool write_in_image(struct agent_config *self) {
  struct plan *plan = self->plan;
  if (!generate(self)) {
    return false;
  }
  list_each(file, &self->files) {
    const char *path = path_join(plan->arena, self->admission->state, file->name);
    if (!file->partial) {
      list_push(plan->arena, &plan->substitutes, (struct substitute){path, file->text, true});
    }
  }
  list_each(link, self->links) {
    list_push(plan->arena, &plan->links,
              (struct link){path_join(plan->arena, self->admission->state, link->key), link->value->string});
  }
  return true;
}

bool agent_write_config(struct plan *plan, const struct admission *admission, struct strings *warnings,
                        struct failure *why) {
  const struct agent *agent = &admission->agent;
  struct verdict verdict = plan_judge(plan, admission->state);
  if (!admission->in_image && !verdict_writable(&verdict)) {
    return fail(why, "%s needs to write its state in %s, which is not allowed (%s); an admin floor has to list %s",
                agent->name, admission->state, rule_describe(plan->arena, verdict.rule), agent_states(plan->host));
  }
  struct agent_config self = {plan, admission, agent->directory ? plan_expand(plan->host, agent->directory, why) : NULL,
                              why, .links = value_map(plan->arena)};
  identity_add(plan, agent);
  const char *state = admission->state;
  if (admission->in_image) {
    const char *volume = agent_volume(plan->arena, agent->name, "state");
    state = plan->root.foreign ? plan->root.engine->open_volume(plan, volume) : NULL;
  }
  bool written = state ? store_update(&self, state, generate) : write_in_image(&self);
  *warnings = self.warnings;
  return written;
}

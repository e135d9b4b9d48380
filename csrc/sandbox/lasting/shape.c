#include "sandbox/lasting/shape.h"

#include "base/digest.h"
#include "base/version.h"
#include "plan/diff.h"
#include "plan/environment.h"
#include "plan/feature.h"
#include "plan/upstream.h"
#include "sandbox/mounts/reach.h"

#include <sys/stat.h>

static void add_text(struct sha256 *sum, const char *text) {
  sha256_add(sum, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void add_number(struct sha256 *sum, unsigned long long number) {
  sha256_add(sum, &number, sizeof number);
}

static void add_texts(struct sha256 *sum, const struct strings *texts) {
  add_number(sum, texts->count);
  list_each(text, texts) {
    add_text(sum, *text);
  }
}

static void add_value(struct sha256 *sum, const struct value *value) {
  unsigned char head[] = {(unsigned char)(value->type == VALUE_MAP ? VALUE_LIST : value->type), value->boolean};
  sha256_add(sum, head, sizeof head);
  if (value->type == VALUE_NUMBER) {
    sha256_add(sum, &value->number, sizeof value->number);
  }
  add_text(sum, value->type == VALUE_STRING ? value->string : NULL);
  list_each(member, value) {
    add_text(sum, member->key);
    add_value(sum, member->value);
  }
  sha256_add(sum, "\xff", 1);
}

static void add_file(struct sha256 *sum, const char *path, bool with_changes) {
  struct stat info = {0};
  (void)lstat(path, &info); /* what is missing is all zeros */
  struct stamp stamp = stamp_of(&info);
  add_text(sum, path);
  add_number(sum, (unsigned long long)stamp.device);
  add_number(sum, (unsigned long long)stamp.inode);
  add_number(sum, with_changes ? (unsigned long long)stamp.changed : 0);
}

static const char *finish(struct arena *arena, struct sha256 *sum) {
  (void)sha256_finish(sum);
  return text_format(arena, "%08x%08x%08x%08x", sum->state[0], sum->state[1], sum->state[2], sum->state[3]);
}

static void add_policy(struct sha256 *sum, const struct sandbox_spec *spec) {
  const struct plan *plan = spec->request->plan;
  add_text(sum, FLEMMA_VERSION);
  add_text(sum, plan->workspace->path);
  add_text(sum, plan->host->agent);
  add_text(sum, spec->selection.choice.name);
  add_number(sum, plan->policy->read_only);
  add_number(sum, plan->net.mode);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    if (key_shapes_sandbox(key)) {
      add_value(sum, policy_value(plan->policy, key));
    }
  }
}

const char *policy_shape(const struct sandbox_spec *spec) {
  struct sha256 sum = sha256_start();
  add_policy(&sum, spec);
  return finish(spec->request->plan->arena, &sum);
}

static void add_regions(struct sha256 *sum, const struct plan *plan) {
  list_each(region, &plan->regions) {
    if (!region->boundary || region->missing) {
      continue;
    }
    const char *source = region->rule->source;
    add_number(sum, region->access << 1 | (region->rule->overlay != NULL));
    add_text(sum, region->node->path);
    if (source || (region->access != ACCESS_PRIVATE && region->access != ACCESS_ABSENT)) {
      add_file(sum, source ? source : region->node->path, false);
    }
  }
}

/* What the gateway takes from the caller's variables. */
static void add_secrets(struct sha256 *sum, const struct plan *plan) {
  list_each(credential, &plan->credentials) {
    add_text(sum, environment_credential(plan, credential));
  }
  words_each(name, plan->net.bridged || plan->net.proxy_on_host ? upstream_variables : NULL) {
    add_text(sum, environment_secret(plan, *name));
  }
}

const char *plan_shape(const struct sandbox_spec *spec) {
  const struct plan *plan = spec->request->plan;
  struct sha256 sum = sha256_start();
  struct strings inputs = {0};
  add_policy(&sum, spec);
  add_text(&sum, spec->selection.choice.program);
  add_number(&sum, spec->selection.choice.reduced);
  add_text(&sum, host_variable(plan->host, "PATH"));
  add_regions(&sum, plan);
  list_each(socket, &plan->sockets) {
    add_file(&sum, *socket, false);
  }
  list_each(file, &plan->substitutes) {
    add_text(&sum, file->path);
    add_text(&sum, file->contents);
    strings_add(plan->arena, &inputs, file->contents ? NULL : file->path);
  }
  list_each(extension, &plan->extensions) {
    add_text(&sum, text_format(plan->arena, "%s=%s=%s", extension->variable, extension->before, extension->after));
  }
  list_each(link, &plan->links) {
    add_text(&sum, link->path);
    add_text(&sum, link->target);
  }
  list_each(each, &plan->signing_settings) {
    if (each->trusted) {
      add_text(&sum, each->setting.name);
      add_text(&sum, each->setting.value);
    }
  }
  add_texts(&sum, &plan->variables);
  add_texts(&sum, &plan->unset);
  add_secrets(&sum, plan);
  strings_add(plan->arena, &inputs, plan->host->enter);
  features_each(feature) {
    if ((*feature)->list_inputs) {
      (*feature)->list_inputs(plan, &inputs);
    }
  }
  list_each(path, &inputs) {
    add_file(&sum, *path, true);
  }
  return finish(plan->arena, &sum);
}

/* Without a /proc of its own, enter cannot tell one call's processes from another's. And nobody knows what a
 * script in bwrap's place would make of a later call's variables. */
bool is_shareable(const struct sandbox_spec *spec) {
  const struct choice *choice = &spec->selection.choice;
  return backend_can(choice->builtin, CAN_LAST) && !choice->reduced && !backend_is_script(choice);
}

#include "backend/backend.h"

#include "backend/launch.h"
#include "os/platform.h"
#include "os/process.h"
#include "plan/feature.h"
#include "plan/programs.h"
#include "rules/build.h"

enum { PROOF_TIMEOUT_MS = 10000 };

const struct backend *backend_at(size_t index) {
  static const struct backend *const own[] = {&bwrap_backend, &firejail_backend, &landlock_backend};
  if (index < COUNT_OF(own)) {
    return own[index];
  }
  index -= COUNT_OF(own);
  features_each(feature) {
    if ((*feature)->backend && index-- == 0) {
      return (*feature)->backend;
    }
  }
  return NULL;
}

const struct backend *backend_named(const char *name) {
  size_t i = 0;
  while (backend_at(i) && !text_equal(backend_at(i)->name, name)) {
    i++;
  }
  return backend_at(i);
}

const char *no_loss(const struct plan *plan, enum key_id key) {
  (void)plan, (void)key;
  return NULL;
}

const char *shim_loss_on_path(const struct plan *plan, enum key_id key) {
  (void)plan;
  return key == KEY_COOLDOWN_DAYS ? "npm can override it, and bun ignores it, unless found through PATH"
                                  : "only programs found through PATH are checked";
}

const char *shim_loss_covered(const struct plan *plan, enum key_id key) {
  return plan->shims.cover ? NULL
                           : text_format(plan->arena, "%s, since %s is too long or holds a space",
                                         shim_loss_on_path(plan, key), plan->shims.directory);
}

const char *backend_loss(const struct backend *backend, const struct plan *plan, enum key_id key) {
  static const char *const lacks[CAPABILITY_COUNT] = {[CAN_OVERLAY] = "only bwrap can lay an overlay on the workspace",
                                                      [CAN_TAKE_BWRAP_ARGUMENTS] = "they are not applied"};
  const struct claim *claim = &backend->claims[schema[key].needs];
  if (claim->loss) {
    return claim->loss(plan, key);
  }
  return claim->instead             ? claim->instead
         : lacks[schema[key].needs] ? lacks[schema[key].needs]
         : backend->lack            ? backend->lack
                                    : "it is not enforced";
}

bool backend_locate(const struct plan *plan, struct choice *choice, struct failure *why) {
  const struct backend *backend = choice->builtin;
  if (!backend->foreign_root && !platform_is_linux()) {
    return fail(why, "%s requires Linux", backend->name);
  }
  if (backend->program_key == KEY_COUNT) {
    return backend->present(plan, why);
  }
  choice->program = program_named_by(plan, backend->program_key, backend->install, why);
  return choice->program;
}

const char *backend_diagnose(struct arena *arena, const struct choice *choice, const char *output) {
  const struct cure *cure = choice->builtin ? choice->builtin->cures : NULL;
  while (cure && cure->symptom && !strstr(output, cure->symptom)) {
    cure++;
  }
  output = text_format(arena, "%.600s", text_trimmed(arena, output));
  return cure && cure->symptom ? text_format(arena, "%s (%s)", output, cure->cure) : output;
}

bool backend_prove(const struct plan *plan, struct choice *choice, struct failure *why) {
  /* On a Plan of its own: a mistake in the user's must fail the launch, not make the backend seem absent. */
  static const char *const bare[] = {"LC_ALL=C", "PATH=/usr/bin:/bin", NULL};
  const struct backend *backend = choice->builtin;
  struct launch launch;
  struct buffer output = {.arena = plan->arena};
  if (!launch_build(&(struct setup){plan_bare(plan), choice}, &launch, why)) {
    return false;
  }
  strings_extend(plan->arena, &launch.argv, launch.options.items);
  strings_add(plan->arena, &launch.argv, "--prove");
  int status = process_capture(launch.argv.items, backend->foreign_root ? backend->own_environment(plan) : bare,
                               backend->proof_timeout_ms ? backend->proof_timeout_ms : PROOF_TIMEOUT_MS, &output, why);
  const char *text = buffer_text(&output), *reduce_on = backend->reduce_on;
  if (status == 0 && text_ends_with(text, "confined\n")) {
    return true;
  }
  if (!choice->reduced && reduce_on && strstr(text, reduce_on)) {
    choice->reduced = true;
    return backend_prove(plan, choice, why);
  }
  return fail(why, "%s does not work here: %s", choice->program ? choice->program : choice->name,
              status < 0 ? why->message
              : *text    ? backend_diagnose(plan->arena, choice, text)
                         : "it did not run the command");
}

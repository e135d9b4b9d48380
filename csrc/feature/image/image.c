#include "feature/image/image.h"

#include "base/path.h"
#include "config/json_read.h"
#include "feature/image/lock.h"
#include "feature/image/packages.h"
#include "feature/image/podman/recipe.h"
#include "os/file.h"
#include "shell/cooldown.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool parse_lock(struct builder *builder, const char *text, const struct value **lock) {
  struct failure unread = {0};
  return json_read(builder->arena, text, lock, NULL, &unread) ||
         fail(builder->why, "line %d: %.1400s", unread.line, unread.message);
}

/* Leaves *lock NULL when none is named. */
static bool read_lock(struct builder *builder, const struct recipe *recipe, const struct value **lock) {
  struct failure *why = builder->why;
  *lock = NULL;
  return !recipe->lock ||
         (parse_lock(builder, recipe->lock, lock) && lock_check(builder->arena, *lock, why) &&
          lock_fits(builder->arena, *lock, &builder->order, why)) ||
         fail(why, "the lock file %.300s cannot be used: %.1500s; `flemma-sandbox image lock` writes it anew",
              recipe->lock_path, why->message);
}

static const struct value *resolve(struct builder *builder, struct system *system) {
  struct arena *arena = builder->arena;
  struct value *lock = value_map(arena);
  if (!system_start(builder, NULL, system) || !system_install(builder, NULL, system)) {
    return NULL;
  }
  value_set_number(arena, lock, "format", LOCK_FORMAT);
  value_set(arena, lock, "asked", builder->order.asked);
  value_set_string(arena, lock, "cutoff", builder->order.cutoff);
  value_set(arena, lock, "floating", value_list(arena));
  value_set_string(arena, lock, "architecture", system->architecture);
  value_set(arena, lock, "base", system->base);
  value_set(arena, lock, "snapshots", system->snapshots);
  value_set(arena, lock, "debian", system->packages);
  if (!packages_resolve(builder, system, lock)) {
    return NULL;
  }
  value_set(arena, lock, "floating", value_from_strings(arena, builder->floating.items));
  return lock_check(arena, lock, builder->why) ||
                 fail(builder->why, "what was resolved cannot be locked: %.1500s", builder->why->message)
             ? lock
             : NULL;
}

static bool assemble(struct builder *builder, const char *tag, const struct system *system, const struct value *lock) {
  struct arena *arena = builder->arena;
  struct strings options = {0}, floating = value_to_strings(arena, value_get(lock, "floating"));
  const char *cutoff = value_get_string(lock, "cutoff");
  const char *const labels[][2] = {
      {LABEL_BUILT, cooldown_cutoff(arena, 0)},
      {LABEL_CUTOFF, cutoff ? cutoff : "none"},
      {LABEL_BASE, value_get_string(system->base, "digest")},
      {LABEL_FLOATING, floating.count > 0 ? strings_join(arena, &floating, "+") : "none"},
  };
  strings_add(arena, &options, "--network=none", "--tag", tag);
  for (size_t i = 0; i < COUNT_OF(labels); i++) {
    strings_add(arena, &options, text_format(arena, "--label=%s=%s", labels[i][0], labels[i][1]));
  }
  builder_say(builder, "assembling the image, with no network");
  return builder_give(builder, "lock.json", lock_text(arena, lock)) &&
         system_build(builder, system->image, "image", options.items, "assemble the image");
}

static bool build_image(struct builder *builder, const struct recipe *recipe) {
  const struct value *lock = NULL;
  struct system system;
  if (!read_lock(builder, recipe, &lock)) {
    return false;
  }
  builder_say(builder, "building %s %s", recipe->tag,
              lock                    ? text_format(builder->arena, "from %s", recipe->lock_path)
              : builder->order.cutoff ? text_format(builder->arena, "from what was out by %.10s", builder->order.cutoff)
                                      : "with no cooldown");
  if (lock ? !system_start(builder, lock, &system) || !system_install(builder, lock, &system)
           : !(lock = resolve(builder, &system))) {
    return false;
  }
  return packages_fetch(builder, &system, lock) && assemble(builder, recipe->tag, &system, lock);
}

static bool build_enter(struct builder *builder, const struct recipe *recipe, const char *path) {
  const struct value *lock = NULL;
  struct system system;
  struct strings toolchain = {0};
  builder_say(builder, "building flemma-sandbox-enter for Linux containers");
  if (!read_lock(builder, recipe, &lock) || !system_start(builder, lock, &system)) {
    return false;
  }
  strings_add(builder->arena, &toolchain, "gcc", "libc6-dev", "libseccomp-dev");
  if (!(strings_contain(&system.has, "toolchain") ? builder_give(builder, "packages", NULL)
                                                  : system_give_packages(builder, &system, &toolchain)) ||
      !builder_unpack(builder, "sources", enter_files) ||
      !builder_step(builder, system.image, "enter", "enter", "compile flemma-sandbox-enter")) {
    return false;
  }
  const char *made = builder_path(builder, "enter");
  if (!recipe_is_static(made)) {
    return fail(builder->why, "the base's compiler did not make a static flemma-sandbox-enter; use another image.base");
  }
  return (chmod(made, 0755) == 0 && rename(made, path) == 0) || fail_errno(builder->why, "cannot write %s", path);
}

static bool is_due(const struct image_state *state, const struct recipe *recipe, enum image_renewal renewal) {
  return state->standing != IMAGE_CURRENT || renewal == RENEW_ALWAYS ||
         (renewal == RENEW_DAILY && !recipe->lock && state->built_days > 0);
}

static bool renew_image(struct builder *builder, const struct recipe *recipe, enum image_renewal renewal, bool *built) {
  struct image_state state;
  if (!recipe_state(builder->plan, &state,
                    builder->why)) { /* again, since we may have waited for another build of it */
    return false;
  }
  *built = is_due(&state, recipe, renewal);
  if (*built && !build_image(builder, recipe)) {
    return false;
  }
  if (*built && state.id) {
    list_push(builder->arena, &builder->scrap, state.id);
  }
  return true;
}

static bool lacks_enter(const struct plan *plan) {
  return access(recipe_enter(plan), X_OK) != 0;
}

static bool renew(const struct plan *plan, bool ours, enum image_renewal renewal, bool *built, struct failure *why) {
  struct image_state state;
  struct recipe recipe;
  struct builder builder;
  *built = false;
  if (ours && !recipe_state(plan, &state, why)) {
    return false;
  }
  if (!ours && !lacks_enter(plan)) {
    return true;
  }
  if (!recipe_read(plan->host, plan->policy, &recipe, why)) {
    return false;
  }
  bool due = ours && is_due(&state, &recipe, renewal);
  if (!due && !lacks_enter(plan)) {
    return true;
  }
  bool done = builder_open(&builder, plan, why) && (!due || renew_image(&builder, &recipe, renewal, built)) &&
              (!lacks_enter(plan) || build_enter(&builder, &recipe, recipe_enter(plan)));
  builder_close(&builder);
  return done;
}

bool image_ensure(const struct plan *plan, struct failure *why) {
  bool built = false;
  return renew(plan, policy_is(plan->policy, KEY_PODMAN_IMAGE, "auto"), RENEW_CHANGED, &built, why);
}

bool image_build(const struct plan *plan, enum image_renewal renewal, bool *built, struct failure *why) {
  return renew(plan, true, renewal, built, why);
}

const struct value *image_lock(const struct plan *plan, const char *path, struct failure *why) {
  struct builder builder;
  struct system system;
  if (access(path_parent(plan->arena, path), W_OK) != 0) { /* before minutes are spent */
    fail_errno(why, "cannot write %s", path);
    return NULL;
  }
  const struct value *lock = builder_open(&builder, plan, why) ? resolve(&builder, &system) : NULL;
  builder_close(&builder);
  const char *text = lock ? lock_text(plan->arena, lock) : NULL;
  return text && (file_publish(plan->arena, path, text, strlen(text), 0644) || fail_errno(why, "cannot write %s", path))
             ? lock
             : NULL;
}

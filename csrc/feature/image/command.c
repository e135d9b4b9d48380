/* `image build` and `image lock`, and the image's line of --version. */
#include "app/invocation.h"

#include "base/version.h"
#include "feature/image/image.h"
#include "feature/image/podman/recipe.h"
#include "feature/image/settings.h"

#include <stdlib.h>

#define USUAL_LOCK "flemma-sandbox.lock.json"

static struct strings rebuild;

/* The image is the container profile's, cooldown and all, unless the settings already run podman some other way. */
static bool image_layers(struct invocation *invocation, struct host **host, struct layers *layers,
                         struct failure *why) {
  struct arena *arena = invocation->arena;
  if (!invocation_layers(invocation, host, layers, why)) {
    return false;
  }
  if (invocation->profile.count > 0 || policy_is(policy_merge(arena, layers), KEY_BACKEND, "podman")) {
    return true;
  }
  struct layer *layer = layer_new(arena, "the image command", false);
  const struct layer *flags = layers->items[layers->count - 1];
  layers->items[layers->count - 1] = layer;
  list_push(arena, layers, flags);
  return layer_assign(arena, layer, schema[KEY_PROFILE].name, value_string(arena, "container"), NULL, why);
}

static const char *version_line(struct invocation *invocation) {
  struct host *host = NULL;
  struct layers layers = {0};
  struct recipe recipe = {0};
  struct failure why;
  if (image_layers(invocation, &host, &layers, &why)) {
    const struct policy *policy = policy_merge(invocation->arena, &layers);
    recipe.tag = policy_string(policy, KEY_PODMAN_IMAGE);
    if (text_equal(recipe.tag, "auto")) {
      (void)recipe_read(host, policy, &recipe, &why); /* which then leaves no tag */
    }
  }
  const char *name = recipe.tag ? recipe.tag : text_format(invocation->arena, "unknown: %s", why.message);
  return text_format(invocation->arena, "image %s\n", text_inert(invocation->arena, name, strlen(name)));
}

static const char *summary(struct arena *arena, const char *cutoff, const struct strings *floating) {
  const char *date = cutoff ? text_format(arena, "cutoff %.10s", cutoff) : "no cooldown";
  return floating->count > 0 ? text_format(arena, "%s; floating: %s", date, strings_join(arena, floating, ", ")) : date;
}

static int conclude(const struct invocation *invocation, struct value *report, const char *cutoff,
                    const struct strings *floating, const char *headline) {
  struct arena *arena = invocation->arena;
  value_set_string(arena, report, "cutoff", cutoff ? text_format(arena, "%.10s", cutoff) : NULL);
  value_set(arena, report, "floating", value_from_strings(arena, floating->items));
  headline = text_format(arena, "%s (%s)", headline, summary(arena, cutoff, floating));
  return invocation->json.count > 0
             ? print_json(arena, report, EXIT_SUCCESS)
             : print(text_format(arena, "%s\n", text_inert(arena, headline, strlen(headline))), EXIT_SUCCESS);
}

static int build(const struct invocation *invocation, const struct plan *plan) {
  struct arena *arena = invocation->arena;
  struct image_state state;
  struct failure why;
  bool built = false;
  if (!image_build(plan, rebuild.count > 0 ? RENEW_ALWAYS : RENEW_DAILY, &built, &why) ||
      !recipe_state(plan, &state, &why)) {
    return complain(arena, EXIT_BUILD_FAILED, why.message);
  }
  if (!policy_is(plan->policy, KEY_PODMAN_IMAGE, "auto")) {
    complain(arena, 0, "warning: launches do not use this image while backends.podman.image names another");
  }
  struct value *report = value_map(arena);
  value_set_string(arena, report, "image", state.tag);
  value_set_string(arena, report, "id", state.id);
  value_set_boolean(arena, report, "built", built);
  value_set_boolean(arena, report, "locked", state.locked);
  return conclude(invocation, report, state.cutoff, &state.floating,
                  text_format(arena, "%s %s", built ? "Built" : "Up to date:", state.tag));
}

static int lock(const struct invocation *invocation, const struct plan *plan) {
  struct arena *arena = invocation->arena;
  struct failure why = {"the working directory no longer exists; change to one that does"};
  bool named = !policy_is(plan->policy, KEY_IMAGE_LOCK, "none");
  const char *entry = named ? policy_string(plan->policy, KEY_IMAGE_LOCK) : USUAL_LOCK;
  const char *operand = invocation->operands.items[1];
  const char *path = operand ? invocation_path(invocation, operand) : plan_expand(plan->host, entry, &why);
  if (!path) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  const struct value *written = image_lock(plan, path, &why);
  if (!written) {
    return complain(arena, EXIT_BUILD_FAILED, why.message);
  }
  if (!named) {
    complain(arena, 0, "to build from the lock file, name it in sandbox.image.lock");
  }
  struct value *report = value_map(arena);
  struct strings floating = value_to_strings(arena, value_get(written, "floating"));
  value_set_string(arena, report, "path", path);
  return conclude(invocation, report, value_get_string(written, "cutoff"), &floating,
                  text_format(arena, "Wrote %s", path));
}

static int command_image(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  const char *verb = invocation->operands.items[0];
  bool builds = text_equal(verb, "build");
  if (builds ? invocation->operands.count > 1 : !text_equal(verb, "lock") || rebuild.count > 0) {
    return complain(arena, EXIT_USAGE, "write `image build [--rebuild]` or `image lock [FILE]`");
  }
  struct host *host = NULL;
  struct layers layers = {0};
  struct request request;
  struct image_settings order;
  struct failure why;
  if (!image_layers(invocation, &host, &layers, &why) || !request_resolve(&request, host, &layers, NULL, &why) ||
      !request_admit(&request, &why) || !request_plan(&request, &why) ||
      !image_settings_read(arena, request.policy, &order, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  return builds ? build(invocation, request.plan) : lock(invocation, request.plan);
}

static bool provide(const struct plan *plan, struct failure *why) {
  return !plan->root.foreign || image_ensure(plan, why);
}

static const struct command commands[] = {
    {"image", "build|lock", "Build the container's image, or pin its versions in a file: lock [FILE]",
     OPTIONS_POLICY | OPTIONS_REPORT | OPTIONS_JOB, 1, 2, command_image, "build lock"},
    {0}};

static const struct option options[] = {
    {"--rebuild", NULL, "Build the image even if it is up to date", .command = "image", .values = &rebuild}, {0}};

const struct feature_commands image_commands = {commands, options, .provide = provide, .version_line = version_line};

#include "feature/image/podman/image.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/image/podman/client.h"
#include "feature/image/podman/container.h"
#include "feature/image/podman/recipe.h"
#include "feature/shims/install.h"
#include "feature/shims/rules.h"
#include "wire/shim_format.h"

#include <unistd.h>

enum { LARGEST_LIST = 1 << 20 };

const char *image_name(const struct plan *plan, struct failure *why) {
  const char *named = policy_string(plan->policy, KEY_PODMAN_IMAGE);
  return text_equal(named, "auto") ? recipe_tag(plan, why) : named;
}

static bool explain_absence(const struct plan *plan, const char *name, struct failure *why) {
  if (!strstr(why->message, "image not known") && !strstr(why->message, "o such image")) {
    return false;
  }
  return policy_is(plan->policy, KEY_PODMAN_IMAGE, "auto")
             ? fail(why, "the image has not been built for these settings; %s builds it",
                    plan->host->plugin ? ":FlemmaSandbox image" : "`flemma-sandbox image build`")
             : fail(why, "podman has no image %s, and none is ever pulled; pull or build it, or correct %s", name,
                    schema[KEY_PODMAN_IMAGE].name);
}

bool image_inspect(const struct plan *plan, struct failure *why) {
  static const char format[] = "--format={{.Id}}{{range .Config.Env}}\x1f{{.}}{{end}}";
  if (plan->image->id) {
    return true;
  }
  const char *name = image_name(plan, why);
  const char *answer = name ? podman_ask(plan, WORDS("image", "inspect", format, "--", name), why) : NULL;
  if (!answer) {
    return name && explain_absence(plan, name, why);
  }
  struct strings facts = text_split(plan->arena, answer, '\x1f');
  if (!*facts.items[0] || facts.items[0][strspn(facts.items[0], "0123456789abcdef")]) {
    return fail(why, "podman gave no id for the image %s", name);
  }
  if (access(recipe_enter(plan), R_OK) != 0) {
    return fail(why, "%s has not been built; `flemma-sandbox image build` does that", recipe_enter(plan));
  }
  plan->image->id = facts.items[0];
  strings_extend(plan->arena, &plan->image->variables, facts.items + 1);
  return true;
}

const char *image_variable(const struct plan *plan, const char *name) {
  list_each(variable, &plan->image->variables) {
    const char *rest = text_after(*variable, name);
    if (rest && *rest == '=') {
      return rest + 1;
    }
  }
  return NULL;
}

struct search {
  const struct plan *plan;
  const char *const *arguments;
};

static bool search_image(const void *context, const char *draft, struct failure *why) {
  const struct search *self = context;
  const struct plan *plan = self->plan;
  const char *program = podman_locate(plan, why);
  struct strings argv = {0};
  if (!program || !container_begin(plan, program, false, &argv, why) ||
      !container_mount(plan, &argv, "type=bind", draft, INSIDE_TMP, why)) {
    return false;
  }
  strings_add(plan->arena, &argv, plan->image->id, "--inventory", INSIDE_TMP);
  strings_extend(plan->arena, &argv, self->arguments);
  return container_run(plan, &argv, why) || fail(why, "cannot look into the image: %s", why->message);
}

bool image_find_programs(const struct plan *plan, const struct strings *places, const struct strings *names,
                         const struct strings *wholly, struct image_programs *programs, struct failure *why) {
  struct arena *arena = plan->arena;
  struct strings facts = {0}, words = {0};
  if (!image_inspect(plan, why)) {
    return false;
  }
  strings_add(arena, &facts, plan->image->id, strings_join(arena, places, ":"), strings_join(arena, names, "/"),
              strings_join(arena, wholly, "/"));
  const char *directory =
      path_join(arena, shims_root(plan->host), digest(arena, strings_join(arena, &facts, "\n"), 20));
  struct buffer list = {.arena = arena};
  if (!shims_keep(plan, directory, search_image, &(struct search){plan, facts.items + 1}, why)) {
    return false;
  }
  if (!file_read(path_join(arena, directory, INVENTORY_LIST), LARGEST_LIST, &list)) {
    return fail_errno(why, "remove %s, whose list of the image's programs cannot be read", directory);
  }
  for (size_t at = 0; at < list.length; at += strlen(list.bytes + at) + 1) {
    list_push(arena, &words, list.bytes + at);
  }
  for (size_t i = 0; i + 2 < words.count; i += 3) {
    const char *copy = *words.items[i + 2] ? path_join(arena, directory, path_name(words.items[i + 2])) : NULL;
    list_push(arena, programs, (struct image_program){words.items[i], words.items[i + 1], copy});
  }
  return true;
}

#include "feature/image/doctor.h"

#include "feature/image/podman/client.h"
#include "feature/image/podman/recipe.h"
#include "os/platform.h"

enum { OLD_DAYS = 30 };

static void check_machine(struct checkup *self) {
  struct failure why;
  enum level level = self->plan->root.foreign ? LEVEL_ERROR : LEVEL_WARNING; /* agents need it, whatever the profile */
  const char *answer = podman_ask(self->plan, WORDS("machine", "list", "--format={{.Running}}"), &why);
  if (!answer) {
    checkup_add(self, level, text_copy(self->arena, why.message), NULL);
  } else if (strstr(answer, "true")) {
    checkup_add(self, LEVEL_OK, "podman's virtual machine is running", NULL);
  } else if (*answer) {
    checkup_add(self, level, "podman's virtual machine is stopped", "Run `podman machine start`");
  } else {
    checkup_add(self, level, "podman has no virtual machine",
                "Run `podman machine init --cpus 4 --memory 6144`, then `podman machine start`");
  }
}

static void check_image(struct checkup *self) {
  struct arena *arena = self->arena;
  const char *build = self->host->plugin ? "Run :FlemmaSandbox image" : "Run `flemma-sandbox image build`";
  struct image_state state;
  struct failure why;
  if (!recipe_state(self->plan, &state, &why)) {
    checkup_add(self, LEVEL_WARNING, text_format(arena, "The image cannot be checked: %s", why.message), NULL);
    return;
  }
  if (state.standing != IMAGE_CURRENT) {
    checkup_add(self, LEVEL_WARNING,
                state.older
                    ? text_format(arena, "The image %s is stale: what it is built from has changed", state.older)
                    : "The image has not been built",
                build);
    return;
  }
  bool old = !state.locked && state.built_days > OLD_DAYS;
  checkup_add(self, old ? LEVEL_WARNING : LEVEL_OK,
              text_format(arena, "The image %s is %ld day%s old, %s", state.tag, state.built_days,
                          state.built_days == 1 ? "" : "s",
                          state.cutoff ? text_format(arena, "with the cutoff %s", state.cutoff) : "with no cooldown"),
              old ? build : NULL);
  if (state.floating.count > 0) {
    checkup_add(self, LEVEL_WARNING,
                text_format(arena, "Not held to the cutoff: %s", strings_join(arena, &state.floating, ", ")),
                "Once they can be asked, run `flemma-sandbox image build --rebuild`");
  }
}

void check_container(struct checkup *checkup) {
  const struct plan *plan = checkup->plan;
  checkup->section = "Container";
  if (plan && !platform_is_linux()) {
    check_machine(checkup);
  }
  if (plan && plan->root.foreign && policy_is(plan->policy, KEY_PODMAN_IMAGE, "auto")) {
    check_image(checkup);
  }
}

#include "feature/image/podman/image.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/image/podman/client.h"
#include "feature/image/podman/container.h"
#include "feature/image/podman/recipe.h"
#include "os/cache.h"
#include "os/file.h"
#include "os/platform.h"
#include "wire/frame.h"
#include "wire/shim_format.h"

#include <sys/stat.h>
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

bool image_inspect(const struct plan *plan, struct image *image, struct failure *why) {
  static const char format[] = "--format={{.Id}}{{range .Config.Env}}\x1f{{.}}{{end}}";
  const char *name = image_name(plan, why), *answer = name ? value_get_string(plan->host->answers, name) : NULL;
  answer = name && !answer ? podman_ask(plan, WORDS("image", "inspect", format, "--", name), why) : answer;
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
  value_set_string(plan->arena, plan->host->answers, name, answer);
  *image = (struct image){facts.items[0]};
  strings_extend(plan->arena, &image->variables, facts.items + 1);
  return true;
}

static bool find_path(const struct plan *plan, const char **path, struct failure *why) {
  struct image image = {0};
  bool inspected = image_inspect(plan, &image, why);
  *path = NULL;
  list_each(variable, &image.variables) {
    *path = *path ? *path : text_after(*variable, "PATH=");
  }
  return inspected;
}

struct search {
  const struct plan *plan;
  const char *const *arguments; /* the image, then those of enter */
};

static bool search_image(const void *context, const char *draft, struct failure *why) {
  const struct search *self = context;
  const struct plan *plan = self->plan;
  const char *program = podman_locate(plan, why);
  struct strings argv = {0};
  if (!program || !container_begin(plan, program, false, &argv, why) ||
      !container_mount(plan, &argv, "type=bind", draft, OWN_TMP, why)) {
    return false;
  }
  strings_add(plan->arena, &argv, self->arguments[0], "--inventory", OWN_TMP);
  strings_extend(plan->arena, &argv, self->arguments + 1);
  return container_run(plan, &argv, why) || fail(why, "cannot look into the image: %s", why->message);
}

/* A container does that once for each image, and the answer is kept. */
static bool find_programs(const struct plan *plan, const struct strings *places, const struct strings *names,
                          const struct strings *wholly, struct foreign_programs *programs, struct failure *why) {
  struct arena *arena = plan->arena;
  struct strings facts = {0};
  struct image image;
  if (!image_inspect(plan, &image, why)) {
    return false;
  }
  strings_add(arena, &facts, image.id, strings_join(arena, places, ":"), strings_join(arena, names, "/"),
              strings_join(arena, wholly, "/"));
  const char *directory = path_join(arena, plan->shims.directory, digest(arena, strings_join(arena, &facts, "\n"), 20));
  struct buffer list = {.arena = arena};
  if (!directory_keep(arena, directory, search_image, &(struct search){plan, facts.items}, why)) {
    return false;
  }
  if (!file_read(path_join(arena, directory, INVENTORY_LIST), LARGEST_LIST, &list)) {
    return fail_errno(why, "remove %s, whose list of the image's programs cannot be read", directory);
  }
  struct strings words = frame_words(arena, list.bytes, list.length);
  for (size_t i = 0; i + 2 < words.count; i += 3) {
    const char *copy = *words.items[i + 2] ? path_join(arena, directory, path_name(words.items[i + 2])) : NULL;
    list_push(arena, programs, (struct foreign_program){words.items[i], words.items[i + 1], copy});
  }
  return true;
}

static bool list_volumes(const struct plan *plan, struct strings *names, struct failure *why) {
  const char *answer = podman_ask(plan, WORDS("volume", "ls", "--quiet"), why);
  *names = text_split(plan->arena, answer ? answer : "", '\n');
  return answer;
}

static const char *open_volume(const struct plan *plan, const char *name) {
  const char *const *question = WORDS("volume", "inspect", "--format={{.Mountpoint}}", name);
  struct failure reported_by_the_launch;
  struct stat status;
  if (!platform_is_linux()) {
    return NULL;
  }
  const char *path = podman_ask(plan, question, &reported_by_the_launch);
  if (!path) {
    (void)podman_ask(plan, WORDS("volume", "create", name), &reported_by_the_launch); /* or another launch just has */
    path = podman_ask(plan, question, &reported_by_the_launch);
  }
  return path && *path == '/' && lstat(path, &status) == 0 && status.st_uid == geteuid() ? path : NULL;
}

static bool remove_volume(const struct plan *plan, const char *name, struct failure *why) {
  return podman_ask(plan, WORDS("volume", "rm", name), why);
}

/* Rootless podman has only what systemd delegates to the user. enter confirms the guess in each launch. */
static bool has_controller(struct arena *arena, const char *controller) {
  const char *path = text_format(arena, "/sys/fs/cgroup/user.slice/user-%u.slice/user@%u.service/cgroup.controllers",
                                 geteuid(), geteuid());
  struct strings delegated = text_split(arena, text_trimmed(arena, file_text(arena, path, LARGEST_LIST, "")), ' ');
  return geteuid() == 0 || !platform_is_linux() || strings_contain(&delegated, controller);
}

const struct engine podman_engine = {find_path,   find_programs, list_volumes,
                                     open_volume, remove_volume, has_controller};

#include "backend/launch.h"

#include "backend/sockets.h"
#include "plan/environment.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

/* A directory that we can write and that the Plan closes, so that a refusal there proves something. */
static const char *find_canary(const struct plan *plan) {
  const char *candidates[] = {plan->home->path, "/var/tmp", "/tmp", plan->workspace->path};
  for (size_t i = 0; i < COUNT_OF(candidates); i++) {
    const struct node *node = walk_path(plan->host, candidates[i]).node;
    if (node->kind == NODE_DIRECTORY && plan_region(plan, node)->access == ACCESS_READ &&
        access(node->path, W_OK) == 0) {
      return node->path;
    }
  }
  return NULL;
}

static void evidence_options(const struct setup *setup, struct strings *options) {
  const struct plan *plan = setup->plan;
  const struct backend *backend = setup->choice->builtin;
  /* The user's own arguments may open anything, so then only the namespace is evidence. */
  const char *canary = plan->relies_on[backend->arguments_key] ? NULL : find_canary(plan);
  struct stat mounts;
  if (canary) {
    strings_add(plan->arena, options, "--refused", canary);
  } else if (!backend->without_mounts && stat(setup->mounts ? setup->mounts : "/proc/self/ns/mnt", &mounts) == 0) {
    strings_add(plan->arena, options, "--outside-mounts", text_format(plan->arena, "%ju", (uintmax_t)mounts.st_ino));
  }
}

void redirect_options(const struct setup *setup, struct strings *options) {
  const struct plan *plan = setup->plan;
  list_each(overlay, &plan->overlays) {
    if (nodes_contain(&setup->overlaid, (*overlay)->node) || !(*overlay)->stand_in) {
      continue;
    }
    strings_add(plan->arena, options, "--create", (*overlay)->stand_in);
    list_each(variable, &(*overlay)->redirects) {
      strings_add(plan->arena, options, "--set", *variable);
    }
  }
}

static bool is_readable(const struct setup *setup, const char *path) {
  struct verdict verdict = plan_judge(setup->plan, path);
  bool replaced = false;
  list_each(file, &setup->files) {
    replaced |= text_equal(file->target, verdict.path);
  }
  return replaced || access_reaches_host(verdict.access);
}

static void common_options(const struct setup *setup, struct strings *options) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  evidence_options(setup, options);
  list_each(name, &plan->unset) {
    strings_add(arena, options, "--unset", *name);
  }
  list_each(variable, &plan->variables) {
    strings_add(arena, options, "--set", *variable);
  }
  list_each(extension, &plan->extensions) {
    strings_add(arena, options, "--extend", extension->variable, extension->before, extension->after);
  }
  if (!setup->awaits_overlays) {
    redirect_options(setup, options);
  }
  if (plan->relies_on[KEY_GUARD_SECRETS] && !plan->root.foreign) { /* an engine closes them itself */
    strings_add(arena, options, "--no-keyrings");
  }
  socket_options(plan, setup->choice->builtin, options);
  list_each(link, &plan->links) {
    if (link->spare || is_readable(setup, link->target)) {
      strings_add(arena, options, "--link", link->spare ? "" : link->target, link->path);
    }
  }
  strings_extend(arena, options, setup->options.items);
}

bool launch_build(struct setup *setup, struct launch *launch, struct failure *why) {
  *launch = (struct launch){0};
  if (!setup_prepare(setup, why)) {
    return false;
  }
  strings_extend(setup->plan->arena, &launch->argv, setup->prefix.items);
  common_options(setup, &launch->options);
  bool built = setup->choice->builtin->compile(setup, launch, why);
  list_each(contents, &launch->files) {
    built = built && host_store(setup->plan->host, *contents, why);
  }
  return built;
}

bool launch_unsupervised(const struct plan *plan, const struct choice *choice, const char *const *command,
                         struct strings *argv, struct failure *why) {
  struct environment environment;
  struct launch launch;
  struct plan *alone = plan_amend(plan);
  alone->net.proxy_on_host = false;
  plan = alone;
  if (!environment_build(plan, &environment, why) || !launch_build(&(struct setup){plan, choice}, &launch, why)) {
    return false;
  }
  *argv = launch.argv;
  strings_extend(plan->arena, argv, launch.options.items);
  list_each(name, &environment.removed) { /* the caller starts the backend, so they can only go inside */
    strings_add(plan->arena, argv, "--unset", *name);
  }
  list_each(variable, &environment.cut) {
    strings_add(plan->arena, argv, "--set", *variable);
  }
  strings_add(plan->arena, argv, "--");
  strings_extend(plan->arena, argv, command);
  return true;
}

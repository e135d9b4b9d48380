#include "backend/backend.h"

#include "backend/limits.h"
#include "backend/network.h"
#include "backend/redirects.h"
#include "backend/sockets.h"
#include "base/path.h"
#include "feature/image/rules.h"
#include "feature/shims/install.h"
#include "os/platform.h"
#include "os/process.h"
#include "plan/environment.h"
#include "policy/floor.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROOF_TIMEOUT_MS = 10000 };

const struct backend *const builtin_backends[] = {&bwrap_backend, &firejail_backend, &landlock_backend, &podman_backend,
                                                  NULL};

const struct backend *backend_named(const char *name) {
  const struct backend *const *backend = builtin_backends;
  while (*backend && !text_equal((*backend)->name, name)) {
    backend++;
  }
  return *backend;
}

/* Even when the workspace is /, these are where programs belong. */
static const char *const system_directories[] = {"/usr/bin", "/bin", "/usr/local/bin", "/usr/sbin", "/sbin", NULL};

static bool could_be_planted(const struct plan *plan, const struct node *node) {
  if (text_index(system_directories, node->parent->path) >= 0) {
    return false;
  }
  for (const struct node *above = node; above && floor_binds_backends(plan->policy); above = above->parent) {
    if (node_stat(above)->owner != 0) { /* the user's own bwrap would be a way round the floor */
      return true;
    }
  }
  bool in_project = node_contains(plan->workspace, node) && !node_contains(plan->workspace, plan->home);
  const struct region *region = plan_region(plan, node); /* a copy is the real thing to a launch with the guard off */
  return in_project || region->access == ACCESS_WRITE || region->rule->overlay;
}

static bool is_program(const struct walk *walk) {
  return !walk->error && walk->node->kind == NODE_FILE && access(walk->node->path, X_OK) == 0;
}

static bool is_safe(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  bool safe = walk.node->parent && !could_be_planted(plan, walk.node);
  list_each(detour, &walk.detours) {
    safe = safe && ((*detour)->kind != NODE_LINK || !(*detour)->parent->parent || !could_be_planted(plan, *detour));
  }
  return safe;
}

const char *program_search(const struct plan *plan, const char *directories, const char *name) {
  struct strings each = text_split(plan->arena, directories ? directories : "/usr/bin:/bin", ':');
  list_each(directory, &each) {
    const char *path = path_join(plan->arena, *directory, name);
    if (**directory == '/' && access(path, X_OK) == 0 && walk_path(plan->host, path).node->kind == NODE_FILE &&
        is_safe(plan, path)) {
      return path;
    }
  }
  return NULL;
}

const char *program_on_path(const struct plan *plan, const char *name) {
  return program_search(plan, host_variable(plan->host, "PATH"), name);
}

const char *program_named_by(const struct plan *plan, enum key_id key, const char *install, struct failure *why) {
  const char *name = policy_string(plan->policy, key), *path = NULL;
  if (*name == '/') {
    struct walk walk = walk_path(plan->host, name);
    path = is_program(&walk) ? name : NULL;
    fail(why, "%s not found, or not a program; correct %s", name, schema[key].name);
  } else if (strchr(name, '/')) {
    fail(why, "%s not found: %s must be a bare name or an absolute path", name, schema[key].name);
  } else if (!(path = program_on_path(plan, name))) {
    fail(why, "%s not found on PATH, outside the workspace and the writable paths; %s, or set %s", name, install,
         schema[key].name);
  }
  return path;
}

const char *path_without_planted(const struct plan *plan) {
  const char *path = host_variable(plan->host, "PATH");
  struct strings each = text_split(plan->arena, path ? path : "/usr/bin:/bin", ':'), kept = {0};
  list_each(directory, &each) {
    if (**directory == '/' && is_safe(plan, path_join(plan->arena, *directory, "any"))) {
      list_push(plan->arena, &kept, *directory);
    }
  }
  return kept.count > 0 ? strings_join(plan->arena, &kept, ":") : "/usr/bin:/bin";
}

bool backend_locate(const struct plan *plan, struct choice *choice, struct failure *why) {
  const struct backend *backend = choice->builtin;
  if (!backend->runs_image && !platform_is_linux()) {
    return fail(why, "%s requires Linux", backend->name);
  }
  if (backend->program_key == KEY_COUNT) {
    return backend->present(plan, why);
  }
  choice->program = program_named_by(plan, backend->program_key, backend->install, why);
  return choice->program;
}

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

const char *fallback_loss(const struct plan *plan, enum key_id key, const char *otherwise) {
  switch (key) {
  case KEY_LIMIT_MEMORY:
  case KEY_LIMIT_PROCESSES:
  case KEY_LIMIT_OPEN_FILES:
  case KEY_LIMIT_CPUS:
    return limit_loss(plan, key, false);
  case KEY_COMMANDS_DENY:
  case KEY_COMMANDS_EXTRA:
  case KEY_COOLDOWN_DAYS:
  case KEY_NET_MAIL:
    return shim_loss(plan, key, false);
  case KEY_BWRAP_EXTRA_ARGS:
    return "they are not applied";
  default:
    return otherwise;
  }
}

bool enter_options(const struct plan *plan, const struct choice *choice, struct strings *options, struct failure *why) {
  const struct backend *backend = choice->builtin;
  bool is_bwrap = backend == &bwrap_backend;
  struct arena *arena = plan->arena;
  /* The user's own arguments may open anything, so then only the namespace is evidence. */
  bool opened = plan->relies_on[KEY_PODMAN_EXTRA_ARGS] || (is_bwrap && plan->relies_on[KEY_BWRAP_EXTRA_ARGS]);
  const char *canary = opened ? NULL : find_canary(plan);
  struct stat mounts;
  if (canary) {
    strings_add(arena, options, "--refused", canary);
  } else if (!backend->without_mounts && stat("/proc/self/ns/mnt", &mounts) == 0) {
    strings_add(arena, options, "--outside-mounts", text_format(arena, "%ju", (uintmax_t)mounts.st_ino));
  }
  if (is_bwrap && !opened && !choice->reduced) { /* which leaves enter no /proc/self */
    bwrap_confirm_mounts(plan, options);
  }
  if (!shim_options(plan, backend->covers, options, why)) {
    return false;
  }
  list_each(name, &plan->unset) {
    strings_add(arena, options, "--unset", *name);
  }
  list_each(variable, &plan->variables) {
    strings_add(arena, options, "--set", *variable);
  }
  redirect_options(plan, options);
  if (plan->relies_on[KEY_GUARD_SECRETS] && !plan->image) { /* podman closes them itself */
    strings_add(arena, options, "--no-keyrings");
  }
  socket_options(plan, backend, options);
  network_options(plan, options);
  limit_options(plan, plan->image || (is_bwrap && !plan->privileged), options);
  list_each(file, &plan->substitutes) {
    const char *state = plan->host->agent_state; /* on the host, so that it needs no mount */
    if (file->writable && (backend->covers || (state && path_contains(state, file->path)))) {
      strings_add(arena, options, "--file", file->path, file->contents);
    } else if (file->variable && !backend->covers) {
      const char *copy = host_store(plan->host, file->contents, why);
      if (!copy) {
        return false;
      }
      strings_add(arena, options, "--set", text_format(arena, "%s=%s", file->variable, copy));
    }
  }
  list_each(link, &plan->links) {
    if (access_reaches_host(plan_judge(plan, link->target).access)) {
      strings_add(arena, options, "--link", link->target, link->path);
    }
  }
  return !backend->add_options || backend->add_options(plan, options, why);
}

static bool wrap_entering(const struct plan *plan, const struct choice *choice, const char *const *tail,
                          struct strings *argv, struct failure *why) {
  struct inner inner = {0};
  strings_add(plan->arena, &inner.argv, plan_enter(plan));
  if (!enter_options(plan, choice, &inner.argv, why)) {
    return false;
  }
  strings_extend(plan->arena, &inner.argv, tail);
  return choice->builtin->wrap(plan, choice, &inner, argv, why);
}

bool backend_wrap(const struct plan *plan, const struct choice *choice, const char *const *command,
                  struct strings *argv, struct failure *why) {
  struct strings tail = {0};
  struct environment environment;
  if (!environment_build(plan, &environment, why)) {
    return false;
  }
  list_each(name, &environment.removed) { /* the caller starts the backend, so they can only go inside */
    strings_add(plan->arena, &tail, "--unset", *name);
  }
  strings_add(plan->arena, &tail, "--");
  strings_extend(plan->arena, &tail, command);
  return wrap_entering(plan, choice, tail.items, argv, why);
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
  static const char *const tail[] = {"--prove", NULL}, *const bare[] = {"LC_ALL=C", "PATH=/usr/bin:/bin", NULL};
  const struct backend *backend = choice->builtin;
  struct strings argv = {0};
  struct buffer output = {.arena = plan->arena};
  if (!wrap_entering(plan_bare(plan), choice, tail, &argv, why)) {
    return false;
  }
  int status = process_capture(argv.items, backend->runs_image ? backend->own_environment(plan) : bare,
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

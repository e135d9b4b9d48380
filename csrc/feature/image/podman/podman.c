/* podman 4.3 and later: a container on an image, with one mount for each boundary of the Plan. */
#include "backend/backend.h"

#include "backend/launch.h"
#include "backend/limits.h"
#include "feature/image/inside/mux.h"
#include "feature/image/podman/client.h"
#include "feature/image/podman/container.h"
#include "feature/image/podman/image.h"
#include "feature/image/rules.h"

#include <stdint.h>
#include <sys/stat.h>

/* A remote podman 4.3 cannot do without. It takes them only as reads of one byte each, and the relay writes frames. */
#define UNLIKELY_KEYS "ctrl-^,ctrl-],ctrl-_,ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-^"

enum { PROCESSES_OF_OURS = 2 }; /* the relay's end and the monitor */

static const struct {
  enum key_id key;
  const char *option, *controller;
  double offset;
} cgroup_limits[] = {
    {KEY_LIMIT_MEMORY, "--memory=%.0f", "memory"},
    {KEY_LIMIT_MEMORY, "--memory-swap=%.0f"},
    {KEY_LIMIT_PROCESSES, "--pids-limit=%.0f", "pids", PROCESSES_OF_OURS},
    {KEY_LIMIT_CPUS, "--cpus=%g", "cpu"},
};

static bool has_extra_arguments(const struct plan *plan) {
  return plan->relies_on[KEY_PODMAN_EXTRA_ARGS];
}

static void add_confirmations(const struct plan *plan, struct strings *options) {
  struct arena *arena = plan->arena;
  struct stat network;
  if (has_extra_arguments(plan)) { /* which may open anything */
    return;
  }
  const char *closed = policy_runs_gvisor(plan->policy) ? "--closed" : "--read-only"; /* its mounts do not say */
  strings_add(arena, options, closed, "/");
  if (stat("/proc/self/ns/net", &network) == 0) {
    strings_add(arena, options, "--outside-network", text_format(arena, "%ju", (uintmax_t)network.st_ino));
  }
  list_each(region, &plan->regions) {
    if (container_shows(region) && region->access != ACCESS_WRITE && region->access != ACCESS_PRIVATE) {
      strings_add(arena, options, container_can_close(plan, region) ? "--masked" : closed, region->node->path);
    }
  }
  container_confirm_mounts(plan, options);
  /* podman ignores a limit that it cannot set. gVisor holds them from outside, where they cannot be seen. */
  for (size_t i = 0; i < COUNT_OF(cgroup_limits) && !policy_runs_gvisor(plan->policy); i++) {
    enum key_id key = cgroup_limits[i].key;
    if (cgroup_limits[i].controller && plan->relies_on[key] && limit_has_cgroup(plan, key)) {
      strings_add(arena, options, "--limited", cgroup_limits[i].controller);
    }
  }
}

static void add_options(const struct plan *plan, const struct image *image, struct strings *options) {
  add_confirmations(plan, options);
  limit_options(plan, true, options);
  list_each(variable, &image->variables) {
    strings_add(plan->arena, options, "--default", *variable);
  }
  /* The host's locale is unlikely to be in the image. */
  strings_add(plan->arena, options, "--default", "LANG=C.UTF-8", "--default", ("PATH=" USUAL_PATH));
  list_each(region, &plan->regions) {
    bool in_scratch = region->outer && region->outer->access == ACCESS_PRIVATE && container_shows(region->outer);
    if (region->boundary && region->node->kind == NODE_LINK && in_scratch) {
      strings_add(plan->arena, options, "--link", region->node->target, region->node->path);
    }
  }
}

static bool prepare(struct setup *setup, struct failure *why) {
  struct image image;
  return image_inspect(setup->plan, &image, why) && container_make_masks(setup->plan, why) &&
         container_clear_volumes(setup->plan, setup->choice->program, image.id, why);
}

static bool compile(const struct setup *setup, struct launch *launch, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  struct strings *argv = &launch->argv;
  struct image image;
  if (setup->supervised) {
    strings_add(arena, argv, plan->host->enter, MUX_OUTER, setup->terminal ? STREAMS_TERMINAL : STREAMS_PLAIN);
  }
  if (!image_inspect(plan, &image, why) || !container_begin(plan, setup->choice->program, plan->network, argv, why) ||
      !container_mount_plan(setup, argv, why)) {
    return false;
  }
  add_options(plan, &image, &launch->options);
  strings_add(arena, argv, policy_flag(plan->policy, KEY_PRIVATE_IPC) ? "--ipc=private" : "--ipc=host");
  for (size_t i = 0; i < COUNT_OF(cgroup_limits); i++) {
    enum key_id key = cgroup_limits[i].key;
    if (plan->relies_on[key] && limit_has_cgroup(plan, key)) {
      list_push(
          arena, argv,
          text_format(arena, cgroup_limits[i].option, policy_number(plan->policy, key) + cgroup_limits[i].offset));
    }
  }
  if (setup->supervised) {
    strings_add(arena, argv, "--interactive", "--sig-proxy=false", "--detach-keys=" UNLIKELY_KEYS);
  }
  if (has_extra_arguments(plan)) {
    strings_extend(arena, argv, value_to_strings(arena, policy_value(plan->policy, KEY_PODMAN_EXTRA_ARGS)).items);
  }
  strings_add(arena, argv, image.id); /* whose entry point is enter */
  return true;
}

static const char *limit_loss(const struct plan *plan, enum key_id key) {
  if ((key != KEY_LIMIT_MEMORY && key != KEY_LIMIT_CPUS) || limit_has_cgroup(plan, key)) {
    return NULL;
  }
  return text_format(plan->arena, "podman ignores it, since no cgroup is delegated to you%s",
                     key == KEY_LIMIT_MEMORY ? "; each process is held to it by itself instead" : "");
}

static void add_risks(const struct plan *plan, struct strings *risks) {
  if (plan->privileged) {
    strings_add(plan->arena, risks, "allow_privileged has no effect in a container.");
  }
  if (plan->host->agent) {
    strings_add(plan->arena, risks,
                "The agent's volumes last between projects, and any command of its can change them.");
  }
}

static const struct cure cures[] = {
    {"cgroups in hybrid mode",
     "crun cannot work here: install runc, and set sandbox.backends.podman.runtime = \"runc\""},
    {"newuidmap", "install the uidmap package"},
    {"subuid", "rootless podman needs a range of ids for you in /etc/subuid and /etc/subgid"},
    {"keep-id is only supported", "use a rootless connection: podman machine set --rootful=false"},
    {"podman machine", "start podman's virtual machine: podman machine start"},
    {"slirp4netns", "a container's network needs slirp4netns or passt, and a /dev/net/tun that you can open"},
    {"root network namespace", "this gVisor cannot give a rootless container a network; use a newer one, or runc"},
    {"with Landlock", "if the runtime is gVisor, name it in sandbox.backends.podman.runtime; else set "
                      "sandbox.backends.landlock.max_abi = 5"},
    {"no cgroup holds", "podman could not set a limit; set it to 0 in policy.limits to do without"},
    {"went astray",
     "a directory on the way became a link while the container started; try again once other commands have ended"},
    {"cannot clear the way", "remove the volume with `podman volume rm`; the next launch makes a new one"},
    {"cannot start in", "a container has only the workspace and the listed paths: add the directory to "
                        "policy.ro_paths, or for a chat set tools.bash.cwd = \"urn:flemma:cwd\""},
    {"invalid argument", "a read-only path cannot have another file system mounted in it; list the parts instead"},
    {"unknown flag", "podman 4.3 or later is needed; also check sandbox.backends.podman.extra_args"},
    {0},
};

const struct backend podman_backend = {
    .name = "podman",
    .description = "Podman (a container on an image)",
    .priority = 20,
    .program_key = KEY_PODMAN_PATH,
    .install = PODMAN_INSTALL,
    .needs_supervisor = true,
    .foreign_root = true,
    .covers = true,
    .own_environment = podman_environment,
    .proof_timeout_ms = CONTAINER_START_MS,
    .add_risks = add_risks,
    .claims =
        {
            [CAN_LIMIT_WRITES] = {no_loss},
            [CAN_CLOSE_PATHS] = {no_loss},
            [CAN_HIDE_ROOT] = {no_loss},
            [CAN_REPLACE_HOME] = {no_loss},
            [CAN_REPLACE_TMP] = {no_loss},
            [CAN_SIZE_TMP] = {no_loss},
            [CAN_REPLACE_FILES] = {no_loss},
            [CAN_PASS_DEVICES] = {no_loss},
            [CAN_ISOLATE_IPC] = {no_loss},
            [CAN_CLOSE_SOCKETS] = {no_loss},
            [CAN_CLOSE_NETWORK] = {no_loss},
            [CAN_DROP_PRIVILEGE] = {no_loss},
            [CAN_FILTER_VARIABLES] = {no_loss},
            [CAN_SHIM] = {no_loss},
            [CAN_TAKE_ENGINE_ARGUMENTS] = {no_loss},
            [CAN_LIMIT_RESOURCES] = {limit_loss},
        },
    .lack = "only bwrap does that",
    .arguments_key = KEY_PODMAN_EXTRA_ARGS,
    .prepare = prepare,
    .compile = compile,
    .cures = cures,
};

#include "feature/image/builder.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/image/podman/client.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20 };

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction before[COUNT_OF(endings)];
static volatile sig_atomic_t interruption;
static struct process running;

static void pass_on(int number) {
  interruption = number;
  process_signal(&running, SIGTERM);
}

static bool catch_endings(void) {
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    if (before[i].sa_handler != SIG_IGN &&
        sigaction(endings[i], &(struct sigaction){.sa_handler = pass_on}, NULL) != 0) {
      return false;
    }
  }
  return true;
}

void builder_say(const struct builder *builder, const char *format, ...) {
  char words[2 * sizeof builder->why->message] = "";
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(words, sizeof words, format, arguments); /* cut short at worst */
  va_end(arguments);
  const char *line =
      text_format(builder->arena, "flemma-sandbox: %s\n", text_inert(builder->arena, words, strlen(words)));
  (void)descriptor_write(STDERR_FILENO, line, strlen(line)); /* a build goes on unwatched */
}

bool builder_float(struct builder *builder, const char *source, const char *consequence, const char *cure) {
  if (interruption) {
    return false;
  }
  if (!builder->order.cutoff) {
    builder_say(builder, "%s; there is no cooldown, so %s", builder->why->message, consequence);
    return true;
  }
  if (!builder->order.may_float) {
    return fail(builder->why, "%.1400s; %s, or set image.allow_floating = true", builder->why->message, cure);
  }
  builder_say(builder, "warning: %s floats, outside the cooldown: %s (%s)", source, consequence, builder->why->message);
  strings_add_once(builder->arena, &builder->floating, source);
  return true;
}

const char *builder_path(const struct builder *builder, const char *name) {
  return path_join(builder->arena, builder->directory, name);
}

/* Readable by all, for apt's own user. The directory above is private. */
static bool put(struct builder *builder, const char *name, const char *contents) {
  const char *path = builder_path(builder, name), *folder = path_parent(builder->arena, path);
  return (file_replace(builder->arena, path, contents, strlen(contents)) && chmod(path, 0644) == 0 &&
          chmod(folder, 0755) == 0) ||
         fail_errno(builder->why, "cannot write %s", path);
}

bool builder_unpack(struct builder *builder, const char *folder, const struct embedded *files) {
  while (files->name && put(builder, path_join(builder->arena, folder, files->name), files->contents)) {
    files++;
  }
  return !files->name;
}

bool builder_give(struct builder *builder, const char *name, const char *contents) {
  return put(builder, path_join(builder->arena, "recipe/given", name), contents ? contents : "");
}

const char *builder_read(struct builder *builder, const char *name) {
  const char *path = builder_path(builder, name), *text = file_text(builder->arena, path, LARGEST_FILE, NULL);
  return text || fail_errno(builder->why, "cannot read %s", path) ? text : NULL;
}

static const char *host_authorities(struct host *host) {
  const char *bundles[] = {host_path_variable(host, "SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"};
  for (size_t i = 0; i < COUNT_OF(bundles); i++) {
    struct buffer contents = {.arena = host->arena};
    if (bundles[i] && file_read(bundles[i], LARGEST_FILE, &contents)) {
      return text_format(host->arena, "%s\n", buffer_text(&contents));
    }
  }
  return NULL;
}

static bool take_turn(struct builder *builder, const char *folder) {
  const char *path = path_join(builder->arena, folder, "turn");
  if (!directory_create(folder, 0700) || (builder->turn = file_open_regular(path, O_RDWR | O_CREAT)) < 0) {
    return fail_errno(builder->why, "cannot create %s", path);
  }
  if (flock(builder->turn, LOCK_EX | LOCK_NB) == 0) {
    return true;
  }
  if (errno == EWOULDBLOCK) {
    builder_say(builder, "waiting for another build of an image to finish");
  }
  return flock(builder->turn, LOCK_EX) == 0 || fail_errno(builder->why, "cannot lock %s", path);
}

bool builder_open(struct builder *builder, const struct plan *plan, struct failure *why) {
  const char *folder = host_own(plan->host, BASE_STATE, "image");
  *builder = (struct builder){.arena = plan->arena, .plan = plan, .why = why, .turn = -1};
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    (void)sigaction(endings[i], NULL, &before[i]); /* fails only for a signal that does not exist */
  }
  if (!image_settings_read(plan->arena, plan->policy, &builder->order, why) || !podman_locate(plan, why) ||
      !take_turn(builder, folder)) {
    return false;
  }
  builder->directory = path_join(plan->arena, folder, "work");
  if (!catch_endings() || !tree_remove(builder->directory) ||
      !directory_create(builder_path(builder, "fetched"), 0700)) {
    return fail_errno(why, "cannot prepare %s", builder->directory);
  }
  return builder_unpack(builder, "recipe", recipe_files) &&
         builder_give(builder, "authorities", host_authorities(plan->host)) &&
         builder_give(builder, "cutoff", builder->order.cutoff);
}

static const char *container_name(const struct builder *builder) {
  return text_format(builder->arena, "flemma-sandbox-build-%s", digest(builder->arena, builder->directory, 12));
}

const char *builder_alias(struct builder *builder, const char *image) {
  builder->alias = text_format(builder->arena, "localhost/%s:latest", container_name(builder));
  return podman_ask(builder->plan, WORDS("tag", image, builder->alias), builder->why) ? builder->alias : NULL;
}

void builder_close(struct builder *builder) {
  struct failure ignored; /* what is left is only litter, and the outcome stands */
  if (interruption) {
    const char *name = container_name(builder), *working = text_format(builder->arena, "%s-working-container", name);
    (void)podman_ask(builder->plan, WORDS("rm", "--force", "--ignore", "--time=0", name, working), &ignored);
  }
  if (builder->alias) {
    (void)podman_ask(builder->plan, WORDS("untag", builder->alias, builder->alias), &ignored);
  }
  list_each(image, &builder->scrap) {
    (void)podman_ask(builder->plan, WORDS("rmi", "--no-prune", *image), &ignored);
  }
  if (builder->directory) {
    (void)tree_remove(builder->directory);
  }
  descriptor_close(&builder->turn);
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    (void)sigaction(endings[i], &before[i], NULL);
  }
  if (interruption) {
    (void)raise(interruption);
  }
}

static int open_stream(const struct builder *builder, const char *name) {
  return name ? open(builder_path(builder, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)
              : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

int builder_run(struct builder *builder, const char *const *argv, const char *output, const char *errors) {
  cleanup_fd int printed = open_stream(builder, output);
  cleanup_fd int complaints = open_stream(builder, errors);
  /* It has no input, which is meant for the command that the image is being built for. */
  struct child child = {argv, podman_environment(builder->plan), DESCRIPTORS(DEV_NULL, printed, complaints),
                        CHILD_CLOSES_REST};
  bool started = !interruption && printed >= 0 && complaints >= 0 && process_start(&running, child);
  if (interruption) { /* it may have come before there was a child to tell */
    pass_on(interruption);
  }
  int status = started ? process_wait(&running, WAIT_FOREVER) : -1; /* a build may take hours, and can be interrupted */
  if (interruption || status < 0) {
    (void)(interruption ? fail(builder->why, "interrupted") : fail_errno(builder->why, "cannot run %s", argv[0]));
    return -1;
  }
  return status;
}

static bool run_podman(struct builder *builder, const char *const *words, const char *output, const char *task) {
  const char *program = podman_locate(builder->plan, builder->why);
  struct strings argv = {0};
  if (!program) {
    return false;
  }
  strings_add(builder->arena, &argv, program, "--log-level=error");
  /* The user may have named the only runtime that works here. gVisor is meant for commands, not builds. */
  const char *runtime = policy_string(builder->plan->policy, KEY_PODMAN_RUNTIME);
  if (!text_equal(runtime, "auto") && !strstr(path_name(runtime), "runsc")) {
    strings_add(builder->arena, &argv, "--runtime", runtime);
  }
  strings_extend(builder->arena, &argv, words);
  int status = builder_run(builder, argv.items, output, NULL);
  return status == 0 ||
         (status > 0 &&
          fail(builder->why, "could not %s: podman %s exited with %d, for the reason above", task, words[0], status));
}

bool builder_podman(struct builder *builder, const char *const *words, const char *task) {
  return run_podman(builder, words, NULL, task);
}

bool builder_step(struct builder *builder, const char *image, const char *step, const char *output, const char *task) {
  struct arena *arena = builder->arena;
  struct strings words = {0};
  if (strchr(builder->directory, ':')) {
    return fail(builder->why, "podman cannot mount %s, which has a colon; move XDG_STATE_HOME", builder->directory);
  }
  /* The host's network, so that a mirror or a proxy on its loopback works. No step runs a package's own code but
   * Debian's. A step is process 1 and would ignore a signal passed to it, so podman is left to die of it. */
  strings_add(arena, &words, "run", "--rm", "--replace", "--name", container_name(builder), "--pull=never",
              "--user=0:0", "--sig-proxy=false", "--log-driver=none", "--entrypoint=/bin/sh",
              text_equal(step, "survey") ? "--network=none" : "--network=host");
  for (const char *const *folder = WORDS("recipe", "fetched", "sources"); *folder; folder++) {
    const char *path = builder_path(builder, *folder);
    if (access(path, F_OK) == 0) {
      strings_add(arena, &words, text_format(arena, "--volume=%s:/tmp/%s:ro,z", path, *folder));
    }
  }
  strings_add(arena, &words, image, "/tmp/recipe/steps.sh", step);
  return run_podman(builder, words.items, output, task);
}

#include "feature/image/builder.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/image/podman/client.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20 };

static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
static struct sigaction before[COUNT_OF(endings)];
static volatile sig_atomic_t interruption, child;

static void pass_on(int number) {
  int error = errno;
  interruption = number;
  if (child > 0) {
    kill(child, SIGTERM);
  }
  errno = error;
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

void workshop_say(const struct workshop *shop, const char *format, ...) {
  char words[2 * sizeof shop->why->message] = "";
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(words, sizeof words, format, arguments); /* cut short at worst */
  va_end(arguments);
  const char *line = text_format(shop->arena, "flemma-sandbox: %s\n", text_inert(shop->arena, words, strlen(words)));
  (void)descriptor_write(STDERR_FILENO, line, strlen(line)); /* a build goes on unwatched */
}

bool workshop_float(struct workshop *shop, const char *source, const char *consequence, const char *cure) {
  if (interruption) {
    return false;
  }
  if (!shop->order.cutoff) {
    workshop_say(shop, "%s; there is no cooldown, so %s", shop->why->message, consequence);
    return true;
  }
  if (!shop->order.may_float) {
    return fail(shop->why, "%.1400s; %s, or set image.allow_floating = true", shop->why->message, cure);
  }
  workshop_say(shop, "warning: %s floats, outside the cooldown: %s (%s)", source, consequence, shop->why->message);
  strings_add_once(shop->arena, &shop->floating, source);
  return true;
}

const char *workshop_path(const struct workshop *shop, const char *name) {
  return path_join(shop->arena, shop->directory, name);
}

/* Readable by all, for apt's own user. The directory above is private. */
static bool put(struct workshop *shop, const char *name, const char *contents) {
  const char *path = workshop_path(shop, name), *folder = path_parent(shop->arena, path);
  return (file_replace(shop->arena, path, contents, strlen(contents)) && chmod(path, 0644) == 0 &&
          chmod(folder, 0755) == 0) ||
         fail_errno(shop->why, "cannot write %s", path);
}

bool workshop_unpack(struct workshop *shop, const char *folder, const struct embedded *files) {
  while (files->name && put(shop, path_join(shop->arena, folder, files->name), files->contents)) {
    files++;
  }
  return !files->name;
}

bool workshop_give(struct workshop *shop, const char *name, const char *contents) {
  return put(shop, path_join(shop->arena, "recipe/given", name), contents ? contents : "");
}

const char *workshop_read(struct workshop *shop, const char *name) {
  struct buffer contents = {.arena = shop->arena};
  const char *path = workshop_path(shop, name);
  return file_read(path, LARGEST_FILE, &contents) || fail_errno(shop->why, "cannot read %s", path)
             ? buffer_text(&contents)
             : NULL;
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

static bool take_turn(struct workshop *shop, const char *folder) {
  const char *path = path_join(shop->arena, folder, "turn");
  if (!directory_create(folder, 0700) || (shop->turn = file_open_regular(path, O_RDWR | O_CREAT)) < 0) {
    return fail_errno(shop->why, "cannot create %s", path);
  }
  if (flock(shop->turn, LOCK_EX | LOCK_NB) == 0) {
    return true;
  }
  if (errno == EWOULDBLOCK) {
    workshop_say(shop, "waiting for another build of an image to finish");
  }
  return flock(shop->turn, LOCK_EX) == 0 || fail_errno(shop->why, "cannot lock %s", path);
}

bool workshop_open(struct workshop *shop, const struct plan *plan, struct failure *why) {
  const char *folder = host_own(plan->host, BASE_STATE, "image");
  *shop = (struct workshop){.arena = plan->arena, .plan = plan, .why = why, .turn = -1};
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    (void)sigaction(endings[i], NULL, &before[i]); /* fails only for a signal that does not exist */
  }
  if (!order_read(plan->arena, plan->policy, &shop->order, why) || !podman_locate(plan, why) ||
      !take_turn(shop, folder)) {
    return false;
  }
  shop->directory = path_join(plan->arena, folder, "work");
  if (!catch_endings() || !tree_remove(shop->directory) || !directory_create(workshop_path(shop, "fetched"), 0700)) {
    return fail_errno(why, "cannot prepare %s", shop->directory);
  }
  return workshop_unpack(shop, "recipe", recipe_files) &&
         workshop_give(shop, "authorities", host_authorities(plan->host)) &&
         workshop_give(shop, "cutoff", shop->order.cutoff);
}

static const char *container_name(const struct workshop *shop) {
  return text_format(shop->arena, "flemma-sandbox-build-%s", digest(shop->arena, shop->directory, 12));
}

const char *workshop_alias(struct workshop *shop, const char *image) {
  shop->alias = text_format(shop->arena, "localhost/%s:latest", container_name(shop));
  return podman_ask(shop->plan, WORDS("tag", image, shop->alias), shop->why) ? shop->alias : NULL;
}

void workshop_close(struct workshop *shop) {
  struct failure ignored; /* what is left is only litter, and the outcome stands */
  if (interruption) {
    const char *name = container_name(shop), *working = text_format(shop->arena, "%s-working-container", name);
    (void)podman_ask(shop->plan, WORDS("rm", "--force", "--ignore", "--time=0", name, working), &ignored);
  }
  if (shop->alias) {
    (void)podman_ask(shop->plan, WORDS("untag", shop->alias, shop->alias), &ignored);
  }
  list_each(image, &shop->scrap) {
    (void)podman_ask(shop->plan, WORDS("rmi", "--no-prune", *image), &ignored);
  }
  if (shop->directory) {
    (void)tree_remove(shop->directory);
  }
  descriptor_close(&shop->turn);
  for (size_t i = 0; i < COUNT_OF(endings); i++) {
    (void)sigaction(endings[i], &before[i], NULL);
  }
  if (interruption) {
    (void)raise(interruption);
  }
}

/* Between fork and exec. Input is closed: it is meant for the command that the image is being built for. */
static bool redirect(const char *output, const char *errors) {
  int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
  return dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
         dup2(output ? open(output, flags, 0644) : STDERR_FILENO, STDOUT_FILENO) >= 0 &&
         (!errors || dup2(open(errors, flags, 0644), STDERR_FILENO) >= 0);
}

int workshop_run(struct workshop *shop, const char *const *argv, const char *output, const char *errors) {
  const char *const *environment = podman_environment(shop->plan);
  output = output ? workshop_path(shop, output) : NULL;
  errors = errors ? workshop_path(shop, errors) : NULL;
  int status = 0;
  pid_t pid = interruption ? -1 : fork();
  if (pid == 0) {
    if (redirect(output, errors) && signal(SIGPIPE, SIG_DFL) != SIG_ERR) {
      descriptors_close_from(STDERR_FILENO + 1);
      execve(argv[0], (char *const *)argv, (char *const *)environment);
    }
    _exit(127);
  }
  child = pid;
  if (interruption) { /* it may have come before there was a child to tell */
    pass_on(interruption);
  }
  while (pid > 0 && waitpid(pid, &status, 0) < 0) {
    pid = errno == EINTR ? pid : -1;
  }
  child = 0;
  if (interruption || pid < 0) {
    (void)(interruption ? fail(shop->why, "interrupted") : fail_errno(shop->why, "cannot run %s", argv[0]));
    return -1;
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool run_podman(struct workshop *shop, const char *const *words, const char *output, const char *task) {
  const char *program = podman_locate(shop->plan, shop->why);
  struct strings argv = {0};
  if (!program) {
    return false;
  }
  strings_add(shop->arena, &argv, program, "--log-level=error");
  /* The user may have named the only runtime that works here. gVisor is meant for commands, not builds. */
  const char *runtime = policy_string(shop->plan->policy, KEY_PODMAN_RUNTIME);
  if (!text_equal(runtime, "auto") && !strstr(path_name(runtime), "runsc")) {
    strings_add(shop->arena, &argv, "--runtime", runtime);
  }
  strings_extend(shop->arena, &argv, words);
  int status = workshop_run(shop, argv.items, output, NULL);
  return status == 0 || (status > 0 && fail(shop->why, "could not %s: podman %s exited with %d, for the reason above",
                                            task, words[0], status));
}

bool workshop_podman(struct workshop *shop, const char *const *words, const char *task) {
  return run_podman(shop, words, NULL, task);
}

bool workshop_step(struct workshop *shop, const char *image, const char *step, const char *output, const char *task) {
  struct arena *arena = shop->arena;
  struct strings words = {0};
  if (strchr(shop->directory, ':')) {
    return fail(shop->why, "podman cannot mount %s, which has a colon; move XDG_STATE_HOME", shop->directory);
  }
  /* The host's network, so that a mirror or a proxy on its loopback works. No step runs a package's own code but
   * Debian's. A step is process 1 and would ignore a signal passed to it, so podman is left to die of it. */
  strings_add(arena, &words, "run", "--rm", "--replace", "--name", container_name(shop), "--pull=never", "--user=0:0",
              "--sig-proxy=false", "--log-driver=none", "--entrypoint=/bin/sh",
              text_equal(step, "survey") ? "--network=none" : "--network=host");
  for (const char *const *folder = WORDS("recipe", "fetched", "sources"); *folder; folder++) {
    const char *path = workshop_path(shop, *folder);
    if (access(path, F_OK) == 0) {
      strings_add(arena, &words, text_format(arena, "--volume=%s:/tmp/%s:ro,z", path, *folder));
    }
  }
  strings_add(arena, &words, image, "/tmp/recipe/steps.sh", step);
  return run_podman(shop, words.items, output, task);
}

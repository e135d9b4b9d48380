/* What enter adds to the backend's confinement. It cannot be undone by anything that runs afterwards. */
#include "inside/enter.h"

#include "os/descriptor.h"
#include "os/landlock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char *const limit_names[] = {"data", "processes", "files", NULL};
static const int limit_resources[] = {RLIMIT_DATA, RLIMIT_NPROC, RLIMIT_NOFILE};

static void set_limit(const char *name, const char *number, rlim_t our_processes) {
  int index = text_index(limit_names, name);
  struct rlimit limit;
  rlim_t wanted = strtoull(number, NULL, 10);
  if (index < 0 || getrlimit(limit_resources[index], &limit) != 0) {
    refuse("cannot read the limit on %s", name);
  }
  wanted += limit_resources[index] == RLIMIT_NPROC ? our_processes : 0;
  limit.rlim_cur = limit.rlim_max = wanted < limit.rlim_max ? wanted : limit.rlim_max;
  if (setrlimit(limit_resources[index], &limit) != 0) {
    refuse("cannot limit %s", name);
  }
}

static void restrict_sockets(const struct options *options) {
  bool named = options->limit_sockets.count > 0;
  /* Any rule about files forbids moving one between directories, unless that is granted too. */
  struct landlock_handled handled = {.files = named ? LANDLOCK_FS_RESOLVE_UNIX | LANDLOCK_FS_REFER : 0,
                                     .scopes =
                                         options->no_abstract_sockets.count > 0 ? LANDLOCK_SCOPE_ABSTRACT_SOCKETS : 0};
  if (!handled.files && !handled.scopes) {
    return;
  }
  cleanup_fd int ruleset = landlock_ruleset(handled);
  if (ruleset < 0 || (named && !landlock_allow(ruleset, "/", LANDLOCK_FS_REFER))) {
    refuse("cannot restrict sockets with Landlock");
  }
  list_each(socket, &options->socket) {
    /* One that has gone since, or that a guard has covered, simply stays out of reach. */
    if (named && !landlock_allow(ruleset, *socket, LANDLOCK_FS_RESOLVE_UNIX) && errno != ENOENT && errno != EACCES &&
        errno != ELOOP) {
      refuse("cannot allow the socket %s", *socket);
    }
  }
  if (!landlock_enforce(ruleset)) {
    refuse("cannot restrict sockets with Landlock");
  }
}

void restrict_self(const struct options *options) {
  restrict_sockets(options);
  if (options->no_keyrings.count > 0) {
    close_keyrings();
  }
  if (options->landlock.count > 0) {
    restrict_files(options);
    restrict_system_calls(options);
  }
  if (strings_contain(&options->deny, "unix-sockets")) {
    refuse_unix_sockets();
  }
  if (options->mediate_sockets.count > 0) {
    mediator_attach();
  }
}

/* The processes that a sandbox has because it lasts are not the command's. */
void restrict_resources(const struct options *options) {
  rlim_t servers = options->serve.count > 0 ? 1 + (options->mediate_sockets.count > 0) : 0;
  for (size_t i = 0; i < options->limit.count; i += 2) {
    set_limit(options->limit.items[i], options->limit.items[i + 1], servers);
  }
}

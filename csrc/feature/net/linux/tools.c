#include "feature/net/linux/tools.h"

#include "os/descriptor.h"
#include "os/process.h"
#include "plan/programs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HELPER_TIMEOUT_MS = 5000, LONGEST_COMPLAINT = 4096 };

static const char *locate(const struct plan *plan, const char *name, const char *package, struct failure *why) {
  const char *variable = host_variable(plan->host, "PATH");
  /* Few users have sbin on their PATH. */
  const char *path =
      program_search(plan, text_format(plan->arena, "%s:/usr/sbin:/sbin", variable ? variable : "/usr/bin:/bin"), name);
  if (!path) {
    fail(why, "%s is not on PATH, outside the workspace and the writable paths (install the %s package)", name,
         package);
  }
  return path;
}

const char *nft_locate(const struct plan *plan, struct failure *why) {
  return locate(plan, "nft", "nftables", why);
}

const char *pasta_locate(const struct plan *plan, struct failure *why) {
  return locate(plan, "pasta", "passt", why);
}

static const char *first_words(const struct buffer *output) {
  const char *text = text_trimmed(output->arena, buffer_text(output));
  return *text ? text_format(output->arena, "%.300s", text) : "it gave no reason";
}

/* A session of its own, or a Ctrl-C meant for the command would end its network. pasta will not start with a signal
 * ignored. */
struct child as_tool(struct child child) {
  static const char *const environment[] = {"LC_ALL=C", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
  child.environment = environment;
  child.directory = "/";
  child.flags |= CHILD_OWN_SESSION | CHILD_DIES_WITH_US | CHILD_DEFAULT_SIGNALS;
  return child;
}

bool firewall_load(struct arena *arena, const char *nft, const struct inside *inside, const char *ruleset,
                   struct failure *why) {
  cleanup_fd int input = memfd_create("ruleset", MFD_CLOEXEC);
  if (input < 0 || !descriptor_write(input, ruleset, strlen(ruleset)) || lseek(input, 0, SEEK_SET) != 0) {
    return fail_errno(why, "cannot write the firewall's rules");
  }
  struct child child = {WORDS(nft, "-f", "-"), .function = inside_administer, .context = inside, DESCRIPTORS(input)};
  struct buffer output = {.arena = arena};
  int status = process_run(as_tool(child), HELPER_TIMEOUT_MS, &output, NULL, why);
  return status == 0 || fail(why, "%s failed: %s", nft, status < 0 ? why->message : first_words(&output));
}

/* pasta writes its process id, on a line of its own among any complaints, once it is ready. */
static bool await_pasta(int fd, struct buffer *output) {
  char chunk[512];
  ssize_t count;
  while (output->length < LONGEST_COMPLAINT && descriptor_is_ready(fd, HELPER_TIMEOUT_MS) &&
         (count = descriptor_read(fd, chunk, sizeof chunk)) > 0) {
    buffer_append(output, chunk, (size_t)count);
    struct strings lines = text_split(output->arena, buffer_text(output), '\n');
    for (size_t i = 0; i + 1 < lines.count; i++) {
      if (*lines.items[i] && !lines.items[i][strspn(lines.items[i], "0123456789")]) {
        return true;
      }
    }
  }
  return false;
}

bool pasta_start(struct arena *arena, struct pasta *self, const char *program, const struct inside *inside,
                 bool for_proof, struct failure *why) {
  struct strings argv = {0};
  /* Recent versions close all but the standard descriptors. By default every loopback port is forwarded, both ways. */
  strings_add(arena, &argv, program, "--foreground", "--quiet", "--config-net", "--no-netns-quit", "--netns",
              "/proc/self/fd/0", "--userns", "/proc/self/fd/1", "--pid", "/proc/self/fd/2", "-t", "none", "-u", "none",
              "-T", "none", "-U", "none");
  strings_extend(arena, &argv, for_proof ? NULL : WORDS("--no-map-gw"));
  strings_extend(arena, &argv, geteuid() == 0 ? WORDS("--runas", "0") : NULL);
  struct buffer output = {.arena = arena};
  /* It can, rarely, end without a word. The cause is not known. */
  for (int attempt = 0; attempt < 2 && output.length == 0; attempt++) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) { /* nobody reads what it says later, which must not stall it */
      return fail_errno(why, "cannot make a pipe");
    }
    self->complaints = ends[0];
    struct child pasta = {argv.items, DESCRIPTORS(inside->network, inside->user, ends[1]), .flags = CHILD_CLOSES_REST};
    (void)process_start(&self->running, as_tool(pasta)); /* if it fails, the pipe ends */
    descriptor_close(&ends[1]);
    if (await_pasta(self->complaints, &output)) {
      return true;
    }
    pasta_stop(self);
  }
  return fail(why, "%s did not start (status %d): %s", program, self->running.status, first_words(&output));
}

void pasta_stop(struct pasta *self) {
  process_kill(&self->running);
  descriptor_close(&self->complaints);
}

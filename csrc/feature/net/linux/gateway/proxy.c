/* Starting and ending the proxy's process. Unless clients have to trust it, it is started for the first of them. */
#include "feature/net/linux/gateway/parts.h"

#include "os/descriptor.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, LONGEST_COMPLAINT = 200 };

void proxy_stop(struct gateway *gateway) {
  end_close(&gateway->control);
  process_kill(&gateway->proxy);
}

static const char *last_words(struct arena *arena, const struct process *proxy) {
  char words[LONGEST_COMPLAINT + 1] = "";
  int errors = proxy->ends[STDERR_FILENO];
  ssize_t count = descriptor_is_ready(errors, 0) ? read(errors, words, LONGEST_COMPLAINT) : 0;
  const char *text = text_trimmed(arena, words);
  return count > 0 ? text_inert(arena, text, strlen(text)) : "it gave no reason";
}

/* It says nothing unasked. */
static void on_ended(uv_poll_t *poll, int status, int events) {
  struct gateway *gateway = end_owner(poll);
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  (void)status, (void)events;
  sandbox_alarm(
      gateway->sandbox,
      text_format(&arena, "The proxy has ended (%s), and its connections with it. The next one starts it again%s.",
                  last_words(&arena, &gateway->proxy),
                  gateway->bundle ? ", but programs that are running will not trust its new certificate" : ""));
  proxy_stop(gateway);
}

static bool adopt_authority(struct gateway *gateway, struct arena *arena, struct failure *why) {
  struct packet answer = {0};
  int control = gateway->control->fd;
  if (!packet_send(arena, control, PACKET(.order = ORDER_AUTHORITY)) || !descriptor_is_ready(control, PATIENCE_MS) ||
      packet_receive(control, &answer) <= 0) {
    return fail(why, "the proxy did not start: %s", last_words(arena, &gateway->proxy));
  }
  packet_close(&answer);
  return bundles_write(arena, gateway->bundle, &gateway->charter.certificate_files, answer.text, why);
}

bool proxy_start(struct gateway *gateway, struct failure *why) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  struct certificate_files *files = &gateway->charter.certificate_files;
  const char *program = gateway->charter.plan->host->proxy;
  *files = files->found ? *files : certificate_files_find(gateway->charter.plan);
  const char *trusted = text_format(&arena, "%s%s", certificates_read(&arena, files->named.items),
                                    certificates_read(&arena, WORDS(files->system)));
  cleanup_fd int roots = memfd_create("roots", MFD_CLOEXEC);
  int ends[2];
  if (access(program, X_OK) != 0) {
    return fail(why, "%s is missing; build or install flemma-sandbox again", program);
  }
  if (roots < 0 || !descriptor_write(roots, trusted, strlen(trusted)) || lseek(roots, 0, SEEK_SET) != 0 ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return fail_errno(why, "cannot prepare the proxy");
  }
  cleanup_fd int theirs = ends[1];
  struct child child = {WORDS(program, "serve"), WORDS(NULL), DESCRIPTORS(theirs, roots, PIPE_FROM_CHILD),
                        CHILD_DETACHED | CHILD_DIES_WITH_US, "/"};
  gateway->control = end_new(gateway->loop, ends[0], gateway);
  bool started = gateway->control && process_start(&gateway->proxy, child);
  if (!started) {
    fail_errno(why, "cannot start the proxy");
  }
  if (!started || (gateway->bundle && !adopt_authority(gateway, &arena, why))) {
    proxy_stop(gateway);
    return false;
  }
  end_watch(gateway->control, UV_READABLE, on_ended);
  return true;
}

int proxy_hand_over(struct gateway *gateway, int client) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  struct failure why;
  int ends[2];
  if (!gateway->control && !proxy_start(gateway, &why)) {
    sandbox_alarm(gateway->sandbox, why.message);
  }
  if (!gateway->control || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return -1;
  }
  cleanup_fd int theirs = ends[1];
  struct packet packet = {.order = ORDER_READ, .fds = {theirs, client}};
  if (!packet_send(&arena, gateway->control->fd, packet)) {
    descriptor_close(&ends[0]);
  }
  return ends[0];
}

bool proxy_has_room(const struct gateway *gateway) {
  return !gateway->control || poll(&(struct pollfd){gateway->control->fd, POLLOUT}, 1, 0) != 0;
}

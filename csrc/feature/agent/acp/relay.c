#include "feature/agent/acp/relay.h"

#include "feature/agent/acp/filter.h"
#include "os/confine.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <json.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 65536, MOST_NOTES = 50, FINISH_MS = 2000 };
enum { TO_AGENT_FD = 3, FROM_AGENT_FD };

/* One way that messages go. A descriptor is -1 once it is closed. */
struct direction {
  struct party *sender;
  int from, to;
};

/* Never waits: the agent can fill stderr, and the editor need not read it. */
static void tell(struct filter *filter, const char *refusal) {
  static int notes;
  struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
  (void)filter;
  if (notes < MOST_NOTES && poll(&errors, 1, 0) == 1) {
    (void)fprintf(stderr, "flemma-sandbox: %.1000s%s\n", refusal,
                  ++notes == MOST_NOTES ? " (later refusals are not shown)" : "");
  }
}

static bool is_temporary(int error) {
  return error == EAGAIN || error == EINTR;
}

static void receive(struct filter *filter, struct direction *direction) {
  static char chunk[CHUNK];
  ssize_t count = read(direction->from, chunk, sizeof chunk);
  if (count > 0) {
    filter_feed(filter, direction->sender, chunk, (size_t)count);
  } else if (count == 0 || !is_temporary(errno)) {
    filter_feed(filter, direction->sender, "\n", 1);
    descriptor_close(&direction->from);
  }
}

/* Passes on the end of the input, and a reader's going away, as one pipe would. */
static void deliver(struct direction *direction) {
  struct party *receiver = direction->sender->other;
  size_t waiting = receiver->queue.length - receiver->delivered;
  ssize_t count = waiting > 0 ? write(direction->to, receiver->queue.bytes + receiver->delivered, waiting) : 0;
  if (count < 0 && is_temporary(errno)) {
    return;
  }
  filter_delivered(receiver, count < 0 ? waiting : (size_t)count);
  if (count < 0 || (direction->from < 0 && receiver->queue.length == 0)) {
    descriptor_close(&direction->from);
    descriptor_close(&direction->to);
  }
}

/* A sender is read only while its receiver has nothing waiting, which bounds the queues and stalls no other way. */
static struct pollfd next_event(const struct direction *direction) {
  return direction->sender->other->queue.length > 0 ? (struct pollfd){.fd = direction->to, .events = POLLOUT}
                                                    : (struct pollfd){.fd = direction->from, .events = POLLIN};
}

static bool carry(struct filter *filter, struct direction *inward, struct direction *outward) {
  struct direction *directions[] = {inward, outward};
  while (outward->to >= 0) {
    struct pollfd events[] = {next_event(inward), next_event(outward)};
    if (poll(events, COUNT_OF(events), -1) < 0 && errno != EINTR) {
      return false;
    }
    for (size_t i = 0; i < COUNT_OF(events); i++) {
      if (events[i].revents && events[i].events == POLLIN) {
        receive(filter, directions[i]);
      }
    }
    deliver(inward);
    deliver(outward);
  }
  return true;
}

static bool stop_blocking(int fd) {
  int flags = fcntl(fd, F_GETFL);
  return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

static int serve(const void *plan) {
  /* Whoever shares stdout with us, such as a shell, gets it back as it was. */
  int output_flags = fcntl(STDOUT_FILENO, F_GETFL);
  struct filter filter;
  filter_init(&filter, plan, tell);
  /* json-c 0.15 opens /dev/urandom for the first key that it hashes, and exits if it cannot. */
  json_object_put(json_tokener_parse("{\"key\":0}"));
  struct direction inward = {&filter.editor, STDIN_FILENO, TO_AGENT_FD};
  struct direction outward = {&filter.agent, FROM_AGENT_FD, dup(STDOUT_FILENO)};
  bool served =
      stop_blocking(TO_AGENT_FD) && stop_blocking(outward.to) && confine_files() && carry(&filter, &inward, &outward);
  (void)fcntl(STDOUT_FILENO, F_SETFL, output_flags);
  return served ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The agent holds our stderr, and may hold our terminal. What it wrote there would reach the editor as messages. */
static bool output_is_ours_alone(struct failure *why) {
  struct stat output;
  if (isatty(STDOUT_FILENO)) {
    return fail(why, "stdout is a terminal, to which the agent could write past the filter; have an editor start this "
                     "command with pipes, or use `flemma-sandbox agent` in a terminal");
  }
  bool is_discarded = fstat(STDOUT_FILENO, &output) == 0 && S_ISCHR(output.st_mode);
  return is_discarded || !descriptors_same_file(STDOUT_FILENO, STDERR_FILENO) ||
         fail(why, "stderr leads to the same place as stdout, where it would pass the filter by; remove 2>&1");
}

bool acp_relay_start(struct process *relay, const struct plan *plan, struct failure *why) {
  if (!output_is_ours_alone(why)) {
    return false;
  }
  /* What is sent to our process group is for the agent, whose last words have yet to come through. */
  struct child child = {.function = serve,
                        .context = plan,
                        DESCRIPTORS(STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, PIPE_FROM_CHILD, PIPE_TO_CHILD),
                        CHILD_CLOSES_REST | CHILD_SHIELDED};
  bool started = process_start(relay, child) && dup2(relay->ends[TO_AGENT_FD], STDIN_FILENO) >= 0 &&
                 dup2(relay->ends[FROM_AGENT_FD], STDOUT_FILENO) >= 0;
  descriptor_close(&relay->ends[TO_AGENT_FD]);
  descriptor_close(&relay->ends[FROM_AGENT_FD]);
  return started || fail_errno(why, "cannot start the message filter");
}

bool acp_relay_finish(struct process *relay, struct failure *why) {
  cleanup_fd int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0) {
    return true; /* our exit closes them as well */
  }
  /* An editor that is not reading must not keep us from exiting. The relay stays until it reads, as a pipe would. */
  return process_wait(relay, FINISH_MS) <= 0 ||
         fail(why, "the message filter failed, which cut the agent off from the editor");
}

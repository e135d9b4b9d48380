/* pasta can start without complaint and forward nothing, so it has to be seen to work. */
#include "feature/net/filter.h"

#include "backend/launch.h"
#include "base/digest.h"
#include "feature/net/linux/tools.h"
#include "os/descriptor.h"
#include "rules/build.h"
#include "wire/frame.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PROOF_FORMAT = 1, PROOF_TIMEOUT_MS = 3000, RETRY_SECONDS = 60, LARGEST_TABLE = 1 << 20 };

struct tools {
  const char *pasta, *nft;
};

/* Each line of the kernel's table starts with an interface, a destination and a gateway. */
static struct address default_gateway(struct arena *arena, const char *routes) {
  struct strings lines = text_split(arena, routes, '\n');
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, '\t');
    uint32_t gateway =
        fields.count > 2 && text_equal(fields.items[1], "00000000") ? (uint32_t)strtoul(fields.items[2], NULL, 16) : 0;
    if (gateway) {
      return address_from_bytes(&gateway, sizeof gateway);
    }
  }
  return (struct address){0};
}

/* pasta takes its gateway's address for the host's loopback, so this connection never leaves the machine. */
static bool forwards(struct arena *arena, struct inside *inside, struct failure *why) {
  struct destination at = {.address = {32, {127, 0, 0, 1}}};
  cleanup_fd int listener = socket_for(SOCK_STREAM, &at, true);
  struct sockaddr_in bound = {0};
  if (listener < 0 || getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) != 0) {
    return fail_errno(why, "cannot listen on the host's loopback");
  }
  cleanup_fd int client = inside_socket(inside, SOCK_STREAM, &at, false); /* which starts the maker */
  at.port = ntohs(bound.sin_port);
  at.address = default_gateway(
      arena, file_text(arena, text_format(arena, "/proc/%d/net/route", inside->maker.pid), LARGEST_TABLE, ""));
  struct sockaddr_storage address;
  socklen_t size = socket_address(&at, &address);
  return (client >= 0 && at.address.bits &&
          (connect(client, (struct sockaddr *)&address, size) == 0 || errno == EINPROGRESS) &&
          descriptor_is_ready(listener, PROOF_TIMEOUT_MS)) ||
         fail(why, "pasta starts but forwards nothing (before Linux 5.7 it needs cap_net_raw)");
}

/* A sandbox that hands its network over, and never gets to run anything. */
static bool start_sandbox(const struct plan *plan, const struct choice *choice, struct process *sandbox,
                          struct failure *why) {
  struct plan *bare = plan_amend(plan_bare(plan));
  struct choice modest = *choice;
  struct launch launch;
  bare->network = bare->privileged = false;
  modest.reduced = true; /* works wherever the backend works at all */
  if (!launch_build(&(struct setup){bare, &modest, .supervised = true}, &launch, why)) {
    return false;
  }
  strings_add(plan->arena, &launch.argv, "--supervised");
  struct child child = {launch.argv.items, DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, [CONTROL_FD] = SOCKET_TO_CHILD),
                        CHILD_CLOSES_REST};
  return process_start(sandbox, as_tool(child)) || fail_errno(why, "cannot run %s", launch.argv.items[0]);
}

static bool take_network(struct arena *arena, int control, struct inside *inside, struct failure *why) {
  struct buffer order = {.arena = arena};
  struct strings options = {0};
  int fds[] = {[READY_MOUNTS] = -1, [READY_NETWORK] = -1};
  strings_add(arena, &options, "--hand-over");
  frame_append(&order, (struct frame){FRAME_SETUP, 0, WIRE_VERSION}, &options);
  if (socket_send(control, order.bytes, order.length, NULL, 0) && !descriptor_is_ready(control, PROOF_TIMEOUT_MS)) {
    return fail(why, "the sandbox did not start in time");
  }
  (void)frame_receive(control, &(struct frame){0}, fds, COUNT_OF(fds)); /* without a namespace, the next step says so */
  cleanup_fd int mounts = fds[READY_MOUNTS], namespace = fds[READY_NETWORK];
  return inside_open(inside, namespace, why);
}

static bool try_out(const struct plan *plan, const struct choice *choice, const struct tools *tools,
                    struct failure *why) {
  cleanup_process struct process sandbox = {0};
  struct inside inside = INSIDE_CLOSED;
  struct pasta pasta = PASTA_STOPPED;
  const char *ruleset = ruleset_write(plan->arena, judge_new(plan->arena, plan->policy), &(struct resolvers){0});
  bool proven = start_sandbox(plan, choice, &sandbox, why) &&
                take_network(plan->arena, sandbox.ends[CONTROL_FD], &inside, why) &&
                pasta_start(plan->arena, &pasta, tools->pasta, &inside, true, why) &&
                forwards(plan->arena, &inside, why) && firewall_load(plan->arena, tools->nft, &inside, ruleset, why);
  pasta_stop(&pasta);
  inside_close(&inside);
  return proven;
}

/* The record's first line: its format, and a digest of all that the answer depends on. */
static const char *heading(const struct plan *plan, const struct choice *choice, const struct tools *tools,
                           const char *routes) {
  struct arena *arena = plan->arena;
  struct buffer facts = {.arena = arena};
  buffer_add(&facts, file_text(arena, "/proc/sys/kernel/random/boot_id", LARGEST_TABLE, ""));
  buffer_add(&facts, routes);
  for (const char *const *path = WORDS(choice->program, tools->pasta, tools->nft, "/dev/net/tun"); *path; path++) {
    struct stat info = {0};
    (void)stat(*path, &info); /* being missing is a fact too */
    buffer_add(&facts,
               text_format(arena, "%s %lld.%ld\n", *path, (long long)info.st_ctim.tv_sec, info.st_ctim.tv_nsec));
  }
  return text_format(arena, "%d %s\n", PROOF_FORMAT, digest(arena, buffer_text(&facts), 32));
}

bool filter_prove(const struct plan *plan, const struct choice *choice, struct failure *why) {
  struct tools tools;
  if (plan->privileged && geteuid() == 0) {
    return fail(why, "with allow_privileged, root could remove the firewall");
  }
  if (!(tools.pasta = pasta_locate(plan, why)) || !(tools.nft = nft_locate(plan, why))) {
    return false;
  }
  const char *routes = file_text(plan->arena, "/proc/self/net/route", LARGEST_TABLE, "");
  if (!default_gateway(plan->arena, routes).bits) {
    return fail(why, "pasta needs a default IPv4 route with a gateway, and this machine has none");
  }
  const char *path = filter_record(plan), *head = heading(plan, choice, &tools, routes);
  /* A forged failure would bring the fallback on, so a record that commands can write is not believed. */
  const char *objection = plan_judge(plan, path).access == ACCESS_WRITE
                              ? NULL
                              : text_after(file_text(plan->arena, path, LARGEST_TABLE, ""), head);
  struct stat info;
  if (objection && (!*objection || (stat(path, &info) == 0 && time(NULL) - info.st_mtime < RETRY_SECONDS))) {
    return !*objection || fail(why, "%s", objection);
  }
  bool proven = try_out(plan, choice, &tools, why);
  const char *record = text_format(plan->arena, "%s%s", head, proven ? "" : why->message);
  (void)file_replace(plan->arena, path, record, strlen(record)); /* or it is proven again next time */
  return proven;
}

void filter_forget(const struct plan *plan) {
  (void)unlink(filter_record(plan));
}

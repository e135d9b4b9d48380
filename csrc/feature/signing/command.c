/* The filter's process. It is a fresh copy of the program, so that none of the supervisor's secrets are in its memory.
 */
#include "app/invocation.h"

#include "feature/signing/filter.h"
#include "feature/signing/monitor.h"
#include "os/confine.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_REQUESTS = 1000 };

/* An agent's socket often lies in /tmp, where a command could have put another server's. It is not asked before it is
 * needed, since one that was forwarded over a dead connection never answers. */
static bool has_agent(struct arena *arena) {
  static unsigned char answer;
  if (!answer) {
    answer = message_exchange(arena, FILTER_AGENT_FD, (struct message){AGENT_LIST}).type == AGENT_KEYS ? AGENT_KEYS
                                                                                                       : AGENT_FAILURE;
  }
  return answer == AGENT_KEYS;
}

static struct message ask(struct arena *arena, enum peer peer, struct message request) {
  return peer == PEER_AGENT && !has_agent(arena)
             ? (struct message){0, {""}}
             : message_exchange(arena, peer == PEER_AGENT ? FILTER_AGENT_FD : FILTER_MONITOR_FD, request);
}

static int command_signing_filter(struct invocation *invocation) {
  struct filter filter = {ask};
  if (!confine_files() || !confine_calls()) {
    return EXIT_FAILURE;
  }
  for (int i = 0; i < MOST_REQUESTS; i++) {
    cleanup_arena struct arena arena = arena_scratch(invocation->arena);
    struct message request = message_receive(&arena, FILTER_CLIENT_FD);
    if (!request.type || !message_send(&arena, FILTER_CLIENT_FD, filter_answer(&filter, &arena, request))) {
      break;
    }
  }
  _exit(EXIT_SUCCESS); /* the way out through main makes other calls */
}

static const struct command commands[] = {{FILTER_COMMAND, "", NULL, 0, 0, 0, command_signing_filter}, {0}};

const struct feature_commands signing_commands = {commands};

#include "feature/signing/monitor.h"

#include "feature/signing/filter.h"
#include "feature/signing/keys.h"
#include "feature/signing/rules.h"
#include "host/conversation.h"
#include "os/environ.h"
#include "os/process.h"
#include "os/socket.h"
#include "plan/programs.h"
#include "rules/reveal.h"
#include "wire/frame.h"

#include <stdlib.h>
#include <sys/socket.h>

enum { LONGEST_PROCESS_STAT = 4096, DEEPEST_ANCESTRY = 1024, MOST_QUESTIONS = 2000, ENDING_MS = 1000 };

/* It is named after this process, so that it is swept away if we are killed. */
static const char *directory_path(const struct plan *plan) {
  return conversation_file(plan->host, text_format(plan->arena, "%d", (int)getpid()), "");
}

const char *monitor_directory(const struct plan *plan) {
  const char *path = directory_path(plan);
  return tree_remove(path) && conversation_create(plan->host, path, &(struct failure){0}) ? path : NULL;
}

/* As $LD_LIBRARY_PATH or $SSH_ASKPASS may, in a project's environment. */
static bool leads_to_writable(const struct plan *plan, const char *value) {
  for (const char *at = value; *at; at += strcspn(at, ": "), at += *at != '\0') {
    /* A space may part two paths, or be in one. */
    words_each(ends, *at == '/' ? WORDS(":", ": ") : NULL) {
      struct walk walk = walk_path(plan->host, text_slice(plan->arena, at, strcspn(at, *ends)));
      if (could_be_written(plan, walk.node) || written_link_in(plan, &walk)) {
        return true;
      }
    }
  }
  return false;
}

/* Without a terminal: the command reads what is typed there, and would get the passphrase. */
const char *const *monitor_environment(const struct plan *plan) {
  const char *const *replaced = WORDS("PATH", "GPG_TTY", "HOME", "GNUPGHOME", "SSH_AUTH_SOCK");
  struct strings variables = {0};
  for (char **variable = environ; *variable; variable++) {
    const char *name = text_slice(plan->arena, *variable, strcspn(*variable, "="));
    const char *value = text_after(*variable + strlen(name), "=");
    /* A graphical prompt needs that file, which is often in /tmp. */
    bool kept =
        value && text_index(replaced, name) < 0 && (text_equal(name, "XAUTHORITY") || !leads_to_writable(plan, value));
    strings_add(plan->arena, &variables, kept ? *variable : NULL);
  }
  strings_add(plan->arena, &variables, text_format(plan->arena, "PATH=%s", path_without_planted(plan)));
  words_each(name, WORDS("HOME", "GNUPGHOME", "SSH_AUTH_SOCK")) {
    const char *value = host_path_variable(plan->host, *name);
    strings_add(plan->arena, &variables, value ? text_format(plan->arena, "%s=%s", *name, value) : NULL);
  }
  return variables.items;
}

void monitor_note(const char *text) {
  (void)send(MONITOR_NOTES_FD, text, strnlen(text, LONGEST_NOTE), MSG_DONTWAIT); /* or there are enough of them */
}

/* Every sandbox that signs can reach the directory of the sockets, and each has grants of its own. */
static bool is_from_our_sandbox(const struct monitor *self) {
#ifdef __linux__
  struct arena *arena = self->plan->arena;
  struct ucred peer = {0};
  (void)getsockopt(MONITOR_CLIENT_FD, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}); /* or it stays 0 */
  long process = peer.pid;
  for (int depth = 0; process > 1 && process != self->backend && depth < DEEPEST_ANCESTRY; depth++) {
    const char *stat = file_text(arena, text_format(arena, "/proc/%ld/stat", process), LONGEST_PROCESS_STAT, "");
    const char *end = strrchr(stat, ')');
    process = end && strlen(end) > strlen(") S ") ? strtol(end + strlen(") S "), NULL, 10) : 0;
  }
  return process > 1 && process == self->backend;
#else
  (void)self;
  return false;
#endif
}

static int connect_to_agent(const struct plan *plan) {
  const struct node *agent = user_agent(plan);
  int fd = agent ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
  if (fd >= 0 && !socket_reach(plan->arena, fd, agent->path, false)) {
    descriptor_close(&fd);
  }
  return fd;
}

static struct message answer(const struct monitor *self, struct arena *arena, struct message question) {
  const struct plan *plan = self->plan;
  struct strings words = {0};
  bool yes = false;
  switch (question.type) {
  case OBJECT_SIGN:
    words = frame_words(arena, question.body.at, question.body.size);
    return words.count == OBJECT_WORD_COUNT ? sign_outside(self, arena, words.items) : (struct message){AGENT_FAILURE};
  case ASK_KEY:
    yes = is_signing_key(plan, question.body.at);
    break;
  case ASK_HOST:
    yes = is_granted_host(plan, question.body.at);
    break;
  case ASK_BINDING:
    yes = is_real_binding(plan, question.body);
    break;
  case TELL_FORWARD:
    monitor_note("The sandbox does not let ssh forward the user's agent to a host.");
    break;
  default:
    break;
  }
  return (struct message){yes ? AGENT_SUCCESS : AGENT_FAILURE};
}

int monitor_serve(const void *context) {
  const struct monitor *self = context;
  const struct plan *plan = self->plan;
  if (!is_from_our_sandbox(self)) {
    return EXIT_FAILURE;
  }
  walk_forget(plan->host); /* the Plan may be days old */
  struct process filter;
  int agent = connect_to_agent(plan);
  /* Not by its path, where a command may have put another program. */
  struct child child = {WORDS("/proc/self/exe", FILTER_COMMAND), WORDS(NULL),
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, MONITOR_CLIENT_FD, SOCKET_TO_CHILD, agent),
                        CHILD_CLOSES_REST | CHILD_DIES_WITH_US};
#ifdef FLEMMA_SANITIZED
  child.environment = (const char *const *)environ; /* says where reports go */
#endif
  bool serves = process_start(&filter, child);
  descriptor_close(&agent);
  descriptor_close(&(int){MONITOR_CLIENT_FD});
  for (int i = 0; serves && i < MOST_QUESTIONS; i++) {
    cleanup_arena struct arena arena = arena_scratch(plan->arena);
    struct message question = message_receive(&arena, filter.ends[FILTER_MONITOR_FD]);
    serves = question.type && message_send(&arena, filter.ends[FILTER_MONITOR_FD], answer(self, &arena, question));
    (void)tree_remove(directory_path(plan)); /* or by a later sweep */
  }
  (void)process_end(&filter, ENDING_MS);
  return EXIT_SUCCESS;
}

/* Whether a login is to a host of policy.ssh_hosts. OpenSSH's own programs do the cryptography. */
#include "feature/signing/monitor.h"

#include "base/path.h"
#include "os/process.h"
#include "os/socket.h"
#include "plan/programs.h"
#include "policy/ssh_hosts.h"
#include "rules/reveal.h"
#include "sandbox/notes/advice.h"

#include <sys/socket.h>

enum { LOOKUP_MS = 10000 };

enum finding { UNKNOWN_HOST, OTHER_KEY, SAME_KEY, REVOKED_KEY }; /* a later one overrules an earlier */

static const char *const *const known_hosts =
    WORDS("~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2");

/* Each line is "[@MARKER] HOSTS TYPE KEY [COMMENT]". */
static enum finding read_lines(struct arena *arena, const char *text, const char *key) {
  struct strings lines = text_split(arena, text, '\n');
  enum finding best = UNKNOWN_HOST;
  list_each(line, &lines) {
    const char *at = *line + strspn(*line, " \t");
    bool marked = *at == '@', revoked = text_after(at, "@revoked"), is_comment = *at == '#';
    for (int skipped = 0; skipped < 1 + marked; skipped++) {
      at += strcspn(at, " \t");
      at += strspn(at, " \t");
    }
    const char *public = is_comment ? NULL : public_key_in(arena, at);
    bool same = public && text_equal(strchr(public, ' ') + 1, key);
    enum finding found = same && revoked ? REVOKED_KEY : !public || marked ? UNKNOWN_HOST : same ? SAME_KEY : OTHER_KEY;
    best = found > best ? found : best;
  }
  return best;
}

static enum finding look_up(const struct plan *plan, const char *keygen, const struct destination *host,
                            const char *key) {
  struct arena *arena = plan->arena;
  char address[ADDRESS_TEXT_SIZE];
  const char *name = *host->name ? host->name : address_text(&host->address, address);
  name = host->port == SSH_PORT ? name : text_format(arena, "[%s]:%u", name, host->port);
  struct buffer lines = {.arena = arena}, errors = {.arena = arena};
  words_each(file, known_hosts) {
    struct walk walk =
        walk_path(plan->host, **file == '~' ? path_join(arena, host_home(plan->host), *file + 2) : *file);
    if (walk.node->kind == NODE_FILE && !could_be_written(plan, walk.node) && !written_link_in(plan, &walk)) {
      struct child child = {WORDS(keygen, "-F", name, "-f", walk.node->path), monitor_environment(plan),
                            .flags = CHILD_CLOSES_REST};
      (void)process_run(child, LOOKUP_MS, &lines, &errors, &(struct failure){0}); /* it fails where it finds none */
      buffer_add(&lines, "\n");
    }
  }
  return read_lines(arena, buffer_text(&lines), key);
}

bool is_granted_host(const struct plan *plan, const char *key) {
  struct arena *arena = plan->arena;
  const char *keygen = program_on_path(plan, "ssh-keygen");
  struct strings granted = value_to_strings(arena, policy_value(plan->policy, KEY_SSH_HOSTS)), unknown = {0};
  list_each(entry, &granted) {
    struct destination host;
    enum finding found = keygen && ssh_host_parse(*entry, &host) ? look_up(plan, keygen, &host, key) : UNKNOWN_HOST;
    if (found == SAME_KEY) {
      return true;
    }
    strings_add(arena, &unknown, found == UNKNOWN_HOST ? *entry : NULL);
  }
  if (granted.count > 0) { /* otherwise the note follows from ssh's error */
    monitor_note(text_format(arena,
                             "The sandbox refused an ssh login: by ~/.ssh/known_hosts, the server's key is not that of "
                             "%s. %s%s",
                             strings_join(arena, &granted, " or "), advise_ssh(plan, NULL),
                             unknown.count > 0 ? text_format(arena,
                                                             " That file has no key for %s; the user can log in there "
                                                             "once, outside.",
                                                             strings_join(arena, &unknown, " or "))
                                               : ""));
  }
  return false;
}

/* The user's agent may not check a binding: GnuPG's refuses all, and another could take any. So an empty one of
 * OpenSSH's does. It prints its variables once it listens. */
bool is_real_binding(const struct plan *plan, struct bytes request) {
  struct arena *arena = plan->arena;
  const char *program = program_on_path(plan, "ssh-agent"), *directory = monitor_directory(plan);
  struct child child = {WORDS(program, "-D", "-a", "agent"), WORDS(NULL),
                        DESCRIPTORS(DEV_NULL, PIPE_FROM_CHILD, DEV_NULL), CHILD_CLOSES_REST | CHILD_DIES_WITH_US,
                        directory};
  cleanup_process struct process verifier = {0};
  cleanup_fd int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  bool real = program && directory && fd >= 0 && process_start(&verifier, child) &&
              descriptor_is_ready(verifier.ends[1], LOOKUP_MS) &&
              socket_reach(arena, fd, path_join(arena, directory, "agent"), false) &&
              message_exchange(arena, fd, (struct message){AGENT_EXTENSION, request}).type == AGENT_SUCCESS;
  if (!real) {
    monitor_note("The sandbox refused an ssh login, since it could not verify which host that was for. That takes "
                 "the ssh-agent program of OpenSSH 8.9 or later.");
  }
  return real;
}

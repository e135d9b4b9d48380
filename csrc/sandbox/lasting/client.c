#include "sandbox/lasting/client.h"

#include "base/path.h"
#include "host/grant_store.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MOST_TRIES = 5, ANSWER_WAIT_MS = 30000 };

bool holder_send(struct arena *arena, int socket, struct frame frame, const struct strings *words) {
  return frame_send_words(arena, socket, frame, words, NULL, 0);
}

bool holder_receive(struct arena *arena, int socket, struct reply *reply) {
  *reply = (struct reply){.text = ""};
  bool received = frame_receive(socket, &reply->frame, reply->fds, COUNT_OF(reply->fds));
  const char *rest = received ? frame_receive_rest(arena, socket, &reply->frame) : NULL;
  if (rest) {
    reply->text = rest;
    reply->words = frame_words(arena, rest, reply->frame.size);
  }
  return rest;
}

int holder_connect(struct arena *arena, const char *link) {
#ifdef __linux__
  struct holder_id holder = name_holder(link);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/%d/fd/%d", holder.proc_pid, SOCKET_FILE_FD);
  int fd = holder.pid ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
  struct ucred peer = {0};
  /* The id may have passed to another process, with a socket of somebody else's under that number. */
  bool connected = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
                   peer.pid == holder.pid;
  cleanup_fd int key =
      connected ? open(text_format(arena, "/proc/%d/fd/%d", holder.proc_pid, KEY_FD), O_PATH | O_CLOEXEC) : -1;
  if (key < 0 || !frame_send_words(arena, fd, (struct frame){HOLDER_HELLO, .number = HOLDER_VERSION},
                                   &(struct strings){(const char *[]){path_name(link)}, 1}, &key, 1)) {
    descriptor_close(&fd);
  }
  return fd;
#else
  (void)arena, (void)link;
  return -1;
#endif
}

int holder_start(struct host *host, const char *name, int owner, struct failure *why) {
  struct child child = {WORDS(host->program, "hold", name_link(host, name)), (const char *const *)environ,
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, SOCKET_TO_CHILD, owner < 0 ? DEV_NULL : owner),
                        CHILD_CLOSES_REST | CHILD_OWN_SESSION | CHILD_DEFAULT_SIGNALS, .directory = "/"};
  struct process holder;
  struct reply reply;
  if (!process_start(&holder, child)) {
    fail_errno(why, "cannot start %s", host->program);
    return -1;
  }
  /* A process that was killed may have had this id before. */
  if (!grants_forget(host, text_format(host->arena, "%d", (int)holder.pid), &(struct strings){0}, why)) {
    process_kill(&holder);
    return -1;
  }
  int fd = holder.ends[FIRST_GUEST_FD];
  if (holder_receive(host->arena, fd, &reply) && reply.frame.kind == HOLDER_DONE) {
    holder.ends[FIRST_GUEST_FD] = -1;
    process_release(&holder);
    return fd;
  }
  process_kill(&holder);
  fail(why, "cannot hold the name %s: %s", name, *reply.text ? reply.text : "its process ended at once");
  errno = reply.frame.number;
  return -1;
}

int holder_reach(struct host *host, const char *name, int owner, struct failure *why) {
  int fd = -1;
  errno = EEXIST;
  for (int tries = 0; fd < 0 && errno == EEXIST && tries < MOST_TRIES; tries++) {
    fd = holder_connect(host->arena, name_link(host, name));
    fd = fd >= 0 ? fd : holder_start(host, name, owner, why);
  }
  return fd;
}

const char *holder_ask(struct host *host, const char *name, struct frame frame, const struct strings *words,
                       struct failure *why) {
  if (!name_check(name, why)) {
    return NULL;
  }
  cleanup_fd int fd = holder_connect(host->arena, name_link(host, name));
  struct reply reply;
  bool sent = fd >= 0 && holder_send(host->arena, fd, frame, words);
  if (sent && !descriptor_is_ready(fd, ANSWER_WAIT_MS)) {
    fail(why, "the sandbox %s does not answer; its holder is process %d", name, name_holder(name_link(host, name)).pid);
  } else if (!sent || !holder_receive(host->arena, fd, &reply)) {
    fail(why, "no sandbox named %s is open; flemma-sandbox ps lists those that are", name);
  } else if (reply.frame.kind != HOLDER_DONE) {
    fail(why, "%s", reply.text);
  } else {
    return reply.text;
  }
  return NULL;
}

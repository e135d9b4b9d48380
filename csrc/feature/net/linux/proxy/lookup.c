/* Name lookups, on threads that share nothing with the loop. libuv's own could not be abandoned, and a command
 * that has ended would have to wait for a name server that does not answer. */
#include "feature/net/linux/proxy/parts.h"

#include "os/descriptor.h"

#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 16, LOOKUP_MS = 30000 };

struct lookup {
  uint64_t id;
  int reply, error;
  char name[LONGEST_HOST + 1];
  struct address addresses[MOST_ADDRESSES];
  size_t count;
};

/* Half the places go to each family, so that one that is unreachable cannot crowd the other out. */
static void collect(struct lookup *lookup, const struct addrinfo *found) {
  size_t counts[2] = {0};
  for (; found; found = found->ai_next) {
    bool six = found->ai_family == AF_INET6;
    if ((six || found->ai_family == AF_INET) && counts[six]++ < MOST_ADDRESSES / 2) {
      const void *address = found->ai_addr;
      lookup->addresses[lookup->count++] =
          six ? address_from_bytes(&((const struct sockaddr_in6 *)address)->sin6_addr, 16)
              : address_from_bytes(&((const struct sockaddr_in *)address)->sin_addr, 4);
    }
  }
}

static void *look_up(void *argument) {
  struct lookup *lookup = argument;
  struct addrinfo *found = NULL;
  lookup->error = getaddrinfo(lookup->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (!lookup->error) {
    collect(lookup, found);
    freeaddrinfo(found);
  }
  (void)send(lookup->reply, lookup, sizeof *lookup, MSG_NOSIGNAL); /* the loop may have ended */
  descriptor_close(&lookup->reply);
  free(lookup);
  return NULL;
}

static void start_thread(struct connection *self) {
  struct lookup *lookup = calloc(1, sizeof *lookup);
  pthread_t thread;
  if (lookup) {
    lookup->id = self->id;
    lookup->reply = fcntl(self->proxy->lookups_reply, F_DUPFD_CLOEXEC, 0);
    memcpy(lookup->name, self->to.name, sizeof lookup->name);
    if (lookup->reply >= 0 && pthread_create(&thread, NULL, look_up, lookup) == 0) {
      pthread_detach(thread);
      self->state = RESOLVING;
      self->proxy->lookups_running++;
      return;
    }
    descriptor_close(&lookup->reply);
    free(lookup);
  }
  connection_resolved(self, NULL, 0, "no thread is left to look the name up");
}

/* One answer serves all who wait for that name. */
static void on_answer(uv_poll_t *poll, int status, int events) {
  struct proxy *proxy = end_owner(poll);
  struct lookup lookup;
  (void)status, (void)events;
  if (recv(proxy->lookups->fd, &lookup, sizeof lookup, 0) != sizeof lookup) {
    return;
  }
  proxy->lookups_running--;
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (each->state == RESOLVING ? each->id == lookup.id
                                 : each->state == QUEUED && text_equal(each->to.name, lookup.name)) {
      connection_resolved(each, lookup.addresses, lookup.count, gai_strerror(lookup.error));
    } else if (each->state == QUEUED && proxy->lookups_running < MOST_THREADS) {
      start_thread(each);
    }
  }
}

static bool open_mailbox(struct proxy *proxy) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return false;
  }
  descriptor_close(&proxy->lookups_reply);
  proxy->lookups_reply = ends[1];
  proxy->lookups = end_new(proxy->loop, ends[0], proxy);
  if (proxy->lookups) {
    end_watch(proxy->lookups, UV_READABLE, on_answer);
  }
  return proxy->lookups;
}

void lookup_start(struct connection *self) {
  self->state = QUEUED;
  connection_allow(self, LOOKUP_MS);
  if (!self->proxy->lookups && !open_mailbox(self->proxy)) {
    connection_resolved(self, NULL, 0, "no descriptor is left to look the name up");
  } else if (self->proxy->lookups_running < MOST_THREADS) {
    start_thread(self);
  }
}

/* Name lookups, on the threads of a child. That can be abandoned while a name server does not answer, and it keeps the
 * environment that the C library reads meanwhile, whereas a holder's changes with each Plan. */
#include "feature/net/linux/gateway/parts.h"

#include "os/descriptor.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  /* Behind an upstream, the name server may never answer about outside names. Such a lookup is soon given up, but it
   * keeps its thread. None is ever left out, or a command could have a private name pass by crowding us. */
  MOST_THREADS = 128,
  CHECK_MS = 1000,
  LOOKUP_MS = 30000,
};

static const char helper_ended[] = "the process that looks names up has ended";

struct lookup {
  uint64_t id;
  int error;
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
  (void)send(STDIN_FILENO, lookup, sizeof *lookup, MSG_NOSIGNAL); /* the loop may have ended */
  free(lookup);
  return NULL;
}

static int serve_lookups(const void *unused) {
  struct lookup *lookup;
  pthread_t thread;
  (void)unused;
  while ((lookup = malloc(sizeof *lookup)) && descriptor_read(STDIN_FILENO, lookup, sizeof *lookup) == sizeof *lookup) {
    pthread_create(&thread, NULL, look_up, lookup) == 0 ? (void)pthread_detach(thread) : (void)look_up(lookup);
  }
  free(lookup);
  return 0;
}

static void send_lookup(struct connection *self) {
  struct lookup lookup;
  memset(&lookup, 0, sizeof lookup);
  lookup.id = self->id;
  memcpy(lookup.name, self->peer.name, sizeof lookup.name);
  if (send(self->gateway->lookups->fd, &lookup, sizeof lookup, MSG_NOSIGNAL) == sizeof lookup) {
    self->state = RESOLVING;
    self->gateway->lookups_running++;
    if (self->route == BEFORE_UPSTREAM) {
      connection_allow(self, CHECK_MS);
    }
  } else {
    connection_give_up(self, helper_ended);
  }
}

void lookups_stop(struct gateway *gateway) {
  end_close(&gateway->lookups);
  process_kill(&gateway->resolver);
  gateway->lookups_running = 0;
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (each->state == RESOLVING || each->state == QUEUED) {
      connection_give_up(each, helper_ended);
    }
  }
}

/* One answer serves all who wait for that name. */
static void on_answer(uv_poll_t *poll, int status, int events) {
  struct gateway *gateway = end_owner(poll);
  struct lookup lookup;
  ssize_t size = recv(gateway->lookups->fd, &lookup, sizeof lookup, 0);
  (void)events;
  if (status < 0 || size != sizeof lookup) {
    if (status < 0 || size >= 0 || errno != EAGAIN) {
      lookups_stop(gateway);
    }
    return;
  }
  gateway->lookups_running--;
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if ((each->state == QUEUED || (each->state == RESOLVING && each->id == lookup.id)) &&
        text_equal(each->peer.name, lookup.name)) {
      connection_resolved(each, lookup.addresses, lookup.count, gai_strerror(lookup.error));
    } else if (each->state == QUEUED && gateway->lookups_running < MOST_THREADS) {
      send_lookup(each);
    }
  }
}

static bool start_resolver(struct gateway *gateway) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return false;
  }
  cleanup_fd int theirs = ends[1];
  struct child child = {
      .function = serve_lookups, DESCRIPTORS(theirs, DEV_NULL, DEV_NULL), CHILD_DETACHED | CHILD_DIES_WITH_US};
  gateway->lookups = end_new(gateway->loop, ends[0], gateway);
  if (!gateway->lookups || !process_start(&gateway->resolver, child)) {
    end_close(&gateway->lookups);
    return false;
  }
  end_watch(gateway->lookups, UV_READABLE, on_answer);
  return true;
}

void lookup_start(struct connection *self) {
  self->state = QUEUED;
  connection_allow(self, LOOKUP_MS);
  if (!self->gateway->lookups && !start_resolver(self->gateway)) {
    connection_give_up(self, "no process can be started to look the name up");
  } else if (self->gateway->lookups_running < MOST_THREADS) {
    send_lookup(self);
  }
}

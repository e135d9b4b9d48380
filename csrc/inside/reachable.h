/* Which Unix sockets a command may connect to: those that the policy lists, and those that the sandbox listens on.
 * All of this belongs to the mediator's thread. */
#pragma once

#include "inside/caller.h"
#include "inside/enter.h"

#include <sys/socket.h>
#include <sys/un.h>

struct address {
  union {
    struct sockaddr any;
    struct sockaddr_un local;
    char bytes[sizeof(struct sockaddr_storage) + 1]; /* so that a path always ends */
  };
  socklen_t size;
};

int socket_option(int socket, int name); /* or -1 */

/* Before the command starts. */
bool reachable_begin(const struct options *given);
/* The caller is about to bind this Unix socket, or to listen on it. */
void reachable_note_bind(const struct caller *caller, int socket, const struct address *address);
void reachable_note_listen(int socket, int backlog);
/* 0, or the error for a connect() to it. A path is replaced by one that leads through `*file` to the very inode that
 * was judged; close that afterwards. */
int reachable_judge(const struct caller *caller, int socket, struct address *address, int *file);

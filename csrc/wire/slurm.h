/* What passes between a stand-in and the broker, over one connection for each request.
 *
 * The stand-in sends a REQUEST with its three standard streams, and then that many bytes of NUL-terminated words: the
 * broker's token, the command's name, the working directory, the number of arguments, the arguments, and the
 * environment. The broker opens no path that a request names: it asks the stand-in to, with an OPEN. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <sys/un.h>

/* Holds "TOKEN:PATH" of the broker's socket. */
#define BROKER_VARIABLE "FLEMMA_SLURM_BROKER"

enum { LARGEST_REQUEST = 1 << 20, LARGEST_SCRIPT = 1 << 20, STREAM_COUNT = 3 };

enum message_kind {
  MESSAGE_REQUEST = 1, /* to the broker; the number is a size */
  MESSAGE_OPENED,      /* to the broker; errno, or 0 and a descriptor */
  MESSAGE_SIGNAL,      /* to the broker */
  MESSAGE_OPEN,        /* the size of the words that follow: a mode of stream_open, and a path */
  MESSAGE_RUNNING,     /* signals are wanted from now on */
  MESSAGE_EXIT,
};

struct message {
  int32_t kind, number;
};

bool message_send(int socket, struct message message, const int *descriptors, size_t count);
/* The descriptors that did not come are -1, and any beyond `count` are closed. */
bool message_receive(int socket, struct message *message, int *descriptors, size_t count);
struct buffer words_pack(struct arena *arena, const struct strings *words);
bool bytes_receive(int socket, void *bytes, size_t size);
/* Calls bind or connect for a path of any length. */
bool socket_reach(struct arena *arena, int socket, const char *path, bool binds);
/* `mode` is "read", "truncate" or "append". */
int stream_open(const char *path, const char *mode);

#include "wire/slurm.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(STREAM_COUNT * sizeof(int))];
};

bool message_send(int socket, struct message message, const int *descriptors, size_t count) {
  union control control = {.bytes = {0}};
  struct iovec part = {&message, sizeof message};
  struct msghdr envelope = {.msg_iov = &part, .msg_iovlen = 1};
  if (count > 0) {
    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), descriptors, count * sizeof(int));
    envelope.msg_control = &control;
    envelope.msg_controllen = CMSG_SPACE(count * sizeof(int));
  }
  return sendmsg(socket, &envelope, MSG_NOSIGNAL) == sizeof message;
}

bool message_receive(int socket, struct message *message, int *descriptors, size_t count) {
  union control control = {.bytes = {0}};
  struct iovec part = {message, sizeof *message};
  struct msghdr envelope = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  ssize_t size;
  do {
    size = recvmsg(socket, &envelope, MSG_WAITALL);
  } while (size < 0 && errno == EINTR);
  const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&envelope) : NULL;
  size_t arrived = header && header->cmsg_type == SCM_RIGHTS ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  for (size_t i = 0; i < arrived || i < count; i++) {
    int fd = -1;
    if (i < arrived) {
      memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
    }
    if (i < count) {
      descriptors[i] = fd;
    } else {
      descriptor_close(&fd);
    }
  }
  return size == sizeof *message;
}

struct buffer words_pack(struct arena *arena, const struct strings *words) {
  struct buffer packed = {.arena = arena};
  list_each(word, words) {
    buffer_append(&packed, *word, strlen(*word) + 1);
  }
  return packed;
}

bool bytes_receive(int socket, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = descriptor_read(socket, (char *)bytes + done, size - done);
    if (count <= 0) {
      return false;
    }
    done += (size_t)count;
  }
  return true;
}

bool socket_reach(struct arena *arena, int socket, const char *path, bool binds) {
  cleanup_fd int directory = open(path_parent(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, path_name(path));
  const struct sockaddr *generic = (const struct sockaddr *)&address;
  return directory >= 0 &&
         (binds ? bind(socket, generic, sizeof address) : connect(socket, generic, sizeof address)) == 0;
}

int stream_open(const char *path, const char *mode) {
  /* Always appending, so that two streams or two tasks that share a file do not overwrite each other. */
  int writing = O_WRONLY | O_CREAT | O_APPEND | (text_equal(mode, "truncate") ? O_TRUNC : 0);
  return open(path, (text_equal(mode, "read") ? O_RDONLY : writing) | O_NOCTTY, 0666);
}

#include "os/socket.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

bool socket_reach(struct arena *arena, int socket, const char *path, bool binds) {
  cleanup_fd int directory = open(path_parent(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, path_name(path));
  const struct sockaddr *generic = (const struct sockaddr *)&address;
  return directory >= 0 &&
         (binds ? bind(socket, generic, sizeof address) : connect(socket, generic, sizeof address)) == 0;
}

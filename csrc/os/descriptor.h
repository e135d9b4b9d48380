/* File descriptors. Nothing here allocates, so it is safe after fork and on any thread. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

void descriptor_close(int *fd); /* and sets it to -1 */
#define cleanup_fd __attribute__((cleanup(descriptor_close), unused))

/* Both ends are closed on exec. */
bool descriptor_pipe(int ends[2]);
bool descriptor_socket_pair(int ends[2]);
/* A pseudo-terminal, likewise. Returns the master; or -1, and then so is the slave. */
int terminal_open(int *slave);
/* The same in another instance of /dev/pts. */
int terminal_open_in(int terminals, int *slave);
/* Whether a read would return at once, or comes to within the time. A signal ends the wait. */
bool descriptor_is_ready(int fd, int timeout_ms);
/* These go on after a signal, and wait even if somebody has made the descriptor non-blocking. */
ssize_t descriptor_read(int fd, void *bytes, size_t size);
bool descriptor_write(int fd, const void *bytes, size_t size);
bool descriptor_read_all(int fd, void *bytes, size_t size);
bool descriptor_copy(int from, int to);
enum { MOST_PASSED_DESCRIPTORS = 5 };
/* Bytes over a Unix socket, with descriptors. Those that did not come are -1, and any beyond `count` are closed. */
bool socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
ssize_t socket_receive(int socket, void *bytes, size_t size, int *fds, size_t count);
/* Over a Unix socket goes a descriptor, or with -1 the error that the receiver finds in errno. */
bool descriptor_send(int socket, int fd, int error);
int descriptor_receive(int socket);
void descriptors_close_from(int first);
bool descriptors_same_file(int a, int b);

enum { DAY_SECONDS = 24 * 60 * 60 };

long long clock_milliseconds(void); /* never goes back */
long long clock_nanoseconds(void);  /* as files' times are told */

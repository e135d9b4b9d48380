/* policy.sockets before Landlock ABI 9. Seccomp stops each connect(), and a thread of the command's parent makes the
 * call in its place, on copies of the socket and the address. Letting the call go on after a check would not do, not
 * even for TCP: another thread could swap either of the two meanwhile. */
#include "inside/enter.h"

#include <errno.h>

#ifdef __linux__
#include "inside/reachable.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.6 can hand the processor over directly, which is several times as fast. */
#define SET_NOTIFICATION_FLAGS _IOW('!', 4, uint64_t)
#define INTERRUPT SIGURG

enum {
  SYNCHRONOUS_WAKE_UP = 1,
  LET_THROUGH = -1,
  ANSWERED_LATER = -2,
  RESTART_AFTER_SIGNAL = 512, /* the kernel's ERESTARTSYS, which becomes EINTR or a new call as the handler asks */
  TICK_MS = 20,
  MAIN_THREAD_TICKS = 2,
  OTHER_THREAD_TICKS = 10,
  STACK_SIZE = 256 << 10,
};

/* A connect() that may block, and so has a thread of its own. */
struct attempt {
  struct attempt *next;
  uint64_t id;
  struct caller caller;
  int socket, file;
  struct address address;
  pthread_t thread;
  int signalled_ticks;
  atomic_int interruption; /* the error to give up with, or 0 */
  atomic_bool done;
};

static const struct options *options;
static int channel[2] = {-1, -1}; /* the parent's end and the command's */
static bool attached;             /* this process is served, and so are all that it starts */
static pid_t command;
static int listener = -1;
static struct attempt *attempts;

static void answer(uint64_t id, int error) {
  struct seccomp_notif_resp response = {.id = id,
                                        .error = error == LET_THROUGH ? 0 : -error,
                                        .flags = error == LET_THROUGH ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
  while (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) != 0 && errno == EINTR) { /* else the caller is gone */
  }
}

static bool is_waiting(uint64_t id) {
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

/* The thread takes no signal, so that the monitor gets them all. Returns an error number. */
static int start_thread(pthread_t *thread, void *(*body)(void *), void *argument) {
  pthread_attr_t attributes;
  sigset_t all, before;
  int error = pthread_attr_init(&attributes);
  if (error) {
    return error;
  }
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  error = pthread_attr_setstacksize(&attributes, STACK_SIZE);
  error = error ? error : pthread_create(thread, &attributes, body, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}

static void on_interrupt(int signal) {
  (void)signal;
}

static void *make_attempt(void *argument) {
  struct attempt *self = argument;
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, INTERRUPT);
  pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
  int error = connect(self->socket, &self->address.any, self->address.size) == 0 ? 0 : errno;
  descriptor_close(&self->socket); /* first, so that the caller's close() is the last */
  descriptor_close(&self->file);
  answer(self->id, error == EINTR && self->interruption != 0 ? self->interruption : error);
  self->done = true;
  return NULL;
}

/* The caller sleeps through every signal that does not kill it, so we have to end the call for it. One that is sent to
 * a whole process goes to the main thread first, and is this thread's only if no other has taken it for a while. */
static int interruption_of(struct attempt *self) {
  if (!is_waiting(self->id)) {
    return EINTR;
  }
  enum pending pending = caller_pending_signal(&self->caller);
  bool is_main = self->caller.thread == self->caller.process;
  self->signalled_ticks = pending == PENDING_FOR_PROCESS ? self->signalled_ticks + 1 : 0;
  if (pending == PENDING_FOR_THREAD || (is_main && self->signalled_ticks >= MAIN_THREAD_TICKS)) {
    return RESTART_AFTER_SIGNAL;
  }
  return self->signalled_ticks >= OTHER_THREAD_TICKS ? EINTR : 0;
}

static void tend_attempts(bool tick) {
  for (struct attempt **link = &attempts, *attempt; (attempt = *link);) {
    if (attempt->done) {
      *link = attempt->next;
      pthread_join(attempt->thread, NULL);
      caller_release(&attempt->caller);
      free(attempt);
      continue;
    }
    if (tick && attempt->interruption == 0) {
      attempt->interruption = interruption_of(attempt);
    }
    if (tick && attempt->interruption != 0) { /* again and again, since its connect() may not have begun */
      pthread_kill(attempt->thread, INTERRUPT);
    }
    link = &attempt->next;
  }
}

static bool read_address(const struct seccomp_notif *call, const struct caller *caller, struct address *address) {
  *address = (struct address){.size = (socklen_t)call->data.args[2]};
  errno = EINVAL;
  return address->size <= sizeof(struct sockaddr_storage) &&
         caller_read(caller, call->data.args[1], address->bytes, address->size);
}

/* Errs towards yes, which only means that the address is judged. */
static bool may_be_unix(int socket) {
  int domain = AF_UNIX;
  return getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 ? domain == AF_UNIX
                                                                                              : errno != ENOTSOCK;
}

/* An attempt takes over the caller and the socket. */
static int serve_connect(const struct seccomp_notif *call, struct caller *caller, int *socket) {
  struct address address;
  cleanup_fd int file = -1;
  if (!read_address(call, caller, &address)) {
    return errno;
  }
  int error = may_be_unix(*socket) ? reachable_judge(caller, *socket, &address, &file) : 0;
  if (error) {
    return error;
  }
  if (fcntl(*socket, F_GETFL) & O_NONBLOCK || socket_option(*socket, SO_TYPE) == SOCK_DGRAM) {
    return connect(*socket, &address.any, address.size) == 0 ? 0 : errno;
  }
  struct attempt *attempt = malloc(sizeof *attempt);
  if (!attempt) {
    return ENOMEM;
  }
  *attempt = (struct attempt){attempts, call->id, *caller, *socket, file, address};
  error = start_thread(&attempt->thread, make_attempt, attempt);
  if (error) {
    free(attempt);
    return error;
  }
  attempts = attempt;
  *socket = file = caller->pidfd = caller->directory = -1;
  return ANSWERED_LATER;
}

/* One of a datagram pair could send to any address, in a message that seccomp cannot see into. Sequenced packets keep
 * their bounds just as well, and go only to the other end. */
static int serve_datagram_pair(const struct seccomp_notif *call, const struct caller *caller) {
  int flags = (int)call->data.args[1] & (SOCK_NONBLOCK | SOCK_CLOEXEC), ours[2], theirs[2] = {-1, -1};
  if (!caller_write(caller, call->data.args[3], theirs, sizeof theirs) ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | flags, 0, ours) != 0) {
    return errno;
  }
  int error = 0;
  for (size_t i = 0; i < COUNT_OF(ours); i++) {
    struct seccomp_notif_addfd gift = {
        .id = call->id, .srcfd = (uint32_t)ours[i], .newfd_flags = flags & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    theirs[i] = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    error = theirs[i] < 0 ? errno : error;
    close(ours[i]);
  }
  return error || caller_write(caller, call->data.args[3], theirs, sizeof theirs) ? error : errno;
}

/* bind() and listen() reach nothing, and are only watched. */
static int serve(const struct seccomp_notif *call) {
  __attribute__((cleanup(caller_release))) struct caller caller;
  bool watched = call->data.nr == SYS_bind || call->data.nr == SYS_listen;
  if (!caller_find(&caller, (pid_t)call->pid) || !is_waiting(call->id)) {
    return watched ? LET_THROUGH : EACCES;
  }
  if (call->data.nr == SYS_socketpair) {
    return serve_datagram_pair(call, &caller);
  }
  cleanup_fd int socket = caller_descriptor(&caller, (int)call->data.args[0]);
  if (!watched) {
    return socket < 0 ? errno : serve_connect(call, &caller, &socket);
  }
  struct address address;
  if (socket_option(socket, SO_DOMAIN) == AF_UNIX && call->data.nr == SYS_listen) {
    reachable_note_listen(socket, (int)call->data.args[1]);
  } else if (socket_option(socket, SO_DOMAIN) == AF_UNIX && read_address(call, &caller, &address)) {
    reachable_note_bind(&caller, socket, &address);
  }
  return LET_THROUGH;
}

static void serve_all(void) {
  (void)ioctl(listener, SET_NOTIFICATION_FLAGS, SYNCHRONOUS_WAKE_UP);
  for (long long next_tick = 0;;) {
    struct pollfd event = {.fd = listener, .events = POLLIN};
    struct seccomp_notif call = {0};
    if (poll(&event, 1, attempts ? TICK_MS : -1) > 0 && !(event.revents & POLLIN)) {
      return; /* the last process has ended */
    }
    if (event.revents && ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
      int outcome = serve(&call);
      if (outcome != ANSWERED_LATER) {
        answer(call.id, outcome);
      }
    }
    bool tick = clock_milliseconds() >= next_tick;
    next_tick = tick ? clock_milliseconds() + TICK_MS : next_tick;
    tend_attempts(tick);
  }
}

/* A security module may forbid what the kernel offers, and only trying it on the command shows that. */
static bool can_serve(void) {
  __attribute__((cleanup(caller_release))) struct caller caller;
  cleanup_fd int copy = caller_find(&caller, command) ? caller_descriptor(&caller, channel[1]) : -1;
  return copy >= 0 && caller_read(&caller, (uintptr_t)channel, &(int){0}, sizeof(int)) && reachable_begin(options);
}

static void *mediate(void *unused) {
  char ready = 0;
  if (strings_contain(&options->deny, "capabilities")) {
    drop_capabilities(); /* this thread's, since it acts for the command */
  }
  if (descriptor_read(channel[0], &ready, 1) == 1 && can_serve() && descriptor_write(channel[0], &ready, 1)) {
    listener = descriptor_receive(channel[0]);
  }
  close(channel[0]);
  if (listener >= 0) {
    serve_all();
  }
  return unused;
}

void mediator_prepare(const struct options *given) {
  options = given;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0) {
    refuse("cannot restrict sockets");
  }
}

void mediator_start(pid_t child) {
  if (!options || attached) {
    return;
  }
  command = child;
  close(channel[1]);
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) { /* one for each socket that the command listens on */
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
  }
  pthread_t thread;
  if (sigaction(INTERRUPT, &(struct sigaction){.sa_handler = on_interrupt}, NULL) != 0 ||
      start_thread(&thread, mediate, NULL) != 0) {
    close(channel[0]);
  }
}

void mediator_attach(void) {
  char ready = 0;
  close(channel[0]);
  bool served = prctl(PR_SET_DUMPABLE, 1) == 0 && send(channel[1], &ready, 1, MSG_NOSIGNAL) == 1 &&
                descriptor_read(channel[1], &ready, 1) == 1;
  if (prctl(PR_SET_DUMPABLE, 0) != 0) { /* until exec; the filter would make this do nothing */
    refuse("cannot restrict sockets");
  }
  cleanup_fd int notifications = served ? notify_of_socket_calls() : -1;
  if (notifications < 0) {
    refuse_unix_sockets();
    (void)fputs("flemma-sandbox: this system does not let the sandbox tell its own Unix sockets from the host's, so "
                "all are refused; policy.sockets = true opens all\n",
                stderr);
  } else if (!descriptor_send(channel[1], notifications, 0)) {
    refuse("cannot restrict sockets");
  }
  close(channel[1]);
  attached = true;
}

#else

void mediator_prepare(const struct options *given) {
  (void)given;
  errno = ENOSYS;
  refuse("cannot restrict sockets");
}

void mediator_start(pid_t child) {
  (void)child;
}

void mediator_attach(void) {}

#endif

/* flemma-sandbox-proxy. See ../packet.h. With `seal` or `unseal` it converts the token that follows a key on stdin. */
#include "feature/net/linux/proxy/confine.h"
#include "feature/net/linux/proxy/seal.h"
#include "feature/net/linux/proxy/session.h"
#include "feature/net/linux/proxy/tls.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <json.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KEY_DIGITS = 64 };

static _Noreturn void stop(const char *reason) {
  (void)fprintf(stderr, "%s\n", reason);
  _exit(EXIT_FAILURE);
}

static void exhausted(struct arena *arena) {
  (void)arena;
  stop("out of memory");
}

static const struct arena model = {.exhausted = exhausted};

static void on_order(uv_poll_t *poll, int status, int events) {
  cleanup_arena struct arena arena = model;
  struct packet packet;
  ssize_t size = packet_receive(PROXY_CONTROL_FD, &packet);
  (void)events;
  if (size > 0 && packet.order == ORDER_READ) {
    session_open(poll->loop, &model, packet.fds[0], packet.fds[1]);
  } else if (size > 0) {
    const char *certificate = tls_authority(&arena);
    if (!certificate || !packet_send(&arena, PROXY_CONTROL_FD, PACKET(.order = ORDER_AUTHORITY, .text = certificate))) {
      stop("cannot make a certificate");
    }
  } else if (status < 0 || has_ended(size)) {
    _exit(EXIT_SUCCESS);
  }
}

static bool convert(bool seals) {
  cleanup_arena struct arena arena = model;
  struct buffer input = {.arena = &arena};
  if (!file_read_from(STDIN_FILENO, KEY_DIGITS + LONGEST_SECRET, &input) || input.length < KEY_DIGITS) {
    stop("this is for flemma-sandbox's own use");
  }
  const char *key = text_slice(&arena, input.bytes, KEY_DIGITS), *token = input.bytes + KEY_DIGITS, *secret = NULL;
  const char *output = seals ? token_seal(&arena, key, token) : token_unseal(&arena, key, token, &secret);
  if (!output) {
    stop(seals ? "OpenSSL cannot encrypt it" : "it was sealed with another key; log in again");
  }
  return descriptor_write(STDOUT_FILENO, output, strlen(output));
}

int main(int argc, char **argv) {
  struct rlimit files;
  if (argc != 2 || text_index(WORDS("serve", "seal", "unseal"), argv[1]) < 0) {
    stop("this is for flemma-sandbox's own use");
  }
  if (!text_equal(argv[1], "serve")) {
    return convert(text_equal(argv[1], "seal")) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) { /* or it serves fewer at once */
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
  }
  /* json-c 0.15 opens /dev/urandom for the first key that it hashes, and exits if it cannot. */
  json_object_put(json_tokener_parse("{\"key\":0}"));
  if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || !tls_prepare() || !confine()) {
    stop("it cannot confine itself, which takes a kernel with seccomp");
  }
  uv_loop_t loop;
  struct end *control = uv_loop_init(&loop) == 0 ? end_new(&loop, PROXY_CONTROL_FD, NULL) : NULL;
  if (!control) {
    stop("it cannot watch its socket");
  }
  end_watch(control, UV_READABLE, on_order);
  return uv_run(&loop, UV_RUN_DEFAULT);
}

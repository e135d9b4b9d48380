/* enter's part in policy.net: connecting ssh to the proxy, and standing in for mailers. */
#include "inside/feature.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "shell/mailers.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <unistd.h>

/* Neither the name nor the arguments are repeated: they are somebody else's text. */
static int refuse_mail(void) {
  (void)fputs("flemma-sandbox: mail cannot be sent from this sandbox (policy.net.mail), and nothing was sent. Do not "
              "try another way; leave the message in a file, for the user to send.\n",
              stderr);
  return EX_NOPERM;
}

/* Byte by byte, since the server's greeting may follow at once. */
static bool read_head(int fd, char *head, size_t size) {
  for (size_t length = 0; length + 1 < size && descriptor_read(fd, head + length, 1) == 1; length++) {
    if (text_ends_with(head, "\r\n\r\n")) {
      return true;
    }
  }
  return false;
}

static int send_input(const void *unused) {
  (void)unused;
  return !descriptor_copy(STDIN_FILENO, STDOUT_FILENO) || shutdown(STDOUT_FILENO, SHUT_WR) != 0;
}

static int connect_through_proxy(struct arena *arena, const char *proxy_port, const char *host, const char *port) {
  struct sockaddr_in proxy = {.sin_family = AF_INET,
                              .sin_port = htons((uint16_t)strtoul(proxy_port, NULL, 10)),
                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  const char *request = text_format(
      arena, strchr(host, ':') ? "CONNECT [%s]:%s HTTP/1.1\r\n\r\n" : "CONNECT %s:%s HTTP/1.1\r\n\r\n", host, port);
  char head[1024] = "";
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (fd < 0 || connect(fd, (struct sockaddr *)&proxy, sizeof proxy) != 0 ||
      !descriptor_write(fd, request, strlen(request)) || !read_head(fd, head, sizeof head)) {
    refuse("the proxy does not answer");
  }
  if (!text_after(head, "HTTP/1.1 200 ")) {
    (void)descriptor_copy(fd, STDERR_FILENO); /* the reason */
    return EXIT_FAILURE;
  }
  struct child child = {.function = send_input, DESCRIPTORS(STDIN_FILENO, fd), CHILD_CLOSES_REST};
  cleanup_process struct process sender;
  if (!process_start(&sender, child)) {
    refuse("cannot carry the connection");
  }
  return !descriptor_copy(fd, STDOUT_FILENO);
}

static int take_over(struct arena *arena, int argc, char **argv) {
  if (is_mailer(path_name(argv[0]))) {
    exit(refuse_mail());
  }
  if (argc == 5 && text_equal(argv[1], "--connect")) { /* as ssh's ProxyCommand */
    exit(connect_through_proxy(arena, argv[2], argv[3], argv[4]));
  }
  return 0;
}

const struct inside_feature net_inside = {.take_over = take_over};

/* Under an open network the proxy listens on the host's loopback, which other users share. */
#include "feature/net/linux/gateway/parts.h"

#include "os/descriptor.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <unistd.h>

bool peer_is_our_user(int connection) {
  struct sockaddr_in ours = {0}, theirs = {0};
  cleanup_fd int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0 || getsockname(connection, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) != 0 ||
      getpeername(connection, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs}) != 0) {
    return false;
  }
  struct {
    struct nlmsghdr head;
    struct inet_diag_req_v2 body;
  } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                {AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
                 .id = {theirs.sin_port,
                        ours.sin_port,
                        {theirs.sin_addr.s_addr},
                        {ours.sin_addr.s_addr},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    struct nlmsghdr head;
    struct inet_diag_msg body;
  } answer = {0};
  /* A socket that has been closed has no inode and no owner, and one that only listens has no port at the far end. */
  return send(kernel, &question, sizeof question, 0) == sizeof question &&
         recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
         answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.id.idiag_dport == ours.sin_port &&
         answer.body.idiag_inode != 0 && answer.body.idiag_uid == geteuid();
}

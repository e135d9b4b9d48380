#include "feature/net/linux/packet_log.h"

#include "os/descriptor.h"

#include <errno.h>
#include <netinet/in.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

enum {
  COPIED_BYTES = 256, /* of each packet */
  LARGEST_REPORT = 8192,
  BACKLOG_BYTES = 1 << 20,
  FIRST_ATTRIBUTE = sizeof(struct nlmsghdr) + sizeof(struct nfgenmsg),
  IPV4_HEADER = 20,
  IPV6_HEADER = 40,
};

static size_t padded(size_t length) {
  return (length + 3) & ~(size_t)3;
}

static void add_attribute(unsigned char *message, size_t *length, uint16_t type, const void *bytes, size_t size) {
  struct nlattr attribute = {(uint16_t)(sizeof attribute + size), type};
  memcpy(message + *length, &attribute, sizeof attribute);
  memcpy(message + *length + sizeof attribute, bytes, size);
  *length += padded(attribute.nla_len);
}

static bool subscribe(int log) {
  unsigned char message[128] = {0};
  size_t length = FIRST_ATTRIBUTE;
  struct nfulnl_msg_config_cmd command = {NFULNL_CFG_CMD_BIND};
  struct nfulnl_msg_config_mode mode = {.copy_range = htonl(COPIED_BYTES), .copy_mode = NFULNL_COPY_PACKET};
  uint32_t batch = htonl(1);
  add_attribute(message, &length, NFULA_CFG_CMD, &command, sizeof command);
  add_attribute(message, &length, NFULA_CFG_MODE, &mode, sizeof mode);
  add_attribute(message, &length, NFULA_CFG_QTHRESH, &batch, sizeof batch);
  struct nlmsghdr header = {(uint32_t)length, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, NLM_F_REQUEST | NLM_F_ACK};
  struct nfgenmsg group = {AF_UNSPEC, NFNETLINK_V0, htons(REFUSAL_GROUP)};
  memcpy(message, &header, sizeof header);
  memcpy(message + sizeof header, &group, sizeof group);
  struct {
    struct nlmsghdr header;
    int error;
  } reply = {0};
  if (send(log, message, length, 0) != (ssize_t)length || recv(log, &reply, sizeof reply, 0) != sizeof reply) {
    return false;
  }
  errno = reply.header.nlmsg_type == NLMSG_ERROR ? -reply.error : EPROTO;
  return errno == 0;
}

int packet_log_open(struct inside *inside) {
  int log = inside_netfilter_socket(inside);
  if (log < 0) {
    return -1;
  }
  (void)setsockopt(log, SOL_SOCKET, SO_RCVBUF, &(int){BACKLOG_BYTES}, sizeof(int)); /* or fewer reports can wait */
  /* An overflow would otherwise count as an error, after which libuv watches no more. */
  if (setsockopt(log, SOL_NETLINK, NETLINK_NO_ENOBUFS, &(int){1}, sizeof(int)) != 0 || !subscribe(log)) {
    int error = errno;
    descriptor_close(&log);
    errno = error;
  }
  return log;
}

static bool read_packet(const unsigned char *packet, size_t size, struct destination *to) {
  size_t start;
  unsigned protocol;
  if (size >= IPV4_HEADER && packet[0] >> 4 == 4) {
    to->address = address_from_bytes(packet + 16, 4);
    protocol = packet[9];
    start = (size_t)(packet[0] & 0xf) * 4;
  } else if (size >= IPV6_HEADER && packet[0] >> 4 == 6) {
    to->address = address_from_bytes(packet + 24, 16);
    protocol = packet[6];
    start = IPV6_HEADER;
    while (start + 2 <= size &&
           (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_DSTOPTS)) {
      protocol = packet[start];
      start += ((size_t)packet[start + 1] + 1) * 8;
    }
  } else {
    return false;
  }
  bool has_port = (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) && start + 4 <= size;
  to->port = has_port ? (unsigned)packet[start + 2] << 8 | packet[start + 3] : 0;
  return to->port != 0;
}

static void read_report(struct arena *arena, const unsigned char *report, size_t size, struct destinations *refused) {
  struct nlattr attribute;
  for (size_t at = FIRST_ATTRIBUTE; at + sizeof attribute <= size; at += padded(attribute.nla_len)) {
    memcpy(&attribute, report + at, sizeof attribute);
    if (attribute.nla_len < sizeof attribute || attribute.nla_len > size - at) {
      return;
    }
    struct destination to = {0};
    if (attribute.nla_type == NFULA_PAYLOAD &&
        read_packet(report + at + sizeof attribute, attribute.nla_len - sizeof attribute, &to)) {
      list_push(arena, refused, to);
    }
  }
}

void packet_log_parse(struct arena *arena, const unsigned char *bytes, size_t size, struct destinations *refused) {
  struct nlmsghdr header;
  for (size_t at = 0; at + sizeof header <= size; at += padded(header.nlmsg_len)) {
    memcpy(&header, bytes + at, sizeof header);
    if (header.nlmsg_len < sizeof header || header.nlmsg_len > size - at) {
      return;
    }
    if (header.nlmsg_type == (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET)) {
      read_report(arena, bytes + at, header.nlmsg_len, refused);
    }
  }
}

bool packet_log_read(int log, struct arena *arena, struct destinations *refused) {
  unsigned char bytes[LARGEST_REPORT];
  struct sockaddr_nl sender = {0};
  ssize_t size = recvfrom(log, bytes, sizeof bytes, 0, (struct sockaddr *)&sender, &(socklen_t){sizeof sender});
  if (size > 0 && sender.nl_pid == 0) { /* the kernel */
    packet_log_parse(arena, bytes, (size_t)size, refused);
  }
  return size > 0;
}

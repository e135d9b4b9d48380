#include "feature/net/linux/packet.h"

#include "os/descriptor.h"

#include <errno.h>

enum { HEAD = 2 };

bool packet_send(struct arena *arena, int socket, struct packet packet) {
  struct buffer bytes = {.arena = arena};
  buffer_append(&bytes, (char[]){(char)packet.order, (char)packet.number}, HEAD);
  buffer_add(&bytes, packet.text ? packet.text : "");
  errno = EMSGSIZE;
  return bytes.length <= LONGEST_ORDER &&
         socket_send(socket, bytes.bytes, bytes.length, packet.fds, (packet.fds[0] >= 0) + (packet.fds[1] >= 0));
}

void packet_close(struct packet *packet) {
  descriptor_close(&packet->fds[0]);
  descriptor_close(&packet->fds[1]);
}

ssize_t packet_receive(int socket, struct packet *packet) {
  static char bytes[LONGEST_ORDER + 1];
  ssize_t size = socket_receive(socket, bytes, LONGEST_ORDER, packet->fds, COUNT_OF(packet->fds));
  if (size < HEAD) {
    packet_close(packet);
    return size < 0 ? size : 0;
  }
  bytes[size] = '\0';
  packet->order = (unsigned char)bytes[0];
  packet->number = (unsigned char)bytes[1];
  packet->text = bytes + HEAD;
  return size;
}

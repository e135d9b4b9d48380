#include "feature/history/watch.h"

void watches_open(struct watches *self, struct catalog *catalog) {
  *self = (struct watches){catalog, -1};
}

void watches_add(struct watches *self, struct catalog_node *directory, int fd, dev_t device) {
  (void)self, (void)directory, (void)fd, (void)device;
}

bool watches_drain(struct watches *self) {
  (void)self;
  return false;
}

int watch_process(int pid) {
  (void)pid;
  return -1;
}

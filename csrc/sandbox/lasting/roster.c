#include "sandbox/lasting/roster.h"

#include "config/json_read.h"
#include "os/descriptor.h"
#include "sandbox/lasting/client.h"

enum { WAIT_MS = 1000, MOST_AT_ONCE = 64 };

static const struct value *take_answer(struct host *host, const char *name, int fd, long long deadline) {
  struct arena *arena = host->arena;
  long long left = deadline - clock_milliseconds();
  if (!descriptor_is_ready(fd, left > 0 ? (int)left : 0)) {
    struct value *silent = value_map(arena);
    value_set_string(arena, silent, "name", name);
    value_set_number(arena, silent, "pid", name_holder(name_link(host, name)).pid);
    value_set_boolean(arena, silent, "silent", true);
    return silent;
  }
  const struct value *record = NULL;
  struct reply reply;
  bool answered = holder_receive(arena, fd, &reply) && reply.frame.kind == HOLDER_DONE &&
                  json_read(arena, reply.text, &record, NULL, &(struct failure){0});
  return answered && value_get(record, "workspace") ? record : NULL;
}

/* All are asked before any is waited for. */
static void ask_some(struct host *host, const char *const *names, size_t count, struct value *list) {
  int fds[MOST_AT_ONCE];
  for (size_t i = 0; i < count; i++) {
    fds[i] = holder_connect(host->arena, name_link(host, names[i]));
    if (fds[i] >= 0 && !holder_send(host->arena, fds[i], (struct frame){HOLDER_LIST}, NULL)) {
      descriptor_close(&fds[i]);
    }
  }
  long long deadline = clock_milliseconds() + WAIT_MS;
  for (size_t i = 0; i < count; i++) {
    const struct value *record = fds[i] >= 0 ? take_answer(host, names[i], fds[i], deadline) : NULL;
    if (record) {
      value_append(host->arena, list, record);
    }
    descriptor_close(&fds[i]);
  }
}

const struct value *roster_read(struct host *host, const char *name) {
  struct strings names = name ? (struct strings){0} : names_list(host);
  struct failure none_has_it;
  strings_add(host->arena, &names, name && name_check(name, &none_has_it) ? name : NULL);
  struct value *list = value_list(host->arena);
  for (size_t done = 0; done < names.count; done += MOST_AT_ONCE) {
    ask_some(host, names.items + done, names.count - done < MOST_AT_ONCE ? names.count - done : MOST_AT_ONCE, list);
  }
  return list;
}

const struct value *roster_of_workspace(struct host *host, const char *workspace) {
  const struct value *all = roster_read(host, NULL);
  struct value *list = value_list(host->arena);
  list_each(item, all) {
    const char *its = value_get_string(item->value, "workspace");
    if (its && text_equal(its, workspace)) {
      value_append(host->arena, list, item->value);
    }
  }
  return list;
}

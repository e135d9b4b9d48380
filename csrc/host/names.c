#include "host/names.h"

#include "base/path.h"
#include "host/conversation.h"
#include "host/walk.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_NAME = 64 };

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

bool name_check(const char *name, struct failure *why) {
  size_t length = strspn(name, name_characters);
  return (length > 0 && length <= LONGEST_NAME && !name[length] && !strchr(".-", *name)) ||
         fail(why,
              "\"%.80s\" cannot name a sandbox; use up to %d letters, digits, dots, dashes and underscores, and start "
              "with a letter or a digit",
              name, LONGEST_NAME);
}

const char *name_link(struct host *host, const char *name) {
  return path_join(host->arena, machine_directory(host, "sandboxes"), name);
}

struct strings names_list(struct host *host) {
  struct strings links = directory_paths(host->arena, machine_directory(host, "sandboxes"), "", ""), names = {0};
  list_each(link, &links) {
    if (name_check(path_name(*link), &(struct failure){0})) {
      list_push(host->arena, &names, path_name(*link));
    }
  }
  return names;
}

struct holder_id name_holder(const char *link) {
  char text[64] = "", *rest = text;
  if (readlink(link, text, sizeof text - 1) <= 0 || strtol(text, &rest, 10) != NAME_FORMAT) {
    return (struct holder_id){0};
  }
  int pid = (int)strtol(rest, &rest, 10);
  return pid > 0 && kill(pid, 0) == 0 ? (struct holder_id){pid, (int)strtol(rest, NULL, 10)} : (struct holder_id){0};
}

const char *name_link_text(struct arena *arena) {
  char proc_pid[32] = "";
  return readlink("/proc/self", proc_pid, sizeof proc_pid - 1) > 0
             ? text_format(arena, "%d %d %s", NAME_FORMAT, (int)getpid(), proc_pid)
             : NULL;
}

const char *name_file(struct host *host, const char *file) {
  const struct node *directory = host->name ? walk_path(host, machine_directory(host, "sandboxes")).node : NULL;
  const struct node *link = directory ? walk_child(host, directory, host->name) : NULL; /* so that a change shows */
  int pid = link ? name_holder(link->path).pid : 0;
  return pid ? conversation_file(host, text_format(host->arena, "%d", pid), file) : NULL;
}

const char *output_directory(struct host *host) {
  return host->conversation ? conversation_path(host, "output") : name_file(host, "output");
}

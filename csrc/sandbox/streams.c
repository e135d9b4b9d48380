#include "sandbox/streams.h"

#include "os/descriptor.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A device has ways of its own, which a pipe would hide. */
static bool can_be_relayed(int fd) {
  struct stat info, nothing;
  return fstat(fd, &info) == 0 &&
         (!S_ISCHR(info.st_mode) || (stat("/dev/null", &nothing) == 0 && nothing.st_rdev == info.st_rdev));
}

static bool open_relay(struct streams *streams, struct scanner *scanner) {
  int ends[2];
  if (!descriptor_pipe(ends)) {
    return false;
  }
  streams->made = streams->inner[STDERR_FILENO] = ends[1];
  if (descriptors_same_file(STDOUT_FILENO, STDERR_FILENO)) { /* through one pipe, so that they stay in order */
    streams->inner[STDOUT_FILENO] = ends[1];
  }
  streams->errors = (struct pump){.from = ends[0], .to = STDERR_FILENO, .owns_from = true, .scanner = scanner};
  return true;
}

bool streams_open(struct streams *streams, struct scanner *scanner, const struct inheritance *inheritance,
                  int terminals, bool in_company, struct failure *why) {
  struct terminal *terminal = &streams->terminal;
  *streams = STREAMS_NONE;
  if (!terminal_begin(terminal, terminals, inheritance)) {
    return fail_errno(why, "cannot open a pseudo-terminal");
  }
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    bool stands_in = terminal_covers(terminal, fd) || (in_company && isatty(fd));
    streams->inner[fd] = stands_in ? terminal->slave : fd == STDIN_FILENO ? inheritance_input(inheritance) : fd;
  }
  if (streams->inner[STDERR_FILENO] == terminal->slave) {
    terminal->output.scanner = scanner;
    return true;
  }
  return !can_be_relayed(STDERR_FILENO) || open_relay(streams, scanner) || fail_errno(why, "cannot make a pipe");
}

static int stand_in_for(const struct streams *streams, const struct handed *handed) {
  if (handed->view >= 0 || isatty(handed->fd)) {
    return handed->view >= 0 ? handed->view : streams->terminal.slave;
  }
  bool joins_errors = streams->made >= 0 && descriptors_same_file(handed->fd, STDERR_FILENO) &&
                      (fcntl(handed->fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
  return joins_errors ? streams->made : handed->fd; /* which keeps them in order */
}

struct descriptors streams_beyond(const struct streams *streams, const struct inheritance *inheritance,
                                  const struct plan *plan, struct strings *words) {
  const struct terminal *terminal = &streams->terminal;
  struct arena *arena = plan->arena;
  struct descriptors extra = {0};
  strings_add(arena, words, terminal->began_behind ? "--background" : NULL);
  if (plan->root.foreign) { /* only bytes reach a container */
    return extra;
  }
  if (terminal->master >= 0 && !terminal->whole) {
    strings_add(arena, words, "--descriptor", "terminal");
    list_push(arena, &extra, terminal->slave);
  }
  for (size_t i = 0; inheritance && i < inheritance->descriptors.count; i++) {
    const struct handed *handed = &inheritance->descriptors.items[i];
    int fd = stand_in_for(streams, handed);
    if (fd >= 0) {
      strings_add(arena, words, "--descriptor", text_format(arena, "%d", handed->place));
      list_push(arena, &extra, fd);
    }
  }
  return extra;
}

bool streams_attach(struct streams *streams) {
  return terminal_attach(&streams->terminal) && (streams->made < 0 || pump_start(&streams->errors));
}

int streams_close(struct streams *streams, enum terminal_end end) {
  descriptor_close(&streams->made);
  terminal_end(&streams->terminal, end);
  pump_stop(&streams->errors);
  if (streams->errors.owns_from) {
    descriptor_close(&streams->errors.from);
  }
  return streams->errors.error == EPIPE || streams->errors.error == ECONNRESET ? 0 : streams->errors.error;
}

/* verify's way of trying a denied command. */
#include "wire/probe.h"

#include "base/path.h"
#include "base/version.h"
#include "os/environ.h"
#include "os/process.h"
#include "shell/deny.h"
#include "wire/shim_format.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 5000 };

static void give_up(struct arena *arena) {
  (void)arena;
  _exit(EXIT_CANNOT_START);
}

static bool has_shims(struct arena *arena) {
  const char *path = getenv("PATH");
  struct strings directories = text_split(arena, path ? path : "", ':');
  bool found = false;
  list_each(directory, &directories) {
    found |= access(path_join(arena, path_parent(arena, *directory), SHIM_PROGRAM), F_OK) == 0;
  }
  return found;
}

static bool is_refused(struct arena *arena, const char *lines) {
  struct strings argv = {0};
  strings_add(arena, &argv, "/usr/bin/env");
  strings_extend(arena, &argv, text_split(arena, lines, '\n').items);
  struct buffer output = {.arena = arena};
  struct failure unused; /* a program that hangs was not refused */
  return process_capture(argv.items, (const char *const *)environ, PATIENCE_MS, &output, &unused) == EXIT_BLOCKED &&
         text_after(buffer_text(&output), DENIAL_START);
}

/* With no shims, nothing is in the way and nothing is run: so the control never starts a program unconfined. */
bool shims_let_through(const char *lines, const char *program) {
  struct arena arena = {.exhausted = give_up};
  int error = access(program, X_OK) != 0 ? errno : has_shims(&arena) && is_refused(&arena, lines) ? EPERM : 0;
  arena_release(&arena);
  errno = error;
  return !error;
}

/* An env file that the user writes while a command runs is hidden at once. One that the command may have written is
 * left to it, and feature/env_files decides when the call ends. */
#include "sandbox/mend/linux/parts.h"

#include "host/env_origin.h"
#include "host/grant_store.h"
#include "os/descriptor.h"

#include <sys/inotify.h>

enum { EDITOR_MS = 1000 }; /* for Neovim to say that it has saved the file */

/* A grant for a file that was in sight anyway has left no trace in the Plan. */
static bool is_exempt(struct host *host, const struct place *place) {
  struct grants grants = place->rule->floor ? (struct grants){0} : grants_read(host);
  list_each(grant, &grants) {
    if (text_equal(grant->target, place->path)) {
      return true;
    }
  }
  const struct node *file = walk_path(host, place->path).node;
  return env_tracked(host, &(struct nodes){&file, 1}).count > 0;
}

/* An empty file or a copy of an example has nothing to hide yet, and a command can make one without a write. */
static bool is_blank(struct mender *self, const struct place *place) {
  struct stat info;
  if (lstat(place->path, &info) != 0 || info.st_size == 0) {
    return true;
  }
  const char *text = env_own_lines(&self->scratch, place->path);
  place->exposure->readings -= (place->parent->events & IN_CLOSE_NOWRITE) != 0; /* that was ours */
  return text && !*text;
}

/* A stage takes all of a command's writes. What we have hidden once counts as saved. */
static bool is_users(struct mender *self, struct host *host, const struct place *place) {
  return self->plan->stage || env_saved_at(host, place->path) >= self->began ||
         (!place->exposure->doubted && verdict_is_outsiders(self, place));
}

bool env_file_is_due(struct mender *self, struct place *place, mode_t mode) {
  struct exposure *exposure = place->exposure;
  struct host *host = mender_host(self);
  walk_forget(host);
  /* What came between calls is in the next call's Plan. */
  bool waits = self->busy && S_ISREG(mode) && (exposure->doubted || !is_blank(self, place));
  bool due = waits && is_users(self, host, place);
  if (due && !is_exempt(host, place)) {
    env_note_save(host, place->path);
    env_note_hidden(host, place->path, true);
    return true;
  }
  exposure->deadline = exposure->doubted ? exposure->deadline : clock_milliseconds() + EDITOR_MS;
  exposure->doubted = true;
  if (due || !waits || clock_milliseconds() >= exposure->deadline) {
    place_close(place);
  }
  return false;
}

#include "cli/cli.h"

#include "base/version.h"
#include "config/json_read.h"
#include "os/file.h"
#include "report/log_page.h"
#include "report/page.h"
#include "sandbox/audit.h"

#include <errno.h>
#include <stdlib.h>

enum { DEFAULT_LIMIT = 50, LARGEST_FILE = 64 << 20 };

struct reading {
  struct arena *arena;
  size_t limit, damaged;
  struct value *newest_first;
  struct strings ended; /* runs whose exit has been seen, and whose start has not */
};

static bool take_ended(struct reading *self, const char *run) {
  int at = text_index(self->ended.items, run);
  if (at >= 0 && self->ended.items) {
    self->ended.items[at] = self->ended.items[--self->ended.count];
    self->ended.items[self->ended.count] = NULL;
  }
  return at >= 0;
}

/* A start is shown only when its run has no exit: it is still going, or was killed. A later check has alarms. */
static void take_line(struct reading *self, const char *line) {
  const struct value *record = NULL;
  struct failure why;
  const char *run = json_read(self->arena, line, &record, NULL, &why) ? value_get_string(record, "run") : NULL;
  if (!run) {
    self->damaged++;
  } else if (value_get(record, "exit")) {
    list_push(self->arena, &self->ended, run);
    value_append(self->arena, self->newest_first, record);
  } else if (value_get(record, "alarms") || !take_ended(self, run)) {
    value_append(self->arena, self->newest_first, record);
  }
}

static bool take_file(struct reading *self, const char *path, struct failure *why) {
  struct buffer contents = {.arena = self->arena};
  if (!file_read(path, LARGEST_FILE, &contents)) {
    return errno == ENOENT || fail_errno(why, "cannot read %s", path); /* pruned since it was listed */
  }
  for (size_t i = 0; i < contents.length; i++) { /* a crash can leave a run of NULs */
    contents.bytes[i] = (char)(contents.bytes[i] ? contents.bytes[i] : '\n');
  }
  struct strings lines = text_split(self->arena, buffer_text(&contents), '\n');
  for (size_t i = lines.count; i-- > 0 && self->newest_first->count < self->limit;) {
    if (*lines.items[i]) {
      take_line(self, lines.items[i]);
    }
  }
  return true;
}

int command_log(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  const char *limit = option_value(&invocation->limit);
  struct reading self = {arena, limit ? strtoul(limit, NULL, 10) : DEFAULT_LIMIT, 0, value_list(arena), {0}};
  if (limit && (limit[strspn(limit, "0123456789")] || self.limit == 0)) {
    return complain(arena, EXIT_USAGE, "--limit needs a whole number above 0");
  }
  const char *folder = NULL;
  feature_commands_each(feature) {
    folder = !folder && (*feature)->log_folder ? (*feature)->log_folder() : folder;
  }
  struct strings files = audit_files(host_new(arena, "/", invocation->program), folder ? folder : AUDIT_RUNS);
  struct failure why;
  for (size_t i = files.count; i-- > 0 && self.newest_first->count < self.limit;) {
    if (!take_file(&self, files.items[i], &why)) {
      return complain(arena, EXIT_FAILURE, why.message);
    }
  }
  struct value *records = value_list(arena);
  for (size_t i = self.newest_first->count; i-- > 0;) {
    value_append(arena, records, self.newest_first->items[i].value);
  }
  if (self.damaged > 0) {
    complain(arena, 0, text_format(arena, "warning: %zu damaged lines in the log were passed over", self.damaged));
  }
  return invocation->json.count > 0 ? print_json(arena, records, EXIT_SUCCESS)
                                    : print(page_text(arena, log_page(arena, records)), EXIT_SUCCESS);
}

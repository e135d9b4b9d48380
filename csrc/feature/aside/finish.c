#include "feature/aside/finish.h"

#include "feature/aside/check.h"
#include "feature/aside/repositories.h"
#include "feature/aside/store.h"
#include "feature/aside/user_changes.h"
#include "os/descriptor.h"
#include "sandbox/audit.h"

#include <unistd.h>

enum { MOST_ALARMS = 8, MOST_NAMED = 30 };

/* A guardian touches its file every second, and a crash may lose the last half minute of that. */
static const long long grace = 60 * 1000000000LL, week = 7LL * 24 * 60 * 60 * 1000000000;

void finish_announce(struct host *host, const struct baseline *baseline, long long since, struct strings *alarms) {
  struct arena *arena = host->arena;
  struct strings found = {0}, others = {0};
  list_each(item, store_list(host, since)) {
    const struct value *record = item->value;
    bool for_later_launch = baseline->ended && value_get_number(record, "process") != getpid();
    if (for_later_launch || !text_equal(value_get_string(record, "workspace"), baseline->workspace)) {
      continue;
    }
    if (found.count < MOST_ALARMS) {
      list_push(arena, &found,
                text_format(arena, "%s The user can bring it back with: flemma-sandbox restore %.0f",
                            value_get_string(record, "what"), value_get_number(record, "id")));
    } else if (others.count <= MOST_NAMED) {
      list_push(arena, &others, others.count < MOST_NAMED ? value_get_string(record, "path") : "and more");
    }
  }
  if (others.count > 0) {
    list_push(arena, &found,
              text_format(arena, "These have been set aside as well, and flemma-sandbox restore lists them: %s",
                          strings_join(arena, &others, ", ")));
  }
  for (size_t i = 0; i < alarms->count && i < MOST_NAMED; i++) {
    list_push(arena, &found, alarms->items[i]);
  }
  *alarms = found;
}

struct strings finish_instead(struct host *host, struct baseline *baseline, long long until) {
  struct strings alarms = {0};
  list_each(subject, &baseline->subjects) {
    subject->settled = baseline->ended;
  }
  (void)check_run(&(struct check){baseline, host, .until = until ? until + grace : 0, .alarms = &alarms},
                  LONGEST_SEARCH);
  if (baseline->ended) {
    survey_remember(host, baseline);
  }
  finish_announce(host, baseline, baseline->ended ? baseline->ended : baseline->launched, &alarms);
  if (alarms.count > 0) {
    audit_check(host, baseline->launch, &alarms);
  }
  return alarms;
}

bool finish_abandoned(struct host *host) {
  struct strings files = running_files(host);
  bool any = false;
  list_each(path, &files) {
    struct running running;
    struct baseline baseline;
    if (!running_claim(*path, &running)) {
      continue;
    }
    long long last_sign = changed_at(spot_at(*path));
    bool loaded = running_load(&running, host->arena, &baseline);
    if (loaded) {
      struct strings alarms = finish_instead(host, &baseline, baseline.ended ? baseline.ended : last_sign);
      untold_add(host, baseline.workspace, &alarms);
    }
    /* One that cannot be read is just being made, or is another release's. */
    if (loaded || last_sign < clock_nanoseconds() - week) {
      running_remove(&running);
    }
    descriptor_close(&running.fd);
    any |= loaded;
  }
  if (!user_changes_matter(host, NULL)) {
    (void)tree_remove(host_own(host, BASE_STATE, USER_CHANGES_FOLDER)); /* an old note counts for nothing anyway */
  }
  return any;
}

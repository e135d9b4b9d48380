#include "sandbox/notes/live.h"

#include "os/process.h"
#include "plan/explain.h"
#include "policy/secrets.h"
#include "rules/tool_settings.h"
#include "sandbox/lasting/client.h"
#include "sandbox/notes/refusals.h"

#include <stdlib.h>
#include <unistd.h>

enum { GATHER_MS = 100, JUDGE_MS = 2000, REMEMBERED = 256, MOST_AT_ONCE = 64 };

struct live {
  struct call *call;
  struct scanner *scanner;
  int tap[2];
  uv_poll_t poll;
  uv_timer_t timer;
  uint64_t seen[REMEMBERED]; /* hashes of lines, which a full-screen program prints again and again */
};

struct batch {
  const struct call *call;
  LIST(struct sighting) sightings;
};

static bool overlaps_credentials(const struct plan *plan, const struct node *node) {
  for (const char *const *store = credential_stores; *store; store++) {
    const char *path = plan_expand(plan->host, *store, &(struct failure){0});
    const struct node *kept = path && *path == '/' ? walk_path(plan->host, path).node : NULL;
    if (kept && (node_contains(node, kept) || node_contains(kept, node))) {
      return true;
    }
  }
  struct nodes configs = tool_files_with_secrets(plan);
  list_each(config, &configs) {
    if (node_contains(node, *config)) {
      return true;
    }
  }
  return false;
}

/* Only what exists can be granted. The command chose the words, so it must not get much onto the user's screen. */
static const char *offer_for(const struct plan *plan, const struct refusal *refusal) {
  const struct node *node = walk_path(plan->host, refusal->target).node;
  while (node->kind == NODE_MISSING) {
    node = node->parent;
  }
  struct verdict verdict = plan_judge(plan, node->path);
  bool would_help = (refusal->grantable || text_equal(refusal->kind, "read")) && verdict_grantable(&verdict);
  bool is_plain = node->kind == NODE_FILE || node->kind == NODE_DIRECTORY;
  return would_help && is_plain && !node_contains(node, plan->home) && !overlaps_credentials(plan, node) ? node->path
                                                                                                         : NULL;
}

static int reach_holder(struct host *host) {
  return holder_connect(host->arena, name_link(host, host->name));
}

static void tell(struct arena *arena, int holder, const struct event *event) {
  struct strings words = event_words(arena, event);
  (void)holder_send(arena, holder, (struct frame){HOLDER_EVENT}, &words); /* the outcome has it in any case */
}

/* Runs in a child, because every path that is looked up stays in the Plan's memory. */
static int judge(const void *context) {
  const struct batch *batch = context;
  const struct plan *plan = batch->call->setup.plan;
  struct outcome found = {0};
  refusals_examine(&batch->call->setup, batch->call->exec, batch->sightings.items, batch->sightings.count, &found);
  cleanup_fd int holder = found.refusals.count > 0 ? reach_holder(plan->host) : -1;
  list_each(refusal, &found.refusals) {
    enum event_kind kind = text_equal(refusal->kind, "write")  ? EVENT_UNWRITABLE
                           : text_equal(refusal->kind, "read") ? EVENT_UNREADABLE
                                                               : EVENT_BLOCKED;
    tell(
        plan->arena, holder,
        &(struct event){kind, refusal->target, refusal->rule, kind == EVENT_BLOCKED ? NULL : offer_for(plan, refusal)});
  }
  return EXIT_SUCCESS;
}

static bool is_new(struct live *self, const char *line) {
  uint64_t hash = 14695981039346656037U; /* FNV-1a */
  for (; *line; line++) {
    hash = (hash ^ (unsigned char)*line) * 1099511628211U;
  }
  bool known = self->seen[hash % REMEMBERED] == hash;
  self->seen[hash % REMEMBERED] = hash;
  return !known;
}

static void take_sightings(struct live *self) {
  cleanup_arena struct arena scratch = arena_scratch(self->call->setup.plan->arena);
  struct batch batch = {self->call};
  struct sighting sighting;
  for (int n = 0; n < MOST_AT_ONCE && read(self->tap[0], &sighting, sizeof sighting) == sizeof sighting; n++) {
    if (is_new(self, sighting.suspect.line)) {
      list_push(&scratch, &batch.sightings, sighting);
    }
  }
  struct child child = {.function = judge,
                        .context = &batch,
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL),
                        CHILD_CLOSES_REST | CHILD_DEFAULT_SIGNALS};
  struct process judging;
  if (batch.sightings.count > 0 && process_start(&judging, child)) {
    (void)process_end(&judging, JUDGE_MS);
  }
}

static void on_sighting(uv_poll_t *poll, int status, int events);

static void on_gathered(uv_timer_t *timer) {
  struct live *self = timer->data;
  take_sightings(self);
  (void)uv_poll_start(&self->poll, UV_READABLE, on_sighting);
}

static void on_sighting(uv_poll_t *poll, int status, int events) {
  struct live *self = poll->data;
  (void)status, (void)events;
  (void)uv_poll_stop(poll);
  (void)uv_timer_start(&self->timer, on_gathered, GATHER_MS, 0);
}

struct live *live_open(struct call *call, struct scanner *scanner) {
  if (call->visit->holder < 0 || call->spec->channel >= 0 || !call->setup.choice->name) {
    return NULL;
  }
  struct live *self = arena_new(call->setup.plan->arena, struct live);
  *self = (struct live){call, scanner, {-1, -1}};
  /* The output must never wait for us, so what does not fit in the pipe is dropped. libuv unblocks the other end. */
  if (descriptor_pipe(self->tap) && fcntl(self->tap[1], F_SETFL, O_NONBLOCK) == 0 &&
      uv_timer_init(&call->loop, &self->timer) == 0 && uv_poll_init(&call->loop, &self->poll, self->tap[0]) == 0 &&
      uv_poll_start(&self->poll, UV_READABLE, on_sighting) == 0) {
    self->poll.data = self->timer.data = self;
    scanner->tap = self->tap[1];
  }
  return self;
}

void live_close(struct live *self) {
  if (!self) {
    return;
  }
  const struct call *call = self->call;
  struct host *host = call->spec->request->host;
  if (self->scanner->tap >= 0 && descriptor_is_ready(self->tap[0], 0)) {
    take_sightings(self);
  }
  descriptor_close(&self->tap[0]);
  descriptor_close(&self->tap[1]);
  cleanup_fd int holder = call->exec->background && call->outcome.alarms.count > 0 ? reach_holder(host) : -1;
  for (size_t i = 0; holder >= 0 && i < call->outcome.alarms.count; i++) {
    tell(host->arena, holder, &(struct event){EVENT_ALARM, call->outcome.alarms.items[i]});
  }
}

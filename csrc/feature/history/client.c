#include "feature/history/client.h"

#include "base/json.h"
#include "base/path.h"
#include "feature/history/rules.h"
#include "host/conversation.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"
#include "rules/env_files.h"
#include "sandbox/call.h"
#include "sandbox/lasting/client.h"

#include <sys/socket.h>

enum { MOST_TRIES = 8 };

struct recording recording_new(const struct plan *plan, const struct value *cause,
                               void (*tell)(void *context, const char *text), void *context) {
  return (struct recording){plan, cause, .steps_from = -1, .lifeline = -1, tell, context, .socket = -1};
}

/* A hidden directory with something reachable in it has to be looked into. Env files are kept, since a launch under
 * Landlock or with a grant can delete them. */
static void add_hidden(const struct plan *plan, struct strings *hidden) {
  const struct region *end = plan->regions.items + plan->regions.count;
  list_each(region, &plan->regions) {
    if (region->access != ACCESS_HIDDEN || region->node == plan->workspace || rule_has(region->rule, TRAIT_ENV_FILE) ||
        !node_contains(plan->workspace, region->node)) {
      continue;
    }
    bool closed = true;
    for (const struct region *inner = region + 1; inner < end && node_contains(region->node, inner->node); inner++) {
      closed &= inner->access != ACCESS_WRITE;
    }
    if (closed) {
      list_push(plan->arena, hidden, region->node->path + plan->workspace->length + 1);
    }
  }
  strings_sort(hidden);
}

static struct strings begin_words(const struct recording *self) {
  const struct plan *plan = self->plan;
  struct arena *arena = plan->arena;
  struct repository repository = repository_around(plan->host, plan->workspace);
  const char *within = repository.own ? plan->workspace->path + repository.worktree->length : "";
  struct strings exclude = value_to_strings(arena, policy_value(plan->policy, KEY_HISTORY_EXCLUDE));
  struct strings env_files = self->masks ? hidden_env_files(plan) : (struct strings){0}, masked = {0};
  list_each(path, &env_files) {
    strings_add(arena, &masked,
                path_contains(plan->workspace->path, *path) ? *path + plan->workspace->length + 1 : NULL);
  }
  const char *fixed[BEGIN_WORD_COUNT + 1] = {
      [WORD_WORKSPACE] = plan->workspace->path,
      [WORD_CAUSE] = json_write_exact(arena, self->cause),
      [WORD_ENTRY] = text_format(arena, "%ld", self->entry),
      [WORD_STEPS_FROM] = text_format(arena, "%ld", self->steps_from),
      [WORD_HOLDER] = text_format(arena, "%d", self->holder),
      [WORD_IDLE] = text_format(arena, "%.3f", policy_number(plan->policy, KEY_IDLE_TIMEOUT)),
      [WORD_DAYS] = text_format(arena, "%.0f", policy_number(plan->policy, KEY_HISTORY_DAYS)),
      [WORD_SIZE] = text_format(arena, "%.0f", policy_number(plan->policy, KEY_HISTORY_SIZE)),
      [WORD_INDEX] = repository.own ? path_join(arena, repository.own->path, "index") : "",
      [WORD_PREFIX] = *within ? text_format(arena, "%s/", within + 1) : "",
      [WORD_MASKED_COUNT] = text_format(arena, "%zu", masked.count),
      [WORD_EXCLUDE_COUNT] = text_format(arena, "%zu", exclude.count),
  };
  struct strings words = {0}, hidden = {0};
  add_hidden(plan, &hidden);
  strings_extend(arena, &words, fixed);
  strings_extend(arena, &words, exclude.items);
  strings_extend(arena, &words, hidden.items);
  strings_extend(arena, &words, masked.items);
  return words;
}

static int reach(const struct plan *plan, struct failure *why) {
  struct host *host = plan->host;
  const char *store = history_directory(plan);
  const char *link = path_join(host->arena, machine_directory(host, RECORDERS_FOLDER), path_name(store));
  int socket = holder_connect(host->arena, link);
  struct process recorder;
  if (socket >= 0) {
    return socket;
  }
  if (!process_start(&recorder,
                     (struct child){WORDS(host->program, "record", store, link), (const char *const *)environ,
                                    DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, SOCKET_TO_CHILD),
                                    CHILD_CLOSES_REST | CHILD_OWN_SESSION | CHILD_DEFAULT_SIGNALS, .directory = "/"})) {
    fail_errno(why, "cannot start %s", host->program);
    return -1;
  }
  socket = recorder.ends[FIRST_GUEST_FD];
  recorder.ends[FIRST_GUEST_FD] = -1;
  process_release(&recorder);
  return socket;
}

enum answer { ANSWER_DONE, ANSWER_FAILED, ANSWER_NONE };

static bool exchange(struct recording *self, struct frame frame, const struct strings *words, struct reply *reply) {
  bool received, lends = frame.kind == RECORDER_BEGIN && self->lifeline >= 0;
  if (!frame_send_words(self->plan->arena, self->socket, frame, words, &self->lifeline, lends)) {
    (void)shutdown(self->socket, SHUT_WR); /* it may have left an answer before it went, and must not wait for more */
  }
  while ((received = holder_receive(self->plan->arena, self->socket, reply)) &&
         reply->frame.kind == RECORDER_PROGRESS) {
    self->tell(self->context, reply->text);
  }
  return received;
}

static enum answer ask(struct recording *self, struct frame frame, const struct strings *words, struct reply *reply,
                       struct failure *why) {
  bool received = exchange(self, frame, words, reply);
  if (received && reply->frame.kind == RECORDER_DONE) {
    return ANSWER_DONE;
  }
  descriptor_close(&self->socket);
  fail(why, "%s", received ? reply->text : "the process that records changes has ended");
  return received && !reply->frame.number ? ANSWER_FAILED : ANSWER_NONE;
}

bool recording_begin(struct recording *self, struct failure *why) {
  const char *obstacle = history_obstacle(self->plan);
  struct strings words = begin_words(self);
  struct reply reply;
  enum answer answer = obstacle && !fail(why, "%s", obstacle) ? ANSWER_FAILED : ANSWER_NONE;
  for (int tries = 0; answer == ANSWER_NONE && tries < MOST_TRIES; tries++) { /* one may be ending, or starting */
    if ((self->socket = reach(self->plan, why)) < 0) {
      return false;
    }
    answer = ask(self, (struct frame){RECORDER_BEGIN, .number = (int)self->flags}, &words, &reply, why);
  }
  if (answer == ANSWER_DONE && *reply.text) {
    self->tell(self->context, reply.text);
  }
  return answer == ANSWER_DONE;
}

bool recording_resume(struct recording *self, struct failure *why) {
  descriptor_close(&self->socket);
  self->flags |= BEGIN_RESUMES;
  return recording_begin(self, why);
}

const struct landmarks *recording_landmarks(struct recording *self) {
  struct arena *arena = self->plan->arena;
  struct reply reply;
  if (self->socket < 0 || !exchange(self, (struct frame){RECORDER_LANDMARKS}, NULL, &reply) ||
      reply.frame.kind != RECORDER_DONE) {
    return NULL;
  }
  struct landmarks *landmarks = arena_new(arena, struct landmarks);
  for (size_t i = 0; i < reply.words.count; i++) {
    struct strings *list = i < (size_t)reply.frame.number ? &landmarks->marked : &landmarks->unknown;
    const char *workspace = self->plan->workspace->path, *path = reply.words.items[i];
    list_push(arena, list, *path ? path_join(arena, workspace, path) : workspace);
  }
  return landmarks;
}

bool recording_end(struct recording *self, bool finished, struct recorded *result, struct failure *why) {
  struct reply reply;
  struct frame end = {RECORDER_END, .number = !finished};
  enum answer answer = self->socket < 0 ? ANSWER_NONE : ask(self, end, NULL, &reply, why);
  if (answer == ANSWER_NONE && recording_resume(self, why)) {
    answer = ask(self, end, NULL, &reply, why);
  }
  descriptor_close(&self->socket);
  *result = (struct recorded){0};
  if (answer == ANSWER_DONE && reply.words.count == END_WORD_COUNT) {
    const char **word = reply.words.items;
    *result =
        (struct recorded){*word[WORD_ID] ? word[WORD_ID] : NULL, *word[WORD_SUMMARY] ? word[WORD_SUMMARY] : NULL,
                          *word[WORD_LOST] ? word[WORD_LOST] : NULL, (size_t)reply.frame.number, *word[WORD_MUCH]};
  }
  return answer == ANSWER_DONE;
}

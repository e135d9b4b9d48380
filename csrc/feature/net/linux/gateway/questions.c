/* policy.net.ask. Nothing says which call a connection comes from, so an answer that is not kept on disk stands only
 * while every call that runs was already running when the question was put. */
#include "feature/net/linux/gateway/parts.h"

#include <limits.h>
#include <stdlib.h>

enum {
  MOST_OPEN = 32,
  MOST_SETTLED = 256,
  REFUSAL_MS = 10 * 60 * 1000, /* an agent is a single call, which may last all day */
};

static const char unanswered[] = "policy.net.ask: the user did not answer in time";

struct question {
  struct question *next;
  struct destination to;
  int number;              /* 0 once it is settled */
  unsigned long last_call; /* when it was put */
  size_t calls;            /* how many were running then */
  uint64_t deadline;       /* for the answer, and afterwards of the answer */
  const char *refusal;     /* once it is settled, why it is not allowed; or NULL */
};

/* An answer can arrive after its sandbox has been opened again, so the numbers belong to the process. */
static int last_number;

static bool tell(const struct gateway *gateway, enum event_kind kind, const struct question *question) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  return sandbox_tell(gateway->sandbox,
                      (struct event){kind, destination_text(&arena, &question->to), .question = question->number});
}

static bool put(struct gateway *gateway, struct question *question) {
  question->number = last_number = last_number % INT_MAX + 1;
  question->last_call = gateway->sandbox->last_call;
  question->calls = sandbox_count_calls(gateway->sandbox, question->last_call);
  return question->calls > 0 && tell(gateway, EVENT_QUESTION, question);
}

static bool waits_for(const struct connection *connection, const struct question *question) {
  return connection->state == ASKING && destination_equal(&connection->to, &question->to);
}

static void answer_all(struct gateway *gateway, const struct question *question, const char *refusal) {
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (waits_for(each, question)) {
      connection_answered(each, refusal);
    }
  }
}

static void answer_for_nobody(struct gateway *gateway, const struct question *question) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  answer_all(gateway, question,
             gateway->sandbox->only
                 ? "policy.net.ask: no rule lists it, and there is no editor to ask"
                 : text_format(&arena,
                               "policy.net.ask: no rule lists it, and nobody is there to ask; in another terminal, the "
                               "user can run `flemma-sandbox ps --watch` or `flemma-sandbox allow %s --name %s`",
                               destination_text(&arena, &question->to), gateway->charter.plan->host->name));
}

static void settle(struct gateway *gateway, struct question *question, const char *refusal, uint64_t deadline) {
  (void)tell(gateway, EVENT_WITHDRAWN, question);
  question->number = 0;
  question->refusal = refusal;
  question->deadline = deadline;
  answer_all(gateway, question, refusal);
}

/* The newest come first, so it is the oldest answer that goes when there are too many. */
static void drop_lapsed(struct gateway *gateway) {
  size_t settled = 0;
  for (struct question **link = &gateway->questions, *each; (each = *link);) {
    if (!each->number && (uv_now(gateway->loop) >= each->deadline ||
                          sandbox_count_calls(gateway->sandbox, each->last_call) == 0 || ++settled > MOST_SETTLED)) {
      *link = each->next;
      free(each);
    } else {
      link = &each->next;
    }
  }
}

static bool is_kept(const struct gateway *gateway, const struct destination *to) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
    const char *directory = gateway->charter.answer_directories[answer];
    if (directory && answer_is_kept(&arena, directory, destination_text(&arena, to))) {
      return true;
    }
  }
  return false;
}

static void open_question(struct connection *self) {
  struct gateway *gateway = self->gateway;
  struct question *question = malloc(sizeof *question);
  if (!question) {
    connection_close(self);
    return;
  }
  *question = (struct question){gateway->questions, self->to, .deadline = uv_now(gateway->loop) + ANSWER_MS};
  if (put(gateway, question)) {
    gateway->questions = question;
    gateway_wake(gateway, question->deadline);
  } else {
    answer_for_nobody(gateway, question);
    free(question);
  }
}

void question_ask(struct connection *self) {
  struct gateway *gateway = self->gateway;
  size_t open = 0, running = sandbox_count_calls(gateway->sandbox, ULONG_MAX);
  self->state = ASKING;
  if (is_kept(gateway, &self->to)) {
    connection_answered(self, NULL);
    return;
  }
  drop_lapsed(gateway);
  for (const struct question *each = gateway->questions; each; each = each->next) {
    bool same = destination_equal(&each->to, &self->to);
    if (same && each->number) {
      return;
    }
    if (same && sandbox_count_calls(gateway->sandbox, each->last_call) == running) {
      connection_answered(self, each->refusal);
      return;
    }
    open += each->number != 0;
  }
  open < MOST_OPEN ? open_question(self)
                   : connection_answered(self, "policy.net.ask: this sandbox has asked about too many hosts at once");
}

static bool is_awaited(const struct gateway *gateway, const struct question *question) {
  for (const struct connection *each = gateway->connections; each; each = each->next) {
    if (waits_for(each, question)) {
      return true;
    }
  }
  return false;
}

static void review(struct gateway *gateway, struct question *question) {
  uint64_t now = uv_now(gateway->loop);
  if (now >= question->deadline) {
    settle(gateway, question, unanswered, now + ANSWER_MS);
  } else if (!is_awaited(gateway, question) || sandbox_count_calls(gateway->sandbox, ULONG_MAX) == 0) {
    settle(gateway, question, unanswered, 0);
  } else if (sandbox_count_calls(gateway->sandbox, question->last_call) < question->calls) {
    (void)tell(gateway, EVENT_WITHDRAWN, question); /* the call that has ended may be the one that showed it */
    if (!put(gateway, question)) {
      question->number = 0;
      question->deadline = 0;
      answer_for_nobody(gateway, question);
    }
  }
  if (question->number) {
    gateway_wake(gateway, question->deadline);
  }
}

void questions_review(struct gateway *gateway) {
  for (struct question *each = gateway->questions; each; each = each->next) {
    if (each->number) {
      review(gateway, each);
    }
  }
  drop_lapsed(gateway);
}

void questions_end_call(struct gateway *gateway) {
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (each->state == ASKING && poll(&(struct pollfd){.fd = each->client->fd, .events = POLLRDHUP}, 1, 0) > 0) {
      connection_answered(each, unanswered);
    }
  }
  questions_review(gateway);
}

void questions_hear(struct gateway *gateway, int number, const char *word) {
  struct question *question = gateway->questions;
  while (question && (question->number != number || !number)) {
    question = question->next;
  }
  if (!question) {
    return;
  }
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  const struct charter *charter = &gateway->charter;
  int answer = text_index(answer_names, word);
  struct failure why;
  bool kept = answer > ANSWER_ONCE && answer_keep(&arena, charter->answer_directories[answer], charter->plan,
                                                  destination_text(&arena, &question->to), &why);
  if (answer > ANSWER_ONCE && !kept) {
    sandbox_alarm(gateway->sandbox, why.message);
  }
  if (answer > ANSWER_NO) { /* one that is kept is taken back by removing its file */
    settle(gateway, question, NULL, kept ? 0 : UINT64_MAX);
  } else {
    settle(gateway, question, "policy.net.ask: the user did not allow it", uv_now(gateway->loop) + REFUSAL_MS);
  }
}

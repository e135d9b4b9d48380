/* policy.net.ask. Nothing says which call a connection comes from, so an answer that is not kept on disk stands only
 * while every call that runs was already running when the question was put. */
#include "feature/net/linux/proxy/parts.h"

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

static bool tell(const struct proxy *proxy, enum event_kind kind, const struct question *question) {
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  return sandbox_tell(proxy->sandbox,
                      (struct event){kind, destination_text(&arena, &question->to), .question = question->number});
}

static bool put(struct proxy *proxy, struct question *question) {
  question->number = last_number = last_number % INT_MAX + 1;
  question->last_call = proxy->sandbox->last_call;
  question->calls = sandbox_count_calls(proxy->sandbox, question->last_call);
  return question->calls > 0 && tell(proxy, EVENT_QUESTION, question);
}

static bool waits_for(const struct connection *connection, const struct question *question) {
  return connection->state == ASKING && destination_equal(&connection->to, &question->to);
}

static void answer_all(struct proxy *proxy, const struct question *question, const char *refusal) {
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (waits_for(each, question)) {
      connection_answered(each, refusal);
    }
  }
}

static void answer_for_nobody(struct proxy *proxy, const struct question *question) {
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  answer_all(proxy, question,
             proxy->sandbox->only
                 ? "policy.net.ask: no rule lists it, and there is no editor to ask"
                 : text_format(&arena,
                               "policy.net.ask: no rule lists it, and nobody is there to ask; in another terminal, the "
                               "user can run `flemma-sandbox ps --watch` or `flemma-sandbox allow %s --name %s`",
                               destination_text(&arena, &question->to), proxy->charter.plan->host->name));
}

static void settle(struct proxy *proxy, struct question *question, const char *refusal, uint64_t deadline) {
  (void)tell(proxy, EVENT_WITHDRAWN, question);
  question->number = 0;
  question->refusal = refusal;
  question->deadline = deadline;
  answer_all(proxy, question, refusal);
}

/* The newest come first, so it is the oldest answer that goes when there are too many. */
static void drop_lapsed(struct proxy *proxy) {
  size_t settled = 0;
  for (struct question **link = &proxy->questions, *each; (each = *link);) {
    if (!each->number && (uv_now(proxy->loop) >= each->deadline ||
                          sandbox_count_calls(proxy->sandbox, each->last_call) == 0 || ++settled > MOST_SETTLED)) {
      *link = each->next;
      free(each);
    } else {
      link = &each->next;
    }
  }
}

static bool is_kept(const struct proxy *proxy, const struct destination *to) {
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
    const char *directory = proxy->charter.answer_directories[answer];
    if (directory && answer_is_kept(&arena, directory, destination_text(&arena, to))) {
      return true;
    }
  }
  return false;
}

static void open_question(struct connection *self) {
  struct proxy *proxy = self->proxy;
  struct question *question = malloc(sizeof *question);
  if (!question) {
    connection_close(self);
    return;
  }
  *question = (struct question){proxy->questions, self->to, .deadline = uv_now(proxy->loop) + ANSWER_MS};
  if (put(proxy, question)) {
    proxy->questions = question;
    proxy_wake(proxy, question->deadline);
  } else {
    answer_for_nobody(proxy, question);
    free(question);
  }
}

void question_ask(struct connection *self) {
  struct proxy *proxy = self->proxy;
  size_t open = 0, running = sandbox_count_calls(proxy->sandbox, ULONG_MAX);
  self->state = ASKING;
  if (is_kept(proxy, &self->to)) {
    connection_answered(self, NULL);
    return;
  }
  drop_lapsed(proxy);
  for (const struct question *each = proxy->questions; each; each = each->next) {
    bool same = destination_equal(&each->to, &self->to);
    if (same && each->number) {
      return;
    }
    if (same && sandbox_count_calls(proxy->sandbox, each->last_call) == running) {
      connection_answered(self, each->refusal);
      return;
    }
    open += each->number != 0;
  }
  open < MOST_OPEN ? open_question(self)
                   : connection_answered(self, "policy.net.ask: this sandbox has asked about too many hosts at once");
}

static bool is_awaited(const struct proxy *proxy, const struct question *question) {
  for (const struct connection *each = proxy->connections; each; each = each->next) {
    if (waits_for(each, question)) {
      return true;
    }
  }
  return false;
}

static void review(struct proxy *proxy, struct question *question) {
  uint64_t now = uv_now(proxy->loop);
  if (now >= question->deadline) {
    settle(proxy, question, unanswered, now + ANSWER_MS);
  } else if (!is_awaited(proxy, question) || sandbox_count_calls(proxy->sandbox, ULONG_MAX) == 0) {
    settle(proxy, question, unanswered, 0);
  } else if (sandbox_count_calls(proxy->sandbox, question->last_call) < question->calls) {
    (void)tell(proxy, EVENT_WITHDRAWN, question); /* the call that has ended may be the one that showed it */
    if (!put(proxy, question)) {
      question->number = 0;
      question->deadline = 0;
      answer_for_nobody(proxy, question);
    }
  }
  if (question->number) {
    proxy_wake(proxy, question->deadline);
  }
}

void questions_review(struct proxy *proxy) {
  for (struct question *each = proxy->questions; each; each = each->next) {
    if (each->number) {
      review(proxy, each);
    }
  }
  drop_lapsed(proxy);
}

void questions_end_call(struct proxy *proxy) {
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (each->state == ASKING && poll(&(struct pollfd){.fd = each->client->fd, .events = POLLRDHUP}, 1, 0) > 0) {
      connection_answered(each, unanswered);
    }
  }
  questions_review(proxy);
}

void questions_hear(struct proxy *proxy, int number, const char *word) {
  struct question *question = proxy->questions;
  while (question && (question->number != number || !number)) {
    question = question->next;
  }
  if (!question) {
    return;
  }
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  const struct charter *charter = &proxy->charter;
  int answer = text_index(answer_names, word);
  struct failure why;
  bool kept = answer > ANSWER_ONCE && answer_keep(&arena, charter->answer_directories[answer], charter->plan,
                                                  destination_text(&arena, &question->to), &why);
  if (answer > ANSWER_ONCE && !kept) {
    sandbox_alarm(proxy->sandbox, why.message);
  }
  if (answer > ANSWER_NO) { /* one that is kept is taken back by removing its file */
    settle(proxy, question, NULL, kept ? 0 : UINT64_MAX);
  } else {
    settle(proxy, question, "policy.net.ask: the user did not allow it", uv_now(proxy->loop) + REFUSAL_MS);
  }
}

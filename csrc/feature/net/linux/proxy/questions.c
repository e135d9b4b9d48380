/* policy.net.ask. An answer stands for the rest of the command. */
#include "feature/net/linux/proxy/parts.h"

enum { MOST_QUESTIONS = 32 };

static bool waits_for(const struct connection *connection, const char *target) {
  cleanup_arena struct arena arena = proxy_scratch(connection->proxy);
  return connection->state == ASKING && text_equal(destination_text(&arena, &connection->to), target);
}

static void settle(struct proxy *proxy, struct question *question, bool allowed, const char *rule) {
  question->deadline = 0;
  question->allowed = allowed;
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (waits_for(each, question->target)) {
      connection_answered(each, allowed, rule);
    }
  }
}

static bool was_allowed_before(const struct proxy *proxy, const char *target) {
  list_each(directory, &proxy->answer_directories) {
    cleanup_arena struct arena arena = proxy_scratch(proxy);
    if (answer_is_kept(&arena, *directory, target)) {
      return true;
    }
  }
  return false;
}

void question_ask(struct connection *self) {
  struct proxy *proxy = self->proxy;
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  const char *target = destination_text(&arena, &self->to);
  self->state = ASKING;
  list_each(question, &proxy->questions) {
    if (text_equal(question->target, target)) {
      if (!question->deadline) {
        connection_answered(self, question->allowed, "policy.net.ask: it was not allowed");
      }
      return;
    }
  }
  if (was_allowed_before(proxy, target)) {
    connection_answered(self, true, NULL);
  } else if (proxy->questions.count == MOST_QUESTIONS) {
    connection_answered(self, false, "policy.net.ask: this command has asked about too many hosts");
  } else if (proxy->done || !sandbox_tell(proxy->sandbox, (struct event){EVENT_QUESTION, target,
                                                                         .question = (int)proxy->questions.count})) {
    connection_answered(self, false, "policy.net.ask: no rule lists it, and there is no editor to ask");
  } else {
    list_push(proxy->plan->arena, &proxy->questions,
              (struct question){text_copy(proxy->plan->arena, target), uv_now(proxy->loop) + ANSWER_MS});
  }
}

void questions_expire(struct proxy *proxy) {
  list_each(question, &proxy->questions) {
    if (question->deadline && (proxy->done || uv_now(proxy->loop) >= question->deadline)) {
      settle(proxy, question, false, "policy.net.ask: the user did not answer in time");
    }
  }
}

void proxy_hear(void *state, int number, const char *answer) {
  struct proxy *proxy = state;
  if (number < 0 || (size_t)number >= proxy->questions.count || !proxy->questions.items[number].deadline) {
    return;
  }
  struct question *question = &proxy->questions.items[number];
  int kind = text_index(answer_names, answer);
  struct failure why;
  if (kind > ANSWER_NO && !answers_keep(proxy->plan, question->target, (enum answer)kind, &why)) {
    sandbox_alarm(proxy->sandbox, why.message);
  }
  settle(proxy, question, kind > ANSWER_NO, "policy.net.ask: the user did not allow it");
}

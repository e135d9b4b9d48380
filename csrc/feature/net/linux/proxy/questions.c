/* policy.net.ask. A question goes up the editor's channel as a line of JSON, and "ID ANSWER" comes back. That channel
 * is closed on exec, so nothing in the sandbox holds it. An answer stands for the rest of the command. */
#include "feature/net/linux/proxy/parts.h"

#include "base/json.h"
#include "os/descriptor.h"

#include <stdlib.h>

enum { ANSWER_MS = 60000, MOST_QUESTIONS = 32 };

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

static bool put(struct proxy *proxy, struct arena *arena, const char *target) {
  struct value *message = value_map(arena);
  value_set_number(arena, message, "ask", (double)proxy->questions.count);
  value_set_string(arena, message, "target", target);
  value_set_number(arena, message, "milliseconds", ANSWER_MS);
  const char *line = text_format(arena, "%s\n", json_write(arena, message));
  return descriptor_write(proxy->channel, line, strlen(line));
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
  } else if (proxy->channel < 0 || proxy->done || !put(proxy, &arena, target)) {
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

static void take_answer(struct proxy *proxy, const char *line) {
  char *word = NULL;
  unsigned long id = strtoul(line, &word, 10);
  if (word == line || *word != ' ' || id >= proxy->questions.count || !proxy->questions.items[id].deadline) {
    return;
  }
  struct question *question = &proxy->questions.items[id];
  int answer = text_index(answer_names, word + 1);
  struct failure why;
  if (answer > ANSWER_NO && !answers_keep(proxy->plan, question->target, (enum answer)answer, &why)) {
    list_push(proxy->plan->arena, &proxy->outcome->alarms, text_copy(proxy->plan->arena, why.message));
  }
  settle(proxy, question, answer > ANSWER_NO, "policy.net.ask: the user did not allow it");
}

void proxy_hear(void *state, const char *bytes, size_t length) {
  struct proxy *proxy = state;
  for (size_t i = 0; proxy->call && i < length; i++) {
    if (bytes[i] == '\n') {
      proxy->heard[proxy->heard_length] = '\0';
      proxy->heard_length = 0;
      take_answer(proxy, proxy->heard);
    } else if (proxy->heard_length + 1 < sizeof proxy->heard) {
      proxy->heard[proxy->heard_length++] = bytes[i];
    }
  }
}

/* policy.net.ask. A question goes up the editor's channel as a line of JSON, and "ID ANSWER" comes back. That channel
 * is closed on exec, so nothing in the sandbox holds it. An answer stands for the rest of the command. */
#include "feature/net/linux/proxy/parts.h"

#include "base/json.h"
#include "os/descriptor.h"

#include <stdlib.h>

enum { ANSWER_MS = 60000, MOST_QUESTIONS = 32 };

static bool waits_for(const struct connection *connection, const char *target) {
  cleanup_arena struct arena arena = broker_scratch(connection->broker);
  return connection->state == ASKING && text_equal(destination_text(&arena, &connection->to), target);
}

static void settle(struct broker *broker, struct question *question, bool allowed, const char *rule) {
  question->deadline = 0;
  question->allowed = allowed;
  for (struct connection *next, *each = broker->connections; each; each = next) {
    next = each->next;
    if (waits_for(each, question->target)) {
      connection_answered(each, allowed, rule);
    }
  }
}

static bool put(struct broker *broker, struct arena *arena, const char *target) {
  struct value *message = value_map(arena);
  value_set_number(arena, message, "ask", (double)broker->questions.count);
  value_set_string(arena, message, "target", target);
  value_set_number(arena, message, "milliseconds", ANSWER_MS);
  const char *line = text_format(arena, "%s\n", json_write(arena, message));
  return descriptor_write(broker->channel, line, strlen(line));
}

static bool was_allowed_before(const struct broker *broker, const char *target) {
  list_each(directory, &broker->answer_directories) {
    cleanup_arena struct arena arena = broker_scratch(broker);
    if (answer_is_kept(&arena, *directory, target)) {
      return true;
    }
  }
  return false;
}

void question_ask(struct connection *self) {
  struct broker *broker = self->broker;
  cleanup_arena struct arena arena = broker_scratch(broker);
  const char *target = destination_text(&arena, &self->to);
  self->state = ASKING;
  list_each(question, &broker->questions) {
    if (text_equal(question->target, target)) {
      if (!question->deadline) {
        connection_answered(self, question->allowed, "policy.net.ask: it was not allowed");
      }
      return;
    }
  }
  if (was_allowed_before(broker, target)) {
    connection_answered(self, true, NULL);
  } else if (broker->questions.count == MOST_QUESTIONS) {
    connection_answered(self, false, "policy.net.ask: this command has asked about too many hosts");
  } else if (broker->channel < 0 || broker->done || !put(broker, &arena, target)) {
    connection_answered(self, false, "policy.net.ask: no rule lists it, and there is no editor to ask");
  } else {
    list_push(broker->plan->arena, &broker->questions,
              (struct question){text_copy(broker->plan->arena, target), uv_now(broker->loop) + ANSWER_MS});
  }
}

void questions_expire(struct broker *broker) {
  list_each(question, &broker->questions) {
    if (question->deadline && (broker->done || uv_now(broker->loop) >= question->deadline)) {
      settle(broker, question, false, "policy.net.ask: the user did not answer in time");
    }
  }
}

static void take_answer(struct broker *broker, const char *line) {
  char *word = NULL;
  unsigned long id = strtoul(line, &word, 10);
  if (word == line || *word != ' ' || id >= broker->questions.count || !broker->questions.items[id].deadline) {
    return;
  }
  struct question *question = &broker->questions.items[id];
  int answer = text_index(answer_names, word + 1);
  struct failure why;
  if (answer > ANSWER_NO && !answers_keep(broker->plan, question->target, (enum answer)answer, &why)) {
    list_push(broker->plan->arena, &broker->outcome->alarms, text_copy(broker->plan->arena, why.message));
  }
  settle(broker, question, answer > ANSWER_NO, "policy.net.ask: the user did not allow it");
}

void broker_hear(void *state, const char *bytes, size_t length) {
  struct broker *broker = state;
  for (size_t i = 0; broker->call && i < length; i++) {
    if (bytes[i] == '\n') {
      broker->heard[broker->heard_length] = '\0';
      broker->heard_length = 0;
      take_answer(broker, broker->heard);
    } else if (broker->heard_length + 1 < sizeof broker->heard) {
      broker->heard[broker->heard_length++] = bytes[i];
    }
  }
}

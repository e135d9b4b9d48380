/* The credentials' values. The proxy gets one only with a connection to its host, and a command is run only then. */
#include "feature/net/linux/gateway/parts.h"

#include "host/credential_key.h"
#include "os/descriptor.h"
#include "plan/credentials.h"
#include "plan/environment.h"
#include "plan/programs.h"

#include <stdio.h>
#include <unistd.h>

enum {
  COMMAND_MS = 60000, /* it may be waiting for a finger or a password */
  FRESH_MS = 5 * 60 * 1000,
  RETRY_MS = 5000,
  LONGEST_COMPLAINT = 300,
};

static const char *value_problem(const char *value) {
  for (const char *at = value; *at; at++) {
    if ((unsigned char)*at < ' ' || (unsigned char)*at > '~') {
      return "its value is not one line of ASCII";
    }
  }
  return strlen(value) > LONGEST_SECRET ? "its value is longer than 16 KB"
         : *value                       ? NULL
                                        : "its command printed nothing";
}

bool sources_read(const struct plan *plan, struct sources *sources, struct failure *why) {
  list_each(credential, &plan->credentials) {
    struct source source = {plan, credential, .value = environment_credential(plan, credential)};
    struct failure problem;
    if (!credential_has_source(plan, credential)) {
      continue;
    }
    if (!source.value && credential->command.count > 0) {
      source.command = credential_command(plan, credential, &problem);
      source.problem = source.command.count > 0 ? NULL : text_copy(plan->arena, problem.message);
    }
    if (credential->is_login && !(source.sealing_key = credential_sealing_key(plan->host, credential->name, why))) {
      return false;
    }
    list_push(plan->arena, sources, source);
  }
  return true;
}

bool placeholders_offer(struct gateway *gateway, struct failure *why) {
  struct sandbox *sandbox = gateway->sandbox;
  const struct plan *plan = sandbox->plan;
  gateway->placeholders = value_map(plan->arena);
  list_each(credential, &plan->credentials) {
    const char *value = environment_credential(plan, credential);
    if (!value && !(credential->command.count > 0 && credential_has_source(plan, credential))) {
      continue;
    }
    const char *placeholder = credential_placeholder(plan->host, credential->name, value ? value : "", why);
    if (!placeholder) {
      return false;
    }
    value_set_string(plan->arena, gateway->placeholders, credential->name, placeholder);
    list_each(name, &credential->variables) {
      list_push(plan->arena, &sandbox->variables, text_format(plan->arena, "%s=%s", *name, placeholder));
    }
  }
  return true;
}

static const char *outcome_of(struct arena *arena, const struct source *source) {
  struct buffer output = {.arena = arena}, errors = {.arena = arena};
  struct failure why;
  struct child child = {source->command.items, variables_without_planted(source->plan).items,
                        .flags = CHILD_DEFAULT_SIGNALS | CHILD_DIES_WITH_US, .largest_output = 4 * LONGEST_SECRET};
  int status = process_run(child, COMMAND_MS, &output, &errors, &why);
  if (status != 0) {
    return text_format(
        arena, "-its command %s%c%s",
        status < 0 ? text_format(arena, "failed: %.200s", why.message) : text_format(arena, "exited with %d", status),
        '\n',
        text_trimmed(arena, text_slice(arena, buffer_text(&errors), strnlen(buffer_text(&errors), LONGEST_COMPLAINT))));
  }
  /* A password manager may print more about the entry after it. */
  const char *text = text_trimmed(arena, buffer_text(&output));
  const char *value = text_trimmed(arena, text_slice(arena, text, strcspn(text, "\n")));
  return value_problem(value) ? text_format(arena, "-%s", value_problem(value)) : text_format(arena, "+%s", value);
}

/* In a child, which answers with + and the value, or with - and why there is none. */
static int run_command(const void *context) {
  const struct source *source = context;
  const char *outcome = outcome_of(source->plan->arena, source);
  return send(STDIN_FILENO, outcome, strlen(outcome), MSG_NOSIGNAL) < 0;
}

static struct fetch *fetch_for(const struct gateway *gateway, const struct source *source) {
  struct fetch *fetch = gateway->fetches;
  while (fetch && !text_equal(fetch->name, source->credential->name)) {
    fetch = fetch->next;
  }
  return fetch;
}

/* What the command has said on stderr is for the user alone. */
static void settle(struct fetch *fetch, const char *outcome) {
  struct gateway *gateway = fetch->gateway;
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  size_t length = strcspn(outcome, "\n");
  bool is_news = strncmp(fetch->outcome, outcome, length) != 0;
  end_close(&fetch->end);
  process_kill(&fetch->process);
  (void)snprintf(fetch->outcome, sizeof fetch->outcome, "%.*s", (int)length, outcome);
  fetch->fresh_until = uv_now(gateway->loop) + (*outcome == '+' ? FRESH_MS : RETRY_MS);
  if (*outcome == '-' && is_news) {
    const char *said = outcome + length + (outcome[length] != '\0');
    sandbox_alarm(gateway->sandbox,
                  text_format(&arena, "policy.credentials.%s: %s%s%s", fetch->name, fetch->outcome + 1,
                              *said ? ": " : "", text_inert(&arena, said, strlen(said))));
  }
}

static void on_fetched(uv_poll_t *poll, int status, int events) {
  struct fetch *fetch = end_owner(poll);
  char outcome[sizeof fetch->outcome] = "";
  ssize_t size = recv(fetch->end->fd, outcome, sizeof outcome - 1, 0);
  (void)events;
  if (size <= 0 && status >= 0 && !has_ended(size)) {
    return;
  }
  settle(fetch, size > 0 ? outcome : "-its command was killed");
  for (struct connection *next, *each = fetch->gateway->connections; each; each = next) {
    next = each->next;
    if (each->state == FETCHING) {
      connection_proceed(each);
    }
  }
}

static void start(struct fetch *fetch, const struct source *source) {
  int ends[2] = {-1, -1};
  (void)socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends); /* end_new tells */
  cleanup_fd int theirs = ends[1];
  struct child child = {.function = run_command,
                        .context = source,
                        DESCRIPTORS(theirs, DEV_NULL, DEV_NULL),
                        CHILD_DETACHED | CHILD_DIES_WITH_US,
                        "/"}; /* in the project, it might obey a file there */
  fetch->end = end_new(fetch->gateway->loop, ends[0], fetch);
  if (fetch->end && process_start(&fetch->process, child)) {
    end_watch(fetch->end, UV_READABLE, on_fetched);
  } else {
    settle(fetch, "-its command could not be started");
  }
}

static bool concerns(struct arena *arena, const struct source *source, const struct connection *connection) {
  return !connection->plain && credential_concerns(arena, source->credential, &connection->to);
}

bool supplies_are_ready(struct connection *connection) {
  struct gateway *gateway = connection->gateway;
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  bool ready = true;
  list_each(source, &gateway->charter.sources) {
    if (source->command.count == 0 || !concerns(&arena, source, connection)) {
      continue;
    }
    struct fetch *fetch = fetch_for(gateway, source);
    if (!fetch) { /* one for each credential, and the sandbox's stay the same */
      struct arena *lasting = gateway->sandbox->arena;
      fetch = arena_new(lasting, struct fetch);
      *fetch = (struct fetch){gateway, gateway->fetches, text_copy(lasting, source->credential->name)};
      gateway->fetches = fetch;
    }
    if (!fetch->end && uv_now(gateway->loop) >= fetch->fresh_until && connection->state != FETCHING) {
      start(fetch, source);
    }
    ready &= !fetch->end;
  }
  return ready;
}

const struct value *supplies_for(struct arena *arena, const struct connection *connection) {
  const struct charter *charter = &connection->gateway->charter;
  struct value *list = value_list(arena);
  list_each(source, &charter->sources) {
    if (!concerns(arena, source, connection)) {
      continue;
    }
    const char *name = source->credential->name, *value = source->value;
    const char *problem = value ? value_problem(value) : source->problem;
    const struct fetch *fetch = source->command.count > 0 ? fetch_for(connection->gateway, source) : NULL;
    if (source->command.count > 0) {
      value = fetch && *fetch->outcome == '+' ? fetch->outcome + 1 : NULL;
      problem = value ? NULL : fetch && *fetch->outcome ? fetch->outcome + 1 : "its command has not run yet";
    }
    struct value *item = value_map(arena);
    value_set_string(arena, item, "name", name);
    value_set(arena, item, "entry", value_get(policy_value(charter->plan->policy, KEY_CREDENTIALS), name));
    value_set_string(arena, item, "placeholder", value_get_string(connection->gateway->placeholders, name));
    value_set_string(arena, item, "value", problem ? NULL : value);
    value_set_string(arena, item, "problem", problem);
    value_set_string(arena, item, "sealing_key", source->sealing_key);
    value_append(arena, list, item);
  }
  return list;
}

void supplies_stop(struct gateway *gateway) {
  for (struct fetch *fetch = gateway->fetches; fetch; fetch = fetch->next) {
    end_close(&fetch->end);
    process_kill(&fetch->process);
  }
}

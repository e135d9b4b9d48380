#include "sandbox/chain.h"

#include "backend/redirects.h"
#include "feature/net/proxy.h"
#include "os/environ.h"
#include "plan/environment.h"

#include <stdint.h>

static struct strings add_job_options(struct strings words, const struct job *job,
                                      const struct environment *environment, bool terminal) {
  const struct plan *plan = job->request->plan;

  list_each(variable, &environment->added) {
    strings_add(plan->arena, &words, "--set", *variable);
  }
  list_each(variable, &job->variables) {
    strings_add(plan->arena, &words, "--set", *variable);
  }
  if (job->directory) {
    strings_add(plan->arena, &words, "--directory", job->directory);
  }
  if (job_needs_broker(job)) {
    strings_add(plan->arena, &words, "--hand-over-network");
  }
  if (terminal) {
    strings_add(plan->arena, &words, "--terminal");
  }
  strings_extend(plan->arena, &words, job->task.items);
  strings_add(plan->arena, &words, "--");
  strings_extend(plan->arena, &words, job->command.items);
  return words;
}

static struct buffer pack(struct arena *arena, const struct strings *words) {
  struct buffer packed = {.arena = arena};
  uint32_t size = 0;
  list_each(word, words) {
    size += (uint32_t)strlen(*word) + 1;
  }
  buffer_append(&packed, &size, sizeof size);
  list_each(word, words) {
    buffer_append(&packed, *word, strlen(*word) + 1);
  }
  return packed;
}

/* Past these, exec would fail with a status that looks like the command's own. */
static bool check_length(const struct strings *command, struct failure *why) {
  enum { LONGEST_WORD = 128 * 1024 - 1, LONGEST_COMMAND = 1 << 20 };
  size_t total = 0;
  list_each(word, command) {
    total += strlen(*word) + 1;
    if (strlen(*word) > LONGEST_WORD || total > LONGEST_COMMAND) {
      return fail(why,
                  "the command is past the limit of 128 KB for one argument and 1 MB in all; put the text in a file");
    }
  }
  return true;
}

bool chain_build(const struct job *job, bool terminal, struct chain *chain, struct failure *why) {
  const struct plan *plan = job->request->plan;
  const struct choice *choice = &job->selection.choice;
  struct environment environment = {0};
  if (!check_length(&job->command, why)) {
    return false;
  }
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    strings_extend(plan->arena, &environment.kept, (const char *const *)environ);
  } else if (!environment_build(plan, &environment, why)) {
    return false;
  }
  /* Variables are removed here rather than inside, since the backend's own can be read through /proc. */
  const char *const *kept = environment.kept.items ? environment.kept.items : arena_new(plan->arena, const char *);
  struct strings words = {0};
  if (choice->builtin && choice->builtin->own_environment) {
    strings_add(plan->arena, &words, "--clear");
    for (; *kept; kept++) {
      strings_add(plan->arena, &words, "--set", *kept);
    }
    kept = choice->builtin->own_environment(plan);
  }
  if (choice->builtin && !enter_options(plan, choice, &words, why)) {
    return false;
  }
  if (choice->name && !choice->builtin) {
    redirect_options(plan, &words);
  }
  words = add_job_options(words, job, &environment, terminal);
  *chain = (struct chain){.environment = kept, .options = pack(plan->arena, &words)};
  struct inner inner = {.supervised = true, .terminal = terminal};
  strings_add(plan->arena, &inner.argv, walk_path(plan->host, plan->host->enter).node->path, "--supervised");
  if (!choice->builtin) {
    chain->argv = inner.argv;
    return true;
  }
  if (job->scheduled) {
    strings_add(plan->arena, &chain->argv, inner.argv.items[0], "--shield");
  }
  return choice->builtin->wrap(plan, choice, &inner, &chain->argv, why);
}

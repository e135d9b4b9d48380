#include "shell/risk.h"

#include "shell/programs.h"

enum { LONGEST_CULPRIT = 200 };

struct assessment {
  struct arena *arena;
  const struct script *script;
  struct places places;
  bool *downloads; /* by command: whether its output may come from the network */
  struct risk risk;
};

static const char *abridged(struct arena *arena, const char *text) {
  size_t length = strnlen(text, LONGEST_CULPRIT);
  while (length > 0 && (text[length] & 0xc0) == 0x80) {
    length--;
  }
  return text_format(arena, "%s%s", text_inert(arena, text, length), text[length] ? "..." : "");
}

/* The culprit is the file, if one is given, and otherwise the command. */
static void record(struct assessment *assessment, struct conduct conduct, const struct command *command,
                   const char *file) {
  struct risk *risk = &assessment->risk;
  unsigned fresh = (conduct.effects | (conduct.reason ? EFFECT_DESTRUCTIVE : 0)) & ~risk->effects;
  if (!fresh) {
    return;
  }
  const char *culprit = abridged(assessment->arena, file ? file : words_join(assessment->arena, command->words));
  risk->effects |= fresh;
  risk->writer = fresh & EFFECT_WRITES ? culprit : risk->writer;
  risk->caller = fresh & EFFECT_NETWORK ? culprit : risk->caller;
  if (fresh & EFFECT_DESTRUCTIVE) {
    risk->destroyer = culprit;
    risk->reason = conduct.reason;
  }
}

static struct conduct redirection_conduct(const struct redirection *redirection) {
  const char *path = redirection->target.text;
  if (text_after(path, "/dev/tcp/") || text_after(path, "/dev/udp/")) {
    return (struct conduct){EFFECT_NETWORK};
  }
  if (!redirection->writes || is_sink(path)) {
    return (struct conduct){0};
  }
  return (struct conduct){EFFECT_WRITES, is_disk(path) ? "overwrites a disk" : NULL};
}

static bool is_download(const struct assessment *assessment, const struct command *source) {
  return source && source->last && assessment->downloads[source->last->index];
}

/* Whether the program that an interpreter is given, rather than its data, comes from the network. */
static bool runs_download(const struct assessment *assessment, const struct command *command) {
  const char *name = command_name(command);
  bool shell = among(SHELLS " eval source .", name);
  if (!shell && !among("python python2 python3 node perl ruby php lua luajit", name)) {
    return is_download(assessment, command->words.items[0].source);
  }
  const char *inline_code = shell ? NULL : "-c -e -E -m -p -r --eval";
  struct arguments arguments = arguments_read(assessment->arena, command, shell ? SHELL_VALUED : inline_code, true);
  const struct argument *code = arguments_find(&arguments, inline_code);
  if (code) {
    return is_download(assessment, code->value.source);
  }
  if (arguments.operands.count == 0 || among("- /dev/stdin", arguments_operand(&arguments, 0)) ||
      (shell && arguments_find(&arguments, "-s"))) {
    return is_download(assessment, command->feeder);
  }
  return is_download(assessment, arguments.operands.items[0].source);
}

static bool is_fork_bomb(const struct command *command) {
  return command->function && command->feeder && text_equal(command->function, command_name(command)) &&
         text_equal(command->function, command_name(command->feeder));
}

static struct conduct command_conduct(const struct assessment *assessment, const struct command *command) {
  if (runs_download(assessment, command)) {
    return (struct conduct){EFFECT_UNKNOWN, "runs code straight from the network"};
  }
  if (is_fork_bomb(command)) {
    return (struct conduct){0, "starts processes without end"};
  }
  const char *program = command->words.items[0].text;
  struct conduct conduct = program_conduct(&assessment->places, command);
  if (strings_contain(&assessment->script->functions, program)) {
    conduct.effects &= ~(unsigned)EFFECT_UNKNOWN; /* its body has been counted */
  } else if (*program != '/' && strchr(program, '/')) {
    conduct.effects |= EFFECT_UNKNOWN; /* ./test is not test */
  }
  return conduct;
}

static void assess(struct assessment *assessment, const struct command *command) {
  bool downloads = among("curl wget fetch http https xh nc ncat", command_name(command));
  list_each(word, &command->words) {
    downloads |= is_download(assessment, word->source);
  }
  assessment->downloads[command->index] = downloads || is_download(assessment, command->feeder);
  if (command->words.count > 0) {
    record(assessment, command_conduct(assessment, command), command, NULL);
  }
  list_each(redirection, &command->files) {
    record(assessment, redirection_conduct(redirection), command, redirection->target.text);
  }
  places_follow(&assessment->places, command);
}

struct risk risk_assess(struct arena *arena, const struct script *script, const struct surroundings *surroundings) {
  struct assessment assessment = {arena, script, places_new(arena, script, surroundings),
                                  arena_alloc(arena, script->commands.count * sizeof(bool))};
  assessment.risk.effects = script->partial ? EFFECT_UNKNOWN : 0;
  list_each(command, &script->commands) {
    assess(&assessment, *command);
  }
  return assessment.risk;
}

const char *risk_label(struct arena *arena, const struct risk *risk) {
  static const char *const names[] = {"writes", "network", "unknown"};
  if (risk->effects & EFFECT_DESTRUCTIVE) {
    return text_format(arena, "destructive (%s)", risk->reason);
  }
  struct strings parts = {0};
  for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
    if (risk->effects & 1U << bit) {
      list_push(arena, &parts, names[bit]);
    }
  }
  return parts.count ? strings_join(arena, &parts, ", ") : "reads";
}

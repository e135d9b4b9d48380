#include "config/evaluator/evaluator.h"

#include "base/json.h"
#include "os/descriptor.h"
#include "policy/misplaced.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum { PROCESSOR_MS = 250, CLOCK_MS = 5000, LARGEST_TEXT = 1 << 20, ARENA_LIMIT = 128 << 20 };
/* The editor merges and plans what frontmatter sets, on its main loop and with no limits of its own. */
enum { MOST_VALUES = 1000, MOST_BYTES = 32 << 10 };

volatile int evaluation_line;
static int answer_fd;

/* Safe in a signal handler. */
static _Noreturn void abandon(const char *message) {
  char digits[16], *first = digits + sizeof digits;
  *--first = '}';
  unsigned line = (unsigned)evaluation_line;
  do {
    *--first = (char)('0' + line % 10);
  } while (line /= 10);
  static const char head[] = "{\"error\":\"", middle[] = "\",\"line\":";
  _exit(!(descriptor_write(answer_fd, head, sizeof head - 1) && descriptor_write(answer_fd, message, strlen(message)) &&
          descriptor_write(answer_fd, middle, sizeof middle - 1) &&
          descriptor_write(answer_fd, first, (size_t)(digits + sizeof digits - first))));
}

static void on_time_up(int signal) {
  (void)signal;
  abandon("it ran past its time limit of 250 ms; look for a loop or a pattern that never ends");
}

void evaluation_out_of_memory(void) {
  abandon("it ran past its memory limit of 32 MB");
}

static void on_arena_exhausted(struct arena *arena) {
  (void)arena;
  evaluation_out_of_memory();
}

static bool set_timer(int which, int signal, long milliseconds) {
  struct itimerval timer = {.it_value = {milliseconds / 1000, (suseconds_t)(milliseconds % 1000 * 1000)}};
  struct sigaction action = {.sa_handler = on_time_up};
  sigset_t set;
  return sigemptyset(&set) == 0 && sigaddset(&set, signal) == 0 && sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 &&
         sigaction(signal, &action, NULL) == 0 && setitimer(which, &timer, NULL) == 0;
}

/* Processor time, so that a busy machine breaks nobody's frontmatter; and the clock, for a stuck disk. */
static bool limit_time(long processor_ms, long clock_ms) {
  return set_timer(ITIMER_PROF, SIGPROF, processor_ms) && set_timer(ITIMER_REAL, SIGALRM, clock_ms);
}

int evaluation_find_line(struct evaluation *self, const char *name) {
  struct strings parts = text_split(self->arena, name, '.');
  const char *at = self->text;
  list_each(part, &parts) {
    const char *found = strstr(at, *part);
    at = found && (part != parts.items || self->frontmatter) ? found : at;
  }
  int line = 1;
  for (const char *byte = self->text; byte < at; byte++) {
    line += *byte == '\n';
  }
  return line;
}

bool evaluation_assign(struct evaluation *self, const char *group, const struct value *value, struct failure *why) {
  const char *culprit = "";
  if (layer_assign(self->arena, self->layer, group, value, &culprit, why)) {
    return true;
  }
  why->line = evaluation_find_line(self, culprit);
  return false;
}

bool evaluation_check_variables(struct evaluation *self, const struct value *variables, const struct tokens *tokens,
                                struct failure *why) {
  struct misplaced_list all = misplaced_in_variables(self->arena, &self->layers, variables);
  size_t first = 0;
  while (first < all.count && tokens && tokens_use_variable(tokens, all.items[first].name)) {
    first++;
  }
  if (first == all.count) {
    return true;
  }
  struct misplaced found = all.items[first];
  why->line = evaluation_find_line(self, self->frontmatter ? found.name : text_format(self->arena, ".%s", found.name));
  if (!self->frontmatter) {
    return fail(why, "%.60s is never used, and would confine nothing; set %s in the table that is returned", found.name,
                schema_short_name(found.meant.key));
  }
  return fail(why, "%.60s is only a variable, and would confine nothing; write %s, or give the variable another name",
              found.name, misplaced_spelling(self->arena, &found.meant, text_equal(self->language, "json")));
}

/* Whether it is a part of some setting's name, or an operator. */
static bool is_our_word(struct arena *arena, const char *word) {
  bool found = *word == '$' || text_equal(word, "flemma");
  for (enum key_id key = 0; key < KEY_COUNT && !found; key++) {
    if (strstr(schema[key].name, word)) {
      struct strings parts = text_split(arena, schema[key].name, '.');
      found = strings_contain(&parts, word);
    }
  }
  return found;
}

bool evaluation_check_keys(struct evaluation *self, const struct tokens *tokens, struct failure *why) {
  struct tokens repeated = tokens_repeated_keys(self->arena, tokens);
  list_each(key, &repeated) {
    if (is_our_word(self->arena, key->text) || !self->frontmatter || text_equal(self->language, "json")) {
      why->line = key->line;
      return fail(why, "a table repeats a key, %.60s, and only the last would count; merge them", key->text);
    }
  }
  return true;
}

static size_t count_values(const struct value *value) {
  size_t count = value->count == 0;
  list_each(member, value) {
    count += count_values(member->value);
  }
  return count;
}

static bool check_size(const struct evaluation *self, struct failure *why) {
  size_t values = self->layer->demands.count, bytes = 0;
  list_each(demand, &self->layer->demands) {
    bytes += strlen(*demand);
  }
  list_each(edit, &self->layer->edits) {
    values += count_values(edit->value);
    bytes += strlen(json_write_exact(self->arena, edit->value));
  }
  return (values <= MOST_VALUES && bytes <= MOST_BYTES) ||
         fail(why, "its settings pass the limit of %d values or %d KB; move them to %s", MOST_VALUES, MOST_BYTES >> 10,
              self->frontmatter ? "setup()" : "your own config file");
}

/* What comes with text from a web page or a terminal, and looks in a message just like what should be there. */
static bool blame_typography(const struct evaluation *self, struct failure *why) {
  struct strings lines = text_split(self->arena, self->text, '\n');
  const char *line = why->line > 0 && (size_t)why->line <= lines.count ? lines.items[why->line - 1] : "";
  line = *self->text == '\033' ? lines.items[0] : line; /* Lua takes that for bytecode, and names no line */
  const char *cure = strstr(line, "\u00a0")                             ? "no-break space; type a plain one"
                     : strstr(line, "\u200b") || strstr(line, "\ufeff") ? "character of no width; type it again"
                     : strstr(line, "\u201c") || strstr(line, "\u2018") ? "curly quote; type a straight one"
                     : strchr(line, '\033')                             ? "terminal's colour code; remove it"
                                                                        : NULL;
  return cure && fail(why, "%s (the line has a %s)", why->message, cure);
}

static bool evaluate(struct evaluation *self, const struct value *input, struct failure *why) {
  const char *name = value_get_string(input, "name");
  if (!self->text || !self->language || !name || !self->workspace || !self->home) {
    return fail(why, "it holds a NUL byte, or is not text; save it as UTF-8");
  }
  if (strlen(self->text) > LARGEST_TEXT) {
    return fail(why, "it is larger than the limit of 1 MB");
  }
  const char *after_mark = text_after(self->text, "\xef\xbb\xbf");
  self->text = after_mark ? after_mark : self->text;
  self->layer = layer_new(self->arena, name, self->frontmatter);
  if (!layers_decode(self->arena, value_get_items(input, "layers"), &self->layers, why)) {
    return false;
  }
  list_push(self->arena, &self->layers, self->layer);
  if (!limit_time(PROCESSOR_MS, CLOCK_MS)) {
    return fail_errno(why, "its time cannot be limited");
  }
  bool evaluated =
      ((text_equal(self->language, "json") ? evaluate_json : evaluate_lua)(self, why) || blame_typography(self, why)) &&
      (!(self->frontmatter || self->of_project) || check_size(self, why));
  return (limit_time(0, 0) || fail_errno(why, "its timer cannot be stopped")) && evaluated;
}

void evaluate_and_exit(const struct value *input, int output) {
  static struct arena arena = {.limit = ARENA_LIMIT, .exhausted = on_arena_exhausted};
  struct evaluation self = {.arena = &arena,
                            .text = value_get_string(input, "text"),
                            .language = value_get_string(input, "language"),
                            .file = value_get_string(input, "file"),
                            .workspace = value_get_string(input, "workspace"),
                            .home = value_get_string(input, "home"),
                            .frontmatter = value_get_boolean(input, "frontmatter"),
                            .of_project = value_get_boolean(input, "of_project"),
                            .for_flemma = value_get_boolean(input, "for_flemma"),
                            .writes = value_list(&arena)};
  struct failure why = {0};
  struct value *answer = value_map(&arena);
  answer_fd = output;
  if (evaluate(&self, input, &why)) {
    value_set(&arena, answer, "forward", self.for_flemma ? forward_conclude(&self) : NULL);
    value_set(&arena, answer, "layer", layer_encode(&arena, self.layer, ""));
  } else {
    value_set_string(&arena, answer, "error", why.message);
    value_set_number(&arena, answer, "line", why.line);
  }
  const char *text = json_write_exact(&arena, answer);
  _exit(!descriptor_write(output, text, strlen(text)));
}

#include "feature/slurm/text/request.h"

#include "feature/slurm/inside/protocol.h"

#include <stdlib.h>

enum { HEADER_WORDS = 4, MOST_FLAGS = 512, LONGEST_VALUE = 16384 };

bool slurm_request_read(struct arena *arena, const char *bytes, size_t size, struct slurm_request *request,
                        struct failure *why) {
  struct strings words = {0};
  if (size == 0 || size > LARGEST_REQUEST || bytes[size - 1]) {
    return fail(why, "the request is malformed");
  }
  for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1) {
    list_push(arena, &words, word);
  }
  if (words.count < HEADER_WORDS) {
    return fail(why, "the request is malformed");
  }
  char *end = NULL;
  size_t count = strtoul(words.items[HEADER_WORDS - 1], &end, 10);
  *request = (struct slurm_request){words.items[0], words.items[1], words.items[2]};
  if (*end || count > words.count - HEADER_WORDS || *request->directory != '/') {
    return fail(why, "the request is malformed");
  }
  for (size_t i = HEADER_WORDS; i < words.count; i++) {
    const char *word = words.items[i];
    if (i < HEADER_WORDS + count) {
      list_push(arena, &request->words, word);
    } else if (*word != '=' && strchr(word, '=')) {
      list_push(arena, &request->environment, word);
    }
  }
  return true;
}

struct reader {
  struct arena *arena;
  const struct syntax *syntax;
  struct slurm_call *arguments;
  const char *const *next;
  struct failure *why;
};

static bool has_control_character(const char *text) {
  while ((unsigned char)*text >= ' ') {
    text++;
  }
  return *text;
}

static bool add_flag(struct reader *self, const struct flag *flag, const char *value) {
  struct slurm_call *arguments = self->arguments;
  if (flag->refusal) {
    arguments->forbidden = true;
    return fail(self->why, "--%s is refused in the sandbox: %s", flag->name, flag->refusal);
  }
  value = value || flag->value != FLAG_NEEDS_VALUE ? value : *self->next ? *self->next++ : NULL;
  if (value ? flag->value == FLAG_BARE : flag->value == FLAG_NEEDS_VALUE) {
    return fail(self->why, "--%s %s", flag->name, value ? "takes no value" : "needs a value");
  }
  /* A line break in a job's comment would let it pose as another job in a listing. */
  bool is_script = text_equal(flag->name, "wrap");
  if (value && !is_script && (has_control_character(value) || strlen(value) > LONGEST_VALUE)) {
    return fail(self->why, "the value of --%s holds a control character, or is over %d bytes", flag->name,
                LONGEST_VALUE);
  }
  if (value && strchr(value, '/') && flag_names_nodes(flag->name)) {
    arguments->forbidden = true;
    return fail(self->why, "--%s cannot name a file in the sandbox; list the nodes themselves", flag->name);
  }
  list_push(self->arena, &arguments->flags, (struct argument){flag->name, value});
  return arguments->flags.count <= MOST_FLAGS || fail(self->why, "there are over %d flags", MOST_FLAGS);
}

static bool unknown(struct reader *self, const char *dashes, const char *name, size_t length) {
  return fail(self->why, "%s%.*s is not among the flags that the sandbox passes on to %s; leave it out", dashes,
              length < 80 ? (int)length : 80, name, self->syntax->program);
}

static bool read_long(struct reader *self, const char *word) {
  size_t length = strcspn(word, "=");
  struct flag flag;
  return flag_by_name(self->arena, self->syntax, text_slice(self->arena, word, length), &flag)
             ? add_flag(self, &flag, word[length] ? word + length + 1 : NULL)
             : unknown(self, "--", word, length);
}

static bool read_short(struct reader *self, const char *letters) {
  for (; *letters; letters++) {
    struct flag flag;
    if (!flag_by_letter(self->arena, self->syntax, *letters, &flag)) {
      return unknown(self, "-", letters, 1);
    }
    if (flag.value != FLAG_BARE) {
      return add_flag(self, &flag, letters[1] ? letters + 1 : NULL);
    }
    if (!add_flag(self, &flag, NULL)) {
      return false;
    }
  }
  return true;
}

bool flags_read(struct arena *arena, const struct syntax *syntax, const struct strings *words,
                struct slurm_call *arguments, struct failure *why) {
  struct reader self = {arena, syntax, arguments, words->items, why};
  for (bool more_flags = true; self.next && *self.next;) {
    const char *word = *self.next++;
    if (more_flags && text_equal(word, "--")) {
      more_flags = false;
    } else if (!more_flags || *word != '-' || !word[1]) {
      list_push(arena, &arguments->operands, word);
      more_flags = more_flags && !syntax->runs_command;
    } else if (!(word[1] == '-' ? read_long(&self, word + 2) : read_short(&self, word + 1))) {
      return false;
    }
  }
  return true;
}

static bool is_blank(char character) {
  return character == ' ' || character == '\t' || character == '\r';
}

/* Splits as sbatch does: quotes group, a backslash escapes, and # starts a comment. */
static bool split_directive(struct arena *arena, const char *line, struct strings *words, struct failure *why) {
  char *out = text_copy(arena, line); /* room for all of the words */
  for (line += strspn(line, " \t\r"); *line && *line != '#'; line += strspn(line, " \t\r")) {
    const char *word = out;
    char quote = 0;
    for (; *line && (quote || (!is_blank(*line) && *line != '#')); line++) {
      if (*line == '\\' && line[1]) {
        *out++ = *++line;
      } else if (quote ? *line == quote : *line == '"' || *line == '\'') {
        quote = (char)(quote ? 0 : *line);
      } else {
        *out++ = *line;
      }
    }
    if (quote) {
      return fail(why, "a quote is not closed");
    }
    *out++ = '\0';
    list_push(arena, words, word);
  }
  return true;
}

static bool read_directive(struct arena *arena, const char *line, struct slurm_call *arguments, struct failure *why) {
  struct strings words = {0};
  return split_directive(arena, line, &words, why) && flags_read(arena, syntax_of("sbatch"), &words, arguments, why) &&
         (arguments->operands.count == 0 ||
          fail(why, "\"%.80s\" is not a flag (heterogeneous jobs cannot be submitted from the sandbox)",
               arguments->operands.items[0]));
}

bool directives_read(struct arena *arena, const char *script, struct slurm_call *arguments, struct failure *why) {
  for (int number = 1; *script; number++) {
    size_t length = strcspn(script, "\n");
    const char *first = script + strspn(script, " \t\r"), *rest = text_after(script, "#SBATCH");
    if (first < script + length && *first != '#') {
      break; /* the first command ends them */
    }
    if (rest && !read_directive(arena, text_slice(arena, rest, strcspn(rest, "\n")), arguments, why)) {
      return fail(why, "#SBATCH on line %d: %s", number, why->message);
    }
    script += length + (script[length] != '\0');
  }
  return true;
}

bool flags_have(const struct slurm_call *arguments, const char *name) {
  list_each(flag, &arguments->flags) {
    if (text_equal(flag->name, name)) {
      return true;
    }
  }
  return false;
}

const char *flags_take(struct slurm_call *arguments, const char *name) {
  const char *value = NULL;
  size_t kept = 0;
  list_each(flag, &arguments->flags) {
    if (text_equal(flag->name, name)) {
      value = flag->value ? flag->value : "";
    } else {
      arguments->flags.items[kept++] = *flag;
    }
  }
  arguments->flags.count = kept;
  return value;
}

void flags_spell(struct arena *arena, const struct slurm_call *arguments, struct strings *words) {
  list_each(flag, &arguments->flags) {
    list_push(arena, words,
              text_format(arena, "--%s%s%s", flag->name, flag->value ? "=" : "", flag->value ? flag->value : ""));
  }
}

const char *variables_get(const struct strings *variables, const char *name) {
  for (size_t i = variables->count; i-- > 0;) {
    const char *rest = text_after(variables->items[i], name);
    if (rest && *rest == '=') {
      return rest + 1;
    }
  }
  return NULL;
}

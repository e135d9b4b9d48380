#include "shell/arguments.h"

bool among(const char *names, const char *name) {
  size_t length = strcspn(name, " ");
  if (!names || length == 0 || name[length]) {
    return false;
  }
  for (const char *at = names; (at = strstr(at, name)); at++) {
    if ((at == names || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0')) {
      return true;
    }
  }
  return false;
}

struct words words_from(struct words words, size_t first) {
  return first < words.count ? (struct words){words.items + first, words.count - first} : (struct words){0};
}

const char *words_join(struct arena *arena, struct words words) {
  struct strings texts = {0};
  list_each(word, &words) {
    list_push(arena, &texts, word->text);
  }
  return strings_join(arena, &texts, " ");
}

static struct word tail_of(const struct word *word, const char *text) {
  struct word tail = *word;
  tail.text = text;
  return tail;
}

/* Adds the options of one word. Returns whether the last of them takes the next word as its value. */
static bool read_options(struct arena *arena, struct arguments *arguments, const struct word *word,
                         const char *valued) {
  if (text_after(word->text, "--")) {
    const char *equals = strchr(word->text, '=');
    const char *name = equals ? text_slice(arena, word->text, (size_t)(equals - word->text)) : word->text;
    list_push(arena, &arguments->options, (struct argument){name, tail_of(word, equals ? equals + 1 : NULL)});
    return !equals && among(valued, name);
  }
  for (const char *letter = word->text + 1; *letter; letter++) {
    const char *name = text_slice(arena, (const char[]){'-', *letter}, 2);
    bool takes_value = among(valued, name);
    const char *attached = takes_value && letter[1] ? letter + 1 : NULL;
    list_push(arena, &arguments->options, (struct argument){name, tail_of(word, attached)});
    if (takes_value) {
      return !attached;
    }
  }
  return false;
}

struct arguments arguments_read(struct arena *arena, const struct command *command, const char *valued, bool leading) {
  struct arguments arguments = {0};
  bool ended = false;
  for (size_t i = 1; i < command->words.count; i++) {
    const struct word *word = &command->words.items[i];
    if (!ended && text_equal(word->text, "--")) {
      ended = true;
    } else if (!ended && word->text[0] == '-' && word->text[1]) {
      if (read_options(arena, &arguments, word, valued) && ++i < command->words.count) {
        struct argument *option = &arguments.options.items[arguments.options.count - 1];
        option->value = command->words.items[i];
        option->next = i + 1;
      }
    } else if (leading) {
      arguments.operands = words_from(command->words, i);
      break;
    } else {
      list_push(arena, &arguments.operands, *word);
    }
  }
  return arguments;
}

const struct argument *arguments_find(const struct arguments *arguments, const char *names) {
  list_each(option, &arguments->options) {
    if (among(names, option->name)) {
      return option;
    }
  }
  return NULL;
}

const char *arguments_operand(const struct arguments *arguments, size_t position) {
  return position < arguments->operands.count ? arguments->operands.items[position].text : "";
}

/* The questions that the table of programs asks about a call's arguments. */
#include "shell/programs.h"

static bool any_operand(const struct program_call *call, size_t first, bool (*test)(const char *text)) {
  for (size_t i = first; i < call->arguments.operands.count; i++) {
    if (test(arguments_operand(&call->arguments, i))) {
      return true;
    }
  }
  return false;
}

static struct words last_operand(const struct program_call *call) {
  return words_from(call->arguments.operands, call->arguments.operands.count - 1);
}

bool has_no_operand(const struct program_call *call) {
  return call->arguments.operands.count == 0;
}

bool has_no_object(const struct program_call *call) {
  return call->arguments.operands.count < 2;
}

bool has_no_value(const struct program_call *call) {
  return call->arguments.operands.count < 3;
}

static bool is_file(const char *path) {
  return !is_sink(path);
}

bool names_a_file(const struct program_call *call) {
  return any_operand(call, 0, is_file);
}

bool names_a_disk(const struct program_call *call) {
  return any_operand(call, 0, is_disk);
}

bool ends_with_a_disk(const struct program_call *call) {
  struct words last = last_operand(call);
  return last.count > 0 && is_disk(last.items[0].text);
}

static bool is_remote(const char *text) {
  return text[strcspn(text, ":/")] == ':';
}

bool names_a_remote(const struct program_call *call) {
  return any_operand(call, 0, is_remote);
}

static bool is_output_disk(const char *text) {
  return text_after(text, "of=") && is_disk(text + 3);
}

static bool is_output_file(const char *text) {
  return text_after(text, "of=") && is_file(text + 3);
}

bool dd_writes_a_disk(const struct program_call *call) {
  return any_operand(call, 0, is_output_disk);
}

bool dd_writes_a_file(const struct program_call *call) {
  return any_operand(call, 0, is_output_file);
}

bool downloads_to_a_file(const struct program_call *call) {
  const struct argument *output = arguments_find(&call->arguments, "-o -O --output --output-document");
  const char *path = output ? output->value.text : NULL;
  return !path || (is_file(path) && !text_equal(path, "-"));
}

bool find_writes(const struct program_call *call) {
  list_each(word, &call->command->words) {
    if (among("-delete -fprint -fprint0 -fprintf -fls", word->text)) {
      return true;
    }
  }
  return false;
}

bool tar_only_lists(const struct program_call *call) {
  const char *first = call->command->words.count > 1 ? call->command->words.items[1].text : "";
  bool bare_letters = *first != '-' && strchr(first, 't');
  return bare_letters || arguments_find(&call->arguments, "-t --list");
}

static bool is_forcing(const char *refspec) {
  return (*refspec == '+' || *refspec == ':') && refspec[1];
}

bool refspec_overwrites(const struct program_call *call) {
  return any_operand(call, 1, is_forcing);
}

static bool is_whole_tree(const char *pathspec) {
  return among(". ./ * :/", pathspec);
}

bool covers_the_tree(const struct program_call *call) {
  return has_no_object(call) || any_operand(call, 1, is_whole_tree);
}

bool restores_the_tree(const struct program_call *call) {
  bool index_only =
      arguments_find(&call->arguments, "-S --staged") && !arguments_find(&call->arguments, "-W --worktree");
  return !index_only && any_operand(call, 1, is_whole_tree);
}

static bool is_dropping(const char *sql) {
  static const char *const statements[] = {"drop database ", "drop schema ", "drop table ", "truncate table "};
  for (size_t i = 0; sql && i < COUNT_OF(statements); i++) {
    if (strcasestr(sql, statements[i])) {
      return true;
    }
  }
  return false;
}

bool drops_data(const struct program_call *call) {
  return is_dropping(words_join(call->places->arena, call->command->words)) || is_dropping(call->command->input);
}

bool signals_everything(const struct program_call *call) {
  const struct words *words = &call->command->words;
  return words->count > 2 && text_equal(words->items[words->count - 1].text, "-1");
}

static const char *treasure_in(const struct program_call *call, struct words words) {
  const char *found = NULL;
  for (size_t i = 0; !found && i < words.count; i++) {
    found = places_treasure(call->places, call->command, &words.items[i]);
  }
  return found;
}

const char *treasure_in_operands(const struct program_call *call) {
  return treasure_in(call, call->arguments.operands);
}

const char *treasure_at_destination(const struct program_call *call) {
  return treasure_in(call, last_operand(call));
}

/* `chmod -R u+w .` and `mv * old/` are everyday work. */
static const char *beyond_workspace(const struct program_call *call, struct words words) {
  struct surroundings surroundings = *call->places->surroundings;
  struct places places = *call->places;
  surroundings.workspace = NULL;
  places.surroundings = &surroundings;
  const char *found = treasure_in(&(struct program_call){call->command, &places}, words);
  return found && !text_equal(found, "personal files") && !text_equal(found, "a repository's history") ? found : NULL;
}

const char *treasure_beyond_workspace(const struct program_call *call) {
  return beyond_workspace(call, call->arguments.operands);
}

const char *treasure_in_sources(const struct program_call *call) {
  struct words sources = call->arguments.operands;
  sources.count -= sources.count > 0;
  return arguments_find(&call->arguments, "-t --target-directory") ? NULL : beyond_workspace(call, sources);
}

/* Whether find's expression deletes, with no test that would spare most files. */
static bool deletes_all(struct words expression) {
  for (size_t i = 0; i < expression.count; i++) {
    const char *text = expression.items[i].text, *next = i + 1 < expression.count ? expression.items[i + 1].text : "";
    if (text_equal(text, "-delete") || (among("-exec -execdir", text) && among("rm /bin/rm shred", next))) {
      return true;
    }
    if (among("-mindepth -maxdepth", text) || (text_equal(text, "-type") && among("f d", next))) {
      i++;
    } else if (!among("-depth -xdev -mount -print", text)) {
      return false;
    }
  }
  return false;
}

const char *treasure_found(const struct program_call *call) {
  struct word here = {"."};
  struct words rest = words_from(call->command->words, 1);
  rest = words_from(rest, rest.count > 0 && among("-H -L -P", rest.items[0].text));
  struct words roots = {rest.items, 0};
  while (roots.count < rest.count && !strchr("-(!", *rest.items[roots.count].text)) {
    roots.count++;
  }
  if (!deletes_all(words_from(rest, roots.count))) {
    return NULL;
  }
  return treasure_in(call, roots.count ? roots : (struct words){&here, 1});
}

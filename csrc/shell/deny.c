#include "shell/deny.h"

#include "base/path.h"
#include "shell/arguments.h"
#include "shell/cooldown.h"
#include "shell/deny_rules.h"
#include "shell/git_call.h"

enum { LONGEST_SUMMARY = 120, MOST_ALIASES = 16 };

/* Never taken for the value of the option before them. */
static const char everyday_verbs[] = "run run-script exec install i add remove test build view help";

static bool is_active(const struct deny_list *list, const struct deny_rule *rule) {
  return strings_contain(&list->categories, rule->category);
}

static bool has_exceptions(const struct deny_list *list, const struct deny_rule *rule) {
  return list->spares_git && rule->spared;
}

const char *deny_program_name(struct arena *arena, const char *path) {
  const char *name = path_name(path);
  size_t letters = strcspn(name, "0123456789.-");
  const char *stem = text_slice(arena, name, letters), *rest = name + letters;
  bool versioned = among("pip python gem", stem) && !rest[strspn(rest, "0123456789.")];
  bool variant = *rest == '.' && among("mkfs nc", stem);
  return versioned || variant || among(".js .cjs .mjs .exe -cli.js", rest) ? stem : name;
}

struct strings deny_read_extra(struct arena *arena, const char *text, struct failure *why) {
  struct script script = shell_read(arena, text);
  const struct command *command = script.commands.count > 0 ? script.commands.items[0] : NULL;
  bool plain = command && !script.partial && command->last->index + 1 == script.commands.count &&
               !command->assignments.count && !command->files.count && *command_name(command) &&
               !among(". ..", command_name(command));
  struct strings words = {0};
  for (size_t i = 0; plain && i < command->words.count; i++) {
    const struct word *word = &command->words.items[i];
    plain = !word->expands && !word->pattern && !word->tilde;
    list_push(arena, &words, word->text);
  }
  if (!plain) {
    fail(why, "has \"%.100s\"; write the plain words that one command starts with, such as \"make deploy\"", text);
    return (struct strings){0};
  }
  return words;
}

static struct strings extra_words(struct arena *arena, const char *text) {
  struct failure unused; /* settings have been validated */
  return deny_read_extra(arena, text, &unused);
}

/* What follows the first operand, if that is `wanted`; else NULL. Which options take a value is not known, so
 * a word after an option may be either. */
static const char *const *after_operand(const char *const *words, const char *wanted, bool is_set) {
  bool may_be_value = false;
  for (; *words; words++) {
    bool option = **words == '-' || **words == '+';
    if (is_set ? among(wanted, *words) : text_equal(wanted, *words)) {
      return words + 1;
    }
    if (!option && !strchr(*words, '=') && (!may_be_value || among(everyday_verbs, *words))) {
      break;
    }
    may_be_value = **words == '-' && !strchr(*words, '=');
  }
  return NULL;
}

static bool rule_applies(const struct deny_rule *rule, const struct invocation *call) {
  const char *const *rest = among(rule->programs, call->name) ? call->words : NULL;
  rest = rest && rule->verbs ? after_operand(rest, rule->verbs, true) : rest;
  rest = rest && rule->objects ? after_operand(rest, rule->objects, true) : rest;
  return rest && (!rule->when || rule->when(call)) && !(has_exceptions(call->list, rule) && rule->spared(call));
}

/* Its operands have to come first and in order; its options may stand anywhere. */
static bool extra_applies(const char *text, const struct invocation *call) {
  struct strings words = extra_words(call->arena, text);
  if (words.count == 0 || !text_equal(deny_program_name(call->arena, words.items[0]), call->name)) {
    return false;
  }
  const char *const *rest = call->words;
  for (const char *const *word = words.items + 1; rest && *word; word++) {
    if (**word == '-' && text_index(call->words, *word) < 0) {
      return false;
    }
    rest = **word == '-' ? rest : after_operand(rest, *word, false);
  }
  return rest;
}

static const char *category_of(const struct invocation *call) {
  for (const struct deny_rule *rule = deny_rules; rule->category; rule++) {
    if (is_active(call->list, rule) && rule_applies(rule, call)) {
      return rule->category;
    }
  }
  list_each(text, &call->list->extra) {
    if (extra_applies(*text, call)) {
      return "extra";
    }
  }
  bool overrides = call->list->cooldown_days > 0 && among(COOLDOWN_ENFORCED, call->name) &&
                   cooldown_overridden(call->list->cooldown_days, call->name, call->words);
  return overrides ? "cooldown" : NULL;
}

static const char *summarize(const struct invocation *call) {
  struct strings words = {0};
  strings_add(call->arena, &words, call->name);
  strings_extend(call->arena, &words, call->words);
  const char *text = strings_join(call->arena, &words, " ");
  struct buffer summary = {.arena = call->arena};
  size_t left = strlen(text);
  while (left > 0 && summary.length < LONGEST_SUMMARY) {
    unsigned codepoint = 0;
    size_t length = text_character(text, left, &codepoint);
    if (length > 0 && codepoint >= ' ' && (codepoint < 0x7f || codepoint > 0x9f)) {
      buffer_add(&summary, text_inert(call->arena, text, length));
    } else if (*text == '\n' || *text == '\t') {
      buffer_add(&summary, " ");
    }
    length += length == 0;
    text += length;
    left -= length;
  }
  buffer_add(&summary, left > 0 ? "..." : "");
  return buffer_text(&summary);
}

static struct denial judge_call(const struct invocation *call) {
  const char *category = category_of(call);
  return (struct denial){category, category ? summarize(call) : NULL};
}

static const char *const *texts_of(struct arena *arena, struct words words, const char *const *more) {
  struct strings texts = {0};
  list_each(word, &words) {
    list_push(arena, &texts, word->text);
  }
  strings_extend(arena, &texts, more);
  return texts.items ? texts.items : arena_new(arena, const char *);
}

static const char *no_alias(struct arena *arena, const struct strings *options, const char *name) {
  (void)arena, (void)options, (void)name;
  return NULL;
}

static struct denial judge_git(struct invocation call) {
  struct strings options = {0};
  for (int depth = 0; depth < MOST_ALIASES; depth++) {
    call.words = git_skip_options(call.arena, call.words, &options);
    struct denial denial = judge_call(&call);
    bool may_be_alias = !denial.category && *call.words && !git_has_command(*call.words);
    const char *alias = !may_be_alias ? NULL
                                      : (call.list->git_alias ? call.list->git_alias
                                                              : git_option_alias)(call.arena, &options, *call.words);
    if (!alias) {
      return denial;
    }
    if (*alias == '!') {
      struct deny_list without_aliases = *call.list; /* a shell alias may call itself; its git meets a shim again */
      without_aliases.git_alias = no_alias;
      return deny_judge_text(call.arena, &without_aliases, alias + 1);
    }
    struct script script = shell_read(call.arena, text_format(call.arena, "git %s", alias));
    struct words words = script.commands.count > 0 ? script.commands.items[0]->words : (struct words){0};
    call.words = texts_of(call.arena, words_from(words, 1), call.words + 1);
  }
  return (struct denial){"git-remote", "git, through an alias that does not end"};
}

/* python -m pip is pip. */
static bool enter_module(struct invocation *call) {
  for (const char *const *word = call->words; *word && **word == '-' && !text_after(*word, "-c"); word++) {
    const char *flag = *word + 1 + strspn(*word + 1, "bBdEiIOPqsSuv");
    if (*flag == 'm' && (flag[1] || word[1])) {
      call->name = flag[1] ? flag + 1 : word[1];
      call->words = word + (flag[1] ? 1 : 2);
      return among("pip twine", call->name);
    }
    word += among("-W -X", *word) && word[1];
  }
  return false;
}

struct denial deny_judge(struct arena *arena, const struct deny_list *list, const char *const *argv) {
  struct invocation call = {arena, list, deny_program_name(arena, argv[0]), argv + 1}, module = call;
  if (text_equal(call.name, "git")) {
    return judge_git(call);
  }
  struct denial denial = judge_call(&call);
  if (!denial.category && text_after(call.name, "git-")) {
    struct strings words = {0};
    strings_add(arena, &words, text_after(call.name, "git-"));
    strings_extend(arena, &words, argv + 1);
    return judge_call(&(struct invocation){arena, list, "git", words.items});
  }
  return !denial.category && text_equal(call.name, "python") && enter_module(&module) ? judge_call(&module) : denial;
}

struct denial deny_judge_text(struct arena *arena, const struct deny_list *list, const char *text) {
  struct script script = shell_read(arena, text);
  list_each(item, &script.commands) {
    const struct command *command = *item;
    if (command->words.count > 0 && !strings_contain(&script.functions, command->words.items[0].text)) {
      struct denial denial = deny_judge(arena, list, texts_of(arena, command->words, WORDS(NULL)));
      if (denial.category) {
        return denial;
      }
    }
  }
  return (struct denial){0};
}

const char *denial_line(struct arena *arena, struct denial denial) {
  const char *cure = text_equal(denial.category, "cooldown")
                         ? " (for a newer release, the user can install it outside the sandbox, or lower "
                           "policy.cooldown_days)"
                         : "";
  return text_format(arena, DENIAL_START "%s: %s%s", denial.category, denial.summary, cure);
}

/* Every text of `heads` followed by every name of a set; `heads` itself when there is no set. */
static struct strings combine(struct arena *arena, struct strings heads, const char *const *tails) {
  struct strings texts = {0};
  list_each(head, &heads) {
    for (const char *const *tail = tails; tail && *tail; tail++) {
      list_push(arena, &texts, text_format(arena, "%s %s", *head, *tail));
    }
  }
  return tails ? texts : heads;
}

static struct strings prefixes_of(struct arena *arena, const struct deny_rule *rule) {
  struct strings texts = text_split(arena, rule->programs, ' ');
  if (text_equal(rule->programs, "pip")) {
    strings_add(arena, &texts, "pip3", "python -m pip", "python3 -m pip");
  }
  if (rule->when) {
    return rule->prefixes ? combine(arena, texts, rule->prefixes) : (struct strings){0};
  }
  texts = combine(arena, texts, rule->verbs ? text_split(arena, rule->verbs, ' ').items : NULL);
  return combine(arena, texts, rule->objects ? text_split(arena, rule->objects, ' ').items : NULL);
}

struct deny_prefixes deny_prefixes(struct arena *arena, const struct deny_list *list) {
  struct deny_prefixes prefixes = {0};
  for (const struct deny_rule *rule = deny_rules; rule->category; rule++) {
    struct strings texts =
        is_active(list, rule) && !has_exceptions(list, rule) ? prefixes_of(arena, rule) : (struct strings){0};
    list_each(text, &texts) {
      list_push(arena, &prefixes, (struct deny_prefix){rule->category, text_split(arena, *text, ' ')});
    }
  }
  list_each(text, &list->extra) {
    list_push(arena, &prefixes, (struct deny_prefix){"extra", extra_words(arena, *text)});
  }
  return prefixes;
}

static void add_names(struct arena *arena, struct strings *names, const char *set) {
  struct strings more = text_split(arena, set, ' ');
  list_each(name, &more) {
    strings_add_once(arena, names, *name);
  }
}

struct strings deny_programs(struct arena *arena, const struct deny_list *list, bool wholly) {
  struct strings names = {0};
  for (const struct deny_rule *rule = deny_rules; rule->category; rule++) {
    if (is_active(list, rule) && (!wholly || (!rule->verbs && !rule->when && !has_exceptions(list, rule)))) {
      add_names(arena, &names, rule->programs);
    }
  }
  list_each(text, &list->extra) {
    struct strings words = extra_words(arena, *text);
    if (words.count == 1 || (words.count > 1 && !wholly)) {
      strings_add_once(arena, &names, deny_program_name(arena, words.items[0]));
    }
  }
  if (!wholly && strings_contain(&names, "pip")) {
    strings_add_once(arena, &names, "python");
  }
  if (!wholly && list->cooldown_days > 0) {
    add_names(arena, &names, COOLDOWN_ENFORCED " " COOLDOWN_ADAPTED);
  }
  return names;
}

#include "shell/places.h"

#include "base/path.h"
#include "shell/arguments.h"

#include <fnmatch.h>

/* A longer path counts as unknown, which keeps the work for each word constant. */
enum { LONGEST = 512, LONGEST_PATTERN = 12 };

/* Stands for a directory that cannot be told. */
static const char somewhere[] = "/\001/\001/\001/\001";

struct spelling {
  char text[LONGEST];
  size_t length;
};

static bool spell(struct spelling *out, const char *text, size_t longest) {
  size_t length = text ? strnlen(text, longest < LONGEST ? longest : LONGEST) : LONGEST;
  if (out->length + length >= LONGEST) {
    return false;
  }
  memcpy(out->text + out->length, text, length);
  out->length += length;
  out->text[out->length] = '\0';
  return true;
}

struct places places_new(struct arena *arena, const struct script *script, const struct surroundings *surroundings) {
  return (struct places){arena, surroundings, (const char **)arena_alloc(arena, script->subshells * sizeof(char *))};
}

static const char *directory_of(const struct places *places, const struct command *command) {
  for (const struct subshell *subshell = command->subshell; subshell; subshell = subshell->parent) {
    if (places->directories[subshell->index]) {
      return places->directories[subshell->index];
    }
  }
  return places->surroundings->directory ? places->surroundings->directory : somewhere;
}

static bool is_named(const char *wanted, const char *name, size_t length) {
  return strncmp(wanted, name, length) == 0 && wanted[length] == '\0';
}

static const char *look_up(const struct places *places, const struct command *command, const char *name,
                           size_t length) {
  for (size_t age = 1; age <= REMEMBERED_VARIABLES && age <= places->assigned; age++) {
    const struct variable *variable = &places->variables[(places->assigned - age) % REMEMBERED_VARIABLES];
    if (is_named(variable->name, name, length)) {
      return variable->value;
    }
  }
  if (is_named("HOME", name, length)) {
    return places->surroundings->home;
  }
  return is_named("PWD", name, length) ? directory_of(places, command) : NULL;
}

/* The output of the two commands by which scripts find their bearings. */
static const char *output_of(const struct places *places, const struct command *source) {
  const char *name = source ? command_name(source) : "";
  if (text_equal(name, "git") && text_equal(source->words.items[source->words.count - 1].text, "--show-toplevel")) {
    return places->surroundings->workspace;
  }
  return text_equal(name, "pwd") ? directory_of(places, source) : NULL;
}

static bool expand(const struct places *places, const struct command *command, const struct word *word,
                   struct spelling *out) {
  const char *at = word->text;
  bool known = spell(out, "", 0);
  if (word->tilde && *at == '~') {
    at++;
    known = (*at == '/' || !*at) && spell(out, look_up(places, command, "HOME", 4), LONGEST);
  }
  while (known && *at) {
    bool expansion = word->expands && *at == '$';
    size_t length = expansion && at[1] == '{' ? shell_name_length(at + 2) : 0;
    if (length > 0 && at[length + 2] == '}') {
      known = spell(out, look_up(places, command, at + 2, length), LONGEST);
      at += length + 3;
    } else if (expansion && text_after(at, "$(...)")) {
      known = spell(out, output_of(places, word->source), LONGEST);
      at += strlen("$(...)");
    } else {
      known = spell(out, at++, 1);
    }
  }
  return known;
}

static void go_up(struct spelling *path) {
  char *slash = strrchr(path->text, '/');
  path->length = slash ? (size_t)(slash - path->text) : 0;
  path->text[path->length] = '\0';
}

/* The root comes out as "". */
static bool locate(const char *directory, const char *path, struct spelling *out) {
  bool known = *path && spell(out, *path == '/' || text_equal(directory, "/") ? "" : directory, LONGEST);
  while (known && *(path += strspn(path, "/"))) {
    size_t length = strcspn(path, "/");
    if (is_named("..", path, length)) {
      go_up(out);
    } else if (!is_named(".", path, length)) {
      known = spell(out, "/", 1) && spell(out, path, length);
    }
    path += length;
  }
  return known;
}

static void assign(struct places *places, const struct command *command, const struct word *word) {
  size_t length = shell_name_length(word->text);
  struct word value = *word;
  struct spelling text = {.length = 0};
  value.text += length + (word->text[length] == '=');
  value.tilde = !word->quoted;
  bool known = word->text[length] == '=' && expand(places, command, &value, &text);
  places->variables[places->assigned++ % REMEMBERED_VARIABLES] = (struct variable){
      text_slice(places->arena, word->text, length), known ? text_copy(places->arena, text.text) : NULL};
}

static const char *destination(struct places *places, const struct command *command) {
  struct arguments arguments = arguments_read(places->arena, command, NULL, true);
  struct word home = {"~", .tilde = true};
  const struct word *word = arguments.operands.count ? arguments.operands.items : &home;
  struct spelling text = {.length = 0}, path = {.length = 0};
  bool known = (word != &home || text_equal(command_name(command), "cd")) && !text_equal(word->text, "-") &&
               expand(places, command, word, &text) && locate(directory_of(places, command), text.text, &path);
  return !known ? somewhere : path.length ? text_copy(places->arena, path.text) : "/";
}

void places_follow(struct places *places, const struct command *command) {
  const char *name = command_name(command);
  if (among("cd pushd popd", name)) {
    places->directories[command->subshell->index] = destination(places, command);
  }
  struct words assignments = among("export local declare readonly typeset read unset", name)
                                 ? words_from(command->words, 1)
                             : command->words.count == 0 ? command->assignments
                                                         : (struct words){0};
  list_each(word, &assignments) {
    if (word_assigns(word) || among("read unset", name)) {
      assign(places, command, word);
    }
  }
}

static const char *treasure_at(const struct surroundings *surroundings, const char *path) {
  const char *home = surroundings->home, *workspace = surroundings->workspace;
  const char *in_home = home ? text_after(path, home) : NULL, *in_git = strstr(path, "/.git/");
  if (!*path) {
    return "the whole file system";
  }
  if (home && path_contains(path, home)) {
    return "the home directory";
  }
  if (workspace && path_contains(path, workspace)) {
    return "the workspace";
  }
  if (text_ends_with(path, "/.git") || (in_git && among("/.git/objects /.git/refs", in_git))) {
    return "a repository's history";
  }
  if (in_home && among("/.ssh /.gnupg /.aws /.config /.local /.local/share /Documents /Desktop", in_home)) {
    return "personal files";
  }
  bool system = among("/bin /boot /dev /etc /home /lib /lib64 /nix /opt /root /sbin /srv /usr /usr/bin /usr/lib "
                      "/usr/local /var /var/lib /Applications /Library /System /Users",
                      path);
  return system ? "a system directory" : NULL;
}

static const char *treasure_named(const struct places *places, const struct command *command, const char *text,
                                  bool pattern) {
  struct spelling path = {.length = 0};
  if (!locate(directory_of(places, command), text, &path)) {
    return NULL;
  }
  const char *name = path_name(path.text);
  if (pattern && among("* **", name)) {
    go_up(&path);
  } else if (pattern && strlen(name) <= LONGEST_PATTERN && fnmatch(name, ".git", FNM_PERIOD) == 0) {
    go_up(&path);
    (void)spell(&path, "/.git", LONGEST);
  }
  return treasure_at(places->surroundings, path.text);
}

const char *places_treasure(const struct places *places, const struct command *command, const struct word *word) {
  struct spelling text = {.length = 0};
  if (!expand(places, command, word, &text)) {
    return NULL;
  }
  const char *open = word->pattern ? strchr(text.text, '{') : NULL, *close = open ? strchr(open, '}') : NULL;
  if (!close || close == open + 1) {
    return treasure_named(places, command, text.text, word->pattern);
  }
  const char *found = NULL;
  for (const char *choice = open + 1; !found && choice <= close; choice += strcspn(choice, ",}") + 1) {
    struct spelling one = {.length = 0};
    if (spell(&one, text.text, (size_t)(open - text.text)) && spell(&one, choice, strcspn(choice, ",}")) &&
        spell(&one, close + 1, LONGEST)) {
      found = treasure_named(places, command, one.text, true);
    }
  }
  return found;
}

bool is_disk(const char *path) {
  static const char *const kinds[] = {"sd", "hd",  "vd",      "xvd",  "nvme", "mmcblk",
                                      "md", "dm-", "mapper/", "disk", "rdisk"};
  const char *device = text_after(path, "/dev/");
  for (size_t i = 0; device && i < COUNT_OF(kinds); i++) {
    if (text_after(device, kinds[i])) {
      return true;
    }
  }
  return false;
}

bool is_sink(const char *path) {
  return among("/dev/null /dev/zero /dev/stdout /dev/stderr /dev/tty", path) || text_after(path, "/dev/fd/");
}

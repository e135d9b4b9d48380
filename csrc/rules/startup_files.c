/* What bash, zsh and fish read as they start, and what those files source, run and put on PATH. All of it runs outside
 * at every login, so its text can be believed, and the editor guard keeps commands from writing it. */
#include "rules/rules.h"

#include "base/path.h"
#include "policy/secrets.h"
#include "rules/dotfile_secrets.h"
#include "rules/installation.h"
#include "rules/private_files.h"
#include "rules/reveal.h"
#include "rules/shell_text.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 256, MOST_ASSIGNMENTS = 1024, DEEPEST = 6, LARGEST_GUARDED = 32 << 10 };

static const char reason[] = "read by your shell as it starts";

/* In the shell's own words. ~/.zshenv comes before the rest of zsh's, since it may set ZDOTDIR. */
static const char *const startup_files[] = {
    "~/.{profile,bash_profile,bash_login,bashrc,bash_aliases,bash_logout,bash_completion,zshenv}", "{$BASH_ENV,$ENV}",
    "${ZDOTDIR:-~}/.{zshenv,zprofile,zshrc,zlogin,zlogout,zpreztorc,zimrc}",
    "${XDG_CONFIG_HOME:-~/.config}/fish/{conf.d/*.fish,config.fish}", NULL};

/* What frameworks source. */
static const char *const custom_files[] = {"${ZSH_CUSTOM:-${ZSH:-~/.oh-my-zsh}/custom}/*.zsh",
                                           "~/.oh-my-bash/custom/*.sh",
                                           "~/.bash_it/{custom/*.bash,aliases/custom.aliases.bash}", NULL};
/* In sight with their directories. They only lose their secrets. */
static const char *const function_files[] = {"${ZSH_CUSTOM:-${ZSH:-~/.oh-my-zsh}/custom}/plugins/*/*.plugin.zsh",
                                             "${XDG_CONFIG_HOME:-~/.config}/fish/functions/*.fish", NULL};
/* The guard leaves alone what depends on where the launch was made, as with $PWD and $VIRTUAL_ENV. */
static const char *const steady_variables[] = {"HOME",       "XDG_CONFIG_HOME", "XDG_DATA_HOME", "ZDOTDIR",  "ZSH",
                                               "ZSH_CUSTOM", "BASH_ENV",        "ENV",           "DOTFILES", NULL};

struct startup {
  struct plan *plan;
  struct shell_scope scope;
  bool guards;               /* else it reveals */
  bool only_lists;           /* while it guards: no rule is wanted */
  int top;                   /* the depth of the files that the lists above name */
  const struct node *reader; /* the file that is being read, or NULL */
  struct nodes files;
  struct strings directories, functions; /* on PATH, and on zsh's fpath */
};

static void read_file(struct startup *self, const char *path, int depth);

static const char *nothing(const struct plan *plan, const char *text) {
  (void)plan, (void)text;
  return "";
}

static void guard(const struct startup *self, const struct walk *walk) {
  struct plan *plan = self->plan;
  if (!self->only_lists && is_in_project(plan, walk->node) && !nodes_contain(&plan->writable, walk->node) &&
      walk->node != plan->workspace) {
    plan_protect(plan, rule_from(plan, KEY_GUARD_EDITOR, RULE_GUARD, ACCESS_READ, "sourced by your shell as it starts"),
                 walk);
  }
}

/* `rest` is relative, and any of its names may have wildcards. `matched` says that one before it had. */
static void read_matches(struct startup *self, const char *directory, const char *rest, bool matched, int depth) {
  struct plan *plan = self->plan;
  size_t length = strcspn(rest, "/");
  const char *name = text_slice(plan->arena, rest, length), *next = rest + length + (rest[length] == '/');
  if (!*rest) {
    read_file(self, directory, depth);
    return;
  }
  if (!strpbrk(name, "*?[")) {
    read_matches(self, *name ? path_join(plan->arena, directory, name) : directory, next, matched, depth);
    return;
  }
  struct walk walk = walk_path(plan->host, directory);
  struct directory entries = {0};
  if (self->guards && depth > 0 && !matched && !*next) { /* a new file there would be sourced too */
    guard(self, &walk);
  }
  if ((self->guards || !could_be_written(plan, walk.node)) && node_list(plan->host, walk.node, &entries)) {
    list_each(entry, &entries) {
      if (fnmatch(name, entry->name, FNM_PERIOD) == 0) {
        read_matches(self, path_join(plan->arena, directory, entry->name), next, true, depth);
      }
    }
  }
}

static void read_word(struct startup *self, const char *word, int depth) {
  struct strings paths = shell_word_values(&self->scope, word);
  list_each(path, &paths) {
    if (**path == '/') {
      read_matches(self, "/", *path, false, depth);
    }
  }
}

static void assign(struct startup *self, const char *name, const char *word) {
  struct plan *plan = self->plan;
  struct strings values = shell_word_values(&self->scope, word);
  bool programs = text_index(WORDS("PATH", "path", "fish_user_paths"), name) >= 0;
  list_each(value, &values) {
    struct strings entries = text_split(plan->arena, *value, ':');
    list_each(entry, &entries) {
      if (programs) {
        strings_add_once(plan->arena, &self->directories, *entry);
      } else if (text_equal(name, "fpath") || text_equal(name, "FPATH")) {
        strings_add_once(plan->arena, &self->functions, *entry);
      }
    }
    if (!programs && self->scope.assignments.count < MOST_ASSIGNMENTS) {
      strings_add_once(plan->arena, &self->scope.assignments, text_format(plan->arena, "%s=%s", name, *value));
    }
  }
}

/* The program that a command starts with, or that the first substitution in a word does: `eval "$(~/bin/x init)"`. */
static void reveal_command(struct startup *self, const char *word, bool first) {
  const char *inner = strstr(word, "$(") ? strstr(word, "$(") + 2 : strchr(word, '`') ? strchr(word, '`') + 1 : NULL;
  word = inner ? text_slice(self->plan->arena, inner, (size_t)(shell_word_end(inner) - inner)) : first ? word : "";
  struct strings paths = strchr(word, '/') ? shell_word_values(&self->scope, word) : (struct strings){0};
  list_each(path, &paths) {
    reveal_program(self->plan, *path);
  }
}

static void read_line(struct startup *self, const char *line, int depth) {
  const char *const *openers = WORDS("if", "then", "else", "do", "{", "and", "or", "builtin", "command", "export");
  struct arena *arena = self->plan->arena;
  struct strings words = shell_line_words(arena, line);
  const char *command = NULL, *filled = NULL; /* the variable that takes the words which follow */
  for (size_t i = 0; i < words.count; i++) {
    const char *word = words.items[i];
    size_t length = shell_name_length(word);
    const char *value = length > 0 ? text_after(word + length + (word[length] == '+'), "=") : NULL;
    if (!self->guards) {
      reveal_command(self, word, !command && !value);
    }
    if (text_equal(word, ";")) {
      command = filled = NULL;
    } else if (filled) {
      assign(self, filled, word);
    } else if (value && !*value && i + 1 < words.count && text_equal(words.items[i + 1], ";")) { /* name=(...) */
      command = filled = text_slice(arena, word, length);
      i++;
    } else if (value) {
      assign(self, text_slice(arena, word, length), value);
    } else if (!command) {
      command = text_index(openers, word) < 0 ? word : NULL;
      filled = text_equal(word, "fish_add_path") ? "PATH" : NULL;
    } else if (text_index(WORDS("source", ".", "\\."), command) >= 0) {
      read_word(self, word, depth + 1);
      command = "";
    } else if (text_equal(command, "for") || (text_equal(command, "set") && *word != '-')) {
      filled = word;
    }
  }
}

/* A plugin is named after its directory, and reads more files from there. So is a topic among the user's dotfiles. */
static void reveal_plugin(struct plan *plan, const struct node *file) {
  const char *ending = file->parent->parent ? text_after(file->name, file->parent->name) : NULL;
  if (ending && (text_index(WORDS(".plugin.zsh", ".zsh-theme"), ending) >= 0 ||
                 (text_equal(ending, ".zsh") && !is_part_of_a_project(plan, file->parent) &&
                  !text_equal(file->name, "zsh.zsh")))) {
    plan_reveal(plan, file->parent->path, reason);
  }
}

/* By its name or its directory's, or by a mode that is stricter than that of the file which sources it. */
static bool is_private(const struct startup *self, const char *path, const struct node *file) {
  return file_name_is_private(path_name(path)) || file_name_is_private(file->name) ||
         (!node_contains(file->parent, self->plan->home) && file_name_is_private(file->parent->name)) ||
         (self->reader && node_stat(self->reader)->mode & S_IROTH && !(node_stat(file)->mode & (S_IRGRP | S_IROTH)));
}

/* Each of these two returns the text to go on with, or NULL. */
static const char *reveal_file(struct startup *self, const char *path, const struct node *file, int depth) {
  struct plan *plan = self->plan;
  if (file->kind != NODE_FILE) {
    return NULL;
  }
  /* What came with the system or a tool is in sight with all that it needs, and can be very long. */
  bool own = depth == self->top || is_out_of_sight(plan, file) ||
             (is_only_revealed(plan, file) && strstr(file->path, "/custom/"));
  if (!own || nodes_contain(&self->files, file)) {
    plan_reveal(plan, path, reason);
    return NULL;
  }
  list_push(plan->arena, &self->files, file);
  bool private = self->top < DEEPEST && is_private(self, path, file);
  const char *text = reveal_filtered(plan, path, reason, private ? nothing : without_secret_assignments);
  if (text && !private && depth < DEEPEST) {
    reveal_plugin(plan, file);
  }
  return private ? NULL : text;
}

/* This runs at every launch, so it reads only the user's own short files. */
static const char *guard_file(struct startup *self, const struct walk *walk, int depth) {
  struct plan *plan = self->plan;
  const struct node *file = walk->node;
  struct buffer text = {.arena = plan->arena};
  if (depth == 0 && walk->detours.count == 0 && is_in_project(plan, file)) {
    return NULL; /* the shell's own directory is the workspace */
  }
  if (depth > 0 && !walk->error && file->kind != NODE_DIRECTORY) {
    guard(self, walk);
  }
  if (file->kind != NODE_FILE || nodes_contain(&self->files, file) || node_stat(file)->owner != geteuid() ||
      node_stat(file)->stamp.size > LARGEST_GUARDED || (depth > self->top && is_in_tools_clone(plan, file))) {
    return NULL;
  }
  list_push(plan->arena, &self->files, file);
  return node_read(file, LARGEST_GUARDED, &text) ? buffer_text(&text) : NULL;
}

/* Whether the line belongs to a function, as far as the usual layout tells. `within` carries that to the next. */
static bool is_in_function(const char *line, bool *within) {
  bool opens = text_after(line, "function ") || text_after(line + strcspn(line, " \t(=#$"), "()") ||
               text_after(line + strcspn(line, " \t(=#$"), " ()");
  bool inside = *within || opens;
  const char *last = strrchr(line, '}');
  bool closes = *line == '}' || text_after(line, "end") ||
                (opens && (strstr(line, "; end") || (last && !last[1 + strspn(last + 1, " \t\r;")])));
  *within = inside && !closes;
  return inside;
}

static void read_file(struct startup *self, const char *path, int depth) {
  struct plan *plan = self->plan;
  if (depth > DEEPEST || self->files.count >= MOST_FILES) {
    return;
  }
  struct walk walk = walk_path(plan->host, path);
  const char *text = self->guards ? guard_file(self, &walk, depth) : reveal_file(self, path, walk.node, depth);
  struct strings lines = text && depth < DEEPEST ? text_split(plan->arena, text, '\n') : (struct strings){0};
  const struct node *reader = self->reader;
  bool within = false;
  list_each(line, &lines) {
    self->reader = walk.node;
    self->scope.directory = walk.node->parent->path;
    /* A function runs when the user calls it, and may well activate the project's own environment. */
    if (!self->guards || !is_in_function(*line, &within)) {
      read_line(self, *line, depth);
    }
  }
  self->reader = reader;
}

static void read_list(struct startup *self, const char *const *words, int depth) {
  self->top = depth;
  words_each(word, words) {
    read_word(self, *word, depth);
  }
}

void add_startup_files(struct plan *plan) {
  struct startup self = {plan, {plan->host, plan->home->path}};
  read_list(&self, startup_files, 0);
  read_list(&self, custom_files, 1);
  read_list(&self, function_files, DEEPEST);
  /* Last, so that a file which is sourced from there has lost its secrets. */
  list_each(directory, &self.functions) {
    if (**directory == '/' && is_out_of_sight(plan, walk_path(plan->host, *directory).node)) {
      reveal_directory(plan, *directory, reason);
      withhold_private_files(plan, walk_path(plan->host, *directory).node);
    }
  }
  list_each(directory, &self.directories) {
    if (**directory == '/' && is_out_of_sight(plan, walk_path(plan->host, *directory).node)) {
      reveal_programs_in(plan, *directory);
    }
  }
}

struct nodes guard_sourced_files(struct plan *plan) {
  struct startup self = {plan, {plan->host, plan->home->path, .inherited = steady_variables}, .guards = true};
  self.only_lists = !policy_flag(plan->policy, KEY_GUARD_EDITOR) || !plan_lists_writable(plan, plan->workspace);
  if (!plan_lists_writable(plan, plan->home) && (!self.only_lists || policy_flag(plan->policy, KEY_GUARD_SECRETS))) {
    read_list(&self, startup_files, 0);
    read_list(&self, custom_files, 1);
  }
  return self.files;
}

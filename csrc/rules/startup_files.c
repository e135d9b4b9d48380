/* What bash, zsh and fish read as they start, and what those files source, run and put on PATH. All of it runs outside
 * at every login, so its text can be believed. */
#include "rules/rules.h"

#include "base/path.h"
#include "rules/dotfile_secrets.h"
#include "rules/installation.h"
#include "rules/reveal.h"
#include "rules/shell_text.h"

#include <fnmatch.h>

enum { MOST_FILES = 256, MOST_ASSIGNMENTS = 1024, DEEPEST = 6 };

static const char reason[] = "read by your shell as it starts";

/* In the shell's own words. ~/.zshenv comes before the rest of zsh's, since it may set ZDOTDIR. */
static const char *const startup_files[] = {
    "~/.{profile,bash_profile,bash_login,bashrc,bash_aliases,bash_logout,bash_completion,zshenv}",
    "{$BASH_ENV,$ENV}",
    "${ZDOTDIR:-~}/.{zshenv,zprofile,zshrc,zlogin,zlogout,zpreztorc,zimrc}",
    "${ZSH_CUSTOM:-${ZSH:-~/.oh-my-zsh}/custom}/*.zsh",
    "${XDG_CONFIG_HOME:-~/.config}/fish/{conf.d/*.fish,config.fish}",
    NULL};

struct startup {
  struct plan *plan;
  struct shell_scope scope;
  struct nodes files;
  struct strings directories;
};

static void read_file(struct startup *self, const char *path, int depth);

static const char *nothing(const struct plan *plan, const char *text) {
  (void)plan, (void)text;
  return "";
}

static bool is_named_for_secrets(const char *name) {
  for (const char *const *pattern = WORDS("*secret*", "*token*", "*credential*", "*passw*", "*api?key*", "*apikey*");
       *pattern; pattern++) {
    if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0) {
      return true;
    }
  }
  return false;
}

/* `rest` is relative, and any of its names may have wildcards. */
static void read_matches(struct startup *self, const char *directory, const char *rest, int depth) {
  struct plan *plan = self->plan;
  size_t length = strcspn(rest, "/");
  const char *name = text_slice(plan->arena, rest, length), *next = rest + length + (rest[length] == '/');
  struct directory entries = {0};
  if (!*rest) {
    read_file(self, directory, depth);
  } else if (!strpbrk(name, "*?[")) {
    read_matches(self, *name ? path_join(plan->arena, directory, name) : directory, next, depth);
  } else if (!could_be_written(plan, walk_path(plan->host, directory).node) &&
             node_list(plan->host, walk_path(plan->host, directory).node, &entries)) {
    list_each(entry, &entries) {
      if (fnmatch(name, entry->name, FNM_PERIOD) == 0) {
        read_matches(self, path_join(plan->arena, directory, entry->name), next, depth);
      }
    }
  }
}

static void read_word(struct startup *self, const char *word, int depth) {
  struct strings paths = shell_word_values(&self->scope, word);
  list_each(path, &paths) {
    if (**path == '/') {
      read_matches(self, "/", *path, depth);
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
        reveal_directory(plan, *entry, reason);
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
    reveal_command(self, word, !command && !value);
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

/* A plugin is named after its directory, and reads more files from there. */
static void reveal_plugin(struct plan *plan, const struct node *file) {
  const char *ending = file->parent->parent ? text_after(file->name, file->parent->name) : NULL;
  if (ending && text_index(WORDS(".zsh", ".plugin.zsh", ".zsh-theme"), ending) >= 0) {
    plan_reveal(plan, file->parent->path, reason);
  }
}

static void read_file(struct startup *self, const char *path, int depth) {
  struct plan *plan = self->plan;
  const struct node *file = walk_path(plan->host, path).node;
  if (file->kind != NODE_FILE || depth > DEEPEST || self->files.count >= MOST_FILES) {
    return;
  }
  /* What came with the system or a tool is in sight with all that it needs, and can be very long. */
  bool own = depth == 0 || is_out_of_sight(plan, file);
  if (!own || nodes_contain(&self->files, file)) {
    plan_reveal(plan, path, reason);
    return;
  }
  list_push(plan->arena, &self->files, file);
  bool all_secret = is_named_for_secrets(path_name(path)) || is_named_for_secrets(file->name);
  const char *text = reveal_filtered(plan, path, reason, all_secret ? nothing : without_secret_assignments);
  if (!text || all_secret) {
    return;
  }
  reveal_plugin(plan, file);
  struct strings lines = text_split(plan->arena, text, '\n');
  list_each(line, &lines) {
    self->scope.directory = file->parent->path;
    read_line(self, *line, depth);
  }
}

void add_startup_files(struct plan *plan) {
  struct startup self = {plan, {plan->host, plan->home->path}};
  for (const char *const *word = startup_files; *word; word++) {
    read_word(&self, *word, 0);
  }
  list_each(directory, &self.directories) {
    if (**directory == '/' && is_out_of_sight(plan, walk_path(plan->host, *directory).node)) {
      reveal_programs_in(plan, *directory);
    }
  }
}

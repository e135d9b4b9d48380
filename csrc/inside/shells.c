/* At a prompt, zsh and fish write beside their start-up files, and complain at length if they cannot. Neither can be
 * told to write elsewhere, so each starts from a directory of ours that leads on to the user's files. The variables
 * that say so are put back before any of those is read. */
#include "inside/enter.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_VARIABLES = 16 << 20 };

#define ZSH_BEFORE                                                                                                     \
  "_flemma_ours=$ZDOTDIR\n"                                                                                            \
  "if (( ${+FLEMMA_ZDOTDIR} )); then ZDOTDIR=$FLEMMA_ZDOTDIR; else unset ZDOTDIR; fi\n"                                \
  "unset FLEMMA_ZDOTDIR\n"
#define ZSH_READ(name) "[[ ! -r ${ZDOTDIR:-$HOME}/" name " ]] || source \"${ZDOTDIR:-$HOME}/" name "\"\n"
#define ZSH_ONWARDS                                                                                                    \
  "if [[ -o interactive && -o rcs ]]; then\n"                                                                          \
  "  (( ! ${+ZDOTDIR} )) || FLEMMA_ZDOTDIR=$ZDOTDIR\n"                                                                 \
  "  ZDOTDIR=$_flemma_ours\n"                                                                                          \
  "fi\n"

static const char *const zsh_files[][2] = {
    {".zshenv", ZSH_BEFORE ZSH_READ(".zshenv") ZSH_ONWARDS},
    {".zprofile", ZSH_BEFORE ZSH_READ(".zprofile") ZSH_ONWARDS},
    {".zshrc", ZSH_BEFORE "compdump() { return 1 }\n" ZSH_READ(".zshrc") /* which Landlock would fail half-way */
     "if [[ -n ${HISTFILE-} ]]; then\n"
     "  fc -R \"$HISTFILE\" 2>/dev/null\n"
     "  HISTFILE=$_flemma_ours/history\n"
     "fi\n"
     "unset _flemma_ours\n"},
};

static const char fish_first[] = "for name in (string split ' ' $FLEMMA_DIVERTED)\n"
                                 "  set -l kept FLEMMA_$name\n"
                                 "  if set -q $kept; set -gx $name $$kept; set -eg $kept; else; set -eg $name; end\n"
                                 "end\n"
                                 "set -e name; set -eg FLEMMA_DIVERTED\n";

/* Keeps the old value under FLEMMA_NAME. With no new one, the variable is removed. */
static void divert(struct arena *arena, const char *name, const char *value) {
  const char *old = getenv(name), *kept = text_format(arena, "FLEMMA_%s", name);
  if ((old ? setenv(kept, old, 1) : unsetenv(kept)) != 0 || (value ? setenv(name, value, 1) : unsetenv(name)) != 0) {
    refuse("cannot set a variable");
  }
}

static bool put(struct arena *arena, const char *directory, const char *name, const char *text) {
  return file_replace(arena, path_join(arena, directory, name), text, strlen(text));
}

static void prepare_zsh(struct arena *arena, const char *ours) {
  bool written = true;
  for (size_t i = 0; written && i < COUNT_OF(zsh_files); i++) {
    written = put(arena, ours, zsh_files[i][0], zsh_files[i][1]);
  }
  if (written) {
    divert(arena, "ZDOTDIR", ours);
  }
}

static bool link_entries(struct arena *arena, const char *from, const char *to) {
  struct directory entries = {0};
  bool linked = true;
  (void)directory_list(arena, from, &entries); /* it may be missing */
  list_each(entry, &entries) {
    const char *link = path_join(arena, to, entry->name);
    if (linked && !text_equal(entry->name, "conf.d") && !text_after(entry->name, "fish_variables")) {
      linked = (unlink(link) == 0 || tree_remove(link)) &&
               (symlink(path_join(arena, from, entry->name), link) == 0 || errno == EEXIST);
    }
  }
  return linked;
}

static const char *fish_directory(struct arena *arena, const char *variable, const char *usual) {
  const char *base = getenv(variable), *home = getenv("HOME");
  return path_join(arena, base && *base ? base : path_join(arena, home ? home : "/", usual), "fish");
}

/* By trying, since access() knows nothing of Landlock. */
static bool is_writable(struct arena *arena, const char *directory) {
  char *path = text_copy(arena, path_join(arena, directory, ".flemma-XXXXXX"));
  cleanup_fd int fd = mkstemp(path);
  return fd >= 0 && unlink(path) == 0;
}

/* Without a runtime directory, it makes one of its own in $TMPDIR. Without completions, it would read every manual. */
static void prepare_fish(struct arena *arena, const char *base) {
  const char *theirs = fish_directory(arena, "XDG_CONFIG_HOME", ".config"), *data = path_join(arena, base, "data");
  const char *ours = path_join(arena, base, "fish"), *snippets = path_join(arena, ours, "conf.d");
  const char *variables = file_text(arena, path_join(arena, theirs, "fish_variables"), LARGEST_VARIABLES, "");
  if (put(arena, snippets, "!first.fish", fish_first) && put(arena, ours, "fish_variables", variables) &&
      link_entries(arena, theirs, ours) && link_entries(arena, path_join(arena, theirs, "conf.d"), snippets)) {
    divert(arena, "XDG_CONFIG_HOME", base);
    divert(arena, "XDG_RUNTIME_DIR", NULL);
    bool needs_data = !is_writable(arena, fish_directory(arena, "XDG_DATA_HOME", ".local/share")) &&
                      directory_create(path_join(arena, data, "fish/generated_completions"), 0700);
    if (needs_data) {
      divert(arena, "XDG_DATA_HOME", data);
    }
    const char *names = text_format(arena, "XDG_CONFIG_HOME XDG_RUNTIME_DIR%s", needs_data ? " XDG_DATA_HOME" : "");
    if (setenv("FLEMMA_DIVERTED", names, 1) != 0) {
      refuse("cannot set a variable");
    }
  }
}

/* Any other option might keep it from reading the file that puts the variables back. */
static bool starts_a_prompt(const char *const *command) {
  while (*++command && text_index(WORDS("-i", "-l", "-il", "-li", "--interactive", "--login"), *command) >= 0) {
  }
  return !*command;
}

void prepare_shell(struct arena *arena, const char *directory, const char *const *command) {
  const char *name = command[0] && starts_a_prompt(command) ? path_name(command[0]) : "";
  bool is_zsh = text_equal(name, "zsh");
  if (!is_zsh && !text_equal(name, "fish")) {
    return;
  }
  if (!*directory || !directory_create(directory, 0700) || !is_writable(arena, directory)) {
    const char *temporary = getenv("TMPDIR");
    directory = mkdtemp(text_copy(arena, path_join(arena, temporary ? temporary : "/tmp", "flemma-shell-XXXXXX")));
  }
  if (directory) {
    is_zsh ? prepare_zsh(arena, path_join(arena, directory, "zsh")) : prepare_fish(arena, directory);
  }
}

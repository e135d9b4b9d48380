/* uv records a cutoff in uv.lock, and takes a lock with any other for out of date. So a lock is checked without ours,
 * and a good one is used as it is. One that has to change is resolved with ours, which is then taken out of it. */
#include "feature/shims/inside/managers.h"

#include "base/path.h"
#include "inside/enter.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "shell/arguments.h"
#include "shell/uv_lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_LOCK = 256 << 20, LARGEST_SOURCE = 16 << 20 };

#define INSTALLS "sync run check audit" /* from the lock, and may resolve more besides, such as a build's needs */
#define READS "export tree"
#define EDITS "lock add remove version"

#define UPGRADES "-U --upgrade -P --upgrade-package --upgrade-group --refresh --refresh-package"
/* The options that `uv lock` takes too. */
#define SHARED_FLAGS                                                                                                   \
  "--no-index --no-sources --no-build-isolation --no-build --no-binary -n --no-cache --managed-python "                \
  "--no-managed-python --no-python-downloads --native-tls --system-certs --no-config --preview --pre"
#define SHARED_VALUED                                                                                                  \
  "--index --default-index -i --index-url --extra-index-url -f --find-links --index-strategy --keyring-provider "      \
  "--resolution --prerelease --prerelease-package --fork-strategy --exclude-newer-package --no-sources-package -C "    \
  "--config-setting --config-settings --config-settings-package --no-build-isolation-package --no-build-package "      \
  "--no-binary-package --link-mode --cache-dir -p --python --python-preference --allow-insecure-host --trusted-host "  \
  "--directory --project --config-file --preview-features"
#define VALUED                                                                                                         \
  SHARED_VALUED " -P --upgrade-package --upgrade-group --refresh-package --exclude-newer --color --extra --no-extra "  \
                "--group --no-group --only-group --no-editable-package --env-file -w --with --with-editable "          \
                "--with-requirements --package --python-platform --reinstall-package --no-install-package "            \
                "--no-emit-package --output-format --format -o --output-file --prune -d --depth --python-version"

struct uv {
  const struct manager_call *call;
  struct arena *arena;
  const char *command;
  struct strings start;       /* the words up to and including the command */
  struct arguments arguments; /* the options are those from before the command too */
  struct strings shared;      /* for `uv lock` */
  struct config_search search;
  const char *script; /* that has a lock of its own, or NULL */
  const char *cutoff;
};

static struct arguments read_words(struct arena *arena, const char *const *words, const char *valued, bool leading) {
  struct command command = {0};
  list_push(arena, &command.words, (struct word){"uv"});
  for (; *words; words++) {
    list_push(arena, &command.words, (struct word){*words});
  }
  return arguments_read(arena, &command, valued, leading);
}

static const char *value_of(const struct uv *self, const char *name, const char *variable) {
  const struct argument *option = arguments_find(&self->arguments, name);
  return option ? option->value.text : variable ? self->search.variable(NULL, variable) : NULL;
}

static bool is_on(const struct uv *self, const char *names, const char *variable) {
  const char *value = variable ? getenv(variable) : NULL;
  return arguments_find(&self->arguments, names) || (value && *value && strchr("1tTyY", *value));
}

static void add_option(const struct uv *self, struct strings *words, const struct argument *option) {
  const char *value = option->value.text;
  list_push(self->arena, words, value ? text_format(self->arena, "%s=%s", option->name, value) : option->name);
}

static void add_options(const struct uv *self, struct strings *words, const char *names) {
  list_each(option, &self->arguments.options) {
    if (among(names, option->name)) {
      add_option(self, words, option);
    }
  }
}

static const char *contents_of(struct arena *arena, const char *path, size_t limit) {
  return path ? file_text(arena, path, limit, NULL) : NULL;
}

static void find_script(struct uv *self, const char *directory) {
  bool runs = text_equal(self->command, "run");
  const char *name = runs ? arguments_operand(&self->arguments, 0) : value_of(self, "--script", NULL);
  const char *path = name ? path_anchor(self->arena, directory, name) : NULL;
  if (runs) {
    bool is_python = text_ends_with(name, ".py") || text_ends_with(name, ".pyw") || is_on(self, "-s --script", NULL);
    const char *source = is_python ? contents_of(self->arena, path, LARGEST_SOURCE) : NULL;
    path = source && strstr(source, "# /// script") ? path : NULL;
  }
  self->script = path;
}

static void read_call(struct uv *self) {
  struct arena *arena = self->arena;
  const char *const *words = self->call->arguments;
  struct arguments global = read_words(arena, words, VALUED, true);
  self->command = arguments_operand(&global, 0);
  for (; *words && (words == self->call->arguments || words[-1] != self->command); words++) {
    list_push(arena, &self->start, *words);
  }
  bool runs = text_equal(self->command, "run");
  self->arguments = read_words(arena, words, runs ? VALUED : VALUED " --script", runs);
  list_each(option, &global.options) {
    list_push(arena, &self->arguments.options, *option);
  }
  self->search = manager_search(self->call, ".");
  const char *directory = value_of(self, "--directory", "UV_WORKING_DIR"),
             *project = value_of(self, "--project", "UV_PROJECT");
  directory = path_anchor(arena, self->search.directory, directory ? directory : ".");
  self->search = manager_search(self->call, path_anchor(arena, directory, project ? project : "."));
  self->search.file = value_of(self, "--config-file", NULL);
  find_script(self, directory);
  add_options(self, &self->shared, SHARED_FLAGS " " SHARED_VALUED);
  if (self->script) {
    strings_add(arena, &self->shared, "--script", self->script);
  }
}

static const char *find_upwards(const struct uv *self, const char *name) {
  for (const char *directory = self->search.directory;; directory = path_parent(self->arena, directory)) {
    const char *path = path_join(self->arena, directory, name);
    if (access(path, F_OK) == 0) {
      return path;
    }
    if (!directory[1]) {
      return NULL;
    }
  }
}

static const char *find_lock(const struct uv *self) {
  const char *beside = self->script ? text_format(self->arena, "%s.lock", self->script) : NULL;
  return !beside ? find_upwards(self, "uv.lock") : access(beside, F_OK) == 0 ? beside : NULL;
}

static bool uses_lock(const struct uv *self) {
  if (!among(INSTALLS " " READS " " EDITS, self->command) || is_on(self, "--frozen --check-exists", "UV_FROZEN") ||
      is_on(self, "--no-project -h --help", NULL) ||
      (text_equal(self->command, "run") && is_on(self, "--no-sync", "UV_NO_SYNC"))) {
    return false;
  }
  const char *project = self->script ? NULL : find_upwards(self, "pyproject.toml");
  return text_equal(self->command, "lock") || project || (self->script && find_lock(self));
}

static void set_cutoff(const struct uv *self, bool ours) {
  manager_set(UV_CUTOFF, ours ? self->cutoff : getenv(UV_CUTOFF_REPLACED));
}

/* Without our cutoff, uv is kept offline, or it could fetch and build a recent release. */
static bool lock_offline(const struct uv *self, const char *option) {
  struct strings words = {0};
  strings_add(self->arena, &words, "lock", "--offline", option);
  strings_extend(self->arena, &words, self->shared.items);
  set_cutoff(self, false);
  int status = manager_run(self->call, words.items, true);
  set_cutoff(self, true);
  return status == 0;
}

/* In place, as uv does, which keeps the file's mode and links. */
static void write_lock(const char *path, const char *text) {
  cleanup_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0 || !descriptor_write(fd, text, strlen(text)) || ftruncate(fd, (off_t)strlen(text)) != 0) {
    refuse("cannot take the cooldown out of %s; run `uv lock`", path);
  }
}

/* The start of a command that resolves. What is locked already stays, however recent. */
static struct strings resolving(const struct uv *self, const char *const *start) {
  struct strings words = {0};
  strings_extend(self->arena, &words, start);
  double days = cooldown_read(self->cutoff, UNIT_DATE_OR_SPAN).age / DAY_SECONDS;
  const char *lock = contents_of(self->arena, find_lock(self), LARGEST_LOCK);
  struct strings exemptions = uv_lock_exemptions(self->arena, lock ? lock : "",
                                                 cooldown_cutoff(self->arena, days < 1e6 ? (unsigned)days + 1 : 0));
  list_each(exemption, &exemptions) {
    list_push(self->arena, &words, text_format(self->arena, "--exclude-newer-package=%s", *exemption));
  }
  return words;
}

static int run_and_restore(const struct uv *self, const char *const *words, bool quiet) {
  const char *found = find_lock(self), *before = contents_of(self->arena, found, LARGEST_LOCK);
  int status = manager_run(self->call, words, quiet);
  const char *path = find_lock(self), *after = contents_of(self->arena, path, LARGEST_LOCK);
  before = before && path && text_equal(found, path) ? before : "";
  if (after && !text_equal(before, after)) {
    write_lock(path, uv_lock_restore_cutoffs(self->arena, after, before));
    if (!manager_interruption()) { /* records the project's own cutoff, if that is new */
      (void)lock_offline(self, NULL);
    }
  }
  return status;
}

static bool update_lock(const struct uv *self, bool quiet) {
  struct strings words = resolving(self, WORDS("lock"));
  strings_extend(self->arena, &words, self->shared.items);
  add_options(self, &words, UPGRADES " --offline");
  return run_and_restore(self, words.items, quiet) == 0;
}

/* For a lock that cannot be checked offline: it is good if resolving leaves it as it was. Exits if not. */
static void require_current(const struct uv *self, const char *path) {
  const char *before = contents_of(self->arena, path, LARGEST_LOCK);
  bool resolved = before && update_lock(self, false);
  const char *updated = find_lock(self), *after = contents_of(self->arena, updated, LARGEST_LOCK);
  if (resolved && after && text_equal(before, after)) {
    return;
  }
  if (updated && !text_equal(updated, path)) { /* the one found belongs to a project further up */
    (void)unlink(updated);
  } else if (before && after && !text_equal(before, after)) {
    write_lock(path, before);
  }
  (void)fprintf(stderr,
                "flemma-sandbox: the lock file needs to be updated, which this command forbids. Run `uv lock`.\n");
  exit(1);
}

static const char *const *rest_of(const struct uv *self) {
  return self->call->arguments + self->start.count;
}

/* The call without the options that have been seen to, which uv would not take beside --frozen. */
static const char *const *frozen(const struct uv *self) {
  struct strings words = {0};
  strings_extend(self->arena, &words, self->start.items);
  strings_add(self->arena, &words, "--frozen");
  const char *const *word = rest_of(self), *program = arguments_operand(&self->arguments, 0);
  for (; *word && !(text_equal(self->command, "run") && *word == program); word++) {
    struct arguments read = read_words(self->arena, WORDS(*word), VALUED, false);
    const struct argument *last = read.options.count > 0 ? &read.options.items[read.options.count - 1] : NULL;
    bool dropped = arguments_find(&read, UPGRADES " --locked");
    list_each(option, &read.options) {
      if (dropped && !among(UPGRADES " --locked", option->name)) {
        add_option(self, &words, option);
      }
    }
    strings_add(self->arena, &words, dropped ? NULL : *word);
    if (last && !last->value.text && among(VALUED, last->name) && word[1]) {
      word++;
      strings_add(self->arena, &words, among(UPGRADES, last->name) ? NULL : *word);
    }
  }
  strings_extend(self->arena, &words, word);
  manager_set("UV_LOCKED", NULL);
  return words.items;
}

static const char *const *use_current_lock(const struct uv *self) {
  if (among(INSTALLS, self->command) || is_on(self, UPGRADES, NULL)) {
    if (text_equal(self->command, "lock")) {
      exit(0);
    }
    return frozen(self);
  }
  set_cutoff(self, false); /* nothing is left to resolve, and an export quotes its own arguments */
  return self->call->arguments;
}

const char *const *hold_uv_to_cooldown(const struct manager_call *call) {
  struct uv self = {call, call->arena};
  const char *given = getenv(UV_CUTOFF), *ours = getenv(UV_CUTOFF_OURS);
  read_call(&self);
  if ((given && !(ours && text_equal(given, ours))) || is_on(&self, "--exclude-newer", NULL)) {
    return call->arguments;
  }
  self.cutoff = text_copy(call->arena, cooldown_value(&self.search, call->days,
                                                      text_equal(self.command, "pip") ? MANAGER_UV_PIP : MANAGER_UV));
  manager_set(UV_CUTOFF_OURS, self.cutoff);
  set_cutoff(&self, true);
  if (!uses_lock(&self)) {
    return call->arguments;
  }
  bool edits = among(EDITS, self.command), locked = is_on(&self, "--locked --check", "UV_LOCKED");
  bool writes = !locked && !is_on(&self, "--dry-run --isolated", NULL);
  const char *lock = find_lock(&self);
  if (!edits || text_equal(self.command, "lock")) {
    if (lock && !is_on(&self, UPGRADES, NULL) && lock_offline(&self, "--locked")) {
      return use_current_lock(&self);
    }
    if (lock && locked && !manager_interruption()) {
      manager_set("UV_LOCKED", NULL);
      require_current(&self, lock);
      return use_current_lock(&self);
    }
    if (!edits && writes && !manager_interruption() && update_lock(&self, true)) {
      return use_current_lock(&self);
    }
  }
  /* Also where locking has failed, so that uv says why, or shows that it needs no lock. */
  struct strings words = resolving(&self, self.start.items);
  strings_extend(call->arena, &words, rest_of(&self));
  if (manager_interruption() || !writes) {
    return words.items;
  }
  exit(run_and_restore(&self, words.items, false));
}

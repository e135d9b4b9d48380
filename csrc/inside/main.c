#include "inside/feature.h"

#include "base/path.h"
#include "base/version.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/file.h"
#include "wire/frame.h"
#include "wire/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct inside_feature *const features[] = {
#define INSIDE(name) &name##_inside,
#include "features.def"
    NULL};

#define features_each(each) for (const struct inside_feature *const *each = features; *each; each++)

struct options enter_options;

static const struct enter_option own_options[] = {
    {"--refused", 1, &enter_options.refused},
    {"--outside-mounts", 1, &enter_options.outside_mounts},
    {"--prove", 0, &enter_options.prove},
    {"--clear", 0, &enter_options.clear},
    {"--unset", 1, &enter_options.unset},
    {"--set", 1, &enter_options.set},
    {"--pin", 1, &enter_options.pin},
    {"--default", 1, &enter_options.defaults},
    {"--extend", 3, &enter_options.extend},
    {"--first-on-path", 1, &enter_options.first_on_path},
    {"--create", 1, &enter_options.create},
    {"--link", 2, &enter_options.link},
    {"--directory", 1, &enter_options.directory},
    {"--terminal", 0, &enter_options.terminal},
    {"--file", 2, &enter_options.file},
    {"--limit", 2, &enter_options.limit},
    {"--no-abstract-sockets", 0, &enter_options.no_abstract_sockets},
    {"--limit-sockets", 0, &enter_options.limit_sockets},
    {"--mediate-sockets", 0, &enter_options.mediate_sockets},
    {"--socket", 1, &enter_options.socket},
    {"--no-keyrings", 0, &enter_options.no_keyrings},
    {"--landlock", 1, &enter_options.landlock},
    {"--allow", 2, &enter_options.allow},
    {"--deny", 1, &enter_options.deny},
    {"--closed", 1, &enter_options.closed},
    {"--read-only", 1, &enter_options.read_only},
    {"--open", 1, &enter_options.open},
    {"--masked", 1, &enter_options.masked},
    {"--mounted", 1, &enter_options.mounted},
    {"--rebound", 1, &enter_options.rebound},
    {"--outside-network", 1, &enter_options.outside_network},
    {"--limited", 1, &enter_options.limited},
    {"--hand-over", 0, &enter_options.hand_over},
    {"--serve", 0, &enter_options.serve},
    {"--umask", 1, &enter_options.umask},
    {"--background", 0, &enter_options.background},
    {"--follower", 0, &enter_options.follower},
    {"--descriptor", 1, &enter_options.descriptor},
    {"--close", 1, &enter_options.close},
    {"--ignore", 1, &enter_options.ignore},
    {"--block", 1, &enter_options.block},
    {"--rlimit", 3, &enter_options.rlimit},
    {"--nice", 1, &enter_options.nice},
    {"--logical", 1, &enter_options.logical},
    {"--underscore", 0, &enter_options.underscore},
    {"--shell-state", 1, &enter_options.shell_state},
    {"--read", 1, &enter_options.read},
    {"--write", 2, &enter_options.write},
    {"--list", 2, &enter_options.list},
    {0},
};

void refuse(const char *format, ...) {
  int error = errno;
  char message[2048];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "flemma-sandbox: %s%s%s\n", message, error ? ": " : "", error ? strerror(error) : "");
  _exit(EXIT_CANNOT_START);
}

static void out_of_memory(struct arena *arena) {
  (void)arena;
  errno = ENOMEM;
  refuse("cannot start");
}

static const struct enter_option *find_in(const struct enter_option *options, const char *name) {
  while (options && options->name && !text_equal(options->name, name)) {
    options++;
  }
  return options && options->name ? options : NULL;
}

static const struct enter_option *find_option(const char *name) {
  const struct enter_option *option = find_in(own_options, name);
  features_each(feature) {
    option = option ? option : find_in((*feature)->options, name);
  }
  if (!option) {
    refuse("enter does not know %s; rebuild with make and restart Neovim", name);
  }
  return option;
}

static void parse(struct arena *arena, const char *const *words) {
  errno = 0;
  for (; *words && !text_equal(*words, "--"); words++) {
    const struct enter_option *option = find_option(*words);
    for (int i = 0; i < option->arguments || i == 0; i++) {
      if (option->arguments > 0 && !*++words) {
        refuse("%s lacks an argument", option->name);
      }
      list_push(arena, option->values, *words);
    }
  }
  enter_options.command = *words ? words + 1 : words;
}

static void receive(struct arena *arena, enum frame_kind kind, int *fds, size_t count) {
  struct frame frame;
  errno = 0;
  if (!frame_receive(CONTROL_FD, &frame, fds, count)) {
    refuse("the supervisor is gone");
  }
  if (frame.kind != kind || (kind == FRAME_SETUP && frame.number != WIRE_VERSION)) {
    refuse("enter is of another version than the supervisor; rebuild with make and restart Neovim");
  }
  const char *bytes = frame_receive_rest(arena, CONTROL_FD, &frame);
  if (!bytes) {
    refuse("the supervisor is gone");
  }
  struct strings words = frame_words(arena, bytes, frame.size);
  parse(arena, words.items ? words.items : arena_new(arena, const char *));
}

static void hand_over(void) {
  static const char *const paths[READY_COUNT] = {[READY_MOUNTS] = "/proc/self/ns/mnt",
                                                 [READY_NETWORK] = "/proc/self/ns/net",
                                                 [READY_MOUNT_TABLE] = "/proc/self/mountinfo",
                                                 [READY_ROOT] = "/",
                                                 [READY_TERMINALS] = "/dev/pts"};
  int fds[READY_COUNT];
  size_t count = 0;
  while (count < READY_COUNT && (fds[count] = open(paths[count], O_RDONLY | O_CLOEXEC)) >= 0) {
    count++;
  }
  if (!frame_send(CONTROL_FD, (struct frame){FRAME_READY}, fds, count)) {
    refuse("the supervisor is gone");
  }
  while (count > 0) {
    close(fds[--count]);
  }
}

/* The supervisor sends the call only once it has done its part in our namespaces. */
static void receive_orders(struct arena *arena) {
  receive(arena, FRAME_SETUP, NULL, 0);
  if (enter_options.hand_over.count > 0) {
    hand_over();
  }
  receive(arena, FRAME_EXEC, NULL, 0);
}

/* The streams arrive in order at the lowest free numbers, so none is replaced before it has been moved. */
static void receive_call(struct arena *arena) {
  static const int places[DOOR_STREAM_COUNT] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, COMMAND_STDERR_FD,
                                                LIFELINE_FD};
  int streams[DOOR_STREAM_COUNT];
  receive(arena, FRAME_EXEC, streams, DOOR_STREAM_COUNT);
  for (size_t i = 0; i < DOOR_STREAM_COUNT; i++) {
    if ((i != DOOR_LIFELINE || streams[i] >= 0) && dup2(streams[i], places[i]) < 0) {
      refuse("cannot take the command's streams");
    }
  }
  descriptors_close_from(streams[DOOR_LIFELINE] < 0 ? LIFELINE_FD : LIFELINE_FD + 1);
}

void put_first_on_path(struct arena *arena, const char *directory) {
  const char *path = getenv("PATH");
  if (setenv("PATH", text_format(arena, "%s:%s", directory, path ? path : "/usr/bin:/bin"), 1) != 0) {
    refuse("cannot put %s on PATH", directory);
  }
}

static void extend_variable(struct arena *arena, const char *name, const char *before, const char *after) {
  const char *value = getenv(name);
  if (setenv(name, text_trimmed(arena, text_format(arena, "%s%s%s", before, value ? value : "", after)), 1) != 0) {
    refuse("cannot set %s", name);
  }
}

static void set_variables(struct arena *arena, const struct strings *variables) {
  list_each(variable, variables) {
    if (putenv(text_copy(arena, *variable)) != 0) {
      refuse("cannot set a variable");
    }
  }
}

static void arrange_variables(struct arena *arena, const struct options *options) {
  if (options->clear.count > 0) {
    environ = arena_new(arena, char *);
  }
  list_each(variable, &options->defaults) {
    size_t length = strcspn(*variable, "=");
    if (length > 0 && (*variable)[length] &&
        setenv(text_slice(arena, *variable, length), *variable + length + 1, 0) != 0) {
      refuse("cannot set a variable");
    }
  }
  set_variables(arena, &options->set);
  set_variables(arena, &options->pin);
  for (size_t i = 0; i < options->extend.count; i += 3) {
    extend_variable(arena, options->extend.items[i], options->extend.items[i + 1], options->extend.items[i + 2]);
  }
  list_each(name, &options->unset) {
    if (unsetenv(*name) != 0) {
      refuse("cannot remove %s", *name);
    }
  }
  list_each(directory, &options->first_on_path) {
    put_first_on_path(arena, *directory);
  }
  features_each(feature) {
    if ((*feature)->arrange) {
      (*feature)->arrange(arena);
    }
  }
}

/* Made from inside, so that a link planted on the way leads nowhere that a command could not go itself. */
static void arrange_files(struct arena *arena, const struct options *options) {
  list_each(directory, &options->create) {
    (void)directory_create(*directory, 0700); /* whatever needs it says so */
  }
  for (size_t i = 0; i < options->link.count; i += 2) {
    const char *target = options->link.items[i], *path = options->link.items[i + 1];
    char old[PATH_MAX] = "";
    if (readlink(path, old, sizeof old - 1) > 0 && !text_equal(old, target)) {
      (void)unlink(path); /* another launch may have been quicker */
    }
    if (*target &&
        (!directory_create(path_parent(arena, path), 0700) || (symlink(target, path) != 0 && errno != EEXIST))) {
      perror("flemma-sandbox: cannot link settings into this project's cache");
    }
  }
  for (size_t i = 0; i < options->file.count; i += 2) {
    const char *path = options->file.items[i], *contents = options->file.items[i + 1];
    if (!file_replace(arena, path, contents, strlen(contents))) {
      refuse("cannot seed %s", path);
    }
  }
}

static void arrange_surroundings(struct arena *arena, const struct options *options) {
  list_each(mask, &options->umask) {
    umask((mode_t)strtoul(*mask, NULL, 8));
  }
  arrange_variables(arena, options);
  arrange_files(arena, options);
  list_each(directory, &options->directory) {
    if (chdir(*directory) != 0 || setenv("PWD", *directory, 1) != 0) {
      refuse("cannot start in %s", *directory);
    }
  }
  list_each(directory, &options->shell_state) {
    prepare_shell(arena, *directory, options->command);
  }
}

static void confine(struct arena *arena, const struct options *options) {
  restrict_self(options);
  confirm_mounts(arena, options);
  confirm_confinement(options);
}

static void announce_start(void) {
  if (!frame_send(CONTROL_FD, (struct frame){FRAME_STARTED}, NULL, 0) || dup2(COMMAND_STDERR_FD, STDERR_FILENO) < 0) {
    refuse("the supervisor is gone");
  }
}

/* The kernel's own word for a directory, or for a script whose interpreter is missing, would mislead. */
static const char *why_not_executed(const char *name, int error) {
  struct stat info;
  if (!strchr(name, '/')) {
    return error == ENOENT ? "command not found" : strerror(error);
  }
  bool exists = stat(name, &info) == 0;
  return exists && error == ENOENT         ? "its interpreter was not found"
         : exists && S_ISDIR(info.st_mode) ? strerror(EISDIR)
                                           : strerror(error);
}

int report_failed_exec(struct arena *arena, const char *name) {
  int error = errno;
  (void)fprintf(stderr, "flemma-sandbox: %s: %s\n", text_inert(arena, name, strlen(name)),
                why_not_executed(name, error));
  return error == ENOENT ? EXIT_NOT_FOUND : EXIT_BLOCKED;
}

static int execute(struct arena *arena, const struct options *options) {
  if (options->prove.count > 0) {
    return puts("confined") < 0;
  }
  if (options->read.count > 0) {
    return serve_read(options->read.items[0]);
  }
  if (options->write.count > 0) {
    return serve_write(arena, options->write.items[0], options->write.items[1]);
  }
  if (options->list.count > 0) {
    return serve_list(arena, options->list.items[0], options->list.items[1]);
  }
  const char *const *command = options->command;
  features_each(feature) {
    command = (*feature)->start ? (*feature)->start(arena, command) : command;
  }
  const char *name = command[0] ? command[0] : "";
  execvp(name, (char *const *)command);
  return report_failed_exec(arena, name);
}

int main(int argc, char **argv) {
  static struct arena arena = {.exhausted = out_of_memory};
  const struct options *options = &enter_options;
  if (argc == 0) {
    return EXIT_CANNOT_START;
  }
  int taken = 1;
  features_each(feature) {
    taken += (*feature)->take_over ? (*feature)->take_over(&arena, argc, argv) : 0;
  }
  if (argc > 3 && text_equal(argv[1], "--join")) {
    join_namespace(argv[2], argv + 3);
  }
  if (argc == 2 && text_equal(argv[1], "--probe")) {
    return serve_probes();
  }
  bool supervised = argc == taken + 1 && text_equal(argv[taken], "--supervised");
  supervised ? receive_orders(&arena) : parse(&arena, (const char *const *)argv + taken);
  bool serves = supervised && options->serve.count > 0;
  if (options->mediate_sockets.count > 0) {
    mediator_prepare(options);
  }
  if (options->mediate_sockets.count > 0 && (serves || !supervised)) {
    monitor_begin_unsupervised();
  }
  if (serves) { /* All calls share one set of restrictions, so each can reach the sockets of the others. */
    confine(&arena, options);
    arrange_files(&arena, options);
    enter_options.file.count = 0;
    server_run();
    receive_call(&arena);
  }
  if (supervised) {
    inheritance_receive(&arena, options);
    monitor_begin(options);
  }
  if (!serves) {
    confine(&arena, options);
  }
  arrange_surroundings(&arena, options);
  inheritance_arrange(&arena, options);
  restrict_resources(options);
  if (supervised) {
    announce_start();
  }
  inheritance_complete(options);
  return execute(&arena, options);
}

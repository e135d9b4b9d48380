#include "inside/enter.h"

#include "base/path.h"
#include "base/version.h"
#include "feature/slurm/inside/inside.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/file.h"
#include "shell/mailers.h"
#include "wire/probe.h"
#include "wire/protocol.h"
#include "wire/shim_format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct option {
  const char *name;
  int arguments;
  size_t field;
} known_options[] = {
    {"--refused", 1, offsetof(struct options, refused)},
    {"--outside-mounts", 1, offsetof(struct options, outside_mounts)},
    {"--prove", 0, offsetof(struct options, prove)},
    {"--clear", 0, offsetof(struct options, clear)},
    {"--unset", 1, offsetof(struct options, unset)},
    {"--set", 1, offsetof(struct options, set)},
    {"--default", 1, offsetof(struct options, defaults)},
    {"--create", 1, offsetof(struct options, create)},
    {"--link", 2, offsetof(struct options, link)},
    {"--directory", 1, offsetof(struct options, directory)},
    {"--terminal", 0, offsetof(struct options, terminal)},
    {"--file", 2, offsetof(struct options, file)},
    {"--limit", 2, offsetof(struct options, limit)},
    {"--no-abstract-sockets", 0, offsetof(struct options, no_abstract_sockets)},
    {"--limit-sockets", 0, offsetof(struct options, limit_sockets)},
    {"--mediate-sockets", 0, offsetof(struct options, mediate_sockets)},
    {"--socket", 1, offsetof(struct options, socket)},
    {"--no-keyrings", 0, offsetof(struct options, no_keyrings)},
    {"--landlock", 1, offsetof(struct options, landlock)},
    {"--allow", 2, offsetof(struct options, allow)},
    {"--deny", 1, offsetof(struct options, deny)},
    {"--closed", 1, offsetof(struct options, closed)},
    {"--read-only", 1, offsetof(struct options, read_only)},
    {"--open", 1, offsetof(struct options, open)},
    {"--masked", 1, offsetof(struct options, masked)},
    {"--mounted", 1, offsetof(struct options, mounted)},
    {"--rebound", 1, offsetof(struct options, rebound)},
    {"--outside-network", 1, offsetof(struct options, outside_network)},
    {"--limited", 1, offsetof(struct options, limited)},
    {"--shims", 1, offsetof(struct options, shims)},
    {"--hand-over-network", 0, offsetof(struct options, hand_over_network)},
    {"--scheduled", 0, offsetof(struct options, scheduled)},
    {"--stream", 3, offsetof(struct options, stream)},
    {"--script", 1, offsetof(struct options, script)},
    {"--read", 1, offsetof(struct options, read)},
    {"--write", 2, offsetof(struct options, write)},
    {"--list", 2, offsetof(struct options, list)},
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

static struct options parse(struct arena *arena, const char *const *words) {
  struct options options = {0};
  errno = 0;
  for (; *words && !text_equal(*words, "--"); words++) {
    const struct option *option = known_options;
    while (!text_equal(option->name, *words)) {
      if (++option == known_options + COUNT_OF(known_options)) {
        refuse("enter does not know %s; rebuild with make and restart Neovim", *words);
      }
    }
    struct strings *field = (struct strings *)((char *)&options + option->field);
    for (int i = 0; i < option->arguments || i == 0; i++) {
      if (option->arguments > 0 && !*++words) {
        refuse("%s lacks an argument", option->name);
      }
      list_push(arena, field, *words);
    }
  }
  options.command = *words ? words + 1 : words;
  return options;
}

static void receive(void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = descriptor_read(CONTROL_FD, (char *)bytes + done, size - done);
    if (count <= 0) {
      refuse("the supervisor is gone");
    }
    done += (size_t)count;
  }
}

static const char *const *receive_words(struct arena *arena) {
  uint32_t size = 0;
  receive(&size, sizeof size);
  char *bytes = arena_alloc(arena, (size_t)size + 1);
  receive(bytes, size);
  struct strings words = {0};
  for (const char *word = bytes; word < bytes + size; word += strlen(word) + 1) {
    list_push(arena, &words, word);
  }
  return words.items ? words.items : arena_new(arena, const char *);
}

static void arrange_surroundings(struct arena *arena, const struct options *options) {
  if (options->clear.count > 0) {
    environ = arena_new(arena, char *);
  }
  list_each(variable, &options->defaults) {
    size_t length = strcspn(*variable, "=");
    if ((*variable)[length] && setenv(text_slice(arena, *variable, length), *variable + length + 1, 0) != 0) {
      refuse("cannot set a variable");
    }
  }
  list_each(variable, &options->set) {
    if (putenv(text_copy(arena, *variable)) != 0) {
      refuse("cannot set a variable");
    }
  }
  list_each(name, &options->unset) {
    if (unsetenv(*name) != 0) {
      refuse("cannot remove %s", *name);
    }
  }
  list_each(directory, &options->shims) {
    put_shims_first(arena, *directory);
  }
  /* Made from inside, so that a link planted on the way leads nowhere that a command could not go itself. */
  list_each(directory, &options->create) {
    (void)directory_create(*directory, 0700); /* whatever needs it says so */
  }
  for (size_t i = 0; i < options->link.count; i += 2) {
    const char *target = options->link.items[i], *path = options->link.items[i + 1];
    if (!directory_create(path_parent(arena, path), 0700) || (symlink(target, path) != 0 && errno != EEXIST)) {
      perror("flemma-sandbox: cannot link settings into this project's cache");
    }
  }
  for (size_t i = 0; i < options->file.count; i += 2) {
    const char *path = options->file.items[i], *contents = options->file.items[i + 1];
    if (!file_replace(arena, path, contents, strlen(contents))) {
      refuse("cannot seed %s", path);
    }
  }
  list_each(directory, &options->directory) {
    if (chdir(*directory) != 0 || setenv("PWD", *directory, 1) != 0) {
      refuse("cannot start in %s", *directory);
    }
  }
}

static void detach(const struct options *options) {
  if (setsid() < 0 || (options->terminal.count > 0 && ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0)) {
    refuse("cannot start a session");
  }
}

static void announce_start(void) {
  struct report started = {.kind = REPORT_STARTED};
  if (!descriptor_write(CONTROL_FD, &started, sizeof started) || dup2(COMMAND_STDERR_FD, STDERR_FILENO) < 0) {
    refuse("the supervisor is gone");
  }
}

int report_failed_exec(struct arena *arena, const char *name) {
  int error = errno;
  (void)fprintf(stderr, "flemma-sandbox: %s: %s\n", text_inert(arena, name, strlen(name)),
                error == ENOENT ? "command not found" : strerror(error));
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
  const char *const *command = options->scheduled.count > 0 ? task_prepare(arena, options) : options->command;
  const char *name = command[0] ? command[0] : "";
  execvp(name, (char *const *)command);
  return report_failed_exec(arena, name);
}

int main(int argc, char **argv) {
  static struct arena arena = {.exhausted = out_of_memory};
  if (argc > 0 && text_equal(path_name(argv[0]), SHIM_PROGRAM)) {
    return serve_as_shim(&arena, (const char *const *)argv);
  }
  if (argc > 0 && is_mailer(path_name(argv[0]))) {
    return refuse_mail();
  }
  if (argc == 5 && text_equal(argv[1], "--connect")) {
    return connect_through_proxy(&arena, argv[2], argv[3], argv[4]);
  }
  if (argc > 0 && stand_in_is_meant(argv[0])) {
    return stand_in_run(&arena, argv);
  }
  if (argc > 2 && text_equal(argv[1], "--shield")) {
    task_shield(argv + 2);
  }
  if (argc > 3 && text_equal(argv[1], "--join")) {
    join_namespace(argv[2], argv + 3);
  }
  if (argc == 2 && text_equal(argv[1], "--probe")) {
    return serve_probes();
  }
  if (argc > 3 && text_equal(argv[1], "--carry")) {
    return carry(&arena, argv[2], (const char *const *)argv + 3);
  }
  if (argc == 6 && text_equal(argv[1], "--inventory")) {
    return serve_inventory(&arena, (const char *const *)argv + 2);
  }
  if (argc > 2 && text_equal(argv[1], "--remove-links")) {
    return remove_links((const char *const *)argv + 2);
  }
  bool tunnelled = argc == 4 && text_equal(argv[1], "--tunnel");
  if (tunnelled) {
    tunnel_begin(argv[2], argv[3]);
  }
  bool supervised = tunnelled || (argc == 2 && text_equal(argv[1], "--supervised"));
  struct options options = parse(&arena, supervised ? receive_words(&arena) : (const char *const *)argv + (argc > 0));
  if (options.hand_over_network.count > 0) {
    hand_over_network();
  }
  if (options.mediate_sockets.count > 0) {
    mediator_prepare(&options);
  }
  if (supervised) {
    monitor_begin(tunnelled);
    detach(&options);
  } else if (options.mediate_sockets.count > 0) {
    monitor_begin_unsupervised();
  }
  restrict_self(&options);
  confirm_mounts(&arena, &options);
  confirm_confinement(&options);
  arrange_surroundings(&arena, &options);
  restrict_resources(&options);
  if (supervised) {
    announce_start();
  }
  descriptors_close_from(STDERR_FILENO + 1);
  return execute(&arena, &options);
}

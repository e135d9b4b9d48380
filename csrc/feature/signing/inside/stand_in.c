/* What git runs in place of gpg, gpgsm and ssh-keygen. It has the user's key sign outside. All else, such as verifying
 * or signing with a test's own key, is left to the real program. It decides nothing: a command could do without it. */
#include "inside/feature.h"

#include "base/path.h"
#include "feature/signing/inside/protocol.h"
#include "os/environ.h"
#include "os/file.h"
#include "os/process.h"
#include "os/socket.h"
#include "wire/frame.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { GIT_MS = 30000 };

static const char env[] = "/usr/bin/env";

/* The program that git would have run without us. */
static const char *real_program(struct arena *arena, const struct format *format) {
  struct buffer output = {.arena = arena}, errors = {.arena = arena};
  const char *program = format->program;
  struct child git = {WORDS(env, "git", "config", "-z", "--type=path", "--get-regexp", "^gpg\\.(.*\\.)?program$"),
                      (const char *const *)environ};
  (void)process_run(git, GIT_MS, &output, &errors, &(struct failure){0}); /* it fails where there is none */
  struct strings settings = frame_words(arena, buffer_text(&output), output.length);
  list_each(setting, &settings) {
    const char *end = strchr(*setting, '\n');
    if (end && format_has_setting(format, text_slice(arena, *setting, (size_t)(end - *setting))) &&
        !text_after(path_name(end + 1), STAND_IN_PREFIX)) {
      program = end + 1;
    }
  }
  return program;
}

/* Before version 2.42 or so, git keeps what gpg says to itself. So this goes to git's own stderr where it can. */
static int give_up(struct arena *arena, const struct format *format, const char *problem) {
  const char *line = text_format(arena, "flemma-sandbox: %s\n", problem);
  const char *info = file_text(arena, text_format(arena, "/proc/%d/fdinfo/2", (int)getppid()), LARGEST_FIELD, "");
  const char *flags = strstr(info, "flags:");
  cleanup_fd int theirs =
      format == &formats[FORMAT_SSH] || !flags
          ? -1
          : open(text_format(arena, "/proc/%d/fd/2", (int)getppid()), O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK);
  struct stat file;
  bool usable = theirs >= 0 && fstat(theirs, &file) == 0 &&
                (!S_ISREG(file.st_mode) || strtoul(flags + strlen("flags:"), NULL, 8) & O_APPEND);
  (void)descriptor_write(usable ? theirs : STDERR_FILENO, line, strlen(line)); /* git says that it failed */
  return EXIT_FAILURE;
}

/* The key, if git asks for a signature. For ssh the last word is then the file to sign. */
static const char *key_asked_for(const struct format *format, int argc, char **argv) {
  const char *const *start =
      format == &formats[FORMAT_SSH] ? WORDS("-Y", "sign", "-n", "git", "-f") : WORDS("--status-fd=2", "-bsau");
  int at = 1;
  words_each(word, start) {
    if (at == argc || !text_equal(argv[at++], *word)) {
      return NULL;
    }
  }
  return argv[at];
}

static struct message ask(struct arena *arena, const char *const *words, const struct buffer *object) {
  const char *path = getenv(SIGNER_VARIABLE);
  struct buffer body = {.arena = arena};
  if (object->length > LARGEST_OBJECT) {
    return message_of(OBJECT_DECLINED, "a commit or a tag of more than 4 MiB is not signed");
  }
  words_each(word, words) {
    buffer_append(&body, *word, strlen(*word) + 1);
  }
  buffer_append(&body, buffer_text(object), object->length + 1);
  cleanup_fd int signer = path ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
  struct message answer = {0};
  if (signer >= 0 && socket_reach(arena, signer, path, false)) {
    answer = message_exchange(arena, signer, (struct message){OBJECT_SIGN, {body.bytes, body.length}});
  }
  return answer.type >= OBJECT_SIGNED
             ? answer
             : message_of(OBJECT_DECLINED, "the sandbox's signer, which $" SIGNER_VARIABLE " names, does not answer");
}

static bool deliver(struct arena *arena, const char *file, struct bytes answer) {
  size_t length = strlen(answer.at);
  const char *errors = length < answer.size ? answer.at + length + 1 : "";
  return (file ? file_publish(arena, text_format(arena, "%s.sig", file), answer.at, length, 0600)
               : descriptor_write(STDOUT_FILENO, answer.at, length)) &&
         descriptor_write(STDERR_FILENO, errors, strlen(errors));
}

/* access() knows nothing of Landlock. */
static bool can_open(const char *path) {
  cleanup_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return fd >= 0;
}

static bool gnupg_keys_are_hidden(struct arena *arena) {
  const char *named = getenv("GNUPGHOME"), *home = getenv("HOME");
  const char *directory = named && *named ? named : path_join(arena, home ? home : "/", ".gnupg");
  return !can_open(path_join(arena, directory, "private-keys-v1.d"));
}

/* The real program would only complain of a hidden file, and the note on that would advise showing a private key. */
static bool key_is_hidden(struct arena *arena, const struct format *format, const char *key) {
  return format == &formats[FORMAT_SSH] ? !can_open(key) && !can_open(text_format(arena, "%s.pub", key))
                                        : gnupg_keys_are_hidden(arena);
}

static int run_inside(const struct strings *command, const struct buffer *input) {
  struct process process;
  struct child child = {command->items, (const char *const *)environ,
                        DESCRIPTORS(PIPE_TO_CHILD, STDOUT_FILENO, STDERR_FILENO), CHILD_DEFAULT_SIGNALS};
  if (!process_start(&process, child)) {
    return -1;
  }
  (void)(!input || descriptor_write(process.ends[STDIN_FILENO], buffer_text(input), input->length)); /* or it failed */
  return process_end(&process, WAIT_FOREVER);
}

static int stand_in(struct arena *arena, const struct format *format, int argc, char **argv) {
  const char *program = real_program(arena, format), *key = key_asked_for(format, argc, argv);
  bool is_ssh = format == &formats[FORMAT_SSH];
  struct strings command = {0};
  strings_add(arena, &command, env, "--", program);
  if (format == &formats[FORMAT_OPENPGP] && text_fits_any(path_name(program), WORDS("gpg", "gpg2"), 0) &&
      gnupg_keys_are_hidden(arena)) { /* the user's public keyring is shown, read-only */
    strings_add(arena, &command, "--lock-never", "--no-permission-warning", "--no-auto-check-trustdb");
  }
  strings_extend(arena, &command, (const char *const *)argv + 1);
  if (!key) {
    /* A program such as 1Password's may be out of sight, and hands all but signing to ssh-keygen anyway. */
    command.items[2] = *program == '/' && access(program, X_OK) != 0 ? format->program : program;
    execv(env, (char *const *)command.items);
    return give_up(arena, format, text_format(arena, "cannot run %s: %s", env, strerror(errno)));
  }
  struct buffer object = {.arena = arena};
  const char *file = is_ssh ? argv[argc - 1] : NULL;
  if (!(file ? file_read(file, SIZE_MAX / 2, &object) : file_read_from(STDIN_FILENO, SIZE_MAX / 2, &object))) {
    return give_up(arena, format, text_format(arena, "cannot read what git wants signed: %s", strerror(errno)));
  }
  (void)signal(SIGPIPE, SIG_IGN);
  const char *public = is_ssh ? public_key_in(arena, file_text(arena, key, LARGEST_FIELD, "")) : NULL;
  struct message answer = ask(arena, WORDS(format->name, program, key, public ? public : ""), &object);
  if (answer.type == OBJECT_SIGNED) {
    return deliver(arena, file, answer.body)
               ? EXIT_SUCCESS
               : give_up(arena, format, text_format(arena, "cannot hand git the signature: %s", strerror(errno)));
  }
  bool hopeless = text_equal(program, format->program) && key_is_hidden(arena, format, key);
  if (answer.type == OBJECT_DECLINED && !hopeless && run_inside(&command, file ? NULL : &object) == 0) {
    return EXIT_SUCCESS;
  }
  return give_up(arena, format,
                 text_format(arena, "nothing was signed: %s. With --no-gpg-sign, git commits without a signature.",
                             answer.body.at));
}

static int take_over(struct arena *arena, int argc, char **argv) {
  const struct format *format = format_named(text_after(path_name(argv[0]), STAND_IN_PREFIX));
  if (format) {
    exit(stand_in(arena, format, argc, argv));
  }
  return 0;
}

const struct inside_feature signing_inside = {.take_over = take_over};

#include "wire/git_flags.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/process.h"
#include "wire/frame.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { GIT_MS = 30000, LARGEST_OUTPUT = 256 << 20, MOST_NAMED = 64, NAMES_AT_ONCE = 512, TRIES = 40, PAUSE_MS = 50 };

static bool run(const struct git_runner *git, const char *const *arguments, struct buffer *output,
                struct buffer *errors) {
  struct strings argv = {0};
  strings_extend(git->arena, &argv, git->start.items);
  strings_extend(git->arena, &argv, arguments);
  struct child child = {argv.items, git->environment.items, .largest_output = LARGEST_OUTPUT};
  return process_run(child, GIT_MS, output, errors, &(struct failure){0}) == 0;
}

struct strings git_ask(const struct git_runner *git, const char *const *arguments) {
  struct buffer output = {.arena = git->arena}, errors = output;
  struct strings words = {0};
  bool ran = run(git, arguments, &output, &errors);
  for (size_t at = 0; ran && at < output.length; at += strlen(output.bytes + at) + 1) {
    list_push(git->arena, &words, output.bytes + at);
  }
  return words;
}

static bool is_among(const struct strings *names, const char *entry) {
  list_each(name, names) {
    if (**name == *entry && path_contains(*name, entry)) {
      return true;
    }
  }
  return false;
}

struct strings git_list(const struct git_runner *git, const struct strings *names) {
  struct strings arguments = {0}, entries = {0};
  strings_add(git->arena, &arguments, "ls-files", "-v", "-z", "--full-name", "--",
              names->count > MOST_NAMED ? ":/" : NULL);
  for (size_t i = 0; names->count <= MOST_NAMED && i < names->count; i++) {
    list_push(git->arena, &arguments, text_format(git->arena, ":(top,literal)%s", names->items[i]));
  }
  struct strings all = names->count > 0 ? git_ask(git, arguments.items) : (struct strings){0};
  list_each(entry, &all) {
    if (strlen(*entry) > 2 && is_among(names, *entry + 2)) {
      list_push(git->arena, &entries, *entry);
    }
  }
  return entries;
}

struct strings git_flags_missing(const struct git_runner *git, const struct strings *names, char flag) {
  struct strings entries = git_list(git, names), flags = {0};
  list_each(entry, &entries) {
    if (strchr(flag == 'S' ? "Hh" : "H", **entry)) {
      list_push(git->arena, &flags, text_format(git->arena, "%c%s", flag, *entry + 2));
    }
  }
  return flags;
}

/* Another git may have the index locked for a moment. */
static bool update(const struct git_runner *git, const char *const *arguments) {
  for (int tries = 0; tries < TRIES; tries++) {
    struct buffer output = {.arena = git->arena}, errors = output;
    if (run(git, arguments, &output, &errors)) {
      return true;
    }
    if (!strstr(buffer_text(&errors), "index.lock")) {
      break;
    }
    (void)poll(NULL, 0, PAUSE_MS);
  }
  return false;
}

bool git_flags_change(const struct git_runner *git, const struct strings *flags, bool on) {
  bool done = true;
  for (const char *const *option = WORDS("Sskip-worktree", "Aassume-unchanged"); *option; option++) {
    for (size_t next = 0; next < flags->count;) {
      struct strings arguments = {0};
      strings_add(git->arena, &arguments, "update-index",
                  text_format(git->arena, "--%s%s", on ? "" : "no-", *option + 1), "--");
      size_t fixed = arguments.count;
      for (; next < flags->count && arguments.count < NAMES_AT_ONCE; next++) {
        strings_add(git->arena, &arguments, *flags->items[next] == **option ? flags->items[next] + 1 : NULL);
      }
      done &= arguments.count == fixed || update(git, arguments.items);
    }
  }
  return done;
}

/* Not for ever, since a command can hold the lock. */
static int lock_directory(const char *directory) {
  int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  for (int waited = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0; waited += 2) {
    waited < 2 * TRIES *PAUSE_MS ? (void)poll(NULL, 0, 2) : descriptor_close(&fd);
  }
  return fd;
}

int git_flags_hold(const struct git_runner *git, const char *directory, const struct strings *names, char flag) {
  cleanup_fd int lock = lock_directory(directory);
  int journal =
      lock < 0 ? -1 : openat(lock, GIT_FLAGS_JOURNAL, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (journal < 0 || flock(journal, LOCK_SH | LOCK_NB) != 0) {
    descriptor_close(&journal);
    return -1;
  }
  struct strings flags = git_flags_missing(git, names, flag);
  struct buffer words = {.arena = git->arena};
  list_each(word, &flags) {
    buffer_append(&words, *word, strlen(*word) + 1);
  }
  if (flags.count > 0 && descriptor_write(journal, words.bytes, words.length)) {
    (void)git_flags_change(git, &flags, true); /* without them git fails, and says on which file */
  }
  return journal;
}

bool git_flags_release(const struct git_runner *git, const char *directory) {
  cleanup_fd int lock = lock_directory(directory);
  cleanup_fd int journal = file_open_regular(path_join(git->arena, directory, GIT_FLAGS_JOURNAL), O_RDWR | O_NOFOLLOW);
  if (journal < 0 || flock(journal, LOCK_EX | LOCK_NB) != 0) {
    return true;
  }
  struct buffer text = {.arena = git->arena};
  if (lock < 0 || !file_read_from(journal, LARGEST_OUTPUT, &text)) {
    return false;
  }
  struct strings words = frame_words(git->arena, text.bytes, text.length), names = {0}, flags = {0};
  list_each(word, &words) {
    strings_add(git->arena, &names, **word && (*word)[1] ? *word + 1 : NULL);
  }
  /* git refuses the whole list for one name that has left the index, or is in conflict. */
  struct strings entries = git_list(git, &names);
  list_each(entry, &entries) {
    for (const char *letter = "SA"; *letter && !strchr("Mm", **entry); letter++) {
      const char *flag = text_format(git->arena, "%c%s", *letter, *entry + 2);
      strings_add(git->arena, &flags, strings_contain(&words, flag) ? flag : NULL);
    }
  }
  bool answers = entries.count > 0 || names.count == 0 || git_ask(git, WORDS("rev-parse", "--git-dir")).count > 0;
  return answers && git_flags_change(git, &flags, false) && unlinkat(lock, GIT_FLAGS_JOURNAL, 0) == 0;
}

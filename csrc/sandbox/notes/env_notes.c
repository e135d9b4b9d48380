#include "sandbox/notes/env_notes.h"

#include "base/path.h"
#include "os/file.h"
#include "request/grants.h"
#include "rules/env_files.h"
#include "sandbox/notes/mentions.h"

#include <fnmatch.h>

enum { MOST_FILES = 8, MOST_NEEDLES = 48, LARGEST_FILE = 64 << 10, LONGEST_NAME = 64 };

/* Its own name and its variables'. One that is a single word, such as PORT, turns up in any output. */
static struct strings words_of(struct arena *arena, const char *path) {
  struct strings words = {0}, lines = text_split(arena, file_text(arena, path, LARGEST_FILE, ""), '\n');
  list_push(arena, &words, path_name(path));
  list_each(line, &lines) {
    const char *start = *line + strspn(*line, " \t\xef\xbb\xbf");
    start = text_after(start, "export ") ? text_after(start, "export ") : start;
    const char *name = text_slice(arena, start, strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"));
    const char *rest = start + strlen(name);
    bool is_name = rest[strspn(rest, " \t")] == '=' && strchr(name, '_') && strlen(name) <= LONGEST_NAME;
    strings_add(arena, &words, is_name && !text_ends_with(name, "_ENV") ? name : NULL);
  }
  return words;
}

static struct strings first_files(const struct plan *plan) {
  struct strings files = hidden_env_files(plan);
  files.count = files.count < MOST_FILES ? files.count : MOST_FILES;
  return files;
}

void env_notes_prepare(const struct plan *plan, struct scanner *scanner) {
  struct strings files = first_files(plan), all = {0};
  list_each(file, &files) {
    struct strings words = words_of(plan->arena, *file);
    for (size_t i = 0; i < words.count && all.count < MOST_NEEDLES; i++) {
      strings_add_once(plan->arena, &all, words.items[i]);
    }
  }
  list_each(word, &all) { /* a file's name as an error has it, and not as in process.env or a listing */
    words_each(lead, strchr(*word, '.') ? WORDS(" ", "/") : WORDS("")) {
      list_push(plan->arena, &scanner->needles,
                (struct needle){SYMPTOM_ENV_FILE, text_format(plan->arena, "%s%s", *lead, *word)});
    }
  }
}

static bool complains_of(struct arena *arena, const char *line, const char *word) {
  static const char *const complaints[] = {"*not*", "*no such*", "*missing*", "*fail*", "*error*", NULL};
  const char *longer = text_format(arena, "*%s[.-][a-z]*", word); /* such as .env.example */
  return has_word(line, word) &&
         (!strchr(word, '.') || (text_fits_any(line, complaints, FNM_CASEFOLD) && fnmatch(longer, line, 0) != 0));
}

const char *env_file_missed(const struct plan *plan, const struct scanner *scanner) {
  struct strings files = scanner->counts[SYMPTOM_ENV_FILE] > 0 ? first_files(plan) : (struct strings){0};
  list_each(file, &files) {
    struct strings words = words_of(plan->arena, *file);
    list_each(word, &words) {
      for (size_t i = 0; i < scanner->counts[SYMPTOM_ENV_FILE]; i++) {
        if (complains_of(plan->arena, scanner->suspects[SYMPTOM_ENV_FILE][i].line, *word)) {
          return *file;
        }
      }
    }
  }
  return NULL;
}

const char *advice_on_env_file(const struct plan *plan, const char *path) {
  struct host *host = plan->host;
  struct arena *arena = plan->arena;
  const char *command = host_is_chat(host)
                            ? text_format(arena, "%s --always %s", host_command(host, "allow"), path)
                            : text_format(arena, "flemma-sandbox allow --always %s in another terminal, in %s",
                                          text_quoted(arena, path), plan->workspace->path);
  return text_format(arena,
                     "That file is the user's own and is still there, but programs get no variable from it. Do not "
                     "replace it or work around the sandbox. If it is needed, the user can %s%s.",
                     grants_lock(host, plan->policy) ? "add it to policy.ro_paths" : "open it with ",
                     grants_lock(host, plan->policy) ? "" : command);
}

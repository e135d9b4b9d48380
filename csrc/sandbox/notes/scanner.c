#include "sandbox/notes/scanner.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

/* English needles lack their first letter, which Go, Node and zsh put in lower case. */
static const struct {
  enum symptom symptom;
  int error; /* 0 when libc has no translation */
  const char *english;
} known[] = {
    {SYMPTOM_READ_ONLY, EROFS, "ead-only file system"},
    {SYMPTOM_BUSY, EBUSY, "esource busy"},
    {SYMPTOM_DENIED, EACCES, "ermission denied"},
    {SYMPTOM_DENIED, EPERM, "peration not permitted"},
    {SYMPTOM_DENIED, 0, "can only add regular files"}, /* git, about a mask */
    {SYMPTOM_DENIED, 0, "unsupported file type"},
    {SYMPTOM_DENIED, 0, "connect EACCES"},
    {SYMPTOM_MISSING, ENOENT, "o such file"},
    {SYMPTOM_MISSING, 0, "irectory nonexistent"}, /* dash, about a redirection */
    {SYMPTOM_NO_LISTENER, ECONNREFUSED, "onnection refused"},
    {SYMPTOM_NO_NETWORK, ENETUNREACH, "etwork is unreachable"},
    {SYMPTOM_NO_NETWORK, 0, "ould not resolve"},
    {SYMPTOM_NO_NETWORK, 0, "failure in name resolution"},
    {SYMPTOM_NO_NETWORK, 0, "ailed to connect to"},
    {SYMPTOM_NO_NETWORK, 0, "EAI_AGAIN"},
    {SYMPTOM_NO_NETWORK, 0, "ENOTFOUND"},
    {SYMPTOM_NO_NETWORK, 0, "UnknownHostException"},
    {SYMPTOM_NO_NETWORK, 0, "ame or service not known"},
    {SYMPTOM_NO_NETWORK, 0, "ENETUNREACH"},
    {SYMPTOM_NO_LISTENER, 0, "ECONNREFUSED"},
    {SYMPTOM_NO_PROCESS, ESRCH, "o such process"},
    {SYMPTOM_NO_AGENT, 0, "authentication agent"},
    {SYMPTOM_NO_AGENT, 0, "connecting to agent"},
    {SYMPTOM_NO_AGENT, 0, "get agent socket"},
    {SYMPTOM_NO_AGENT, 0, "o private key found for"},
    {SYMPTOM_NO_SSH_LOGIN, 0, "denied (publickey"},
    {SYMPTOM_NO_SSH_LOGIN, 0, "ost key verification failed"},
};

static const char *const locale_variables[] = {"LC_ALL", "LC_MESSAGES", "LANG"};

static void learn_language(struct scanner *scanner, struct arena *arena, const char *name) {
#ifdef __GLIBC__
  bool english = text_equal(name, "C") || text_after(name, "C.") || (text_after(name, "en") && !getenv("LANGUAGE"));
  locale_t locale = english || strchr(name, '/') ? NULL : newlocale(LC_MESSAGES_MASK | LC_CTYPE_MASK, name, NULL);
  for (size_t i = 0; locale && i < COUNT_OF(known); i++) {
    const char *text = known[i].error ? strerror_l(known[i].error, locale) : NULL;
    if (text && !strstr(text, known[i].english)) {
      list_push(arena, &scanner->needles, (struct needle){known[i].symptom, text_copy(arena, text)});
    }
  }
  if (locale) {
    freelocale(locale);
  }
#else
  (void)scanner, (void)arena, (void)name;
#endif
}

void scanner_init(struct scanner *scanner, struct arena *arena, const struct strings *words) {
  struct strings languages = {0};
  scanner->tap = -1;
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    list_push(arena, &scanner->needles, (struct needle){known[i].symptom, known[i].english});
  }
  for (size_t i = 0; i < COUNT_OF(locale_variables); i++) {
    const char *inherited = getenv(locale_variables[i]), *assignment = text_format(arena, "%s=", locale_variables[i]);
    if (inherited && *inherited) {
      strings_add_once(arena, &languages, inherited);
    }
    list_each(word, words) {
      const char *at = strstr(*word, assignment);
      if (at) {
        at += strlen(assignment);
        at += strspn(at, "\"'");
        strings_add_once(arena, &languages, text_slice(arena, at, strcspn(at, " \t\n;\"'")));
      }
    }
  }
  list_each(language, &languages) {
    learn_language(scanner, arena, *language);
  }
}

static bool ends_line(char byte) {
  return byte == '\n' || byte == '\r' || byte == '\0';
}

/* Agents and compilers put errors in colour, whose codes would pass for part of a path. Returns the length. */
static size_t copy_uncoloured(char *to, const char *from, const char *end) {
  size_t length = 0;
  while (from < end) {
    const char *code = end - from > 2 && from[0] == '\033' && from[1] == '[' ? from + 2 : end;
    while (code < end && (isdigit((unsigned char)*code) || *code == ';' || *code == ':')) {
      code++;
    }
    if (code < end && (*code == 'm' || *code == 'K')) {
      from = code + 1;
    } else {
      to[length++] = *from++;
    }
  }
  return length;
}

/* Returns the end of the line, and stops the tapping if the pipe is full. */
static const char *keep_line(struct scanner *scanner, enum symptom symptom, const char *hit, const char *limit,
                             bool *tapping) {
  const char *start = hit, *end = hit;
  while (start > scanner->pending && !ends_line(start[-1]) && hit - start < SUSPECT_SIZE * 3 / 4) {
    start--;
  }
  while (end < limit && !ends_line(*end) && end - start < SUSPECT_SIZE - 1) {
    end++;
  }
  struct sighting sighting = {symptom};
  struct suspect *kept = scanner->suspects[symptom];
  size_t *count = &scanner->counts[symptom];
  sighting.suspect.message = copy_uncoloured(sighting.suspect.line, start, hit);
  (void)copy_uncoloured(sighting.suspect.line + sighting.suspect.message, hit, end);
  /* Chromium reports at every start that there is no D-Bus, and works without. */
  if (strstr(sighting.suspect.line, "ailed to connect to the bus")) {
    return end > hit ? end : hit + 1;
  }
  if (*count < SUSPECTS_PER_SYMPTOM && (*count == 0 || !text_equal(kept[*count - 1].line, sighting.suspect.line))) {
    kept[(*count)++] = sighting.suspect;
  }
  *tapping = *tapping && write(scanner->tap, &sighting, sizeof sighting) > 0;
  return end > hit ? end : hit + 1;
}

void scanner_feed(struct scanner *scanner, const char *bytes, size_t length) {
  memcpy(scanner->pending + scanner->pending_length, bytes, length);
  const char *end = scanner->pending + scanner->pending_length + length, *limit = end;
  /* The last line is held back until it is whole, unless it is too long to be an error. */
  while (length > 0 && limit > scanner->pending && !ends_line(limit[-1]) && end - limit < SUSPECT_SIZE) {
    limit--;
  }
  list_each(needle, &scanner->needles) {
    const char *at = scanner->pending;
    bool tapping = scanner->tap >= 0 && needle->symptom <= SYMPTOM_MISSING;
    while (at < limit && (tapping || scanner->counts[needle->symptom] < SUSPECTS_PER_SYMPTOM) &&
           (at = memmem(at, (size_t)(limit - at), needle->text, strlen(needle->text)))) {
      at = keep_line(scanner, needle->symptom, at, limit, &tapping);
    }
  }
  scanner->pending_length = (size_t)(end - limit);
  memmove(scanner->pending, limit, scanner->pending_length);
}

#include "host/credential_key.h"

#include "base/digest.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "os/process.h"
#include "policy/credential.h"
#include "policy/placeholder.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

enum { KEY_BYTES = 32, KEY_DIGITS = 2 * KEY_BYTES, PLACEHOLDER_DIGITS = 32, SEAL_MS = 10000 };

/* Of two that make it at once, the first wins. It is on the disk before any login depends on it. */
static bool make_key(struct arena *arena, const char *path) {
  unsigned char bytes[KEY_BYTES];
  struct buffer digits = {.arena = arena};
  if (getentropy(bytes, sizeof bytes) != 0) {
    return false;
  }
  for (size_t i = 0; i < sizeof bytes; i++) {
    buffer_add(&digits, text_format(arena, "%02x", bytes[i]));
  }
  const char *draft = text_format(arena, "%s.%d", path, (int)getpid());
  cleanup_fd int fd = file_replace(arena, draft, digits.bytes, digits.length) ? file_open_regular(draft, 0) : -1;
  bool made = fd >= 0 && fsync(fd) == 0 && (link(draft, path) == 0 || errno == EEXIST);
  int error = errno;
  (void)unlink(draft); /* one that is left is only litter */
  errno = error;
  return made;
}

static const char *derive(struct host *host, const char *purpose, const char *name, size_t digits,
                          struct failure *why) {
  const char *path = host_own(host, BASE_STATE, "conversations/credentials-v1.key");
  struct buffer key = {.arena = host->arena};
  if (!file_read(path, LONGEST_SECRET, &key) &&
      (errno != ENOENT || !make_key(host->arena, path) || !file_read(path, LONGEST_SECRET, &key))) {
    fail_errno(why, "cannot read or make %s, which keeps credentials out of the sandbox", path);
    return NULL;
  }
  if (strspn(buffer_text(&key), "0123456789abcdef") != KEY_DIGITS) {
    fail(why, "%s is damaged; restore it, or remove it and have your agents log in again", path);
    return NULL;
  }
  return digest(host->arena, text_format(host->arena, "%s %s %.*s", purpose, name, KEY_DIGITS, key.bytes), digits);
}

const char *credential_placeholder(struct host *host, const char *name, const char *value, struct failure *why) {
  const char *digits = derive(host, "placeholder", name, PLACEHOLDER_DIGITS, why);
  return digits ? text_format(host->arena, "%.*s" PLACEHOLDER_MARK "%s", (int)token_public_length(value), value, digits)
                : NULL;
}

const char *credential_sealing_key(struct host *host, const char *name, struct failure *why) {
  return derive(host, "seal", name, KEY_DIGITS, why);
}

/* Only the proxy's program has the library for it. */
static const char *convert(struct host *host, const char *verb, const char *name, const char *token,
                           struct failure *why) {
  const char *key = credential_sealing_key(host, name, why);
  int ends[2];
  if (!key || (strlen(token) > LONGEST_SECRET && !fail(why, "a token is longer than 16 KB")) ||
      (!descriptor_socket_pair(ends) && !fail_errno(why, "cannot make a socket"))) {
    return NULL;
  }
  cleanup_fd int theirs = ends[1];
  const char *input = text_format(host->arena, "%s%s", key, token);
  bool sent = descriptor_write(ends[0], input, strlen(input)) || fail_errno(why, "cannot write to a socket");
  descriptor_close(&ends[0]);
  struct buffer output = {.arena = host->arena}, errors = {.arena = host->arena};
  struct child child = {WORDS(host->proxy, verb), WORDS(NULL), DESCRIPTORS(theirs)};
  int status = sent ? process_run(child, SEAL_MS, &output, &errors, why) : -1;
  if (status > 0) {
    fail(why, "cannot %s a token of %s: %s", verb, name, text_trimmed(host->arena, buffer_text(&errors)));
  }
  return status == 0 ? buffer_text(&output) : NULL;
}

const char *credential_seal(struct host *host, const char *name, const char *token, struct failure *why) {
  return strstr(token, SEALED_MARK) ? token : convert(host, "seal", name, token, why);
}

const char *credential_unseal(struct host *host, const char *name, const char *token, struct failure *why) {
  return strstr(token, SEALED_MARK) ? convert(host, "unseal", name, token, why) : token;
}

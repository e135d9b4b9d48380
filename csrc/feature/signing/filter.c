/* The formats are those of OpenSSH's PROTOCOL.agent, PROTOCOL.sshsig and PROTOCOL.certkeys, and of RFC 4252. */
#include "feature/signing/filter.h"

enum { MOST_KEYS = 256, USERAUTH_REQUEST = 50 };

static const struct message failure = {AGENT_FAILURE}, success = {AGENT_SUCCESS};

/* A reader is the bytes that are left. Once it has run short its pointer is NULL, and all that it gives is empty. */
static struct bytes take(struct bytes *rest, size_t size) {
  if (!rest->at || size > rest->size) {
    *rest = (struct bytes){0};
    return (struct bytes){"", 0};
  }
  *rest = (struct bytes){rest->at + size, rest->size - size};
  return (struct bytes){rest->at - size, size};
}

static uint32_t take_number(struct bytes *rest) {
  struct bytes number = take(rest, 4);
  return rest->at ? number_at(number.at) : 0;
}

static struct bytes take_string(struct bytes *rest) {
  return take(rest, take_number(rest));
}

static int take_byte(struct bytes *rest) {
  return (unsigned char)*take(rest, 1).at;
}

static bool is_finished(struct bytes rest) {
  return rest.at && rest.size == 0;
}

static bool same(struct bytes a, struct bytes b) {
  return a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}

static bool reads(struct bytes bytes, const char *text) {
  return same(bytes, (struct bytes){text, strlen(text)});
}

static void put_string(struct buffer *out, struct bytes string) {
  put_number(out, string.size);
  buffer_append(out, string.at, string.size);
}

static const char *base64(struct arena *arena, struct bytes bytes) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char *text = arena_alloc(arena, bytes.size / 3 * 4 + 5), *out = text;
  for (size_t at = 0; at < bytes.size; at += 3) {
    char group[4] = {0};
    size_t count = bytes.size - at < 3 ? bytes.size - at : 3;
    memcpy(group + 1, bytes.at + at, count);
    for (size_t i = 0; i < 4; i++) {
      *out++ = (char)(i <= count ? digits[number_at(group) >> (18 - 6 * i) & 63] : '=');
    }
  }
  return text;
}

static bool approves(const struct filter *self, struct arena *arena, enum question question, struct bytes key) {
  return key.size > 0 && key.size < LARGEST_FIELD &&
         self->ask(arena, PEER_MONITOR, message_of(question, base64(arena, key))).type == AGENT_SUCCESS;
}

/* A login may take any key. Otherwise only those show that may sign. */
static struct message list_keys(const struct filter *self, struct arena *arena) {
  struct message all = self->ask(arena, PEER_AGENT, (struct message){AGENT_LIST});
  struct buffer kept = {.arena = arena}, out = {.arena = arena};
  size_t count = 0;
  uint32_t listed = all.type == AGENT_KEYS && self->state != SPOILT ? take_number(&all.body) : 0;
  for (uint32_t i = 0; i < listed && i < MOST_KEYS; i++) {
    struct bytes key = take_string(&all.body), comment = take_string(&all.body);
    if (all.body.at && (self->state == BOUND || approves(self, arena, ASK_KEY, key))) {
      put_string(&kept, key);
      put_string(&kept, comment);
      count++;
    }
  }
  put_number(&out, count);
  buffer_append(&out, buffer_text(&kept), kept.length);
  return (struct message){AGENT_KEYS, {out.bytes, out.length}};
}

static bool is_for_git(struct bytes data) {
  bool fits = reads(take(&data, strlen("SSHSIG")), "SSHSIG") && reads(take_string(&data), "git") &&
              take_string(&data).size == 0;
  struct bytes algorithm = take_string(&data), hash = take_string(&data);
  return fits && is_finished(data) &&
         ((reads(algorithm, "sha512") && hash.size == 64) || (reads(algorithm, "sha256") && hash.size == 32));
}

/* A session's id is a hash over its host's key too, so no other host takes this signature. */
static bool is_login(const struct filter *self, struct bytes data, struct bytes key) {
  bool fits = same(take_string(&data), (struct bytes){self->session, self->session_size}) &&
              take_byte(&data) == USERAUTH_REQUEST;
  (void)take_string(&data); /* the user */
  fits = fits && reads(take_string(&data), "ssh-connection");
  struct bytes method = take_string(&data);
  fits = fits && take_byte(&data) == 1;
  (void)take_string(&data); /* the algorithm */
  fits = fits && same(take_string(&data), key);
  bool names_host = reads(method, "publickey-hostbound-v00@openssh.com") && take_string(&data).size > 0;
  return fits && (names_host || reads(method, "publickey")) && is_finished(data);
}

static bool may_sign(const struct filter *self, struct arena *arena, struct bytes request) {
  struct bytes key = take_string(&request), data = take_string(&request);
  (void)take_number(&request); /* which hash an RSA key is to use */
  if (!is_finished(request) || data.size > LARGEST_FIELD) {
    return false;
  }
  return self->state == BOUND ? is_login(self, data, key)
                              : self->state == UNBOUND && is_for_git(data) && approves(self, arena, ASK_KEY, key);
}

/* A host may show a certificate where known_hosts has the key in it, which is the one that signs the session. */
static struct bytes plain_key(struct arena *arena, struct bytes key) {
  static const char ending[] = "-cert-v01@openssh.com";
  struct bytes rest = key, type = take_string(&rest);
  size_t stem = type.size > strlen(ending) ? type.size - strlen(ending) : 0;
  if (stem == 0 || !reads((struct bytes){type.at + stem, strlen(ending)}, ending)) {
    return key;
  }
  struct buffer plain = {.arena = arena};
  type.size = stem;
  put_string(&plain, type);
  (void)take_string(&rest); /* the nonce */
  for (int fields = reads(type, "ssh-ed25519") ? 1 : 2; fields > 0; fields--) {
    put_string(&plain, take_string(&rest));
  }
  return (struct bytes){plain.bytes, plain.length};
}

static struct message bind_session(struct filter *self, struct arena *arena, struct message request) {
  struct bytes rest = request.body;
  if (!reads(take_string(&rest), "session-bind@openssh.com")) {
    return failure;
  }
  struct bytes host = take_string(&rest), session = take_string(&rest), signature = take_string(&rest);
  bool forwards = take_byte(&rest) != 0, is_first = self->state == UNBOUND;
  self->state = SPOILT;
  if (!is_first || !is_finished(rest) || session.size == 0 || session.size > sizeof self->session ||
      signature.size > LARGEST_FIELD) {
    return failure;
  }
  if (forwards) {
    (void)self->ask(arena, PEER_MONITOR, (struct message){TELL_FORWARD});
    return failure;
  }
  if (host.size > LARGEST_FIELD || !approves(self, arena, ASK_HOST, plain_key(arena, host)) ||
      self->ask(arena, PEER_MONITOR, (struct message){ASK_BINDING, request.body}).type != AGENT_SUCCESS) {
    return failure;
  }
  (void)self->ask(arena, PEER_AGENT, request); /* for keys that `ssh-add -h` has limited; not every agent takes it */
  memcpy(self->session, session.at, self->session_size = session.size);
  self->state = BOUND;
  return success;
}

/* These give what follows a line that starts with the name, or NULL. */
static const char *after_line(const char *text, const char *name) {
  const char *end = text && text_after(text, name) ? strchr(text, '\n') : NULL;
  return end ? end + 1 : NULL;
}

static const char *after_id(const char *text, const char *name) {
  const char *id = text ? text_after(text, name) : NULL;
  size_t digits = id ? strspn(id, "0123456789abcdef") : 0;
  return (digits == 40 || digits == 64) && id[digits] == '\n' ? id + digits + 1 : NULL;
}

static bool is_commit_or_tag(const char *text) {
  const char *commit = after_id(text, "tree ");
  while (after_id(commit, "parent ")) {
    commit = after_id(commit, "parent ");
  }
  const char *rest = commit ? after_line(after_line(commit, "author "), "committer ")
                            : after_line(after_line(after_line(after_id(text, "object "), "type "), "tag "), "tagger ");
  return rest && (*rest == '\n' || strstr(rest, "\n\n"));
}

static struct message sign_object(const struct filter *self, struct arena *arena, struct message request) {
  const char *rest = request.body.at, *end = rest + request.body.size, *text = rest;
  for (size_t i = 0; i < OBJECT_WORD_COUNT; i++) {
    text = rest;
    if (rest >= end || strlen(rest) > (i == OBJECT_TEXT ? LARGEST_OBJECT : LARGEST_FIELD)) {
      return failure;
    }
    rest += strlen(rest) + 1;
  }
  return self->state == UNBOUND && rest == end && is_commit_or_tag(text)
             ? self->ask(arena, PEER_MONITOR, request)
             : message_of(OBJECT_DECLINED, "the user's key signs only commits and tags");
}

struct message filter_answer(struct filter *self, struct arena *arena, struct message request) {
  struct message answer = failure;
  if (request.type == AGENT_LIST) {
    answer = list_keys(self, arena);
  } else if (request.type == AGENT_SIGN && may_sign(self, arena, request.body)) {
    answer = self->ask(arena, PEER_AGENT, request);
  } else if (request.type == AGENT_EXTENSION) {
    answer = bind_session(self, arena, request);
  } else if (request.type == OBJECT_SIGN) {
    answer = sign_object(self, arena, request);
  }
  return answer.type ? answer : failure;
}

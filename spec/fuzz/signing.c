/* Requests to the filter before the ssh agent: nothing that changes the agent reaches it, and no signature is asked for
 * that is neither git's nor a login to the session that was bound. The first byte decides the monitor's answers. */
#include "feature/signing/filter.h"
#include "wire/frame.h"

#include "fuzz.h"

static struct filter filter;
static unsigned answers;
static bool proven;
static struct bytes keys;

static void check_signature(struct bytes request) {
  const char *data = request.at + 4 + number_at(request.at) + 4;
  if (filter.state == BOUND) {
    require(proven && number_at(data) == filter.session_size &&
            memcmp(data + 4, filter.session, filter.session_size) == 0);
  } else {
    require(answers & 1U << ASK_KEY && memcmp(data, "SSHSIG\0\0\0\3git", 13) == 0);
  }
}

static struct message ask(struct arena *arena, enum peer peer, struct message request) {
  if (peer == PEER_AGENT) {
    require(request.type == AGENT_LIST || request.type == AGENT_SIGN || (request.type == AGENT_EXTENSION && proven));
    if (request.type == AGENT_SIGN) {
      check_signature(request.body);
    }
    return (struct message){AGENT_KEYS, keys};
  }
  if (request.type == OBJECT_SIGN) {
    struct strings words = frame_words(arena, request.body.at, request.body.size);
    require(words.count == OBJECT_WORD_COUNT);
    require(text_after(words.items[OBJECT_TEXT], "tree ") || text_after(words.items[OBJECT_TEXT], "object "));
    const char *public = public_key_in(arena, words.items[OBJECT_PUBLIC]);
    require(!public || (strchr(public, ' ') && !strchr(public, '\n')));
    return message_of(OBJECT_SIGNED, "");
  }
  bool yes = answers & 1U << request.type;
  proven |= yes && request.type == ASK_BINDING && answers & 1U << ASK_HOST;
  return (struct message){yes ? AGENT_SUCCESS : AGENT_FAILURE};
}

/* A whole request is too long for a word of the dictionary, so three more types stand for the start of one. */
static struct message expand(struct arena *arena, unsigned char type, struct bytes body) {
  static const char words[] = "ssh\0ssh-keygen\0key\0ssh-rsa AAAAB3";
  struct buffer out = {.arena = arena};
  if (type == 'c' || type == 't') {
    buffer_append(&out, words, sizeof words);
    buffer_add(&out, text_format(arena, "%s %040d\n", type == 'c' ? "tree" : "object", 0));
    buffer_append(&out, body.at, body.size + 1);
    return (struct message){OBJECT_SIGN, {out.bytes, out.length}};
  }
  if (type == 's') {
    buffer_append(&out, "\0\0\0\1k", 5);
    put_number(&out, body.size);
    buffer_append(&out, body.at, body.size);
    put_number(&out, 0);
    return (struct message){AGENT_SIGN, {out.bytes, out.length}};
  }
  return (struct message){type, body};
}

/* After that byte, each request is a byte for its length, its type and its body. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = fuzz_arena(size * 8);
  filter = (struct filter){ask};
  answers = size > 0 ? bytes[0] : 0;
  proven = false;
  keys = (struct bytes){""};
  for (size_t at = 1; at + 2 <= size && bytes[at] <= size - at - 2; at += 2 + bytes[at]) {
    char *body = calloc(bytes[at] + 1U, 1);
    require(body);
    memcpy(body, bytes + at + 2, bytes[at]);
    require(filter_answer(&filter, &arena, expand(&arena, bytes[at + 1], (struct bytes){body, bytes[at]})).type != 0);
    keys = (struct bytes){(const char *)bytes + at + 2, bytes[at]};
    free(body);
  }
  arena_release(&arena);
  return 0;
}

#include "feature/net/linux/proxy/seal.h"

#include "policy/placeholder.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum { KEY_BYTES = 32, NONCE_BYTES = 12, TAG_BYTES = 16 };

const char *base64_encode(struct arena *arena, const void *bytes, size_t length) {
  unsigned char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
  (void)EVP_EncodeBlock(text, bytes, (int)length);
  return (const char *)text;
}

struct buffer base64_decode(struct arena *arena, const char *text) {
  size_t digits = strspn(text, ALPHANUMERIC "+/");
  const char *padded = text_format(arena, "%.*s%.*s", (int)digits, text, (int)(-digits % 4), "===");
  unsigned char *bytes = arena_alloc(arena, strlen(padded) + 1);
  struct buffer decoded = {.arena = arena};
  bool valid = !text[digits + strspn(text + digits, "=")] &&
               EVP_DecodeBlock(bytes, (const unsigned char *)padded, (int)strlen(padded)) >= 0;
  buffer_append(&decoded, bytes, valid ? digits * 3 / 4 : 0);
  return decoded;
}

static char *translated(struct arena *arena, const char *text, size_t length, const char *from, const char *to) {
  char *copy = text_slice(arena, text, length);
  for (char *at = copy; (at = strpbrk(at, from)); at++) {
    *at = to[strchr(from, *at) - from];
  }
  return copy;
}

/* In place. The box is the nonce, `length` bytes of text, and the tag. */
static bool run_cipher(const char *key, unsigned char *box, int length, bool encrypts) {
  unsigned char bytes[KEY_BYTES], *text = box + NONCE_BYTES, *tag = text + length;
  size_t size = 0;
  int written = 0;
  EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
  bool done = cipher && OPENSSL_hexstr2buf_ex(bytes, sizeof bytes, &size, key, '\0') && size == sizeof bytes &&
              EVP_CipherInit_ex2(cipher, EVP_aes_256_gcm(), bytes, box, encrypts, NULL) &&
              EVP_CipherUpdate(cipher, text, &written, text, length) &&
              (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag) > 0) &&
              EVP_CipherFinal_ex(cipher, tag, &written) > 0 &&
              (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag) > 0);
  EVP_CIPHER_CTX_free(cipher);
  return done;
}

const char *token_seal(struct arena *arena, const char *key, const char *token) {
  size_t shown = token_public_length(token), length = strlen(token + shown), size = NONCE_BYTES + length + TAG_BYTES;
  unsigned char *box = arena_alloc(arena, size);
  memcpy(box + NONCE_BYTES, token + shown, length);
  /* The nonce is a keyed hash of the token, so a key in an agent's settings is sealed alike at each launch. */
  unsigned char sum[EVP_MAX_MD_SIZE];
  if (!EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key, strlen(key), (const unsigned char *)token, strlen(token), sum,
                 sizeof sum, NULL)) {
    return NULL;
  }
  memcpy(box, sum, NONCE_BYTES);
  if (!run_cipher(key, box, (int)length, true)) {
    return NULL;
  }
  const char *text = base64_encode(arena, box, size);
  return text_format(arena, "%.*s" SEALED_MARK "%s", (int)shown, token,
                     translated(arena, text, strcspn(text, "="), "+/", "-_"));
}

const char *token_unseal(struct arena *arena, const char *key, const char *text, const char **secret) {
  const char *mark = strstr(text, SEALED_MARK), *digits = mark ? mark + strlen(SEALED_MARK) : "";
  size_t count = strspn(digits, ALPHANUMERIC "-_");
  struct buffer box = base64_decode(arena, translated(arena, digits, count, "-_", "+/"));
  if (box.length < NONCE_BYTES + TAG_BYTES ||
      !run_cipher(key, (unsigned char *)box.bytes, (int)(box.length - NONCE_BYTES - TAG_BYTES), false)) {
    return NULL;
  }
  *secret = text_slice(arena, box.bytes + NONCE_BYTES, box.length - NONCE_BYTES - TAG_BYTES);
  return text_format(arena, "%.*s%s%s", (int)(mark - text), text, *secret, digits + count);
}

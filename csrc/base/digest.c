/* SHA-256 and SHA-1 (FIPS 180-4). They are here because the editor's module links no library. */
#include "base/digest.h"

#include <stdio.h>
#include <string.h>

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate(uint32_t word, unsigned bits) {
  return word >> bits | word << (32 - bits);
}

static void read_words(uint32_t w[16], const unsigned char block[64]) {
  for (size_t i = 0; i < 16; i++, block += 4) {
    w[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
  }
}

static void absorb_sha1(uint32_t state[5], const unsigned char block[64]) {
  uint32_t w[80], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  read_words(w, block);
  for (size_t i = 16; i < 80; i++) {
    w[i] = rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 31);
  }
  for (size_t i = 0; i < 80; i++) {
    uint32_t mixed = i < 20   ? ((b & c) ^ (~b & d)) + 0x5a827999
                     : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                     : i < 60 ? ((b & c) ^ (b & d) ^ (c & d)) + 0x8f1bbcdc
                              : (b ^ c ^ d) + 0xca62c1d6;
    uint32_t next = rotate(a, 27) + mixed + e + w[i];
    e = d, d = c, c = rotate(b, 2), b = a, a = next;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

static void absorb(uint32_t state[8], const unsigned char block[64]) {
  uint32_t w[64];
  read_words(w, block);
  for (size_t i = 16; i < 64; i++) {
    w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
           (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
  }
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6],
           h = state[7];
  for (size_t i = 0; i < 64; i++) {
    uint32_t first =
        h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[i] + w[i];
    uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g,
      state[7] += h;
}

struct sha256 sha256_start(void) {
  return (struct sha256){
      {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

void sha256_add(struct sha256 *self, const void *bytes, size_t length) {
  for (size_t at = 0, part; at < length; at += part) {
    size_t used = self->length % 64;
    part = length - at < 64 - used ? length - at : 64 - used;
    memcpy(self->block + used, (const char *)bytes + at, part);
    if ((self->length += part) % 64 == 0) {
      self->is_sha1 ? absorb_sha1(self->state, self->block) : absorb(self->state, self->block);
    }
  }
}

uint64_t sha256_finish(struct sha256 *self) {
  unsigned char tail[72] = {0x80};
  size_t size = 72 - (self->length + 8) % 64;
  for (size_t i = 0; i < 8; i++) {
    tail[size - 1 - i] = (unsigned char)(self->length * 8 >> (8 * i));
  }
  sha256_add(self, tail, size);
  return (uint64_t)self->state[0] << 32 | self->state[1];
}

const char *digest(struct arena *arena, const char *text, size_t digits) {
  struct sha256 hash = sha256_start();
  sha256_add(&hash, text, strlen(text));
  (void)sha256_finish(&hash);
  char *hex = arena_alloc(arena, 65);
  for (size_t i = 0; i < digits && i < 64; i++) {
    hex[i] = "0123456789abcdef"[hash.state[i / 8] >> (28 - 4 * (i % 8)) & 15];
  }
  return hex;
}

bool is_git_blob(const unsigned char object[32], const char *bytes, size_t length) {
  struct sha256 hashes[] = {{{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}, .is_sha1 = true},
                            sha256_start()};
  char header[32];
  int header_length = snprintf(header, sizeof header, "blob %zu", length);
  bool same = false;
  for (struct sha256 *hash = hashes; !same && hash < hashes + 2; hash++) {
    sha256_add(hash, header, (size_t)header_length + 1);
    sha256_add(hash, bytes, length);
    (void)sha256_finish(hash);
    same = true;
    for (size_t i = 0; i < 32; i++) {
      same &= object[i] == (unsigned char)(hash->state[i / 4] >> (24 - 8 * (i % 4)));
    }
  }
  return same;
}

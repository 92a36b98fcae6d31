/* A string's id decides its place in a table, and so the order of `pairs`. Today's LuaJIT draws ids at random. Torch7's took
   Bob Jenkins's lookup3 hash of the content, so its seeded scripts repeat, and two scripts number the same keys alike. */

#include <stdint.h>
#include <string.h>

static uint32_t rotated(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

static uint32_t string_id(const char *text, uint32_t len) {
  static const int mixing[6] = {4, 6, 8, 16, 19, 4}, finishing[7] = {14, 11, 25, 16, 4, 14, 24};
  uint32_t start = 0xdeadbeef + len, state[3] = {start, start, start};
  for (;; text += 12, len -= 12) {
    uint32_t block[3] = {0};
    memcpy(block, text, len < 12 ? len : 12);
    for (int nth = 0; nth < 3; nth++) state[nth] += block[nth];
    if (len <= 12) break;
    for (int step = 0; step < 6; step++) {
      uint32_t *own = &state[step % 3], *last = &state[(step + 2) % 3];
      *own = (*own - *last) ^ rotated(*last, mixing[step]);
      *last += state[(step + 1) % 3];
    }
  }
  for (int step = 0; step < 7; step++) {
    uint32_t *own = &state[(step + 2) % 3], last = state[(step + 1) % 3];
    *own = (*own ^ last) - rotated(last, finishing[step]);
  }
  return state[2];
}

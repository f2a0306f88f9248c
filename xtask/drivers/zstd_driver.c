/* Compresses and restores generated data with each of zstd's strategies. Usage: zstd SIZE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zstd.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

static unsigned next_random(void) {
  static unsigned state = 2463534242u;
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

/* Words, copies of earlier text and skewed noise, so that literals and matches both matter. */
static void generate(char *data, size_t length) {
  static const char *const words[] = {"register ", "frame ", "the ", "of ", "variable ", "location\n", "slot ", "a "};
  for (size_t at = 0; at < length;) {
    unsigned choice = next_random(), count = 4 + next_random() % 40;
    size_t from = at ? next_random() % at : 0;
    if (choice % 8 == 0)
      while (count-- && from < at && at < length) data[at++] = data[from++];
    else if (choice % 8 == 1)
      for (count /= 4; count-- && at < length;) data[at++] = __builtin_popcount(next_random()) * 7;
    else
      for (const char *word = words[choice / 8 % 8]; *word && at < length;) data[at++] = *word++;
  }
}

int main(int count, char **arguments) {
  size_t length = (count > 1 ? atoi(arguments[1]) : 1) * 100000ul, room = ZSTD_compressBound(length);
  char *plain = malloc(length), *packed = malloc(room), *restored = malloc(length);
  generate(plain, length);
  ZSTD_CCtx *context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  static const int levels[] = {-3, 1, 2, 3, 4, 5, 7, 9, 13, 16, 19};
  for (int index = 0; index < 11; index++) {
    /* The last strategies are slow enough to hide all the others. */
    size_t part = levels[index] < 13 ? length : length / 8;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, levels[index]);
    size_t size = ZSTD_compress2(context, packed, room, plain, part);
    REQUIRE(!ZSTD_isError(size));
    for (int repeat = 0; repeat < 4; repeat++) REQUIRE(ZSTD_decompress(restored, length, packed, size) == part);
    REQUIRE(memcmp(plain, restored, part) == 0);
    unsigned sum = 0;
    for (size_t at = 0; at < size; at++) sum = sum * 31 + (unsigned char)packed[at];
    packed[size / 2] ^= 16;
    printf("level %d: %zu bytes, %08x, damage found %u\n", levels[index], size, sum,
           ZSTD_isError(ZSTD_decompress(restored, length, packed, size)));
  }
}

/* A variable in its caller's memory, whose address is spilled while other values fill the registers. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

struct Block { u64 words[6]; };

OPAQUE struct Block build(u64 seed) {
  struct Block result = {{seed, 2, 3, 4, 5, 6}};
  touch(&result, sizeof result);
  u64 a = input(), b = input(), c = input(), d = input(), e = input(), f = input();
  u64 g = input(), h = input(), i = input(), j = input(), k = input(), l = input();
  for (u32 round = 0; round < (a & 1) + 2; round++) {
    probe(1);
    sink(a ^ round), sink(b), sink(c), sink(d), sink(e), sink(f), sink(g), sink(h), sink(i), sink(j), sink(k), sink(l);
  }
  result.words[1] = seed;
  probe(2);
  return result;
}
int main(void) {
  sink(build(input()).words[1]);
  return 0;
}

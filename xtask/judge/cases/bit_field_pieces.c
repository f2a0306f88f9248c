/* A structure of bit fields that is returned in two registers, and then changed field by field. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

struct Packed { u32 a : 5; i32 b : 3; i32 c : 30; u32 d : 19; i16 e; u32 f : 27; };

OPAQUE struct Packed make(u64 seed) { return (struct Packed){seed, -2, seed >> 8, 9, -300, seed >> 30}; }

int main(void) {
  struct Packed packed = make(input());
  probe(1);
  packed.f = input();
  packed.b = 1;
  probe(2);
  sink(packed.f), sink(packed.a), sink(packed.c);
  return 0;
}

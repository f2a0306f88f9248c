/* Narrow variables that are left as expressions over a value of two registers. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

static void show(u8 top, i16 middle, u32 low) { probe(1); }

OPAQUE void split(u128 wide) {
  i32 is_small = (u64)wide < 6;
  i128 widened = is_small;
  show(wide >> 120, wide >> 56, wide);
  widened ^= wide;
  probe(2);
  sink(widened), sink(widened >> 64);
}
int main(void) {
  split((u128)input() << 64 | input());
  return 0;
}

/* A 32-bit sum is passed as 64 bits with no instruction to extend it. Its call-site value must not carry. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void callee(u64 sum) {
  sink(sum);
  probe(1);
  sink(0);
}
OPAQUE void caller(u32 left, u32 right) {
  u32 total = left + right;
  callee(total);
  sink(left);
  sink(right);
}
int main(void) {
  caller(0xf0000000, 0x20000001);
  return 0;
}

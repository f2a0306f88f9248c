/* Deleted comparisons of narrow values with constants whose top bit is set. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void compare(i8 byte, u16 half, i32 word) {
  _Bool is_lowest = byte == -128;
  _Bool is_high = half > 0x8000;
  _Bool is_marker = word == -7;
  _Bool is_below = word < -3;
  probe(1);
  sink(byte), sink(half), sink(word);
}
int main(void) {
  compare(-128, 0x9000, -7);
  compare(127, 5, 7);
  return 0;
}

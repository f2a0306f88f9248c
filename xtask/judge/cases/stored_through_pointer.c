/* A variable that is changed only through a pointer, in a loop that may not run. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void clear(u32 rounds) {
  i32 value = 9;
  i32 *pointer = &value;
  for (u32 round = 0; round < rounds; round++) {
    probe(1);
    *pointer = round;
  }
  probe(2);
  sink(value);
}
int main(void) {
  clear(0);
  clear(3);
  return 0;
}

/* An inlined call's parameter is its caller's, whose register is gone. gdb computes an entry value there from the
   registers of the wrong frame. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

static inline __attribute__((always_inline)) void inner(u64 passed) {
  u64 first = input();
  u64 second = input();
  probe(1);
  sink(first);
  sink(second);
}
OPAQUE void outer(u64 word) {
  inner(word);
  probe(2);
  sink(0);
}
int main(void) {
  u64 word = input();
  outer(word);
  sink(word);
  return 0;
}

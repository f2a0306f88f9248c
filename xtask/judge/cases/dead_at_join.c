/* Paths give a variable different values, and nothing reads it afterwards, so no phi joins them. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void choose(i32 way) {
  u64 chosen = input();
  if (way)
    chosen = input() * 3 + 1;
  probe(1);
  sink(0);
}
int main(void) {
  choose(0);
  choose(1);
  return 0;
}

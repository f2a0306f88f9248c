/* Arguments of a tail call that were in preserved registers until its epilogue restored those. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void last(u32 first, u32 second) {
  probe(1);
  sink(0);
}
OPAQUE void middle(u64 left, u64 right) {
  u64 fresh = input();
  sink(0);
  last(right, fresh + left);
}
OPAQUE void forward(u64 left, u64 right) {
  sink(0);
  last(right, left);
}
int main(void) {
  u64 one = input(), other = input();
  middle(one, other);
  forward(other, one);
  sink(one), sink(other);
  return 0;
}

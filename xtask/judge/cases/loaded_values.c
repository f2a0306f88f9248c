/* Values whose registers are reused while memory still has them, and after it has stopped having them. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

typedef struct { u32 word; i8 small; u64 wide; } Fields;

OPAQUE u64 decode(Fields *from, Fields *to) {
  u32 word = from->word;
  i32 small = from->small;
  u64 wide = from->wide;
  u64 mixed = (word >> 7) * (small >> 1);
  mixed *= wide >> 9;
  fault(1);
  u32 again = from->word;
  to->word = again >> 3;
  to->wide = mixed;
  fault(2);
  return from->word + from->wide;
}

int main(void) {
  Fields fields = {input(), -100, input()};
  expose(&fields, sizeof fields);
  sink(decode(&fields, &fields));
  probe(1);
  return 0;
}

/* An over-aligned local beside a variable-length array, read after its last use. */
#include "probe.h"
#define OPAQUE __attribute__((weak)) /* not inlined, signature kept */

OPAQUE void aligned(i32 length, i64 tag) {
  _Alignas(128) u64 line[2] = {tag, 8};
  u32 scratch[length]; __builtin_memset(scratch, 1, sizeof scratch);
  touch(line, sizeof line);
  touch(scratch, sizeof scratch);
  probe(1);
  sink(tag);
  probe(2);
}
int main(void) {
  aligned(3, input());
  return 0;
}

// Uses each kind of section, symbol and relocation, and throws through each kind of frame.

#include "tour.h"

extern "C" int pthread_create(unsigned long *, void *, void *(*)(void *), void *), pthread_join(unsigned long, void **);
extern "C" [[gnu::weak]] void defined_nowhere();

static Noisy global{"the program"};
struct Empty { char none[0]; } one_empty, other_empty;
[[gnu::section("__DATA,__own,regular,no_dead_strip")]] int in_own_section = 5;
int *volatile into_table = &table[998];
static volatile short near_table[300];
volatile double factor = 1.5;

[[gnu::noinline]] static const char *name_of(unsigned number) {
  static const char *const names[] = {"zero", "one", "two", "three"};
  return names[number % 4];
}

[[gnu::noinline]] static int choose(int number) {
  switch (number) {
  case 0: return printf("a");
  case 1: return printf("b%d", number) + 1;
  case 2: return next_ticket();
  case 3: return table[999];
  case 4: return plain_local;
  case 5: return factor * 3.3125;
  default: return -1;
  }
}

[[gnu::noinline]] static int interpret(const char *code) {
  static void *const labels[] = {&&add, &&twice, &&end};
  static const int offsets[] = {0, int((char *)&&twice - (char *)&&add), int((char *)&&end - (char *)&&add)};
  int value = 1;
  goto *labels[*code++ - '0'];
add:
  value += 3;
  goto *labels[*code++ - '0'];
twice:
  value *= 2;
  goto *((char *)&&add + offsets[*code++ - '0']);
end:
  return value;
}

[[gnu::noinline]] static bool is_zero(long number) {
#ifdef __x86_64__
  asm goto("test %0, %0; jz %l1" ::"r"(number) : "cc" : zero);
#else
  asm goto("cbz %0, %l1" ::"r"(number) :: zero);
#endif
  return false;
zero:
  return true;
}

static void *use_locals(void *) {
  double kept = factor * 7.125;
  long first = constructed_local++;
  printf("locals %d %ld %ld %g\n", plain_local++, first, constructed_local, kept);
  return nullptr;
}

static void fail(int code) {
  Failure failure;
  failure.code = code;
  throw failure;
}

// The values stay in preserved registers, which the frames overwrite.
[[gnu::noinline]] static void catch_through(int index) {
  long a = *into_table + 1, b = *into_table + 2, c = *into_table + 3, d = *into_table + 4, e = *into_table + 5;
  double x = factor * 2, y = factor * 4;
  try {
    frames[index](fail, index + 1);
  } catch (const Failure &failure) {
    printf("caught %d: %ld %ld %ld %ld %ld %g %g\n", failure.code, a, b, c, d, e, x, y);
  } catch (...) {
    printf("caught another: %ld %ld %ld %ld %ld %g %g\n", a, b, c, d, e, x, y);
  }
}

int main(int count, char **) {
  table[998] = 100, near_table[299] = 3, near_table[0] = 2;
  for (int index = 0; index < 7 * count; index++) printf(" %s=%d", name_of(index), choose(index));
  printf("\n%d %d %d %d\n", interpret("0110102"), in_own_section, !defined_nowhere, near_table[0] + near_table[299]);
  void *volatile empty = &one_empty;
  printf("%d %d %d\n", empty != &other_empty, is_zero(count - 1), is_zero(count));

  long tickets = packed(1, 2, 3, 4, 5, 6, 7, (__int128)8 << 64 | 9, -10, true, -11, 212, -13, 'z');
  float sum = packed_floats(0, 0, 0, 0, 0, 0, {1, 2, 3}, 0.5, 0.25, {4, 5, 6});
  printf("%ld %g %g %g\n", tickets, sum, unnamed(1, 2, (__int128)3 << 64 | 4, Three{5, 6, 7}, 8.5), (double)halve(5, 2));

  unsigned long thread;
  use_locals(nullptr);
  pthread_create(&thread, nullptr, use_locals, nullptr);
  pthread_join(thread, nullptr);
  use_locals(nullptr);
  for (int index = 0; index < 6; index++) catch_through(index);
}

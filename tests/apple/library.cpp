#include "tour.h"

__thread int plain_local = 7;
static __thread char zeroed_local[100];
thread_local long constructed_local = 40 + next_ticket();
int table[1000];

[[gnu::constructor(200)]] static void second() { printf("second %d\n", table[999]); }
[[gnu::constructor(101)]] static void first() { table[999] = 9; }

long packed(long a, long, long, long, long, long, long g, __int128 wide, signed char small, bool flag, short half,
            unsigned char byte, int word, char last) {
  printf("%ld %ld %ld %d %d %d %d %d %c\n", a + g, (long)(wide >> 64), (long)wide, small, flag, half, byte, word, last);
  return ++zeroed_local[99] + next_ticket();
}

float packed_floats(double, double, double, double, double, double, Three near, _Float16 half, float single, Three far) {
  return near.x + 2 * near.z + 4 * half + 8 * single + 16 * far.y;
}

double unnamed(int tag, ...) {
  __builtin_va_list list, copy;
  __builtin_va_start(list, tag);
  double sum = __builtin_va_arg(list, int);
  __builtin_va_copy(copy, list);
  sum += __builtin_va_arg(list, __int128) >> 64;
  sum += __builtin_va_arg(list, Three).z;
  sum += __builtin_va_arg(list, double);
  return tag + sum + (long)__builtin_va_arg(copy, __int128);
}

_Float16 halve(_Float16 half, double divisor) { return half / divisor; }

#ifdef __x86_64__
#define SPOIL_SOME() asm volatile("mov $-1, %%rbx; mov $-1, %%r14" ::: "rbx", "r14")
#define SPOIL_REST() asm volatile("mov $-1, %%r12; mov $-1, %%r13; mov $-1, %%r15" ::: "r12", "r13", "r15")
#else
#define SPOIL_SOME() asm volatile("mov x20, -1 %%%% mov x25, -1 ; a comment\n movi d9, 0" ::: "x20", "x25", "d9")
#define SPOIL_REST() \
  asm volatile("mov x19, -1\n mov x21, -1\n mov x22, -1\n mov x23, -1\n mov x24, -1\n mov x26, -1\n mov x27, -1\n" \
               "mov x28, -1\n movi d8, 0\n movi d15, 0" \
               ::: "x19", "x21", "x22", "x23", "x24", "x26", "x27", "x28", "d8", "d15")
#endif

static void few_saves(void (*action)(int), int code) {
  SPOIL_SOME();
  action(code);
  printf("unreachable\n");
}

static void all_saves(void (*action)(int), int code) {
  Noisy noisy{"all_saves"};
  SPOIL_SOME();
  SPOIL_REST();
  action(code);
}

static void large(void (*action)(int), int code) {
  volatile char bytes[70000];
  SPOIL_REST();
  bytes[code] = code;
  action(bytes[code]);
  bytes[0] = 0;
}

static void dynamic(void (*action)(int), int code) {
  volatile char *bytes = (char *)__builtin_alloca(code * 1000);
  SPOIL_SOME();
  bytes[code] = code;
  action(bytes[code]);
  bytes[0] = 0;
}

// The compact table cannot name the registers that this convention saves.
[[gnu::noinline]] __attribute__((preserve_most)) static void preserving(void (*action)(int), int code) {
  Noisy noisy{"preserving"};
  SPOIL_SOME();
  action(code);
}

static void through_dwarf(void (*action)(int), int code) { preserving(action, code); }

static void translating(void (*action)(int), int code) {
  try {
    action(code);
  } catch (int) {
    printf("unreachable\n");
  } catch (const Failure &failure) {
    throw failure.code * 10L;
  }
}

void (*const frames[6])(void (*)(int), int) = {few_saves, all_saves, large, dynamic, through_dwarf, translating};

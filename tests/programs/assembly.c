// Inline and module assembly: each kind of constraint, labels, other sections, and pressure on registers.
#include <stdio.h>

static int counter = 40;
static const char *volatile text = "text";
int helper(int value) { return 3 * value; }
int from_module(int);
int alias_of_helper(int);
extern const long start_of_marks[] __asm__("__start_marks"), end_of_marks[] __asm__("__stop_marks");
typedef int Lanes __attribute__((vector_size(16)));

__asm__(".globl alias_of_helper\n.set alias_of_helper, helper");

#ifdef __x86_64__
__asm__(".text\n.type from_module, @function\nfrom_module:\n.cfi_startproc\n"
        "leal 1(%rdi), %edi # a comment\njmp helper@PLT\n.cfi_endproc");

__attribute__((naked, noinline)) static long bare(long value) { __asm__("leaq 5(%rdi), %rax\nret"); }

static long add(long left, long right) {
  __asm__("add{q %1, %0| %0, %1}" : "+r"(left) : "rm"(right) : "cc");
  return left;
}

static long early(long value) {
  long result;
  __asm__("movq $1, %0\naddq %1, %0" : "=&r"(result) : "r"(value));
  __asm__("addq %1, %0\naddq %1, %0" : "+&r"(result) : "r"(result));
  return result;
}

static int is_below(unsigned long left, unsigned long right) {
  _Bool below;
  __asm__("cmpq %2, %1" : "=@ccb"(below) : "r"(left), "er"(right));
  return below;
}

static int jumps(int value) {
  __asm__ goto("incl %0\njz %l[zero]\njs %l[negative]" : "+r"(value) : : "cc" : zero, negative);
  return value + 100;
zero:
  return value + 200;
negative:
  return value + 300;
}

static void particular(volatile int seed) {
  unsigned long low, high;
  __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(-1ul), "r"((long)seed));
  unsigned word = 0x1234 + seed;
  __asm__("xchgb %h0, %b0" : "+Q"(word));
  __asm__ volatile("addl %1, %0" : "+m"(counter) : "I"(2));
  int local[2] = {seed, 9};
  __asm__("addl %1, %0" : "+m"(local[1]) : "r"(local[0]));
  double real = seed, bits;
  __asm__("addsd %0, %0" : "+x"(real));
  __asm__("movq %1, %0" : "=r"(bits) : "x"(real));
  Lanes lanes = {1, 2, 3, seed};
  __asm__("pshufd %2, %1, %0" : "=x"(lanes) : "x"(lanes), "n"(0x1b));
  long double scaled, product;
  __asm__("fscale" : "=t"(scaled) : "0"((long double)seed), "u"(3.0L));
  __asm__("fmulp" : "=t"(product) : "0"(scaled), "u"(real) : "st(1)");
  const int *address;
  __asm__("leaq %c1(%%rip), %0" : "=r"(address) : "i"(&counter));
  int called;
  __asm__ volatile("subq $128, %%rsp\ncall helper@PLT\naddq $128, %%rsp" : "=a"(called), "+D"(word) : : "rcx", "rdx", "rsi", "memory");
  printf("%lu %lu %d %d %g %g %d %Lg %Lg %d\n", low, high, *address, local[1], real, bits, lanes[0], scaled, product, called);
}

#define STEP(to, from) "addq %" #from ", %" #to "\n"
#define MARK "1: nop\n.pushsection marks, \"aw\"\n.quad 1b\n.popsection"
#define ALIGNED(result) __asm__ volatile("nop\n.p2align 6\n2: leaq 2b(%%rip), %0" : "=r"(result))
#define ASIDE(result) __asm__("movl 3f(%%rip), %k0\n.subsection 1\n3: .long 77\n.previous" : "=r"(result))
#else
__asm__(".text\n.type from_module, %function\nfrom_module:\n.cfi_startproc\n"
        "add w0, w0, #1 // a comment\nb helper\n.cfi_endproc");

__attribute__((naked, noinline)) static long bare(long value) { __asm__("add x0, x0, #5\nret"); }

static long add(long left, long right) {
  __asm__("add %0, %0, %1" : "+r"(left) : "rI"(right));
  return left;
}

static long early(long value) {
  long result;
  __asm__("mov %0, #1\nadd %0, %0, %1" : "=&r"(result) : "r"(value));
  __asm__("add %0, %0, %1\nadd %0, %0, %1" : "+&r"(result) : "r"(result));
  return result;
}

static int is_below(unsigned long left, unsigned long right) {
  int below;
  __asm__("cmp %1, %2" : "=@cclo"(below) : "r"(left), "r"(right));
  return below;
}

static int jumps(int value) {
  __asm__ goto("add %w0, %w0, #1\ncbz %w0, %l[zero]\ntbnz %w0, #31, %l[negative]" : "+r"(value) : : : zero, negative);
  return value + 100;
zero:
  return value + 200;
negative:
  return value + 300;
}

static void particular(volatile int seed) {
  register long scratch __asm__("x16") = seed, third __asm__("x3") = 30;
  __asm__("add x16, x16, x3" : "+r"(scratch) : "r"(third));
  long sum = scratch;
  int local[2] = {seed, 9}, loaded;
  __asm__("ldr %w0, %1" : "=r"(loaded) : "Q"(local[1]));
  __asm__ volatile("str %w1, %0" : "=m"(counter) : "rZ"(0));
  double real = seed, bits;
  __asm__("fadd %d0, %d0, %d0" : "+w"(real));
  __asm__("fmov %0, %d1" : "=r"(bits) : "w"(real));
  Lanes lanes = {1, 2, 3, seed};
  __asm__("shl %0.4s, %1.4s, %2" : "=w"(lanes) : "w"(lanes), "n"(3));
  const int *address;
  __asm__("adrp %0, %1\nadd %0, %0, :lo12:%1" : "=r"(address) : "S"(&counter));
  register int argument __asm__("x0") = seed;
  __asm__ volatile("bl helper" : "+r"(argument) : : "x8", "x9", "x16", "x17", "x30", "memory");
  int called = argument;
  printf("%ld %d %d %g %g %d %d\n", sum, loaded, *address, real, bits, lanes[3], called);
}

#define STEP(to, from) "add %" #to ", %" #to ", %" #from "\n"
#define MARK "1: nop\n.pushsection marks, \"aw\"\n.quad 1b\n.popsection"
#define ALIGNED(result) __asm__ volatile("nop\n.p2align 6\n2: adr %0, 2b" : "=r"(result))
#define ASIDE(result) __asm__("ldr %0, =0x123456789a" : "=r"(result))
#endif

__attribute__((noinline)) static long crowded(long seed) {
  long a = seed, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13;
  __asm__(STEP(0, 1) STEP(1, 2) STEP(2, 3) STEP(3, 4) STEP(4, 5) STEP(5, 6) STEP(6, 7) STEP(7, 8) STEP(8, 9)
              STEP(9, 10) STEP(10, 11) STEP(11, 12) STEP(12, 0)
          : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h), "+r"(i), "+r"(j), "+r"(k), "+r"(l), "+r"(m));
  return seed + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m;
}

__attribute__((noinline)) static void marked(void) { __asm__ volatile(MARK ::); }

int main(int count, char **arguments) {
  printf("%d %d %ld\n", from_module(count), alias_of_helper(2), bare(count));
  printf("%ld %ld %ld %ld\n", add(count, 5), add(7, count), early(count), crowded(count));
  printf("%d %d\n", is_below(count, 5), is_below(5, count));
  for (int value = -3 * count; value < 2; value++) printf("%d\n", jumps(value));
  particular(count + 6);
  unsigned long aligned, aside;
  ALIGNED(aligned);
  ASIDE(aside);
  marked();
  printf("%lu %lx %td %d\n", aligned % 64, aside, end_of_marks - start_of_marks, (unsigned long)(start_of_marks[0] - (long)marked) < 32);
  const char *hidden = text;
  __asm__ volatile("/* %0 */" : "+r"(hidden) : : "memory");
  puts(hidden);
}

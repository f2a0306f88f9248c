/* The other side of probe.h. gcc builds it, whichever backend is being judged. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

enum { MOST_OBJECTS = 4096, PAGE = 1 << 16 };

/* reader.py knows these two layouts. */
volatile struct { u64 events, checksum, objects; } judge_state;
volatile struct { u64 start, size; } judge_objects[MOST_OBJECTS];

/* The debugger keeps a breakpoint on each of these. Only instrumented builds call the second. */
__attribute__((noipa)) void judge_stop(void) {}
__attribute__((noipa)) void judge_step(void) {}

void sink(u64 value) {
  judge_state.events++;
  judge_state.checksum = (judge_state.checksum ^ value ^ value >> 32) * 0x100000001b3;
}

void sinkf(double value) {
  u64 bits;
  memcpy(&bits, &value, sizeof bits);
  sink(bits);
}

u64 input(void) {
  static u64 counter;
  judge_state.events++;
  u64 mixed = counter += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

void touch(void *object, u64 size) {
  u8 *bytes = object;
  sink(size);
  for (u64 index = 0; index < size; index++) {
    sink(bytes[index]);
    bytes[index] ^= 1 + input() % 255;
  }
}

void expose(const void *object, u64 size) {
  if (judge_state.objects == MOST_OBJECTS) abort();
  sink(size);
  judge_objects[judge_state.objects].start = (u64)object;
  judge_objects[judge_state.objects++].size = size;
}

/* A location left in a register that calls may change must not be right by luck, so all of them are spoiled. */
void probe(int id) {
  sink(id);
#ifdef __x86_64__
  __asm__ volatile(
      "movabs $0xdeaddeaddeaddead, %rax\n"
      ".irp name, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n mov %rax, %\\name\n .endr\n"
      ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
      " movq %rax, %xmm\\number\n movlhps %xmm\\number, %xmm\\number\n .endr");
#else
  __asm__ volatile(
      ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n"
      " mov x\\number, 0x3333333333333333\n .endr\n"
      ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
      " dup v\\number\\().2d, x0\n .endr");
#endif
  judge_stop();
  judge_state.events++; /* This also keeps the call above from becoming a jump. */
}

/* Two pages take turns: a fault opens the one that was hit, so that the store can finish, and arms the other. */
volatile int *volatile judge_trap;
static char *pages;

static void on_fault(int signal, siginfo_t *details, void *context) {
  char *hit = (char *)judge_trap, *other = hit == pages ? pages + PAGE : pages;
  if (details->si_addr != hit) _exit(128 + signal);
  mprotect(hit, PAGE, PROT_READ | PROT_WRITE);
  mprotect(other, PAGE, PROT_READ);
  judge_trap = (int *)other;
  judge_state.events++;
}

__attribute__((constructor)) static void arm_trap(void) {
  pages = mmap(0, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  judge_trap = (int *)pages;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, 0);
}

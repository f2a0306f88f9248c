// The parts of Apple's libraries that Linux lacks, or that it calls differently.

#define _GNU_SOURCE
#include "loader.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__thread _Alignas(64) uint8_t thread_block[1 << 16];

// The linker leaves each variable's offset in the third word of its descriptor. This overwrites all that it may.
void find_thread_local(void);
#ifdef __x86_64__
__asm__(".pushsection .text\nfind_thread_local:\n"
        "mov %fs:0, %rax\n lea thread_block@tpoff(%rax), %rax\n add 16(%rdi), %rax\n xor %edi, %edi\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pcmpeqd %xmm\\n, %xmm\\n\n .endr\n"
        "ret\n.popsection");
#else
__asm__(".pushsection .text\nfind_thread_local:\n"
        "mrs x16, tpidr_el0\n add x16, x16, :tprel_hi12:thread_block\n add x16, x16, :tprel_lo12_nc:thread_block\n"
        "ldr x17, [x0, 16]\n adds x0, x16, x17\n ret\n.popsection");
#endif

void start_thread_locals(void) {
  struct span data = find_section("__thread_data");
  if (data.size + find_section("__thread_bss").size > sizeof thread_block / 2) fail("too many thread-locals", "");
  if (data.start) memcpy(thread_block, data.start, data.size);
}

struct job { void *(*function)(void *), *argument; };

static void *run_job(void *job) {
  start_thread_locals();
  return ((struct job *)job)->function(((struct job *)job)->argument);
}

static int create_thread(pthread_t *thread, pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
  struct job *job = malloc(sizeof *job);
  *job = (struct job){function, argument};
  return pthread_create(thread, attributes, run_job, job);
}

static void set_pattern(uint8_t *bytes, const uint8_t *pattern, size_t count) {
  for (size_t index = 0; index < count; index++) bytes[index] = pattern[index % 16];
}

struct pair { double sine, cosine; };
static struct pair sine_and_cosine(double angle) { return (struct pair){sin(angle), cos(angle)}; }

static const uint64_t stack_guard = 0x5ec2e7c0de00;

#ifdef __x86_64__
// Apple's library passes a half as an integer.
static float extend_half(uint16_t bits) {
  _Float16 half;
  memcpy(&half, &bits, 2);
  return half;
}

static uint16_t double_to_half(double number) {
  _Float16 half = number;
  uint16_t bits;
  memcpy(&bits, &half, 2);
  return bits;
}

static uint16_t float_to_half(float number) { return double_to_half(number); }
#else
// Apple's list is a pointer to the stack. That is Linux's list once it has no registers left.
#define LIST(stack) ((va_list){.__stack = (stack)})
static int list_snprintf(char *text, size_t size, const char *format, void *stack) {
  return vsnprintf(text, size, format, LIST(stack));
}
static int list_fprintf(FILE *stream, const char *format, void *stack) { return vfprintf(stream, format, LIST(stack)); }
static int list_printf(const char *format, void *stack) { return list_fprintf(stdout, format, stack); }
static int list_sprintf(char *text, const char *format, void *stack) { return vsprintf(text, format, LIST(stack)); }

// The unnamed arguments start where the caller's stack does.
static int stack_snprintf(char *text, size_t size, const char *format) {
  return list_snprintf(text, size, format, __builtin_dwarf_cfa());
}
static int stack_fprintf(FILE *stream, const char *format) { return list_fprintf(stream, format, __builtin_dwarf_cfa()); }
static int stack_printf(const char *format) { return list_printf(format, __builtin_dwarf_cfa()); }
static int stack_sprintf(char *text, const char *format) { return list_sprintf(text, format, __builtin_dwarf_cfa()); }
#endif

static const struct { const char *name; const void *address; } adapters[] = {
    {"_tlv_bootstrap", find_thread_local}, {"pthread_create", create_thread}, {"atexit", atexit},
    {"memset_pattern16", set_pattern},     {"__sincos_stret", sine_and_cosine}, {"__exp10", exp10},
    {"__exp10f", exp10f},                  {"__stack_chk_guard", &stack_guard},
#ifdef __x86_64__
    {"__extendhfsf2", extend_half},        {"__truncsfhf2", float_to_half},   {"__truncdfhf2", double_to_half},
#else
    {"vsnprintf", list_snprintf},          {"vfprintf", list_fprintf},        {"vprintf", list_printf},
    {"vsprintf", list_sprintf},            {"snprintf", stack_snprintf},      {"fprintf", stack_fprintf},
    {"printf", stack_printf},              {"sprintf", stack_sprintf},
#endif
};

void *find_adapter(const char *name) {
  for (size_t index = 0; index < sizeof adapters / sizeof *adapters; index++)
    if (strcmp(adapters[index].name, name) == 0) return (void *)adapters[index].address;
  return NULL;
}

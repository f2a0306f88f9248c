/* Stops a program at each instruction of the backend's when it first runs, and checks the whole backtrace there.
 *
 * The truth about a call is what the registers held at its function's first instruction. libgcc unwinds each frame by
 * the program's .eh_frame, and must arrive at that stack pointer, return address and set of preserved registers.
 *
 * Every instruction that has not run is replaced by a trap, and so is each function's first. A function is let go
 * after $PATIENCE calls in a row that run nothing new. $INSTRUCTIONS names a file with a line for each function: its
 * name, its number of instructions, their addresses and its end. $RESULT gets the numbers of stops and frames checked. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

/* The registers that a call preserves, by their DWARF numbers. */
#if defined(__x86_64__)
typedef uint8_t unit;
enum { TRAP = 0xcc, TRAP_ADVANCE = 1, RED_ZONE = 128 };
static const int PRESERVED[] = {3, 6, 12, 13, 14, 15};
#define PC(context) (context)->gregs[REG_RIP]
#define SP(context) (context)->gregs[REG_RSP]
#define CALLER_SP(context) (SP(context) + 8)
#define RETURN_ADDRESS(context) (*(uintptr_t *)SP(context))
static uintptr_t read_register(const mcontext_t *context, int number) {
  return context->gregs[number == 3 ? REG_RBX : number == 6 ? REG_RBP : REG_R12 + number - 12];
}
#else
typedef uint32_t unit;
enum { TRAP = 0xd4200000, TRAP_ADVANCE = 0, RED_ZONE = 0, FIRST_VECTOR = 64 };
static const int PRESERVED[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79};
#define PC(context) (context)->pc
#define SP(context) (context)->sp
#define CALLER_SP(context) SP(context)
#define RETURN_ADDRESS(context) (context)->regs[30]
static uintptr_t read_register(const mcontext_t *context, int number) {
  const struct fpsimd_context *floats = (const void *)context->__reserved;
  return number < FIRST_VECTOR ? context->regs[number] : (uintptr_t)floats->vregs[number - FIRST_VECTOR];
}
#endif
enum { PRESERVED_COUNT = sizeof PRESERVED / sizeof *PRESERVED, BUCKETS = 1 << 16, SCRIBBLED_BYTES = 256, PAGE = 4096 };

struct function {
  char *name;
  size_t first, end;
  /* Calls since it last ran something new. */
  long idle_calls;
  bool is_released;
};

/* By rising address. */
static struct instruction {
  unit *address, original;
  struct function *function;
  bool has_run;
} *instructions;
static size_t instruction_count, confirmed_count, frame_count;

/* The latest call of a function from each depth of the stack. Returns need no notice, and nor do exceptions. */
static struct call {
  const struct function *function;
  uintptr_t caller_sp, return_address, registers[PRESERVED_COUNT];
  struct call *next;
} *buckets[BUCKETS], calls[1 << 20];
static size_t call_count;

static long patience;
/* The instruction that is being checked, and the function that is trapped all over to find its second. */
static struct instruction *current;
static struct function *entered;

extern char __executable_start[];

#define FAIL(format, ...) (describe(current), fprintf(stderr, format "\n", ##__VA_ARGS__), _exit(1))

static void describe(const struct instruction *at) {
  if (at) fprintf(stderr, "in %s at %#tx: ", at->function->name, (char *)at->address - __executable_start);
}

/* The instruction that covers `address`, if that is the backend's. Each function ends with an entry for no function. */
static struct instruction *find(uintptr_t address) {
  size_t low = 0, high = instruction_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)instructions[middle].address <= address) low = middle + 1;
    else high = middle;
  }
  return low && instructions[low - 1].function ? &instructions[low - 1] : NULL;
}

static void set_trap(struct instruction *at, bool is_set) {
  unit wanted = is_set ? TRAP : at->original;
  if (*at->address == wanted) return;
  *at->address = wanted;
  __builtin___clear_cache((char *)at->address, (char *)(at->address + 1));
}

static void set_usual_traps(struct function *function) {
  for (size_t index = function->first; index < function->end; index++)
    set_trap(&instructions[index], !function->is_released && (index == function->first || !instructions[index].has_run));
}

/* The link that holds the call, or that should. */
static struct call **find_call(const struct function *function, uintptr_t caller_sp) {
  struct call **link = &buckets[(caller_sp / 16 + 31 * function->first) % BUCKETS];
  while (*link && ((*link)->function != function || (*link)->caller_sp != caller_sp)) link = &(*link)->next;
  return link;
}

static void note_call(const struct function *function, const mcontext_t *context) {
  struct call **link = find_call(function, CALLER_SP(context));
  if (!*link && call_count == sizeof calls / sizeof *calls) FAIL("there are too many calls to remember");
  if (!*link) *link = &calls[call_count++];
  struct call *call = *link;
  call->function = function, call->caller_sp = CALLER_SP(context), call->return_address = RETURN_ADDRESS(context);
  for (int index = 0; index < PRESERVED_COUNT; index++)
    call->registers[index] = read_register(context, PRESERVED[index]);
}

struct walk {
  /* Where the frame that has just been unwound was, if in the backend's code. */
  struct instruction *callee;
  bool has_begun, has_ended;
};

static void check_caller(struct _Unwind_Context *caller, const struct instruction *callee) {
  const struct call *call = *find_call(callee->function, _Unwind_GetCFA(caller));
  const char *name = callee->function->name;
  if (!call) FAIL("the frame of %s unwinds to a stack pointer that no call of it has had", name);
  if (call->return_address != _Unwind_GetIP(caller)) FAIL("the frame of %s unwinds to the wrong address", name);
  for (int index = 0; index < PRESERVED_COUNT; index++)
    if (call->registers[index] != _Unwind_GetGR(caller, PRESERVED[index]))
      FAIL("the frame of %s unwinds to the wrong value of register %d", name, PRESERVED[index]);
  frame_count++;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *data) {
  struct walk *walk = data;
  int is_exact;
  uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);
  if (walk->callee && !walk->callee->function->is_released) check_caller(frame, walk->callee);
  walk->callee = find(address - !is_exact);
  walk->has_begun |= walk->callee == current;
  /* The program's entry point says that it has no caller. */
  walk->has_ended = address == 0;
  return _URC_NO_REASON;
}

static void check_backtrace(const mcontext_t *context) {
  /* A signal may overwrite what has been freed, so no rule can rely on that. */
  memset((char *)SP(context) - RED_ZONE - SCRIBBLED_BYTES, 0x5a, SCRIBBLED_BYTES);
  struct walk walk = {0};
  _Unwind_Backtrace(visit_frame, &walk);
  if (!walk.has_begun || !walk.has_ended) FAIL("the backtrace ends early");
  confirmed_count++;
}

static void on_trap(int signal, siginfo_t *details, void *data) {
  mcontext_t *context = &((ucontext_t *)data)->uc_mcontext;
  if (signal != SIGTRAP) FAIL("signal %d, here or later", signal);
  current = find(PC(context) -= TRAP_ADVANCE);
  if (!current || current->original == TRAP) FAIL("the program has trapped");
  struct function *function = current->function;
  bool is_first = current == &instructions[function->first];
  if (is_first) note_call(function, context), function->idle_calls++;
  if (!current->has_run) {
    check_backtrace(context);
    current->has_run = true, function->idle_calls = 0;
  }
  if (entered) set_usual_traps(entered), entered = NULL;
  if (function->idle_calls > patience) {
    function->is_released = true;
    set_usual_traps(function);
  } else if (is_first) {
    /* The first instruction must run, and must have its trap back before the next call. */
    entered = function;
    for (size_t index = function->first; index < function->end; index++) set_trap(&instructions[index], true);
  }
  set_trap(current, false);
}

static void read_instructions(FILE *file) {
  char *name;
  size_t count, room = 0;
  while (fscanf(file, "%ms %zu", &name, &count) == 2) {
    struct function *function = malloc(sizeof *function);
    *function = (struct function){name, instruction_count, instruction_count + count};
    if (function->end >= room) instructions = realloc(instructions, (room = 2 * function->end + 1) * sizeof *instructions);
    for (size_t index = 0, offset; index <= count && fscanf(file, "%zu", &offset) == 1; index++) {
      unit *address = (unit *)(__executable_start + offset);
      instructions[instruction_count++] = (struct instruction){address, *address, index < count ? function : NULL};
    }
  }
}

static void finish(void) {
  FILE *file = fopen(getenv("RESULT"), "w");
  fprintf(file, "%zu %zu\n", confirmed_count, frame_count);
  fclose(file);
}

__attribute__((constructor(101))) static void start(void) {
  static char handler_stack[1 << 18];
  patience = atol(getenv("PATIENCE"));
  read_instructions(fopen(getenv("INSTRUCTIONS"), "r"));
  uintptr_t low = (uintptr_t)instructions[0].address & -PAGE, high = (uintptr_t)instructions[instruction_count - 1].address;
  if (mprotect((void *)low, high - low, PROT_READ | PROT_WRITE | PROT_EXEC)) FAIL("the code cannot be made writable");
  for (size_t index = 0; index < instruction_count; index++)
    if (instructions[index].function) set_trap(&instructions[index], true);
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGTRAP, &action, NULL), sigaction(SIGSEGV, &action, NULL), sigaction(SIGBUS, &action, NULL);
  atexit(finish);
}

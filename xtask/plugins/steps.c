/* A qemu plugin that lists which statement follows which within one call of a function.
 *
 * Arguments: result=FILE marks=FILE. Each line of the marks is `address function kind`, by rising address, where the
 * kind is e(ntry), s(tatement) or r(eturn). Each line of the result is a distinct step, `from to`; a call's first
 * statement comes from 0. */
#include "qemu.h"

struct origin {
  uint64_t address;
  struct origin *next;
};

static struct mark {
  uint64_t address, function;
  char kind;
  struct origin *origins;
} *marks;
static size_t mark_count;

static struct call {
  uint64_t function, last_statement;
} *calls;
static size_t depth, room;

static void add_step(struct mark *to, uint64_t from) {
  for (struct origin *known = to->origins; known; known = known->next)
    if (known->address == from) return;
  struct origin *added = malloc(sizeof *added);
  *added = (struct origin){from, to->origins};
  to->origins = added;
}

static void on_mark(struct mark *mark) {
  if (mark->kind == 'e') {
    if (depth == room) calls = realloc(calls, (room = 2 * room + 64) * sizeof *calls);
    calls[depth++] = (struct call){mark->function, 0};
    return;
  }
  /* Tail calls and longjmp leave functions without a return. */
  while (depth && calls[depth - 1].function != mark->function) depth--;
  if (mark->kind == 's') add_step(mark, depth ? calls[depth - 1].last_statement : 0);
  if (!depth) return;
  calls[depth - 1].last_statement = mark->address;
  if (mark->kind == 'r') depth--;
}

/* qemu promises no order among the callbacks of one instruction, so one callback serves all its marks. */
static void on_instruction(unsigned processor, void *data) {
  for (struct mark *first = data, *mark = first; mark < marks + mark_count && mark->address == first->address; mark++)
    on_mark(mark);
}

static int compare_address(const void *key, const void *element) {
  uint64_t address = *(const uint64_t *)key, found = ((const struct mark *)element)->address;
  return (address > found) - (address < found);
}

static void on_translation(plugin_id id, struct block *block) {
  for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); index++) {
    struct instruction *instruction = qemu_plugin_tb_get_insn(block, index);
    uint64_t address = qemu_plugin_insn_vaddr(instruction);
    struct mark *mark = bsearch(&address, marks, mark_count, sizeof *marks, compare_address);
    if (!mark) continue;
    while (mark > marks && mark[-1].address == address) mark--;
    qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_instruction, NO_REGISTERS, mark);
  }
}

static void on_end(plugin_id id, void *result) {
  for (struct mark *mark = marks; mark < marks + mark_count; mark++)
    for (struct origin *origin = mark->origins; origin; origin = origin->next)
      fprintf(result, "%" PRIu64 " %" PRIu64 "\n", origin->address, mark->address);
  fclose(result);
}

int qemu_plugin_install(plugin_id id, const void *details, int count, char **arguments) {
  FILE *file = open_argument(arguments[1], "r");
  struct mark mark = {0};
  size_t capacity = 0;
  while (fscanf(file, "%" SCNu64 " %" SCNu64 " %c", &mark.address, &mark.function, &mark.kind) == 3) {
    if (mark_count == capacity) marks = realloc(marks, (capacity = 2 * capacity + 64) * sizeof *marks);
    marks[mark_count++] = mark;
  }
  fclose(file);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_atexit_cb(id, on_end, open_argument(arguments[0], "w"));
  return 0;
}
